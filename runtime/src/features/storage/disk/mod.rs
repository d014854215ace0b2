//! The store on disk, in a redb database.
//!
//! This side only encodes and hands over. A thread of its own does the I/O, so the kernel never
//! waits for the disk.

mod codec;
mod folder;
#[cfg(feature = "_import")]
mod import;
mod job;
mod medium;
#[cfg(feature = "_import")]
mod owner;
mod pages;
mod reads;
mod room;
mod tables;
mod unread;
mod witness;
mod worker;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use foldhash::HashMap;
use redb::{Database, ReadableTable};

use self::folder::Folder;
use self::job::{EventBytes, Job, Report, StoredPage, Write};
use self::reads::Contents;
use self::unread::Unread;
use self::worker::Worker;
use crate::plugin::{Env, Feature};
use crate::storage::{
    Batch, Change, Completion, Extent, Opened, Query, QueueId, ReadId, Record, Store, StoreError,
    TableName, Written,
};
use crate::types::event::SharedEvent;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;
pub use redb::{BackendError, StorageBackend};

pub use self::medium::Medium;
#[cfg(feature = "_import")]
pub(crate) use self::owner::Owner;
pub use crate::types::settings::Disk as Settings;

/// Publishes are refused while so much waits to be written, or an eighth of `limits.memory`.
const MAX_UNWRITTEN: u64 = 256 << 20;
/// After a failure they are refused for this long, before the disk is tried again.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// The database's pages may be half empty.
const FILE_BYTES_PER_BYTE: u64 = 2;
const RESTORE: &str = "Put back a copy of the folder; or, to start empty, move the folder away";

/// A store that outlives the broker.
pub struct Disk {
    settings: Settings,
    /// In place of the folder's file.
    stand_in: Option<Medium>,
    running: Option<Running>,
    contents: Contents,
    capacity: u64,
    waker: Arc<OnceLock<Waker>>,
    job: Job,
    /// The job's events by their address, which stays theirs while they are held here.
    encoded: HashMap<usize, (SharedEvent, EventBytes)>,
    decoder: pages::Decoder,
    batches: u64,
    unwritten: u64,
    max_unwritten: u64,
    unread: Arc<Unread>,
    /// The last failure, and until when it stands.
    failure: Option<(StoreError, Time)>,
    last_failed: Option<Batch>,
    now: Time,
    /// Whether it must be empty when it is opened, and holds every write back until it is told.
    is_importing: bool,
}

struct Running {
    jobs: Sender<Job>,
    reports: Receiver<Report>,
    thread: JoinHandle<()>,
    _folder: Option<Folder>,
}

impl Feature<Settings> for Disk {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let mut disk = Self::closed(settings);
        disk.max_unwritten = MAX_UNWRITTEN.min(env.memory.bytes / 8);
        Ok(disk)
    }
}

impl Disk {
    fn closed(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            stand_in: None,
            running: None,
            contents: Contents::default(),
            capacity: 0,
            waker: Arc::default(),
            job: Job::default(),
            encoded: HashMap::default(),
            decoder: pages::Decoder::default(),
            batches: 0,
            unwritten: 0,
            max_unwritten: MAX_UNWRITTEN,
            unread: Arc::default(),
            failure: None,
            last_failed: None,
            now: Time::default(),
            is_importing: false,
        }
    }

    /// The store on `medium`, for tests that lose power or run out of room.
    pub fn on(medium: Medium, settings: &Settings) -> Self {
        let mut disk = Self::closed(settings);
        disk.stand_in = Some(medium);
        disk
    }

    fn start(&mut self) -> Result<u64, Box<dyn std::error::Error>> {
        let (folder, medium) = match self.stand_in.clone() {
            Some(medium) => (None, medium),
            None => Folder::take(Path::new(&self.settings.path))
                .map(|(folder, file)| (Some(folder), file))?,
        };
        let cache_size = usize::try_from(self.settings.cache_size).unwrap_or(usize::MAX);
        let length = medium.len().map_err(io::Error::from)?;
        if length > 0 {
            let damaged = |error: redb::Error| format!("it is damaged: {error}. {RESTORE}");
            let database =
                medium::rehearse(&medium, cache_size).map_err(|it| damaged(it.into()))?;
            self.contents = reads::contents(&database).map_err(damaged)?;
            let witness = folder.as_ref().map(Folder::witness).transpose()?.flatten();
            witness.iter().try_for_each(|witness| witness.check(&database))?;
            #[cfg(feature = "_import")]
            if self.is_importing {
                import::check_empty(&database, &self.contents)?;
            }
        }
        let free = folder.as_ref().map_or(Ok(u64::MAX), Folder::free_space)?;
        self.capacity = free.saturating_add(length) / FILE_BYTES_PER_BYTE;
        let database = medium::open(&medium, cache_size)?;
        let generation = count_start(&database)?;
        let witness = folder.as_ref().map(Folder::open_witness).transpose()?;
        folder.iter().try_for_each(Folder::finish)?;

        let ((jobs, inbox), (outbox, reports)) = (mpsc::channel(), mpsc::channel());
        let worker = Worker {
            medium,
            cache_size,
            sync_every: self.settings.sync,
            database: Some(database),
            witness,
            reports: outbox,
            unread: Arc::clone(&self.unread),
            waker: Arc::clone(&self.waker),
            owed: Vec::new(),
            unsynced: Vec::new(),
            unsynced_bytes: 0,
            failure: None,
            sync_at: None,
            unproved: room::PROOF_INTERVAL,
        };
        let thread =
            thread::Builder::new().name("disk".to_owned()).spawn(move || worker.run(&inbox))?;
        self.running = Some(Running { jobs, reports, thread, _folder: folder });
        Ok(generation)
    }

    fn encode(&mut self, event: &SharedEvent) -> EventBytes {
        let (_, bytes) = self.encoded.entry(event.address()).or_insert_with(|| {
            self.job.bytes += event.size();
            (event.clone(), Arc::new(codec::encode_event(&event.view())))
        });
        Arc::clone(bytes)
    }

    fn hand_over(&mut self) {
        if let Some(running) = &self.running
            && !self.is_importing
            && (self.job.batch.is_some() || !self.job.reads.is_empty())
        {
            self.encoded.clear();
            self.unwritten += self.job.bytes;
            // The thread ends only when this side does.
            _ = running.jobs.send(Job { now: self.now, ..mem::take(&mut self.job) });
        }
    }
}

