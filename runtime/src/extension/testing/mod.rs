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
mod recorder;

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::time::Duration;

use self::assembly::{Assembly, Install, Simulated, SinkTurn};
use self::recorder::{Inbox, Recorder};
use crate::kernel::{Acknowledge, Kernel, Product};
use crate::plugin::derive::{Manifest, Plugin, kinds, setting_of};
use crate::plugin::{Feature, Outcome, Tag};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::event::{Envelope, Event, Identity, SharedEvent};
use crate::types::ids::ConnectionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::registry::{Kind, Registry};
use crate::types::route::SubscribeOptions;
use crate::types::settings::Limits;
use crate::types::time::{Time, earliest};

/// A round number of days, so that windows of any usual size begin with the simulation.
const START: Time = Time::from_millis(20_000 * 86_400_000);

/// A task that wakes itself for ever must not keep a test from going on.
const MAX_WAKES_AT_ONCE: usize = 10_000;

/// The names and texts of settings.
type Given = [(String, String)];

type Installer = fn(&Given, &mut Assembly) -> Result<(), StartError>;

/// The plug-ins and settings of a [`Simulation`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    plugins: Vec<(Manifest, Installer)>,
    settings: Vec<(String, String)>,
}

impl Builder {
    /// Adds a plug-in, after those of its kind that there are.
    pub fn with<P: Plugin<Kinds: Install<P>, Adapter: Feature<P::Settings>>>(mut self) -> Self {
        self.plugins.push((P::MANIFEST, |given, assembly| {
            let adapter = P::Adapter::new(&settings_of::<P>(given)?, &mut assembly.env)?;
            P::Kinds::install(adapter, assembly);
            Ok(())
        }));
        self
    }

    /// Gives a plug-in's setting as its flag would: `.set("throttle.every", "5s")`.
    pub fn set(mut self, setting: &str, value: &str) -> Self {
        self.settings.push((setting.to_owned(), value.to_owned()));
        self
    }

    /// Starts the broker, and connects its first client, `simulation`. That one is anonymous and
    /// within the broker's process, so no authenticator is asked about it.
    ///
    /// # Errors
    ///
    /// If a setting is unknown or wrong, a plug-in cannot start, or one refuses the client.
    pub fn start(mut self) -> Result<Simulation, Refusal> {
        let (mut kernel, sinks) = self.assemble().map_err(|error| Refusal::invalid(error.0))?;
        let woken = Arc::<Woken>::default();
        kernel.wake_with(&Waker::from(Arc::clone(&woken)));
        let (clients, current) = (BTreeMap::new(), FIRST.into());
        let mut simulation = Simulation { builder: self, kernel, sinks, woken, clients, current };
        simulation.admit(ConnectRequest::new(Rc::new(Identity::new(FIRST, None))))?;
        Ok(simulation)
    }

    fn check_names(&self) -> Result<(), StartError> {
        let is_known = |name: &str| {
            self.plugins
                .iter()
                .any(|(it, _)| it.settings.iter().any(|own| name == [it.name, own.name].join(".")))
        };
        match self.settings.iter().find(|(name, _)| !is_known(name)) {
            Some((unknown, _)) => {
                Err(StartError(format!("no plug-in has the setting `{unknown}`")))
            }
            None => Ok(()),
        }
    }

    fn assemble(&mut self) -> Result<(Kernel<Simulated>, Vec<SinkTurn>), StartError> {
        self.check_names()?;
        let manifests = || self.plugins.iter().map(|(manifest, _)| manifest);
        let provided = manifests().flat_map(|it| {
            it.kinds.iter().filter_map(|kind| registered_as(*kind)).map(|kind| (kind, it.name))
        });
        let built_in = Simulated::REGISTRY;
        // A generated product's registry is constant. A test can spare these few bytes.
        let registry = Box::leak(Box::new(Registry {
            features: Vec::leak(
                built_in.features.iter().copied().chain(manifests().map(|it| it.name)).collect(),
            ),
            provided: Vec::leak(built_in.provided.iter().copied().chain(provided).collect()),
            ..built_in
        }));

        let mut assembly = Assembly::new(registry)?;
        // As in a product, formats are made before what reads payloads.
        self.plugins.sort_by_key(|(manifest, _)| !manifest.kinds.contains(&kinds::Kind::Format));
        self.plugins.iter().try_for_each(|(_, install)| install(&self.settings, &mut assembly))?;
        let Assembly { mut env, chains, sinks } = assembly;
        let product = Simulated::new(chains, &mut env)?;
        env.finish()?;
        let mut kernel = Kernel::new(product, env, Limits::default(), START);
        kernel.start()?;
        Ok((kernel, sinks))
    }
}

