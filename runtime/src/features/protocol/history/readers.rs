//! The subscriptions with `since`, and where each stands.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use foldhash::HashMap;

use super::cursor::{Cursor, Position, TOO_LATE};
use super::records::{self, Saved};
use super::since::Since;
use super::stored::{Stored, memory_of};
use crate::plugin::{Context, Lifecycle, OperatorProgress, Peeked, Ticket};
use crate::storage::{Batch, Page, ReadId, StoreError, Written};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::time::{Time, Timers};

const RETRY_AFTER: Duration = Duration::from_secs(1);
const OVERTAKEN: &str = "the history was trimmed before its subscription had read that far";

pub(super) struct Reader {
    session: SessionId,
    pub cursor: Cursor,
    pub is_live: bool,
    pub operator: Option<OperatorProgress>,
    /// Until its SUBACK, it gets nothing.
    is_confirmed: bool,
    /// That SUBACK, while it waits to hear where a shared store's history begins.
    ticket: Option<Ticket>,
    warning: Option<String>,
    /// After a read has failed, when the next may begin.
    retry_at: Time,
    /// What the store has of it.
    saved: Option<Saved>,
}

#[derive(Default)]
pub(super) struct Readers {
    all: HashMap<SubscriptionId, Reader>,
    /// Those that are reading, or that have an operator.
    fed: BTreeSet<(SessionId, SubscriptionId)>,
    reads: HashMap<ReadId, SubscriptionId>,
    timers: Timers,
    /// Where each goes on if this batch fails, with the events that were queued in it.
    unsafe_moves: VecDeque<(Batch, SubscriptionId, Position)>,
    /// While sessions are restored: their records, by key.
    restoring: BTreeMap<Vec<u8>, Saved>,
}