/// Makes the tables if they are new, and gives how often the store has been opened.
fn count_start(database: &Database) -> Result<u64, redb::Error> {
    let transaction = database.begin_write()?;
    tables::apply(&transaction, std::iter::empty())?;
    let mut counters = transaction.open_table(tables::COUNTERS)?;
    let starts = counters.get("starts")?.map_or(0, |count| count.value()) + 1;
    counters.insert("starts", starts)?;
    drop(counters);
    transaction.commit()?;
    Ok(starts)
}

impl Store for Disk {
    fn open(&mut self) -> Result<Opened, StoreError> {
        let generation = self.start().map_err(|error| {
            StoreError::Failed(format!(
                "cannot open the store at `{}`: {error}",
                self.settings.path
            ))
        })?;
        Ok(Opened { is_persistent: true, owner: 0, generation })
    }

    fn wake_with(&mut self, waker: &Waker) {
        self.waker.get_or_init(|| waker.clone());
    }

    fn recover(&mut self, table: TableName) -> Vec<Record> {
        let rows = self.contents.records.remove(table.0).unwrap_or_default();
        rows.into_iter().map(|(key, value)| Record { table, key, value }).collect()
    }

    fn recover_queue(&mut self, queue: QueueId) -> Extent {
        self.contents.extents.remove(&queue).unwrap_or_default()
    }

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn memory(&self) -> u64 {
        self.unwritten + self.job.bytes + self.unread.bytes()
    }

    fn check_health(&self, now: Time) -> Result<(), Refusal> {
        match &self.failure {
            Some((failure, until)) if now < *until => Err(failure.into()),
            _ if self.unwritten + self.job.bytes > self.max_unwritten => {
                Err(Refusal::limit(format!("the disk is {} MiB behind", self.max_unwritten >> 20)))
            }
            _ => Ok(()),
        }
    }

    fn is_behind(&self) -> bool {
        self.unwritten + self.job.bytes > self.max_unwritten / 4
    }

    fn write(&mut self, change: Change) -> Written {
        let fails = change.fails_with_batch();
        let write = match change {
            Change::Append(QueueId(queue), number, queued) => {
                let (wrapping, event) =
                    (codec::encode_wrapping(&queued), self.encode(&queued.event));
                Write::Append { queue, number, size: queued.size(), wrapping, event }
            }
            Change::Remove(QueueId(queue), number) => Write::Remove { queue, number },
            Change::RemoveBelow(QueueId(queue), floor) => Write::RemoveBelow(queue, floor),
            Change::DeleteQueue(QueueId(queue)) => Write::DeleteQueue(queue),
            Change::Retain(version, event) => Write::Retain {
                topic: event.retained_key().into(),
                version,
                event: self.encode(&event),
            },
            Change::ClearRetained(topic) => Write::ClearRetained(topic),
            Change::Put(record) | Change::Note(record) => Write::Put(record),
            Change::Delete(table, key) | Change::Strike(table, key) => Write::Delete(table, key),
            Change::DeleteAll(table, prefix) => Write::DeleteAll(table, prefix),
        };
        self.job.bytes += (size_of::<Write>() + write.own_bytes()) as u64;
        self.job.writes.push((write, fails));
        Written::With(*self.job.batch.get_or_insert_with(|| {
            self.job.last_failed = self.last_failed;
            self.batches += 1;
            Batch(self.batches)
        }))
    }

    fn read(&mut self, id: ReadId, query: Query) {
        self.job.reads.push((id, query));
    }

    fn poll(&mut self, now: Time) -> Option<Completion> {
        Some(match self.running.as_ref()?.reports.try_recv().ok()? {
            Report::Batch { batch, bytes, result } => {
                self.unwritten -= bytes;
                if let Err(error) = &result {
                    self.failure = Some((error.clone(), now + REST_AFTER_FAILURE));
                    self.last_failed = Some(batch);
                }
                Completion::Batch(batch, result)
            }
            Report::Read(id, page) => {
                self.unread.take(page.as_ref().map_or(0, StoredPage::size));
                let damage = || StoreError::Failed("a stored event is damaged".to_owned());
                Completion::Read(
                    id,
                    page.and_then(|page| self.decoder.decode(page).ok_or_else(damage)),
                )
            }
        })
    }

    fn end_turn(&mut self, now: Time) {
        self.now = now;
        self.hand_over();
    }
}

/// Waits until all is written and synced.
impl Drop for Disk {
    fn drop(&mut self) {
        self.hand_over();
        if let Some(Running { jobs, thread, _folder, .. }) = self.running.take() {
            drop(jobs);
            self.unread.abandon();
            _ = thread.join();
        }
    }
}
