//! The directory as records. `docs/sources.md` describes the format.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::directory::{Entry, EventType};
use super::path;
use super::schema::Schema;
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter, decode_event, encode_event};
use crate::storage::{Change, QueueId, Record, StoreError, TableName};
use crate::types::event::Identity;

/// By path.
pub(super) const SOURCES: TableName = TableName("sources");
/// By queue. A history is deleted only once its account is safely gone, and a crash in between
/// must not leave it in the store for ever.
const ENDED_HISTORIES: TableName = TableName("ended-histories");

pub(super) fn encode(entry: &Entry) -> Record {
    let head = RecordWriter::default()
        .bytes(encode_event(&entry.card.view()))
        .optional(entry.history.map(|queue| queue.0), RecordWriter::number)
        .bytes(&*entry.description)
        .number(entry.types.len() as u64);
    let value = entry.types.iter().fold(head, |value, (name, it)| {
        value.bytes(&**name).bytes(&*it.description).bytes(it.schema.text())
    });
    Record { table: SOURCES, key: entry.path().into(), value: value.finish() }
}

/// Says that a history is to go, unless an account still has it.
pub(super) fn end_of(queue: QueueId) -> Record {
    let key = RecordWriter::default().number(queue.0).finish();
    Record { table: ENDED_HISTORIES, key, value: Vec::new() }
}

pub(super) fn delete_history(queue: QueueId, cx: &mut Context<'_>) {
    cx.write(Change::DeleteQueue(queue));
    cx.write(Change::Delete(ENDED_HISTORIES, end_of(queue).key));
}

/// Each stored entry. It also deletes the histories that have ended.
pub(super) fn load(cx: &mut Context<'_>) -> Result<Vec<Entry>, StoreError> {
    let mut registrar = Rc::default();
    let read = |record: Record| decode(&record, &mut registrar).ok_or_else(|| record.damage());
    let entries: Vec<_> = cx.recover(SOURCES).into_iter().map(read).collect::<Result<_, _>>()?;
    for record in cx.recover(ENDED_HISTORIES) {
        let queue = QueueId(RecordReader(&record.key).number().ok_or_else(|| record.damage())?);
        if entries.iter().all(|entry| entry.history != Some(queue)) {
            delete_history(queue, cx);
        }
    }
    Ok(entries)
}

fn decode(record: &Record, registrar: &mut Rc<Identity>) -> Option<Entry> {
    let mut value = RecordReader(&record.value);
    let card = decode_event(value.bytes()?, registrar)?;
    if card.topic().strip_prefix(path::ROOT)?.as_bytes() != record.key {
        return None;
    }
    let history = value.optional(RecordReader::number)?.map(QueueId);
    let description = value.text()?.into();
    let mut types = BTreeMap::new();
    for _ in 0..value.number()? {
        let (name, description) = (value.text()?.into(), value.text()?.into());
        let schema = Schema::compile(value.text()?).ok()?;
        types.insert(name, Rc::new(EventType { description, schema }));
    }
    Some(Entry { card, history, description, types })
}
