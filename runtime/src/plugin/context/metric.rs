//! What the broker can count of itself.

use super::Context;
use crate::types::event::Event;

/// A counter, which only rises, or a gauge, which is measured when somebody asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Counter: clients that were given a session.
    Connects,
    /// Counter: clients that were not.
    RefusedConnects,
    /// Counter: events from clients.
    Received,
    /// Counter: the bytes of their payloads.
    ReceivedBytes,
    /// Counter: events to clients.
    Sent,
    /// Counter: the bytes of their payloads.
    SentBytes,
    /// Counter: commands.
    Commands,
    /// Counter: refused publishes, subscriptions and commands.
    Refusals,
    /// Counter: pieces of state that operators gave up for want of room.
    Evictions,
    /// Counter: payloads of which a filter needed a field, and that no format could read.
    Unreadable,
    /// Counter: times that a rate limit has paused a connection.
    Pauses,
    /// Gauge: connected clients, without requests that are soon over.
    Connected,
    /// Gauge: persistent sessions without a connection.
    Away,
    /// Gauge: subscriptions.
    Subscriptions,
    /// Gauge: unacknowledged events in all sessions' queues.
    Queued,
    /// Gauge: those of the longest queue.
    LongestQueue,
    /// Gauge: mailboxes.
    Mailboxes,
    /// Gauge: the events in them.
    MailboxEvents,
    /// Gauge: tuples.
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

impl Context<'_> {
    /// Adds to a counter of the plug-in `P`. With the feature `metrics` it is reported as
    /// `broker_plugin_events_total{plugin="…",name="…"}`.
    pub fn count<P: crate::plugin::derive::Plugin>(&mut self, name: &'static str, amount: u64) {
        #[cfg(feature = "_guest")]
        crate::query::wasm::imports::count(name, amount);
        self.counters.count_own(P::MANIFEST.name, name, amount);
    }

    /// Asks the kernel to have all services [`Measure`](crate::plugin::Lifecycle::Measure) their
    /// gauges. `Measured` follows.
    pub fn ask_to_measure(&mut self) {
        #[cfg(feature = "_metrics")]
        self.act(super::Action::Measure);
    }

    /// Counts an event that has gone into a connection's buffer.
    #[doc(hidden)]
    #[inline(always)]
    pub fn count_sent(&mut self, _to: crate::types::ids::SessionId, event: &Event<'_>) {
        #[cfg(feature = "admin")]
        {
            let [events, bytes] = &mut self.sessions[_to].activity.sent;
            (*events, *bytes) = (*events + 1, *bytes + event.payload().len() as u64);
        }
        self.counters.add(Metric::Sent, 1);
        self.counters.add(Metric::SentBytes, event.payload().len() as u64);
    }
}
