//! Operators' state in a persistent store.
//!
//! A [`Charge`] stands for one part of an operator's state, and so carries that part's record:
//! [`Charge::save`] writes it, and dropping the charge deletes it. Whatever evicts or clears state
//! therefore keeps the store right without knowing of it.

mod fields;
mod journal;
#[cfg_attr(feature = "_guest", path = "guest_per_key.rs")]
mod per_key;
#[cfg(feature = "_durable")]
mod tree;

#[cfg(feature = "wasm")]
pub(crate) use self::fields::Encoded;
pub use self::fields::{PartReader, PartWriter, Persist};
pub(super) use self::journal::Slot;
pub use self::journal::{EventCodec, Outbox};
pub use self::per_key::PerKey;
#[cfg(feature = "_durable")]
pub use self::tree::{StoredPart, Tree};
use super::Charge;
use crate::types::time::Time;

/// The parts of one operator's state that the store had, in the order in which they were first saved.
#[derive(Debug)]
pub struct Saved {
    now: Time,
    parts: std::vec::IntoIter<Part>,
}

impl Saved {
    /// When the operator takes up its work again.
    pub fn now(&self) -> Time {
        self.now
    }
}

impl Iterator for Saved {
    type Item = Part;

    fn next(&mut self) -> Option<Part> {
        self.parts.next()
    }
}

/// What one [`Charge::save`] has written. Unless it is adopted, it is deleted, and that is logged.
#[derive(Debug)]
pub struct Part {
    charge: Charge,
    value: Vec<u8>,
    codec: EventCodec,
}

impl Part {
    /// Reads it from the beginning.
    pub fn fields(&self) -> PartReader<'_> {
        PartReader { rest: &self.value, codec: self.codec }
    }

    /// The [`Charge::part_id`] that it was saved under.
    pub fn id(&self) -> u64 {
        self.charge.part_id()
    }

    /// Makes it state of so many bytes again, without writing it.
    pub fn adopt(mut self, bytes: u64) -> Charge {
        self.charge.grow(bytes);
        self.charge
    }
}

impl Charge {
    /// Stores the part of state that this stands for, in place of what it has stored before. Where
    /// state is not stored, `write` is not called.
    #[inline]
    pub fn save(&self, write: impl FnOnce(&mut PartWriter)) {
        if let Some(slot) = self.budget.slot.as_ref().filter(|_| cfg!(feature = "_durable")) {
            slot.put(&self.part_id, write);
        }
    }

    /// A number by which other parts can refer to this one, once it is saved.
    pub fn part_id(&self) -> u64 {
        self.part_id.get()
    }
}
