//! Persistent sessions and their subscriptions, as the store holds them: names and text.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::plugin::{Context, SavedSession};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, FencingToken, Record, StoreError, TableName};
use crate::types::connect_request::Lifetime;
use crate::types::event::{Identity, QoS};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::keys::Keys;
use crate::types::route::SubscribeOptions;
use crate::types::time::Time;

/// By serial number.
const SESSIONS: TableName = TableName("sessions");
/// By the session's serial number, and the subscription's string.
const SUBSCRIPTIONS: TableName = TableName("subscriptions");

fn key_of(session: SessionId, cx: &Context<'_>) -> RecordWriter {
    RecordWriter::default().number(cx.session(session).serial())
}

fn is_stored(session: SessionId, cx: &Context<'_>) -> bool {
    cx.store_is_persistent() && cx.session(session).kept().is_some()
}

/// Stores a session that has just gained or lost its connection.
pub(super) fn save_session(id: SessionId, away_since: Option<Time>, cx: &mut Context<'_>) {
    if !is_stored(id, cx) {
        return;
    }
    let FencingToken { owner, epoch } = cx.new_fencing_token();
    let session = cx.session(id);
    let (kind, millis) = match session.lifetime() {
        Lifetime::For(span) => (0, span.as_millis() as u64),
        Lifetime::Connection => (0, 0),
        Lifetime::Unstated => (1, 0),
        Lifetime::Forever => (2, 0),
    };
    let value = RecordWriter::default()
        .number(owner)
        .number(epoch)
        .bytes(session.name())
        .optional(session.identity().user(), RecordWriter::bytes)
        .byte(kind)
        .number(millis)
        .optional(away_since.map(Time::as_millis), RecordWriter::number)
        .claims(session.identity());
    cx.write(Change::Put(Record {
        table: SESSIONS,
        key: key_of(id, cx).finish(),
        value: value.finish(),
    }));
}

pub(super) fn delete_session(session: SessionId, cx: &mut Context<'_>) {
    if is_stored(session, cx) {
        for table in [SESSIONS, SUBSCRIPTIONS] {
            cx.write(Change::DeleteAll(table, key_of(session, cx).finish()));
        }
    }
}

fn subscription_key(session: SessionId, id: SubscriptionId, cx: &Context<'_>) -> Vec<u8> {
    key_of(session, cx).rest(cx.subscription(id).name().as_bytes()).finish()
}

pub(super) fn save_subscription(session: SessionId, id: SubscriptionId, cx: &mut Context<'_>) {
    if !is_stored(session, cx) {
        return;
    }
    let (options, keys) = (cx.subscription(id).options(), cx.subscription(id).keys());
    let value = RecordWriter::default()
        .byte(options.qos as u8)
        .byte(options.no_local.into())
        .byte(options.retain_as_published.into())
        .number(options.identifier.into())
        .keys(keys);
    let key = subscription_key(session, id, cx);
    cx.write(Change::Put(Record { table: SUBSCRIPTIONS, key, value: value.finish() }));
}

pub(super) fn delete_subscription(session: SessionId, id: SubscriptionId, cx: &mut Context<'_>) {
    // Those of a session that is ending go all at once.
    if is_stored(session, cx) && cx.session(session).is_taken() {
        cx.write(Change::Delete(SUBSCRIPTIONS, subscription_key(session, id, cx)));
    }
}

/// Each stored session, and since when it has had no connection. One that had one when the broker
/// died counts from now.
pub(super) fn load(cx: &mut Context<'_>) -> Result<Vec<(SavedSession, Time)>, StoreError> {
    let mut sessions = BTreeMap::new();
    for record in cx.recover(SESSIONS) {
        let (session, away_since) = read_session(&record).ok_or_else(|| record.damage())?;
        sessions.insert(session.serial, (session, away_since.unwrap_or(cx.now()).min(cx.now())));
    }
    for record in cx.recover(SUBSCRIPTIONS) {
        let (serial, subscription) = read_subscription(&record).ok_or_else(|| record.damage())?;
        if let Some((session, _)) = sessions.get_mut(&serial) {
            session.subscriptions.push(subscription);
        }
    }
    Ok(sessions.into_values().collect())
}

fn read_session(record: &Record) -> Option<(SavedSession, Option<Time>)> {
    let serial = RecordReader(&record.key).number()?;
    let mut value = RecordReader(&record.value);
    let _token = (value.number()?, value.number()?);
    let identity = Identity::new(value.text()?, value.optional(RecordReader::text)?);
    let lifetime = match (value.byte()?, value.number()?) {
        (0, millis) => Lifetime::For(Duration::from_millis(millis)),
        (1, _) => Lifetime::Unstated,
        _ => Lifetime::Forever,
    };
    let away_since = value.optional(RecordReader::number)?.map(Time::from_millis);
    let (identity, subscriptions) = (value.claims(identity)?, Vec::new());
    Some((
        SavedSession { serial, identity, lifetime, is_mailbox: false, subscriptions },
        away_since,
    ))
}

fn read_subscription(record: &Record) -> Option<(u64, (String, Keys, SubscribeOptions))> {
    let (mut key, mut value) = (RecordReader(&record.key), RecordReader(&record.value));
    let options = SubscribeOptions {
        qos: QoS::from_level(value.byte()?)?,
        no_local: value.byte()? != 0,
        retain_as_published: value.byte()? != 0,
        identifier: value.number()?.try_into().ok()?,
        ..SubscribeOptions::default()
    };
    let keys = value.keys()?;
    Some((key.number()?, (str::from_utf8(key.0).ok()?.to_owned(), keys, options)))
}
