//! The store as the kernel sees it. This side only encodes and hands over.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use foldhash::HashMap;

use super::backup::Backups;
use super::checkpoints::Checkpoints;
use super::entry::Entry;
use super::failure::Result;
use super::folder::Folder;
use super::frame::{EventId, Op};
use super::index::Contents;
use super::job::{Job, Load, Report, Reporter, StoredPage};
use super::pages::Decoder;
use super::segments::Segments;
use super::shared::Shared;
use super::tail::Tail;
use super::unread::Unread;
use super::volume::Volume;
use super::writer::{Service, Writer};
use super::{SEGMENT_SIZE, Settings, indexer, recovery};
use crate::storage::record::{RecordWriter, append_event, append_wrapping};
use crate::storage::{
    Batch, Change, Completion, Extent, Opened, Query, QueueId, ReadId, Record, Store, StoreError,
    TableName, Written,
};
use crate::types::event::SharedEvent;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// Publishes are refused while so much waits to be written, or an eighth of `limits.memory`.
const MAX_UNWRITTEN: u64 = 256 << 20;
/// Publishers are slowed down from so much on, or a quarter of the above.
const BEHIND: u64 = 16 << 20;
/// The same for changes, since others' acknowledgements wait behind those.
const BEHIND_CHANGES: u64 = 16 << 10;
/// After a failure they are refused for this long, before the disk is tried again.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A segment stays until half of it is out of use.
pub(super) const FILE_BYTES_PER_BYTE: u64 = 2;

/// A store that outlives the broker.
pub struct DiskStore {
    pub(super) settings: Settings,
    /// In place of the folder.
    stand_in: Option<Arc<dyn Volume>>,
    pub(super) running: Option<Running>,
    contents: Contents,
    pub(super) capacity: u64,
    waker: Arc<OnceLock<Waker>>,
    pub(super) job: Job,
    /// The job's events by their address, which stays theirs while they are held here.
    encoded: HashMap<usize, (SharedEvent, EventId)>,
    wrapping: Vec<u8>,
    decoder: Decoder,
    batches: u64,
    /// Of all batches that have yet to complete.
    unwritten: Load,
    is_index_behind: bool,
    pub(super) max_unwritten: u64,
    unread: Arc<Unread>,
    /// The last failure, and until when it stands.
    failure: Option<(StoreError, Time)>,
    last_failed: Option<Batch>,
    now: Time,
    /// Whether it must be empty when it is opened, and holds every write back until it is told.
    pub(super) is_importing: bool,
}

pub(super) struct Running {
    jobs: Sender<Job>,
    pub reports: Receiver<Report>,
    threads: [JoinHandle<()>; 2],
}

impl DiskStore {
    /// The store in the folder of the `settings`, for a broker that may take `memory` bytes.
    pub fn new(settings: &Settings, memory: u64) -> Self {
        Self {
            settings: settings.clone(),
            stand_in: None,
            running: None,
            contents: Contents::default(),
            capacity: 0,
            waker: Arc::default(),
            job: Job::default(),
            encoded: HashMap::default(),
            wrapping: Vec::new(),
            decoder: Decoder::default(),
            batches: 0,
            unwritten: Load::default(),
            is_index_behind: false,
            max_unwritten: MAX_UNWRITTEN.min(memory / 8),
            unread: Arc::default(),
            failure: None,
            last_failed: None,
            now: Time::default(),
            is_importing: false,
        }
    }

    /// The store on `volume`, for tests that lose power or run out of room.
    pub fn on(volume: Arc<dyn Volume>, settings: &Settings) -> Self {
        let mut store = Self::new(settings, u64::MAX);
        store.stand_in = Some(volume);
        store
    }

    fn start(&mut self) -> Result<u64> {
        let volume = match self.stand_in.clone() {
            Some(volume) => volume,
            None => Arc::new(Folder::take(Path::new(&self.settings.path))?),
        };
        let cache_size = usize::try_from(self.settings.cache_size).unwrap_or(usize::MAX);
        let segments = Segments::new(Arc::clone(&volume));
        recovery::prepare(&segments, cache_size)?;
        let recovered = recovery::recover(&segments, cache_size)?;
        #[cfg(feature = "_import")]
        if self.is_importing {
            super::import::check_empty(&recovered)?;
        }
        let own: u64 = volume.list()?.iter().map(|(_, length)| length).sum();
        self.capacity = volume.free_space()?.saturating_add(own) / FILE_BYTES_PER_BYTE;
        self.contents = recovered.contents;

        let segment_size = (self.capacity / 8).clamp(SEGMENT_SIZE / 32, SEGMENT_SIZE);
        let shared = Arc::new(Shared::new(Arc::clone(&volume), cache_size, segment_size));
        shared.progress().index_size = recovered.index_size;
        let log = Tail::resume(volume, recovered.delta.end)?;
        let checkpoints = Checkpoints::new(recovered.delta);
        let mut writer = Writer::new(Arc::clone(&shared), log, checkpoints, self.settings.sync);
        writer.count_start(recovered.generation + 1)?;
        self.running = Some(self.spawn(writer, shared)?);
        Ok(recovered.generation + 1)
    }

