//! A load of many devices, each with its own connection, that send readings on a schedule.
//!
//! Unlike a [`crate::load`], it never waits for the broker, and latency counts from the moment at
//! which a reading was due. So a broker that stalls is charged for every reading that it held up.

mod generator;
mod ledger;
mod team;

use std::ops::Range;

pub use generator::{Generator, Timings};
pub use team::Team;

use crate::wire::Session;

/// Who sends readings at QoS 1, and who must receive them.
pub struct Fleet {
    /// The number of its first device, which keeps it apart from other fleets on the broker.
    pub first: usize,
    /// How many devices there are. They take turns, in a seeded random order.
    pub devices: usize,
    /// The subscribers, each with a connection of its own.
    pub subscribers: Vec<Subscriber>,
    /// Whether each reading goes to just one of them.
    pub is_shared: bool,
    /// The sessions of the subscribers.
    pub session: Session,
}

/// A client that receives readings.
pub struct Subscriber {
    /// Its topic filter.
    pub filter: String,
    /// The devices whose readings it gets, counted within the fleet.
    pub devices: Range<usize>,
}

impl Fleet {
    /// Each device has a subscriber of its own.
    pub fn p2p(first: usize, devices: usize) -> Self {
        let subscriber = |it| Subscriber { filter: topic(first, it), devices: it..it + 1 };
        let subscribers = (0..devices).map(subscriber).collect();
        Self { first, devices, subscribers, is_shared: false, session: Session::Clean }
    }

    /// So many subscribers each get the readings of all devices.
    pub fn to_all(first: usize, devices: usize, subscribers: usize) -> Self {
        let subscriber =
            |_| Subscriber { filter: format!("fleet/{first}/+/reading"), devices: 0..devices };
        Self {
            devices,
            subscribers: (0..subscribers).map(subscriber).collect(),
            ..Self::p2p(first, 0)
        }
    }

    /// Puts `prefix` before each subscriber's filter.
    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.subscribers.iter_mut().for_each(|it| it.filter.insert_str(0, prefix));
        Self { is_shared: prefix.starts_with("$share/"), ..self }
    }
}

/// Where a device publishes. Its third level is the user of the device and of its subscriber.
pub fn topic(first: usize, device: usize) -> String {
    format!("fleet/{first}/{}/reading", first + device)
}
