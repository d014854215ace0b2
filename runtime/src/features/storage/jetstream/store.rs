//! The store as the kernel sees it. This side only encodes and hands over.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::api::damage;
use super::contents::{Contents, owner_of};
use super::history::Limits;
use super::journal::JournalKey;
use super::state::StoreState;
use super::takeover::{Claimant, Claimed};
use super::worker::{self, Report, Setup, Task};
use super::{Settings, streams};
use crate::features::common::foreign::random_id;
use crate::features::memory::{self, Memory};
use crate::features::nats;
use crate::features::nats::thread::Worker;
use crate::plugin::{Env, Feature};
use crate::storage::record::encode_event;
use crate::storage::{
    Change, Completion, Extent, Opened, Page, Query, QueueId, ReadId, Record, Store, StoreError,
    TableName, Written,
};
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;
use crate::types::topics;

/// What is appended to this goes to the log. No session has this serial number.
pub(super) const LOG: QueueId = QueueId(0);
/// Publishes are refused while so much waits to be written, or anything has for so long.
const MAX_UNWRITTEN: u64 = 256 << 20;
const MAX_DELAY: Duration = Duration::from_secs(15);
/// For the retained events on topics under `$`, which are each broker's own.
const MAX_LOCAL_RETAINED: u64 = 64 << 20;
const MAX_CAPACITY: u64 = 256 << 20;

/// A store that outlives the broker, and that others share.
pub struct JetstreamStore {
    settings: Settings,
    pub(super) state: Rc<RefCell<StoreState>>,
    local_retained: Memory,
    memory_limit: u64,
    clock_lead: i64,
    now: Time,
}

impl JetstreamStore {
    /// It connects when it is [opened](Store::open).
    pub fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let memory_limit = env.memory.bytes;
        let local_retained =
            memory::Settings { max_size: MAX_LOCAL_RETAINED.min(memory_limit / 16) };
        Ok(Self {
            settings: settings.clone(),
            state: Rc::default(),
            local_retained: Memory::new(&local_retained, env)?,
            memory_limit,
            clock_lead: 0,
            now: Time::default(),
        })
    }

    /// For tests of the store alone: says how to reach the servers.
    pub fn set_servers(&mut self, nats: &nats::Settings) {
        self.state.borrow_mut().nats.clone_from(nats);
    }

    /// For tests of the store alone: has it keep a history within these limits once it is open.
    pub fn keep_history(&mut self, max_age: Duration, max_size: u64) {
        self.state.borrow_mut().history = Some(Limits { max_age, max_size });
    }

    /// For tests of the store alone: takes over the mailbox session `name`, and says whether there is one.
    /// It blocks.
    pub fn take_mailbox(&mut self, name: &str) -> Result<bool, StoreError> {
        let mut state = self.state.borrow_mut();
        state.job.tasks.push(Task::Claim(JournalKey::mailbox(name), Claimant::Client(Vec::new())));
        state.hand_over();
        let mut reports = state.worker.iter().flat_map(|worker| &worker.reports);
        let claimed = reports.find_map(|report| match report {
            Report::Claimed(journal_key, claimed) => Some((journal_key, claimed)),
            _ => None,
        });
        let (journal_key, claimed) = claimed.ok_or_else(damage)?;
        let Claimed::Journal { entries, .. } = claimed? else { return Ok(false) };
        let contents = Contents::read(journal_key, &entries).ok_or_else(damage)?;
        state.arriving = Some(contents.serial);
        state.insert_journal(contents);
        Ok(true)
    }
}

impl Store for JetstreamStore {
    fn is_shared(&self) -> bool {
        true
    }

    fn name_mailbox(&mut self, serial: u64, name: &str) {
        self.state.borrow_mut().insert_journal(Contents::new(JournalKey::mailbox(name), serial));
    }

    fn open(&mut self) -> Result<Opened, StoreError> {
        let (nats, settings) = (self.state.borrow().nats.clone(), self.settings.clone());
        let (history, scan_budget) = (self.state.borrow().history, self.memory_limit / 16);
        let started = random_id().and_then(|broker| {
            Worker::start("jetstream", async move |it| {
                worker::run(Setup { nats, settings, history, broker, scan_budget }, it).await
            })
        });
        let (worker, (opened, clock_lead)) =
            started.map_err(|error| StoreError::Failed(error.0))?;
        self.state.borrow_mut().worker = Some(worker);
        self.clock_lead = clock_lead;
        Ok(opened)
    }

    fn clock_lead(&self) -> i64 {
        self.clock_lead
    }

    fn wake_with(&mut self, waker: &Waker) {
        self.state.borrow().worker.iter().for_each(|it| _ = it.waker.get_or_init(|| waker.clone()));
    }

