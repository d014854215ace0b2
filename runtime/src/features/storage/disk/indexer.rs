//! The indexer's thread. It takes checkpoints into the index, and frees the space of events that are
//! gone, so that no acknowledgement waits for either.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::compaction::Compactor;
use super::delta::Delta;
use super::failure::Result;
use super::index;
use super::shared::Shared;

const RETRY_AFTER: Duration = Duration::from_millis(250);
/// After a round of compaction, it rests for so many times as long as that took.
const REST_FACTOR: u32 = 8;

/// Works until the store is closed.
pub(super) fn run(shared: &Shared) {
    let mut compactor = Compactor::default();
    let (mut is_due, mut rested_at) = (true, Instant::now());
    loop {
        let is_full = shared.is_full.load(Ordering::Relaxed);
        let patience = match (is_due, is_full) {
            (false, _) => Duration::MAX,
            (true, false) => rested_at.saturating_duration_since(Instant::now()),
            (true, true) => Duration::ZERO,
        };
        let progress = shared.wait_until(patience, |it| it.checkpoint.is_some() || it.is_stopping);
        let (delta, is_stopping) = (progress.checkpoint.clone(), progress.is_stopping);
        drop(progress);

        let outcome = delta.map_or(Ok(()), |delta| {
            is_due = true;
            take_checkpoint(&delta, shared)
        });
        if is_stopping {
            return;
        } else if outcome.is_err() {
            drop(shared.wait_until(RETRY_AFTER, |it| it.is_stopping));
        } else if is_full || rested_at <= Instant::now() {
            let began = Instant::now();
            is_due = compactor.run(shared).unwrap_or_else(|failure| {
                log::warn!("disk: cannot free the space of events that are gone: {failure}");
                shared.note_failure(&failure);
                false
            });
            rested_at = Instant::now() + began.elapsed() * REST_FACTOR;
        }
    }
}

fn take_checkpoint(delta: &Delta, shared: &Shared) -> Result<()> {
    let outcome = shared.with_index(|index| index.update(|rows| rows.apply(delta)));
    outcome.as_ref().err().into_iter().for_each(|failure| shared.note_failure(failure));
    let size = shared.volume().open(index::FILE).and_then(|file| file.size());
    shared.change_progress(|progress| {
        progress.failure = outcome.as_ref().err().map(Into::into);
        progress.checkpoint.take_if(|_| outcome.is_ok());
        progress.index_size = size.unwrap_or(progress.index_size);
    });
    outcome
}
