//! One mailbox: what it holds, and how it makes room. Its events stay in the store.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use super::cursor::{Birth, Cursor};
use super::{Settings, records};
use crate::features::common::queue_limit::{HARD_LIMIT, Length, QueueLimit, Warnings};
use crate::plugin::{Context, Filling, Ticket};
use crate::storage::{Change, Extent, Query, QueueId};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Event, Identity, QoS};
use crate::types::refusal::Refusal;
use crate::types::settings::Overflow;
use crate::types::time::Time;

const WARN_EVERY: Duration = Duration::from_secs(5);
const WAY_TO_END: &str = "run the command `mailbox.delete`";

/// What the store keeps of a mailbox, beside its events and subscriptions.
#[derive(Debug)]
pub(super) struct Ledger {
    pub name: Box<str>,
    pub birth: Birth,
    /// The client that made it, as whom it sees events.
    pub maker: Rc<Identity>,
    pub last_used: Time,
    /// Events with lower numbers are acknowledged or dropped, even if the store still has them.
    pub floor: u64,
    /// Since its birth.
    pub lost: u64,
    /// Those of them that a client has acknowledged.
    pub lost_acknowledged: u64,
}

pub(super) struct Mailbox {
    pub ledger: Ledger,
    /// The client id that last made each subscription, by the subscription's string.
    pub holders: BTreeMap<Rc<str>, Rc<str>>,
    /// The client id that is subscribing now, or did last.
    pub subscriber: Rc<str>,
    /// Its polls and deliveries.
    pub readers: Vec<usize>,
    /// Of the events in the store.
    extent: Extent,
    limit: QueueLimit,
    overflow: Overflow,
    warnings: Warnings,
    /// The numbers and sizes of its first events, at most a page of them.
    oldest: VecDeque<(u64, u64)>,
    /// The lowest number that may be in the store and not in `oldest`.
    unlisted: u64,
    /// While the page from there on is awaited, what `extent` was when it was asked for.
    listing: Option<Extent>,
    /// Acknowledgements, which are answered once they have made room.
    acknowledgements: Vec<Ticket>,
    /// Expired and forbidden events with lower numbers have been counted as lost.
    skipped_below: u64,
    admitted_at: Cell<Option<Time>>,
    next_warning: Time,
}

impl Mailbox {
    pub fn new(ledger: Ledger, extent: Extent, settings: &Settings, cx: &mut Context<'_>) -> Self {
        // Numbers begin at a new serial, so no event gets the number of one that a crash took. The
        // broker that had it last may have had higher ones.
        let next_number = cx.new_serial().max(extent.next_number).max(ledger.floor);
        Self {
            ledger,
            holders: BTreeMap::new(),
            subscriber: Rc::default(),
            readers: Vec::new(),
            extent: Extent { next_number, ..extent },
            limit: QueueLimit::new(
                settings.mailbox_length,
                settings.mailbox_size,
                cx.store_capacity() / 2,
            ),
            overflow: settings.overflow,
            warnings: Warnings::default(),
            oldest: VecDeque::new(),
            unlisted: 0,
            listing: None,
            acknowledgements: Vec::new(),
            skipped_below: 0,
            admitted_at: Cell::new(None),
            next_warning: Time::default(),
        }
    }

