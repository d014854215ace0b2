//! Polls, and deliveries at an interval: reading a mailbox for a connection.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use serde::Serialize;
use slab::Slab;

use super::Pull;
use super::cursor::Cursor;
use super::mailbox::Mailbox;
use crate::features::common::request::{Items, event_json, to_json};
use crate::plugin::{Context, Reply, Ticket, Unreadable};
use crate::storage::{Page, Query, ReadId, StoreError};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Envelope, Event, Origin, PropertiesBuf, Property};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::time::{Time, Timers};

/// A reply takes no event that would bring it past this, but for its first.
pub(super) const MAX_REPLY_SIZE: usize = 256 << 10;
const MAX_READERS_PER_CONNECTION: usize = 256;
/// Its further readers wait for one of these, so that it cannot keep the store from other clients.
const MAX_READS_PER_CONNECTION: usize = 4;
const DELIVERY_TOPIC: &str = "$reply/mailbox.events";

#[derive(Default)]
pub(super) struct Readers {
    all: Slab<Reader>,
    by_caller: HashMap<SessionId, Caller>,
    by_read: HashMap<ReadId, usize>,
    timers: Timers,
    /// Callers that have run out of time with readers still waiting, and go on in the next turn.
    paused: VecDeque<SessionId>,
}

/// What one connection is reading.
#[derive(Default)]
struct Caller {
    readers: Vec<usize>,
    /// How many of them have a read under way.
    reads: usize,
    /// Those that wait to begin one.
    waiting: VecDeque<usize>,
    is_paused: bool,
}

impl Readers {
    pub fn deadline(&self) -> Option<Time> {
        if self.paused.is_empty() { self.timers.next() } else { Some(Time::default()) }
    }

    pub fn memory(&self) -> u64 {
        (self.all.capacity() * size_of::<Reader>()
            + self.by_caller.capacity() * size_of::<Caller>()) as u64
    }
}

/// What a poll asks for.
pub(super) struct Poll {
    pub max: usize,
    pub wait: Duration,
    /// Where to begin, if not at the first unacknowledged event.
    pub after: Option<Cursor>,
    /// Whether the reply is to have the cursor after each event.
    pub lists_cursors: bool,
}

struct Reader {
    session: SessionId,
    caller: SessionId,
    purpose: Purpose,
    max: usize,
    /// The lowest number that it has not seen.
    from: u64,
    /// How many events were removed before it could see them, and it has yet to report.
    skipped: u64,
    /// The read under way, and the number below which that sees all events.
    reading: Option<(ReadId, u64)>,
    /// Whether it waits to begin one.
    is_waiting: bool,
    /// If they are wanted, where each event of the reply ends.
    ends: Option<Vec<u64>>,
}

enum Purpose {
    Poll { ticket: Ticket, until: Time },
    Delivery { every: Duration },
}

/// The reply to a poll, or one delivery.
#[derive(Serialize)]
struct Report<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    mailbox: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursors: Option<Vec<Cursor>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<u64>,
    events: &'a Items,
    cursor: Cursor,
    lost: u64,
}

impl Reader {
    /// Moves on to the oldest event that is left.
    fn skip_removed(&mut self, mailbox: &Mailbox) {
        if self.from > 0 {
            self.skipped += mailbox.removed_since(self.from);
        }
        self.from = self.from.max(mailbox.ledger.floor);
    }

    /// Adds the next events to a reply, and says whether it came to the end of `messages`.
    fn take(
        &mut self,
        messages: &[(u64, QueuedMessage)],
        mailbox: &mut Mailbox,
        events: &mut Items,
        cx: &mut Context<'_>,
    ) -> Result<bool, Refusal> {
        self.skip_removed(mailbox);
        let floor = mailbox.ledger.floor;
        for (number, QueuedMessage { event, .. }) in messages.iter().filter(|it| it.0 >= floor) {
            if events.len() == self.max {
                return Ok(false);
            } else if event.envelope().has_expired(cx.now()) {
                mailbox.count_skipped(*number, "an event expired", cx);
            } else if let Err(why) = cx.check_still_readable(self.session, event) {
                if let Unreadable::Undecided = why {
                    let refusal = Refusal::failed(Unreadable::KEPT);
                    return if events.is_empty() { Err(refusal) } else { Ok(false) };
                }
                mailbox.count_skipped(*number, "the right to read an event was taken away", cx);
            } else {
                let event = event_json(&event.view());
                if !events.is_empty() && events.size() + event.get().len() > MAX_REPLY_SIZE {
                    return Ok(false);
                }
                events.push(event);
                self.ends.iter_mut().for_each(|ends| ends.push(number + 1));
            }
            self.from = number + 1;
        }
        Ok(true)
    }

