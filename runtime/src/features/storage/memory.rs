//! The store that keeps everything in memory, and so nothing over a restart.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;

use crate::plugin::{Env, Feature};
use crate::storage::{Change, Completion, Page, Query, QueueId, ReadId, Store, Written};
use crate::types::delivery::QueuedMessage;
use crate::types::event::SharedEvent;
use crate::types::refusal::{Cause, Refusal, StartError};
pub use crate::types::settings::Memory as Settings;
use crate::types::time::{Time, earliest};
use crate::types::topics;

/// The most entries that one read looks at.
const PAGE: usize = 256;
/// What an event and a reference to it take, roughly, beyond the event's own bytes.
const EVENT_OVERHEAD: u64 = 160;
const REFERENCE_OVERHEAD: u64 = 48;
/// The retained store is searched for expired events no more often than this.
const SWEEP_EVERY: Duration = Duration::from_secs(10);

/// A store whose writes are done at once.
pub struct Memory {
    max_size: u64,
    usage: Usage,
    queues: HashMap<QueueId, VecDeque<(u64, QueuedMessage)>>,
    retained: BTreeMap<CompactString, (u64, SharedEvent)>,
    /// No event in the retained store expires before this.
    first_expiry: Option<Time>,
    next_sweep: Time,
    finished: VecDeque<Completion>,
}

/// Counts an event once, however many queues hold it.
#[derive(Default)]
struct Usage {
    bytes: u64,
    references: HashMap<usize, u32>,
}

impl Usage {
    fn add(&mut self, event: &SharedEvent) {
        let references = self.references.entry(event.address()).or_default();
        self.bytes += Self::cost(event, *references);
        *references += 1;
    }

    fn remove(&mut self, event: &SharedEvent) {
        let others = self.references.remove(&event.address()).map_or(0, |all| all - 1);
        self.bytes -= Self::cost(event, others);
        if others > 0 {
            self.references.insert(event.address(), others);
        }
    }

    fn cost(event: &SharedEvent, other_references: u32) -> u64 {
        REFERENCE_OVERHEAD + if other_references == 0 { EVENT_OVERHEAD + event.size() } else { 0 }
    }
}

impl Feature<Settings> for Memory {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            max_size: settings.max_size,
            usage: Usage::default(),
            queues: HashMap::default(),
            retained: BTreeMap::new(),
            first_expiry: None,
            next_sweep: Time::default(),
            finished: VecDeque::new(),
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
        if messages.is_empty() {
            messages.shrink_to(PAGE);
        }
        Some(queued)
    }

    fn queue_page(&self, queue: QueueId, from: u64) -> Page {
        let all = self.queues.get(&queue).into_iter();
        let mut rest = all.flat_map(|all| all.range(all.partition_point(|(n, _)| *n < from)..));
        let messages = rest.by_ref().take(PAGE).cloned().collect();
        Page::Queue { messages, next: rest.next().map(|(number, _)| *number) }
    }

    fn retained_page(&self, filter: &str, from: &str) -> Page {
        let seek =
            |from: &str| self.retained.range::<str, _>((Bound::Included(from), Bound::Unbounded));
        let mut events = Vec::new();
        let mut rest = seek(from);
        let (mut steps, mut last) = (0, "");
        while let Some((key, entry)) = rest.next() {
            let topic = topics::in_key(key);
            if steps >= PAGE && topic != last {
                return Page::Retained { events, next: Some(topic.to_owned()) };
            }
            (steps, last) = (steps + 1, topic);
            if topics::matches(filter, topic) {
                events.push(entry.clone());
            } else {
                let Some(ahead) = topics::seek_past(filter, topic) else { break };
                rest = seek(&ahead);
            }
        }
        Page::Retained { events, next: None }
    }
}

impl Store for Memory {
    fn capacity(&self) -> u64 {
        self.max_size
    }

    fn check_room(&self) -> Result<(), Refusal> {
        if self.usage.bytes < self.max_size {
            return Ok(());
        }
        let message = format!("the store is full: `memory.max-size` is {} bytes", self.max_size);
        Err(Refusal::new(Cause::Limit, message))
    }

    fn write(&mut self, change: Change) -> Written {
        let removed = match change {
            Change::Append(queue, number, queued) => {
                self.usage.add(&queued.event);
                self.usage.bytes += queued.options_size();
                self.queues.entry(queue).or_default().push_back((number, queued));
                None
            }
            Change::Remove(queue, number) => self.remove_message(queue, number).map(|queued| {
                self.usage.bytes -= queued.options_size();
                queued.event
            }),
            Change::DeleteQueue(queue) => {
                for (_, queued) in self.queues.remove(&queue).unwrap_or_default() {
                    self.usage.remove(&queued.event);
                    self.usage.bytes -= queued.options_size();
                }
                None
            }
            Change::Retain(version, event) => {
                self.usage.add(&event);
                self.first_expiry = earliest(self.first_expiry, event.envelope().expires);
                self.retained
                    .insert(event.retained_key().into(), (version, event))
                    .map(|(_, old)| old)
            }
            // Their features hold them in memory already.
            Change::Put(_) | Change::Note(_) => None,
            Change::Delete(..) | Change::Strike(..) | Change::DeleteAll(..) => None,
            Change::ClearRetained(topic) => self.retained.remove(&*topic).map(|(_, old)| old),
        };
        if let Some(event) = removed {
            self.usage.remove(&event);
        }
        Written::Now
    }

    fn read(&mut self, id: ReadId, query: Query) {
        let page = match query {
            Query::Queue { queue, from } => self.queue_page(queue, from),
            Query::Retained { filter, from } => self.retained_page(&filter, &from),
        };
        self.finished.push_back(Completion::Read(id, Ok(page)));
    }

    fn poll(&mut self, _: Time) -> Option<Completion> {
        self.finished.pop_front()
    }

    fn end_turn(&mut self, now: Time) {
        if now < self.next_sweep || self.first_expiry.take_if(|first| *first < now).is_none() {
            return;
        }
        self.next_sweep = now + SWEEP_EVERY;
        let before = self.retained.len();
        self.retained.retain(|_, (_, event)| {
            let has_expired = event.envelope().has_expired(now);
            if has_expired {
                self.usage.remove(event);
            } else {
                self.first_expiry = earliest(self.first_expiry, event.envelope().expires);
            }
            !has_expired
        });
        if self.retained.len() < before {
            log::info!("{} retained messages expired", before - self.retained.len());
        }
    }
}
