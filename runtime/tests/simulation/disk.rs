//! A durable store that works only when it is told to, fills up, and loses what it has not synced.
//!
//! It stands in for `disk`, whose thread no seed could govern. It encodes events as that does, and
//! treats a failed batch in the same way.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use brokersmith_runtime::wiring::*;

use crate::journal::{self, Feat, trace};
use crate::memory::uncounted;

const FULL: &str = "the disk is full";
const PAGE_BYTES: u64 = 256 << 10;
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Clones are one disk.
#[derive(Clone, Default)]
pub struct Disk(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    synced: Contents,
    page_length: usize,
    is_full: bool,
    /// All that a crash takes.
    running: Running,
}

#[derive(Default)]
struct Contents {
    starts: u64,
    queues: BTreeMap<QueueId, Queue>,
    retained: BTreeMap<String, (u64, Vec<u8>)>,
    records: BTreeMap<(&'static str, Vec<u8>), Vec<u8>>,
}

#[derive(Default)]
struct Queue {
    rows: BTreeMap<u64, Row>,
    next_number: u64,
}

#[derive(Clone)]
struct Row {
    size: u64,
    wrapping: Vec<u8>,
    event: Vec<u8>,
}

#[derive(Default)]
struct Running {
    batches: u64,
    /// What this turn has asked for so far, and what earlier ones have.
    job: Job,
    jobs: Vec<Job>,
    /// Writes that have failed, and are tried until they succeed.
    owed: Vec<Write>,
    reports: VecDeque<Report>,
    last_failed: Option<Batch>,
    /// The last failure that the broker has heard of, and until when it stands.
    known_failure: Option<(Batch, Time)>,
    /// Up to where each queue has been read.
    read_below: BTreeMap<QueueId, u64>,
}

type Write = Box<dyn FnOnce(&mut Contents)>;

#[derive(Default)]
struct Job {
    batch: Option<Batch>,
    known_failure: Option<Batch>,
    /// Each with whether it fails with its batch.
    writes: Vec<(Write, bool)>,
    reads: Vec<(ReadId, Query)>,
}

enum Report {
    Batch(Batch, bool),
    Queue(ReadId, Vec<(u64, Row)>, Option<u64>),
    Retained(ReadId, Vec<(u64, Vec<u8>)>, Option<String>),
}

impl Disk {
    pub fn new(page_length: usize) -> Self {
        Self(Rc::new(RefCell::new(State { page_length, ..State::default() })))
    }

    pub fn set_full(&self, is_full: bool) {
        self.0.borrow_mut().is_full = is_full;
    }

    /// Says whether it has undone writes that the broker could not refuse.
    pub fn lose_power(&self) -> bool {
        !mem::take(&mut self.0.borrow_mut().running).owed.is_empty()
    }

    pub fn has_reports(&self) -> bool {
        !self.0.borrow().running.reports.is_empty()
    }

    /// Does all that waits in one transaction, and says whether there was anything.
    pub fn work(&self) -> bool {
        let State { synced, page_length, is_full, running } = &mut *self.0.borrow_mut();
        let mut jobs = mem::take(&mut running.jobs);
        if jobs.is_empty() && (running.owed.is_empty() || *is_full) {
            return false;
        }
        let earlier_failure = running.last_failed;
        for job in &mut jobs {
            // An event must not overtake one that has failed, and that its publisher sends again.
            let overtakes = earlier_failure > job.known_failure && job.writes.iter().any(|it| it.1);
            let has_failed = *is_full || overtakes;
            let kept = job.writes.drain(..).filter(|(_, fails)| !(has_failed && *fails));
            running.owed.extend(kept.map(|(write, _)| write));
            if let Some(batch) = job.batch {
                trace!("disk: {batch:?} {}", if has_failed { "fails" } else { "is synced" });
                running.last_failed = running.last_failed.max(is_full.then_some(batch));
                running.reports.push_back(Report::Batch(batch, !has_failed));
            }
        }
        if !*is_full {
            running.owed.drain(..).for_each(|write| write(synced));
        }
        for (id, query) in jobs.into_iter().flat_map(|job| job.reads) {
            let page = synced.page(id, &query, *page_length);
            if let (Query::Queue { queue, .. }, Report::Queue(_, rows, _)) = (query, &page)
                && let Some(((first, _), (last, _))) = rows.first().zip(rows.last())
                && running.read_below.insert(queue, last + 1) > Some(*first)
            {
                journal::reach(Feat::PagedOut);
            }
            running.reports.push_back(page);
        }
        true
    }
}

impl Contents {
    fn page(&self, id: ReadId, query: &Query, length: usize) -> Report {
        match query {
            Query::Queue { queue, from } => {
                let mut rest =
                    self.queues.get(queue).into_iter().flat_map(|it| it.rows.range(from..));
                let (mut rows, mut bytes) = (Vec::new(), 0);
                while rows.len() < length
                    && bytes < PAGE_BYTES
                    && let Some((number, row)) = rest.next()
                {
                    bytes += row.size;
                    rows.push((*number, row.clone()));
                }
                Report::Queue(id, rows, rest.next().map(|(number, _)| *number))
            }
            Query::Retained { filter, from } => {
                let mut rest = self.retained.range(from.clone()..);
                let page = rest.by_ref().take(length);
                let rows = page.filter(|(topic, _)| topics::matches(filter, topic));
                let rows = rows.map(|(_, row)| row.clone()).collect();
                Report::Retained(id, rows, rest.next().map(|(topic, _)| topic.clone()))
            }
            other => panic!("the simulated disk cannot read {other:?}"),
        }
    }
}

/// A change that holds none of the broker's memory.
fn encode(change: &Change) -> Write {
    match *change {
        Change::Append(queue, number, ref queued) => {
            let (wrapping, event) = (encode_wrapping(queued), encode_event(&queued.event.view()));
            let row = Row { size: queued.size(), wrapping, event };
            Box::new(move |all| {
                let queue = all.queues.entry(queue).or_default();
                assert!(number >= queue.next_number, "a queue's number is used twice");
                queue.next_number = number + 1;
                queue.rows.insert(number, row);
            })
        }
        Change::Remove(queue, number) => {
            Box::new(move |all| _ = all.queues.get_mut(&queue).map(|it| it.rows.remove(&number)))
        }
        Change::DeleteQueue(queue) => Box::new(move |all| _ = all.queues.remove(&queue)),
        Change::Retain(version, ref event) => {
            let (key, bytes) = (event.retained_key().to_string(), encode_event(&event.view()));
            Box::new(move |all| _ = all.retained.insert(key, (version, bytes)))
        }
        Change::ClearRetained(ref key) => {
            let key = key.clone();
            Box::new(move |all| _ = all.retained.remove(&*key))
        }
        Change::Put(ref record) | Change::Note(ref record) => {
            let Record { table, key, value } = record.clone();
            Box::new(move |all| _ = all.records.insert((table.0, key), value))
        }
        Change::Delete(table, ref key) | Change::Strike(table, ref key) => {
            let key = (table.0, key.clone());
            Box::new(move |all| _ = all.records.remove(&key))
        }
        Change::DeleteAll(table, ref prefix) => {
            let prefix = prefix.clone();
            Box::new(move |all| {
                let rest = all.records.range((table.0, prefix.clone())..).map(|(key, _)| key);
                let doomed =
                    rest.take_while(|(name, key)| *name == table.0 && key.starts_with(&prefix));
                Vec::from_iter(doomed.cloned()).iter().for_each(|key| _ = all.records.remove(key));
            })
        }
        ref other => panic!("the simulated disk cannot write {other:?}"),
    }
}

impl Store for Disk {
    fn open(&mut self) -> Result<Opened, StoreError> {
        let synced = &mut self.0.borrow_mut().synced;
        synced.starts += 1;
        Ok(Opened { is_persistent: true, owner: 0, generation: synced.starts })
    }

