//! The indexer's thread. It takes checkpoints into the index, and frees the space of events that are
//! gone, so that no acknowledgement waits for either.

use std::mem;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::compaction::Compactor;
use super::delta::Delta;
use super::failure::Result;
use super::index;
use super::shared::Shared;

const RETRY_AFTER: Duration = Duration::from_millis(250);
const AFTER_FAILED_ROUND: Duration = Duration::from_secs(30);
/// A round of compaction reads the whole index. So unless space is short, the indexer then rests for
/// so many times as long as that took: if the round has left work, and if it has not.
const SHORT_REST: u32 = 8;
const LONG_REST: u32 = 200;

/// Works until the store is closed.
pub(super) fn run(shared: &Shared) {
    let mut compactor = Compactor::default();
    // When the next round of compaction is due, and when one may be at the earliest.
    let (mut due, mut rested_at) = (Some(Instant::now()), Instant::now());
    let mut logged_since_round = 0;
    loop {
        let patience =
            due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        let mut progress = shared
            .wait_until(patience, |it| it.checkpoint.is_some() || it.has_filled || it.is_stopping);
        let (delta, is_stopping) = (progress.checkpoint.clone(), progress.is_stopping);
        if mem::take(&mut progress.has_filled) {
            due = Some(Instant::now());
        }
        drop(progress);

        let outcome = delta.map_or(Ok(()), |delta| {
            logged_since_round += delta.logged;
            let is_urgent = shared.is_full.load(Ordering::Relaxed)
                || logged_since_round > compactor.bearable_growth(shared);
            due = Some(if is_urgent { Instant::now() } else { due.unwrap_or(rested_at) });
            take_checkpoint(&delta, shared)
        });
        if is_stopping {
            return;
        } else if outcome.is_err() {
            drop(shared.wait_until(RETRY_AFTER, |it| it.is_stopping));
        } else if due.is_some_and(|due| due <= Instant::now()) {
            let (began, has_more) = (Instant::now(), compactor.run(shared));
            let after = |rest: u32| Instant::now() + began.elapsed() * rest;
            (rested_at, logged_since_round) = (after(LONG_REST), 0);
            due = match has_more {
                Ok(true) if shared.is_full.load(Ordering::Relaxed) => Some(began),
                Ok(has_more) => has_more.then(|| after(SHORT_REST)),
                Err(failure) => {
                    log::warn!("disk: cannot free the space of events that are gone: {failure}");
                    shared.note_failure(&failure);
                    Some(after(SHORT_REST) + AFTER_FAILED_ROUND)
                }
            };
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
