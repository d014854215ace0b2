//! A publish or a will, and what its publisher knows of it.

use std::sync::LazyLock;

use fastrand::Rng;

use crate::journal::{self, Step};

/// Payloads are cut from this, each at a place of its own, so that no two could be mixed up.
static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    Vec::from_iter((0..4093).map(|_| rng.alphabetic() as u8)).repeat(80)
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The broker must route it, unless a fault comes between.
    Sent,
    /// The broker has vouched for it.
    Accepted,
    /// It is refused, or is a will that has been withdrawn.
    Void,
    /// It is the will of a connection that is still there.
    NotDue,
    /// The broker may route it or not.
    Unknown,
}

#[derive(Debug)]
pub struct Message {
    /// Its place among all messages, with which its payload begins.
    pub number: usize,
    pub publisher: usize,
    pub topic: String,
    pub qos: u8,
    pub retain: bool,
    /// Of its filler. With none it has no payload, and clears a retained message.
    pub size: usize,
    pub is_will: bool,
    pub fate: Fate,
    /// The broker routes it, if at all, between these steps.
    pub sent: Step,
    pub done: Option<Step>,
    /// How often it may have come to the broker.
    pub attempts: usize,
    /// Whether a crash, a full disk or a broken connection met it on its way.
    pub met_fault: bool,
    /// Whether anybody has got it.
    pub has_come: bool,
}

impl Message {
    /// A string of JSON, so that a mailbox shows it as it is.
    pub fn payload(&self) -> Vec<u8> {
        if self.size == 0 {
            return Vec::new();
        }
        let filler = &FILLER[self.number % 4093..][..self.size];
        [format!("\"{} ", self.number).as_bytes(), filler, b"\""].concat()
    }

    pub fn number_in(payload: &[u8]) -> Option<usize> {
        let digits = payload.get(1..)?.split(|byte| *byte == b' ').next()?;
        str::from_utf8(digits).ok()?.parse().ok()
    }

    /// The last step so far at which the broker may have routed it.
    pub fn latest(&self) -> Step {
        self.done.unwrap_or_else(journal::step)
    }

    /// Whether the broker cannot have routed it after `other`.
    pub fn precedes(&self, other: &Self) -> bool {
        let is_in_line = self.publisher == other.publisher && !self.is_will && !other.is_will;
        self.latest() < other.sent || is_in_line && self.number < other.number && self.attempts == 1
    }

    /// Only the shared group subscribes to these topics.
    pub fn is_for_group(&self) -> bool {
        self.topic.starts_with("g/")
    }
}
