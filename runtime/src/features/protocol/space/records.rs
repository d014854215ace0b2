//! Tuples as records. `docs/storage.md` describes the format.

use std::rc::Rc;

use super::tuples::{Tuple, TupleId};
use crate::storage::record::{RecordReader, RecordWriter, decode_event, encode_event};
use crate::storage::{Record, TableName};
use crate::types::time::Time;

pub(super) const TUPLES: TableName = TableName("tuples");

pub(super) fn key(id: TupleId) -> Vec<u8> {
    RecordWriter::default().number(id.0).finish()
}

pub(super) fn encode(id: TupleId, tuple: &Tuple) -> Record {
    let value = RecordWriter::default()
        .optional(tuple.lease_end.map(Time::as_millis), RecordWriter::number)
        .bytes(encode_event(&tuple.event.view()));
    Record { table: TUPLES, key: key(id), value: value.finish() }
}

pub(super) fn decode(record: &Record) -> Option<(TupleId, Tuple)> {
    let id = TupleId(RecordReader(&record.key).number()?);
    let mut value = RecordReader(&record.value);
    let lease_end = value.optional(RecordReader::number)?.map(Time::from_millis);
    let event = decode_event(value.bytes()?, &mut Rc::default())?;
    Some((id, Tuple { event, lease_end }))
}
