//! A broker with the features that keep things for clients, in 16 MiB.

use std::cell::Cell;
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::Packet;
use serde_json::Value;

use crate::packets::{self, ConnectRequest, message};
use crate::product::make;

pub const LIMIT: u64 = 16 << 20;

thread_local! {
    static STOPWATCH: Cell<Instant> = Cell::new(Instant::now());
}

fn read_stopwatch() -> Instant {
    STOPWATCH.replace(STOPWATCH.get() + Duration::from_millis(1))
}

pub struct Keeper {
    mqtt: Mqtt,
    content: content::Content,
    push: push::Push,
    pull: pull::Pull,
    conflate: conflate::Conflate,
    priority: priority::Priority,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    space: space::Space,
    sources: sources::Sources,
    console: console::Console,
}

product!(impl Keeper {
    provides: [
        (Kind::Language, "sql"),
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
        (Kind::Capability, Capability::RetainedMessages.name()),
    ],
    transport: mqtt as Mqtt,
    qos_handler: qos as qos::Qos,
    policies: [push, pull, conflate, priority],
    cores: [content],
    selector: content,
    mailboxes: pull,
    input_filters: [sources],
    validators: [retained, sources],
    replays: [retained],
    services: [mqtt, content, pull, conflate, priority, qos, sessions, retained, space, sources, console],
    commands: [pull, space, sources, console],
});

pub struct Rig {
    pub kernel: Kernel<Keeper>,
}

impl Rig {
    pub fn new() -> Self {
        let mut env = Env::new(&Keeper::REGISTRY);
        env.memory.bytes = LIMIT;
        env.stopwatch = Some(read_stopwatch);
        env.add_format("json", json::Json::default());
        env.add_language("sql", sql::Sql::default());
        let store: memory::Memory = make(&memory::Settings::default(), &mut env);
        env.add_store("memory", store);
        let product = Keeper {
            mqtt: make(&mqtt::Settings::default(), &mut env),
            content: make(&content::Settings::default(), &mut env),
            push: make(&(), &mut env),
            pull: make(&pull::Settings::default(), &mut env),
            conflate: make(&settings::Conflate::default(), &mut env),
            priority: make(&settings::Priority::default(), &mut env),
            qos: make(&qos::Settings::default(), &mut env),
            sessions: make(&sessions::Settings::default(), &mut env),
            retained: make(&(), &mut env),
            space: make(&space::Settings::default(), &mut env),
            sources: make(&sources::Settings::default(), &mut env),
            console: make(&(), &mut env),
        };
        let now = Time::from_millis(1_700_000_000_000);
        let mut kernel = Kernel::new(product, env, Default::default(), now);
        kernel.start().unwrap();
        Self { kernel }
    }

    pub fn connect(&mut self, hello: ConnectRequest) -> ConnectionId {
        let on = mqtt::accept(&mut self.kernel, Some(([127, 0, 0, 1], 1).into()));
        self.send(on, hello);
        self.subscribe(on, "$reply/#");
        on
    }

    pub fn subscribe(&mut self, on: ConnectionId, filter: &str) {
        self.send(on, packets::subscribe(filter, 1));
        assert_eq!(self.read(on).last().map(packets::describe).unwrap(), "suback");
    }

    pub fn leave(&mut self, on: ConnectionId) {
        mqtt::hang_up(&mut self.kernel, on, &"has left");
        mqtt::forget(&mut self.kernel, on);
    }

    /// Gives a packet a time slice, as soon as its connection is read.
    pub fn send(&mut self, on: ConnectionId, packet: impl Into<Packet>) {
        while self.kernel.feature::<Mqtt>().interest(on) == mqtt::SocketInterest::Wait {
            self.pass(Duration::from_millis(1));
        }
        let mut bytes = self.kernel.feature::<Mqtt>().take_held_input(on).to_vec();
        bytes.extend_from_slice(&packets::encode(&packet.into()));
        self.kernel.begin_slice();
        assert_eq!(mqtt::receive(&mut self.kernel, on, &bytes), bytes.len());
    }

    /// Sends a command, and leaves the reply alone.
    pub fn run(&mut self, on: ConnectionId, command: &str, request: Value) {
        self.send(on, message(&format!("$cmd/{command}"), request));
    }

    #[track_caller]
    pub fn ask(&mut self, on: ConnectionId, command: &str, request: Value) -> Value {
        self.run(on, command, request);
        self.finish();
        let [reply] = self.replies(on).try_into().unwrap();
        reply
    }

    /// Publishes at QoS 1, and says whether that is accepted.
    pub fn publish(&mut self, on: ConnectionId, message: packets::Message) -> bool {
        self.send(on, message.qos(1, 1));
        self.read(on).iter().map(packets::describe).eq(["puback 1"])
    }

    /// One turn, after so long.
    pub fn pass(&mut self, span: Duration) {
        self.kernel.advance(self.kernel.now() + span);
        self.kernel.end_turn();
    }

    /// Takes turns until no work is left, and says how many.
    pub fn finish(&mut self) -> usize {
        let mut turns = 0;
        while self.kernel.deadline().is_some_and(|due| due <= self.kernel.now().next()) {
            self.pass(Duration::from_millis(1));
            turns += 1;
        }
        turns
    }

    pub fn read(&mut self, on: ConnectionId) -> Vec<Packet> {
        let mut bytes = BytesMut::new();
        while let output @ [_, ..] = self.kernel.feature::<Mqtt>().output(on) {
            let length = output.len();
            bytes.extend_from_slice(output);
            mqtt::written(&mut self.kernel, on, length);
        }
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Packet::read(&mut bytes, None).unwrap()))
            .collect()
    }

    /// The payloads that a client has been sent.
    pub fn replies(&mut self, on: ConnectionId) -> Vec<Value> {
        let payload = |packet| match packet {
            Packet::Publish(publish) => serde_json::from_slice(&publish.payload).ok(),
            _ => None,
        };
        self.read(on).into_iter().filter_map(payload).collect()
    }
}
