//! When the writer hands its changes to the indexer.
//!
//! A checkpoint costs about a page for each row that it changes, so they should be rare. But the
//! changes since the last take memory, and must be read again after a crash.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::delta::Delta;
use super::failure::{Failure, Result};
use super::frame::Stored;
use super::shared::Shared;
use super::tail::Tail;

/// Changes that take so much memory are due. At twice that, the writer waits for the indexer.
const MEMORY: usize = 6 << 20;
/// They are due once the log has grown by so much for each row, within one to four segments.
const LOGGED_PER_ROW: u64 = 2 << 10;
/// Only a checkpoint frees space. So a removal leads to one after a while, and these are spaced out.
const AFTER_REMOVAL: Duration = Duration::from_secs(5);
const BETWEEN_REMOVALS: Duration = Duration::from_secs(60);
/// The pause between two while the disk is full, and before one that could not be made is tried again.
const SHORT_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Checkpoints {
    /// The changes since the last.
    pub delta: Delta,
    first_removal: Option<Instant>,
    last_try: Instant,
    last_timed: Option<Instant>,
}

impl Checkpoints {
    pub fn new(delta: Delta) -> Self {
        let first_removal = delta.frees_events.then(Instant::now);
        Self { delta, first_removal, last_try: Instant::now(), last_timed: None }
    }

    /// Takes a frame of `size` bytes that has been appended to the log.
    pub fn add(&mut self, frame: Stored<'_>, size: usize) {
        self.delta.add(frame);
        self.delta.logged += size as u64;
        if self.delta.frees_events {
            self.first_removal.get_or_insert_with(Instant::now);
        }
    }

    /// Fails unless the store could still be drained after taking more events.
    pub fn check_room(&self, shared: &Shared) -> Result<()> {
        let progress = shared.progress();
        if let Some(failure) = &progress.failure {
            return Err(Failure::Indexer(failure.clone()));
        }
        let (index, handed_over) = (progress.index_size, progress.checkpoint.as_ref());
        let unindexed = self.delta.memory + handed_over.map_or(0, |it| it.memory);
        drop(progress);
        // Room for removals, for copies of the index's pages, for new ones, and to compact a segment.
        let needed = (256 << 10)
            + index.min(16 << 20)
            + unindexed as u64
            + (shared.segment_size / 2).min(1 << 20);
        Ok(shared.reserve.hold(needed)?)
    }

    /// When a checkpoint is due, even if nothing more is written.
    pub fn deadline(&self, shared: &Shared) -> Option<Instant> {
        let soonest = self.last_try + SHORT_PAUSE;
        if self.is_large(shared) {
            return Some(soonest);
        }
        let removal = self.first_removal?;
        if shared.is_full.load(Ordering::Relaxed) {
            return Some(soonest);
        }
        let spaced = self.last_timed.map_or(soonest, |last| last + BETWEEN_REMOVALS);
        Some((removal + AFTER_REMOVAL).max(spaced).max(soonest))
    }

    /// Whether publishers should slow down, so that the writer need not wait for the indexer.
    pub fn is_index_behind(&self, shared: &Shared) -> bool {
        self.delta.memory >= MEMORY && shared.progress().checkpoint.is_some()
    }

    fn is_large(&self, shared: &Shared) -> bool {
        let worthwhile = self.delta.rows() as u64 * LOGGED_PER_ROW;
        self.delta.memory >= MEMORY
            || self.delta.logged >= worthwhile.clamp(shared.segment_size, 4 * shared.segment_size)
    }

    pub fn hand_over_if_due(&mut self, log: &mut Tail, shared: &Shared) {
        let is_large = self.is_large(shared);
        if !is_large && self.deadline(shared).is_none_or(|due| Instant::now() < due) {
            return;
        }
        self.last_try = Instant::now();
        let is_far_ahead =
            self.delta.memory >= 2 * MEMORY || self.delta.logged >= 8 * shared.segment_size;
        let patience = if is_far_ahead { Duration::MAX } else { Duration::ZERO };
        let progress =
            shared.wait_until(patience, |it| it.checkpoint.is_none() || it.failure.is_some());
        let is_busy = progress.checkpoint.is_some();
        drop(progress);
        if is_busy || log.sync().is_err() {
            return;
        }
        let least = if shared.is_full.load(Ordering::Relaxed) { 1 } else { shared.segment_size };
        if log.end().offset() >= least {
            // If that fails, the segment only gets longer.
            _ = log.roll();
        }
        let mut delta = mem::take(&mut self.delta);
        delta.end = log.end();
        delta.ended.append(&mut log.ended);
        self.first_removal = None;
        self.last_timed = if is_large { self.last_timed } else { Some(self.last_try) };
        shared.change_progress(|progress| progress.checkpoint = Some(Arc::new(delta)));
    }
}
