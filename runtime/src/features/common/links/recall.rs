//! Retained events stay on the broker where they were published. A new subscription *recalls* those
//! of the other brokers: each reads its retained store, and the answers come back the way that it went.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashSet;

use super::link::Link;
use super::notes::Note;
use super::{Links, Shape};
use crate::host::net::dial::send_buffer;
use crate::plugin::Context;
use crate::storage::{Page, Query, ReadId, StoreError};
use crate::types::event::SharedEvent;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::registry::Capability;
use crate::types::time::Time;
use crate::types::topics;

const NO_ROOM: &str = "too many retained events of other brokers are waiting";

/// The recalls that this broker has made or passed on, and its reads of the store for neighbours.
#[derive(Default)]
pub(super) struct Recalls {
    last_number: u64,
    all: BTreeMap<u64, Recall>,
    /// For this broker's subscribers.
    replays: BTreeMap<(SessionId, SubscriptionId), Replay>,
    waiting: usize,
    /// Subscriptions that were made while the parent was away, with their topic filters.
    postponed: BTreeMap<(SessionId, SubscriptionId), Box<str>>,
}

struct Recall {
    asker: Asker,
    /// The links that have more to send.
    awaited: Vec<usize>,
    reading: Option<Reading>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    Subscriber(SessionId, SubscriptionId),
    /// With its own number for the recall.
    Link(usize, u64),
}

struct Reading {
    filter: Box<str>,
    from: String,
    read: Option<ReadId>,
}

#[derive(Default)]
struct Replay {
    /// Those of its recalls that are under way.
    numbers: Vec<u64>,
    events: VecDeque<SharedEvent>,
    /// Topics whose newer value the subscription has had live.
    superseded: HashSet<Box<str>>,
}

impl Recalls {
    /// The bytes of the events that wait for subscribers.
    pub fn memory(&self) -> u64 {
        self.waiting as u64
    }

    pub fn supersede(&mut self, topic: &str) {
        self.replays.values_mut().for_each(|replay| _ = replay.superseded.insert(topic.into()));
    }

    pub fn next_for(&mut self, to: SessionId, now: Time) -> Option<(SubscriptionId, SharedEvent)> {
        loop {
            let own = self.replays.range_mut((to, SubscriptionId::from_index(0))..);
            let mut own = own.take_while(|(key, _)| key.0 == to);
            let (&key, replay) = own.find(|(_, replay)| !replay.events.is_empty())?;
            let event = replay.events.pop_front()?;
            self.waiting -= event.size() as usize;
            let is_stale = replay.superseded.contains(event.topic());
            if replay.events.is_empty() && replay.numbers.is_empty() {
                self.replays.remove(&key);
            }
            if !is_stale && !event.envelope().has_expired(now) {
                return Some((key.1, event));
            }
        }
    }

    pub fn cancel(&mut self, session: SessionId, id: SubscriptionId) {
        self.postponed.remove(&(session, id));
        if let Some(Replay { numbers, events, .. }) = self.replays.remove(&(session, id)) {
            self.waiting -= events.iter().map(|event| event.size() as usize).sum::<usize>();
            numbers.iter().for_each(|number| _ = self.all.remove(number));
        }
    }

    /// Forgets what a link that has ended asked, and what it owes.
    pub fn forget_link(&mut self, key: usize) {
        self.all.retain(|_, recall| {
            recall.awaited.retain(|other| *other != key);
            !matches!(recall.asker, Asker::Link(asker, _) if asker == key)
        });
    }
}

/// Recalled events that wait for subscribers or for a link may have so many bytes.
fn max_waiting(cx: &Context<'_>) -> usize {
    8 * send_buffer(cx.memory_limit())
}

fn retains(cx: &Context<'_>) -> bool {
    cx.registry().has(Capability::RetainedMessages)
}

impl Links {
    pub(super) fn recall_for(&mut self, session: SessionId, id: SubscriptionId, cx: &Context<'_>) {
        self.recalls.cancel(session, id);
        if !retains(cx) {
            return;
        }
        let filter = cx.subscription(id).topic();
        self.begin_recall(Asker::Subscriber(session, id), filter, None, None);
        let has_parent = self.plan.shape == Shape::Tree && !self.plan.dial.is_empty();
        if has_parent && !self.links.iter().any(|(_, it)| it.is_ours && it.told.is_some()) {
            self.recalls.postponed.insert((session, id), filter.into());
        }
    }

    /// Asks the parent, which has just been linked. A site's clients are often there before it.
    pub(super) fn recall_postponed(&mut self, parent: usize) {
        let postponed = std::mem::take(&mut self.recalls.postponed);
        for ((session, id), filter) in postponed {
            self.begin_recall(Asker::Subscriber(session, id), &filter, None, Some(parent));
        }
    }

