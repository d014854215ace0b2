//! A whole kernel with filters and operators, on a simulated clock.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::Packet;

use crate::packets::{self, ConnectRequest};
use crate::product::make;
use crate::store::SteeredStore;

pub struct Monitor {
    mqtt: Mqtt,
    topic: topic::Topic,
    content: content::Content,
    push: push::Push,
    pull: pull::Pull,
    shared: shared::Shared,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    rules: rules::Rules,
}

product!(impl Monitor {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
        (Kind::Capability, Capability::SharedSubscriptions.name()),
    ],
    transport: mqtt as Mqtt,
    qos_handler: qos as qos::Qos,
    groups: shared as shared::Shared,
    policies: [pull, push],
    cores: [topic, content],
    selector: content,
    mailboxes: pull,
    services: [mqtt, content, pull, qos, sessions, rules],
});

thread_local! {
    /// What the allocator is said to have in use, of a limit of [`MEMORY`].
    pub static IN_USE: Cell<u64> = const { Cell::new(0) };
    static READINGS: Cell<u64> = const { Cell::new(0) };
}

pub const MEMORY: u64 = 1 << 30;

/// A millisecond passes with each reading, so a time slice ends after ten.
fn stopwatch() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_millis(READINGS.replace(READINGS.get() + 1))
}

pub struct Broker {
    pub kernel: Kernel<Monitor>,
    publisher: ConnectionId,
    /// It is synced whenever time passes.
    store: Option<SteeredStore>,
}

pub const START: Time = Time::from_millis(1_700_000_000_000);

impl Broker {
    pub fn new() -> Self {
        Self::start(None, START, Vec::new(), |_| ())
    }

    /// One with rules and more operators, which keeps its state in `store` if there is one.
    pub fn start<O: operator::Operators + 'static>(
        store: Option<SteeredStore>,
        now: Time,
        all_rules: Vec<rules::Rule>,
        more: impl FnOnce(&mut Env) -> O,
    ) -> Self {
        let mut env = Env::new(&Monitor::REGISTRY);
        env.memory = MemoryLimit { bytes: MEMORY, in_use: Some(|| IN_USE.get()) };
        env.stopwatch = Some(stopwatch);
        env.add_format("json", json::Json::default());
        env.add_language("sql", sql::Sql::default());
        if let Some(store) = &store {
            env.add_store("disk", store.clone());
        } else {
            let store: memory::Memory = make(&memory::Settings::default(), &mut env);
            env.add_store("memory", store);
        }
        let operators: (sequence::Sequence, window::Window) =
            (make(&(), &mut env), make(&(), &mut env));
        let of_state: (changed::Changed, alarm::Alarm) = (make(&(), &mut env), make(&(), &mut env));
        env.dialects.operators = Rc::new(((operators, of_state), more(&mut env)));
        let mut product = Monitor {
            mqtt: make(&mqtt::Settings::default(), &mut env),
            topic: make(&(), &mut env),
            content: make(&content::Settings::default(), &mut env),
            push: make(&(), &mut env),
            pull: make(&pull::Settings::default(), &mut env),
            shared: make(&(), &mut env),
            qos: make(&qos::Settings::default(), &mut env),
            sessions: make(&sessions::Settings::default(), &mut env),
            rules: make(&(), &mut env),
        };
        product.rules.define(all_rules).unwrap();
        let mut kernel = Kernel::new(product, env, settings::Limits::default(), now);
        kernel.start().unwrap();
        let publisher = mqtt::accept(&mut kernel, None);
        let mut broker = Self { kernel, publisher, store };
        broker.send(publisher, packets::client("publisher"));
        if broker.store.is_some() {
            broker.pass(0);
        }
        broker
    }

    pub fn connect(&mut self, request: ConnectRequest) -> ConnectionId {
        let on = mqtt::accept(&mut self.kernel, None);
        self.send(on, request);
        self.pass(0);
        assert!(self.take(on)[0].starts_with("connack"));
        on
    }

    /// Says whether the subscription is granted.
    pub fn try_subscribe(&mut self, on: ConnectionId, filter: &str) -> bool {
        self.send(on, packets::subscribe(filter, 0));
        self.pass(0);
        match &self.take(on)[..] {
            [answer] if answer == "suback" => true,
            [answer] if answer == "suback QuotaExceeded" => false,
            other => panic!("{other:?} for {filter:.100}"),
        }
    }

    pub fn subscriber(
        &mut self,
        request: ConnectRequest,
        filters: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> ConnectionId {
        let on = self.connect(request);
        filters.into_iter().for_each(|filter| assert!(self.try_subscribe(on, filter.as_ref())));
        on
    }

    pub fn publish(&mut self, topic: &str, payload: impl ToString) {
        self.send(self.publisher, packets::message(topic, payload));
    }

    pub fn send(&mut self, on: ConnectionId, packet: impl Into<Packet>) {
        let mut bytes = packets::encode(&packet.into()).to_vec();
        while !bytes.is_empty() {
            self.kernel.begin_slice();
            bytes.drain(..mqtt::receive(&mut self.kernel, on, &bytes));
            bytes.splice(..0, self.kernel.feature::<Mqtt>().take_held_input(on));
        }
    }

    /// One turn, so many milliseconds later.
    pub fn turn(&mut self, millis: u64) {
        self.kernel.advance(self.kernel.now() + Duration::from_millis(millis));
        self.kernel.end_turn();
    }

    /// Lets so many milliseconds pass, and then has turns until nothing is due.
    pub fn pass(&mut self, millis: u64) {
        self.turn(millis);
        while self.store.as_ref().is_some_and(SteeredStore::sync)
            || self.kernel.deadline().is_some_and(|due| due <= self.kernel.now())
        {
            self.turn(0);
        }
    }

    pub fn take(&mut self, on: ConnectionId) -> Vec<String> {
        let mut bytes = BytesMut::new();
        while let output @ [_, ..] = self.kernel.feature::<Mqtt>().output(on) {
            bytes.extend_from_slice(output);
            let length = output.len();
            mqtt::written(&mut self.kernel, on, length);
        }
        let next = || (!bytes.is_empty()).then(|| Packet::read(&mut bytes, None).unwrap());
        std::iter::from_fn(next).map(|packet| packets::describe(&packet)).collect()
    }

    /// Whether the last that it has been sent says that it is over its quota.
    pub fn was_disconnected(&mut self, on: ConnectionId) -> bool {
        self.take(on).last().is_some_and(|last| last == "disconnect QuotaExceeded")
    }

    /// How many events were dropped for a reason that has these words.
    pub fn drops(&mut self, words: &str) -> u64 {
        self.kernel.with_context(|cx| {
            cx.counters.drops().iter().filter(|(why, _)| why.contains(words)).map(|it| it.1).sum()
        })
    }

    pub fn subscriptions(&mut self) -> usize {
        self.kernel
            .with_context(|cx| cx.sessions().flat_map(|it| cx.subscriptions_of(it.0)).count())
    }
}
