//! Histories: queues in the store that are only appended to, and trimmed from their oldest end.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::plugin::Context;
use crate::storage::{
    Batch, Change, Extent, Page, QUEUED_OVERHEAD, Query, QueueId, ReadId, StoreError, Written,
};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Event, QoS};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// A full history drops an event for each that comes, so it says so only now and then.
const LOG_EVERY: Duration = Duration::from_secs(60);
/// Trimming reads the store, and can fall behind. Publishes are refused once it has by this much.
const MAX_EXCESS: Amount = Amount { count: 100_000, bytes: 64 << 20 };

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub count: u64,
    pub bytes: u64,
}

/// How a feature keeps its histories.
pub struct Retention {
    /// The most that one holds.
    pub limit: Amount,
    /// A full one is trimmed to so many bytes below that, so that it need not be for each event.
    pub slack: u64,
    /// Whether an event that no request waits for is [written lazily](Context::write_lazily).
    pub is_lazy: bool,
    /// What an event is counted as that a full one drops.
    pub when_full: &'static str,
    /// What an event is counted as that the store fails to write.
    pub when_failed: &'static str,
    /// Why a publish is refused while trimming is far behind.
    pub when_outrun: &'static str,
}

pub struct History {
    /// What the log calls its owner.
    owner: Box<str>,
    /// Only what is safe counts, so that a write which fails pushes nothing out.
    held: Amount,
    next_number: u64,
    /// One more than the number of the last event that has been trimmed since the start.
    floor: u64,
    /// Events with a lower number are too old.
    expired_below: u64,
    /// The numbers and sizes of its first events, at most a page of them.
    oldest: VecDeque<(u64, u64)>,
    /// The lowest number that may be in the store and not in `oldest`.
    unlisted: u64,
    is_listing: bool,
    /// Since the broker started.
    dropped: u64,
    next_log: Time,
}

pub struct Histories {
    retention: Retention,
    by_queue: HashMap<QueueId, History>,
    /// The sizes of events that are not yet safe, in the order of their batches.
    appends: VecDeque<(Batch, QueueId, u64)>,
    listings: HashMap<ReadId, QueueId>,
}

/// An event as a history stores it.
pub fn to_stored(event: &Event<'_>) -> QueuedMessage {
    QueuedMessage { event: event.share(), qos: QoS::AtLeastOnce, retain: false, options: None }
}

impl Retention {
    fn write(&self, change: Change, cx: &mut Context<'_>) -> Written {
        if self.is_lazy { cx.write_lazily(change) } else { cx.write(change) }
    }
}

impl History {
    pub fn count(&self) -> u64 {
        self.held.count
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    pub fn floor(&self) -> u64 {
        self.floor
    }

    /// The number of its first event, if that is known.
    pub fn first_number(&self) -> Option<u64> {
        self.oldest.front().map(|(number, _)| *number)
    }

    /// The newest event stays, however large it is.
    fn exceeds(&self, limit: Amount) -> bool {
        self.held.count > limit.count || (self.held.count > 1 && self.held.bytes > limit.bytes)
    }

    /// Whether it is over its limit, or takes over a quarter of a store in memory.
    fn is_full(&self, limit: Amount, cx: &Context<'_>) -> bool {
        let Amount { count, bytes } = self.held;
        let is_crowding =
            !cx.store_is_persistent() && bytes + count * QUEUED_OVERHEAD > cx.store_capacity() / 4;
        self.exceeds(limit) || is_crowding && count > 1
    }

    fn count_dropped(&mut self, count: u64, why: &'static str, cx: &mut Context<'_>) {
        self.dropped += count;
        cx.counters.count_drops(why, count);
        if cx.now() >= self.next_log {
            self.next_log = cx.now() + LOG_EVERY;
            let Self { owner, dropped, .. } = self;
            log::info!("{owner}: its history is full; dropped the {dropped} oldest so far");
        }
    }
}

impl Histories {
    pub fn new(retention: Retention) -> Self {
        let (by_queue, appends, listings) = Default::default();
        Self { retention, by_queue, appends, listings }
    }

    pub fn get(&self, queue: QueueId) -> Option<&History> {
        self.by_queue.get(&queue)
    }

