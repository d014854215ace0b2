//! The disk's thread. It makes one transaction, and one sync, of all that has come while it was
//! busy with the last.

use std::io::ErrorKind;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use redb::{Database, Durability, Error};

use super::job::{Job, Report, StoredPage, Write};
use super::medium::{self, Medium};
use super::unread::Unread;
use super::witness::{self, Witness};
use super::{reads, room, tables};
use crate::storage::{Batch, StoreError};

/// After so long without a job, failed writes are tried again and the witness is synced.
const IDLE_AFTER: Duration = Duration::from_secs(1);
/// While the disk fails, so many writes are kept to be tried again.
const MAX_OWED: usize = 1 << 20;
/// Writes are kept until they are synced, so this many bytes of them bring the sync forward.
const MAX_UNSYNCED: u64 = 16 << 20;

pub(super) struct Worker {
    pub medium: Medium,
    pub cache_size: usize,
    /// Zero syncs each transaction.
    pub sync_every: Duration,
    /// After an error there is none, until it is opened again.
    pub database: Option<Database>,
    /// A store that has no folder has none.
    pub witness: Option<Witness>,
    pub reports: Sender<Report>,
    pub unread: Arc<Unread>,
    pub waker: Arc<OnceLock<Waker>>,
    /// Writes that have failed, and come first in the next transaction.
    pub owed: Vec<Write>,
    /// Writes that have been reported as done, and that an error would take back.
    pub unsynced: Vec<Write>,
    pub unsynced_bytes: u64,
    /// The last batch whose transaction failed, and why.
    pub failure: Option<(Batch, StoreError)>,
    /// When the oldest write that has not been synced must be.
    pub sync_at: Option<Instant>,
    /// The bytes written since the reserve was last proved to be free.
    pub unproved: u64,
}

impl Worker {
    /// Works until the kernel's side has gone.
    pub fn run(mut self, jobs: &Receiver<Job>) {
        loop {
            let has_chores =
                !self.owed.is_empty() || self.witness.as_ref().is_some_and(|it| !it.is_synced());
            let idle_at = has_chores.then(|| Instant::now() + IDLE_AFTER);
            let first = match idle_at.into_iter().chain(self.sync_at).min() {
                Some(due) => jobs.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => jobs.recv().map_err(RecvTimeoutError::from),
            };
            let is_last = matches!(first, Err(RecvTimeoutError::Disconnected));
            if is_last {
                self.sync_at = self.sync_at.map(|_| Instant::now());
            }
            let is_idle = first.is_err();
            self.serve(first.into_iter().chain(jobs.try_iter()).collect());
            self.witness.iter_mut().filter(|_| is_idle).for_each(Witness::sync);
            if is_last {
                return self.give_up_beyond(0);
            }
        }
    }

    fn serve(&mut self, mut jobs: Vec<Job>) {
        let mut writes: Vec<_> = self.owed.drain(..).map(|write| (write, false)).collect();
        let mut refusals = Vec::new();
        for job in &mut jobs {
            // An event must not overtake one that has failed, and that its publisher sends again.
            let unseen = self.failure.as_ref().filter(|(batch, _)| Some(*batch) > job.last_failed);
            let is_refused = unseen.is_some() && job.writes.iter().any(|(_, fails)| *fails);
            refusals.push(unseen.filter(|_| is_refused).map(|(_, error)| error.clone()));
            writes.extend(job.writes.drain(..).filter(|(_, fails)| !(is_refused && *fails)));
        }
        let bytes: u64 = jobs.iter().map(|job| job.bytes).sum();
        self.unsynced_bytes += bytes;
        self.unproved += bytes;
        let result = self.commit(writes);
        for (Job { batch, bytes, .. }, refusal) in jobs.iter().zip(refusals) {
            let Some(batch) = *batch else { continue };
            if let Err(error) = &result {
                self.failure = Some((batch, error.clone()));
            }
            let result = refusal.map_or(result.clone(), Err);
            self.report(Report::Batch { batch, bytes: *bytes, result });
        }
        self.wake();
        let mut expired = Vec::new();
        for job in &jobs {
            for (id, query) in &job.reads {
                if !self.unread.wait_for_room() {
                    break;
                }
                let page = self
                    .with_database(|database| reads::page(database, query, job.now, &mut expired));
                self.unread.add(page.as_ref().map_or(0, StoredPage::size));
                self.report(Report::Read(*id, page));
                self.wake();
            }
        }
        self.owed.extend(expired.into_iter().map(Write::ClearRetained));
    }

