//! The index: a redb database that says where each message is in the log, and holds the records.
//! It is written only at a checkpoint.

pub(super) mod keys;
mod update;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use redb::{
    AccessGuard, Builder, Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition,
};

pub(super) use self::update::Update;
use super::entry::{self, Entry, Retained};
use super::failure::{Failure, Result};
use super::frame::{CHECKSUM, checksum};
use super::overlay::{Backend, Overlay};
use super::segments::{Position, Segment};
use super::volume::File;
use crate::storage::record::RecordReader;
use crate::storage::{Extent, QueueId};

pub(super) const FILE: &str = "index.redb";
const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");

/// The index as it was at one moment.
pub(super) type Snapshot = Rows<ReadOnlyTable<&'static [u8], &'static [u8]>>;
type KeyAndValue = (Vec<u8>, Vec<u8>);

pub(super) struct Index(Database);

impl Index {
    pub fn open(file: File, cache_size: usize) -> Result<Self> {
        Ok(Self(Builder::new().set_cache_size(cache_size).create_with_backend(Backend(file))?))
    }

    /// Opens it so that no byte of `file` changes. With `verifies`, each page is checked first.
    pub fn open_overlay(file: File, cache_size: usize, verifies: bool) -> Result<Self> {
        Ok(Self(Overlay::open(file, cache_size, verifies)?))
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Rows(self.0.begin_read()?.open_table(ROWS)?))
    }

    /// Makes all changes or none, and syncs them.
    pub fn update<T>(&self, work: impl FnOnce(&mut Update<'_>) -> Result<T>) -> Result<T> {
        let mut transaction = self.0.begin_write()?;
        // Otherwise redb would read the whole file after a crash.
        transaction.set_quick_repair(true);
        let outcome = work(&mut Rows(transaction.open_table(ROWS)?))?;
        transaction.commit()?;
        Ok(outcome)
    }
}

/// A row whose checksum has been verified. redb verifies its own only when it checks the whole file.
pub(super) struct Row<'a>(AccessGuard<'a, &'static [u8]>, AccessGuard<'a, &'static [u8]>);

impl Row<'_> {
    pub fn key(&self) -> &[u8] {
        self.0.value()
    }

    pub fn value(&self) -> &[u8] {
        &self.1.value()[CHECKSUM..]
    }

    /// The queue or the segment that it is about.
    pub fn number(&self) -> Result<u64> {
        keys::number_in(self.key()).ok_or_else(damage)
    }

    pub fn run(&self) -> Result<Vec<Entry>> {
        entry::decode_run(self.value()).ok_or_else(damage)
    }

    pub fn retained(&self) -> Result<(&str, Retained)> {
        keys::text_in(self.key()).zip(Retained::decode(self.value())).ok_or_else(damage)
    }

    fn numbers<const N: usize>(&self) -> Result<[u64; N]> {
        let (mut value, mut numbers) = (RecordReader(self.value()), [0; N]);
        for number in &mut numbers {
            *number = value.varint().ok_or_else(damage)?;
        }
        Ok(numbers)
    }

    fn extent(&self) -> Result<Extent> {
        self.numbers().map(|[count, bytes, next_number]| Extent { count, bytes, next_number })
    }
}

fn damage() -> Failure {
    Failure::Damage(format!("a row of `{FILE}` is not as it was written"))
}

fn checksum_of(key: &[u8], value: &[u8]) -> [u8; CHECKSUM] {
    checksum(u32::from_be_bytes(checksum(0, key)).into(), value)
}

/// What the store held when it was opened, beside its messages.
#[derive(Default)]
pub(super) struct Contents {
    /// By table.
    pub records: HashMap<String, Vec<KeyAndValue>>,
    pub extents: HashMap<QueueId, Extent>,
}

/// Reads the index, in a [`Snapshot`] or an [`Update`].
pub(super) struct Rows<T>(T);

impl<T: ReadableTable<&'static [u8], &'static [u8]>> Rows<T> {
    pub fn range(
        &self,
        keys: Range<Vec<u8>>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Row<'_>>>> {
        Ok(self.0.range(&*keys.start..&*keys.end)?.map(|row| {
            let (key, value) = row?;
            let is_whole = (value.value().split_first_chunk())
                .is_some_and(|(sum, value)| *sum == checksum_of(key.value(), value));
            is_whole.then_some(Row(key, value)).ok_or_else(damage)
        }))
    }

    /// The rows whose keys begin so.
    pub fn all(&self, prefix: &[u8]) -> Result<impl DoubleEndedIterator<Item = Result<Row<'_>>>> {
        self.range(prefix.to_vec()..keys::after(prefix))
    }

    /// The runs of a queue, from the one in which this number would stand.
    pub fn runs(
        &self,
        queue: u64,
        from: u64,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Row<'_>>>> {
        self.range(keys::run(queue, from)..keys::after(&keys::runs_of(queue)))
    }

    fn first(&self, prefix: &[u8]) -> Result<Option<Row<'_>>> {
        self.all(prefix)?.next().transpose()
    }

    /// Where in the log the changes begin that it lacks, and how often the store had been opened.
    pub fn checkpoint(&self) -> Result<(Position, u64)> {
        let [position, generation] = self.first(keys::CHECKPOINT)?.ok_or_else(damage)?.numbers()?;
        Ok((Position(position), generation))
    }

    pub fn extent(&self, queue: u64) -> Result<Extent> {
        self.first(&keys::extent(queue))?.map_or(Ok(Extent::default()), |row| row.extent())
    }

    /// The segments that have been ended and may be needed, with their lengths.
    pub fn segments(&self) -> Result<BTreeMap<Segment, u64>> {
        let read = |row: Row<'_>| Ok((Segment(row.number()?), row.numbers::<1>()?[0]));
        self.all(keys::SEGMENTS)?.map(|row| read(row?)).collect()
    }

    pub fn has_any(&self, kind: &[u8]) -> Result<bool> {
        Ok(self.first(kind)?.is_some())
    }

    pub fn contents(&self) -> Result<Contents> {
        let mut contents = Contents::default();
        for row in self.all(keys::RECORDS)? {
            let row = row?;
            let (table, key) = keys::record_in(row.key()).ok_or_else(damage)?;
            let records = contents.records.entry(table.to_owned()).or_default();
            records.push((key.to_vec(), row.value().to_vec()));
        }
        for row in self.all(keys::EXTENTS)? {
            let row = row?;
            contents.extents.insert(QueueId(row.number()?), row.extent()?);
        }
        Ok(contents)
    }
}