    fn recover(&mut self, table: TableName) -> Vec<Record> {
        let state = self.0.borrow();
        let own = state.synced.records.iter().filter(|((name, _), _)| *name == table.0);
        own.map(|((_, key), value)| Record { table, key: key.clone(), value: value.clone() })
            .collect()
    }

    fn recover_queue(&mut self, queue: QueueId) -> Extent {
        self.0.borrow().synced.queues.get(&queue).map_or_else(Extent::default, |queue| Extent {
            count: queue.rows.len() as u64,
            bytes: queue.rows.values().map(|row| row.size).sum(),
            next_number: queue.next_number,
        })
    }

    fn capacity(&self) -> u64 {
        1 << 30
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_health(&self, now: Time) -> Result<(), Refusal> {
        match self.0.borrow().running.known_failure {
            Some((_, until)) if now < until => Err(Refusal::limit(FULL)),
            _ => Ok(()),
        }
    }

    fn write(&mut self, change: Change) -> Written {
        let Running { job, batches, known_failure, .. } = &mut self.0.borrow_mut().running;
        uncounted(|| job.writes.push((encode(&change), change.fails_with_batch())));
        Written::With(*job.batch.get_or_insert_with(|| {
            job.known_failure = known_failure.map(|(batch, _)| batch);
            *batches += 1;
            Batch(*batches)
        }))
    }

    fn read(&mut self, id: ReadId, query: Query) {
        uncounted(|| self.0.borrow_mut().running.job.reads.push((id, query.clone())));
    }

    fn poll(&mut self, now: Time) -> Option<Completion> {
        let running = &mut self.0.borrow_mut().running;
        let report = running.reports.pop_front()?;
        let event = |bytes: &[u8]| decode_event(bytes, &mut Rc::default()).expect("it is whole");
        let completion = match report {
            Report::Batch(batch, true) => Completion::Batch(batch, Ok(())),
            Report::Batch(batch, false) => {
                journal::reach(Feat::BatchFailed);
                running.known_failure = Some((batch, now + REST_AFTER_FAILURE));
                Completion::Batch(batch, Err(StoreError::Full(FULL.to_owned())))
            }
            Report::Queue(id, ref rows, next) => {
                let decode = |row: &Row| decode_message(&row.wrapping, event(&row.event));
                let messages =
                    rows.iter().map(|(at, row)| (*at, decode(row).expect("it is whole")));
                Completion::Read(id, Ok(Page::Queue { messages: messages.collect(), next }))
            }
            Report::Retained(id, ref rows, ref next) => {
                let events = rows.iter().map(|(version, bytes)| (*version, event(bytes))).collect();
                Completion::Read(id, Ok(Page::Retained { events, next: next.clone() }))
            }
        };
        uncounted(|| drop(report));
        Some(completion)
    }

    fn end_turn(&mut self, _: Time) {
        let Running { job, jobs, .. } = &mut self.0.borrow_mut().running;
        if job.batch.is_some() || !job.reads.is_empty() {
            uncounted(|| jobs.push(mem::take(job)));
        }
    }
}