impl Readers {
    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        self.restoring = records::load(cx)?;
        Ok(())
    }

    pub fn get(&self, id: SubscriptionId) -> Option<&Reader> {
        self.all.get(&id)
    }

    #[inline]
    pub fn get_mut(&mut self, id: SubscriptionId) -> Option<&mut Reader> {
        self.all.get_mut(&id)
    }

    pub fn are_any_fed(&self) -> bool {
        !self.fed.is_empty()
    }

    #[inline]
    fn fed_of(&self, session: SessionId) -> impl Iterator<Item = SubscriptionId> {
        let from = self.fed.range((session, SubscriptionId::from_index(0))..);
        from.take_while(move |(owner, _)| *owner == session).map(|(_, id)| *id)
    }

    pub fn confirmed_of(&self, session: SessionId) -> Vec<SubscriptionId> {
        self.fed_of(session).filter(|id| self.all[id].is_confirmed).collect()
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    pub fn wake_at(&mut self, id: SubscriptionId, time: Option<Time>) {
        self.timers.set(id.index(), time);
    }

    pub fn confirm(&mut self, id: SubscriptionId, cx: &mut Context<'_>) -> Option<String> {
        let reader = self.all.get_mut(&id)?;
        reader.is_confirmed = true;
        cx.wake(reader.session);
        reader.warning.take()
    }

    #[inline]
    pub fn peek(&mut self, id: SubscriptionId, stored: &Stored, cx: &mut Context<'_>) -> Peeked {
        let Some(reader) = self.all.get_mut(&id).filter(|it| !it.is_live) else {
            return Peeked::End;
        };
        if let Some(event) = reader.cursor.front() {
            return event;
        }
        if reader.retry_at > cx.now() {
            self.timers.set(id.index(), Some(reader.retry_at));
            return Peeked::Pending;
        }
        let filter = cx.subscription(id).topic().to_owned();
        let found = reader.cursor.peek(&filter, stored, cx);
        self.reads.extend(reader.cursor.read().map(|read| (read, id)));
        reader.report_gap(cx);
        if matches!(found, Peeked::End) && !cx.store_is_shared() {
            reader.is_live = true;
            if reader.operator.is_none() {
                self.fed.remove(&(reader.session, id));
            }
        }
        found
    }

    /// Has a subscription read on from `position`.
    pub fn seek(&mut self, id: SubscriptionId, position: Position, cx: &mut Context<'_>) {
        let Some(reader) = self.all.get_mut(&id) else { return };
        reader.cursor.seek(position);
        reader.is_live = false;
        self.fed.insert((reader.session, id));
        cx.wake(reader.session);
        reader.save(id, false, cx);
    }

    pub fn save(&mut self, id: SubscriptionId, cx: &mut Context<'_>) {
        let Some(reader) = self.all.get_mut(&id) else { return };
        if let (Some(before), Written::With(batch)) = (reader.saved, reader.save(id, true, cx)) {
            self.unsafe_moves.push_back((batch, id, before.position));
        }
    }

    pub fn lifecycle(&mut self, event: &Lifecycle<'_>, stored: &Stored, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Subscribed(session, id) => self.add(session, id, stored, cx),
            Lifecycle::Unsubscribed(session, id) => self.remove(session, id, cx),
            Lifecycle::Recovered => self.restoring.clear(),
            Lifecycle::Disconnected(session, _) => {
                for id in Vec::from_iter(self.fed_of(session)) {
                    let Some(reader) = self.all.get_mut(&id) else { continue };
                    reader.cursor.seek(reader.cursor.position());
                    reader.is_confirmed = true;
                    reader.ticket.take().into_iter().for_each(|it| cx.complete(it, Ok(())));
                }
            }
            Lifecycle::Read(read, page) => self.take_page(read, page, stored, cx),
            Lifecycle::Written(batch, result) => {
                let count = self.unsafe_moves.partition_point(|(own, ..)| *own <= batch);
                let moves = Vec::from_iter(self.unsafe_moves.drain(..count));
                for (_, id, from) in moves.into_iter().rev().filter(|_| result.is_err()) {
                    self.unsafe_moves.retain(|(_, other, _)| *other != id);
                    self.seek(id, from, cx);
                }
            }
            Lifecycle::Tick => {
                while let Some(index) = self.timers.pop_due(cx.now()) {
                    let reader = self.all.get(&SubscriptionId::from_index(index));
                    reader.into_iter().for_each(|reader| cx.wake(reader.session));
                }
            }
            Lifecycle::CountMemory => self.count_memory(cx),
            _ => {}
        }
    }

    fn add(
        &mut self,
        session: SessionId,
        id: SubscriptionId,
        stored: &Stored,
        cx: &mut Context<'_>,
    ) {
        // One that is made again with the same keys keeps its position.
        let since = cx.subscription(id).keys().since().filter(|_| !self.all.contains_key(&id));
        let Some(Ok(since)) = since.map(|text| Since::parse("since", text)) else { return };
        let saved = self.restoring.remove(&records::key_of(session, id, cx));
        let position = saved.map_or_else(|| stored.locate(since, cx), |it| it.position);
        // A subscription that waited for such a place might never get anything.
        let present = stored.present_if_before(position, cx).filter(|_| saved.is_none());
        let mut reader = Reader {
            session,
            cursor: Cursor::new(present.unwrap_or(position), true),
            is_live: saved.is_some_and(|it| it.is_live),
            operator: cx.subscription(id).has_operator().then(OperatorProgress::default),
            // A mailbox does not wait for a SUBACK, which its client may never get.
            is_confirmed: !cx.session(session).is_taken(),
            ticket: None,
            warning: None,
            retry_at: Time::default(),
            saved,
        };
        if saved.is_none() {
            reader.cursor.skip_trimmed(stored, cx.now());
            let gap = reader.cursor.take_warning().filter(|_| since != Since::After(0));
            reader.warning = present.map(|_| TOO_LATE.to_owned()).or(gap);
            reader.ticket = cx.store_is_shared().then(|| cx.defer());
            reader.save(id, false, cx);
        }
        if !reader.is_live || reader.operator.is_some() {
            self.fed.insert((session, id));
        }
        let must_read = reader.ticket.is_some();
        self.all.insert(id, reader);
        self.timers.set(id.index(), Some(cx.now()));
        if must_read {
            self.peek(id, stored, cx);
        }
    }

    fn remove(&mut self, session: SessionId, id: SubscriptionId, cx: &mut Context<'_>) {
        let Some(reader) = self.all.remove(&id) else { return };
        self.fed.remove(&(session, id));
        self.timers.set(id.index(), None);
        self.unsafe_moves.retain(|(_, other, _)| *other != id);
        reader.ticket.into_iter().for_each(|ticket| cx.complete(ticket, Ok(())));
        if reader.saved.is_some() && !cx.session(session).has_moved() {
            records::delete(records::key_of(session, id, cx), cx);
        }
        // The session's other subscriptions may have been waiting behind this one.
        let next = self.fed_of(session).next();
        if let Some(next) = next {
            self.timers.set(next.index(), Some(cx.now()));
        }
    }

    fn take_page(
        &mut self,
        read: ReadId,
        page: &Result<Page, StoreError>,
        stored: &Stored,
        cx: &mut Context<'_>,
    ) {
        let reader = self.reads.remove(&read).and_then(|id| self.all.get_mut(&id));
        let Some(reader) = reader.filter(|it| it.cursor.read() == Some(read)) else { return };
        match page {
            Ok(page) => reader.cursor.take_page(page, stored, cx.now()),
            Err(error) => {
                let client = cx.session(reader.session).name();
                log::error!("client {client:?}: its events from the history are delayed: {error}");
                reader.cursor.seek(reader.cursor.position());
                reader.retry_at = cx.now() + RETRY_AFTER;
            }
        }
        if let Some(ticket) = reader.ticket.take() {
            reader.warning = reader.cursor.take_warning().or(reader.warning.take());
            cx.complete(ticket, page.as_ref().map(drop).map_err(Into::into));
        }
        reader.report_gap(cx);
        cx.wake(reader.session);
    }

    fn count_memory(&self, cx: &mut Context<'_>) {
        cx.count_state((2 * self.all.len() * size_of::<Reader>()) as u64);
        for reader in self.fed.iter().filter_map(|(_, id)| self.all.get(id)) {
            let results = reader.operator.iter().flat_map(|it| &it.results);
            // A store in memory has counted the events.
            let page = if cx.store_is_persistent() { reader.cursor.memory() } else { 0 };
            let bytes = page + results.map(|(_, result)| memory_of(result)).sum::<u64>();
            match cx.session(reader.session).connection() {
                Some(on) => cx.count_buffers(on, bytes),
                None => cx.count_state(bytes),
            }
        }
    }
}

impl Reader {
    fn report_gap(&mut self, cx: &mut Context<'_>) {
        if self.cursor.take_gap() {
            cx.count_drop(self.session, OVERTAKEN);
        }
    }

    fn save(&mut self, id: SubscriptionId, has_advanced: bool, cx: &mut Context<'_>) -> Written {
        let saved = Saved { position: self.cursor.position(), is_live: self.is_live };
        let session = cx.session(self.session);
        let is_persistent = session.kept().is_some() || session.is_mailbox();
        if !is_persistent || !cx.store_is_persistent() || self.saved.replace(saved) == Some(saved) {
            return Written::Now;
        }
        records::save(records::key_of(self.session, id, cx), saved, has_advanced, cx)
    }
}
