//! Frames: how a batch of changes stands in the log. `docs/storage.md` describes the format.
//!
//! A frame is a header, its events, and its changes. Each event has a checksum of its own, so it
//! can be read alone, and damage to it costs nothing else.

use std::mem;

use twox_hash::XxHash3_64;

use super::segments::{Location, Position};
use crate::storage::record::{RecordReader, RecordWriter};

pub(super) const HEADER: usize = 16;
pub(super) const CHECKSUM: usize = 4;

/// The first byte of each change.
mod code {
    pub const EVENT: u8 = 1;
    pub const APPEND: u8 = 2;
    pub const REMOVE: u8 = 3;
    pub const REMOVE_BELOW: u8 = 4;
    pub const DELETE_QUEUE: u8 = 5;
    pub const RETAIN: u8 = 6;
    pub const CLEAR_RETAINED: u8 = 7;
    pub const PUT: u8 = 8;
    pub const DELETE: u8 = 9;
    pub const DELETE_ALL: u8 = 10;
    pub const START: u8 = 11;
    /// Added to that of a change which is not tried again if its batch fails.
    pub const FAILS: u8 = 0x80;
}

pub(super) fn checksum(seed: u64, bytes: &[u8]) -> [u8; CHECKSUM] {
    (XxHash3_64::oneshot_with_seed(seed, bytes) as u32).to_be_bytes()
}

/// Whether a stored event matches the checksum that it begins with.
pub(super) fn is_whole(stored: &[u8]) -> bool {
    stored.split_first_chunk().is_some_and(|(sum, event)| *sum == checksum(0, event))
}

/// One of a frame's events, by its order among them.
#[derive(Clone, Copy, Debug)]
pub(super) struct EventId(usize);

/// A [`Change`](crate::storage::Change), as the log has it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Op<'a> {
    Append {
        queue: u64,
        number: u64,
        size: u64,
        wrapping: &'a [u8],
        event: EventId,
    },
    Remove {
        queue: u64,
        number: u64,
    },
    RemoveBelow {
        queue: u64,
        floor: u64,
    },
    DeleteQueue(u64),
    Retain {
        key: &'a str,
        version: u64,
        event: EventId,
    },
    ClearRetained(&'a str),
    Put {
        table: &'a str,
        key: &'a [u8],
        value: &'a [u8],
    },
    Delete {
        table: &'a str,
        key: &'a [u8],
    },
    DeleteAll {
        table: &'a str,
        prefix: &'a [u8],
    },
    /// The store has been opened so many times.
    Start(u64),
}

/// A frame that is being put together.
#[derive(Default)]
pub(super) struct Frame {
    events: Vec<u8>,
    ops: Vec<u8>,
    /// For each event: where its count of sharers stands in `ops`.
    counts: Vec<usize>,
    /// A queue is written as its difference from the last.
    last_queue: u64,
    /// Whether any of its changes fails with its batch.
    pub may_fail: bool,
}

impl Frame {
    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// Its bytes in the log.
    pub fn size(&self) -> usize {
        HEADER + self.events.len() + self.ops.len()
    }

    /// Where the next event would stand, if the frame began at `start`.
    pub fn next_event_at(&self, start: Position) -> Position {
        start.plus(HEADER + self.events.len())
    }

    /// Adds the event that `encode` appends.
    pub fn add_event(&mut self, encode: impl FnOnce(RecordWriter) -> RecordWriter) -> EventId {
        let start = self.events.len();
        let events = RecordWriter::from(mem::take(&mut self.events)).rest(&[0; CHECKSUM]);
        self.events = encode(events).finish();
        let (sum, event) = self.events[start..].split_at_mut(CHECKSUM);
        sum.copy_from_slice(&checksum(0, event));

        let ops = RecordWriter::from(mem::take(&mut self.ops)).byte(code::EVENT);
        self.ops = ops.varint((self.events.len() - start) as u64).finish();
        self.counts.push(self.ops.len());
        self.ops.extend(0_u32.to_be_bytes());
        EventId(self.counts.len() - 1)
    }

