//! The store as the kernel sees it. This side only encodes and hands over.

use std::task::Waker;
use std::time::Duration;

use super::api::damage;
use super::folder::{Folder, owner_of};
use super::journal::{Claimant, Claimed, Tenant};
use super::vault::{SharedVault, Vault};
use super::worker::{self, Errand, Report};
use super::{Settings, streams};
use crate::features::common::foreign::random_id;
use crate::features::memory::{self, Memory};
use crate::features::nats;
use crate::features::nats::thread::Worker;
use crate::plugin::derive::Services;
use crate::plugin::{Change, Completion, Extent, Opened, Page, Query, QueueId, ReadId};
use crate::plugin::{Record, Store, StoreError, TableName, Written};
use crate::storage::record::encode_event;
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::topics;

/// What is appended to this goes to the log. No session has this serial number.
pub(super) const LOG: QueueId = QueueId(0);
/// Publishes are refused while so much waits to be written, or anything has for so long.
const MAX_UNWRITTEN: u64 = 256 << 20;
const MAX_DELAY: Duration = Duration::from_secs(15);
/// For the retained events on topics under `$`, which are each broker's own.
const OWN_SHELF: memory::Settings = memory::Settings { max_size: 64 << 20 };

/// A store that outlives the broker, and that others share.
pub struct Jetstream {
    settings: (nats::Settings, Settings),
    vault: SharedVault,
    own_shelf: Memory,
    clock_lead: i64,
    now: Time,
}

impl Jetstream {
    /// It connects when it is [opened](Store::open).
    pub fn new(settings: &Settings, nats: &nats::Settings, services: &Services) -> Self {
        let (settings, own_shelf) = ((nats.clone(), settings.clone()), Memory::new(&OWN_SHELF));
        Self {
            settings,
            vault: SharedVault(services.place()),
            own_shelf,
            clock_lead: 0,
            now: Time::default(),
        }
    }

    /// For tests of the store alone: takes over the keeper `name`, and says whether there is one.
    /// It blocks.
    pub fn take_keeper(&mut self, name: &str) -> Result<bool, StoreError> {
        let mut vault = self.vault.enter();
        vault.job.errands.push(Errand::Claim(Tenant::keeper(name), Claimant::Client(Vec::new())));
        vault.hand_over();
        let mut reports = vault.worker.iter().flat_map(|worker| &worker.reports);
        let claimed = reports.find_map(|report| match report {
            Report::Claimed(tenant, claimed) => Some((tenant, claimed)),
            _ => None,
        });
        let (tenant, claimed) = claimed.ok_or_else(damage)?;
        let Claimed::Journal(changes) = claimed? else { return Ok(false) };
        let folder = Folder::read(tenant, &changes).ok_or_else(damage)?;
        vault.arriving = Some(folder.serial);
        vault.lodge(folder);
        Ok(true)
    }
}

impl Store for Jetstream {
    fn is_shared() -> bool {
        true
    }

    fn name_keeper(&mut self, serial: u64, name: &str) {
        self.vault.enter().lodge(Folder::new(Tenant::keeper(name), serial));
    }

    fn open(&mut self) -> Result<Opened, StoreError> {
        let (nats, settings) = self.settings.clone();
        let started = random_id().and_then(|broker| {
            Worker::start("jetstream", async move |it| {
                worker::run((nats, settings, broker), it).await
            })
        });
        let (worker, (opened, clock_lead)) =
            started.map_err(|error| StoreError::Failed(error.0))?;
        self.vault.enter().worker = Some(worker);
        self.clock_lead = clock_lead;
        Ok(opened)
    }

    fn clock_lead(&self) -> i64 {
        self.clock_lead
    }

    fn wake_with(&mut self, waker: &Waker) {
        self.vault.enter().worker.iter().for_each(|it| _ = it.waker.get_or_init(|| waker.clone()));
    }

