//! One reader's way through the history, a page at a time.

use std::collections::VecDeque;

use super::stored::{Stored, memory_of};
use crate::plugin::{Context, Peeked, Place};
use crate::storage::{Page, Query, QueueId, ReadId};
use crate::types::event::SharedEvent;
use crate::types::time::Time;

/// The most events that are taken from the tail at once.
const TAIL_PAGE: usize = 256;
pub(super) const TOO_LATE: &str = "`since` is after the newest event, so it begins now";

/// Where the events begin that a reader has yet to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Position {
    Offset(u64),
    /// Until a shared store has said which offset that is.
    Time(Time),
}

impl Position {
    /// Whether an event is here or later.
    pub fn is_reached_by(self, place: Place) -> bool {
        match self {
            Self::Offset(offset) => place.offset >= offset,
            Self::Time(time) => place.time >= time,
        }
    }
}

pub(super) struct Cursor {
    position: Position,
    page: VecDeque<(Place, SharedEvent)>,
    /// The position that follows the page.
    after_page: u64,
    /// Whether a shared store had nothing after the page.
    is_last_page: bool,
    /// Whether the end of a shared store's history is waited at, for more to come.
    follows: bool,
    /// The read under way, and where the history ended when it began.
    read: Option<(ReadId, u64)>,
    /// If events are gone that it has not looked at, the time from which on they are not.
    gap: Option<u64>,
    /// Whether it began past the end of a shared store's history.
    was_ahead: bool,
}

impl Cursor {
    pub fn new(position: Position, follows: bool) -> Self {
        let (page, after_page, is_last_page, read, gap, was_ahead) = Default::default();
        Self { position, page, after_page, is_last_page, follows, read, gap, was_ahead }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn read(&self) -> Option<ReadId> {
        self.read.map(|(id, _)| id)
    }

    /// Whether it has looked at all that a shared store had.
    pub fn is_at_shared_end(&self) -> bool {
        self.is_last_page && self.page.is_empty()
    }

    pub fn memory(&self) -> u64 {
        self.page.iter().map(|(_, event)| memory_of(event)).sum()
    }

    /// Gives up its page and its read, and goes on at `position`.
    pub fn seek(&mut self, position: Position) {
        *self = Self { gap: self.gap, ..Self::new(position, self.follows) };
    }

    /// Whether events were gone before it came to them.
    pub fn take_gap(&mut self) -> bool {
        self.gap.take().is_some()
    }

    /// What its client is told if the history did not have the place at which it began.
    pub fn take_warning(&mut self) -> Option<String> {
        let too_early = self.gap.take().map(Place::format_time).map(|begins| {
            format!("`since` is before the oldest event: the history begins at {begins}")
        });
        too_early.or(std::mem::take(&mut self.was_ahead).then(|| TOO_LATE.to_owned()))
    }

    /// Moves past what has been trimmed.
    pub fn skip_trimmed(&mut self, stored: &Stored, now: Time) {
        if matches!(self.position, Position::Offset(offset) if offset < stored.floor()) {
            self.position = Position::Offset(stored.floor());
            self.gap = Some(stored.place_of(stored.floor(), now).unix_millis);
        }
    }

    /// The event at its position, if the page has it.
    #[inline]
    pub fn front(&self) -> Option<Peeked> {
        self.page.front().map(|(place, event)| Peeked::Event(*place, event.clone()))
    }

    /// What is at its position. It may pass over events that the topic filter does not match.
    #[cfg_attr(
        not(feature = "_shared_store"),
        allow(unused_variables, reason = "no store filters")
    )]
    pub fn peek(&mut self, filter: &str, stored: &Stored, cx: &mut Context<'_>) -> Peeked {
        if self.page.is_empty() && self.read.is_none() {
            if !cx.store_is_shared() {
                self.turn_page(stored, cx);
            } else if self.follows || !self.is_last_page {
                #[cfg(feature = "_shared_store")]
                self.read_shared(filter, cx);
            }
        }
        let is_at_end = self.read.is_none() || self.is_last_page;
        self.front().unwrap_or(if is_at_end { Peeked::End } else { Peeked::Pending })
    }

    #[inline]
    pub fn advance(&mut self) {
        if self.page.pop_front().is_some() {
            self.settle();
        }
    }

    /// Takes the answer to its read.
    pub fn take_page(&mut self, page: &Page, stored: &Stored, now: Time) {
        let Some((_, end)) = self.read.take() else { return };
        match page {
            Page::Queue { messages, next } => {
                self.skip_trimmed(stored, now);
                let rest = messages.iter().skip_while(|(offset, _)| *offset < stored.floor());
                let placed = rest.map(|(at, it)| (stored.place_of(*at, now), it.event.clone()));
                self.page.extend(placed);
                let after_last = messages.last().map_or(0, |(last, _)| last + 1);
                self.after_page = next.unwrap_or(end.max(after_last)).max(stored.floor());
            }
            #[cfg(feature = "_shared_store")]
            Page::History(page) => {
                let begins = page.oldest.map_or(now, |(_, time)| time);
                let is_too_early = match self.position {
                    Position::Offset(offset) => offset < page.floor,
                    Position::Time(time) => time < begins && page.oldest.is_some(),
                };
                self.gap = self.gap.or(is_too_early.then(|| begins.unix_millis()));
                if matches!(self.position, Position::Offset(offset) if offset > page.next) {
                    (self.position, self.was_ahead) = (Position::Offset(0), true);
                }
                let position = self.position;
                let placed = page.events.iter().map(|(offset, time, event)| {
                    let (offset, unix_millis) = (*offset, time.unix_millis());
                    (Place { offset, time: now.min(*time), unix_millis }, event.clone())
                });
                let is_wanted = |(place, _): &(Place, _)| {
                    matches!(position, Position::Time(_)) || position.is_reached_by(*place)
                };
                self.page.extend(placed.filter(is_wanted));
                (self.after_page, self.is_last_page) = (page.next, page.is_last);
                // No offset stands for a time that is yet to come.
                if matches!(position, Position::Time(time) if time > now) && self.page.is_empty() {
                    return;
                }
            }
            _ => return,
        }
        self.settle();
    }

    /// Puts its position at the page's first event, or else after the page.
    #[inline]
    fn settle(&mut self) {
        let offset = self.page.front().map_or(self.after_page, |(place, _)| place.offset);
        self.position = Position::Offset(match self.position {
            Position::Offset(own) => own.max(offset),
            Position::Time(_) => offset,
        });
    }

    fn turn_page(&mut self, stored: &Stored, cx: &mut Context<'_>) {
        self.skip_trimmed(stored, cx.now());
        let Position::Offset(from) = self.position else { return };
        if from >= stored.end() {
            self.page = VecDeque::new();
        } else if let Some(tail) = stored.tail(from) {
            self.page.extend(tail.take(TAIL_PAGE).cloned());
            self.after_page = self.page.back().map_or(stored.end(), |(last, _)| last.offset + 1);
        } else {
            let id = cx.read(Query::Queue { queue: QueueId::HISTORY, from });
            self.read = Some((id, stored.end()));
        }
    }

    #[cfg(feature = "_shared_store")]
    fn read_shared(&mut self, filter: &str, cx: &mut Context<'_>) {
        use crate::storage::HistoryStart;

        let from = match self.position {
            Position::Offset(offset) => HistoryStart::Offset(offset),
            Position::Time(time) => HistoryStart::Time(time),
        };
        let (filter, may_wait) = (cx.widen(filter).into(), self.is_last_page);
        self.read = Some((cx.read(Query::History { filter, from, may_wait }), 0));
    }
}