    fn commit(&mut self, writes: Vec<(Write, bool)>) -> Result<(), StoreError> {
        let is_sync_due = self.sync_at.is_some_and(|due| due <= Instant::now());
        if writes.is_empty() && !is_sync_due {
            return Ok(());
        }
        let syncs = is_sync_due || self.sync_every.is_zero() || self.unsynced_bytes > MAX_UNSYNCED;
        let first_due = || Instant::now().checked_add(self.sync_every);
        self.sync_at = if syncs { None } else { self.sync_at.or_else(first_due) };
        // Only what can be refused must leave the reserve alone.
        let proves =
            self.unproved >= room::PROOF_INTERVAL && writes.iter().any(|(_, fails)| *fails);
        let result = self.with_database(|database| {
            let mut transaction = database.begin_write()?;
            let durability = if syncs { Durability::Immediate } else { Durability::None };
            transaction.set_durability(durability)?;
            tables::apply(&transaction, writes.iter().map(|(write, _)| write))?;
            if proves {
                room::prove_reserve(&transaction)?;
            }
            let count = syncs.then(|| witness::count_commit(&transaction)).transpose()?;
            transaction.commit()?;
            Ok(count)
        });
        if let (Some(witness), Ok(Some(count))) = (&mut self.witness, &result) {
            witness.note(*count);
        }
        let result = result.map(drop);
        if proves && result.is_ok() {
            self.unproved = 0;
        }
        let writes = writes.into_iter();
        match result {
            Ok(()) if syncs => (self.unsynced, self.unsynced_bytes) = (Vec::new(), 0),
            Ok(()) => self.unsynced.extend(writes.map(|(write, _)| write)),
            Err(_) => self.owed.extend(writes.filter(|(_, fails)| !fails).map(|(write, _)| write)),
        }
        self.give_up_beyond(MAX_OWED);
        result
    }

    fn give_up_beyond(&mut self, most: usize) {
        if let Some(lost @ 1..) = self.owed.len().checked_sub(most) {
            log::error!("disk: gave up {lost} changes, which the next start will undo");
            self.owed.truncate(most);
        }
    }

    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&Database) -> Result<T, Error>,
    ) -> Result<T, StoreError> {
        let database = match self.database.take() {
            Some(database) => database,
            None => self.reopen()?,
        };
        // Opening it again goes back to the last sync.
        let done = work(&database).inspect_err(|_| self.owed.append(&mut self.unsynced));
        let done = done.map_err(|error| failure(&error))?;
        self.database = Some(database);
        Ok(done)
    }

    fn reopen(&self) -> Result<Database, StoreError> {
        let database =
            medium::open(&self.medium, self.cache_size).map_err(|error| failure(&error.into()))?;
        let checked = self.witness.iter().try_for_each(|witness| witness.check(&database));
        checked.map_err(|error| StoreError::Failed(format!("the store failed: {error}")))?;
        Ok(database)
    }

    fn report(&self, report: Report) {
        // If the kernel has gone, nobody waits for it.
        _ = self.reports.send(report);
    }

    fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }
}

fn failure(error: &Error) -> StoreError {
    const FULL: [ErrorKind; 3] =
        [ErrorKind::StorageFull, ErrorKind::QuotaExceeded, ErrorKind::FileTooLarge];
    match error {
        Error::Io(error) if FULL.contains(&error.kind()) => {
            StoreError::Full(format!("the disk is full: {error}"))
        }
        _ => StoreError::Failed(format!("the disk failed: {error}")),
    }
}
