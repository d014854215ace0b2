//! The `$SYS` topics, under the names that Mosquitto gives them. They behave as retained messages
//! do, and never touch the store.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashSet;

use crate::plugin::{Context, Counters, Lifecycle, Metric, Replay, Service};
use crate::types::event::{Envelope, Event, Origin, Properties, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::time::Time;
use crate::types::topics;

type Key = (SessionId, SubscriptionId);
type Reading = fn(&Counters) -> u64;

const VALUES: &[(&str, Reading)] = &[
    ("clients/connected", |it| it.get(Metric::Connected)),
    ("clients/disconnected", |it| it.get(Metric::Away)),
    ("clients/total", |it| it.get(Metric::Connected) + it.get(Metric::Away)),
    ("subscriptions/count", |it| it.get(Metric::Subscriptions)),
    ("messages/received", |it| it.get(Metric::Received)),
    ("messages/sent", |it| it.get(Metric::Sent)),
    ("bytes/received", |it| it.get(Metric::ReceivedBytes)),
    ("bytes/sent", |it| it.get(Metric::SentBytes)),
    ("publish/messages/received", |it| it.get(Metric::Received)),
    ("publish/messages/sent", |it| it.get(Metric::Sent)),
    ("publish/messages/dropped", dropped),
    ("store/messages/count", |it| it.get(Metric::Queued) + it.get(Metric::MailboxEvents)),
    ("queues/longest", |it| it.get(Metric::LongestQueue)),
    ("operators/evictions", |it| it.get(Metric::Evictions)),
];

/// The totals whose rates are reported.
const LOADS: [(&str, Reading); 6] = [
    ("connections", |it| it.get(Metric::Connects)),
    ("messages/received", |it| it.get(Metric::Received)),
    ("messages/sent", |it| it.get(Metric::Sent)),
    ("bytes/received", |it| it.get(Metric::ReceivedBytes)),
    ("bytes/sent", |it| it.get(Metric::SentBytes)),
    ("publish/dropped", dropped),
];
const LOAD_MINUTES: [u8; 3] = [1, 5, 15];

fn dropped(counters: &Counters) -> u64 {
    counters.drops().values().sum()
}

/// Moving averages of how much a total rises in a minute.
#[derive(Default)]
struct Load {
    total: u64,
    averages: [f64; LOAD_MINUTES.len()],
}

impl Load {
    fn update(&mut self, total: u64, elapsed: Duration) {
        let minutes = elapsed.as_secs_f64() / 60.0;
        let rate = (total - std::mem::replace(&mut self.total, total)) as f64 / minutes;
        for (average, span) in self.averages.iter_mut().zip(LOAD_MINUTES) {
            *average = rate + (*average - rate) * (-minutes / f64::from(span)).exp();
        }
    }
}

/// Publishes the `$SYS` topics, while anybody listens.
pub(super) struct SysTopics {
    interval: Duration,
    started: Time,
    updated: Time,
    loads: [Load; LOADS.len()],
    listeners: HashSet<SubscriptionId>,
    /// What each topic said when it was last published.
    published: Vec<SharedEvent>,
    /// Whether the next measurement is for that.
    is_due: bool,
    /// Subscriptions that get every topic at the next measurement.
    newcomers: BTreeSet<Key>,
    /// The topics as they were then, and the position of the next to be sent.
    replays: BTreeMap<Key, (Rc<[SharedEvent]>, usize)>,
}

impl SysTopics {
    /// Nobody listens yet.
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            started: Time::default(),
            updated: Time::default(),
            loads: Default::default(),
            listeners: HashSet::default(),
            published: Vec::new(),
            is_due: false,
            newcomers: BTreeSet::new(),
            replays: BTreeMap::new(),
        }
    }

    pub fn uptime(&self, now: Time) -> Duration {
        self.started.until(now)
    }

    fn tick(&mut self, cx: &mut Context<'_>) {
        let elapsed = std::mem::replace(&mut self.updated, cx.now()).until(cx.now());
        for (load, (_, read)) in self.loads.iter_mut().zip(LOADS) {
            load.update(read(&cx.counters), elapsed);
        }
        if !self.listeners.is_empty() {
            self.is_due = true;
            cx.ask_to_measure();
        }
    }

    fn events(&self, cx: &Context<'_>) -> Vec<SharedEvent> {
        let broker = Rc::default();
        let event = |name: &str, text: String| {
            let envelope = Envelope { origin: Origin::Broker, ..Envelope::default() };
            let topic = ["$SYS/broker/", name].concat();
            Event::new(&topic, Properties::default(), text.as_bytes(), &broker, envelope).share()
        };
        let mut events = vec![
            event("version", format!("brokersmith version {}", cx.registry().version)),
            event("uptime", format!("{} seconds", self.uptime(cx.now()).as_secs())),
        ];
        events
            .extend(VALUES.iter().map(|(name, read)| event(name, read(&cx.counters).to_string())));
        for (load, (name, _)) in self.loads.iter().zip(LOADS) {
            for (average, span) in load.averages.iter().zip(LOAD_MINUTES) {
                events.push(event(&format!("load/{name}/{span}min"), format!("{average:.2}")));
            }
        }
        for bridge in &cx.counters.bridges {
            let values = [("connected", u64::from(bridge.is_up)), ("backlog", bridge.backlog)];
            for (what, value) in values {
                events.push(event(&format!("bridges/{}/{what}", bridge.name), value.to_string()));
            }
        }
        events
    }

    fn forget_replay(&mut self, session: SessionId, id: SubscriptionId) {
        self.newcomers.remove(&(session, id));
        self.replays.remove(&(session, id));
    }

    fn report(&mut self, cx: &mut Context<'_>) {
        let events = Rc::<[_]>::from(self.events(cx));
        for (position, event) in events.iter().enumerate() {
            if self.is_due && self.published.get(position) != Some(event) {
                cx.route(event.clone());
            }
        }
        for (session, id) in std::mem::take(&mut self.newcomers) {
            self.replays.insert((session, id), (Rc::clone(&events), 0));
            cx.wake(session);
            // It may have been told a value that is gone again by the next tick.
            self.published.clear();
        }
        if std::mem::take(&mut self.is_due) {
            self.published = events.to_vec();
        }
    }
}

