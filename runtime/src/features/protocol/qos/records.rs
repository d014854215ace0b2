//! What the store holds of QoS 1 and 2 beside the messages, so that a restart repeats and skips
//! nothing. Each key begins with the serial number of a persistent session.

use std::collections::BTreeMap;

use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, QueueId, Record, TableName};
use crate::types::ids::{PacketId, SessionId};

/// A session's queue, the number below which its messages may have been sent, and those that
/// have another packet id than their usual one.
const QUEUES: TableName = TableName("queues");
/// The numbers of the QoS 2 messages that have had their PUBREC, and await PUBCOMP.
const RELEASED: TableName = TableName("released");
/// The ids of the QoS 2 events that have come from the session's client, and await PUBREL.
const RECEIVED: TableName = TableName("received");

/// What was stored for one session.
#[derive(Debug, Default)]
pub(super) struct Saved {
    pub queue: Option<(QueueId, u64)>,
    pub substitutes: Vec<(u64, PacketId)>,
    pub released: Vec<u64>,
    pub received: Vec<PacketId>,
}

/// The records of one session, if its store keeps any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Records(u64);

impl Records {
    #[inline]
    pub fn of(session: SessionId, cx: &Context<'_>) -> Option<Self> {
        let session = cx.session(session);
        (cx.store_is_persistent() && session.kept().is_some()).then(|| Self(session.serial()))
    }

    pub fn by_serial(serial: u64) -> Self {
        Self(serial)
    }

    fn key(self) -> RecordWriter {
        RecordWriter::default().number(self.0)
    }

    fn mark(self, table: TableName, number: u64) -> Record {
        Record { table, key: self.key().number(number).finish(), value: Vec::new() }
    }

    pub fn save_queue(
        self,
        queue: QueueId,
        sent_below: u64,
        substitutes: &[(u64, PacketId)],
        cx: &mut Context<'_>,
    ) {
        let value = RecordWriter::default().number(queue.0).number(sent_below);
        let append = |value: RecordWriter, &(number, id): &(u64, PacketId)| {
            value.number(number).number(id.get().into())
        };
        let value = substitutes.iter().fold(value, append).finish();
        cx.write(Change::Put(Record { table: QUEUES, key: self.key().finish(), value }));
    }

    pub fn set_released(self, number: u64, is_released: bool, cx: &mut Context<'_>) {
        let mark = self.mark(RELEASED, number);
        cx.write(if is_released { Change::Put(mark) } else { Change::Delete(RELEASED, mark.key) });
    }

    /// The mark stands or falls with the event's own writes, if it has made any.
    pub fn set_received(self, id: PacketId, is_received: bool, cx: &mut Context<'_>) {
        let mark = self.mark(RECEIVED, id.get().into());
        let change = match is_received {
            true if cx.request_may_fail() => Change::Note(mark),
            true => Change::Put(mark),
            false => Change::Delete(RECEIVED, mark.key),
        };
        cx.write(change);
    }

    pub fn delete_all(self, cx: &mut Context<'_>) {
        if !cx.store_is_persistent() {
            return;
        }
        for table in [QUEUES, RELEASED, RECEIVED] {
            cx.write(Change::DeleteAll(table, self.key().finish()));
        }
    }
}

/// By the serial number of the session, so that each start recovers them in the same order.
pub(super) fn load(cx: &mut Context<'_>) -> BTreeMap<u64, Saved> {
    let mut all = BTreeMap::<u64, Saved>::default();
    for record in [QUEUES, RELEASED, RECEIVED].into_iter().flat_map(|table| cx.recover(table)) {
        let (mut key, mut value) = (RecordReader(&record.key), RecordReader(&record.value));
        let mut read = || {
            let saved = all.entry(key.number()?).or_default();
            match record.table {
                QUEUES => {
                    saved.queue = Some((QueueId(value.number()?), value.number()?));
                    while let Some(number) = value.number() {
                        saved.substitutes.push((number, packet_id(&mut value)?));
                    }
                }
                RELEASED => saved.released.push(key.number()?),
                _ => saved.received.push(packet_id(&mut key)?),
            }
            Some(())
        };
        if read().is_none() {
            log::error!("{}", record.damage());
        }
    }
    all
}

fn packet_id(record: &mut RecordReader<'_>) -> Option<PacketId> {
    PacketId::new(record.number()?.try_into().ok()?)
}
