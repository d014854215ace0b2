//! What the index has of a queued or a retained message: not the event, but where it is.

use std::sync::Arc;

use super::segments::{Location, Position};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::time::Time;

/// A run ends at so many entries, or once it has so many bytes.
pub(super) const RUN_ENTRIES: usize = 256;
pub(super) const RUN_BYTES: usize = 3000;

/// All of a queued message but its event, encoded. Neighbours mostly share one.
pub(super) type Wrapping = Arc<[u8]>;

/// A queued message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub number: u64,
    /// What it counts for in its queue's limits.
    pub size: u64,
    pub event: Location,
    pub wrapping: Wrapping,
}

/// A retained message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Retained {
    pub version: u64,
    pub expires: Option<Time>,
    pub event: Location,
}

impl Retained {
    pub fn new(version: u64, event: Location, encoded: &[u8]) -> Self {
        // An event's expiry stands first.
        let expires = RecordReader(encoded).optional(RecordReader::number).flatten();
        Self { version, expires: expires.map(Time::from_millis), event }
    }

    pub fn encode(self) -> Vec<u8> {
        let record = RecordWriter::default().varint(self.version);
        let record = record.optional(self.expires.map(Time::as_millis), RecordWriter::varint);
        write_location(record, self.event, Position::default()).finish()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut record = RecordReader(bytes);
        Some(Self {
            version: record.varint()?,
            expires: record.optional(RecordReader::varint)?.map(Time::from_millis),
            event: read_location(&mut record, Position::default())?,
        })
    }
}

/// Encodes the first of `entries` as a run, each as its difference from the last, and says how many.
pub(super) fn encode_run(entries: &[Entry]) -> (Vec<u8>, usize) {
    let (mut run, mut last) = (Vec::new(), None::<&Entry>);
    for (count, entry) in entries.iter().enumerate() {
        if count == RUN_ENTRIES || run.len() >= RUN_BYTES {
            return (run, count);
        }
        let (number, start) = last.map_or_else(Default::default, |it| (it.number, it.event.start));
        let record = RecordWriter::from(run).varint(entry.number - number).varint(entry.size);
        let is_same = last.is_some_and(|last| last.wrapping == entry.wrapping);
        let wrapping = if is_same { &[][..] } else { &entry.wrapping };
        run = write_location(record, entry.event, start).short(wrapping).finish();
        last = Some(entry);
    }
    (run, entries.len())
}

pub(super) fn decode_run(run: &[u8]) -> Option<Vec<Entry>> {
    let (mut run, mut entries) = (RecordReader(run), Vec::<Entry>::new());
    while !run.0.is_empty() {
        let last = entries.last();
        let (number, start) = last.map_or_else(Default::default, |it| (it.number, it.event.start));
        entries.push(Entry {
            number: number.checked_add(run.varint()?)?,
            size: run.varint()?,
            event: read_location(&mut run, start)?,
            wrapping: match run.short()? {
                [] => Arc::clone(&last?.wrapping),
                other => other.into(),
            },
        });
    }
    Some(entries)
}

fn write_location(record: RecordWriter, location: Location, last: Position) -> RecordWriter {
    let Location { start, length, sharers } = location;
    record.varint(start.0.wrapping_sub(last.0)).varint(length.into()).varint(sharers.into())
}

fn read_location(record: &mut RecordReader<'_>, last: Position) -> Option<Location> {
    Some(Location {
        start: Position(last.0.wrapping_add(record.varint()?)),
        length: record.varint()?.try_into().ok()?,
        sharers: record.varint()?.try_into().ok()?,
    })
}
