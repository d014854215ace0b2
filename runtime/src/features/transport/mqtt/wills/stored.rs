//! Wills in a store that outlives the broker.

use std::mem;
use std::rc::Rc;

use foldhash::HashMap;

use super::{OwnedWill, Wills, event_of, publish, seconds};
use crate::mqtt_codec::Will;
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter, decode_event, encode_event};
use crate::storage::{Change, Record, TableName};
use crate::types::event::{Envelope, Identity};
use crate::types::ids::SessionId;
use crate::types::time::Time;

/// By the serial number of the session.
const WILLS: TableName = TableName("wills");

impl Wills {
    /// Notes a session that may have a will to [recover](Self::recover).
    pub fn expect(&mut self, session: SessionId) {
        self.restored.push(session);
    }

    /// Takes up the stored wills. Those whose session has not outlived the broker are due now.
    pub fn recover(&mut self, cx: &mut Context<'_>) {
        if !cx.store_is_persistent() {
            return;
        }
        let restored = mem::take(&mut self.restored).into_iter();
        let sessions: HashMap<_, _> = restored.map(|it| (cx.session(it).serial(), it)).collect();
        for record in cx.recover(WILLS) {
            let Some((serial, due, (will, client))) = read(&record) else {
                log::error!("{}", record.damage());
                continue;
            };
            match sessions.get(&serial) {
                Some(&session) => {
                    let due = due.unwrap_or_else(|| {
                        let due = cx.now() + seconds(will.delay);
                        #[cfg(feature = "_shared_store")]
                        let due = self.shared.adopt(session, due, cx);
                        due
                    });
                    self.wait(session, (will, client), due);
                }
                None => {
                    cx.write(Change::Delete(WILLS, record.key));
                    publish(&will, &client, cx);
                }
            }
        }
        #[cfg(feature = "_shared_store")]
        sessions.into_values().for_each(|session| self.end_if_done(session, cx));
    }
}

/// Takes a session's will out of the store.
pub fn unregister(session: SessionId, cx: &mut Context<'_>) {
    if cx.store_is_persistent() {
        cx.write(Change::Delete(WILLS, key_of(session, cx)));
    }
}

fn key_of(session: SessionId, cx: &Context<'_>) -> Vec<u8> {
    RecordWriter::default().number(cx.session(session).serial()).finish()
}

pub fn save(session: SessionId, will: &Will, due: Option<Time>, cx: &mut Context<'_>) {
    if !cx.store_is_persistent() {
        return;
    }
    let value = RecordWriter::default()
        .optional(due.map(Time::as_millis), RecordWriter::number)
        .number(will.delay.into())
        .optional(will.expiry.map(u64::from), RecordWriter::number)
        .bytes(encode_event(&event_of(will, cx.session(session).identity(), None)))
        .claims(cx.session(session).identity())
        .finish();
    cx.write(Change::Put(Record { table: WILLS, key: key_of(session, cx), value }));
}

fn read(record: &Record) -> Option<(u64, Option<Time>, OwnedWill)> {
    let (serial, mut value) = (RecordReader(&record.key).number()?, RecordReader(&record.value));
    let due = value.optional(RecordReader::number)?.map(Time::from_millis);
    let seconds = |value: &mut RecordReader<'_>| u32::try_from(value.number()?).ok();
    let (delay, expiry) = (seconds(&mut value)?, value.optional(seconds)?);
    let mut client = Rc::default();
    let event = decode_event(value.bytes()?, &mut client)?;
    // The claims say whose rights it is judged by.
    let client = Rc::new(value.claims(Identity::clone(&client))?);
    let (event, &Envelope { qos, retain, .. }) = (event.view(), event.envelope());
    let (topic, payload) = (event.topic().into(), event.payload().into());
    let properties = event.properties().as_bytes().to_vec();
    let will = Will { topic, properties, payload, qos, retain, delay, expiry };
    Some((serial, due, (Box::new(will), client)))
}
