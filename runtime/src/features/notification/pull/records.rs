//! Mailboxes and their subscriptions, as the store holds them: names and text.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Settings;
use super::cursor::Birth;
use super::mailbox::{Ledger, Mailbox};
use crate::plugin::{Context, SavedSession};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, QueueId, Record, StoreError, TableName};
use crate::types::connect_request::Lifetime;
use crate::types::event::{Identity, QoS};
use crate::types::ids::SubscriptionId;
use crate::types::route::SubscribeOptions;
use crate::types::time::Time;

/// By serial number, which also names the mailbox's queue.
const MAILBOXES: TableName = TableName("mailboxes");
/// By the mailbox's serial number, and the subscription's string.
const SUBSCRIPTIONS: TableName = TableName("mailbox-subscriptions");

type Loaded = (Mailbox, SavedSession);

fn key_of(ledger: &Ledger) -> RecordWriter {
    RecordWriter::default().number(ledger.birth.serial)
}

pub(super) fn save_ledger(ledger: &Ledger, cx: &mut Context<'_>) {
    if !cx.store_is_persistent() {
        return;
    }
    let value = RecordWriter::default()
        .bytes(&*ledger.name)
        .bytes(ledger.maker.client())
        .optional(ledger.maker.user(), RecordWriter::bytes)
        .number(ledger.birth.time.as_millis())
        .number(ledger.last_used.as_millis())
        .number(ledger.floor)
        .number(ledger.lost)
        .number(ledger.lost_acknowledged)
        .claims(&ledger.maker)
        .finish();
    cx.write(Change::Put(Record { table: MAILBOXES, key: key_of(ledger).finish(), value }));
}

pub(super) fn delete_mailbox(ledger: &Ledger, cx: &mut Context<'_>) {
    for table in [MAILBOXES, SUBSCRIPTIONS] {
        cx.write(Change::DeleteAll(table, key_of(ledger).finish()));
    }
}

pub(super) fn save_subscription(
    of: &Ledger,
    id: SubscriptionId,
    holder: &str,
    cx: &mut Context<'_>,
) {
    let subscription = cx.subscription(id);
    let key = key_of(of).rest(subscription.name().as_bytes()).finish();
    let value = RecordWriter::default().bytes(holder).byte(subscription.options().no_local.into());
    let value = value.keys(subscription.keys()).finish();
    cx.write(Change::Put(Record { table: SUBSCRIPTIONS, key, value }));
}

pub(super) fn delete_subscription(of: &Ledger, name: &str, cx: &mut Context<'_>) {
    cx.write(Change::Delete(SUBSCRIPTIONS, key_of(of).rest(name.as_bytes()).finish()));
}

/// Each stored mailbox, and its mailbox session.
pub(super) fn load(settings: &Settings, cx: &mut Context<'_>) -> Result<Vec<Loaded>, StoreError> {
    let mut all = BTreeMap::new();
    for record in cx.recover(MAILBOXES) {
        let ledger = read_ledger(&record).ok_or_else(|| record.damage())?;
        let (serial, maker) = (ledger.birth.serial, &ledger.maker);
        let session = SavedSession {
            serial,
            identity: Identity::clone(maker),
            lifetime: Lifetime::Forever,
            is_mailbox: true,
            subscriptions: Vec::new(),
        };
        let extent = cx.recover_queue(QueueId(serial));
        all.insert(serial, (Mailbox::new(ledger, extent, settings, cx), session));
    }
    for record in cx.recover(SUBSCRIPTIONS) {
        read_subscription(&record, &mut all).ok_or_else(|| record.damage())?;
    }
    Ok(all.into_values().collect())
}

fn read_ledger(record: &Record) -> Option<Ledger> {
    let serial = RecordReader(&record.key).number()?;
    let mut value = RecordReader(&record.value);
    let (name, client) = (value.text()?.into(), value.text()?);
    let user = value.optional(RecordReader::text)?;
    Some(Ledger {
        name,
        birth: Birth { serial, time: Time::from_millis(value.number()?) },
        last_used: Time::from_millis(value.number()?),
        floor: value.number()?,
        lost: value.number()?,
        lost_acknowledged: value.number()?,
        maker: Rc::new(value.claims(Identity::new(client, user))?),
    })
}

fn read_subscription(record: &Record, all: &mut BTreeMap<u64, Loaded>) -> Option<()> {
    let (mut key, mut value) = (RecordReader(&record.key), RecordReader(&record.value));
    let (serial, name) = (key.number()?, str::from_utf8(key.0).ok()?);
    let holder = value.text()?;
    let no_local = value.byte()? != 0;
    let options = SubscribeOptions { qos: QoS::ExactlyOnce, no_local, ..<_>::default() };
    let keys = value.keys()?;
    if let Some((mailbox, session)) = all.get_mut(&serial) {
        mailbox.holders.insert(name.into(), holder.into());
        session.subscriptions.push((name.to_owned(), keys, options));
    }
    Some(())
}
