//! The calls in one `where`, so that each can be handed its own state.

use std::cell::RefCell;
use std::rc::Rc;

use super::journal::{Destination, Journal};
use super::{EventCodec, Outbox, Part, Saved, Slot};
use crate::query::operator::Budget;
use crate::query::stream::{Operator, Results};
use crate::query::work::{self, Work};
use crate::types::event::Event;
use crate::types::time::Time;

/// The operators of one `where`. Their state is not stored until it is [opened](Self::open).
#[derive(Default)]
pub struct Tree {
    journal: Rc<Journal>,
    /// In the order in which the calls are written, which is part of the stored format.
    calls: Vec<(Budget, Option<Shared>)>,
}

/// A record of an operator's state. Its key ends in `id` and `position`.
pub struct StoredPart {
    /// Higher for each later part in its tree.
    pub id: u64,
    /// Which call of the tree it belongs to.
    pub position: u64,
    /// Its fields.
    pub value: Vec<u8>,
}

impl Tree {
    /// Begins a call. What it charges to the handle that this returns can be saved.
    pub(crate) fn begin_call(&mut self, budget: &Budget) -> Budget {
        let slot = Slot { journal: Rc::clone(&self.journal), position: self.calls.len() as u64 };
        let mut own = budget.clone();
        own.slot = Some(Rc::new(slot));
        self.calls.push((own.clone(), None));
        own
    }

    /// Takes the operator of the call that was given `budget`, and returns what stands for it.
    pub(crate) fn end_call(
        &mut self,
        budget: &Budget,
        operator: Box<dyn Operator>,
    ) -> Box<dyn Operator> {
        let shared = Shared(Rc::new(RefCell::new(operator)));
        if let Some(slot) = &budget.slot {
            self.calls[slot.position as usize].1 = Some(shared.clone());
        }
        Box::new(shared)
    }

    /// Whether its state is being stored.
    pub fn is_open(&self) -> bool {
        self.journal.destination.borrow().is_some()
    }

    /// Stores its state from now on, under keys that begin with `prefix`.
    pub fn open(&self, prefix: Vec<u8>, outbox: &Outbox, codec: EventCodec) {
        self.journal.destination.replace(Some(Destination {
            prefix,
            outbox: outbox.clone(),
            codec,
        }));
    }

    /// Stops storing its state, and deletes none. It returns the prefix, if it was open.
    pub fn close(&self) -> Option<Vec<u8>> {
        self.journal.destination.take().map(|it| it.prefix)
    }

    /// Hands each operator of an open tree its `parts`, which are in the order of their ids. It
    /// returns how many were not adopted.
    pub fn restore(&self, parts: Vec<StoredPart>, now: Time) -> u64 {
        let Journal { destination, last_id, deletions } = &*self.journal;
        let Some(codec) = destination.borrow().as_ref().map(|it| it.codec) else { return 0 };
        let deleted_before = deletions.get();
        let mut by_call = Vec::from_iter(self.calls.iter().map(|_| Vec::new()));
        for StoredPart { id, position, value } in parts {
            last_id.set(last_id.get().max(id));
            let Some((budget, _)) = self.calls.get(position as usize) else {
                Slot { journal: Rc::clone(&self.journal), position }.delete(id);
                continue;
            };
            // Charging here keeps the order of eviction, whatever order the operators adopt in.
            let charge = budget.overdraw(0);
            charge.part_id.set(id);
            by_call[position as usize].push(Part { charge, value, codec });
        }
        for ((_, operator), parts) in self.calls.iter().zip(by_call) {
            let Some(Shared(operator)) = operator else { continue };
            let saved = Saved { now, parts: parts.into_iter() };
            work::within(Work::UNLIMITED, || operator.borrow_mut().restore(saved));
        }
        deletions.get() - deleted_before
    }
}

/// An operator that the tree can reach, whichever other has it as an input.
#[derive(Clone)]
struct Shared(Rc<RefCell<Box<dyn Operator>>>);

impl Operator for Shared {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        self.0.borrow_mut().push(event, out);
    }

    fn deadline(&self) -> Option<Time> {
        self.0.borrow().deadline()
    }

    fn tick(&mut self, out: &mut Results) {
        self.0.borrow_mut().tick(out);
    }

    #[cfg(any(feature = "_allowance", feature = "_rules"))]
    fn defer(&mut self, event: &Event<'_>, now: Time) -> bool {
        self.0.borrow_mut().defer(event, now)
    }
}
