//! Runs plug-ins in a real broker that has no socket, on a clock that the test moves.
//!
//! ```
//! use std::time::Duration;
//!
//! use brokersmith_runtime::extension::testing::Simulation;
//!
//! let mut broker = Simulation::builder().start()?; // Add yours with `.with::<Mine>()`.
//! broker.subscribe("pumps/#", &[("where", "silence(TRUE, for: 30s, by: $topic)")])?;
//! broker.publish("pumps/1", "ON")?;
//! broker.advance(Duration::from_secs(29));
//! assert!(broker.take().is_empty());
//! broker.advance(Duration::from_secs(1));
//! assert_eq!(broker.take()[0].topic(), "pumps/1");
//! # Ok::<(), brokersmith_runtime::extension::Refusal>(())
//! ```

mod assembly;
mod client;

use std::rc::Rc;
use std::time::Duration;

use self::assembly::{Assembly, Install, Simulated};
use self::client::Recorder;
use crate::kernel::{Acknowledge, Kernel, Product};
use crate::plugin::derive::{Manifest, Plugin};
use crate::plugin::{Outcome, Tag};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Envelope, Event, Identity, SharedEvent};
use crate::types::ids::ConnectionId;
use crate::types::refusal::Refusal;
use crate::types::registry::{Kind, Registry};
use crate::types::route::SubscribeOptions;
use crate::types::time::Time;

/// A round number of days, so that windows of any usual size begin with the simulation.
const START: Time = Time::from_millis(20_000 * 86_400_000);

type Installer = fn(&[(String, String)], Assembly) -> Result<Assembly, Refusal>;

/// The plug-ins and settings of a [`Simulation`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    plugins: Vec<(Manifest, Option<Kind>, Installer)>,
    settings: Vec<(String, String)>,
}

impl Builder {
    /// Adds a plug-in, after those of its kind that there are.
    pub fn with<P: Plugin<Kind: Install<P>>>(mut self) -> Self {
        self.plugins.push((P::MANIFEST, P::Kind::PROVIDES, |given, assembly| {
            Ok(P::Kind::install(&settings_of::<P>(given)?, assembly))
        }));
        self
    }

    /// Gives a plug-in's setting as its flag would: `.set("throttle.every", "5s")`.
    pub fn set(mut self, setting: &str, value: &str) -> Self {
        self.settings.push((setting.to_owned(), value.to_owned()));
        self
    }

    /// Starts the broker, and connects its one client, `simulation`.
    ///
    /// # Errors
    ///
    /// If a setting is unknown or wrong, or a plug-in refuses the client.
    pub fn start(self) -> Result<Simulation, Refusal> {
        let is_known = |name: &str| {
            self.plugins
                .iter()
                .any(|(it, ..)| it.settings.iter().any(|own| name == [it.name, own.name].join(".")))
        };
        if let Some((unknown, _)) = self.settings.iter().find(|(name, _)| !is_known(name)) {
            return Err(Refusal::invalid(format!("no plug-in has the setting `{unknown}`")));
        }
        let install =
            |assembly, (.., install): &(_, _, Installer)| install(&self.settings, assembly);
        let assembly = self.plugins.iter().try_fold(Assembly::built_in(), install)?;

        let built_in = Simulated::REGISTRY;
        let names = self.plugins.iter().map(|(manifest, ..)| manifest.name);
        let provided =
            self.plugins.iter().filter_map(|(manifest, kind, _)| Some(((*kind)?, manifest.name)));
        // A generated product's registry is constant. A test can spare these few bytes.
        let registry = Registry {
            features: Vec::leak(built_in.features.iter().copied().chain(names).collect()),
            provided: Vec::leak(built_in.provided.iter().copied().chain(provided).collect()),
            ..built_in
        };
        let mut kernel = Kernel::with_registry(assembly.into_parts(), registry, START);
        let (client, identity) = (kernel.open(), Rc::new(Identity::new("simulation", None)));
        kernel.connect(client, ConnectRequest::new(Rc::clone(&identity)));
        let mut simulation = Simulation { kernel, client, identity };
        simulation.answer().map(|_| simulation)
    }
}

