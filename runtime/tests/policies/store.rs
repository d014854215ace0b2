//! A persistent store that syncs when it is told to, and fails when it is told to.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use brokersmith_runtime::wiring::*;

/// Clones are one store. Opening it again loses what was not synced.
#[derive(Clone, Default)]
pub struct SteeredStore(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    records: BTreeMap<(&'static str, Vec<u8>), Vec<u8>>,
    queues: BTreeMap<QueueId, (u64, BTreeMap<u64, QueuedMessage>)>,
    generation: u64,
    batch: u64,
    is_full: bool,
    changes: Vec<Change>,
    reads: Vec<(ReadId, Query)>,
    finished: VecDeque<Completion>,
}

impl State {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Append(queue, number, queued) => {
                let (next_number, messages) = self.queues.entry(queue).or_default();
                *next_number = number + 1;
                messages.insert(number, queued);
            }
            Change::Remove(queue, number) => {
                self.queues.entry(queue).or_default().1.remove(&number);
            }
            Change::DeleteQueue(queue) => _ = self.queues.remove(&queue),
            Change::Put(it) | Change::Note(it) => {
                self.records.insert((it.table.0, it.key), it.value);
            }
            Change::Delete(table, key) | Change::Strike(table, key) => {
                _ = self.records.remove(&(table.0, key))
            }
            Change::DeleteAll(table, prefix) => {
                self.records.retain(|(name, key), _| *name != table.0 || !key.starts_with(&prefix));
            }
            other => panic!("{other:?}"),
        }
    }
}

impl SteeredStore {
    pub fn set_full(&self, is_full: bool) {
        self.0.borrow_mut().is_full = is_full;
    }

    pub fn count(&self, table: &str) -> usize {
        self.0.borrow().records.keys().filter(|(name, _)| *name == table).count()
    }

    /// Completes all that waits as one batch, and says whether anything did. While it is full,
    /// only the changes that cannot fail are made.
    pub fn sync(&self) -> bool {
        let state = &mut *self.0.borrow_mut();
        let was_busy = !state.changes.is_empty() || !state.reads.is_empty();
        for change in std::mem::take(&mut state.changes) {
            if !(state.is_full && change.fails_with_batch()) {
                state.apply(change);
            }
        }
        let result = if state.is_full { Err(StoreError::Full("full".into())) } else { Ok(()) };
        state.finished.push_back(Completion::Batch(Batch(state.batch), result));
        state.batch += 1;
        for (id, query) in state.reads.drain(..) {
            let Query::Queue { queue, from } = query else { panic!("{query:?}") };
            let messages = state.queues.entry(queue).or_default().1.range(from..);
            let messages = messages.map(|(number, queued)| (*number, queued.clone())).collect();
            state
                .finished
                .push_back(Completion::Read(id, Ok(Page::Queue { messages, next: None })));
        }
        was_busy
    }
}

impl Store for SteeredStore {
    fn capacity(&self) -> u64 {
        1 << 30
    }

    fn open(&mut self) -> Result<Opened, StoreError> {
        let state = &mut *self.0.borrow_mut();
        (state.changes, state.reads, state.finished) = Default::default();
        state.generation += 1;
        Ok(Opened { is_persistent: true, owner: 0, generation: state.generation })
    }

    fn recover(&mut self, table: TableName) -> Vec<Record> {
        let all = self.0.borrow().records.clone().into_iter();
        let own = all.filter(|((name, _), _)| *name == table.0);
        own.map(|((_, key), value)| Record { table, key, value }).collect()
    }

    fn recover_queue(&mut self, queue: QueueId) -> Extent {
        let (next_number, messages) =
            self.0.borrow().queues.get(&queue).cloned().unwrap_or_default();
        let bytes = messages.values().map(QueuedMessage::size).sum();
        Extent { count: messages.len() as u64, bytes, next_number }
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_health(&self, _: Time) -> Result<(), Refusal> {
        if self.0.borrow().is_full { Err(Refusal::limit("full")) } else { Ok(()) }
    }

    fn write(&mut self, change: Change) -> Written {
        self.0.borrow_mut().changes.push(change);
        Written::With(Batch(self.0.borrow().batch))
    }

    fn read(&mut self, id: ReadId, query: Query) {
        self.0.borrow_mut().reads.push((id, query));
    }

    fn poll(&mut self, _: Time) -> Option<Completion> {
        self.0.borrow_mut().finished.pop_front()
    }
}
