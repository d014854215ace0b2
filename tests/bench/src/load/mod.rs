//! The load: one thread that plays every client of a [`Workload`] and checks all that arrives.

mod connection;
mod driver;
mod ledger;
mod script;
#[cfg(test)]
mod tests;
mod window;

pub use connection::{Connection, PATIENCE};
pub use driver::{Driver, Until};
pub use ledger::Ledger;
pub use script::STAMP_LENGTH;
pub use window::Pace;

use crate::broker::Needs;
use crate::wire::Session;

/// Who publishes what, and who must receive it.
pub struct Workload {
    /// What each publisher sends, over and over.
    pub publishers: Vec<Vec<Publication>>,
    /// Each subscriber's topic filters. Those of one subscriber must not overlap, since brokers
    /// differ in how many copies they then send.
    pub subscribers: Vec<Vec<String>>,
    /// Whether publishes and deliveries are acknowledged.
    pub qos1: bool,
    /// The sessions of the subscribers.
    pub session: Session,
}

/// One message of a publisher's cycle.
pub struct Publication {
    /// Where it is published.
    pub topic: String,
    /// The positions of the subscribers that must receive it.
    pub receivers: Vec<usize>,
}

impl Workload {
    /// What a broker must offer to serve it.
    pub fn needs(&self) -> Needs<'static> {
        let wildcards = self.subscribers.iter().flatten().any(|filter| filter.contains(['+', '#']));
        let storage = self.session == Session::Lasting;
        Needs { wildcards, acknowledgements: self.qos1, storage, ..Needs::default() }
    }

    /// The messages in one cycle of every publisher.
    pub fn cycle_length(&self) -> usize {
        self.publishers.iter().map(Vec::len).sum()
    }
}
