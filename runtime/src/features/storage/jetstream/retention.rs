//! Holds the log to `jetstream.max-size`: it is trimmed as it grows, and publishes are refused
//! while what is unread fills it.
//!
//! The stream has no such limit of its own. A server that refused a write would hold up the
//! journals, by which readers make room; and 2.9 drops old messages even when it is told to refuse.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::Settings;
use super::api::{ANSWER_WITHIN, Api, Outcome, State};
use super::readers::Readers;
use super::streams::{self, LOG, in_log};
use super::trim::{Needs, Topics};
use super::worker::Report;
use crate::features::nats::thread::Reporter;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// Other brokers fill the log too.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// While publishes are refused, or trimming fails.
const RETRY_EVERY: Duration = Duration::from_millis(500);

/// For which events the log has room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Room {
    #[default]
    ForAll,
    /// For none that match the topic filters of a reader who has taken half of it.
    Except(Vec<String>),
    ForNone,
}

impl Room {
    pub fn check(&self, topic: &str) -> Result<(), Refusal> {
        match self {
            Self::ForNone => Err(Refusal::limit("the log has reached `jetstream.max-size`")),
            Self::Except(filters) if filters.iter().any(|it| topics::matches(it, topic)) => {
                Err(Refusal::limit("a subscriber's backlog takes half of `jetstream.max-size`"))
            }
            _ => Ok(()),
        }
    }
}

/// Writes to the log, no faster than that can be trimmed.
#[derive(Default)]
pub(super) struct Gauge {
    /// The log's bytes as last seen.
    seen: Cell<u64>,
    /// What this broker has added since.
    added: Cell<u64>,
    is_full: Cell<bool>,
    writing_since: Cell<Option<Instant>>,
    must_look: Notify,
    has_looked: Notify,
}

impl Gauge {
    /// As [`Api::store_all`]. A log that is known to be full takes them too, since they were
    /// admitted before that.
    pub async fn store(
        &self,
        api: &Api,
        max_size: u64,
        id: &str,
        events: Vec<(String, Bytes)>,
    ) -> Outcome<()> {
        let bytes: u64 = events.iter().map(|(on, body)| streams::size_in_log(on, body)).sum();
        while bytes > 0 && self.seen.get() + self.added.get() >= max_size && !self.is_full.get() {
            self.must_look.notify_one();
            self.has_looked.notified().await;
        }
        self.writing_since.set(Some(Instant::now()));
        let stored = api.store_all(id, events).await;
        self.writing_since.set(None);
        self.added.set(self.added.get() + bytes);
        if bytes > 0 && self.added.get() >= max_size / 64 {
            self.must_look.notify_one();
        }
        stored
    }

    fn see(&self, bytes: u64) {
        self.seen.set(bytes);
        self.added.set(0);
    }

    /// The server may be out of room.
    fn is_stuck(&self) -> bool {
        self.writing_since.get().is_some_and(|since| since.elapsed() > ANSWER_WITHIN)
    }
}

/// The task that trims.
pub(super) struct Retention {
    api: Api,
    settings: Settings,
    gauge: Rc<Gauge>,
    readers: Readers,
    trimmed_topics: Topics,
    room: Room,
    /// The owners of the backlogs that have been warned of, and how many percent of its limit each is.
    warned: HashMap<String, u64>,
    /// The log's size after it was last trimmed.
    trimmed_to: u64,
    trim_at: Instant,
}

impl Retention {
    pub fn new(api: Api, settings: Settings, gauge: Rc<Gauge>, readers: Readers) -> Self {
        let (trimmed_topics, room, warned, trimmed_to) = Default::default();
        let trim_at = Instant::now();
        Self { api, settings, gauge, readers, trimmed_topics, room, warned, trimmed_to, trim_at }
    }

    pub async fn run(mut self, reporter: Reporter<Report>) {
        let (mut is_failing, mut reported) = (false, HashMap::default());
        loop {
            let outcome = self.look().await;
            if let (Err(error), false) = (&outcome, is_failing) {
                log::warn!("jetstream: cannot trim the log: {error}");
            }
            is_failing = outcome.is_err();
            let room = outcome.unwrap_or_else(|_| {
                self.trim_at = Instant::now() + RETRY_EVERY;
                let size = self.gauge.seen.get() + self.gauge.added.get();
                if size >= self.settings.max_size { Room::ForNone } else { self.room.clone() }
            });
            if room != self.room {
                announce(&room);
                self.gauge.is_full.set(room == Room::ForNone);
                reporter.report(Report::Room(room.clone()));
                self.room = room;
            }
            if reported != self.warned {
                reported.clone_from(&self.warned);
                reporter.report(Report::Backlogs(reported.clone()));
            }
            self.gauge.has_looked.notify_waiters();
            let pause = self.trim_at.duration_since(Instant::now()).min(LOOK_EVERY);
            _ = timeout(pause, self.gauge.must_look.notified()).await;
        }
    }

