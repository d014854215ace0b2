//! What `disk` costs: in bytes written and read, CPU time, latency, memory and start-up.

mod absent;
mod bare;
mod crash;
mod filters;
mod fleet;
mod postgres;
mod replay;
mod retained;
mod series;

use super::Scenario;
use crate::Result;
use crate::broker::Needs;
use crate::load::Connection;
use crate::wire::{Endpoint, Protocol};

/// The parts of `durability`. Each can also be run by its own name.
pub const PARTS: &[Scenario] = &[
    Scenario { name: "retained-writes", run: retained::run },
    Scenario { name: "persistent-fleet", run: fleet::run },
    Scenario { name: "absent-sessions", run: absent::run },
    Scenario { name: "new-filters", run: filters::run },
    Scenario { name: "crash", run: crash::run },
    Scenario { name: "replay", run: replay::run },
    Scenario { name: "postgres", run: postgres::run },
];

/// The most rounds of a part whose figures are times. Counts of bytes need only one.
const MOST_ROUNDS: usize = 3;

/// A publisher of events that nobody subscribes to yet. It speaks MQTT 3.1.1, since MQTT 5 would
/// answer "no matching subscribers", which a [`Connection`] takes for a failure.
fn lone_publisher(endpoint: Endpoint) -> Result<Connection> {
    Connection::open(Endpoint { protocol: Protocol::Mqtt311, ..endpoint }, "publisher", &[], true)
}

/// QoS 1 and wildcards, on a product that also has `features`.
fn needs(features: &'static [&'static str]) -> Needs<'static> {
    Needs { wildcards: true, acknowledgements: true, features, ..Needs::default() }
}
