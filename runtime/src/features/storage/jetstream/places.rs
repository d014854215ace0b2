//! The records in a session's journal that say what it has yet to read of the log. Any broker may
//! read them, to learn what the log must keep.

use super::contents::Contents;
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, TableName};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::keys::SubscriptionRequest;

/// By a session's serial number, its cursor. By that and a subscription's string, the last event
/// from before the subscription, or nothing until that is known. Both are sequence numbers.
pub(super) const PLACES: TableName = TableName("log-places");
/// By a session's serial number and a shared subscription's string, the name of its group.
pub(super) const GROUPS: TableName = TableName("log-groups");

fn key_of(session: SessionId, name: &str, cx: &Context<'_>) -> Vec<u8> {
    RecordWriter::default().number(cx.session(session).serial()).rest(name.as_bytes()).finish()
}

pub(super) fn save_cursor(session: SessionId, cursor: u64, cx: &mut Context<'_>) {
    let (key, value) = (key_of(session, "", cx), cursor.to_be_bytes().to_vec());
    cx.write(Change::Put(Record { table: PLACES, key, value }));
}

/// The client id follows the number, so that any broker can say whose a backlog is.
pub(super) fn save_start(
    of: SessionId,
    id: SubscriptionId,
    start: Option<u64>,
    cx: &mut Context<'_>,
) {
    let client = cx.session(of).name().as_bytes();
    let value = start.map(|start| RecordWriter::default().number(start).rest(client).finish());
    let key = key_of(of, cx.subscription(id).name(), cx);
    cx.write(Change::Put(Record { table: PLACES, key, value: value.unwrap_or_default() }));
}

pub(super) fn save_group(of: SessionId, id: SubscriptionId, group: String, cx: &mut Context<'_>) {
    let key = key_of(of, cx.subscription(id).name(), cx);
    cx.write(Change::Put(Record { table: GROUPS, key, value: group.into_bytes() }));
}

pub(super) fn delete(table: TableName, of: SessionId, id: SubscriptionId, cx: &mut Context<'_>) {
    cx.write(Change::Delete(table, key_of(of, cx.subscription(id).name(), cx)));
}

/// The subscription's string, which is empty for the cursor, and the place if it is known.
pub(super) fn read(record: &Record) -> (&[u8], Option<u64>) {
    (record.key.get(8..).unwrap_or_default(), RecordReader(&record.value).number())
}

/// A subscription that is fed from the log.
pub(super) struct Place {
    /// What the broker's log calls its owner.
    pub owner: String,
    /// Its topic filter.
    pub filter: String,
    /// It needs no event up to this sequence number.
    pub after: u64,
}

/// Those of one session.
pub(super) fn all_in(contents: &Contents) -> Vec<Place> {
    let records = contents.records(PLACES);
    let (cursor, starts): (Vec<_>, _) = records.iter().partition(|it| read(it).0.is_empty());
    let cursor = cursor.first().and_then(|it| read(it).1);
    let place = |record: &Record| {
        let (name, start) = read(record);
        let name = String::from_utf8_lossy(name);
        let owner = match record.value.get(8..).unwrap_or_default() {
            [] => format!("the subscriber of {name:?}"),
            client => format!("client {:?}, with {name:?},", String::from_utf8_lossy(client)),
        };
        // Another broker may be able to read what this one cannot.
        let filter =
            SubscriptionRequest::parse(&name, &[]).map_or("#", |wanted| wanted.topic).to_owned();
        Place { owner, filter, after: cursor.max(start).unwrap_or_default() }
    };
    starts.into_iter().map(place).collect()
}
