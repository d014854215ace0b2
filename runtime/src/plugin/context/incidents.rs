//! The latest refusals, drops and disconnects, kept for an administrator as they are logged.

use std::collections::VecDeque;
use std::fmt::Display;
use std::net::IpAddr;
use std::rc::Rc;

use serde::Serialize;

use super::Context;
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::topics::shown;

/// Of each kind, so that a flood of bad logins does not push out the one dropped event.
const MOST_KEPT: usize = 250;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IncidentKind {
    Refusal,
    Drop,
    Login,
    Disconnect,
}

#[derive(Serialize)]
pub(crate) struct Incident {
    /// Later ones have higher numbers.
    pub number: u64,
    time: u64,
    kind: IncidentKind,
    pub client: Box<str>,
    pub user: Option<Box<str>>,
    address: Option<IpAddr>,
    /// What was refused, such as `publish on`.
    act: Option<Box<str>>,
    pub topic: Option<Box<str>>,
    pub cause: Box<str>,
}

#[derive(Default)]
pub(crate) struct Incidents {
    by_kind: [VecDeque<Incident>; 4],
    count: u64,
    /// By connection, whom its CONNECT has named, until it is let in or turned away.
    claims: Vec<Option<Rc<Identity>>>,
}

impl Incidents {
    pub fn newest_first(&self) -> Vec<&Incident> {
        let mut all = Vec::from_iter(self.by_kind.iter().flatten());
        all.sort_unstable_by_key(|it| std::cmp::Reverse(it.number));
        all
    }

    /// Notes whom a connection claims to be, and gives what it claimed before.
    pub fn claim(&mut self, on: ConnectionId, who: Option<Rc<Identity>>) -> Option<Rc<Identity>> {
        if self.claims.len() <= on.index() {
            self.claims.resize(on.index() + 1, None);
        }
        std::mem::replace(&mut self.claims[on.index()], who)
    }
}

impl Context<'_> {
    pub(crate) fn note_incident_of(
        &mut self,
        kind: IncidentKind,
        session: SessionId,
        act_and_topic: (Option<&str>, Option<&str>),
        cause: &dyn Display,
    ) {
        let who = Rc::clone(self.session(session).identity());
        self.note_incident(kind, &who, act_and_topic, cause);
    }

    #[cold]
    pub(crate) fn note_incident(
        &mut self,
        kind: IncidentKind,
        who: &Identity,
        (act, topic): (Option<&str>, Option<&str>),
        cause: &dyn Display,
    ) {
        // The console checks a filter at each key, and a mistake there is no incident.
        if !self.has_admin() || (act, topic) == (Some("run"), Some("subscription.check")) {
            return;
        }
        let Incidents { by_kind, count, .. } = &mut self.incidents;
        let kept = &mut by_kind[kind as usize];
        if kept.len() == MOST_KEPT {
            kept.pop_front();
        }
        *count += 1;
        kept.push_back(Incident {
            number: *count,
            time: self.now.unix_millis(),
            kind,
            client: shown(who.client()).into(),
            user: who.user().filter(|_| !who.has_token_as_user()).map(|it| shown(it).into()),
            address: who.address(),
            act: act.map(Box::from),
            topic: topic.map(|it| shown(it).into()),
            cause: format!("{:.1000}", cause.to_string()).into(),
        });
    }
}
