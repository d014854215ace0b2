//! The records of operators' state, for the kernel and for rules.

use std::collections::BTreeMap;

use twox_hash::XxHash3_64;

use super::Context;
use crate::query::operator::{EventCodec, Outbox, StoredPart, Tree};
use crate::storage::record::{RecordReader, RecordWriter, decode_event, encode_event};
use crate::storage::{Change, Record, TableName};

const CODEC: EventCodec = EventCodec { encode: encode_event, decode: decode_event };

/// Whose state a record is part of. Each key begins with this.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StateKey {
    /// The session's, so that the state moves with it in a cluster. It is 0 for a rule or a group.
    pub serial: u64,
    /// The [`digest`] of what defines the operator.
    pub definition: u64,
    /// Tells apart the operators that one definition has for different scopes or rights.
    pub instance: Vec<u8>,
}

impl StateKey {
    fn prefix(&self) -> Vec<u8> {
        let record = RecordWriter::default().number(self.serial).number(self.definition);
        record.bytes(&self.instance).finish()
    }
}

/// A hash of some texts that is the same in every release.
pub(crate) fn digest<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> u64 {
    let add = |all: RecordWriter, text| all.optional(text, RecordWriter::bytes);
    XxHash3_64::oneshot(&texts.into_iter().fold(RecordWriter::default(), add).finish())
}

/// A table of operators' state.
pub(crate) struct OperatorRecords {
    table: TableName,
    outbox: Outbox,
}

impl OperatorRecords {
    pub fn new(table: TableName) -> Self {
        Self { table, outbox: Outbox::default() }
    }

    /// Reads what the store has. It is given once.
    pub fn recover(&self, cx: &mut Context<'_>) -> BTreeMap<StateKey, Vec<StoredPart>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for Record { key, value, .. } in cx.recover(self.table) {
            if let Some((owner, id, position)) = read_key(&key) {
                all.entry(owner).or_default().push(StoredPart { id, position, value });
            } else {
                log::warn!("deleted a damaged record in `{}`", self.table.0);
                cx.write_lazily(Change::Delete(self.table, key));
            }
        }
        all
    }

    /// Stores the state of `tree` from now on.
    pub fn keep(&self, tree: &Tree, key: &StateKey) {
        tree.open(key.prefix(), &self.outbox, CODEC);
    }

    /// Hands the store what has changed. Within a request, its answer waits for that.
    #[inline]
    pub fn flush(&self, cx: &mut Context<'_>) {
        for (key, value) in self.outbox.take() {
            cx.write_lazily(match value {
                Some(value) => Change::Put(Record { table: self.table, key, value }),
                None => Change::Delete(self.table, key),
            });
        }
    }

    /// Deletes all the state under `key`.
    pub fn delete(&self, key: &StateKey, cx: &mut Context<'_>) {
        self.delete_under(key.prefix(), cx);
    }

    /// Deletes all the state of a tree that was closed with this `prefix`.
    pub fn delete_under(&self, prefix: Vec<u8>, cx: &mut Context<'_>) {
        self.flush(cx);
        cx.write_lazily(Change::DeleteAll(self.table, prefix));
    }
}

fn read_key(key: &[u8]) -> Option<(StateKey, u64, u64)> {
    let mut key = RecordReader(key);
    let (serial, definition, instance) = (key.number()?, key.number()?, key.bytes()?.to_vec());
    Some((StateKey { serial, definition, instance }, key.number()?, key.number()?))
}
