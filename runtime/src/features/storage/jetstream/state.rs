//! What is on its way to JetStream and back, on the kernel's side.

use std::collections::VecDeque;
use std::mem;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::contents::Contents;
use super::history::Limits;
use super::journal::{Entry, JournalKey};
use super::retained;
use super::retention::Room;
use super::worker::{Job, Report};
use crate::features::nats;
use crate::features::nats::thread::Worker;
use crate::storage::{Batch, Completion, Page};

/// What the feature shares with its store, which the kernel owns.
#[derive(Default)]
pub(super) struct StoreState {
    /// How to reach the servers.
    pub nats: nats::Settings,
    /// The limits of the history, if one is kept.
    pub history: Option<Limits>,
    pub worker: Option<Worker<Job, Report>>,
    /// By the serial number of their session. Changes for any other go nowhere.
    pub journals: HashMap<u64, Contents>,
    pub serials: HashMap<JournalKey, u64>,
    /// The journal whose session is being restored.
    pub arriving: Option<u64>,
    pub changed: HashSet<u64>,
    pub job: Job,
    pub job_bytes: u64,
    pub batches: u64,
    /// The batches that have been handed over, with their bytes and since when.
    pub unwritten: VecDeque<(Batch, u64, Instant)>,
    pub room: Room,
    /// As they were last [reported](Report::Backlogs).
    pub backlogs: HashMap<String, u64>,
    /// Pages, each of which waits for the writes before it.
    pub pages: VecDeque<(Option<Batch>, Completion)>,
    pub written: Option<Batch>,
    /// The last batch that has [touched](Self::touch) a journal.
    pub touched: Option<Batch>,
    /// Reports that are not the kernel's.
    pub news: VecDeque<Report>,
    /// Whether one of those is a loss, which must be dealt with before its batch is answered.
    pub has_lost: bool,
}

impl StoreState {
    pub fn batch(&mut self) -> Batch {
        *self.job.batch.get_or_insert_with(|| {
            self.batches += 1;
            Batch(self.batches)
        })
    }

    pub fn insert_journal(&mut self, contents: Contents) {
        self.serials.insert(contents.journal_key.clone(), contents.serial);
        self.journals.insert(contents.serial, contents);
    }

    /// Writes to a journal, if it is here, to learn whether another broker has taken it.
    pub fn touch(&mut self, journal_key: &JournalKey) {
        let serial = self.serials.get(journal_key);
        let Some(contents) = serial.and_then(|it| self.journals.get_mut(it)) else { return };
        contents.is_touched = true;
        self.changed.insert(contents.serial);
        self.touched = Some(self.batch());
    }

    /// Stops holding a journal, and leaves it as it is on the servers.
    pub fn forget(&mut self, serial: u64) -> Option<Contents> {
        let contents = self.journals.remove(&serial)?;
        self.serials.remove(&contents.journal_key);
        Some(contents)
    }

    /// Writes what is left of a journal, and stops holding it.
    pub fn release(&mut self, serial: u64) {
        let Some(mut contents) = self.forget(serial) else { return };
        if let Some(entry) = contents.take_entry() {
            self.batch();
            self.job.entries.push((contents.journal_key, serial, entry));
        }
    }

    /// Removes a journal from the servers. Its contents can be read until it is forgotten.
    pub fn erase(&mut self, serial: u64) {
        let Some(contents) = self.journals.get(&serial) else { return };
        if let Some((journal_key, _)) = self.serials.remove_entry(&contents.journal_key) {
            self.changed.remove(&serial);
            self.batch();
            self.job.entries.push((journal_key, serial, Entry::End));
        }
    }

    /// Removes a journal from the servers and from memory.
    pub fn remove(&mut self, serial: u64) {
        self.erase(serial);
        self.forget(serial);
    }

    pub fn hand_over(&mut self) {
        for serial in self.changed.drain() {
            let entry = self
                .journals
                .get_mut(&serial)
                .and_then(|it| Some((it.take_entry()?, it.journal_key.clone())));
            self.job.entries.extend(entry.map(|(entry, journal_key)| (journal_key, serial, entry)));
        }
        let bytes = mem::take(&mut self.job_bytes);
        self.unwritten.extend(self.job.batch.map(|batch| (batch, bytes, Instant::now())));
        let Job { batch, tasks, permits, .. } = &self.job;
        let is_empty = batch.is_none() && tasks.is_empty() && permits.is_empty();
        if let Some(worker) = self.worker.as_ref().filter(|_| !is_empty) {
            worker.order(mem::take(&mut self.job));
        }
    }

    /// The bytes of events that have yet to be written.
    pub fn unwritten_bytes(&self) -> u64 {
        self.unwritten.iter().map(|(_, bytes, _)| bytes).sum::<u64>() + self.job_bytes
    }

    /// About how many bytes it holds.
    pub fn memory(&self) -> u64 {
        self.journals.values().map(Contents::memory).sum::<usize>() as u64 + self.unwritten_bytes()
    }

    pub fn poll(&mut self) -> Option<Completion> {
        while !self.has_lost {
            if self.pages.front().is_some_and(|(batch, _)| *batch <= self.written) {
                return self.pages.pop_front().map(|(_, page)| page);
            }
            match self.worker.as_ref()?.reports.try_recv().ok()? {
                Report::Batch(batch, result) => {
                    self.unwritten.retain(|(other, ..)| *other > batch);
                    self.written = Some(batch);
                    return Some(Completion::Batch(batch, result));
                }
                Report::Retained(id, rows) => {
                    return Some(Completion::Read(id, rows.map(retained::decode)));
                }
                Report::History(id, page) => {
                    return Some(Completion::Read(id, page.map(|it| Page::History(it.decode()))));
                }
                Report::Room(room) => self.room = room,
                Report::Backlogs(backlogs) => self.backlogs = backlogs,
                other => {
                    self.has_lost = matches!(other, Report::Lost(_));
                    self.news.push_back(other);
                }
            }
        }
        None
    }
}
