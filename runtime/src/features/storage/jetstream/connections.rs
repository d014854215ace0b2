//! The record of a connection that has a will, and no persistent session to store it with.
//!
//! If its broker dies, another restores a session from this. That has no subscriptions, and lasts
//! until the will is published or its client is back.

use crate::plugin::{Context, SavedSession};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::connect_request::Lifetime;
use crate::types::event::Identity;
use crate::types::ids::SessionId;

/// By the serial number of the session, who has connected.
const CONNECTIONS: TableName = TableName("connections");

pub(super) fn save(session: SessionId, cx: &mut Context<'_>) {
    let (serial, who) = (cx.session(session).serial(), cx.session(session).identity());
    let value = RecordWriter::default()
        .bytes(who.client())
        .optional(who.user(), RecordWriter::bytes)
        .claims(who)
        .finish();
    let key = RecordWriter::default().number(serial).finish();
    cx.write(Change::Put(Record { table: CONNECTIONS, key, value }));
}

pub(super) fn load(cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
    cx.recover(CONNECTIONS).iter().map(|it| read(it).ok_or_else(|| it.damage())).collect()
}

fn read(record: &Record) -> Option<SavedSession> {
    let mut value = RecordReader(&record.value);
    let identity = Identity::new(value.text()?, value.optional(RecordReader::text)?);
    Some(SavedSession {
        serial: RecordReader(&record.key).number()?,
        identity: value.claims(identity)?,
        lifetime: Lifetime::Connection,
        is_mailbox: false,
        subscriptions: Vec::new(),
    })
}
