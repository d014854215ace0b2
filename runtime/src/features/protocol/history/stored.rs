//! The history in the store: what is kept, under which offsets, and for how long.
//!
//! A shared store numbers and trims its history by itself, so most of this is for the others.

use std::collections::VecDeque;
use std::time::Duration;

use super::Settings;
use super::cursor::Position;
use super::eras::{Eras, first_offset_at, time_of};
use super::since::Since;
use crate::features::common::history::{Amount, Histories, History, Retention, to_stored};
use crate::plugin::{Context, Lifecycle, Place};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, QueueId, Record, StoreError, TableName};
use crate::types::event::{Event, SharedEvent};
use crate::types::refusal::Refusal;
use crate::types::time::{Time, WALL_OFFSET};
use crate::types::topics;

/// It has one record.
const FLOOR: TableName = TableName("history-floor");
const QUEUE: QueueId = QueueId::HISTORY;
/// Events that are too old are removed at most this often.
const EXPIRE_EVERY: Duration = Duration::from_secs(1);
/// The most memory that the [tail](Stored::tail) takes, unless a 64th of `limits.memory` is less.
const MAX_TAIL: u64 = 4 << 20;
pub(super) const NOT_STORED: &str = "the history could not store it";

pub(super) struct Stored {
    topics: Vec<String>,
    max_age: Duration,
    queue: Histories,
    eras: Eras,
    /// The history is whole from this offset on.
    floor: u64,
    is_floor_saved: bool,
    next_expiry: Time,
    /// The latest events, without a gap. Under constant traffic each page of the store is out of
    /// date when it comes, so only these let a subscription reach the end.
    tail: VecDeque<(Place, SharedEvent)>,
    tail_memory: u64,
}

