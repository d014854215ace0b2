//! The histories of accounts: how they grow and are trimmed. Their events stay in the store.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::Settings;
use crate::plugin::Context;
use crate::storage::{Batch, Change, Extent, Page, Query, QueueId, ReadId, StoreError, Written};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Event, QoS};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// An event's number is its time, and below that so many bits to tell those of one millisecond
/// apart. So the store finds a time as it finds a number.
const COUNTER_BITS: u32 = 20;
/// A full history drops an event for each that comes, so it says so only now and then.
const LOG_EVERY: Duration = Duration::from_secs(60);
/// Trimming reads the store, and can fall behind. Publishes are refused once it has by this much.
const MAX_EXCESS: Amount = Amount { count: 100_000, bytes: 64 << 20 };

/// What a store in memory spends on an event beyond its bytes, roughly.
const OVERHEAD: u64 = 208;

/// The lowest number of an event that comes at this time or later.
pub(super) fn first_number_at(unix_millis: u64) -> u64 {
    unix_millis.saturating_mul(1 << COUNTER_BITS)
}

pub(super) fn unix_millis_of(number: u64) -> u64 {
    number >> COUNTER_BITS
}

#[derive(Clone, Copy, Default)]
struct Amount {
    count: u64,
    bytes: u64,
}

struct History {
    account: Box<str>,
    /// Only what is safe counts, so that a write which fails pushes nothing out.
    held: Amount,
    next_number: u64,
    /// The numbers and sizes of its first events, at most a page of them.
    oldest: VecDeque<(u64, u64)>,
    /// The lowest number that may be in the store and not in `oldest`.
    unlisted: u64,
    is_listing: bool,
    /// Since the broker started.
    dropped: u64,
    next_log: Time,
}

pub(super) struct Histories {
    limit: Amount,
    by_queue: HashMap<QueueId, History>,
    /// The sizes of events that are not yet safe, in the order of their batches.
    appends: VecDeque<(Batch, QueueId, u64)>,
    listings: HashMap<ReadId, QueueId>,
}

impl History {
    /// The newest event stays, however large it is.
    fn exceeds(&self, limit: Amount) -> bool {
        self.held.count > limit.count || (self.held.count > 1 && self.held.bytes > limit.bytes)
    }

    /// Whether it is over its limit, or takes over a quarter of a store in memory.
    fn needs_trimming(&self, limit: Amount, cx: &Context<'_>) -> bool {
        let Amount { count, bytes } = self.held;
        let is_crowding =
            !cx.store_is_persistent() && bytes + count * OVERHEAD > cx.store_capacity() / 4;
        self.exceeds(limit) || is_crowding && count > 1
    }

    fn count_dropped(&mut self, count: u64, cx: &mut Context<'_>) {
        self.dropped += count;
        cx.counters.count_drops("a source's history was full", count);
        if cx.now() >= self.next_log {
            self.next_log = cx.now() + LOG_EVERY;
            let Self { account, dropped, .. } = self;
            log::info!(
                "account {account:?}: its history is full; dropped the {dropped} oldest so far"
            );
        }
    }
}

impl Histories {
    pub fn new(settings: &Settings) -> Self {
        Self {
            limit: Amount { count: settings.history_length as u64, bytes: settings.history_size },
            by_queue: HashMap::default(),
            appends: VecDeque::new(),
            listings: HashMap::default(),
        }
    }

    /// Begins an account's history, or takes it up after a restart, unless it is open already.
    pub fn open(&mut self, queue: QueueId, account: &str, cx: &mut Context<'_>) {
        self.by_queue.entry(queue).or_insert_with(|| {
            let Extent { count, bytes, next_number } = cx.recover_queue(queue);
            History {
                account: account.into(),
                held: Amount { count, bytes },
                next_number,
                oldest: VecDeque::new(),
                unlisted: 0,
                is_listing: false,
                dropped: 0,
                next_log: Time::default(),
            }
        });
        self.trim(queue, cx);
    }

    /// Forgets the history of an account that has been unregistered.
    pub fn close(&mut self, queue: QueueId) {
        if let Some(History { account, held, .. }) = self.by_queue.remove(&queue) {
            log::info!("account {account:?}: unregistered, with its {} events", held.count);
        }
    }

