//! The writer's thread. It appends all that has come while it was busy, syncs that once, and reads
//! pages in between.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::backup::Backups;
use super::checkpoints::Checkpoints;
use super::failure::{Failure, Result};
use super::frame::{Frame, Op};
use super::job::{Job, Report, Reporter, StoredPage};
use super::reads::View;
use super::shared::Shared;
use super::tail::Tail;
use super::unread::Unread;
use crate::storage::{Batch, Query, ReadId, StoreError};
use crate::types::time::Time;

/// After so long without a job, failed writes are tried again and the witness is synced.
const IDLE_AFTER: Duration = Duration::from_secs(1);
/// What nobody waits for is synced so much later, unless `disk.sync` says otherwise.
const LAZY_SYNC: Duration = Duration::from_secs(4);
/// While the disk fails, so many bytes of changes are kept to be tried again.
const MAX_OWED: usize = 64 << 20;
/// Frames are kept until they are synced, so this many bytes of them bring the sync forward.
const MAX_UNSYNCED: usize = 4 << 20;
/// One commit takes no further job once it has so many bytes.
const MAX_COMMIT: u64 = 4 << 20;
/// The longest that a commit waits for more to share its sync.
const MAX_GATHERING: Duration = Duration::from_millis(1);

pub(super) struct Writer {
    shared: Arc<Shared>,
    log: Tail,
    pub checkpoints: Checkpoints,
    /// Zero syncs each commit that somebody waits for.
    sync_every: Duration,
    /// When the oldest write that has not been synced must be.
    sync_at: Option<Instant>,
    /// Changes that have failed, and come first in the next commit.
    owed: Frame,
    /// The last batch whose commit failed, and why.
    failure: Option<(Batch, StoreError)>,
    reads: VecDeque<(ReadId, Query, Time)>,
}

/// What the writer serves the kernel with.
pub(super) struct Service {
    pub jobs: Receiver<Job>,
    pub reporter: Reporter,
    pub unread: Arc<Unread>,
    pub backups: Backups,
}

impl Writer {
    pub fn new(
        shared: Arc<Shared>,
        log: Tail,
        checkpoints: Checkpoints,
        sync_every: Duration,
    ) -> Self {
        let (sync_at, owed, failure, reads) = Default::default();
        Self { shared, log, checkpoints, sync_every, sync_at, owed, failure, reads }
    }

    /// Logs that the store has been opened, before anybody is given a serial number of this start.
    pub fn count_start(&mut self, generation: u64) -> Result<()> {
        self.owed.add(Op::Start(generation), false);
        self.append(&[], true).or_else(|_| self.append(&[], true))
    }

    /// Works until the kernel's side has gone.
    pub fn run(mut self, mut service: Service) {
        let (mut jobs, mut gather_until) = (Vec::new(), None::<Instant>);
        loop {
            let first = match self.deadline() {
                Some(due) => {
                    service.jobs.recv_timeout(due.saturating_duration_since(Instant::now()))
                }
                None => service.jobs.recv().map_err(RecvTimeoutError::from),
            };
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return self.close(service);
            }
            if first.is_ok()
                && let Some(until) = gather_until
            {
                thread::sleep(until.saturating_duration_since(Instant::now()));
            }
            let mut bytes = 0;
            for job in first.into_iter().chain(service.jobs.try_iter()) {
                bytes += job.load.bytes;
                jobs.push(job);
                if bytes >= MAX_COMMIT {
                    break;
                }
            }
            if jobs.is_empty() && self.reads.is_empty() {
                self.log.witness.sync();
            }
            gather_until = self.commit(&mut jobs, &service.reporter);
            self.checkpoints.hand_over_if_due(&mut self.log, &self.shared);
            self.read_next(&mut service);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        if !self.reads.is_empty() {
            return Some(Instant::now());
        }
        let has_chores = !self.owed.is_empty() || !self.log.witness.is_synced;
        let idle_at = has_chores.then(|| Instant::now() + IDLE_AFTER);
        [idle_at, self.sync_at, self.checkpoints.deadline(&self.shared)].into_iter().flatten().min()
    }

    /// Writes the jobs and reports on them. It may give a time before which the next should wait.
    fn commit(&mut self, jobs: &mut Vec<Job>, reporter: &Reporter) -> Option<Instant> {
        let began = Instant::now();
        // An event must not overtake one that has failed, and that its publisher sends again.
        let unseen = |job: &Job| {
            let failure = self.failure.as_ref().filter(|(batch, _)| Some(*batch) > job.last_failed);
            failure.filter(|_| job.frame.may_fail).map(|(_, error)| error.clone())
        };
        let refusals = Vec::from_iter(jobs.iter().map(unseen));
        for (job, _) in jobs.iter_mut().zip(&refusals).filter(|(_, refusal)| refusal.is_some()) {
            let refused = mem::take(&mut job.frame);
            job.frame.add_retries_of(&refused);
        }
        let frames = Vec::from_iter(jobs.iter().map(|job| &job.frame).filter(|it| !it.is_empty()));
        let waiting = jobs.iter().filter(|job| job.needs_sync).count();
        let syncs = (waiting > 0 && self.sync_every.is_zero())
            || self.sync_at.is_some_and(|due| due <= began)
            || self.log.unsynced_bytes() + frames.iter().map(|it| it.size()).sum::<usize>()
                > MAX_UNSYNCED;
        let result = self.append(&frames, syncs).map_err(|failure| StoreError::from(&failure));
        if result.is_err() && !frames.is_empty() {
            frames.iter().for_each(|frame| self.owe(frame));
            // These may use the reserve. If they fail again, they wait for a later commit.
            _ = self.append(&[], syncs);
        }
        let is_index_behind = self.checkpoints.is_index_behind(&self.shared);
        let (is_shared, mut has_news) = (jobs.len() > 1 && waiting > 0 && syncs, false);
        for (job, refusal) in jobs.drain(..).zip(refusals) {
            self.reads.extend(job.reads.into_iter().map(|(id, query)| (id, query, job.now)));
            let Some(batch) = job.batch else { continue };
            if let Err(error) = &result {
                self.failure = Some((batch, error.clone()));
            }
            let result = refusal.map_or(result.clone(), Err);
            reporter.report(Report::Batch { batch, load: job.load, is_index_behind, result });
            has_news = true;
        }
        if has_news {
            reporter.wake();
        }
        // A sync costs as much processor time as several deliveries. Where jobs overlap, there are
        // several publishers, and more of them can share the next. One alone never waits.
        (is_shared && waiting > 1)
            .then(|| Instant::now() + (2 * began.elapsed()).min(MAX_GATHERING))
    }