impl Service for SysTopics {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Started => (self.started, self.updated) = (cx.now(), cx.now()),
            Lifecycle::Tick if self.updated + self.interval <= cx.now() => self.tick(cx),
            Lifecycle::Subscribed(_, id)
                if topics::overlap(cx.subscription(id).topic(), "$SYS/#") =>
            {
                self.listeners.insert(id);
            }
            Lifecycle::SendRetained(session, id) if self.listeners.contains(&id) => {
                self.forget_replay(session, id);
                self.newcomers.insert((session, id));
                cx.ask_to_measure();
            }
            Lifecycle::Unsubscribed(session, id) if self.listeners.remove(&id) => {
                self.forget_replay(session, id);
            }
            Lifecycle::Measured if self.is_due || !self.newcomers.is_empty() => self.report(cx),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        Some(self.updated + self.interval)
    }
}

impl Replay for SysTopics {
    #[inline]
    fn replay(
        &mut self,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<(SubscriptionId, SharedEvent)> {
        while !self.replays.is_empty() {
            let first = self.replays.range_mut((to, SubscriptionId::from_index(0))..).next();
            let (&key, (events, next)) = first.filter(|(key, _)| key.0 == to)?;
            let filter = cx.subscription(key.1).topic();
            while let Some(event) = events.get(*next) {
                *next += 1;
                if topics::matches(filter, event.topic()) {
                    return Some((key.1, event.clone()));
                }
            }
            self.replays.remove(&key);
        }
        None
    }
}
