//! A broker with a space, and MQTT clients that are the test's own hands.

use std::time::Duration;

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::QoS::AtMostOnce;
use rumqttc::v5::mqttbytes::v5::{Connect, Filter, Packet, Publish, Subscribe};
use serde_json::{Value, json};

use crate::ledger::Ledger;
use crate::product::{make, make_alone};

pub struct Broker {
    mqtt: Mqtt,
    guard: Guard,
    content: content::Content,
    push: push::Push,
    space: space::Space,
}

product!(impl Broker {
    provides: [(Kind::Language, "sql"), (Kind::Operator, "window")],
    transport: mqtt as Mqtt,
    policies: [push],
    cores: [content],
    selector: content,
    input_filters: [guard],
    services: [mqtt, content, space],
    commands: [space],
});

/// Refuses `bad`, appends a `0` to payloads on `tenfold`, and hides `secret` from `guest`.
pub struct Guard;

impl InputFilter for Guard {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let (topic, payload) = (event.topic(), [event.payload(), b"0"].concat());
        let new =
            Event::new(topic, event.properties(), &payload, event.publisher(), *event.envelope());
        match topic {
            "bad" => Err(Refusal::invalid("it is bad")),
            "tenfold" => Ok(Verdict::Replace(new.share())),
            _ => Ok(Verdict::Pass),
        }
    }
}

impl Authorizer for Guard {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        (client.client(), topic) != ("guest", "secret")
    }
}

pub struct Rig {
    kernel: Kernel<Broker>,
    pub store: Ledger,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut space::Settings)) -> Self {
        Self::start(Ledger::default(), Time::from_millis(1_700_000_000_000), change)
    }

    /// Loses all that is not synced, and starts again so many seconds later.
    pub fn crash(self, seconds: u64) -> Self {
        Self::start(self.store, self.kernel.now() + Duration::from_secs(seconds), |_| {})
    }

    fn start(store: Ledger, now: Time, change: impl FnOnce(&mut space::Settings)) -> Self {
        let mut space = space::Settings {
            max_tuples: 1000,
            max_size: 1 << 20,
            max_waiters: 1000,
            max_wait: Duration::from_secs(3600),
            max_transactions: 1000,
            transaction_timeout: Duration::from_secs(60),
        };
        change(&mut space);
        let content = content::Settings { scanned_per_client: 10, operator_memory: 1 << 20 };
        let mqtt = mqtt::Settings {
            listen: Vec::new(),
            max_connections: 100,
            max_packet_size: 1 << 20,
            connect_timeout: Duration::from_secs(10),
            send_buffer: 1 << 20,
            topic_aliases: 0,
            ..Default::default()
        };
        let mut env = Env::new(&Broker::REGISTRY);
        env.add_format("json", json::Json::default());
        env.add_language("sql", sql::Sql::default());
        env.add_operator("window", make_alone::<_, window::Window>(&()));
        env.add_authorizer("guard", Guard);
        env.add_store("ledger", store.clone());
        let product = Broker {
            mqtt: make(&mqtt, &mut env),
            guard: Guard,
            content: make(&content, &mut env),
            push: make(&(), &mut env),
            space: make(&space, &mut env),
        };
        let limits =
            settings::Limits { memory: 0, subscriptions: 1000, subscriptions_per_client: 1000 };
        let mut kernel = Kernel::new(product, env, limits, now);
        kernel.start().unwrap();
        Self { kernel, store }
    }

    pub fn connect(&mut self, name: &str) -> ConnectionId {
        let on = mqtt::accept(&mut self.kernel, Some(([127, 0, 0, 1], 1).into()));
        let connect =
            Connect { keep_alive: 0, client_id: name.into(), clean_start: true, properties: None };
        self.send_packet(on, &Packet::Connect(connect, None, None));
        // CONNACK waits for the store, and what the client sends waits for CONNACK.
        self.sync();
        self.subscribe(on, "$reply/#");
        on
    }

    pub fn subscribe(&mut self, on: ConnectionId, filter: &str) {
        let subscribe =
            Subscribe { pkid: 1, ..Subscribe::new(Filter::new(filter, AtMostOnce), None) };
        self.send_packet(on, &Packet::Subscribe(subscribe));
    }

    pub fn vanish(&mut self, on: ConnectionId) {
        mqtt::hang_up(&mut self.kernel, on, &"was dropped by the test");
        mqtt::forget(&mut self.kernel, on);
    }

    /// Sends a command, and leaves the store and the reply alone.
    pub fn send(&mut self, on: ConnectionId, verb: &str, request: Value) {
        let publish =
            Publish::new(format!("$cmd/space.{verb}"), AtMostOnce, request.to_string(), None);
        self.send_packet(on, &Packet::Publish(publish));
    }

    /// The payloads that the client has been sent.
    pub fn received(&mut self, on: ConnectionId) -> Vec<Value> {
        let mut bytes = BytesMut::from(self.kernel.feature::<Mqtt>().output(on));
        mqtt::written(&mut self.kernel, on, bytes.len());
        let mut payloads = Vec::new();
        while !bytes.is_empty() {
            if let Packet::Publish(publish) = Packet::read(&mut bytes, None).unwrap() {
                payloads.push(serde_json::from_slice(&publish.payload).unwrap());
            }
        }
        payloads
    }

    /// The `data` of each reply that the client has been sent, with the store keeping up.
    pub fn got(&mut self, on: ConnectionId) -> Value {
        self.sync();
        self.received(on).iter().map(|reply| reply["event"]["data"].clone()).collect()
    }

    #[track_caller]
    pub fn ask(&mut self, on: ConnectionId, verb: &str, request: Value) -> Value {
        self.send(on, verb, request);
        self.sync();
        let [reply] = self.received(on).try_into().unwrap();
        reply
    }

    #[track_caller]
    pub fn write(&mut self, on: ConnectionId, topic: &str, data: impl Into<Value>) {
        assert_eq!(self.ask(on, "write", json!({"topic": topic, "data": data.into()})), json!({}));
    }

    #[track_caller]
    pub fn refusal(&mut self, on: ConnectionId, verb: &str, request: Value) -> String {
        self.ask(on, verb, request)["error"]["message"].as_str().expect("a refusal").to_owned()
    }

    pub fn begin(&mut self, on: ConnectionId) -> Value {
        self.ask(on, "begin", json!({}))["transaction"].clone()
    }

    /// The `data` of every tuple that the client can find.
    pub fn contents(&mut self, on: ConnectionId) -> Value {
        let page = self.ask(on, "contents", json!({"topic": "#", "max": 1000}));
        page["events"].as_array().unwrap().iter().map(|event| event["data"].clone()).collect()
    }

    pub fn finish_batch(&mut self, succeeds: bool) {
        self.store.finish(succeeds);
        self.kernel.advance(self.kernel.now());
    }

    pub fn sync(&mut self) {
        while !self.store.is_idle() {
            self.finish_batch(true);
        }
    }

    /// Lets time pass, with a turn only at the deadlines that the kernel states.
    pub fn pass(&mut self, millis: u64) {
        let end = self.kernel.now() + Duration::from_millis(millis);
        while let Some(next) = self.kernel.deadline().filter(|next| *next < end) {
            self.kernel.advance(next);
        }
        self.kernel.advance(end);
    }

    fn send_packet(&mut self, on: ConnectionId, packet: &Packet) {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, None).unwrap();
        assert_eq!(mqtt::receive(&mut self.kernel, on, &bytes), bytes.len());
    }
}
