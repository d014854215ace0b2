//! The store that keeps everything in memory, and so nothing over a restart.

mod retained;
mod usage;

use std::collections::VecDeque;
use std::task::Waker;

use foldhash::HashMap;

use self::retained::Retained;
use self::usage::Usage;
use crate::plugin::{Env, Feature};
use crate::storage::{
    Change, Completion, Page, Query, QueueId, ReadId, Store, StoreError, Written,
};
use crate::types::delivery::QueuedMessage;
use crate::types::event::Event;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Memory as Settings;
use crate::types::time::Time;

/// The most entries that one read looks at.
const PAGE: usize = 256;
/// The most events of deleted queues, and the most expired ones, that one turn frees.
const REMOVED_PER_TURN: usize = 8192;

type Queue = VecDeque<(u64, QueuedMessage)>;

/// A store whose writes are done at once.
pub struct Memory {
    capacity: u64,
    /// What has set that.
    bound: &'static str,
    usage: Usage,
    queues: HashMap<QueueId, Queue>,
    /// Queues whose events have yet to be freed, and how many have been in this turn.
    deleted: Vec<Queue>,
    freed: usize,
    retained: Retained,
    finished: VecDeque<Completion>,
    waker: Waker,
}

impl Feature<Settings> for Memory {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let (capacity, bound) = match env.memory.bytes / 4 {
            quarter if quarter < settings.max_size => (quarter, "a quarter of `limits.memory`"),
            _ => (settings.max_size, "`memory.max-size`"),
        };
        Ok(Self {
            capacity,
            bound,
            usage: Usage::default(),
            queues: HashMap::default(),
            deleted: Vec::new(),
            freed: 0,
            retained: Retained::default(),
            finished: VecDeque::new(),
            waker: Waker::noop().clone(),
        })
    }
}

impl Memory {
    fn remove_message(&mut self, queue: QueueId, number: u64) -> Option<QueuedMessage> {
        let messages = self.queues.get_mut(&queue)?;
        let position = match messages.front() {
            Some((first, _)) if *first == number => 0,
            _ => messages.binary_search_by_key(&number, |(number, _)| *number).ok()?,
        };
        let (_, queued) = messages.remove(position)?;
        if messages.capacity() > PAGE.max(4 * messages.len()) {
            messages.shrink_to(PAGE.max(2 * messages.len()));
        }
        Some(queued)
    }

    fn release(&mut self, queued: &QueuedMessage) {
        self.usage.remove(&queued.event);
        self.usage.bytes -= queued.options_size();
    }

    fn free_deleted(&mut self) {
        while self.freed < REMOVED_PER_TURN
            && let Some(queue) = self.deleted.last_mut()
        {
            match queue.pop_back() {
                Some((_, queued)) => self.release(&queued),
                None => drop(self.deleted.pop()),
            }
            self.freed += 1;
        }
    }

    fn queue_from(&self, queue: QueueId, from: u64) -> impl Iterator<Item = &(u64, QueuedMessage)> {
        let all = self.queues.get(&queue).into_iter();
        all.flat_map(move |all| all.range(all.partition_point(|(number, _)| *number < from)..))
    }

    fn page(&self, query: &Query) -> Result<Page, StoreError> {
        Ok(match *query {
            Query::Queue { queue, from } => {
                let mut rest = self.queue_from(queue, from);
                let messages = rest.by_ref().take(PAGE).cloned().collect();
                Page::Queue { messages, next: rest.next().map(|(number, _)| *number) }
            }
            Query::Sizes { queue, from } => {
                let page = self.queue_from(queue, from).take(PAGE);
                Page::Sizes(page.map(|(number, queued)| (*number, queued.size())).collect())
            }
            Query::Retained { ref filter, ref from } => self.retained.page(filter, from),
            #[cfg(any(feature = "_shared_store", feature = "disk"))]
            _ => return Err(query.unsupported()),
        })
    }

    fn refusal(&self, why: &str) -> Refusal {
        Refusal::limit(format!("{why}: {} is {} bytes", self.bound, self.capacity))
    }
}

impl Store for Memory {
    fn wake_with(&mut self, waker: &Waker) {
        self.waker.clone_from(waker);
    }

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn check_room(&self) -> Result<(), Refusal> {
        if self.usage.bytes < self.capacity {
            Ok(())
        } else {
            Err(self.refusal("the store is full"))
        }
    }

    fn check_room_to_retain(&self, event: &Event<'_>) -> Result<(), Refusal> {
        let (all, half) = (self.retained.bytes(), self.capacity / 2);
        if all < half || self.retained.has_place_for(event) {
            self.check_room()
        } else if self.retained.bytes_of(event.publisher()) >= half {
            Err(self.refusal("one client's retained messages may take half of the store"))
        } else if all >= half + half / 2 {
            Err(self.refusal("retained messages may take three quarters of the store"))
        } else {
            self.check_room()
        }
    }

    fn memory(&self) -> u64 {
        self.usage.bytes
    }

    fn write(&mut self, change: Change) -> Written {
        match change {
            Change::Append(queue, number, queued) => {
                self.usage.add(&queued.event);
                self.usage.bytes += queued.options_size();
                self.queues.entry(queue).or_default().push_back((number, queued));
            }
            Change::Remove(queue, number) => {
                if let Some(queued) = self.remove_message(queue, number) {
                    self.release(&queued);
                }
            }
            Change::RemoveBelow(queue, floor) => {
                while let Some(messages) = self.queues.get(&queue)
                    && let Some(&(first, _)) = messages.front().filter(|it| it.0 < floor)
                {
                    self.write(Change::Remove(queue, first));
                }
            }
            Change::DeleteQueue(queue) => {
                self.deleted.extend(self.queues.remove(&queue));
                self.free_deleted();
            }
            Change::Retain(version, event) => self.retained.insert(version, event, &mut self.usage),
            Change::ClearRetained(key) => self.retained.remove(&key, &mut self.usage),
            // Their features hold them in memory already.
            Change::Put(_) | Change::Note(_) => {}
            Change::Delete(..) | Change::Strike(..) | Change::DeleteAll(..) => {}
        }
        Written::Now
    }

    fn read(&mut self, id: ReadId, query: Query) {
        self.finished.push_back(Completion::Read(id, self.page(&query)));
    }

    fn poll(&mut self, _: Time) -> Option<Completion> {
        self.finished.pop_front()
    }

    fn end_turn(&mut self, now: Time) {
        self.free_deleted();
        self.freed = 0;
        self.retained.sweep(now, &mut self.usage);
        self.usage.shrink();
        if !self.deleted.is_empty() || self.retained.is_sweeping() {
            self.waker.wake_by_ref();
        }
    }
}