    /// Says whether an event for `queue` must be refused, since it could not be kept.
    pub fn check_room(&self, queue: QueueId, cx: &Context<'_>) -> Result<(), Refusal> {
        let most = Amount {
            count: self.limit.count.saturating_add(MAX_EXCESS.count),
            bytes: self.limit.bytes.saturating_add(MAX_EXCESS.bytes),
        };
        if self.by_queue.get(&queue).is_some_and(|it| it.is_listing && it.exceeds(most)) {
            return Err(Refusal::limit("the account's history grows faster than it is trimmed"));
        }
        if cx.is_memory_tight() && !cx.store_is_persistent() {
            cx.check_memory(self.by_queue.get(&queue).map_or(0, |it| it.held.bytes))?;
        }
        cx.check_store_health().and_then(|()| cx.check_store())
    }

    pub fn append(&mut self, queue: QueueId, event: &Event<'_>, cx: &mut Context<'_>) {
        let Some(history) = self.by_queue.get_mut(&queue) else { return };
        let number = history.next_number.max(first_number_at(cx.now().unix_millis()));
        history.next_number = number.saturating_add(1);
        let queued = QueuedMessage {
            event: event.share(),
            qos: QoS::AtLeastOnce,
            retain: false,
            options: None,
        };
        let size = queued.size();
        match cx.write(Change::Append(queue, number, queued)) {
            Written::Now => self.grow(queue, size, cx),
            Written::With(batch) => self.appends.push_back((batch, queue, size)),
        }
    }

    pub fn finish_appends(&mut self, batch: Batch, is_safe: bool, cx: &mut Context<'_>) {
        let mut failed = 0;
        while let Some(&(_, queue, size)) = self.appends.front().filter(|it| it.0 <= batch) {
            self.appends.pop_front();
            if is_safe {
                self.grow(queue, size, cx);
            } else {
                failed += 1;
            }
        }
        if failed > 0 {
            cx.counters.count_drops("a source's history could not store it", failed);
            log::warn!("{failed} events of sources could not be stored");
        }
    }

    /// Takes a page, if it is one that trimming has asked for.
    pub fn take_listing(
        &mut self,
        id: ReadId,
        page: &Result<Page, StoreError>,
        cx: &mut Context<'_>,
    ) {
        let Some(queue) = self.listings.remove(&id) else { return };
        let Some(history) = self.by_queue.get_mut(&queue) else { return };
        history.is_listing = false;
        match page {
            Ok(Page::Queue { messages, .. }) => {
                history.oldest = messages.iter().map(|(number, it)| (*number, it.size())).collect();
                match messages.last() {
                    Some((last, _)) => history.unlisted = last + 1,
                    // A store that syncs seldom has failed, and lost what was counted.
                    None => history.held = Amount::default(),
                }
                self.trim(queue, cx);
            }
            Ok(_) => {}
            // The next event has it tried again.
            Err(error) => {
                log::warn!("account {:?}: cannot trim its history: {error}", history.account)
            }
        }
    }

    fn grow(&mut self, queue: QueueId, size: u64, cx: &mut Context<'_>) {
        if let Some(History { held, .. }) = self.by_queue.get_mut(&queue) {
            *held = Amount { count: held.count + 1, bytes: held.bytes + size };
            self.trim(queue, cx);
        }
    }

    fn trim(&mut self, queue: QueueId, cx: &mut Context<'_>) {
        let Some(history) = self.by_queue.get_mut(&queue) else { return };
        let mut dropped = 0;
        while history.needs_trimming(self.limit, cx)
            && let Some((number, size)) = history.oldest.pop_front()
        {
            cx.write(Change::Remove(queue, number));
            history.held.count -= 1;
            history.held.bytes = history.held.bytes.saturating_sub(size);
            dropped += 1;
        }
        if dropped > 0 {
            history.count_dropped(dropped, cx);
        }
        if history.needs_trimming(self.limit, cx) && !history.is_listing {
            history.is_listing = true;
            self.listings.insert(cx.read(Query::Queue { queue, from: history.unlisted }), queue);
        }
    }
}