    fn recover(&mut self, table: TableName) -> Vec<Record> {
        let vault = self.vault.enter();
        vault
            .arriving
            .and_then(|it| vault.folders.get(&it))
            .map_or(Vec::new(), |it| it.records(table))
    }

    fn recover_queue(&mut self, queue: QueueId) -> Extent {
        self.vault.enter().folders.get(&queue.0).map(Folder::extent).unwrap_or_default()
    }

    /// What a session has been fed is in memory too. The rest of its backlog stays in the log.
    fn capacity(&self) -> u64 {
        256 << 20
    }

    fn check_room(&self) -> Result<(), Refusal> {
        self.own_shelf
            .check_room()
            .map_err(|_| Refusal::limit("64 MiB are retained on topics under `$`"))
    }

    fn check_health(&self, _: Time) -> Result<(), Refusal> {
        let Vault { unwritten, job_bytes, .. } = &*self.vault.enter();
        if unwritten.front().is_some_and(|(.., since)| since.elapsed() > MAX_DELAY) {
            Err(Refusal::failed("JetStream has taken no write for 15 seconds"))
        } else if unwritten.len() > 1
            && unwritten.iter().map(|it| it.1).sum::<u64>() + job_bytes > MAX_UNWRITTEN
        {
            Err(Refusal::limit("JetStream is 256 MiB behind"))
        } else {
            Ok(())
        }
    }

    fn write(&mut self, change: Change) -> Written {
        let vault = &mut *self.vault.enter();
        match &change {
            Change::Shelve(_, event) if topics::is_system(event.topic()) => {
                return self.own_shelf.write(change);
            }
            Change::Unshelve(topic) if topics::is_system(topic) => {
                return self.own_shelf.write(change);
            }
            Change::Shelve(version, event) => {
                vault.job_bytes += event.size();
                vault.job.shelf.insert(
                    event.topic().to_owned(),
                    Some((*version, encode_event(&event.view()))),
                );
            }
            Change::Unshelve(topic) => _ = vault.job.shelf.insert(topic.to_string(), None),
            Change::Append(LOG, _, parcel) => {
                vault.job_bytes += parcel.size();
                let event = parcel.event.view();
                vault.job.log.push((streams::in_log(event.topic()), encode_event(&event).into()));
            }
            _ => {
                let folder = owner_of(&change).and_then(|serial| vault.folders.get_mut(&serial));
                let Some(folder) = folder else { return Written::Now };
                folder.change(&change);
                vault.changed.insert(folder.serial);
            }
        }
        Written::With(vault.batch())
    }

    fn read(&mut self, id: ReadId, query: Query) {
        let vault = &mut *self.vault.enter();
        match query {
            Query::Shelf { ref filter, .. } if topics::is_system(filter) => {
                self.own_shelf.read(id, query)
            }
            Query::Shelf { filter, from } => {
                vault.job.errands.push(Errand::ReadShelf { id, filter, from, now: self.now })
            }
            Query::Queue { queue, from } => {
                let empty = Page::Queue { parcels: Vec::new(), next: None };
                let page =
                    vault.folders.get(&queue.0).map_or(Some(empty), |folder| folder.page(from));
                let newest = vault.job.batch.or(vault.unwritten.back().map(|(batch, ..)| *batch));
                vault.pages.push_back((newest, Completion::Read(id, page.ok_or_else(damage))));
            }
        }
    }

    fn poll(&mut self, now: Time) -> Option<Completion> {
        self.now = now;
        self.own_shelf.poll(now).or_else(|| self.vault.enter().poll())
    }

    fn end_turn(&mut self, now: Time) {
        self.now = now;
        self.own_shelf.end_turn(now);
        self.vault.enter().hand_over();
    }
}

/// Gives what is left a little time to be written.
impl Drop for Jetstream {
    fn drop(&mut self) {
        let mut vault = self.vault.enter();
        vault.hand_over();
        vault.worker = None;
    }
}