/// What the name of such a plug-in is registered as, if clients ask for it by name.
fn registered_as(kind: kinds::Kind) -> Option<Kind> {
    match kind {
        kinds::Kind::Function => Some(Kind::Function),
        kinds::Kind::Operator => Some(Kind::Operator),
        kinds::Kind::Policy => Some(Kind::Policy),
        kinds::Kind::Command => Some(Kind::Command),
        kinds::Kind::Language => Some(Kind::Language),
        _ => None,
    }
}

fn settings_of<P: Plugin>(given: &Given) -> Result<P::Settings, StartError> {
    let mut settings = P::Settings::default();
    for setting in P::MANIFEST.settings {
        let name = [P::MANIFEST.name, setting.name].join(".");
        let mut texts = Vec::from_iter(given.iter().filter(|it| it.0 == name).map(|it| &*it.1));
        texts.extend(setting.default.filter(|_| texts.is_empty()));
        for text in texts {
            let set = setting_of::<P>(&mut settings, setting.name).set(text, false);
            set.map_err(|expected| StartError(format!("`{name}` is {text:?}: {expected}")))?;
        }
    }
    Ok(settings)
}

/// Whether a plug-in's task can go on.
#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The id of the client that a simulation begins with.
const FIRST: &str = "simulation";

/// A broker with clients, of which one at a time publishes, subscribes and takes events.
///
/// Beside the plug-ins given, it has `topic`, `content`, `json`, `sql`, `sequence`, `window`,
/// `changed`, `alarm`, `push`, `qos`, `sessions`, `retained` and `memory`. It runs plug-ins' tasks
/// whenever it is called, but waits for none: a request whose answer has yet to come is refused.
pub struct Simulation {
    builder: Builder,
    kernel: Kernel<Simulated>,
    sinks: Vec<SinkTurn>,
    woken: Arc<Woken>,
    clients: BTreeMap<String, ConnectionId>,
    current: String,
}

impl Simulation {
    /// Begins to describe one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Connects another client from `127.0.0.1`, with a user name and a password or anonymously.
    /// The calls that follow are then that client's.
    ///
    /// # Errors
    ///
    /// If the broker refuses.
    pub fn connect(&mut self, client: &str, login: Option<(&str, &str)>) -> Result<(), Refusal> {
        let (user, password) = login.unzip();
        self.admit(ConnectRequest {
            credentials: password
                .map_or(Credentials::None, |it| Credentials::Password(it.as_bytes().into())),
            peer: Some(std::net::Ipv4Addr::LOCALHOST.into()),
            listener: FIRST,
            ..ConnectRequest::new(Rc::new(Identity::new(client, user)))
        })
    }

    /// Has the calls that follow be those of `client`.
    pub fn as_client(&mut self, client: &str) -> &mut Self {
        client.clone_into(&mut self.current);
        self
    }

    /// Ends the client's connection.
    pub fn disconnect(&mut self) {
        if let Some(on) = self.clients.remove(&self.current) {
            self.kernel.hang_up(on);
            self.forget(on);
        }
    }

    /// Whether the client is connected. A plug-in may have disconnected it.
    pub fn is_connected(&mut self) -> bool {
        self.connection().is_ok()
    }

    /// Subscribes, with any of the keys `where`, `dialect` and `notify`.
    ///
    /// # Errors
    ///
    /// If the broker refuses.
    pub fn subscribe(&mut self, topic_filter: &str, keys: &[(&str, &str)]) -> Result<(), Refusal> {
        let on = self.connection()?;
        self.kernel.subscribe(
            on,
            keys,
            [(Tag::default(), topic_filter, SubscribeOptions::default())],
        );
        self.answer(on).map(drop)
    }