    pub fn add(&mut self, op: Op<'_>, fails_with_batch: bool) {
        self.may_fail |= fails_with_batch;
        let mut back = 0;
        if let Op::Append { event, .. } | Op::Retain { event, .. } = op {
            back = (self.counts.len() - 1 - event.0) as u64;
            let count = self.ops[self.counts[event.0]..].first_chunk_mut();
            count.into_iter().for_each(|it| *it = (u32::from_be_bytes(*it) + 1).to_be_bytes());
        }
        let flag = if fails_with_batch { code::FAILS } else { 0 };
        let ops = RecordWriter::from(mem::take(&mut self.ops));
        let mut on = |ops: RecordWriter, code: u8, queue: u64| {
            ops.byte(code | flag).varint(mem::replace(&mut self.last_queue, queue) ^ queue)
        };
        let ops = match op {
            Op::Append { queue, number, size, wrapping, .. } => on(ops, code::APPEND, queue)
                .varint(number)
                .varint(size)
                .varint(back)
                .short(wrapping),
            Op::Remove { queue, number } => on(ops, code::REMOVE, queue).varint(number),
            Op::RemoveBelow { queue, floor } => on(ops, code::REMOVE_BELOW, queue).varint(floor),
            Op::DeleteQueue(queue) => on(ops, code::DELETE_QUEUE, queue),
            Op::Retain { key, version, .. } => {
                ops.byte(code::RETAIN | flag).short(key).varint(version).varint(back)
            }
            Op::ClearRetained(key) => ops.byte(code::CLEAR_RETAINED | flag).short(key),
            Op::Put { table, key, value } => {
                ops.byte(code::PUT | flag).short(table).short(key).short(value)
            }
            Op::Delete { table, key } => ops.byte(code::DELETE | flag).short(table).short(key),
            Op::DeleteAll { table, prefix } => {
                ops.byte(code::DELETE_ALL | flag).short(table).short(prefix)
            }
            Op::Start(generation) => ops.byte(code::START | flag).varint(generation),
        };
        self.ops = ops.finish();
    }

    /// Adds the changes of `other` that do not fail with their batch.
    pub fn add_retries_of(&mut self, other: &Self) {
        other.at(Position::default()).visit(|op, fails_with_batch, _| {
            if !fails_with_batch {
                self.add(op, false);
            }
        });
    }

    /// The frame as it is read, once it stands at `start`.
    pub fn at(&self, start: Position) -> Stored<'_> {
        Stored { start, events: &self.events, ops: &self.ops }
    }
}

/// What the first bytes of a frame say of the rest.
#[derive(Clone, Copy)]
pub(super) struct Header {
    events: usize,
    ops: usize,
    ops_checksum: [u8; CHECKSUM],
}

impl Header {
    /// Gives `None` unless a frame was written at `start` with this header.
    pub fn read(bytes: &[u8; HEADER], start: Position) -> Option<Self> {
        let [events, ops, ops_checksum, own] = *bytes.as_chunks().0.first_chunk()?;
        let [events, ops] = [events, ops].map(|length| u32::from_be_bytes(length) as usize);
        let is_valid = ops > 0 && own == checksum(start.0, &bytes[..HEADER - CHECKSUM]);
        is_valid.then_some(Self { events, ops, ops_checksum })
    }

    /// The bytes of the frame, with its header.
    pub fn size(self) -> usize {
        HEADER.saturating_add(self.events).saturating_add(self.ops)
    }

    /// The frame of which `bytes` are all, unless its changes are damaged. Its events may be.
    pub fn frame(self, bytes: &[u8], start: Position) -> Option<Stored<'_>> {
        let (events, ops) = bytes.get(HEADER..)?.split_at_checked(self.events)?;
        (checksum(0, ops) == self.ops_checksum).then_some(Stored { start, events, ops })
    }
}

