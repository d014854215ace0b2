//! The store on JetStream, which all brokers in front of one NATS cluster share.
//!
//! Three streams hold it:
//! - The *log* has each event at QoS 1 and 2, once, before it is acknowledged. A persistent session or a
//!   mailbox is *fed* from there, so what it is owed waits for it whether any broker has it or not.
//!   Brokers trim the log to what is unread.
//! - Each of those has a *journal* of its records and its queue. One broker at a time holds it, and
//!   keeps its contents in memory. Another takes it over by appending, after which the first cannot.
//! - The *retained store* has the retained events.
//!
//! [`Jetstream`] is the store, [`SessionOwnership`] and [`Driver`] move and feed sessions, and a thread of its
//! own does the I/O.

mod api;
mod consumer;
mod contents;
mod driver;
mod durability;
mod failure;
mod feeds;
mod journal;
mod ownership;
mod pending_acks;
mod places;
mod pump;
mod readers;
mod retained;
mod retention;
mod state;
mod store;
mod streams;
mod trim;
mod worker;

use std::time::Duration;

pub use self::driver::{Driver, open};
pub use self::ownership::SessionOwnership;
pub use self::store::Jetstream;

/// The `jetstream.*` settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many servers keep each stream. Zero leaves it to the broker.
    pub replicas: usize,
    /// How long the log keeps an event that is unread. Zero is for as long as it takes.
    pub max_age: Duration,
    /// The bytes of unread events at which publishes are refused.
    pub max_size: u64,
    /// How long a shared group collects while it has no member.
    pub group_expiry: Duration,
    /// How often the sessions of brokers that are gone are looked for.
    pub sweep: Duration,
}