    /// Appends what is owed and then `frames`, all or none.
    fn append(&mut self, frames: &[&Frame], syncs: bool) -> Result<()> {
        let all = || {
            Some(&self.owed).filter(|it| !it.is_empty()).into_iter().chain(frames.iter().copied())
        };
        if all().next().is_none() && !syncs {
            return Ok(());
        }
        let has_events = frames.iter().any(|frame| frame.may_fail);
        let room = if has_events { self.checkpoints.check_room(&self.shared) } else { Ok(()) };
        let mut appended = room.and_then(|()| Ok(self.log.append(all(), syncs)?));
        if !has_events && appended.as_ref().is_err_and(Failure::is_full) {
            let bytes = self.log.unsynced_bytes() + all().map(Frame::size).sum::<usize>();
            if self.shared.reserve.release(bytes as u64) {
                appended = self.log.append(all(), syncs).map_err(Failure::from);
            }
        }
        let delay = if self.sync_every.is_zero() { LAZY_SYNC } else { self.sync_every };
        self.sync_at = match (&appended, syncs) {
            (Ok(_), true) => None,
            (Ok(_), false) => self.sync_at.or_else(|| Instant::now().checked_add(delay)),
            (Err(_), _) => self.sync_at.map(|due| due.max(Instant::now() + IDLE_AFTER)),
        };
        let mut start = appended.inspect_err(|failure| {
            self.shared.note_failure(failure);
            // The limit may be on the size of a file. Events go no further, but their removal must.
            if failure.is_full() && !has_events && self.log.end().offset() > 0 {
                _ = self.log.roll();
            }
        })?;
        for frame in all() {
            self.checkpoints.add(frame.at(start), frame.size());
            start = start.plus(frame.size());
        }
        self.owed = Frame::default();
        if has_events {
            self.shared.is_full.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    fn owe(&mut self, frame: &Frame) {
        if self.owed.size() < MAX_OWED {
            self.owed.add_retries_of(frame);
        } else {
            log::error!("disk: gave up a batch of changes, which the next start will undo");
        }
    }

    /// Serves one read, so that no commit waits for more than a page.
    fn read_next(&mut self, Service { reporter, unread, backups, .. }: &mut Service) {
        let Some((id, query, now)) = self.reads.pop_front() else { return };
        if !unread.wait_for_room() {
            return self.reads.clear();
        }
        let page = match &query {
            Query::Backup(name) => {
                let synced = self.append(&[], true);
                let begun =
                    synced.and_then(|()| backups.begin(name, self.log.end(), &self.shared, id));
                let Err(failure) = begun else { return };
                Err(failure)
            }
            query => self.page(query, now),
        };
        unread.add(page.as_ref().map_or(0, StoredPage::size));
        reporter.report(Report::Read(id, page.map_err(|failure| (&failure).into())));
        reporter.wake();
    }

    fn page(&mut self, query: &Query, now: Time) -> Result<StoredPage> {
        let mut expired = Vec::new();
        let page = self.shared.with_index(|index| {
            // Before the snapshot, which then has these changes if they are no longer there.
            let handed_over = self.shared.progress().checkpoint.clone();
            let deltas =
                handed_over.as_deref().into_iter().chain([&self.checkpoints.delta]).collect();
            let view = View { index: index.snapshot()?, deltas, segments: &self.shared.segments };
            match query {
                Query::Queue { queue, from } => view.queue_page(queue.0, *from),
                Query::Sizes { queue, from } => view.sizes(queue.0, *from),
                Query::Retained { filter, from } => {
                    view.retained_page(filter, from, now, &mut expired)
                }
                _ => Err(Failure::Refused(query.unsupported().to_string())),
            }
        });
        // With changes owed, the log is behind, and one of those may be a newer message.
        if self.owed.is_empty() {
            expired.iter().for_each(|key| self.owed.add(Op::ClearRetained(key), false));
        }
        page
    }

    fn close(mut self, service: Service) {
        if let Err(failure) = self.append(&[], true).or_else(|_| self.append(&[], true)) {
            log::error!(
                "disk: gave up the last changes, which the next start will undo: {failure}"
            );
        }
        self.log.witness.sync();
        self.checkpoints.hand_over_if_due(&mut self.log, &self.shared);
        self.shared.change_progress(|progress| progress.is_stopping = true);
        service.backups.join();
    }
}
