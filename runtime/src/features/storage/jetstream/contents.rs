//! All that the store has of one session or mailbox, as its broker holds it in memory, and the
//! changes to it as its journal holds them.

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use super::journal::{Entries, Entry, History, JournalKey};
use crate::storage::record::{
    RecordReader, RecordWriter, decode_event, decode_message, encode_event, encode_wrapping,
};
use crate::storage::{Change, Extent, Page, Record, TableName};

const PAGE: usize = 1024;
const PAGE_BYTES: usize = 4 << 20;
/// What a record or a queued message takes in its tree, beside its bytes.
const ITEM_OVERHEAD: usize = 160;

/// The first byte of each change.
mod code {
    pub const APPEND: u8 = 0;
    pub const REMOVE: u8 = 1;
    pub const DELETE_QUEUE: u8 = 2;
    pub const PUT: u8 = 3;
    pub const DELETE: u8 = 4;
    pub const DELETE_ALL: u8 = 5;
    /// The session's serial number, and the next number of its queue.
    pub const HEAD: u8 = 6;
}

pub(super) struct Contents {
    pub journal_key: JournalKey,
    pub serial: u64,
    /// Its session is ending. It takes no more changes, so that no broker finds a part of that.
    pub is_frozen: bool,
    /// Its session ends with its connection, and has a journal only for its will.
    pub is_for_will: bool,
    /// An entry is to be written even without changes.
    pub is_touched: bool,
    records: BTreeMap<(String, Vec<u8>), Vec<u8>>,
    /// The size that each queued message counts for, its wrapping and its event.
    queue: BTreeMap<u64, (u64, Vec<u8>, Vec<u8>)>,
    next_number: u64,
    /// The changes that have yet to be handed over.
    changes: Vec<u8>,
    /// A new journal has none.
    history: Option<History>,
}

/// The serial number of the session that a change is about. Each key begins with it, and it names
/// the session's queue.
pub(super) fn owner_of(change: &Change) -> Option<u64> {
    match change {
        Change::Append(queue, ..) | Change::Remove(queue, _) | Change::DeleteQueue(queue) => {
            Some(queue.0)
        }
        Change::Put(Record { key, .. }) | Change::Note(Record { key, .. }) => {
            RecordReader(key).number()
        }
        Change::Delete(_, key) | Change::Strike(_, key) | Change::DeleteAll(_, key) => {
            RecordReader(key).number()
        }
        Change::RemoveBelow(..) | Change::Retain(..) | Change::ClearRetained(_) => None,
    }
}

fn append(number: u64, size: u64, wrapping: &[u8], event: &[u8]) -> RecordWriter {
    RecordWriter::default()
        .byte(code::APPEND)
        .number(number)
        .number(size)
        .bytes(wrapping)
        .bytes(event)
}

fn keyed(code: u8, table: &str, key: &[u8]) -> RecordWriter {
    RecordWriter::default().byte(code).bytes(table).bytes(key)
}

impl Contents {
    pub fn new(journal_key: JournalKey, serial: u64) -> Self {
        let (records, queue, next_number, changes, history) = Default::default();
        Self {
            journal_key,
            serial,
            is_frozen: false,
            is_for_will: false,
            is_touched: false,
            records,
            queue,
            next_number,
            changes,
            history,
        }
    }

    /// What a journal's entries make, unless they are damaged.
    pub fn read(journal_key: JournalKey, entries: &Entries) -> Option<Self> {
        let mut contents = Self { history: Some(entries.history), ..Self::new(journal_key, 0) };
        contents.apply(RecordReader(&entries.changes)).map(|()| contents)
    }

    /// Takes more of a journal that any broker may be writing, and keeps only the records of `tables`.
    pub fn follow(&mut self, changes: &[u8], tables: &[TableName]) -> Option<()> {
        self.apply(RecordReader(changes))?;
        self.queue.clear();
        self.records.retain(|(of, _), _| tables.iter().any(|table| table.0 == of));
        Some(())
    }

    pub fn change(&mut self, change: &Change) {
        let new = RecordWriter::default();
        let encoded = match change {
            Change::Append(_, number, queued) => append(
                *number,
                queued.size(),
                &encode_wrapping(queued),
                &encode_event(&queued.event.view()),
            ),
            Change::Remove(_, number) => new.byte(code::REMOVE).number(*number),
            Change::DeleteQueue(_) => new.byte(code::DELETE_QUEUE),
            Change::Put(it) | Change::Note(it) => {
                keyed(code::PUT, it.table.0, &it.key).bytes(&it.value)
            }
            Change::Delete(table, key) | Change::Strike(table, key) => {
                keyed(code::DELETE, table.0, key)
            }
            Change::DeleteAll(table, prefix) => keyed(code::DELETE_ALL, table.0, prefix),
            Change::RemoveBelow(..) | Change::Retain(..) | Change::ClearRetained(_) => return,
        };
        let encoded = encoded.finish();
        self.apply(RecordReader(&encoded));
        self.changes.extend(encoded);
    }