    pub(super) fn take_recall(&mut self, key: usize, number: u64, filter: &str, cx: &Context<'_>) {
        let is_fit = topics::check_filter(filter).is_ok() && !topics::is_system(filter);
        let reading = Reading { filter: filter.into(), from: String::new(), read: None };
        self.begin_recall(
            Asker::Link(key, number),
            filter,
            Some(reading).filter(|_| is_fit && retains(cx)),
            None,
        );
    }

    /// It goes to all links that may have such events, or to the `only` one.
    fn begin_recall(
        &mut self,
        asker: Asker,
        filter: &str,
        reading: Option<Reading>,
        only: Option<usize>,
    ) {
        let recalls = &mut self.recalls;
        recalls.last_number += 1;
        let (number, mut awaited) = (recalls.last_number, Vec::new());
        for (key, link) in self.links.iter_mut().filter(|(_, link)| link.told.is_some()) {
            let goes_on = match asker {
                Asker::Subscriber(..) => only.is_none_or(|only| only == key),
                Asker::Link(from, _) => from != key && self.plan.shape == Shape::Tree,
            };
            let mut advertised =
                link.session.iter().flat_map(|it| self.advertised.get(it)).flatten();
            if goes_on && advertised.any(|it| topics::overlap(it, filter)) {
                link.tell(&Note::Recall(number, filter.to_owned()));
                awaited.push(key);
            }
        }
        if let Asker::Subscriber(session, id) = asker {
            if awaited.is_empty() {
                return;
            }
            recalls.replays.entry((session, id)).or_default().numbers.push(number);
        }
        recalls.all.insert(number, Recall { asker, awaited, reading });
    }

    pub(super) fn take_recalled(
        &mut self,
        key: usize,
        number: u64,
        event: Option<SharedEvent>,
        cx: &mut Context<'_>,
    ) {
        let Recalls { all, replays, waiting, .. } = &mut self.recalls;
        let Some(recall) = all.get_mut(&number).filter(|it| it.awaited.contains(&key)) else {
            return;
        };
        let Some(event) = event else { return recall.awaited.retain(|other| *other != key) };
        match recall.asker {
            Asker::Subscriber(session, _) if *waiting > max_waiting(cx) => {
                cx.count_drop(session, NO_ROOM)
            }
            Asker::Subscriber(session, id) => {
                if topics::matches(cx.subscription(id).topic(), event.topic()) {
                    *waiting += event.size() as usize;
                    replays.entry((session, id)).and_modify(|it| it.events.push_back(event));
                    cx.wake(session);
                }
            }
            Asker::Link(asker, number) => pass_on(&mut self.links[asker], number, event, cx),
        }
    }

    pub(super) fn take_page(
        &mut self,
        id: ReadId,
        page: &Result<Page, StoreError>,
        cx: &mut Context<'_>,
    ) {
        let is_reader =
            |it: &&mut Recall| it.reading.as_ref().is_some_and(|it| it.read == Some(id));
        let Some(recall) = self.recalls.all.values_mut().find(is_reader) else { return };
        let (Asker::Link(asker, number), Some(reading)) = (recall.asker, recall.reading.take())
        else {
            return;
        };
        match page {
            Ok(Page::Retained { events, next }) => {
                events
                    .iter()
                    .for_each(|(_, it)| pass_on(&mut self.links[asker], number, it.clone(), cx));
                recall.reading = next.clone().map(|from| Reading { from, read: None, ..reading });
            }
            Ok(_) => {}
            Err(error) => log::error!("another broker goes without retained messages: {error}"),
        }
    }

    /// Reads on for links that have room, and ends the recalls that have nothing more to come.
    pub(super) fn advance_recalls(&mut self, cx: &mut Context<'_>) {
        let Recalls { all, replays, .. } = &mut self.recalls;
        all.retain(|own, Recall { asker, awaited, reading }| {
            let is_done = awaited.is_empty() && reading.is_none();
            match (*asker, reading) {
                (Asker::Link(key, _), Some(Reading { filter, from, read: read @ None }))
                    if self.links[key].has_room() =>
                {
                    *read = Some(
                        cx.read(Query::Retained { filter: filter.clone(), from: from.clone() }),
                    );
                }
                (Asker::Link(key, number), _) if is_done => {
                    self.links[key].tell(&Note::Recalled(number, None));
                }
                (Asker::Subscriber(session, id), _) if is_done => {
                    let replay = replays.entry((session, id)).or_default();
                    replay.numbers.retain(|number| number != own);
                    if replay.numbers.is_empty() && replay.events.is_empty() {
                        replays.remove(&(session, id));
                    }
                }
                _ => {}
            }
            !is_done
        });
    }
}

fn pass_on(link: &mut Link, number: u64, event: SharedEvent, cx: &mut Context<'_>) {
    match link.session.filter(|it| link.is_open() && cx.check_still_readable(*it, &event).is_ok()) {
        Some(session) if link.output.len() > max_waiting(cx) => cx.count_drop(session, NO_ROOM),
        Some(_) => link.tell(&Note::Recalled(number, Some(event))),
        None => {}
    }
}