impl Stored {
    pub fn new(settings: &Settings) -> Self {
        Self {
            topics: settings.topics.clone(),
            max_age: settings.max_age,
            queue: Histories::new(Retention {
                limit: Amount { count: u64::MAX, bytes: settings.max_size },
                slack: (settings.max_size / 64).min(64 << 10),
                is_lazy: true,
                when_full: "the history was full",
                when_failed: NOT_STORED,
                when_outrun: "the history grows faster than it is trimmed",
            }),
            eras: Eras::default(),
            floor: 0,
            is_floor_saved: false,
            next_expiry: Time::default(),
            tail: VecDeque::new(),
            tail_memory: 0,
        }
    }

    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        if cx.store_is_shared() || self.queue.get(QUEUE).is_some() {
            return Ok(());
        }
        self.eras.recover(cx)?;
        self.queue.open(QUEUE, "this broker", cx);
        let saved = cx.recover(FLOOR).pop();
        self.is_floor_saved = saved.is_some();
        self.floor = match saved {
            Some(record) => RecordReader(&record.value).number().ok_or_else(|| record.damage())?,
            None if self.count() > 0 => 0,
            None => first_offset_at(cx.now()),
        };
        Ok(())
    }

    #[inline]
    pub fn keeps(&self, topic: &str) -> bool {
        self.topics.iter().any(|filter| topics::matches(filter, topic))
    }

    /// Whether it keeps every topic that `filter` matches.
    pub fn keeps_all(&self, filter: &str) -> bool {
        self.topics.iter().any(|it| topics::overlap(it, filter) && topics::covers(it, filter))
    }

    /// Refuses a topic filter that no kept event can reach.
    pub fn check_filter(&self, filter: &str, cx: &Context<'_>) -> Result<(), Refusal> {
        let widened = cx.widen(filter);
        if self.topics.iter().any(|kept| topics::overlap(kept, &widened)) {
            return Ok(());
        }
        Err(Refusal::invalid(format!(
            "no history is kept of `{filter:.200}`: add it to `history.topics`"
        )))
    }

    pub fn check_room(&self, cx: &Context<'_>) -> Result<(), Refusal> {
        self.queue.check_room(QUEUE, cx)
    }

    fn count(&self) -> u64 {
        self.queue.get(QUEUE).map_or(0, History::count)
    }

    pub fn floor(&self) -> u64 {
        self.floor
    }

    /// Every event has a lower offset, and none to come will.
    pub fn end(&self) -> u64 {
        self.queue.get(QUEUE).map_or(0, History::next_number).max(self.floor)
    }

    pub fn place_of(&self, offset: u64, now: Time) -> Place {
        self.eras.place_of(offset, now)
    }

    /// The position of the first event from `since` on.
    pub fn locate(&self, since: Since, cx: &Context<'_>) -> Position {
        match since {
            Since::After(offset) => Position::Offset(offset.saturating_add(1)),
            Since::Ago(span) if cx.store_is_shared() => Position::Time(before(cx.now(), span)),
            Since::Ago(span) => Position::Offset(first_offset_at(before(cx.now(), span))),
            Since::Time(millis) if cx.store_is_shared() => {
                Position::Time(Time::from_millis(millis).shifted(-WALL_OFFSET.get()))
            }
            Since::Time(millis) => Position::Offset(self.eras.find(millis, self.end())),
        }
    }

    /// The present, if `position` is known to be later than that.
    pub fn present_if_before(&self, position: Position, cx: &Context<'_>) -> Option<Position> {
        let horizon = self.end().max(first_offset_at(cx.now().next()));
        match position {
            Position::Time(time) => (time > cx.now()).then(|| Position::Time(cx.now())),
            Position::Offset(_) if cx.store_is_shared() => None,
            Position::Offset(offset) => (offset > horizon).then(|| Position::Offset(self.end())),
        }
    }

    /// Adds an event, and gives its place unless a shared store has yet to choose that.
    pub fn append(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Option<Place> {
        if cx.store_is_shared() {
            cx.write_lazily(Change::Append(QUEUE, 0, to_stored(event)));
            return None;
        }
        let offset = self.end().max(first_offset_at(cx.now()));
        self.eras.note(offset, cx);
        self.queue.append(QUEUE, offset, event, cx);
        self.is_floor_saved &= !self.raise_floor();
        self.save_floor(cx);
        Some(self.place_of(offset, cx.now()))
    }

    /// Adds the event that has just been appended to the tail.
    pub fn extend_tail(&mut self, place: Place, event: SharedEvent, cx: &Context<'_>) {
        self.tail_memory += memory_of(&event);
        self.tail.push_back((place, event));
        while self.tail_memory > MAX_TAIL.min(cx.memory_limit() / 64)
            && let Some((_, oldest)) = self.tail.pop_front()
        {
            self.tail_memory -= memory_of(&oldest);
        }
    }

    pub fn clear_tail(&mut self) {
        (self.tail, self.tail_memory) = Default::default();
    }

    /// All events from an offset on, if they are in memory.
    pub fn tail(&self, from: u64) -> Option<impl Iterator<Item = &(Place, SharedEvent)>> {
        self.tail.front().filter(|(first, _)| first.offset <= from)?;
        Some(self.tail.range(self.tail.partition_point(|(place, _)| place.offset < from)..))
    }

    /// When its oldest event is too old.
    pub fn deadline(&self) -> Option<Time> {
        let history = self.queue.get(QUEUE).filter(|it| it.count() > 0)?;
        let due = history.first_number().map(|first| (time_of(first) + self.max_age).next());
        Some(due.unwrap_or_default().max(self.next_expiry))
    }

    pub fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Written(batch, result) => {
                self.queue.finish_appends(batch, result.is_ok(), cx);
            }
            Lifecycle::Read(id, page) => self.queue.take_listing(id, page, cx),
            Lifecycle::Tick if self.deadline().is_some_and(|due| due <= cx.now()) => {
                self.next_expiry = cx.now() + EXPIRE_EVERY;
                self.queue.expire_below(QUEUE, first_offset_at(before(cx.now(), self.max_age)), cx);
            }
            // A store in memory has counted the events.
            Lifecycle::CountMemory if cx.store_is_persistent() => cx.count_state(self.tail_memory),
            _ => return,
        }
        if self.raise_floor() {
            self.is_floor_saved = false;
            self.save_floor(cx);
        }
    }

    /// Follows the trimming, and says whether there has been any.
    fn raise_floor(&mut self) -> bool {
        let floor = self.queue.get(QUEUE).map_or(0, History::floor);
        let has_risen = floor > self.floor;
        self.floor = self.floor.max(floor);
        has_risen
    }

    fn save_floor(&mut self, cx: &mut Context<'_>) {
        if !std::mem::replace(&mut self.is_floor_saved, true) {
            self.eras.trim(self.floor, cx);
            let value = RecordWriter::default().number(self.floor).finish();
            cx.write_lazily(Change::Put(Record { table: FLOOR, key: Vec::new(), value }));
        }
    }
}

pub(super) fn memory_of(event: &SharedEvent) -> u64 {
    size_of::<(Place, SharedEvent)>() as u64 + SharedEvent::OVERHEAD + event.size()
}

fn before(time: Time, span: Duration) -> Time {
    time.shifted(-i64::try_from(span.as_millis()).unwrap_or(i64::MAX))
}
