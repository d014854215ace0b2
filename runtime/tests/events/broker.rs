//! A broker with `typed` and `tree`, and its one client.

use std::rc::Rc;

use brokersmith_runtime::wiring::typed::{EventType, Typed};
use brokersmith_runtime::wiring::*;

use crate::fleet::{InLane, Parked, Trip, charger, vehicle};
use crate::types::Quote;

pub struct Broker(Kernel<Self>, ConnectionId, Rc<Identity>);

impl Product for Broker {
    type Transports = Client;
    type Inputs = Typed;
    type Cores = content::Content<json::Json>;
    type Visibility = ();
    type Selector = content::Compiler<(sql::Sql, tree::Tree), window::Window>;
    type Outputs = ();
    type Policies = push::Push;
    type Groups = ();
    type QosHandler = ();
    type Services = (Typed, retained::Retained);
    type Commands = Typed;
    type Store = memory::Memory;

    const REGISTRY: Registry = Registry {
        product: "typed",
        version: "1",
        features: &[],
        provided: &[(Kind::Capability, "retained messages"), (Kind::Operator, "window")],
        absent: &[],
    };
}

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
        let typed = Typed::new(types);
        let settings = content::Settings { scanned_per_client: 100, operator_memory: 1 << 20 };
        let languages = (Default::default(), Default::default());
        let format = json::Json::default();
        let parts = Parts::<Self> {
            limits: limits::Settings { subscriptions: 100, subscriptions_per_client: 100 },
            transports: Client::default(),
            inputs: typed.clone(),
            cores: content::Content::new(&settings, format),
            visibility: (),
            selector: content::Compiler::new(&settings, languages, Default::default(), format),
            outputs: (),
            policies: Default::default(),
            groups: (),
            qos_handler: (),
            services: (typed.clone(), Default::default()),
            commands: typed,
            store: memory::Memory::new(&memory::Settings { max_size: 1 << 20 }),
        };
        let mut kernel = Kernel::new(parts, Time::from_millis(1));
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
        std::mem::take(&mut self.0.transport::<Client>().has_event)
    }

    fn answer(&mut self) -> Result<Outcome, String> {
        self.0.advance(self.0.now());
        self.0.end_turn();
        self.0.transport::<Client>().answer.take().unwrap().map_err(|it| it.to_string())
    }
}

#[derive(Default)]
pub struct Client {
    has_event: bool,
    answer: Option<Answer>,
}

impl Service for Client {}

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
