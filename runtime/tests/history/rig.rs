//! A broker that keeps `t/#`.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish, SubscribeReasonCode};
use serde_json::Value;

use crate::packets::{self, ConnectRequest, client, message};
use crate::product::make;
use crate::slow_store::SlowStore;

/// 2023-11-14T22:13:20Z.
pub const START: u64 = 1_700_000_000_000;

pub struct Recorder {
    mqtt: Mqtt,
    topic: topic::Topic,
    content: content::Content,
    push: push::Push,
    pull: pull::Pull,
    shared: shared::Shared,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    history: history::History,
}

product!(impl Recorder {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::PersistentSessions.name()),
        (Kind::Capability, Capability::RetainedMessages.name()),
        (Kind::Capability, Capability::SharedSubscriptions.name()),
        (Kind::Capability, Capability::History.name()),
    ],
    transport: mqtt as Mqtt,
    qos_handler: qos as qos::Qos,
    groups: shared as shared::Shared,
    policies: [pull, push],
    cores: [topic, content],
    selector: content,
    mailboxes: pull,
    archive: history,
    validators: [retained, history],
    replays: [retained],
    services: [mqtt, content, pull, qos, sessions, retained, history],
    commands: [pull, history],
});

/// Hides `t/secret` from the client `guest`.
struct Rights;

impl Authorizer for Rights {
    fn may_publish(&self, _: &Identity, _: &str) -> bool {
        true
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        (client.client(), topic) != ("guest", "t/secret")
    }
}

thread_local!(static READINGS: Cell<u64> = const { Cell::new(0) });

/// A millisecond passes with each reading, so a time slice ends after ten.
fn stopwatch() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_millis(READINGS.replace(READINGS.get() + 1))
}

pub struct Broker {
    pub kernel: Kernel<Recorder>,
    pub store: SlowStore,
    pub publisher: ConnectionId,
}

