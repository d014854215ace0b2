//! A persistent store of records, which finishes a batch when it is told to.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use brokersmith_runtime::wiring::*;

/// Clones are one store.
#[derive(Clone, Default)]
pub struct Ledger(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    records: BTreeMap<(&'static str, Vec<u8>), Record>,
    unsynced: Vec<Change>,
    batch: u64,
    generation: u64,
    finished: VecDeque<Completion>,
}

impl Ledger {
    pub fn finish(&self, succeeds: bool) {
        let state = &mut *self.0.borrow_mut();
        state.unsynced.retain(|change| succeeds || !change.fails_with_batch());
        for change in state.unsynced.extract_if(.., |_| succeeds) {
            match change {
                Change::Put(it) | Change::Note(it) => {
                    state.records.insert((it.table.0, it.key.clone()), it)
                }
                Change::Delete(table, key) | Change::Strike(table, key) => {
                    state.records.remove(&(table.0, key))
                }
                other => panic!("the space has made the change {other:?}"),
            };
        }
        let result = succeeds.then_some(()).ok_or(StoreError::Full("the disk is full".into()));
        state.finished.push_back(Completion::Batch(Batch(state.batch), result));
        state.batch += 1;
    }

    pub fn is_idle(&self) -> bool {
        self.0.borrow().unsynced.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.borrow().records.len()
    }
}

impl Store for Ledger {
    fn capacity(&self) -> u64 {
        1 << 30
    }

    /// As after a power loss.
    fn open(&mut self) -> Result<Opened, StoreError> {
        let state = &mut *self.0.borrow_mut();
        state.unsynced.clear();
        state.generation += 1;
        Ok(Opened { is_persistent: true, owner: 0, generation: state.generation })
    }

    fn recover(&mut self, table: TableName) -> Vec<Record> {
        self.0.borrow().records.values().filter(|it| it.table == table).cloned().collect()
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn write(&mut self, change: Change) -> Written {
        let state = &mut *self.0.borrow_mut();
        state.unsynced.push(change);
        Written::With(Batch(state.batch))
    }

    fn read(&mut self, _: ReadId, query: Query) {
        panic!("the space has asked for {query:?}");
    }

    fn poll(&mut self, _: Time) -> Option<Completion> {
        self.0.borrow_mut().finished.pop_front()
    }
}
