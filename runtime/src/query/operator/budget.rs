//! The memory that one client's operators may hold between them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use super::Key;
use crate::query::stream::Results;
use crate::types::event::SharedEvent;

/// About how many bytes it takes to keep `event`.
pub(super) fn kept_size(event: &SharedEvent) -> u64 {
    /// What a shared event holds besides its topic, properties and payload.
    const OVERHEAD: u64 = 96;
    OVERHEAD + event.size()
}

/// Bytes that operators draw on. Clones draw on the same.
#[derive(Clone, Debug)]
pub struct Budget {
    ledger: Rc<Ledger>,
    /// Where the charges of the call that has this handle are saved.
    #[cfg(feature = "_saved")]
    pub(super) slot: Option<Rc<super::stored::Slot>>,
}

#[derive(Debug)]
struct Ledger {
    limit: Cell<u64>,
    used: Cell<u64>,
    next_serial: Cell<Serial>,
    /// Each key that has state, in whichever operator, by the age of that state's oldest part.
    evictable: RefCell<BTreeMap<Serial, Whereabouts>>,
}

type Whereabouts = (Weak<dyn Holder>, Key);

/// Orders the charges on a budget, the oldest first.
pub(super) type Serial = u64;

/// A table that can be made to give up state.
pub(super) trait Holder {
    /// Gives up the oldest part of what it holds for `key`, or returns `false` if it is in use.
    fn evict(self: Rc<Self>, key: &Key) -> bool;
}

impl Budget {
    /// A budget of so many bytes.
    pub fn new(bytes: u64) -> Self {
        let ledger = Rc::new(Ledger {
            limit: Cell::new(bytes),
            used: Cell::default(),
            next_serial: Cell::default(),
            evictable: RefCell::default(),
        });
        Self {
            ledger,
            #[cfg(feature = "_saved")]
            slot: None,
        }
    }

    /// The bytes that are taken.
    pub fn used(&self) -> u64 {
        self.ledger.used.get()
    }

    /// Takes `bytes` until the charge is dropped, if that many are left.
    pub fn charge(&self, bytes: u64) -> Option<Charge> {
        (bytes <= self.limit().saturating_sub(self.used())).then(|| self.overdraw(bytes))
    }

    /// Takes `bytes` even if they are not left. It is for the state in a [`Keyed`](super::Keyed),
    /// which makes room after each update.
    pub fn overdraw(&self, bytes: u64) -> Charge {
        self.ledger.used.set(self.used() + bytes);
        let serial = self.ledger.next_serial.replace(self.ledger.next_serial.get() + 1);
        Charge {
            budget: self.clone(),
            bytes,
            serial,
            #[cfg(feature = "_saved")]
            part_id: Cell::new(0),
        }
    }

    pub(super) fn limit(&self) -> u64 {
        self.ledger.limit.get()
    }

    #[cfg(any(feature = "content", feature = "_rules"))]
    pub(crate) fn set_limit(&self, bytes: u64) {
        self.ledger.limit.set(bytes);
    }

    /// Whether it has a clone, or a charge.
    #[cfg(feature = "content")]
    pub(crate) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.ledger) > 1
    }

    /// Offers a key's state for eviction, until the listing is dropped.
    pub(super) fn list(&self, serial: Serial, holder: Weak<dyn Holder>, key: Key) -> Listing {
        self.ledger.evictable.borrow_mut().insert(serial, (holder, key));
        Listing { budget: self.clone(), serial }
    }

    /// Evicts the oldest state, whichever operator holds it, until it is no longer overdrawn.
    pub(crate) fn make_room(&self, out: &mut Results) {
        while self.used() > self.limit() {
            let Some((holder, key)) = self.ledger.evictable.borrow().values().next().cloned()
            else {
                return;
            };
            if !holder.upgrade().is_some_and(|holder| holder.evict(&key)) {
                return;
            }
            out.count_eviction();
        }
    }
}

/// A part of a [`Budget`], which goes back when this is dropped.
#[derive(Debug)]
#[must_use]
pub struct Charge {
    pub(super) budget: Budget,
    bytes: u64,
    serial: Serial,
    /// It is 0 until it is saved.
    #[cfg(feature = "_saved")]
    pub(super) part_id: Cell<u64>,
}

impl Charge {
    /// A number that is lower for each earlier charge on its budget.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    #[cfg(feature = "_saved")]
    pub(super) fn grow(&mut self, bytes: u64) {
        self.budget.ledger.used.set(self.budget.used() + bytes);
        self.bytes += bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.ledger.used.set(self.budget.used() - self.bytes);
        #[cfg(feature = "_saved")]
        if let (id @ 1.., Some(slot)) = (self.part_id.get(), &self.budget.slot) {
            slot.delete(id);
        }
    }
}

/// A key's place in the queue for eviction.
pub(super) struct Listing {
    budget: Budget,
    pub serial: Serial,
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.budget.ledger.evictable.borrow_mut().remove(&self.serial);
    }
}