    fn recover(&mut self, table: TableName) -> Vec<Record> {
        let state = self.state.borrow();
        state
            .arriving
            .and_then(|it| state.journals.get(&it))
            .map_or(Vec::new(), |it| it.records(table))
    }

    fn recover_queue(&mut self, queue: QueueId) -> Extent {
        self.state.borrow().journals.get(&queue.0).map(Contents::extent).unwrap_or_default()
    }

    /// What a session has been fed is in memory too. The rest of its backlog stays in the log.
    fn capacity(&self) -> u64 {
        MAX_CAPACITY.min(self.memory_limit / 4)
    }

    fn check_room(&self) -> Result<(), Refusal> {
        self.local_retained
            .check_room()
            .map_err(|_| Refusal::limit("too much is retained on topics under `$`"))
    }

    fn check_health(&self, _: Time) -> Result<(), Refusal> {
        let (state, most) = (self.state.borrow(), MAX_UNWRITTEN.min(self.memory_limit / 8));
        if state.unwritten.front().is_some_and(|(.., since)| since.elapsed() > MAX_DELAY) {
            Err(Refusal::failed("JetStream has taken no write for 15 seconds"))
        } else if state.unwritten.len() > 1 && state.unwritten_bytes() > most {
            Err(Refusal::limit(format!("JetStream is {} MiB behind", most >> 20)))
        } else {
            Ok(())
        }
    }

    fn write(&mut self, change: Change) -> Written {
        let state = &mut *self.state.borrow_mut();
        match &change {
            Change::Retain(_, event) if topics::is_system(event.topic()) => {
                return self.local_retained.write(change);
            }
            Change::ClearRetained(topic) if topics::is_system(topic) => {
                return self.local_retained.write(change);
            }
            Change::Retain(version, event) => {
                state.job_bytes += event.size();
                state.job.retained.insert(
                    event.topic().to_owned(),
                    Some((*version, encode_event(&event.view()))),
                );
            }
            Change::ClearRetained(topic) => _ = state.job.retained.insert(topic.to_string(), None),
            Change::Append(LOG, _, queued) => {
                state.job_bytes += queued.size();
                let event = queued.event.view();
                state.job.log.push((streams::in_log(event.topic()), encode_event(&event).into()));
            }
            Change::Append(QueueId::HISTORY, _, queued) => {
                let event = queued.event.view();
                if state.history.is_none() || topics::is_system(event.topic()) {
                    return Written::Now;
                }
                state.job_bytes += queued.size();
                let subject = streams::in_history(event.topic());
                state.job.history.push((subject, encode_event(&event).into()));
            }
            _ => {
                let contents = owner_of(&change).and_then(|serial| state.journals.get_mut(&serial));
                let Some(contents) = contents else { return Written::Now };
                if !contents.is_frozen {
                    contents.change(&change);
                    state.changed.insert(contents.serial);
                }
            }
        }
        Written::With(state.batch())
    }

    fn read(&mut self, id: ReadId, query: Query) {
        let state = &mut *self.state.borrow_mut();
        match query {
            Query::Retained { ref filter, .. } if topics::is_system(filter) => {
                self.local_retained.read(id, query)
            }
            Query::Retained { filter, from } => {
                state.job.tasks.push(Task::ReadRetained { id, filter, from, now: self.now })
            }
            Query::Queue { queue, from } => {
                let empty = Page::Queue { messages: Vec::new(), next: None };
                let page = state
                    .journals
                    .get(&queue.0)
                    .map_or(Some(empty), |contents| contents.page(from));
                let newest = state.job.batch.or(state.unwritten.back().map(|(batch, ..)| *batch));
                state.pages.push_back((newest, Completion::Read(id, page.ok_or_else(damage))));
            }
            Query::History { filter, from, may_wait } if state.history.is_some() => {
                state.job.tasks.push(Task::ReadHistory { id, filter, from, may_wait })
            }
            _ => state.pages.push_back((None, Completion::Read(id, Err(query.unsupported())))),
        }
    }

    fn poll(&mut self, now: Time) -> Option<Completion> {
        self.now = now;
        self.local_retained.poll(now).or_else(|| self.state.borrow_mut().poll())
    }

    fn end_turn(&mut self, now: Time) {
        self.now = now;
        self.local_retained.end_turn(now);
        self.state.borrow_mut().hand_over();
    }
}

/// Gives what is left a little time to be written.
impl Drop for JetstreamStore {
    fn drop(&mut self) {
        let mut state = self.state.borrow_mut();
        state.hand_over();
        state.worker = None;
    }
}