    /// Trims if that is due.
    async fn look(&mut self) -> Outcome<Room> {
        let (state, max_size) = (self.api.state(LOG).await?, self.settings.max_size);
        self.gauge.see(state.bytes);
        self.trimmed_to = self.trimmed_to.min(state.bytes);
        let has_grown = state.bytes >= (self.trimmed_to + max_size / 8).min(max_size);
        let began = Instant::now();
        let is_urgent = (has_grown && self.room != Room::ForNone) || self.gauge.is_stuck();
        if !is_urgent && began < self.trim_at {
            return Ok(self.room.clone());
        }
        let room = self.trim(&state).await?;
        self.trim_at = Instant::now()
            + match room {
                Room::ForAll => self.settings.sweep.min(self.settings.group_expiry),
                _ => RETRY_EVERY.max(began.elapsed()),
            };
        Ok(room)
    }

    async fn trim(&mut self, before: &State) -> Outcome<Room> {
        let (api, max_size) = (&self.api, self.settings.max_size);
        let readers = self.readers.find(api, self.settings.group_expiry).await?;
        let needs = Needs::of(api, &readers, before).await?;
        let oldest = needs.first_on("#");
        if oldest > before.first {
            api.purge(LOG, "", Some(oldest)).await?;
        }
        let mut state = api.state(LOG).await?;
        if oldest < before.last && (state.bytes >= max_size / 8 || self.gauge.is_stuck()) {
            needs.trim_topics(api, &mut self.trimmed_topics).await?;
            state = api.state(LOG).await?;
        }
        self.trimmed_to = state.bytes;
        // The last event always stays, and must not fill a small log for good.
        let last = api.next(LOG, &in_log("#"), state.last.saturating_sub(1)).await?;
        let size = state.bytes.saturating_sub(last.map_or(0, |it| it.body.len() as u64));
        self.gauge.see(size);

        let backlogs = if size >= max_size / 4 {
            needs.backlogs(api, max_size / 4).await?
        } else {
            HashMap::default()
        };
        let is_in_the_way = |reader| {
            size >= max_size || backlogs.get(&reader).is_some_and(|it| *it >= max_size / 2)
        };
        if self.readers.end_memberless(api, is_in_the_way).await? {
            return Box::pin(self.trim(&state)).await;
        }
        let (mut warned, mut filters) = (HashMap::default(), Vec::new());
        for (reader, bytes) in backlogs.into_iter().map(|(it, bytes)| (it, bytes.min(size))) {
            let own = || needs.unread.iter().filter(|it| it.reader == reader).map(|it| it.place);
            if bytes >= max_size / 4
                && let Some(owner) = own().map(|it| &it.owner).min()
                && warned.insert(owner.clone(), bytes * 200 / max_size).is_none()
                && !self.warned.contains_key(owner)
            {
                log::warn!(
                    "{owner} has about {bytes} bytes waiting in the log. At half of \
                     `jetstream.max-size` publishes for it are refused, until it reads them, \
                     unsubscribes or ends"
                );
            }
            if bytes >= max_size / 2 {
                filters.extend(own().map(|it| it.filter.clone()));
            }
        }
        self.warned = warned;
        filters.sort_unstable();
        filters.dedup();
        // What has come meanwhile may be wanted by nobody. Writers wait for the next round.
        let is_certain = state.last == before.last || self.room == Room::ForNone;
        Ok(match filters.is_empty() {
            _ if size >= max_size && is_certain => Room::ForNone,
            true => Room::ForAll,
            false => Room::Except(filters),
        })
    }
}

fn announce(room: &Room) {
    match room {
        Room::ForAll => log::info!("jetstream: the log has room again"),
        Room::Except(filters) => log::error!(
            "jetstream: a backlog takes half of `jetstream.max-size`; publishes at QoS 1 and 2 \
             are refused on {:?}",
            &filters[..filters.len().min(10)]
        ),
        Room::ForNone => log::error!(
            "jetstream: the log has reached `jetstream.max-size`; publishes at QoS 1 and 2 are refused"
        ),
    }
}
