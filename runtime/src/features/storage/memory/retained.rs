//! The retained store: its pages, each publisher's share of it, and the search for expired events.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Bound::{Included, Unbounded};
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;

use super::usage::{self, Usage};
use super::{PAGE, REMOVED_PER_TURN};
use crate::storage::Page;
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::time::{Time, earliest};
use crate::types::topics;

/// It is searched for expired events no more often than this.
const SWEEP_EVERY: Duration = Duration::from_secs(10);
/// What an entry takes in a half-empty node of the tree, beyond a reference in a queue.
const ENTRY_OVERHEAD: u64 = 32;

#[derive(Default)]
pub(super) struct Retained {
    events: BTreeMap<CompactString, (u64, SharedEvent)>,
    bytes: u64,
    /// By the hash of the client id.
    bytes_by_publisher: HashMap<u64, u64>,
    /// No event expires before this, but for those that a sweep has yet to come to.
    first_expiry: Option<Time>,
    next_sweep: Time,
    sweep: Option<Sweep>,
}

/// A search for expired events that is under way.
#[derive(Default)]
struct Sweep {
    from: CompactString,
    expired: usize,
}

impl Retained {
    /// What all retained events take.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// What those of one client take.
    pub fn bytes_of(&self, publisher: &Identity) -> u64 {
        self.bytes_by_publisher.get(&self.hash_of(publisher)).copied().unwrap_or(0)
    }

    /// Whether `event` would take the place of one that is at least as large.
    pub fn has_place_for(&self, event: &Event<'_>) -> bool {
        let old = self.events.get(&*event.share().retained_key());
        old.is_some_and(|(_, old)| old.size() >= event.size())
    }

    pub fn insert(&mut self, version: u64, event: SharedEvent, usage: &mut Usage) {
        let (key, publisher) = (event.retained_key(), self.hash_of(event.view().publisher()));
        let (own, all) = cost(&key, &event);
        usage.add(&event);
        usage.bytes += own;
        self.bytes += all;
        *self.bytes_by_publisher.entry(publisher).or_default() += all;
        self.first_expiry = earliest(self.first_expiry, event.envelope().expires);
        if let Some((_, old)) = self.events.insert(key.into(), (version, event)) {
            self.release(&old, usage);
        }
    }

    pub fn remove(&mut self, key: &str, usage: &mut Usage) {
        if let Some((_, old)) = self.events.remove(key) {
            self.release(&old, usage);
        }
    }

    pub fn page(&self, filter: &str, from: &str) -> Page {
        let seek = |from: &str| self.events.range::<str, _>((Included(from), Unbounded));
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

    pub fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    /// Does one turn's part of removing expired events.
    pub fn sweep(&mut self, now: Time, usage: &mut Usage) {
        let Some(Sweep { from, expired }) = self.sweep.take().or_else(|| self.begin_sweep(now))
        else {
            return;
        };
        let mut rest = self.events.range(from..);
        let mut keys = Vec::new();
        for (key, (_, event)) in rest.by_ref().take(REMOVED_PER_TURN) {
            if event.envelope().has_expired(now) {
                keys.push(key.clone());
            } else {
                self.first_expiry = earliest(self.first_expiry, event.envelope().expires);
            }
        }
        let expired = expired + keys.len();
        self.sweep = rest.next().map(|(key, _)| Sweep { from: key.clone(), expired });
        keys.iter().for_each(|key| self.remove(key, usage));
        if self.sweep.is_none() && expired > 0 {
            log::info!("{expired} retained messages expired");
        }
    }

    fn begin_sweep(&mut self, now: Time) -> Option<Sweep> {
        self.first_expiry.take_if(|first| *first < now && self.next_sweep <= now)?;
        self.next_sweep = now + SWEEP_EVERY;
        Some(Sweep::default())
    }

    fn release(&mut self, event: &SharedEvent, usage: &mut Usage) {
        let (own, all) = cost(&event.retained_key(), event);
        usage.remove(event);
        usage.bytes -= own;
        self.bytes -= all;
        let publisher = self.hash_of(event.view().publisher());
        if let Some(bytes) = self.bytes_by_publisher.remove(&publisher).filter(|it| *it > all) {
            self.bytes_by_publisher.insert(publisher, bytes - all);
        }
    }

    fn hash_of(&self, publisher: &Identity) -> u64 {
        self.bytes_by_publisher.hasher().hash_one(publisher.client())
    }
}

/// What an entry takes: by itself, and with its event.
fn cost(key: &str, event: &SharedEvent) -> (u64, u64) {
    let own = ENTRY_OVERHEAD + key.len() as u64;
    (own, own + usage::cost(event, 0))
}
