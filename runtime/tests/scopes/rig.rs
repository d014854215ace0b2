//! A broker with scopes, whose clock and store tests steer. Clients go by their names.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::*;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::QoS::AtLeastOnce;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish, PublishProperties};
use serde_json::{Value, json};

use crate::packets::{self, client, message};
use crate::product::{make, qos_settings};
use crate::store::SteeredStore;

pub const NOTHING: [&str; 0] = [];
pub const MAX_HELD: usize = 5;

thread_local! {
    static STOPWATCH: Cell<Instant> = Cell::new(Instant::now());
    static STEP: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// While turns are counted, it moves on each time that it is read. So a slice ends after a fixed amount of work.
fn read_stopwatch() -> Instant {
    STOPWATCH.replace(STOPWATCH.get() + STEP.get())
}

pub struct Plant {
    mqtt: Mqtt,
    topic: topic::Topic,
    push: push::Push,
    shared: shared::Shared,
    qos: qos::Qos,
    scopes: scopes::Scopes,
    sources: sources::Sources,
}

product!(impl Plant {
    provides: [
        (Kind::Capability, Capability::Acknowledgements.name()),
        (Kind::Capability, Capability::SharedSubscriptions.name()),
    ],
    transport: mqtt as Mqtt,
    qos_handler: qos as qos::Qos,
    groups: shared as shared::Shared,
    boundaries: scopes,
    policies: [push],
    cores: [topic],
    input_filters: [sources],
    validators: [sources],
    services: [mqtt, qos, scopes, sources],
    commands: [scopes, sources],
});

pub struct Rig {
    kernel: Kernel<Plant>,
    pub store: SteeredStore,
    clients: HashMap<String, ConnectionId>,
}

impl Rig {
    /// With these scopes, each a request of `scope.create`.
    #[track_caller]
    pub fn new(scopes: Value) -> Self {
        let mut rig = Self::start(SteeredStore::default(), Time::from_millis(1_700_000_000_000));
        let changes = scopes.as_array().unwrap().iter().map(|scope| json!({"create": scope}));
        rig.administer("apply", json!({"changes": Value::from_iter(changes)}));
        rig
    }

    /// Loses all that is not synced, and starts again so many seconds later.
    pub fn crash(self, seconds: u64) -> Self {
        Self::start(self.store, self.kernel.now() + Duration::from_secs(seconds))
    }

    fn start(store: SteeredStore, now: Time) -> Self {
        let long = Duration::from_secs(3600);
        let scopes = scopes::Settings {
            admins: "admin".into(),
            reset: false,
            max_held: MAX_HELD,
            max_held_size: 1 << 20,
            max_session_members: 4,
            session_lifetime: long,
        };
        let directory =
            sources::Settings { max_entries: 100, history_length: 100, history_size: 1 << 20 };
        let mut env = Env::new(&Plant::REGISTRY);
        env.stopwatch = Some(read_stopwatch);
        env.add_format("json", json::Json::default());
        env.add_store("steered", store.clone());
        let product = Plant {
            mqtt: make(&mqtt::Settings::default(), &mut env),
            topic: make(&(), &mut env),
            push: make(&(), &mut env),
            shared: make(&(), &mut env),
            qos: make(&qos_settings(), &mut env),
            scopes: make(&scopes, &mut env),
            sources: make(&directory, &mut env),
        };
        let limits =
            settings::Limits { memory: 0, subscriptions: 1000, subscriptions_per_client: 100 };
        let mut kernel = Kernel::new(product, env, limits, now);
        kernel.start().unwrap();
        Self { kernel, store, clients: HashMap::new() }
    }

    /// Lets time pass, with a turn only at the deadlines that the kernel states.
    pub fn pass(&mut self, millis: u64) {
        let end = self.kernel.now() + Duration::from_millis(millis);
        while let Some(next) = self.kernel.deadline().filter(|next| *next < end) {
            self.kernel.advance(next);
        }
        self.kernel.advance(end);
    }

    /// Begins a time slice, and says how many more `work` has left for later turns. At other times,
    /// all work is done at once.
    pub fn count_turns(&mut self, work: impl FnOnce(&mut Self)) -> usize {
        STEP.set(Duration::from_millis(1));
        self.kernel.begin_slice();
        work(self);
        let mut turns = 0;
        while self.kernel.deadline().is_some_and(|due| due <= self.kernel.now().next()) {
            self.kernel.advance(self.kernel.now().next());
            self.kernel.end_turn();
            turns += 1;
        }
        STEP.set(Duration::ZERO);
        self.kernel.begin_slice();
        turns
    }

    /// Sends a packet, after a CONNECT if the client is new.
    pub fn send(&mut self, name: &str, packet: impl Into<Packet>) {
        if !self.clients.contains_key(name) {
            self.clients.insert(name.into(), mqtt::accept(&mut self.kernel, None));
            let Packet::Connect(mut connect, ..) = client("").into() else { unreachable!() };
            connect.client_id = name.into();
            self.send(name, Packet::Connect(connect, None, None));
            self.read(name);
            self.subscribe(&[name], "$reply/#");
        }
        let bytes = packets::encode(&packet.into());
        assert_eq!(mqtt::receive(&mut self.kernel, self.clients[name], &bytes), bytes.len());
    }

    #[track_caller]
    pub fn subscribe(&mut self, names: &[&str], filter: &str) {
        for name in names {
            self.send(name, packets::subscribe(filter, 0));
            assert_eq!(self.heard(name), ["suback"]);
        }
    }

    /// Publishes a topic and a payload at QoS 1.
    pub fn send_event(
        &mut self,
        name: &str,
        (topic, payload): (&str, &str),
        properties: &[(&str, &str)],
    ) {
        let user_properties =
            properties.iter().map(|&(name, it)| (name.into(), it.into())).collect();
        let properties = PublishProperties { user_properties, ..Default::default() };
        let publish = Publish::new(topic, AtLeastOnce, payload.to_owned(), Some(properties));
        self.send(name, Packet::Publish(Publish { pkid: 1, ..publish }));
    }

    /// Gives the acknowledgement too. The publisher must hear nothing else.
    #[track_caller]
    pub fn try_publish(
        &mut self,
        name: &str,
        event: (&str, &str),
        properties: &[(&str, &str)],
    ) -> String {
        self.send_event(name, event, properties);
        let [acknowledgement] = self.heard(name).try_into().unwrap();
        acknowledgement
    }

    /// Publishes each payload on `t`.
    #[track_caller]
    pub fn publish(&mut self, name: &str, payloads: &[&str]) {
        for payload in payloads {
            assert_eq!(self.try_publish(name, ("t", payload), &[]), "puback 1");
        }
    }

    /// What a client has been sent, with the store keeping up.
    pub fn read(&mut self, name: &str) -> Vec<Packet> {
        let on = self.clients[name];
        while self.store.sync() {
            self.pass(0);
        }
        let mut bytes = BytesMut::from(self.kernel.feature::<Mqtt>().output(on));
        mqtt::written(&mut self.kernel, on, bytes.len());
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Packet::read(&mut bytes, None).unwrap()))
            .collect()
    }

    /// The same as text. An event is its topic unless that is `t`, its payload and its properties.
    pub fn heard(&mut self, name: &str) -> Vec<String> {
        let describe = |packet: Packet| {
            let mut text = packets::describe(&packet);
            if let Packet::Publish(Publish { properties: Some(all), .. }) = packet {
                text.extend(all.user_properties.iter().map(|(name, it)| format!(" {name}={it}")));
            }
            text.strip_prefix("t ").unwrap_or(&text).to_owned()
        };
        self.read(name).into_iter().map(describe).collect()
    }

    /// Runs `scope.VERB`.
    #[track_caller]
    pub fn ask(&mut self, name: &str, verb: &str, request: Value) -> Value {
        self.run(name, &format!("scope.{verb}"), request)
    }

    #[track_caller]
    pub fn run(&mut self, name: &str, command: &str, request: Value) -> Value {
        self.send(name, message(&format!("$cmd/{command}"), request));
        match &self.read(name)[..] {
            [Packet::Publish(reply)] => serde_json::from_slice(&reply.payload).unwrap(),
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn administer(&mut self, verb: &str, request: Value) {
        assert_eq!(self.ask("admin", verb, request), json!({}));
    }

    #[track_caller]
    pub fn refusal(&mut self, name: &str, verb: &str, request: Value) -> String {
        let reply = self.ask(name, verb, request);
        reply["error"]["message"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
    }
}

/// `inner` is in `outer`, and has these keys too. Each has the clients whose ids begin with its name.
#[track_caller]
pub fn nested(mut inner: Value) -> Rig {
    (inner["name"], inner["parents"], inner["members"]) =
        ("inner".into(), "outer".into(), "inner*".into());
    let mut rig = Rig::new(json!([{"name": "outer", "members": "outer*"}, inner]));
    rig.subscribe(&["inner", "outer"], "#");
    rig
}
