//! What passes between the kernel's thread and the disk's. It is all plain bytes.

use std::sync::Arc;

use crate::storage::{Batch, Query, ReadId, Record, StoreError, TableName};
use crate::types::time::Time;

/// An encoded event. The queued messages of one event share it, and that is how they are known.
pub(super) type EventBytes = Arc<Vec<u8>>;

/// A [`Change`](crate::plugin::Change), encoded.
pub(super) enum Write {
    Append { queue: u64, number: u64, size: u64, wrapping: Vec<u8>, event: EventBytes },
    Remove { queue: u64, number: u64 },
    RemoveBelow(u64, u64),
    DeleteQueue(u64),
    Retain { topic: String, version: u64, event: EventBytes },
    ClearRetained(Box<str>),
    Put(Record),
    Delete(TableName, Vec<u8>),
    DeleteAll(TableName, Vec<u8>),
}

impl Write {
    /// What it holds on the heap, beside an event that others may share.
    pub fn own_bytes(&self) -> usize {
        match self {
            Self::Append { wrapping, .. } => wrapping.len(),
            Self::Remove { .. } | Self::RemoveBelow(..) | Self::DeleteQueue(_) => 0,
            Self::Retain { topic, .. } => topic.len(),
            Self::ClearRetained(topic) => topic.len(),
            Self::Put(record) => record.key.len() + record.value.len(),
            Self::Delete(_, key) | Self::DeleteAll(_, key) => key.len(),
        }
    }
}

/// The work of one turn of the broker's loop.
#[derive(Default)]
pub(super) struct Job {
    /// Each with whether it fails with its batch. If not, it is tried until it succeeds.
    pub writes: Vec<(Write, bool)>,
    pub reads: Vec<(ReadId, Query)>,
    pub batch: Option<Batch>,
    /// The last batch that the kernel knew to have failed when this one began.
    pub last_failed: Option<Batch>,
    /// Roughly what the writes hold.
    pub bytes: u64,
    pub now: Time,
}

pub(super) struct StoredMessage {
    pub number: u64,
    /// The key of its event, if other queues have that too, and else zero.
    pub shared_as: u64,
    pub wrapping: Vec<u8>,
    pub event: Vec<u8>,
}

/// A [`Page`](crate::plugin::Page), encoded.
pub(super) enum StoredPage {
    Queue(Vec<StoredMessage>, Option<u64>),
    Sizes(Vec<(u64, u64)>),
    Retained(Vec<(u64, Vec<u8>)>, Option<String>),
}

impl StoredPage {
    /// The bytes of its events.
    pub fn size(&self) -> u64 {
        match self {
            Self::Queue(rows, _) => rows.iter().map(|row| row.event.len() as u64).sum(),
            Self::Sizes(_) => 0,
            Self::Retained(rows, _) => rows.iter().map(|(_, event)| event.len() as u64).sum(),
        }
    }
}

pub(super) enum Report {
    Batch { batch: Batch, bytes: u64, result: Result<(), StoreError> },
    Read(ReadId, Result<StoredPage, StoreError>),
}
