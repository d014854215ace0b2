//! Retained messages: the last of each topic is kept for whoever subscribes later.
//!
//! They live in the retained store. A new subscription reads it a page at a time, at the pace of
//! its client, so a retained set may be far larger than any queue.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use crate::plugin::{Context, Lifecycle, Replay, Service, Validator, features_by_default};
use crate::storage::{Change, Page, Query, ReadId, StoreError};
use crate::types::event::{Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

const RETRY_AFTER: Duration = Duration::from_secs(1);

type Key = (SessionId, SubscriptionId);

/// Keeps retained events, and replays them.
#[derive(Default)]
pub struct Retained {
    /// Rises with each change to the retained store.
    version: u64,
    replays: BTreeMap<Key, Progress>,
    /// Reads under way, oldest first, and the version at which each began.
    reads: VecDeque<(ReadId, Key, u64)>,
    /// Keys that have changed since the oldest of those began.
    changes: Changes,
    /// The replays that have a page in memory.
    pages: BTreeSet<Key>,
    /// Sessions whose replay has run out of time, and goes on in the next turn.
    paused: BTreeSet<SessionId>,
    /// Replays whose read failed.
    retries: VecDeque<(Time, Key)>,
}

features_by_default!(Retained);

struct Progress {
    /// Anything newer has reached the subscription live.
    version: u64,
    /// Of the topic at which a page is read again, those with a lower version have been sent.
    first_unsent: u64,
    /// Whether it has got further since it was last paused. If not, it may not be paused again.
    has_advanced: bool,
    state: State,
}

#[derive(Default)]
struct Changes {
    /// Oldest first, each with its version.
    order: VecDeque<(u64, Rc<str>)>,
    latest: HashMap<Rc<str>, u64>,
}

impl Changes {
    fn note(&mut self, key: &str, version: u64) {
        let key = Rc::<str>::from(key);
        self.latest.insert(Rc::clone(&key), version);
        self.order.push_back((version, key));
    }

    fn has_since(&self, key: &str, version: u64) -> bool {
        self.latest.get(key).is_some_and(|latest| *latest > version)
    }

    fn forget_up_to(&mut self, version: u64) {
        while self.order.front().is_some_and(|(own, _)| *own <= version)
            && let Some((_, key)) = self.order.pop_front()
        {
            if !self.has_since(&key, version) {
                self.latest.remove(&key);
            }
        }
    }
}

enum State {
    /// The next page, from this topic on, has yet to be asked for.
    Unread(String),
    /// It has been asked for.
    Reading(String, ReadId),
    /// It is here, and was right at `version`.
    Sending { events: VecDeque<(u64, SharedEvent)>, version: u64, next: Option<String> },
}

impl Retained {
    fn take_page(&mut self, id: ReadId, page: &Result<Page, StoreError>, cx: &mut Context<'_>) {
        let position = self.reads.binary_search_by_key(&id.0, |(read, ..)| read.0).ok();
        let Some((_, key, began)) = position.and_then(|at| self.reads.remove(at)) else { return };
        if let Some(replay) = self.replays.get_mut(&key)
            && let State::Reading(from, awaited) = &replay.state
            && *awaited == id
        {
            match page {
                Ok(Page::Retained { events, next }) => {
                    let events = events.iter().filter(|(version, event)| {
                        (*version >= replay.first_unsent || event.topic() != from)
                            && *version <= replay.version
                            && !self.changes.has_since(&event.retained_key(), began)
                    });
                    let mut events = events.cloned().collect();
                    cx.partition.iter().for_each(|partition| partition.gather(&mut events));
                    self.pages.insert(key);
                    replay.state = State::Sending {
                        events: events.into(),
                        version: self.version,
                        next: next.clone(),
                    };
                    cx.wake(key.0);
                }
                Ok(_) => {}
                Err(error) => {
                    log::error!("retained messages are delayed: {error}");
                    self.retries.push_back((cx.now() + RETRY_AFTER, key));
                }
            }
        }
        let oldest = self.reads.front().map_or(u64::MAX, |&(_, _, began)| began);
        self.changes.forget_up_to(oldest);
    }

    fn store(&mut self, event: SharedEvent, cx: &mut Context<'_>) {
        if !self.reads.is_empty() {
            self.changes.note(&event.retained_key(), self.version);
        }
        let is_empty = event.view().payload().is_empty();
        // A publisher at QoS 1 or 2 waits for it, and so has it synced.
        cx.write_lazily(match is_empty {
            true => Change::ClearRetained(event.retained_key().into()),
            false => Change::Retain(self.version, event),
        });
    }

    fn count_memory(&self, cx: &mut Context<'_>) {
        cx.count_state((2 * self.replays.len() * size_of::<(Key, Progress)>()) as u64);
        // A store in memory has counted the events.
        if !cx.store_is_persistent() {
            return;
        }
        for key in &self.pages {
            let Some(State::Sending { events, .. }) = self.replays.get(key).map(|it| &it.state)
            else {
                continue;
            };
            let bytes = events.iter().map(|(_, it)| SharedEvent::OVERHEAD + it.size()).sum();
            let session = cx.session(key.0);
            match session.connection().filter(|_| session.kept().is_none()) {
                Some(on) => cx.count_buffers(on, bytes),
                None => cx.count_state(bytes),
            }
        }
    }

    fn retry(&mut self, cx: &mut Context<'_>) {
        while let Some(&(_, key)) = self.retries.front().filter(|(due, _)| *due <= cx.now()) {
            self.retries.pop_front();
            if let Some(replay) = self.replays.get_mut(&key)
                && let State::Reading(from, _) = &replay.state
            {
                replay.state = State::Unread(from.clone());
                cx.wake(key.0);
            }
        }
    }
}

impl Service for Retained {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::SendRetained(session, subscription) => {
                let state = State::Unread(String::new());
                let replay =
                    Progress { version: self.version, first_unsent: 0, has_advanced: false, state };
                self.pages.remove(&(session, subscription));
                self.replays.insert((session, subscription), replay);
                cx.wake(session);
            }
            Lifecycle::Unsubscribed(session, subscription) => {
                self.pages.remove(&(session, subscription));
                // The session's other replays may have been waiting behind this one.
                self.replays.remove(&(session, subscription)).inspect(|_| cx.wake(session));
            }
            Lifecycle::Read(id, page) => self.take_page(id, page, cx),
            Lifecycle::Started => self.version = cx.new_serial(),
            #[cfg(feature = "_import")]
            Lifecycle::Imported(crate::plugin::Imported::Retained(it)) => self.published(it, cx),
            Lifecycle::Ended(session) => _ = self.paused.remove(&session),
            Lifecycle::Tick => {
                self.retry(cx);
                mem::take(&mut self.paused).into_iter().for_each(|session| cx.wake(session));
            }
            Lifecycle::CountMemory => self.count_memory(cx),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        if self.paused.is_empty() {
            self.retries.front().map(|&(due, _)| due)
        } else {
            Some(Time::default())
        }
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if !event.envelope().retain {
            return;
        }
        self.version = cx.new_serial();
        match cx.partition.as_ref().map(|partition| partition.split(event.share())) {
            Some(copies) => copies.into_iter().for_each(|copy| self.store(copy, cx)),
            None => self.store(event.share(), cx),
        }
    }

    /// Its broker may have put it in a retained store that this one shares.
    fn relayed(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if event.envelope().retain {
            self.version = cx.new_serial();
            if !self.reads.is_empty() {
                self.changes.note(event.topic(), self.version);
            }
        }
    }
}

