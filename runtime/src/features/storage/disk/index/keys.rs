//! The keys of the index's one table. The first byte of each says what kind of row it has.

use crate::features::disk::segments::Segment;
use crate::storage::record::{RecordReader, RecordWriter};

/// How far the index has the log, and how often the store had been opened by then.
pub const CHECKPOINT: &[u8] = b"c";
/// By queue: how much it holds.
pub const EXTENTS: &[u8] = b"e";
/// By key: a retained message.
pub const RETAINED: &[u8] = b"k";
/// By queue and the number of the last: a run of entries.
pub const RUNS: &[u8] = b"q";
/// By table, NUL and key: a feature's record.
pub const RECORDS: &[u8] = b"r";
/// By segment: the length of one that has been ended.
pub const SEGMENTS: &[u8] = b"s";
/// All the kinds.
pub const KINDS: [&[u8]; 6] = [CHECKPOINT, EXTENTS, RETAINED, RUNS, RECORDS, SEGMENTS];

pub fn extent(queue: u64) -> Vec<u8> {
    RecordWriter::default().rest(EXTENTS).number(queue).finish()
}

pub fn retained(key: &str) -> Vec<u8> {
    [RETAINED, key.as_bytes()].concat()
}

pub fn runs_of(queue: u64) -> Vec<u8> {
    RecordWriter::default().rest(RUNS).number(queue).finish()
}

pub fn run(queue: u64, last: u64) -> Vec<u8> {
    RecordWriter::from(runs_of(queue)).number(last).finish()
}

pub fn record(table: &str, key: &[u8]) -> Vec<u8> {
    [RECORDS, table.as_bytes(), b"\0", key].concat()
}

pub fn segment(segment: Segment) -> Vec<u8> {
    RecordWriter::default().rest(SEGMENTS).number(segment.0).finish()
}

/// The queue or the segment that a key names.
pub fn number_in(key: &[u8]) -> Option<u64> {
    RecordReader(key.get(1..)?).number()
}

/// The key of a retained message, from that of its row.
pub fn text_in(key: &[u8]) -> Option<&str> {
    str::from_utf8(key.get(1..)?).ok()
}

/// The table and key of a record, from the key of its row.
pub fn record_in(key: &[u8]) -> Option<(&str, &[u8])> {
    let end = key.iter().position(|byte| *byte == 0)?;
    Some((text_in(&key[..end])?, &key[end + 1..]))
}

/// The first key after all that begin with `prefix`, which has at least the byte of its kind.
pub fn after(prefix: &[u8]) -> Vec<u8> {
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX).unwrap_or_default();
    [&prefix[..last], &[prefix[last] + 1]].concat()
}
