//! What can be counted, and the census in which the kernel and each plug-in give their levels.

use std::time::Duration;

use super::context::Action;
use super::{Context, Kernel, Product};
use crate::plugin::{Notice, QosHandler};
use crate::types::event::Event;

/// Far fewer than can be counted in that time.
const SESSIONS_PER_MILLISECOND: usize = 1000;

/// A total, which only rises, or a level, which a census sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Total: clients that were given a session.
    Connects,
    /// Total: clients that were not.
    RefusedConnects,
    /// Total: events from clients.
    Received,
    /// Total: the bytes of their payloads.
    ReceivedBytes,
    /// Total: events to clients.
    Sent,
    /// Total: the bytes of their payloads.
    SentBytes,
    /// Total: commands.
    Commands,
    /// Total: refused publishes, subscriptions and commands.
    Refusals,
    /// Total: pieces of state that operators gave up for want of room.
    Evictions,
    /// Total: payloads in which a filter wanted a field, and that no format could read.
    Unreadable,
    /// Total: times that a rate limit has paused a connection.
    Pauses,
    /// Level: connected clients, without requests that are soon over.
    Connected,
    /// Level: persistent sessions without a connection.
    Away,
    /// Level: subscriptions.
    Subscriptions,
    /// Level: unacknowledged events in all sessions' queues.
    Queued,
    /// Level: those of the longest queue.
    LongestQueue,
    /// Level: mailboxes.
    Mailboxes,
    /// Level: the events in them.
    MailboxEvents,
    /// Level: tuples.
    Tuples,
}

impl Metric {
    /// How many there are.
    pub const COUNT: usize = Self::Tuples as usize + 1;
}

/// A queue or a mailbox that is on its way to being full.
#[derive(Debug)]
pub struct Filling {
    /// What it is: `session`, `mailbox`, or a `backlog` in a cluster's log.
    pub kind: &'static str,
    /// Its client id, or its name.
    pub name: Box<str>,
    /// How full it is.
    pub percent: u64,
    /// What an operator can do to end it.
    pub way_to_end: &'static str,
}

impl Context {
    /// Has a [`Notice::Census`] sent round, and then a [`Notice::Counted`].
    pub fn ask_for_census(&mut self) {
        self.act(Action::Census);
    }

    /// Counts an event that has gone into a connection's buffer.
    #[inline(always)]
    pub fn count_sent(&mut self, event: &Event<'_>) {
        self.counters.add(Metric::Sent, 1);
        self.counters.add(Metric::SentBytes, event.payload().len() as u64);
    }
}

impl<P: Product> Kernel<P> {
    /// A census visits every session, so a large broker's stands for a while.
    pub(super) fn take_census(&mut self) {
        self.cx.counters.add(Metric::Unreadable, crate::query::filter::take_unreadable());
        if self.next_census <= self.now() {
            let pause = self.cx.sessions.len() / SESSIONS_PER_MILLISECOND;
            self.next_census = self.now() + Duration::from_millis(pause as u64);
            self.cx.counters.clear_filling();
            self.measure();
            self.notify(&Notice::Census);
        }
        self.notify(&Notice::Counted);
    }

    fn measure(&mut self) {
        let (mut connected, mut away, mut queued, mut longest) = (0, 0, 0, 0);
        let mut subscriptions = 0;
        for (id, session) in self.cx.sessions.iter() {
            let is_passing = session.is_per_request && session.subscriptions.is_empty();
            connected += u64::from(session.is_taken() && !is_passing);
            away += u64::from(!session.is_taken() && !session.is_mailbox);
            subscriptions += session.subscriptions.len() as u64;
            let waiting = self.qos_handler.outstanding(id);
            (queued, longest) = (queued + waiting, waiting.max(longest));
        }
        for (meter, level) in [
            (Metric::Connected, connected),
            (Metric::Away, away),
            (Metric::Subscriptions, subscriptions),
            (Metric::Queued, queued),
            (Metric::LongestQueue, longest),
        ] {
            self.cx.counters.measure(meter, || level);
        }
    }
}
