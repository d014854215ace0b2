//! Which brokers are alive, and whether others may have taken this one for dead.
//!
//! Silence is counted in this broker's own heartbeats as they come back from NATS. While it cannot
//! hear itself it learns nothing of others, so an outage makes nobody dead.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::iter;
use std::rc::Rc;
use std::time::{Duration, Instant};

use async_nats::Subscriber;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::api::{ANSWER_WITHIN, Api};
use super::journal::Journals;
use super::worker::Report;
use crate::features::nats::connection::OWN;
use crate::features::nats::thread::Reporter;
use crate::storage::record::{RecordReader, RecordWriter};

/// So many heartbeats go out in the shortest silence that has a journal taken.
const BEATS_PER_PATIENCE: u32 = 4;
/// A heartbeat names so many brokers whose journals its sender has taken.
const MAX_NAMED: usize = 16;
const CHECKED_AT_ONCE: usize = 64;

pub(super) fn subject() -> String {
    format!("{OWN}.heartbeat")
}

/// Another broker that has been heard.
#[derive(Default)]
struct Peer {
    /// The count of [echoes](Heartbeats::echoes) when it was last heard.
    heard_at: u64,
    /// How many of this broker's journals it says it has taken.
    has_taken: u64,
}

pub(super) struct Heartbeats {
    broker: u64,
    period: Duration,
    dead_after: Duration,
    /// How many of this broker's heartbeats have come back in time.
    echoes: Cell<u64>,
    alive: RefCell<HashMap<u64, Peer>>,
    /// The brokers whose journals this one has taken without their answer, and how many.
    taken: RefCell<VecDeque<(u64, u64)>>,
    /// Until when no other broker will take this one for dead.
    lease: Cell<Option<Instant>>,
    /// How often journals may have been taken from this broker, and how many of those times a
    /// [check](Self::check_journals) has followed.
    doubts: Cell<u64>,
    checked: Cell<u64>,
    has_doubt: Notify,
    has_death: Notify,
}

impl Heartbeats {
    pub fn new(broker: u64, dead_after: Duration) -> Self {
        Self {
            broker,
            period: dead_after.min(ANSWER_WITHIN) / BEATS_PER_PATIENCE,
            dead_after,
            echoes: Cell::default(),
            alive: RefCell::default(),
            taken: RefCell::default(),
            lease: Cell::default(),
            doubts: Cell::default(),
            checked: Cell::default(),
            has_doubt: Notify::new(),
            has_death: Notify::new(),
        }
    }

    /// Whether a broker has been heard within `jetstream.dead-after`.
    pub fn is_alive(&self, broker: u64) -> bool {
        self.alive.borrow().contains_key(&broker)
    }

    /// Waits until a broker has died since the last call.
    pub async fn next_death(&self) {
        self.has_death.notified().await;
    }

    /// How long a broker's clients still have to come back. One that has never been heard may have
    /// died just before this one started.
    pub fn grace(&self, broker: u64) -> Duration {
        let heard_at = self.alive.borrow().get(&broker).map_or(0, |peer| peer.heard_at);
        self.dead_after.saturating_sub(self.silence_since(heard_at))
    }

    fn silence_since(&self, heard_at: u64) -> Duration {
        // The first echo may have followed at once.
        let periods = (self.echoes.get() - heard_at).saturating_sub(1);
        self.period.saturating_mul(periods.try_into().unwrap_or(u32::MAX))
    }

    /// Has the heartbeats tell `broker` that it has lost a journal, in case it is alive.
    pub fn note_taken_from(&self, broker: u64) {
        let mut taken = self.taken.borrow_mut();
        let position = taken.iter().position(|(other, _)| *other == broker);
        let count = position.and_then(|it| taken.remove(it)).map_or(0, |(_, count)| count);
        taken.push_front((broker, count + 1));
        taken.truncate(MAX_NAMED);
    }

    /// Sends heartbeats, and takes those that are `heard`.
    pub async fn run(self: Rc<Self>, api: Api, mut heard: Subscriber, reporter: Reporter<Report>) {
        let (mut beats, mut number, mut sent_at) = (interval(self.period), 0, Instant::now());
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                Some(message) = heard.next() => {
                    let mut body = RecordReader(&message.payload);
                    match body.number().zip(body.number()) {
                        Some((sender, _)) if sender != self.broker => self.take_beat(sender, body),
                        // Earlier ones have waited out an outage, and come all at once.
                        Some((_, own)) if own == number => self.take_echo(sent_at, &reporter),
                        _ => {}
                    }
                }
                _ = beats.tick() => {
                    (number, sent_at) = (number + 1, Instant::now());
                    _ = api.0.publish(subject(), self.encode(number).into()).await;
                }
            }
        }
    }

    fn encode(&self, number: u64) -> Vec<u8> {
        let head = RecordWriter::default().number(self.broker).number(number);
        let taken = self.taken.borrow();
        taken.iter().fold(head, |body, &(from, count)| body.number(from).number(count)).finish()
    }

    fn take_beat(&self, sender: u64, mut taken: RecordReader<'_>) {
        let mut taken = iter::from_fn(|| taken.number().zip(taken.number()));
        let has_taken = taken.find(|(from, _)| *from == self.broker).map_or(0, |(_, count)| count);
        let peer = Peer { heard_at: self.echoes.get(), has_taken };
        let before = self.alive.borrow_mut().insert(sender, peer).unwrap_or_default();
        if has_taken > before.has_taken {
            log::warn!("jetstream: the broker {sender:x} has taken this one for dead");
            self.doubt();
        }
    }

    fn take_echo(&self, sent_at: Instant, reporter: &Reporter<Report>) {
        self.echoes.update(|count| count + 1);
        self.alive.borrow_mut().retain(|broker, peer| {
            let is_alive = self.silence_since(peer.heard_at) < self.dead_after;
            if !is_alive {
                log::warn!("jetstream: the broker {broker:x} is silent, and counts as dead");
                self.has_death.notify_one();
            }
            is_alive
        });
        let lease = sent_at + self.period * (BEATS_PER_PATIENCE - 1);
        if self.lease.replace(Some(lease)).is_some_and(|last| last < Instant::now()) {
            self.doubt();
        }
        if self.checked.get() == self.doubts.get() {
            reporter.report(Report::Lease(lease));
        }
    }

    fn doubt(&self) {
        self.doubts.update(|count| count + 1);
        self.has_doubt.notify_one();
    }

    /// Whenever journals may have been taken from this broker, reports those that seem so.
    pub async fn check_journals(
        self: Rc<Self>,
        journals: Rc<Journals>,
        reporter: Reporter<Report>,
    ) {
        let check = async |journal_key| match journals.tail(&journal_key).await {
            Ok(Some(tail)) if tail.holder == self.broker => {}
            Ok(_) => reporter.report(Report::Suspect(journal_key)),
            Err(_) => self.doubt(),
        };
        loop {
            self.has_doubt.notified().await;
            let doubts = self.doubts.get();
            let held = Vec::from_iter(journals.tails.borrow().keys().cloned());
            stream::iter(held).for_each_concurrent(CHECKED_AT_ONCE, &check).await;
            self.checked.set(doubts);
            sleep(self.period).await;
        }
    }
}
