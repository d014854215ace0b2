//! Scopes: a graph of modules, whose boundaries decide who sees an event, and in what form.

mod boundary;
mod changes;
mod commands;
mod current;
mod definition;
mod delivery;
mod graph;
mod held;
mod json;
mod members;
mod memberships;
mod origin_scopes;
mod plugins;
mod scope;
mod sessions;
pub mod shape;
mod traversal;

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use self::changes::Draft;
use self::commands::Administration;
use self::current::Audience;
pub use self::definition::{
    Definition, Interface, MAX_ITEMS, Phrase, check_context, check_member, check_name, check_topic,
    texts,
};
use self::graph::Graph;
use self::held::{HeldEvents, Served};
use self::memberships::{Membership, Naming};
pub use self::scope::{Factory, call_in};
use self::sessions::SessionScopes;
use self::traversal::Traversal;
use crate::plugin::{Context, Define, Env, Feature, Lifecycle, Partition, SavedSession, Service};
use crate::storage::StoreError;
use crate::types::event::{Identity, SharedEvent};
use crate::types::refusal::StartError;
pub use crate::types::settings::Scopes as Settings;
use crate::types::time::{Time, earliest};

/// The scopes of a broker, and the event that is on its way through them.
pub struct Scopes {
    settings: Settings,
    naming: Naming,
    phase: Phase,
    administration: Administration,
    graph: Rc<Graph>,
    held: HeldEvents,
    sessions: SessionScopes,
    /// By session. Each is made when it is first needed.
    memberships: Vec<Option<Membership>>,
    /// By the address of a connected client's identity: that, and its last stamp.
    stamps: HashMap<usize, (Rc<Identity>, Option<Rc<Identity>>)>,
    /// The pair of those that was used last, which spares a run of events the look-up.
    last_stamp: Option<(Rc<Identity>, Rc<Identity>)>,

    traversal: Traversal,
    audience: Audience,
    /// Of the current event.
    publisher: Rc<Identity>,
    /// Whether the traversal may serve the next event too, and the topic that it was made for.
    is_reusable: bool,
    topic: String,
    form: usize,
    /// The current event, where it has yet to be committed.
    branching: Option<SharedEvent>,
    served: Option<Rc<RefCell<Served>>>,
}

/// How far the start has come.
enum Phase {
    /// The product's own scopes.
    Defined(Draft),
    /// Those with the stored changes. They come into force once all sessions are restored, since
    /// that may release events.
    Read(Box<Graph>),
    Running,
}

impl Feature<Settings> for Scopes {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            naming: Naming::Client,
            phase: Phase::Defined(Draft::default()),
            administration: Administration::new(Factory::of(env)),
            graph: Rc::default(),
            held: HeldEvents::default(),
            sessions: SessionScopes::default(),
            memberships: Vec::new(),
            stamps: HashMap::default(),
            last_stamp: None,
            traversal: Traversal::default(),
            audience: Audience::Reached,
            publisher: Rc::default(),
            is_reusable: false,
            topic: String::new(),
            form: 0,
            branching: None,
            served: None,
        })
    }
}

/// The broker starts with these scopes, and what its store says has changed since.
impl Define<&[fn() -> Definition]> for Scopes {
    fn define(&mut self, definitions: &[fn() -> Definition]) -> Result<(), StartError> {
        let Administration { factory, compiled, .. } = &mut self.administration;
        let mut draft = Draft::default();
        for definition in definitions.iter().map(|define| define()) {
            compiled.insert(definition.name.clone());
            draft.put(definition, factory)?;
        }
        draft.graph()?;
        self.phase = Phase::Defined(draft);
        Ok(())
    }
}

impl Service for Scopes {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Recovered => {
                if let Phase::Read(graph) = std::mem::replace(&mut self.phase, Phase::Running) {
                    self.replace_graph(*graph, cx);
                }
            }
            Lifecycle::Connected(session, _) => {
                self.forget_membership(session);
                self.set_connected(cx.session(session).identity(), true);
            }
            Lifecycle::Disconnected(session, _) => {
                self.set_connected(cx.session(session).identity(), false)
            }
            Lifecycle::Ended(session) => self.forget_membership(session),
            Lifecycle::Written(batch, result) => self.finish_storing(batch, result, cx),
            Lifecycle::Tick => {
                self.next_change(cx);
                if self.sessions.deadline().is_some_and(|due| due <= cx.now()) {
                    self.sessions.tick(cx);
                    self.forget_traversal();
                }
                if self.held.deadline().is_some_and(|due| due <= cx.now()) {
                    cx.ask_for_crossing();
                }
            }
            Lifecycle::CountMemory => {
                let memberships = self.memberships.capacity() * size_of::<Membership>();
                cx.count_state(self.held.memory() + self.sessions.memory() + memberships as u64);
            }
            Lifecycle::Measure => match std::mem::take(&mut self.traversal.evaluator.failures) {
                0 => {}
                count => cx.counters.count_drops("a scope's mapping failed on it", count),
            },
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.administration.deadline().or(earliest(self.sessions.deadline(), self.held.deadline()))
    }

    /// To start without a change that cannot be served might let events out, so that is an error.
    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        let Phase::Defined(draft) = &mut self.phase else { return Ok(Vec::new()) };
        // Not before now, since authenticators are made after this feature.
        self.naming = if cx.access().has_authenticator { Naming::User } else { Naming::Client };
        let Administration { factory, compiled, .. } = &self.administration;
        cx.configured.extend((!compiled.is_empty()).then_some("scopes"));
        if self.settings.reset {
            changes::forget_all(cx);
        }
        let graph = draft.recover(factory, cx).and_then(|()| draft.graph()).map_err(|why| {
            StoreError::Failed(format!(
                "the stored changes to scopes do not fit this product: {why}; `--scopes.reset` forgets them"
            ))
        })?;
        self.phase = Phase::Read(Box::new(graph));
        self.held.recover(cx)?;
        self.sessions.recover(cx).map(|()| Vec::new())
    }
}

/// What other features see of the scopes. Each change of the graph gives the context a new one.
struct GraphInForce {
    graph: Rc<Graph>,
    naming: Naming,
    admins: String,
}

impl Partition for GraphInForce {
    fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str> {
        self.graph.widen(filter)
    }

    fn split(&self, event: SharedEvent) -> Vec<SharedEvent> {
        origin_scopes::split(event)
    }

    fn gather(&self, page: &mut Vec<(u64, SharedEvent)>) {
        origin_scopes::gather(page);
    }

    fn has_scopes(&self) -> bool {
        self.graph.scopes().next().is_some()
    }

    fn scopes_of(&self, client: &Identity) -> Vec<String> {
        let Self { graph, naming, .. } = self;
        let names = graph.scopes_of(naming.name_of(client)).into_iter().map(|id| graph[id].name());
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }

    fn is_admin(&self, client: &Identity) -> bool {
        self.naming.is_admin(client, &self.admins)
    }

    fn are_alike(&self, first: &Identity, second: &Identity) -> bool {
        let Self { graph, naming, .. } = self;
        graph.scopes_of(naming.name_of(first)) == graph.scopes_of(naming.name_of(second))
    }
}
