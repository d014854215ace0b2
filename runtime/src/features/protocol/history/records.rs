//! The positions of persistent subscriptions, as the store holds them.

use std::collections::BTreeMap;

use super::cursor::Position;
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName, Written};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::time::Time;

/// By the session's serial number, and the subscription's string.
const POSITIONS: TableName = TableName("history-positions");

/// How far a subscription has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Saved {
    pub position: Position,
    /// If so, it has also had all that follows, so its record need not change with each event.
    pub is_live: bool,
}

pub(super) fn key_of(session: SessionId, id: SubscriptionId, cx: &Context<'_>) -> Vec<u8> {
    let name = cx.subscription(id).name().as_bytes();
    RecordWriter::default().number(cx.session(session).serial()).rest(name).finish()
}

/// If it `has_advanced`, the record must not outlast the failure of what was queued on the way.
pub(super) fn save(
    key: Vec<u8>,
    saved: Saved,
    has_advanced: bool,
    cx: &mut Context<'_>,
) -> Written {
    let (kind, number) = match saved.position {
        Position::Offset(offset) => (0, offset),
        Position::Time(time) => (1, time.as_millis()),
    };
    let value = RecordWriter::default().byte(kind).number(number).byte(saved.is_live.into());
    let record = Record { table: POSITIONS, key, value: value.finish() };
    cx.write_lazily(if has_advanced { Change::Note(record) } else { Change::Put(record) })
}

pub(super) fn delete(key: Vec<u8>, cx: &mut Context<'_>) {
    cx.write(Change::Delete(POSITIONS, key));
}

pub(super) fn load(cx: &mut Context<'_>) -> Result<BTreeMap<Vec<u8>, Saved>, StoreError> {
    let load = |record: Record| {
        let saved = read(RecordReader(&record.value)).ok_or_else(|| record.damage())?;
        Ok((record.key, saved))
    };
    cx.recover(POSITIONS).into_iter().map(load).collect()
}

fn read(mut value: RecordReader<'_>) -> Option<Saved> {
    let position = match (value.byte()?, value.number()?) {
        (0, offset) => Position::Offset(offset),
        (_, millis) => Position::Time(Time::from_millis(millis)),
    };
    Some(Saved { position, is_live: value.byte()? != 0 })
}
