//! What the store has of the events that a policy holds for persistent sessions.
//!
//! Each policy has a table of its own name. A record without a value stands for an event whose
//! delivery has been queued: unlike a deletion, writing one fails if that queueing does.

use std::rc::Rc;

use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter, decode_event, encode_event};
use crate::storage::{Change, Record, TableName, Written};
use crate::types::event::{Identity, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};

/// The records of one subscription.
pub(super) struct Records {
    table: TableName,
    prefix: RecordWriter,
    /// Whether there may be any.
    pub is_used: bool,
}

impl Records {
    pub fn of(table: TableName, session: SessionId, id: SubscriptionId, cx: &Context<'_>) -> Self {
        let prefix = RecordWriter::default().number(cx.session(session).serial());
        Self { table, prefix: prefix.bytes(cx.subscription(id).name()), is_used: false }
    }

    pub fn prefix(&self) -> Vec<u8> {
        self.prefix.clone().finish()
    }

    fn key(&self, number: u64) -> Vec<u8> {
        self.prefix.clone().number(number).finish()
    }

    fn note(&self, number: u64, value: Vec<u8>, cx: &mut Context<'_>) -> Written {
        cx.write(Change::Note(Record { table: self.table, key: self.key(number), value }))
    }

    pub fn save(&mut self, number: u64, event: &SharedEvent, cx: &mut Context<'_>) -> Written {
        self.is_used = true;
        self.note(number, encode_event(&event.view()), cx)
    }

    pub fn mark_queued(&self, number: u64, cx: &mut Context<'_>) -> Written {
        self.note(number, Vec::new(), cx)
    }

    pub fn delete(&self, number: u64, cx: &mut Context<'_>) {
        cx.write(Change::Delete(self.table, self.key(number)));
    }

    pub fn delete_all(&self, cx: &mut Context<'_>) {
        if self.is_used {
            cx.write(Change::DeleteAll(self.table, self.prefix()));
        }
    }
}

/// A record, as it is read at start.
pub(super) struct Saved<'a> {
    pub session_serial: u64,
    /// See [`Records::prefix`].
    pub prefix: &'a [u8],
    pub number: u64,
    /// `None` if its delivery has been queued.
    pub event: Option<SharedEvent>,
}

impl<'a> Saved<'a> {
    /// `publisher` is that of the record before.
    pub fn read(record: &'a Record, publisher: &mut Rc<Identity>) -> Option<Self> {
        let mut key = RecordReader(&record.key);
        let (session_serial, _name) = (key.number()?, key.text()?);
        let prefix = &record.key[..record.key.len() - key.0.len()];
        let event = match &record.value[..] {
            [] => None,
            value => Some(decode_event(value, publisher)?),
        };
        Some(Self { session_serial, prefix, number: key.number()?, event })
    }
}
