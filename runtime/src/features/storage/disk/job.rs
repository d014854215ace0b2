//! What passes between the kernel's thread and the writer's. It is all plain bytes.

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use super::entry::Entry;
use super::frame::Frame;
use super::segments::{Events, Location};
use crate::storage::{Batch, Query, ReadId, StoreError};
use crate::types::time::Time;

/// The work of one turn of the broker's loop.
#[derive(Default)]
pub(super) struct Job {
    pub frame: Frame,
    pub batch: Option<Batch>,
    /// Whether any of its changes was not made [lazily](crate::storage::Store::write_lazily).
    pub needs_sync: bool,
    /// The last batch that the kernel knew to have failed when this one began.
    pub last_failed: Option<Batch>,
    pub load: Load,
    pub reads: Vec<(ReadId, Query)>,
    pub now: Time,
}

/// A [`Page`](crate::storage::Page) whose events have yet to be decoded. There is one for each of its entries.
pub(super) enum StoredPage {
    Queue { entries: Vec<Entry>, events: Events, next: Option<u64> },
    Retained { versions: Vec<(u64, Location)>, events: Events, next: Option<String> },
    Sizes(Vec<(u64, u64)>),
    Backup { path: String, bytes: u64 },
}

impl StoredPage {
    /// The bytes that were read for it.
    pub fn size(&self) -> u64 {
        match self {
            Self::Queue { events, .. } | Self::Retained { events, .. } => events.bytes.len() as u64,
            Self::Sizes(_) | Self::Backup { .. } => 0,
        }
    }
}

/// How much work some changes are.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub changes: u64,
    /// About what they take in memory.
    pub bytes: u64,
}

pub(super) enum Report {
    Batch { batch: Batch, load: Load, is_index_behind: bool, result: Result<(), StoreError> },
    Read(ReadId, Result<StoredPage, StoreError>),
}

/// The way back to the kernel.
#[derive(Clone)]
pub(super) struct Reporter {
    pub reports: Sender<Report>,
    pub waker: Arc<OnceLock<Waker>>,
}

impl Reporter {
    /// The kernel sees it once it is [woken](Self::wake).
    pub fn report(&self, report: Report) {
        // If the kernel has gone, nobody waits for it.
        _ = self.reports.send(report);
    }

    pub fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }
}