/// A frame in its place.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    start: Position,
    events: &'a [u8],
    ops: &'a [u8],
}

/// The events of a stored frame, as far as its changes have been read.
#[derive(Default)]
pub(super) struct FrameEvents<'a>(Vec<(Location, &'a [u8])>);

impl<'a> FrameEvents<'a> {
    pub fn location(&self, event: EventId) -> Location {
        self.0[event.0].0
    }

    pub fn bytes(&self, event: EventId) -> &'a [u8] {
        self.0[event.0].1.get(CHECKSUM..).unwrap_or_default()
    }

    fn counted_back(&self, back: u64) -> Option<EventId> {
        self.0.len().checked_sub(usize::try_from(back).ok()?)?.checked_sub(1).map(EventId)
    }
}

impl<'a> Stored<'a> {
    /// Appends its bytes.
    pub fn write(self, out: &mut Vec<u8>) {
        let start = out.len();
        for part in [self.events, self.ops] {
            out.extend((part.len() as u32).to_be_bytes());
        }
        out.extend(checksum(0, self.ops));
        out.extend(checksum(self.start.0, &out[start..]));
        out.extend_from_slice(self.events);
        out.extend_from_slice(self.ops);
    }

    /// Whether all its changes can be read, and all its events match their checksums.
    pub fn is_whole(self) -> bool {
        self.visit(|_, _, _| {}).is_some_and(|events| events.0.iter().all(|it| is_whole(it.1)))
    }

    /// Gives `each` every change in order, and whether it fails with its batch. It returns `None`
    /// at one that cannot be read.
    pub fn visit(
        self,
        mut each: impl FnMut(Op<'a>, bool, &FrameEvents<'a>),
    ) -> Option<FrameEvents<'a>> {
        let (mut ops, mut unread) = (RecordReader(self.ops), self.events);
        let (mut events, mut last_queue) = (FrameEvents::default(), 0);
        let text = |ops: &mut RecordReader<'a>| str::from_utf8(ops.short()?).ok();
        let mut queue = |ops: &mut RecordReader<'a>| {
            last_queue ^= ops.varint()?;
            Some(last_queue)
        };
        while let Some(first) = ops.byte() {
            let ops = &mut ops;
            let op = match first & !code::FAILS {
                code::EVENT => {
                    let start = self.start.plus(HEADER + self.events.len() - unread.len());
                    let length = u32::try_from(ops.varint()?).ok()?;
                    let sharers = u32::from_be_bytes(ops.0.split_off(..4)?.try_into().ok()?);
                    let stored = unread.split_off(..length as usize)?;
                    events.0.push((Location { start, length, sharers }, stored));
                    continue;
                }
                code::APPEND => Op::Append {
                    queue: queue(ops)?,
                    number: ops.varint()?,
                    size: ops.varint()?,
                    event: events.counted_back(ops.varint()?)?,
                    wrapping: ops.short()?,
                },
                code::REMOVE => Op::Remove { queue: queue(ops)?, number: ops.varint()? },
                code::REMOVE_BELOW => Op::RemoveBelow { queue: queue(ops)?, floor: ops.varint()? },
                code::DELETE_QUEUE => Op::DeleteQueue(queue(ops)?),
                code::RETAIN => Op::Retain {
                    key: text(ops)?,
                    version: ops.varint()?,
                    event: events.counted_back(ops.varint()?)?,
                },
                code::CLEAR_RETAINED => Op::ClearRetained(text(ops)?),
                code::PUT => Op::Put { table: text(ops)?, key: ops.short()?, value: ops.short()? },
                code::DELETE => Op::Delete { table: text(ops)?, key: ops.short()? },
                code::DELETE_ALL => Op::DeleteAll { table: text(ops)?, prefix: ops.short()? },
                code::START => Op::Start(ops.varint()?),
                _ => return None,
            };
            each(op, first & code::FAILS != 0, &events);
        }
        Some(events)
    }
}