impl Validator for Retained {
    #[inline]
    fn check_event(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        if !event.envelope().retain || event.payload().is_empty() {
            return Ok(());
        }
        if !cx.store_is_persistent() {
            cx.check_memory(0)?;
        }
        cx.check_store_health().and_then(|()| cx.check_store_to_retain(event))
    }
}

impl Replay for Retained {
    #[inline]
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        while !self.replays.is_empty() && !self.paused.contains(&to) {
            let first = self.replays.range_mut((to, SubscriptionId::from_index(0))..).next();
            let (&key, replay) = first.filter(|(key, _)| key.0 == to)?;

            match &mut replay.state {
                State::Reading(..) => break,
                // A filter that passes nothing never fills the client's buffer.
                _ if replay.has_advanced && cx.is_out_of_time() => {
                    replay.has_advanced = false;
                    self.paused.insert(to);
                }
                State::Unread(from) => {
                    self.pages.remove(&key);
                    let filter = cx.widen(cx.subscription(key.1).topic()).into();
                    let id = cx.read(Query::Retained { filter, from: from.clone() });
                    self.reads.push_back((id, key, self.version));
                    replay.state = State::Reading(mem::take(from), id);
                }
                State::Sending { events, version, next } => match events.pop_front() {
                    // An old value must never follow a new one, so a page that may be stale is
                    // read again.
                    Some((unsent, event)) if *version != self.version => {
                        replay.first_unsent = unsent;
                        replay.state = State::Unread(event.topic().to_owned());
                    }
                    Some((_, event)) if event.envelope().has_expired(cx.now()) => {}
                    Some((_, event)) => {
                        replay.has_advanced = true;
                        // Its filter, or its mailbox, may take any time over it.
                        cx.spend_unknown();
                        return Some((key.1, event));
                    }
                    None => match next.take() {
                        Some(from) => {
                            (replay.state, replay.first_unsent) = (State::Unread(from), 0);
                            replay.has_advanced = true;
                        }
                        None => {
                            self.replays.remove(&key);
                            self.pages.remove(&key);
                        }
                    },
                },
            }
        }
        None
    }
}