    fn apply(&mut self, mut changes: RecordReader<'_>) -> Option<()> {
        let place = |it: &mut RecordReader<'_>| Some((it.text()?.to_owned(), it.bytes()?.to_vec()));
        while let Some(code) = changes.byte() {
            match code {
                code::APPEND => {
                    let (number, size) = (changes.number()?, changes.number()?);
                    self.queue.insert(
                        number,
                        (size, changes.bytes()?.to_vec(), changes.bytes()?.to_vec()),
                    );
                    self.next_number = self.next_number.max(number.checked_add(1)?);
                }
                code::REMOVE => _ = self.queue.remove(&changes.number()?),
                code::DELETE_QUEUE => self.queue.clear(),
                code::PUT => {
                    _ = self.records.insert(place(&mut changes)?, changes.bytes()?.to_vec())
                }
                code::DELETE => _ = self.records.remove(&place(&mut changes)?),
                code::DELETE_ALL => {
                    let (table, prefix) = place(&mut changes)?;
                    self.records.retain(|(of, key), _| *of != table || !key.starts_with(&prefix));
                }
                code::HEAD => {
                    (self.serial, self.next_number) = (changes.number()?, changes.number()?)
                }
                _ => return None,
            }
        }
        Some(())
    }

    /// What is to be written for the changes since the last call, if there are any.
    pub fn take_entry(&mut self) -> Option<Entry> {
        let is_touched = mem::take(&mut self.is_touched);
        let changes =
            Some(mem::take(&mut self.changes)).filter(|it| is_touched || !it.is_empty())?;
        // A snapshot costs about as much as the entries that it spares a broker which takes over.
        if let Some(History { snapshot, entries, bytes }) = &mut self.history
            && *entries < 64 + *snapshot / 4096
            && *bytes < (1 << 20) + *snapshot
        {
            (*entries, *bytes) = (*entries + 1, *bytes + changes.len());
            return Some(Entry::Changes(changes));
        }
        let mut all = RecordWriter::default()
            .byte(code::HEAD)
            .number(self.serial)
            .number(self.next_number)
            .finish();
        for ((table, key), value) in &self.records {
            all.extend(keyed(code::PUT, table, key).bytes(value).finish());
        }
        for (number, (size, wrapping, event)) in &self.queue {
            all.extend(append(*number, *size, wrapping, event).finish());
        }
        let history = History { snapshot: all.len(), ..History::default() };
        let is_new = self.history.replace(history).is_none();
        Some(if is_new { Entry::Beginning(all) } else { Entry::Snapshot(all) })
    }

    pub fn records(&self, table: TableName) -> Vec<Record> {
        let own = self.records.iter().filter(|((of, _), _)| of == table.0);
        own.map(|((_, key), value)| Record { table, key: key.clone(), value: value.clone() })
            .collect()
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> usize {
        let records =
            self.records.iter().map(|((of, key), value)| of.len() + key.len() + value.len());
        let queued = self.queue.values().map(|(_, wrapping, event)| wrapping.len() + event.len());
        let items = records.chain(queued).map(|bytes| bytes + ITEM_OVERHEAD);
        size_of::<Self>() + self.changes.capacity() + items.sum::<usize>()
    }

    pub fn extent(&self) -> Extent {
        let bytes = self.queue.values().map(|(size, ..)| size).sum();
        Extent { count: self.queue.len() as u64, bytes, next_number: self.next_number }
    }

    /// Gives `None` if a queued message is damaged.
    pub fn page(&self, from: u64) -> Option<Page> {
        let (mut messages, mut bytes, mut publisher) = (Vec::new(), 0, Rc::default());
        for (&number, (_, wrapping, event)) in self.queue.range(from..) {
            if messages.len() == PAGE || bytes > PAGE_BYTES {
                return Some(Page::Queue { messages, next: Some(number) });
            }
            bytes += event.len();
            messages
                .push((number, decode_message(wrapping, decode_event(event, &mut publisher)?)?));
        }
        Some(Page::Queue { messages, next: None })
    }
}