impl Broker {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut history::Settings)) -> Self {
        let mut settings = history::Settings { topics: vec!["t/#".into()], ..<_>::default() };
        change(&mut settings);
        let mut env = Env::new(&Recorder::REGISTRY);
        env.stopwatch = Some(stopwatch);
        env.add_format("json", json::Json::default());
        env.add_language("sql", sql::Sql::default());
        env.add_authorizer("rights", Rights);
        let store = SlowStore::new(1 << 32);
        env.add_store("slow", store.clone());
        let operators: (sequence::Sequence, window::Window) =
            (make(&(), &mut env), make(&(), &mut env));
        env.dialects.operators = Rc::new(operators);
        let product = Recorder {
            mqtt: make(&mqtt::Settings { send_buffer: 16 << 10, ..<_>::default() }, &mut env),
            topic: make(&(), &mut env),
            content: make(&content::Settings::default(), &mut env),
            push: make(&(), &mut env),
            pull: make(&pull::Settings { mailbox_length: 1000, ..<_>::default() }, &mut env),
            shared: make(&(), &mut env),
            qos: make(&crate::product::qos_settings(), &mut env),
            sessions: make(&sessions::Settings::default(), &mut env),
            retained: make(&(), &mut env),
            history: make(&settings, &mut env),
        };
        let limits = settings::Limits::default();
        let mut kernel = Kernel::new(product, env, limits, Time::from_millis(START));
        kernel.start().unwrap();
        let publisher = mqtt::accept(&mut kernel, None);
        let mut broker = Self { kernel, store, publisher };
        broker.send(publisher, client("publisher"));
        broker
    }

    pub fn connect(&mut self, request: ConnectRequest) -> ConnectionId {
        let on = mqtt::accept(&mut self.kernel, None);
        self.send(on, request);
        on
    }

    pub fn hang_up(&mut self, on: ConnectionId) {
        mqtt::hang_up(&mut self.kernel, on, &"was dropped by the test");
        mqtt::forget(&mut self.kernel, on);
    }

    /// Connects and subscribes, and leaves the answers unread.
    pub fn subscriber(&mut self, request: ConnectRequest, filter: &str, qos: u8) -> ConnectionId {
        let on = self.connect(request);
        self.send(on, packets::subscribe(filter, qos));
        on
    }

    /// The warning in the SUBACK for a filter, or the reason why it is refused.
    pub fn try_subscribe(&mut self, filter: &str) -> Result<Option<String>, String> {
        let on = self.subscriber(client("trial"), filter, 0);
        let Packet::SubAck(ack) = self.read(on).remove(1) else { panic!("no SUBACK") };
        self.hang_up(on);
        let reason = ack.properties.and_then(|it| it.reason_string);
        match ack.return_codes[0] {
            SubscribeReasonCode::Success(_) => Ok(reason),
            _ => Err(reason.unwrap()),
        }
    }

    pub fn publish(&mut self, topic: &str, payload: impl ToString) {
        self.send(self.publisher, message(topic, payload));
    }

    /// Publishes each number on `t/n`.
    pub fn count(&mut self, numbers: Range<u64>) {
        numbers.for_each(|number| self.publish("t/n", number));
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
        mqtt::end_writing(&mut self.kernel);
        self.kernel.end_turn();
    }

    /// Lets so many milliseconds pass, and then has turns until nothing is due.
    pub fn pass(&mut self, millis: u64) {
        self.turn(millis);
        while self.kernel.deadline().is_some_and(|due| due <= self.kernel.now()) {
            self.turn(0);
        }
    }

    pub fn read(&mut self, on: ConnectionId) -> Vec<Packet> {
        let mut bytes = BytesMut::new();
        while let output @ [_, ..] = self.kernel.feature::<Mqtt>().output(on) {
            bytes.extend_from_slice(output);
            let length = output.len();
            mqtt::written(&mut self.kernel, on, length);
        }
        let next = || (!bytes.is_empty()).then(|| Packet::read(&mut bytes, None).unwrap());
        std::iter::from_fn(next).collect()
    }

    /// Reads and acknowledges events until no more come.
    pub fn consume(&mut self, on: ConnectionId) -> Vec<Publish> {
        let mut all = Vec::new();
        loop {
            self.pass(0);
            let packets = self.read(on);
            if packets.is_empty() {
                return all;
            }
            for packet in packets {
                let Packet::Publish(publish) = packet else { continue };
                if publish.pkid != 0 {
                    self.send(on, packets::puback(publish.pkid));
                }
                all.push(publish);
            }
        }
    }

    pub fn numbers(&mut self, on: ConnectionId) -> Vec<u64> {
        self.consume(on).iter().map(|event| json_of(event).as_u64().unwrap()).collect()
    }

    /// What a new subscription gets of the history.
    pub fn replay(&mut self, filter: &str) -> Vec<u64> {
        let on = self.subscriber(client("replay"), filter, 0);
        let numbers = self.numbers(on);
        self.hang_up(on);
        numbers
    }

    pub fn ask(&mut self, name: &'static str, command: &str, request: &Value) -> Value {
        let on = self.connect(client(name));
        self.send(on, message(&format!("$cmd/{command}"), request));
        let [reply] = self.consume(on).try_into().unwrap();
        self.hang_up(on);
        json_of(&reply)
    }

    /// How many events were dropped for a reason that has these words.
    pub fn drops(&mut self, words: &str) -> u64 {
        self.kernel.with_context(|cx| {
            cx.counters.drops().iter().filter(|(why, _)| why.contains(words)).map(|it| it.1).sum()
        })
    }
}

pub fn json_of(event: &Publish) -> Value {
    serde_json::from_slice(&event.payload).unwrap()
}

pub fn properties<'a>(event: &'a Publish, name: &str) -> Vec<&'a str> {
    let all = event.properties.iter().flat_map(|it| &it.user_properties);
    all.filter(|(key, _)| key == name).map(|(_, value)| &**value).collect()
}

/// The numbers in a reply's events.
pub fn data(reply: &Value) -> Vec<u64> {
    let events = reply["events"].as_array().unwrap_or_else(|| panic!("{reply}"));
    events.iter().map(|event| event["data"].as_u64().unwrap()).collect()
}

pub fn range(numbers: Range<u64>) -> Vec<u64> {
    numbers.collect()
}