    /// Begins a history, or takes it up after a restart, unless it is open already.
    pub fn open(&mut self, queue: QueueId, owner: &str, cx: &mut Context<'_>) {
        self.by_queue.entry(queue).or_insert_with(|| {
            let Extent { count, bytes, next_number } = cx.recover_queue(queue);
            History {
                owner: owner.into(),
                held: Amount { count, bytes },
                next_number,
                floor: 0,
                expired_below: 0,
                oldest: VecDeque::new(),
                unlisted: 0,
                is_listing: false,
                dropped: 0,
                next_log: Time::default(),
            }
        });
        self.trim(queue, cx);
    }

    /// Forgets a history whose owner has been unregistered.
    pub fn close(&mut self, queue: QueueId) {
        if let Some(History { owner, held, .. }) = self.by_queue.remove(&queue) {
            log::info!("{owner}: unregistered, with its {} events", held.count);
        }
    }

    /// Says whether an event for `queue` must be refused, since it could not be kept.
    pub fn check_room(&self, queue: QueueId, cx: &Context<'_>) -> Result<(), Refusal> {
        let Retention { limit, when_outrun, .. } = self.retention;
        let most = Amount {
            count: limit.count.saturating_add(MAX_EXCESS.count),
            bytes: limit.bytes.saturating_add(MAX_EXCESS.bytes),
        };
        if self.get(queue).is_some_and(|it| it.is_listing && it.exceeds(most)) {
            return Err(Refusal::limit(when_outrun));
        }
        if cx.is_memory_tight() && !cx.store_is_persistent() {
            cx.check_memory(self.get(queue).map_or(0, |it| it.held.bytes))?;
        }
        cx.check_store_health().and_then(|()| cx.check_store())
    }

    /// Adds an event under the first free number from `least` on.
    pub fn append(&mut self, queue: QueueId, least: u64, event: &Event<'_>, cx: &mut Context<'_>) {
        let Some(history) = self.by_queue.get_mut(&queue) else { return };
        let number = history.next_number.max(least);
        history.next_number = number.saturating_add(1);
        let queued = to_stored(event);
        let size = queued.size();
        match self.retention.write(Change::Append(queue, number, queued), cx) {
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
            cx.counters.count_drops(self.retention.when_failed, failed);
            log::warn!("dropped {failed} events: {}", self.retention.when_failed);
        }
    }

    /// Removes the events with a lower number than this, and finds the first that stays.
    pub fn expire_below(&mut self, queue: QueueId, number: u64, cx: &mut Context<'_>) {
        if let Some(history) = self.by_queue.get_mut(&queue) {
            history.expired_below = number.max(1);
            self.trim(queue, cx);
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
            Ok(Page::Sizes(sizes)) => {
                history.oldest = sizes.iter().copied().collect();
                match sizes.last() {
                    Some((last, _)) => history.unlisted = last + 1,
                    // A store that syncs seldom has failed, and lost what was counted.
                    None => history.held = Amount::default(),
                }
                self.trim(queue, cx);
            }
            Ok(_) => {}
            // The next event has it tried again.
            Err(error) => log::warn!("{}: cannot trim its history: {error}", history.owner),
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
        let Retention { limit, slack, when_full, .. } = self.retention;
        let slack = if history.exceeds(limit) { slack } else { 0 };
        let goal = Amount { bytes: limit.bytes - slack, ..limit };
        let (floor, mut dropped) = (history.floor, 0);
        while let Some(&(number, size)) = history.oldest.front()
            && history.held.count > 0
            && (number < history.expired_below || history.is_full(goal, cx))
        {
            history.oldest.pop_front();
            history.floor = number + 1;
            history.held.count -= 1;
            history.held.bytes = history.held.bytes.saturating_sub(size);
            dropped += u64::from(number >= history.expired_below);
        }
        if history.floor > floor {
            self.retention.write(Change::RemoveBelow(queue, history.floor), cx);
        }
        if dropped > 0 {
            history.count_dropped(dropped, when_full, cx);
        }
        let may_have_expired = history.expired_below > 0 && history.held.count > 0;
        if history.oldest.is_empty()
            && !history.is_listing
            && (may_have_expired || history.is_full(limit, cx))
        {
            history.is_listing = true;
            self.listings.insert(cx.read(Query::Sizes { queue, from: history.unlisted }), queue);
        }
    }
}
