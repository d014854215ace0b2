//! A connection is read to its end before another takes its session.
//!
//! A client that publishes, disconnects and connects again at once has its last packets on the old
//! socket, and nothing orders them before the new one's CONNECT. So the new one waits until the old
//! one has ended, or has fallen silent.

use std::time::Duration;

use super::Mqtt;
use super::link::Phase;
use crate::plugin::{Context, Ticket};
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

/// After so long without input, nothing more is on its way through a proxy or a worker thread.
const SILENCE: Duration = Duration::from_millis(50);
/// A connection that keeps talking is another client with the same id.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The connections that wait for an earlier one's session.
#[derive(Debug)]
pub(super) struct Takeover {
    waiting: Vec<Ticket>,
    checked_at: Time,
    until: Time,
}

impl Mqtt {
    /// Holds the current request until `old` has been read.
    pub(super) fn begin_takeover(&mut self, old: ConnectionId, cx: &mut Context<'_>) {
        let now = cx.now();
        let takeover = self.links[old].rare().takeover.get_or_insert_with(|| {
            self.takeovers.set(old.index(), Some(now + SILENCE));
            Takeover { waiting: Vec::new(), checked_at: now, until: now + LONGEST_WAIT }
        });
        takeover.waiting.push(cx.defer());
    }

    /// Ends the waits for connections that have been silent since the last look.
    pub(super) fn check_takeovers(&mut self, cx: &mut Context<'_>) {
        let now = cx.now();
        while let Some(old) = self.takeovers.pop_due(now).map(ConnectionId::from_index) {
            let link = &mut self.links[old];
            let (is_read, last_heard) = (link.phase == Phase::Open, link.last_heard);
            match &mut link.rare().takeover {
                Some(it) if now < it.until && (!is_read || last_heard >= it.checked_at) => {
                    it.checked_at = now;
                    self.takeovers.set(old.index(), Some(now + SILENCE));
                }
                _ => self.end_takeover(old, cx),
            }
        }
    }

    /// Lets those who wait for `old` go on.
    pub(super) fn end_takeover(&mut self, old: ConnectionId, cx: &mut Context<'_>) {
        if let Some(takeover) = self.links[old].rare.as_mut().and_then(|it| it.takeover.take()) {
            self.takeovers.set(old.index(), None);
            takeover.waiting.into_iter().for_each(|ticket| cx.complete(ticket, Ok(())));
        }
    }
}
