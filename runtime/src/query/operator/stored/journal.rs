//! Where the changes to operators' state gather, until they are handed to the store.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::PartWriter;
use crate::types::event::{Event, Identity, SharedEvent};

/// How the store writes and reads an event.
#[derive(Clone, Copy, Debug)]
pub struct EventCodec {
    /// Writes one.
    pub encode: fn(&Event<'_>) -> Vec<u8>,
    /// Reads one, given a publisher that it may share.
    pub decode: fn(&[u8], &mut Rc<Identity>) -> Option<SharedEvent>,
}

/// By the key of each record that has changed: its value, or `None` if it is deleted.
type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Changes that have yet to be written. Clones are one outbox, since an operator may evict the
/// state of another. What is in it when the broker stops is not written, so stopping deletes nothing.
#[derive(Clone, Debug, Default)]
pub struct Outbox(Rc<RefCell<Changes>>);

impl Outbox {
    /// Empties it.
    pub fn take(&self) -> Changes {
        self.0.take()
    }
}

/// What the operators of one `where` share.
#[derive(Debug, Default)]
pub(super) struct Journal {
    /// There is none while their state is not stored.
    pub destination: RefCell<Option<Destination>>,
    pub last_id: Cell<u64>,
    pub deletions: Cell<u64>,
}

#[derive(Debug)]
pub(super) struct Destination {
    /// What the keys of the records begin with.
    pub prefix: Vec<u8>,
    pub outbox: Outbox,
    pub codec: EventCodec,
}

/// One call's place in a [`Journal`].
#[derive(Debug)]
pub(in crate::query::operator) struct Slot {
    pub(super) journal: Rc<Journal>,
    pub(super) position: u64,
}

impl Slot {
    /// Writes a part, and gives it an `id` if that is still 0.
    pub(super) fn put(&self, id: &Cell<u64>, write: impl FnOnce(&mut PartWriter)) {
        let Journal { destination, last_id, .. } = &*self.journal;
        let Some(to) = &*destination.borrow() else { return };
        if id.get() == 0 {
            last_id.set(last_id.get().saturating_add(1));
            id.set(last_id.get());
        }
        let mut fields = PartWriter { bytes: Vec::new(), codec: to.codec };
        write(&mut fields);
        self.post(to, id.get(), Some(fields.bytes));
    }

    pub fn delete(&self, id: u64) {
        if let Some(to) = &*self.journal.destination.borrow() {
            self.journal.deletions.set(self.journal.deletions.get() + 1);
            self.post(to, id, None);
        }
    }

    fn post(&self, to: &Destination, id: u64, value: Option<Vec<u8>>) {
        let key = [&to.prefix[..], &id.to_be_bytes(), &self.position.to_be_bytes()].concat();
        to.outbox.0.borrow_mut().insert(key, value);
    }
}
