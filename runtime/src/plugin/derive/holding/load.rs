//! What a policy holds: for each client, which its limits bound, and in all.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use super::HoldingLimits;
use crate::plugin::Context;
use crate::types::event::SharedEvent;

/// What a held event takes in the tables of its policy and of the adapter.
const ENTRY: u64 = 192;

/// What one policy holds for all the subscriptions of a client.
#[derive(Default)]
pub(super) struct Load {
    events: Cell<u64>,
    bytes: Cell<u64>,
}

impl Load {
    pub fn events(&self) -> u64 {
        self.events.get()
    }

    pub fn add(&self, event: &SharedEvent) {
        self.events.update(|events| events + 1);
        self.bytes.update(|bytes| bytes + event.size());
    }

    pub fn remove(&self, event: &SharedEvent) {
        self.events.update(|events| events - 1);
        self.bytes.update(|bytes| bytes - event.size());
    }

    /// Whether one more event would take it past so many `times` the limits.
    pub fn has_reached(&self, times: u64, limits: &HoldingLimits) -> bool {
        self.events.get() >= limits.max_events as u64 * times
            || self.bytes.get() >= limits.max_size.saturating_mul(times)
    }

    /// About how much memory it takes, were its events no other client's too.
    pub fn memory(&self) -> u64 {
        self.bytes.get() + self.events.get() * (ENTRY + SharedEvent::OVERHEAD)
    }

    /// The memory at which it is full.
    pub fn share(cx: &Context<'_>) -> u64 {
        cx.memory_limit() / 16
    }

    /// Whether it has so many `times` its share of `limits.memory`, or may have no more of that.
    pub fn lacks_memory(&self, times: u64, cx: &Context<'_>) -> bool {
        let memory = self.memory();
        memory >= Self::share(cx) * times
            || cx.is_memory_tight() && cx.check_memory(memory).is_err()
    }

    /// One event is never too much, however large it is.
    pub fn exceeds(&self, limits: &HoldingLimits, cx: &Context<'_>) -> bool {
        let events = self.events.get();
        let is_over = events > limits.max_events as u64 || self.bytes.get() > limits.max_size;
        events > 1 && (is_over || self.lacks_memory(1, cx))
    }
}

/// The memory of all that one policy holds. An event counts once, however many subscriptions it
/// was offered to in a row.
#[derive(Default)]
pub(super) struct Total {
    bytes: Rc<Cell<u64>>,
    last: Cell<Weak<Counted>>,
}

/// An event that counts in a [`Total`] for as long as this lasts.
struct Counted {
    event: SharedEvent,
    total: Rc<Cell<u64>>,
}

/// One subscription's hold on such an event.
pub(super) struct Charge(Rc<Counted>);

impl Total {
    pub fn bytes(&self) -> u64 {
        self.bytes.get()
    }

    pub fn charge(&self, event: &SharedEvent) -> Charge {
        let same = self.last.take().upgrade().filter(|it| it.event.address() == event.address());
        let counted = same.unwrap_or_else(|| {
            self.bytes.update(|bytes| bytes + SharedEvent::OVERHEAD + event.size());
            Rc::new(Counted { event: event.clone(), total: Rc::clone(&self.bytes) })
        });
        self.bytes.update(|bytes| bytes + ENTRY);
        self.last.set(Rc::downgrade(&counted));
        Charge(counted)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.total.update(|bytes| bytes - ENTRY);
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.total.update(|bytes| bytes - SharedEvent::OVERHEAD - self.event.size());
    }
}
