//! What the writer's thread, the indexer's and a backup's share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock};

use super::delta::Delta;
use super::failure::{Failure, Result};
use super::index::{self, Index};
use super::reserve::Reserve;
use super::segments::Segments;
use super::volume::Volume;
use crate::storage::StoreError;
use crate::types::sync::lock;

pub(super) struct Shared {
    pub segments: Segments,
    pub reserve: Arc<Reserve>,
    /// About how long a segment gets.
    pub segment_size: u64,
    /// Whether events are refused for lack of room.
    pub is_full: AtomicBool,
    /// While a backup copies them, no segment is removed.
    pub is_backing_up: AtomicBool,
    cache_size: usize,
    /// It is closed after an error of the disk, since redb must then be opened again.
    index: RwLock<Option<Index>>,
    progress: Mutex<Progress>,
    changed: Condvar,
}

/// How far the indexer is.
#[derive(Default)]
pub(super) struct Progress {
    /// The changes that it has been handed, until they are in the index.
    pub checkpoint: Option<Arc<Delta>>,
    /// Why it has failed at them, if it has.
    pub failure: Option<StoreError>,
    pub index_size: u64,
    /// Whether the disk has become full since it last looked.
    pub has_filled: bool,
    pub is_stopping: bool,
}

impl Shared {
    pub fn new(volume: Arc<dyn Volume>, cache_size: usize, segment_size: u64) -> Self {
        Self {
            reserve: Arc::new(Reserve::new(Arc::clone(&volume))),
            segments: Segments::new(volume),
            segment_size,
            is_full: AtomicBool::new(false),
            is_backing_up: AtomicBool::new(false),
            cache_size,
            index: RwLock::default(),
            progress: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn volume(&self) -> &dyn Volume {
        &*self.segments.volume
    }

    /// Lends the index. No segment is removed meanwhile.
    pub fn with_index<T>(&self, work: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        let outcome = loop {
            if let Some(index) = &*self.index.read().unwrap_or_else(PoisonError::into_inner) {
                break work(index);
            }
            let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
            if index.is_none() {
                let file = self.reserve.back(self.volume().open(index::FILE)?);
                *index = Some(Index::open(file, self.cache_size)?);
            }
        };
        if let Err(Failure::Io(_)) = outcome {
            *self.index.write().unwrap_or_else(PoisonError::into_inner) = None;
        }
        outcome
    }

    /// Returns once all who had the index when it was called have given it back.
    pub fn wait_for_readers(&self) {
        drop(self.index.write());
    }

    /// Notes a failed write. If it lacked room, the indexer looks for some.
    pub fn note_failure(&self, failure: &Failure) {
        if failure.is_full() && !self.is_full.swap(true, Ordering::Relaxed) {
            self.change_progress(|progress| progress.has_filled = true);
        }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    pub fn change_progress(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress());
        self.changed.notify_all();
    }

    /// Blocks until the progress is as `wanted`, or for at most `patience`.
    pub fn wait_until(
        &self,
        patience: std::time::Duration,
        wanted: impl Fn(&Progress) -> bool,
    ) -> MutexGuard<'_, Progress> {
        let waited = self.changed.wait_timeout_while(self.progress(), patience, |it| !wanted(it));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
