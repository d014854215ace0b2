//! The changes that are in the log and not yet in the index. Most messages are delivered, and most
//! retained ones replaced, before a checkpoint comes. The index never hears of those.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::entry::{Entry, Retained, Wrapping};
use super::frame::{FrameEvents, Op, Stored};
use super::index::keys;
use super::segments::{Position, Segment};

/// About what an item takes in a tree or a table, beside the bytes of its key and value.
const ITEM: usize = 96;

#[derive(Default)]
pub(super) struct Delta {
    pub queues: HashMap<u64, QueueDelta>,
    /// `None` clears a key.
    pub retained: BTreeMap<Box<str>, Option<Retained>>,
    /// By their keys in the index. `None` deletes one.
    pub records: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    /// The records that begin so are deleted, before `records` are written.
    pub deleted: Vec<Vec<u8>>,
    /// How often the store has been opened, or zero if that has not changed.
    pub generation: u64,
    /// The segments that have been ended, with their lengths.
    pub ended: Vec<(Segment, u64)>,
    /// Where in the log these changes end.
    pub end: Position,
    /// The bytes that they take there.
    pub logged: u64,
    /// About the bytes that they take here.
    pub memory: usize,
    /// Whether any of them may have left an event without a use.
    pub frees_events: bool,
    last_wrapping: Wrapping,
}

#[derive(Default)]
pub(super) struct QueueDelta {
    /// Older entries with a lower number are gone. After a deletion, all are.
    pub floor: u64,
    /// The other older entries that are gone.
    pub removed: BTreeSet<u64>,
    pub appended: VecDeque<Entry>,
    /// One more than the highest number that has been appended, or zero.
    pub next_number: u64,
}

impl QueueDelta {
    pub const DELETED: u64 = u64::MAX;

    /// Whether it has removed an older entry.
    pub fn hides(&self, number: u64) -> bool {
        number < self.floor || self.removed.contains(&number)
    }

    pub fn appended_from(&self, from: u64) -> impl Iterator<Item = &Entry> {
        self.appended.range(self.appended.partition_point(|it| it.number < from)..)
    }

    /// Says whether the entry was one of its own.
    fn remove(&mut self, number: u64) -> bool {
        let found = match self.appended.front() {
            Some(first) if first.number == number => Ok(0),
            _ => self.appended.binary_search_by_key(&number, |it| it.number),
        };
        found.map(|at| self.appended.remove(at)).map_err(|_| self.removed.insert(number)).is_ok()
    }
}

impl Delta {
    /// No changes after `end`.
    pub fn at(end: Position) -> Self {
        Self { end, ..Self::default() }
    }

    /// About how many of the index's rows it changes.
    pub fn rows(&self) -> usize {
        self.queues.len() + self.retained.len() + self.records.len() + self.deleted.len()
    }

    /// Takes a frame's changes, and says whether all could be read.
    pub fn add(&mut self, frame: Stored<'_>) -> bool {
        frame.visit(|op, _, events| self.change(op, events)).is_some()
    }

    fn change(&mut self, op: Op<'_>, events: &FrameEvents<'_>) {
        self.frees_events |= matches!(
            op,
            Op::Remove { .. } | Op::RemoveBelow { .. } | Op::DeleteQueue(_) | Op::ClearRetained(_)
        );
        match op {
            Op::Append { queue, number, size, wrapping, event } => {
                if *self.last_wrapping != *wrapping {
                    self.last_wrapping = wrapping.into();
                    self.memory += wrapping.len();
                }
                let wrapping = Arc::clone(&self.last_wrapping);
                self.append(queue, Entry { number, size, event: events.location(event), wrapping });
            }
            Op::Remove { queue, number } => {
                if !self.queue(queue).remove(number) {
                    self.memory += 2 * size_of::<u64>();
                }
            }
            Op::RemoveBelow { queue, floor } => {
                let queue = self.queue(queue);
                queue.floor = queue.floor.max(floor);
                queue.appended.drain(..queue.appended.partition_point(|it| it.number < floor));
            }
            Op::DeleteQueue(queue) => {
                *self.queue(queue) = QueueDelta { floor: QueueDelta::DELETED, ..<_>::default() };
            }
            Op::Retain { key, version, event } => {
                let retained = Retained::new(version, events.location(event), events.bytes(event));
                self.retain(key, Some(retained));
            }
            Op::ClearRetained(key) => self.retain(key, None),
            Op::Put { table, key, value } => self.record(keys::record(table, key), Some(value)),
            Op::Delete { table, key } => self.record(keys::record(table, key), None),
            Op::DeleteAll { table, prefix } => {
                let prefix = keys::record(table, prefix);
                let range = prefix.clone()..keys::after(&prefix);
                let gone = Vec::from_iter(self.records.range(range).map(|(key, _)| key.clone()));
                gone.iter().for_each(|key| _ = self.records.remove(key));
                self.memory += ITEM + prefix.len();
                self.deleted.push(prefix);
            }
            Op::Start(generation) => self.generation = generation,
        }
    }

    fn queue(&mut self, queue: u64) -> &mut QueueDelta {
        self.queues.entry(queue).or_insert_with(|| {
            self.memory += ITEM + size_of::<QueueDelta>();
            QueueDelta::default()
        })
    }

    pub fn append(&mut self, queue: u64, entry: Entry) {
        let queue = self.queue(queue);
        let room = queue.appended.capacity();
        // Most queues never have a second.
        queue.appended.reserve_exact(usize::from(room == 0));
        queue.next_number = queue.next_number.max(entry.number.saturating_add(1));
        queue.appended.push_back(entry);
        self.memory += (queue.appended.capacity() - room) * size_of::<Entry>();
    }

    pub fn retain(&mut self, key: &str, retained: Option<Retained>) {
        match self.retained.get_mut(key) {
            Some(known) => *known = retained,
            None => {
                self.memory += ITEM + size_of::<Retained>() + key.len();
                self.retained.insert(key.into(), retained);
            }
        }
    }

    pub fn record(&mut self, key: Vec<u8>, value: Option<&[u8]>) {
        let fixed = ITEM + key.len();
        self.memory += fixed + value.map_or(0, <[u8]>::len);
        if let Some(old) = self.records.insert(key, value.map(<[u8]>::to_vec)) {
            self.memory -= fixed + old.map_or(0, |old| old.len());
        }
    }
}
