//! The one place where the authorizers are asked.

use std::cell::Cell;

use super::{Context, Unreadable};
use crate::plugin::Authorizer;
use crate::types::event::{Event, Identity, Origin, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::{Cause, Refusal};

/// Whoever may read this topic may learn of other users' clients.
const CLIENTS: &str = "$SYS/broker/clients";

impl Context<'_> {
    /// The authorizers in force.
    #[inline(always)]
    fn authorizers(&self) -> impl Iterator<Item = (&'static str, &dyn Authorizer)> {
        self.authorizers.iter().map(|(name, it)| (*name, &**it)).filter(|(_, it)| it.is_in_force())
    }

    /// Whether what a client may do depends on who it is.
    pub fn has_rights(&self) -> bool {
        self.authorizers().next().is_some()
    }

    /// Whether there is any authorizer, even one that only a reload would put in force.
    #[cfg(feature = "_mailboxes")]
    pub fn may_have_rights(&self) -> bool {
        !self.authorizers.is_empty()
    }

    #[inline(always)]
    fn all_let_read(
        &self,
        session: SessionId,
        _topic: &str,
        allows: impl Fn(&dyn Authorizer, &Identity) -> bool,
    ) -> bool {
        #[cfg(feature = "listeners")]
        if !self.is_within_reach(session, _topic) {
            return false;
        }
        #[cfg(feature = "presence")]
        if _topic.starts_with(crate::types::topics::PRESENCE) && !self.may_learn_of_clients(session)
        {
            return false;
        }
        self.authorizers().all(|(_, authorizer)| {
            let session = &self.sessions[session];
            let client = &session.identity;
            session.is_sink || allows(authorizer, client) || self.trusts(client)
        })
    }

    /// It is asked only after a denial, so that it costs other events nothing.
    #[cold]
    fn trusts(&self, client: &Identity) -> bool {
        self.trusted.iter().any(|trusted| trusted == client.client())
    }

    /// Whether a session may read `topic` now.
    #[inline]
    pub fn may_read(&self, session: SessionId, topic: &str) -> bool {
        self.all_let_read(session, topic, |it, client| it.may_read(client, topic))
    }

    /// Whether a session may read `event`.
    #[inline(always)]
    pub fn may_read_event(&self, session: SessionId, event: &Event<'_>) -> bool {
        self.all_let_read(session, event.topic(), |it, client| {
            it.may_read(client, event.topic()) && it.may_read_event(client, event)
        })
    }

    /// Says why a session may not read `event`.
    #[cfg(feature = "admin")]
    pub(crate) fn explain_read(
        &self,
        session: SessionId,
        event: &Event<'_>,
    ) -> Result<(), Refusal> {
        if self.may_read_event(session, event) {
            return Ok(());
        }
        let client = self.session(session).identity();
        self.authorize(client, "read that topic", |it| it.may_read(client, event.topic()))?;
        self.authorize(client, "read that event", |it| it.may_read_event(client, event))?;
        Err(Refusal::not_authorized(
            "that topic is outside its mount point, or tells of other clients",
        ))
    }

    /// Judges again an event that has passed the gate and waited since, as a right can be taken
    /// away. One that the broker made may be a result, of which only the topic can be judged.
    #[inline]
    pub(crate) fn check_still_readable(
        &self,
        session: SessionId,
        event: &SharedEvent,
    ) -> Result<(), Unreadable> {
        let why = Cell::new(Unreadable::Revoked);
        let is_readable = self.all_let_read(session, event.topic(), |it, client| {
            let allows = it.may_read(client, event.topic())
                && (event.envelope().origin == Origin::Broker
                    || it.may_read_event(client, &event.view()));
            if !allows && it.has_failed() {
                why.set(Unreadable::Undecided);
            }
            allows
        });
        if is_readable { Ok(()) } else { Err(why.get()) }
    }

    /// Whether a session may learn of other users' clients. Among users, nobody may by default.
    #[cfg(feature = "_metrics")]
    pub fn may_see_clients(&self, session: SessionId) -> bool {
        self.may_learn_of_clients(session) && self.may_read(session, CLIENTS)
            || self.is_administrator(self.session(session).identity())
    }

    #[cfg(any(feature = "_metrics", feature = "presence"))]
    fn may_learn_of_clients(&self, session: SessionId) -> bool {
        let session = self.session(session);
        session.is_sink
            || self.is_administrator(session.identity())
            || !self.access.has_users()
            || self.has_rules_for(session.identity())
    }

    /// Whether any authorizer has rules for `client`.
    #[cfg(any(feature = "_logins", feature = "_metrics", feature = "presence"))]
    pub fn has_rules_for(&self, client: &Identity) -> bool {
        self.authorizers().any(|(_, it)| it.has_rules_for(client))
    }

    /// Says whether `client` may publish on `topic`.
    ///
    /// # Errors
    ///
    /// The refusal names the authorizer that forbids it.
    #[inline(always)]
    pub fn authorize_publish(&self, client: &Identity, topic: &str) -> Result<(), Refusal> {
        #[cfg(feature = "listeners")]
        self.check_reach(client, topic)?;
        self.authorize(client, "write that topic", |it| it.may_publish(client, topic))
    }

    pub(crate) fn authorize_subscribe(
        &self,
        client: &Identity,
        filter: &str,
    ) -> Result<(), Refusal> {
        self.authorize(client, "subscribe to that", |it| it.may_subscribe(client, filter))
    }

    /// Says why a subscription to `filter` would get nothing, if an authorizer knows.
    pub(crate) fn explain_silence(&self, client: &Identity, filter: &str) -> Result<(), Refusal> {
        self.authorize(client, "read any such topic", |it| it.may_read_any(client, filter))
    }

    pub(crate) fn authorize_command(&self, client: &Identity, name: &str) -> Result<(), Refusal> {
        #[cfg(feature = "listeners")]
        Self::check_mounted_command(client, name)?;
        self.authorize(client, "run that command", |it| it.may_run(client, name))
    }

    /// Says whether `client` has been granted a command that administers. `own_way` is how the
    /// command's feature would let it in.
    pub(crate) fn check_grant(
        &self,
        client: &Identity,
        name: &str,
        own_way: Option<&str>,
    ) -> Result<(), Refusal> {
        if self.is_administrator(client)
            || self.authorizers().any(|(_, it)| it.grants(client, name))
        {
            return Ok(());
        }
        let of_authorizers = self.authorizers.iter().filter_map(|(_, it)| it.way_to_grant(name));
        let mut why = format!("`{name}` administers the broker, and needs a right of its own");
        let of_admin = self.has_admin().then(|| "a name in `admin.users`".to_owned());
        let ways = own_way.map(str::to_owned).into_iter().chain(of_authorizers).chain(of_admin);
        for (way, position) in ways.zip(0..) {
            why.extend([if position == 0 { ": " } else { ", or " }, &way]);
        }
        Err(Refusal::not_authorized(why))
    }

    /// As [`check_grant`](Self::check_grant). But a broker that has neither users nor rights, and
    /// is not open to other machines, lets every client administer.
    #[cfg(any(feature = "live-rules", feature = "_sinks"))]
    pub(crate) fn check_administrator(&self, caller: SessionId, name: &str) -> Result<(), Refusal> {
        let client = self.session(caller).identity();
        let is_open = self.access.allows_anonymous || client.listener().is_some();
        if !self.access.has_users() && !self.has_rights() && !is_open {
            return Ok(());
        }
        self.check_grant(client, name, None)
    }

    #[inline(always)]
    fn authorize(
        &self,
        client: &Identity,
        act: &str,
        allows: impl Fn(&dyn Authorizer) -> bool,
    ) -> Result<(), Refusal> {
        match self.authorizers().find(|(_, authorizer)| !allows(*authorizer)) {
            Some((name, authorizer)) if !self.trusts(client) => {
                self.spend_unknown();
                Err(denial(name, authorizer, client, act))
            }
            _ => Ok(()),
        }
    }
}

#[cold]
fn denial(name: &str, authorizer: &dyn Authorizer, client: &Identity, act: &str) -> Refusal {
    let source = authorizer.source_for(client).unwrap_or(name);
    let who = client.user().map_or("an anonymous client".to_owned(), |it| format!("user {it:?}"));
    Refusal::new(Cause::Denied, format!("`{source}` does not let {who} {act}"))
}