    fn report(&mut self, events: &Items, mailbox: &Mailbox) -> String {
        let is_delivery = matches!(self.purpose, Purpose::Delivery { .. });
        let cursors = |ends: &Vec<u64>| ends.iter().map(|end| mailbox.cursor(*end)).collect();
        to_json(&Report {
            mailbox: is_delivery.then_some(&mailbox.ledger.name),
            cursors: self.ends.as_ref().map(cursors),
            skipped: Some(std::mem::take(&mut self.skipped)).filter(|count| *count > 0),
            events,
            cursor: mailbox.cursor(self.from),
            lost: mailbox.lost(),
        })
    }
}

impl Pull {
    /// Holds the current command until there are events, or `wait` is over.
    pub(super) fn poll(
        &mut self,
        session: SessionId,
        caller: SessionId,
        &Poll { max, wait, after, lists_cursors }: &Poll,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.check_readers(caller)?;
        after.map_or(Ok(()), |cursor| self.mailboxes[&session].check_cursor(cursor))?;
        let until = cx.now() + wait;
        let id = self.add_reader(session, caller, max, Purpose::Poll { ticket: cx.defer(), until });
        let reader = &mut self.readers.all[id];
        (reader.from, reader.ends) = (after.map_or(0, |it| it.end), lists_cursors.then(Vec::new));
        self.readers.timers.set(id, Some(until).filter(|_| !wait.is_zero()));
        // Even if there is nothing to read, since only a later call can give the reply.
        self.ask_for_page(id, cx);
        Ok(())
    }

    /// Moves a mailbox's delivery to `caller`, and begins it at the first unacknowledged event.
    pub(super) fn start(
        &mut self,
        session: SessionId,
        caller: SessionId,
        max: usize,
        every: Duration,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.check_readers(caller)?;
        self.stop(session, cx);
        let id = self.add_reader(session, caller, max, Purpose::Delivery { every });
        self.readers.timers.set(id, Some(cx.now() + every));
        Ok(())
    }

    /// Ends a mailbox's delivery, if it has one.
    pub(super) fn stop(&mut self, session: SessionId, cx: &mut Context<'_>) {
        let is_delivery = |id: &usize| !self.is_poll(*id);
        if let Some(id) = self.mailboxes[&session].readers.iter().copied().find(is_delivery) {
            self.finish(id, Ok(String::new()), cx);
        }
    }

    pub(super) fn wake_polls(&mut self, session: SessionId, cx: &mut Context<'_>) {
        for id in self.mailboxes[&session].readers.clone() {
            if self.is_poll(id) {
                self.read(id, cx);
            }
        }
    }

    pub(super) fn dismiss_readers(
        &mut self,
        session: SessionId,
        why: &Refusal,
        cx: &mut Context<'_>,
    ) {
        for id in self.mailboxes[&session].readers.clone() {
            self.finish(id, Err(why.clone()), cx);
        }
    }

    /// Ends what a connection that has gone was reading.
    pub(super) fn part_with(&mut self, caller: SessionId, cx: &mut Context<'_>) {
        for id in self.readers.by_caller.remove(&caller).unwrap_or_default().readers {
            self.finish(id, Err(Refusal::failed("the connection has ended")), cx);
        }
    }

    pub(super) fn tick_readers(&mut self, cx: &mut Context<'_>) {
        for caller in std::mem::take(&mut self.readers.paused) {
            self.readers.by_caller.entry(caller).and_modify(|it| it.is_paused = false);
            self.begin_reads(caller, cx);
        }
        while let Some(id) = self.readers.timers.pop_due(cx.now()) {
            if let Purpose::Delivery { every } = self.readers.all[id].purpose {
                self.readers.timers.set(id, Some(cx.now() + every));
            }
            self.read(id, cx);
            if cx.is_out_of_time() {
                break;
            }
        }
    }

    /// Takes a page, if it is for a reader.
    pub(super) fn serve(
        &mut self,
        read: ReadId,
        page: &Result<Page, StoreError>,
        cx: &mut Context<'_>,
    ) {
        let Some(id) = self.readers.by_read.remove(&read) else { return };
        let caller = self.readers.all[id].caller;
        self.readers.by_caller.entry(caller).and_modify(|it| it.reads -= 1);
        self.give_page(id, page, cx);
        cx.spend_unknown();
        if let Some(own) = self.readers.by_caller.get_mut(&caller)
            && !own.is_paused
            && cx.is_out_of_time()
        {
            own.is_paused = true;
            self.readers.paused.push_back(caller);
        }
        self.begin_reads(caller, cx);
    }

    fn give_page(&mut self, id: usize, page: &Result<Page, StoreError>, cx: &mut Context<'_>) {
        let reader = &mut self.readers.all[id];
        let (Some((_, end)), Some(mailbox)) =
            (reader.reading.take(), self.mailboxes.get_mut(&reader.session))
        else {
            return;
        };
        let mut events = Items::default();
        let taken = match page {
            Ok(Page::Queue { messages, next }) => {
                reader.take(messages, mailbox, &mut events, cx).map(|is_whole| {
                    if is_whole {
                        reader.from = reader.from.max(next.unwrap_or(end));
                    }
                })
            }
            Ok(_) => return,
            Err(error) => Err(error.into()),
        };
        match (taken, &reader.purpose) {
            (Ok(()), _) if events.is_empty() => self.read(id, cx),
            (Ok(()), _) => self.hand_out(id, &events, cx),
            (Err(why), Purpose::Poll { .. }) => self.finish(id, Err(why), cx),
            (Err(why), Purpose::Delivery { .. }) => {
                log::error!("mailbox {:?}: its delivery must wait: {why}", mailbox.ledger.name);
            }
        }
    }