    /// Removes a subscription.
    pub fn unsubscribe(&mut self, topic_filter: &str) {
        if let Ok(on) = self.connection() {
            self.kernel.unsubscribe(on, Tag::default(), topic_filter);
            _ = self.answer(on);
        }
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
        let (mut now, mut wakes) = (self.now(), 0);
        loop {
            self.kernel.advance(now);
            let mut next = None;
            for turn in &self.sinks {
                let (has_worked, due) = turn(&mut self.kernel);
                next = earliest(next, if has_worked { Some(now) } else { due });
            }
            self.kernel.end_turn();
            if self.woken.0.swap(false, Ordering::Relaxed) && wakes < MAX_WAKES_AT_ONCE {
                wakes += 1;
                continue;
            }
            match earliest(next, self.kernel.deadline()).filter(|next| *next <= end) {
                Some(next) => now = next,
                None if now < end => now = end,
                None => return,
            }
        }
    }

    /// Does what SIGHUP does, once these settings have been given in place of the earlier ones of
    /// their names. Only plug-ins with a `reload` take them.
    ///
    /// # Errors
    ///
    /// If a setting is unknown or wrong, or a plug-in cannot reload.
    pub fn reload(&mut self, settings: &[(&str, &str)]) -> Result<(), Refusal> {
        let earlier = self.builder.settings.clone();
        self.builder.settings.retain(|(old, _)| settings.iter().all(|(new, _)| new != old));
        self.builder
            .settings
            .extend(settings.iter().map(|&(name, text)| (name.into(), text.into())));
        let reloaded = self.builder.check_names().and_then(|()| {
            self.kernel.with_product(|product, cx| product.reload(&self.builder.settings, cx))
        });
        self.advance(Duration::ZERO);
        reloaded.map_err(|error| {
            self.builder.settings = earlier;
            Refusal::invalid(error.0)
        })
    }

    /// Stops the broker, which disconnects every client. What they were sent can still be taken.
    pub fn stop(&mut self) {
        self.advance(Duration::ZERO);
        self.kernel.stop();
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        self.kernel.now()
    }

    /// The events that the client has been sent since this was last asked.
    pub fn take(&mut self) -> Vec<SharedEvent> {
        let on = self.clients.get(&self.current).copied();
        on.map(|on| mem::take(&mut self.inbox(on).events)).unwrap_or_default()
    }

    /// As [`take`](Self::take), but only their payloads, as text.
    pub fn take_payloads(&mut self) -> Vec<String> {
        self.take().iter().map(text_of).collect()
    }

    fn inbox(&mut self, on: ConnectionId) -> &mut Inbox {
        self.kernel.feature::<Recorder>().inbox(on)
    }

    /// The client's connection, ready for a request.
    fn connection(&mut self) -> Result<ConnectionId, Refusal> {
        let on = *self.clients.get(&self.current).ok_or_else(|| {
            Refusal::invalid(format!("the client `{}` is not connected", self.current))
        })?;
        // An answer that came too late must not pass for that of the next request.
        self.advance(Duration::ZERO);
        self.inbox(on).answer = None;
        self.inbox(on).closed.clone().map_or(Ok(on), Err)
    }

    fn admit(&mut self, request: ConnectRequest) -> Result<(), Refusal> {
        let (client, on) = (request.client().to_owned(), self.kernel.open());
        self.inbox(on);
        self.kernel.connect(on, request);
        self.answer(on).inspect_err(|_| self.forget(on))?;
        self.as_client(&client);
        self.clients.insert(client, on).inspect(|taken_over| self.forget(*taken_over));
        Ok(())
    }

    fn forget(&mut self, on: ConnectionId) {
        self.kernel.free(on);
        self.kernel.feature::<Recorder>().0.remove(&on);
    }

    fn send(&mut self, event: &Event<'_>) -> Result<Outcome, Refusal> {
        let on = self.connection()?;
        let identity = self.kernel.identity(on).cloned().unwrap_or_default();
        let envelope = Envelope { origin: Envelope::default().origin, ..*event.envelope() };
        let event =
            Event::new(event.topic(), event.properties(), event.payload(), &identity, envelope);
        self.kernel.publish_acknowledged(
            on,
            &event,
            Acknowledge { tag: Tag::default(), unique: None },
        );
        self.answer(on)
    }

    fn answer(&mut self, on: ConnectionId) -> Result<Outcome, Refusal> {
        self.advance(Duration::ZERO);
        let Inbox { answer, closed, .. } = self.inbox(on);
        let none =
            || closed.clone().unwrap_or_else(|| Refusal::failed("the answer has yet to come"));
        answer.take().unwrap_or_else(|| Err(none()))
    }
}

fn text_of(event: &SharedEvent) -> String {
    String::from_utf8_lossy(event.view().payload()).into_owned()
}
