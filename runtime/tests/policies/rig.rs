//! A broker with the policies and no subscription language, whose clock and store tests steer.

use std::time::Duration;

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::settings::Overflow;
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::Packet;

use crate::packets::{self, ConnectRequest, client, message};
use crate::product::{make, qos_settings};
use crate::store::SteeredStore;

pub const NOTHING: [&str; 0] = [];

pub struct Notifier {
    mqtt: Mqtt,
    topic: topic::Topic,
    push: push::Push,
    batch: batch::Batch,
    conflate: conflate::Conflate,
    priority: priority::Priority,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    channel_limits: channel_limits::ChannelLimits,
}

product!(impl Notifier {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
    ],
    transport: mqtt as Mqtt,
    qos_handler: qos as qos::Qos,
    policies: [push, batch, conflate, priority],
    cores: [topic],
    input_filters: [channel_limits],
    validators: [channel_limits],
    services: [mqtt, batch, conflate, priority, qos, sessions, channel_limits],
});

#[derive(Clone, Copy)]
pub struct Setup {
    pub max_events: usize,
    pub overflow: Overflow,
    pub channels: &'static str,
}

pub const USUAL: Setup = Setup { max_events: 100, overflow: Overflow::DropOldest, channels: "" };

pub struct Rig {
    kernel: Kernel<Notifier>,
    pub store: SteeredStore,
    pub publisher: ConnectionId,
}

impl Rig {
    pub fn new(setup: Setup) -> Self {
        Self::start(setup, SteeredStore::default(), Time::from_millis(1_700_000_000_000))
    }

    /// Loses all that is not synced, and starts again.
    pub fn crash(self, setup: Setup) -> Self {
        Self::start(setup, self.store, self.kernel.now())
    }

    fn start(setup: Setup, store: SteeredStore, now: Time) -> Self {
        let (long, max_events, max_size) = (Duration::from_secs(3600), setup.max_events, 1 << 30);
        let channels = channel_limits::Settings { topics: setup.channels.to_owned() };
        let sessions = sessions::Settings { overflow: setup.overflow, expiry: long, max_count: 9 };
        let mut env = Env::new(&Notifier::REGISTRY);
        env.add_format("json", json::Json::default());
        env.add_store("steered", store.clone());
        let product = Notifier {
            mqtt: make(&mqtt::Settings::default(), &mut env),
            topic: make(&(), &mut env),
            push: make(&(), &mut env),
            batch: make(&settings::Batch { max_events, max_size }, &mut env),
            conflate: make(&settings::Conflate { max_events, max_size }, &mut env),
            priority: make(&settings::Priority { max_events, max_size }, &mut env),
            qos: make(&qos_settings(), &mut env),
            sessions: make(&sessions, &mut env),
            channel_limits: make(&channels, &mut env),
        };
        let limits =
            settings::Limits { memory: 0, subscriptions: 100, subscriptions_per_client: 100 };
        let mut kernel = Kernel::new(product, env, limits, now);
        kernel.start().unwrap();
        let publisher = mqtt::accept(&mut kernel, None);
        let mut rig = Self { kernel, store, publisher };
        rig.send(publisher, client("publisher"));
        assert_eq!(rig.take(publisher), ["connack"]);
        rig
    }

    /// Lets time pass, and syncs nothing.
    pub fn pass(&mut self, millis: u64) {
        let end = self.kernel.now() + Duration::from_millis(millis);
        while let Some(next) = self.kernel.deadline().filter(|next| *next < end) {
            self.kernel.advance(next);
        }
        self.kernel.advance(end);
    }

    /// Completes one batch, and says whether there was one.
    pub fn sync(&mut self) -> bool {
        let was_busy = self.store.sync();
        self.pass(0);
        was_busy
    }

    /// Connects, and leaves the answer unread.
    pub fn connect(&mut self, hello: ConnectRequest) -> ConnectionId {
        let on = mqtt::accept(&mut self.kernel, None);
        self.send(on, hello);
        on
    }

    /// Subscribes, and gives the answer.
    pub fn subscribe(&mut self, on: ConnectionId, filter: &str) -> String {
        self.send(on, packets::subscribe(filter, 1));
        self.take(on).pop().unwrap()
    }

    /// A client that is subscribed to every topic, with this policy.
    pub fn subscriber(&mut self, hello: ConnectRequest, notify: &str) -> ConnectionId {
        let on = self.connect(hello);
        assert_eq!(self.subscribe(on, &format!("$sub/notify={notify}/#")), "suback");
        on
    }

    pub fn leave(&mut self, on: ConnectionId) {
        mqtt::hang_up(&mut self.kernel, on, &"has left");
        mqtt::forget(&mut self.kernel, on);
    }

    pub fn send(&mut self, on: ConnectionId, packet: impl Into<Packet>) {
        let bytes = packets::encode(&packet.into());
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            rest = &rest[mqtt::receive(&mut self.kernel, on, rest)..];
        }
    }

    /// Publishes each payload on `t` at QoS 1, and has it acknowledged.
    pub fn publish(&mut self, payloads: &[&str]) {
        for payload in payloads {
            self.send(self.publisher, message("t", payload).qos(1, 1));
            assert_eq!(self.take(self.publisher), ["puback 1"]);
        }
    }

    /// What a connection has been sent so far.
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

    /// Syncs, reads and acknowledges until nothing more comes. An event is given as its payload.
    pub fn take(&mut self, on: ConnectionId) -> Vec<String> {
        let mut all = Vec::new();
        loop {
            while self.sync() {}
            let held = self.kernel.feature::<Mqtt>().take_held_input(on);
            mqtt::receive(&mut self.kernel, on, &held);
            let packets = self.read(on);
            if packets.is_empty() && held.is_empty() {
                return all;
            }
            for packet in packets {
                let Packet::Publish(publish) = &packet else {
                    all.push(packets::describe(&packet));
                    continue;
                };
                all.push(String::from_utf8_lossy(&publish.payload).into_owned());
                if publish.pkid != 0 {
                    self.send(on, packets::puback(publish.pkid));
                }
            }
        }
    }

    /// As [`take`](Self::take), for batches: the data of each one's events.
    pub fn take_batches(&mut self, on: ConnectionId) -> Vec<Vec<serde_json::Value>> {
        let batches = self.take(on).into_iter().filter(|it| !it.starts_with("connack"));
        let data = |text: String| {
            let batch: serde_json::Value = serde_json::from_str(&text).unwrap();
            batch["events"].as_array().unwrap().iter().map(|it| it["data"].clone()).collect()
        };
        batches.map(data).collect()
    }
}