    /// Asks for a reader's next page, or else ends a poll whose time is up.
    fn read(&mut self, id: usize, cx: &mut Context<'_>) {
        let reader = &self.readers.all[id];
        if reader.reading.is_some() || reader.is_waiting {
            return;
        }
        if reader.from < self.mailboxes[&reader.session].extent().next_number {
            self.ask_for_page(id, cx);
        } else if matches!(reader.purpose, Purpose::Poll { until, .. } if until <= cx.now()) {
            self.hand_out(id, &Items::default(), cx);
        }
    }

    fn ask_for_page(&mut self, id: usize, cx: &mut Context<'_>) {
        let reader = &mut self.readers.all[id];
        reader.is_waiting = true;
        let caller = reader.caller;
        self.readers.by_caller.entry(caller).and_modify(|it| it.waiting.push_back(id));
        self.begin_reads(caller, cx);
    }

    /// Begins the reads of a connection's waiting readers, as far as it may have any.
    fn begin_reads(&mut self, caller: SessionId, cx: &mut Context<'_>) {
        let Some(caller) = self.readers.by_caller.get_mut(&caller).filter(|it| !it.is_paused)
        else {
            return;
        };
        while caller.reads < MAX_READS_PER_CONNECTION
            && let Some(id) = caller.waiting.pop_front()
        {
            let reader = &mut self.readers.all[id];
            let mailbox = &self.mailboxes[&reader.session];
            reader.skip_removed(mailbox);
            let read = cx.read(Query::Queue { queue: mailbox.queue(), from: reader.from });
            (reader.reading, reader.is_waiting) =
                (Some((read, mailbox.extent().next_number)), false);
            self.readers.by_read.insert(read, id);
            caller.reads += 1;
        }
    }

    fn hand_out(&mut self, id: usize, events: &Items, cx: &mut Context<'_>) {
        let reader = &mut self.readers.all[id];
        let json = reader.report(events, &self.mailboxes[&reader.session]);
        let Reader { session, caller, .. } = *reader;
        if self.is_poll(id) {
            return self.finish(id, Ok(json), cx);
        }
        let mut properties = PropertiesBuf::default();
        properties.push(Property::ContentType("application/json"));
        let (broker, envelope) =
            (Rc::default(), Envelope { origin: Origin::Broker, ..Envelope::default() });
        let event =
            Event::new(DELIVERY_TOPIC, properties.view(), json.as_bytes(), &broker, envelope);
        cx.tell(caller, event.share());
        self.touch(session, cx);
    }

    fn is_poll(&self, id: usize) -> bool {
        matches!(self.readers.all[id].purpose, Purpose::Poll { .. })
    }

    fn check_readers(&self, caller: SessionId) -> Result<(), Refusal> {
        if self.readers.by_caller.get(&caller).map_or(0, |it| it.readers.len())
            < MAX_READERS_PER_CONNECTION
        {
            return Ok(());
        }
        Err(Refusal::limit(format!(
            "a connection may have {MAX_READERS_PER_CONNECTION} polls and deliveries under way"
        )))
    }

    fn add_reader(
        &mut self,
        session: SessionId,
        caller: SessionId,
        max: usize,
        purpose: Purpose,
    ) -> usize {
        let reader = Reader {
            session,
            caller,
            purpose,
            max,
            from: 0,
            skipped: 0,
            reading: None,
            is_waiting: false,
            ends: None,
        };
        let id = self.readers.all.insert(reader);
        self.readers.by_caller.entry(caller).or_default().readers.push(id);
        self.mailboxes.entry(session).and_modify(|mailbox| mailbox.readers.push(id));
        id
    }

    /// Removes a reader. If it is a poll, this is its `reply`.
    fn finish(&mut self, id: usize, reply: Reply, cx: &mut Context<'_>) {
        let Readers { all, by_caller, by_read, timers, paused } = &mut self.readers;
        let Reader { session, caller, purpose, reading, .. } = all.remove(id);
        timers.set(id, None);
        if let Some((read, _)) = reading {
            by_read.remove(&read);
        }
        if let Some(own) = by_caller.get_mut(&caller) {
            own.readers.retain(|other| *other != id);
            own.waiting.retain(|other| *other != id);
            if reading.is_some() {
                own.reads -= 1;
                paused.extend((!own.waiting.is_empty()).then_some(caller));
            }
        }
        self.mailboxes.entry(session).and_modify(|it| it.readers.retain(|other| *other != id));
        if let Purpose::Poll { ticket, .. } = purpose {
            cx.reply(ticket, reply);
        }
        self.touch(session, cx);
    }
}