    fn spawn(&self, writer: Writer, shared: Arc<Shared>) -> io::Result<Running> {
        let ((jobs, inbox), (outbox, reports)) = (mpsc::channel(), mpsc::channel());
        let reporter = Reporter { reports: outbox, waker: Arc::clone(&self.waker) };
        let backups = Backups::new(Path::new(&self.settings.backup_path), reporter.clone());
        let service = Service { jobs: inbox, reporter, unread: Arc::clone(&self.unread), backups };
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        let threads = [
            named("disk").spawn(move || writer.run(service))?,
            named("disk-index").spawn(move || indexer::run(&shared))?,
        ];
        Ok(Running { jobs, reports, threads })
    }

    fn encode(&mut self, event: &SharedEvent) -> EventId {
        let add = || self.job.frame.add_event(|record| append_event(record, &event.view()));
        let known = self.encoded.entry(event.address());
        known.or_insert_with(|| (event.clone(), { add }())).1
    }

    pub(super) fn hand_over(&mut self) {
        if let Some(running) = &self.running
            && !self.is_importing
            && (self.job.batch.is_some() || !self.job.reads.is_empty())
        {
            self.encoded.clear();
            // The thread ends only when this side does.
            _ = running.jobs.send(Job { now: self.now, ..mem::take(&mut self.job) });
        }
    }

    /// Waits until all is written and synced.
    pub(super) fn close(&mut self) {
        self.hand_over();
        if let Some(Running { jobs, threads, .. }) = self.running.take() {
            drop(jobs);
            self.unread.abandon();
            threads.into_iter().for_each(|thread| _ = thread.join());
        }
    }
}

impl Store for DiskStore {
    fn open(&mut self) -> Result<Opened, StoreError> {
        let generation = self.start().map_err(|failure| {
            let path = &self.settings.path;
            StoreError::Failed(format!("cannot open the store at `{path}`: {failure}"))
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
        self.unwritten.bytes + self.unread.bytes()
    }

    fn check_health(&self, now: Time) -> Result<(), Refusal> {
        match &self.failure {
            Some((failure, until)) if now < *until => Err(failure.into()),
            _ if self.unwritten.bytes > self.max_unwritten => {
                Err(Refusal::limit(format!("the disk is {} MiB behind", self.max_unwritten >> 20)))
            }
            _ => Ok(()),
        }
    }

    fn is_behind(&self) -> bool {
        let Load { changes, bytes } = self.unwritten;
        let is_much = changes > BEHIND_CHANGES || bytes > BEHIND.min(self.max_unwritten / 4);
        !self.is_importing && (is_much || self.is_index_behind)
    }

    fn write(&mut self, change: Change) -> Written {
        self.job.needs_sync = true;
        self.write_lazily(change)
    }

    fn write_lazily(&mut self, change: Change) -> Written {
        let before = self.job.frame.size();
        let op = match &change {
            &Change::Append(QueueId(queue), number, ref queued) => {
                let event = self.encode(&queued.event);
                self.wrapping.clear();
                let record = RecordWriter::from(mem::take(&mut self.wrapping));
                self.wrapping = append_wrapping(record, queued).finish();
                Op::Append { queue, number, size: queued.size(), wrapping: &self.wrapping, event }
            }
            &Change::Remove(QueueId(queue), number) => Op::Remove { queue, number },
            &Change::RemoveBelow(QueueId(queue), floor) => Op::RemoveBelow { queue, floor },
            &Change::DeleteQueue(QueueId(queue)) => Op::DeleteQueue(queue),
            Change::Retain(version, event) => Op::Retain {
                event: self.encode(event),
                key: &event.retained_key(),
                version: *version,
            },
            Change::ClearRetained(key) => Op::ClearRetained(key),
            Change::Put(Record { table, key, value })
            | Change::Note(Record { table, key, value }) => Op::Put { table: table.0, key, value },
            Change::Delete(table, key) | Change::Strike(table, key) => {
                Op::Delete { table: table.0, key }
            }
            Change::DeleteAll(table, prefix) => Op::DeleteAll { table: table.0, prefix },
        };
        // The records of an import must not be tried again without its events.
        self.job.frame.add(op, change.fails_with_batch() || self.is_importing);
        let bytes = (self.job.frame.size() - before + size_of::<Entry>()) as u64;
        for load in [&mut self.job.load, &mut self.unwritten] {
            *load = Load { changes: load.changes + 1, bytes: load.bytes + bytes };
        }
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
            Report::Batch { batch, load, is_index_behind, result } => {
                self.unwritten.changes -= load.changes;
                self.unwritten.bytes -= load.bytes;
                self.is_index_behind = is_index_behind;
                if let Err(error) = &result {
                    self.failure = Some((error.clone(), now + REST_AFTER_FAILURE));
                    self.last_failed = Some(batch);
                }
                Completion::Batch(batch, result)
            }
            Report::Read(id, page) => {
                self.unread.take(page.as_ref().map_or(0, StoredPage::size));
                let damage = || StoreError::Failed("a stored event is damaged".to_owned());
                Completion::Read(id, page.and_then(|it| self.decoder.decode(it).ok_or_else(damage)))
            }
        })
    }

    fn end_turn(&mut self, now: Time) {
        self.now = now;
        self.hand_over();
    }
}

impl Drop for DiskStore {
    fn drop(&mut self) {
        self.close();
    }
}
