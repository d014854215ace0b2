//! A broker with `typed` and `tree`, and its one client.

use std::rc::Rc;

use brokersmith_runtime::wiring::typed::{EventType, Typed};
use brokersmith_runtime::wiring::*;

use crate::fleet::{InLane, Parked, Trip, charger, vehicle};
use crate::product::{make, make_alone};
use crate::types::Quote;

pub struct Broker(Kernel<Features>, ConnectionId, Rc<Identity>);

struct Features {
    client: Client,
    content: content::Content,
    typed: Typed,
    push: push::Push,
    retained: retained::Retained,
}

product!(impl Features {
    provides: [(Kind::Capability, "retained messages"), (Kind::Operator, "window")],
    transport: client as Client,
    policies: [push],
    cores: [content],
    selector: content,
    input_filters: [typed],
    validators: [typed, retained],
    replays: [retained],
    services: [content, retained],
    commands: [typed],
});

impl Broker {
    /// One that knows all the types of these tests.
    pub fn new() -> Self {
        Self::knowing(&[
            EventType::of::<Quote>(),
            EventType::of::<Trip>(),
            EventType::of::<Parked>(),
            EventType::of::<InLane>(),
            EventType::of::<vehicle::Status>(),
            EventType::of::<charger::Status>(),
        ])
    }

    pub fn knowing(types: &[EventType]) -> Self {
        let content = content::Settings { scanned_per_client: 100, operator_memory: 1 << 20 };
        let store: memory::Memory = make_alone(&memory::Settings { max_size: 1 << 20 });
        let mut env = Env::new(&Features::REGISTRY);
        env.memory.bytes = 64 << 20;
        env.add_format("json", json::Json::default());
        env.add_language("sql", sql::Sql::default());
        env.add_language("tree", tree::Tree::default());
        env.add_operator("window", make_alone::<_, window::Window>(&()));
        env.add_store("memory", store);
        let mut product = Features {
            client: Client::default(),
            content: make(&content, &mut env),
            typed: make(&(), &mut env),
            push: make(&(), &mut env),
            retained: make(&(), &mut env),
        };
        product.typed.define(types).unwrap();
        let limits =
            settings::Limits { memory: 0, subscriptions: 100, subscriptions_per_client: 100 };
        let mut kernel = Kernel::new(product, env, limits, Time::from_millis(1));
        let (on, me) = (kernel.open(), Rc::new(Identity::default()));
        kernel.connect(on, ConnectRequest::new(Rc::clone(&me)));
        Self(kernel, on, me)
    }

    pub fn subscribe(&mut self, topic: &str, dialect: &str, text: &str) -> Result<(), String> {
        let wanted = [(Tag::default(), topic, SubscribeOptions::default())];
        self.0.subscribe(self.1, &[("dialect", dialect), ("where", text)], wanted);
        self.answer().map(drop)
    }

    pub fn publish(&mut self, topic: &str, payload: &str, retain: bool) -> Result<Outcome, String> {
        let envelope = Envelope { retain, ..Envelope::default() };
        let event = Event::new(topic, Properties::default(), payload.as_bytes(), &self.2, envelope);
        self.0.publish_acknowledged(
            self.1,
            &event,
            Acknowledge { tag: Tag::default(), unique: None },
        );
        self.answer()
    }

    pub fn command(&mut self, name: &str, request: &str) -> serde_json::Value {
        let outcome = self.publish(&format!("$cmd/{name}"), request, false);
        let Ok(Outcome::Replied(reply)) = outcome else { panic!("`{name}` gave no reply") };
        serde_json::from_slice(reply.view().payload()).unwrap()
    }

    /// Whether an event was delivered since this was last asked.
    pub fn has_delivered(&mut self) -> bool {
        std::mem::take(&mut self.0.feature::<Client>().has_event)
    }

    fn answer(&mut self) -> Result<Outcome, String> {
        self.0.advance(self.0.now());
        self.0.end_turn();
        self.0.feature::<Client>().answer.take().unwrap().map_err(|it| it.to_string())
    }
}

#[derive(Default)]
pub struct Client {
    has_event: bool,
    answer: Option<Answer>,
}

impl Transport for Client {
    fn owns(&self, _: ConnectionId) -> bool {
        true
    }

    fn send(&mut self, _: ConnectionId, _: &Delivery<'_>, _: Time) -> Sent {
        self.has_event = true;
        Sent::Yes
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, _: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        self.answer = Some(answer);
        Ok(())
    }

    fn has_room(&self, _: ConnectionId) -> bool {
        true
    }

    fn close(&mut self, _: ConnectionId, reason: &Refusal, _: Time) {
        panic!("closed: {reason}");
    }
}
