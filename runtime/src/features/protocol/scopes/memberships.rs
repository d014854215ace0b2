//! Where each client stands in the graph, as a receiver and as a publisher.

use std::rc::Rc;

use super::Scopes;
use super::boundary::with_properties;
use super::graph::ScopeIds;
use super::origin_scopes::Place;
use super::traversal::WayId;
use crate::features::common::SESSION_SCOPE;
use crate::plugin::{Context, Stamp};
use crate::types::event::{Envelope, Event, Identity};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// The name by which `members` can hold the events that plug-ins publish as the broker's own.
const BROKER: &str = "$broker";

/// By what a client is a member of a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    /// Its client id.
    Client,
    /// Its user name, where that is verified.
    User,
}

impl Naming {
    pub fn name_of(self, client: &Identity) -> Option<&str> {
        match self {
            _ if client.client().is_empty() => Some(BROKER),
            Self::Client => Some(client.client()),
            Self::User => client.user(),
        }
    }

    /// Whether `admins`, which are named as members are and stand between commas, have the client.
    pub fn is_admin(self, client: &Identity, admins: &str) -> bool {
        let mut all = admins.split(',').map(str::trim).filter(|it| !it.is_empty());
        self.name_of(client).is_some_and(|name| all.any(|it| super::members::fits(name, it)))
    }
}

/// Where a session stands in the present graph.
pub(super) struct Membership {
    pub scopes: ScopeIds,
    pub scope_set: Rc<str>,
    /// The number of a traversal, and the way by which that event reaches it.
    pub way: (u64, Option<WayId>),
}

impl Scopes {
    /// A session has another client, or has ended.
    pub(super) fn forget_membership(&mut self, session: SessionId) {
        self.memberships.get_mut(session.index()).map(Option::take);
    }

    pub(super) fn set_connected(&mut self, client: &Rc<Identity>, is_connected: bool) {
        let address = Rc::as_ptr(client).addr();
        match is_connected {
            true => self.stamps.insert(address, (Rc::clone(client), None)),
            false => self.stamps.remove(&address),
        };
    }

    pub(super) fn scopes_of(&self, client: &Identity) -> ScopeIds {
        self.graph.scopes_of(self.naming.name_of(client))
    }

    fn scope_set_of(&self, scopes: &ScopeIds) -> String {
        Vec::from_iter(scopes.iter().map(|id| self.graph[*id].name())).join(",")
    }

    pub(super) fn membership(&mut self, session: SessionId, cx: &Context<'_>) -> &mut Membership {
        if session.index() >= self.memberships.len() {
            self.memberships.resize_with(session.index() + 1, || None);
        }
        let membership = self.memberships[session.index()].take().unwrap_or_else(|| {
            let scopes = self.scopes_of(cx.session(session).identity());
            Membership { scope_set: self.scope_set_of(&scopes).into(), scopes, way: (0, None) }
        });
        self.memberships[session.index()].insert(membership)
    }

    #[inline(never)]
    pub(super) fn find_stamp(&mut self, event: &Event<'_>) -> Result<Stamp, Refusal> {
        let (client, named) = (event.publisher(), event.property(SESSION_SCOPE));
        let session = self.sessions.choose(client, named)?;
        let address = Rc::as_ptr(client).addr();
        if let (None, Some((_, Some(stamp)))) = (session, self.stamps.get(&address)) {
            self.last_stamp = Some((Rc::clone(client), Rc::clone(stamp)));
            return Ok(Stamp::Publisher(Rc::clone(stamp)));
        }
        let scope_set = &self.scope_set_of(&self.scopes_of(client));
        let stamp = Place { scope_set, session: session.map(|(name, _)| name) }.stamp(client);
        let Some((name, until)) = session else {
            self.stamps.entry(address).and_modify(|(_, last)| *last = Some(Rc::clone(&stamp)));
            return Ok(Stamp::Publisher(stamp));
        };
        let mut envelope: Envelope = *event.envelope();
        if envelope.retain {
            // Nobody can see it after that, and so it leaves the store.
            envelope.expires = Some(envelope.expires.map_or(until, |own| own.min(until)));
        }
        let stamped =
            Event::new(event.topic(), event.properties(), event.payload(), &stamp, envelope);
        let is_tag = |property: &str| property == SESSION_SCOPE;
        Ok(Stamp::Event(with_properties(&stamped, is_tag, [(SESSION_SCOPE, name)])))
    }
}