fn settings_of<P: Plugin>(given: &[(String, String)]) -> Result<P::Settings, Refusal> {
    let mut settings = P::Settings::default();
    for setting in P::MANIFEST.settings {
        let name = [P::MANIFEST.name, setting.name].join(".");
        let text = given.iter().rfind(|it| it.0 == name).map_or(setting.default, |it| &it.1);
        let set =
            P::setting(&mut settings, setting.name).map_or(Ok(()), |field| field.set(text, true));
        set.map_err(|expected| Refusal::invalid(format!("`{name}` is {text:?}: {expected}")))?;
    }
    Ok(settings)
}

/// A broker with one client, which both publishes and subscribes.
///
/// Beside the plug-ins given, it has `topic`, `content`, `json`, `sql`, `sequence`, `window`,
/// `push` and `retained`.
pub struct Simulation {
    kernel: Kernel<Simulated>,
    client: ConnectionId,
    identity: Rc<Identity>,
}

impl Simulation {
    /// Begins to describe one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Subscribes, with any of the keys `where`, `dialect` and `notify`.
    ///
    /// # Errors
    ///
    /// If the broker refuses.
    pub fn subscribe(&mut self, topic_filter: &str, keys: &[(&str, &str)]) -> Result<(), Refusal> {
        self.kernel.subscribe(
            self.client,
            keys,
            [(Tag::default(), topic_filter, SubscribeOptions::default())],
        );
        self.answer().map(drop)
    }

    /// Removes a subscription.
    pub fn unsubscribe(&mut self, topic_filter: &str) {
        self.kernel.unsubscribe(self.client, Tag::default(), topic_filter);
    }

    /// Publishes a payload.
    ///
    /// # Errors
    ///
    /// If the broker refuses.
    pub fn publish(&mut self, topic: &str, payload: impl AsRef<[u8]>) -> Result<(), Refusal> {
        self.publish_event(&SharedEvent::new(topic, payload)?)
    }

    /// Publishes an event that has properties, or is to be retained.
    ///
    /// # Errors
    ///
    /// If the broker refuses.
    pub fn publish_event(&mut self, event: &SharedEvent) -> Result<(), Refusal> {
        self.send(&event.view()).map(drop)
    }

    /// Runs a command, and gives the JSON text of its reply, which may be an error.
    ///
    /// # Errors
    ///
    /// If `name` cannot be a command's.
    pub fn command(&mut self, name: &str, request: &str) -> Result<String, Refusal> {
        match self.send(&SharedEvent::new(&["$cmd/", name].concat(), request)?.view())? {
            Outcome::Replied(reply) => Ok(text_of(&reply)),
            _ => Err(Refusal::failed("the command gave no reply")),
        }
    }

    /// Lets time pass. Each timer on the way fires at its own moment.
    pub fn advance(&mut self, span: Duration) {
        let end = self.now() + span;
        while let Some(next) = self.kernel.deadline().filter(|next| *next < end) {
            self.kernel.advance(next);
        }
        self.kernel.advance(end);
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        self.kernel.now()
    }

    /// The events that the client has been sent since this was last asked.
    pub fn take(&mut self) -> Vec<SharedEvent> {
        std::mem::take(&mut self.kernel.feature::<Recorder>().events)
    }

    /// As [`take`](Self::take), but only their payloads, as text.
    pub fn take_payloads(&mut self) -> Vec<String> {
        self.take().iter().map(text_of).collect()
    }

    fn send(&mut self, event: &Event<'_>) -> Result<Outcome, Refusal> {
        let envelope = Envelope { origin: Envelope::default().origin, ..*event.envelope() };
        let event = Event::new(
            event.topic(),
            event.properties(),
            event.payload(),
            &self.identity,
            envelope,
        );
        self.kernel.publish_acknowledged(
            self.client,
            &event,
            Acknowledge { tag: Tag::default(), unique: None },
        );
        self.answer()
    }

    fn answer(&mut self) -> Result<Outcome, Refusal> {
        self.advance(Duration::ZERO);
        let answer = self.kernel.feature::<Recorder>().answer.take();
        answer.unwrap_or_else(|| Err(Refusal::failed("the broker has closed the connection")))
    }
}

fn text_of(event: &SharedEvent) -> String {
    String::from_utf8_lossy(event.view().payload()).into_owned()
}
