//! Nothing is dropped or refused without a count and a log line, and no client can flood the log.
//!
//! The first of a kind is logged at once. The rest are counted, and reported now and then.

use std::time::Duration;

use foldhash::HashMap;

#[cfg(feature = "admin")]
use super::incidents::IncidentKind;
use super::{Context, Metric};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::topics;

const REPORT_EVERY: Duration = Duration::from_secs(5);
/// Between two reports, this many of one client's refusals are logged with their reason.
const REFUSALS_IN_FULL: u64 = 100;
/// Between two reports, this many warnings about one client's filters are logged.
const WARNINGS_IN_FULL: u64 = 10;

#[derive(Default)]
pub(crate) struct Losses {
    tallies: HashMap<SessionId, Vec<Tally>>,
    /// Refused events that the broker itself had published.
    own: u64,
    next_report: Option<Time>,
}

struct Tally {
    what: &'static str,
    count: u64,
    /// How many of them had a line of their own.
    logged: u64,
}

impl Losses {
    pub fn deadline(&self) -> Option<Time> {
        self.next_report
    }

    /// Counts one more, and says whether it is among the first `in_full`.
    fn count(&mut self, session: SessionId, what: &'static str, in_full: u64, now: Time) -> bool {
        self.next_report.get_or_insert(now + REPORT_EVERY);
        let tallies = self.tallies.entry(session).or_default();
        let position = tallies.iter().position(|tally| tally.what == what).unwrap_or_else(|| {
            tallies.push(Tally { what, count: 0, logged: 0 });
            tallies.len() - 1
        });
        let tally = &mut tallies[position];
        tally.count += 1;
        tally.logged = tally.count.min(in_full);
        tally.count <= in_full
    }
}

/// Why a session does not get an event that has waited for it.
#[derive(Clone, Copy)]
pub(crate) enum Unreadable {
    Revoked,
    /// An authorizer has failed, so a queue or a mailbox keeps the event.
    Undecided,
}

impl Unreadable {
    /// What a client is told whose next event is [`Undecided`](Self::Undecided).
    pub const KEPT: &str = "an authorizer fails on the next event, which is kept";

    /// It completes "dropped an event: …".
    pub fn cause(self) -> &'static str {
        match self {
            Self::Revoked => "the right to read it was taken away",
            Self::Undecided => "an authorizer failed on it",
        }
    }
}

impl Context<'_> {
    /// Counts an event that `session` will not get. `why` completes "dropped an event: …".
    #[cold]
    pub fn count_drop(&mut self, session: SessionId, why: &'static str) {
        self.drop_on(session, None, why);
    }

    /// The same, for an event whose topic is at hand.
    #[inline]
    pub(crate) fn count_drop_of(&mut self, session: SessionId, topic: &str, why: &'static str) {
        self.drop_on(session, cfg!(feature = "admin").then_some(topic), why);
    }

    #[cold]
    fn drop_on(&mut self, session: SessionId, _topic: Option<&str>, why: &'static str) {
        self.counters.count_drops(why, 1);
        if self.losses.count(session, why, 1, self.now) {
            #[cfg(feature = "admin")]
            self.note_incident_of(IncidentKind::Drop, session, (None, _topic), &why);
            log::warn!("client {:?}: dropped an event: {why}", self.sessions[session].name());
        }
    }

    #[cold]
    pub(crate) fn log_refusal(&mut self, session: SessionId, act: &str, on: &str, why: &Refusal) {
        self.counters.add(Metric::Refusals, 1);
        if self.losses.count(session, "its requests were refused", REFUSALS_IN_FULL, self.now) {
            #[cfg(feature = "admin")]
            self.note_incident_of(IncidentKind::Refusal, session, (Some(act), Some(on)), why);
            let client = self.sessions[session].name();
            let on = topics::shown(on);
            log::warn!("client {client:?}: refused to {act} {on:?}: {why}");
        }
    }

    /// Warns of a subscription that stands, and will get nothing as things are.
    #[cold]
    pub(crate) fn log_idle(&mut self, session: SessionId, filter: &str, why: &Refusal) {
        if self.losses.count(session, "warnings of its subscriptions", REFUSALS_IN_FULL, self.now) {
            #[cfg(feature = "admin")]
            self.note_incident_of(
                IncidentKind::Refusal,
                session,
                (Some("read"), Some(filter)),
                why,
            );
            let client = self.sessions[session].name();
            log::warn!("client {client:?}: will get nothing on `{filter:.200}`: {why}");
        }
    }

    /// Warns of a `where` on `filter` that is granted, and is probably not what was meant.
    #[cold]
    pub(crate) fn log_warning(&mut self, session: SessionId, filter: &str, advice: &str) {
        if self.losses.count(session, "warnings of its filters", WARNINGS_IN_FULL, self.now) {
            let client = self.sessions[session].name();
            log::warn!("client {client:?}: granted `{filter:.200}` with a warning: {advice}");
        }
    }

    /// Counts a refused event that has no publisher to tell: a will, or a plug-in's.
    #[cold]
    pub(crate) fn count_own_drop(&mut self, topic: &str, why: &Refusal) {
        self.losses.next_report.get_or_insert(self.now + REPORT_EVERY);
        self.counters.count_drops("the broker published it, and it was refused", 1);
        self.losses.own += 1;
        if self.losses.own == 1 {
            log::warn!("dropped an event that the broker published on {topic:?}: {why}");
        }
    }

    /// Notes that the will of a client, which may have no session any more, has been refused.
    #[cold]
    pub(crate) fn log_refused_will(&mut self, client: &str, topic: &str, why: &Refusal) {
        self.counters.add(Metric::Refusals, 1);
        #[cfg(feature = "admin")]
        self.note_incident(
            IncidentKind::Refusal,
            &crate::types::event::Identity::new(client, None),
            (Some("leave a will on"), Some(topic)),
            why,
        );
        log::warn!("client {client:?}: refused its will on {:?}: {why}", topics::shown(topic));
    }

    pub(crate) fn report_losses(&mut self) {
        let Losses { tallies, own, .. } = std::mem::take(&mut self.losses);
        if own > 1 {
            log::warn!("dropped {} more events that the broker published", own - 1);
        }
        for (session, tallies) in tallies {
            report(self.sessions[session].name(), &tallies);
        }
    }

    pub(crate) fn report_losses_of(&mut self, session: SessionId) {
        if let Some(tallies) = self.losses.tallies.remove(&session) {
            report(self.sessions[session].name(), &tallies);
        }
    }

    /// Reports the QoS 0 events that a session was not there to get.
    pub(crate) fn report_missed(&mut self, session: SessionId) {
        let session = &mut self.sessions[session];
        let missed = std::mem::take(&mut session.missed);
        if missed > 0 {
            log::info!("client {:?}: missed {missed} QoS 0 events while away", session.name());
        }
    }
}

fn report(client: &str, tallies: &[Tally]) {
    for Tally { what, count, logged } in tallies.iter().filter(|tally| tally.count > tally.logged) {
        log::warn!("client {client:?}: dropped {} more: {what}", count - logged);
    }
}
