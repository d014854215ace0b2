//! A load of many devices, each with its own connection, that send readings on a schedule.
//!
//! Unlike a [`crate::load`], it never waits for the broker, and latency counts from the moment at
//! which a reading was due. So a broker that stalls is charged for every reading that it held up.

mod generator;
mod ledger;

use std::ops::Range;

pub use generator::{Generator, Timings};

use crate::wire::Session;

/// Who sends readings at QoS 1, and who must receive them.
pub struct Fleet {
    /// How many devices there are. They take turns, in a seeded random order.
    pub devices: usize,
    /// The subscribers, each with a connection of its own.
    pub subscribers: Vec<Subscriber>,
    /// The sessions of the subscribers.
    pub session: Session,
    /// Readings a second, of all devices together.
    pub rate: u32,
}

/// A client that receives readings.
pub struct Subscriber {
    /// Its topic filter.
    pub filter: String,
    /// The devices of which it must get every reading.
    pub devices: Range<usize>,
}

impl Fleet {
    /// Each device has a subscriber of its own.
    pub fn p2p(devices: usize, rate: u32, session: Session) -> Self {
        let subscriber = |device| Subscriber { filter: topic(device), devices: device..device + 1 };
        Self { devices, subscribers: (0..devices).map(subscriber).collect(), session, rate }
    }
}

/// Where a device publishes.
pub fn topic(device: usize) -> String {
    format!("fleet/{device}/reading")
}