    pub fn queue(&self) -> QueueId {
        QueueId(self.ledger.birth.serial)
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The losses that no client has acknowledged.
    pub fn lost(&self) -> u64 {
        self.ledger.lost.saturating_sub(self.ledger.lost_acknowledged)
    }

    pub fn cursor(&self, end: u64) -> Cursor {
        Cursor { birth: self.ledger.birth, end, lost: self.ledger.lost }
    }

    /// How many events from the number `from` on have been removed. Numbers leap at a restart, so
    /// across one this only tells that there were some.
    pub fn removed_since(&self, from: u64) -> u64 {
        match self.ledger.floor.saturating_sub(from) {
            count if count < u32::MAX.into() => count,
            _ => 1,
        }
    }

    pub fn check_cursor(&self, cursor: Cursor) -> Result<(), Refusal> {
        if cursor.birth != self.ledger.birth || cursor.end > self.extent.next_number {
            return Err(Refusal::invalid("the cursor is not from this mailbox"));
        }
        Ok(())
    }

    /// A mailbox that a user made is that user's alone, since it holds what they may see. For the
    /// same reason it stays on its maker's side of every boundary.
    pub fn is_open_to(&self, client: &Identity, cx: &Context<'_>) -> bool {
        let maker = &self.ledger.maker;
        #[cfg(feature = "listeners")]
        if !cx.listeners.are_alike(maker, client) {
            return false;
        }
        maker.user().is_none_or(|user| client.user() == Some(user))
            && cx.partition.as_ref().is_none_or(|partition| partition.are_alike(maker, client))
    }

    /// Says whether a publish that would add to it must be refused.
    pub fn admit(&self, cx: &Context<'_>) -> Result<(), Refusal> {
        self.check_room(100, cx)?;
        self.admitted_at.set(Some(cx.now()));
        Ok(())
    }

    fn length(&self) -> Length {
        Length { count: self.extent.count, bytes: self.extent.bytes }
    }

    /// Says whether it takes one more event, if it may be so many percent full.
    fn check_room(&self, percent: u64, cx: &Context<'_>) -> Result<(), Refusal> {
        cx.check_store_health()?;
        if self.overflow == Overflow::Reject && self.limit.is_reached(self.length(), percent) {
            let which = format!(": {:?}", self.ledger.name);
            return Err(Refusal::limit("a mailbox is full").with_log_note(which));
        }
        if cx.is_memory_tight() && !cx.store_is_persistent() {
            cx.check_memory(self.extent.bytes)?;
        }
        cx.check_store()
    }

    /// Logs it if it is filling up.
    pub fn warn_if_filling(&mut self) {
        if let Some(percent) = self.warnings.due(self.length(), &self.limit) {
            log::warn!(
                "mailbox {:?}: it is {percent}% full, with {} events; {}. To end it, {WAY_TO_END}",
                self.ledger.name,
                self.extent.count,
                self.overflow.consequence(),
            );
        }
    }

    /// What the metrics say of it, if it is filling up.
    pub fn filling(&self) -> Option<Filling> {
        let (percent, name) = (self.limit.percent_of_note(self.length())?, &self.ledger.name);
        Some(Filling { kind: "mailbox", name: name.clone(), percent, way_to_end: WAY_TO_END })
    }

    /// Adds an event. One that was never [admitted](Self::admit) is lost if there is no room.
    pub fn append(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        let room = match event.envelope().qos {
            QoS::AtMostOnce => self.check_room(100, cx),
            _ if self.admitted_at.get() == Some(cx.now()) => Ok(()),
            _ => self.check_room(HARD_LIMIT, cx),
        };
        if let Err(refusal) = room {
            return self.lose(1, refusal.message(), cx);
        }
        let queued = QueuedMessage {
            event: event.share(),
            qos: QoS::AtLeastOnce,
            retain: false,
            options: None,
        };
        let Extent { count, bytes, next_number: number } = self.extent;
        self.extent =
            Extent { count: count + 1, bytes: bytes + queued.size(), next_number: number + 1 };
        cx.write(Change::Append(self.queue(), number, queued));
        self.warn_if_filling();
    }

    /// Counts an event that a reader must pass over, unless one has before.
    pub fn count_skipped(&mut self, number: u64, why: &str, cx: &mut Context<'_>) {
        if number >= self.skipped_below {
            self.skipped_below = number + 1;
            self.lose(1, why, cx);
        }
    }

    fn lose(&mut self, count: u64, why: &str, cx: &mut Context<'_>) {
        self.ledger.lost += count;
        cx.counters.count_drops("a mailbox lost it", count);
        records::save_ledger(&self.ledger, cx);
        if cx.now() >= self.next_warning {
            self.next_warning = cx.now() + WARN_EVERY;
            log::warn!("mailbox {:?}: {why}; {} lost so far", self.ledger.name, self.lost());
        }
    }

    /// Gives up all before `cursor`, and holds the current request until it is gone.
    pub fn acknowledge(&mut self, cursor: Cursor, cx: &mut Context<'_>) -> Result<(), Refusal> {
        self.check_cursor(cursor)?;
        let ledger = &mut self.ledger;
        ledger.floor = ledger.floor.max(cursor.end);
        ledger.lost_acknowledged = ledger.lost_acknowledged.max(cursor.lost.min(ledger.lost));
        records::save_ledger(ledger, cx);
        self.acknowledgements.push(cx.defer());
        Ok(())
    }

    fn overflows(&self) -> bool {
        self.overflow == Overflow::DropOldest && self.limit.is_exceeded(self.length())
    }

    /// Removes what is acknowledged or too much, and gives the read that it needs to go on.
    pub fn sweep(&mut self, cx: &mut Context<'_>) -> Option<Query> {
        let mut dropped = 0;
        while let Some(&(number, size)) = self.oldest.front()
            && (number < self.ledger.floor || self.overflows())
        {
            self.oldest.pop_front();
            cx.write(Change::Remove(self.queue(), number));
            self.extent.count = self.extent.count.saturating_sub(1);
            self.extent.bytes = self.extent.bytes.saturating_sub(size);
            dropped += u64::from(number >= self.ledger.floor.max(self.skipped_below));
            self.ledger.floor = self.ledger.floor.max(number + 1);
        }
        if dropped > 0 {
            self.lose(dropped, "it is full, and drops its oldest events", cx);
        }
        let has_unlisted = self.oldest.is_empty() && self.unlisted < self.extent.next_number;
        let owes_removals = has_unlisted && self.unlisted < self.ledger.floor;
        if !owes_removals {
            self.answer_acknowledgements(cx);
        }
        let needs_page = owes_removals || (has_unlisted && self.overflows());
        (needs_page && self.listing.is_none()).then(|| {
            self.oldest.shrink_to_fit();
            self.listing = Some(self.extent);
            Query::Queue { queue: self.queue(), from: self.unlisted }
        })
    }

    /// Takes the page that [`sweep`](Self::sweep) asked for.
    pub fn take_listing(&mut self, messages: &[(u64, QueuedMessage)], next: Option<u64>) {
        let Some(then) = self.listing.take() else { return };
        let counted = messages.iter().take_while(|(number, _)| *number < then.next_number);
        self.oldest.extend(counted.map(|(number, queued)| (*number, queued.size())));
        self.unlisted = next.map_or(then.next_number, |next| next.min(then.next_number));
        if self.unlisted == then.next_number {
            // Events whose write failed were counted, and have not come back.
            let found: u64 = self.oldest.iter().map(|(_, size)| size).sum();
            self.extent.count -= then.count.saturating_sub(self.oldest.len() as u64);
            self.extent.bytes -= then.bytes.saturating_sub(found);
        }
    }

    /// That page could not be read. The next sweep asks again, and `floor` holds until then.
    pub fn forget_listing(&mut self, cx: &mut Context<'_>) {
        self.listing = None;
        self.answer_acknowledgements(cx);
    }

    pub fn answer_acknowledgements(&mut self, cx: &mut Context<'_>) {
        self.acknowledgements.drain(..).for_each(|ticket| cx.complete(ticket, Ok(())));
    }
}
