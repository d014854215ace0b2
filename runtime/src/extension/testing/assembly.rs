//! A product that is put together at run time, from the plug-ins that a test names.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use super::recorder::Recorder;
use super::{Given, settings_of};
use crate::chain;
use crate::extension::plugged::Plugged;
use crate::extension::{self, adapters};
use crate::features::{
    alarm, changed, content, json, memory, push, qos, retained, sequence, sessions, sql, topic,
    window,
};
use crate::kernel::{Has, Kernel, Parts, Product};
use crate::plugin::derive::{self, Plugin, kinds};
use crate::plugin::{
    Authenticator, Authorizer, Commands, Context, Core, Env, Feature, InputFilter, Lifecycle,
    Limiter, OutputFilter, Pace, Policies, Reload, Replay, Selector, Service, Stop, Transport,
    Validator, unfilled,
};
use crate::query::operator::Operators;
use crate::types::event::Event;
use crate::types::ids::SubscriptionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::registry::{Capability, Kind, Registry};
use crate::types::time::Time;

/// A turn of a sink, and when it needs the next.
pub(super) type SinkTurn = Rc<dyn Fn(&mut Kernel<Simulated>) -> (bool, Option<Time>)>;

/// A plug-in's `reload`, from the texts of all settings.
type Reloader = Box<dyn FnMut(&Given, &mut Context<'_>) -> Result<(), StartError>>;

/// The plug-ins in each role. They are made before the features that read payloads.
pub struct Assembly {
    pub(super) env: Env,
    pub(super) chains: Chains,
    pub(super) sinks: Vec<SinkTurn>,
}

pub(super) struct Chains {
    inputs: Box<dyn InputFilter>,
    outputs: Box<dyn OutputFilter>,
    cores: Box<dyn Core>,
    policies: Box<dyn Policies>,
    services: Box<dyn Service>,
    commands: Box<dyn Commands>,
    limiters: Box<dyn Limiter>,
    transports: Box<dyn Transport>,
    authenticators: Vec<Box<dyn Authenticator>>,
    reloads: Vec<Reloader>,
    stops: Vec<Box<dyn Stop>>,
}

pub(super) struct Simulated {
    recorder: Recorder,
    content: content::Content,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    chains: Chains,
}

impl Assembly {
    pub(super) fn new(registry: &'static Registry) -> Result<Self, StartError> {
        let mut env = Env::new(registry);
        env.add_format("json", json::Json);
        env.add_language("sql", sql::Sql);
        let operators =
            (sequence::Sequence::new(&(), &mut env)?, window::Window::new(&(), &mut env)?);
        let operators =
            (operators, (changed::Changed::new(&(), &mut env)?, alarm::Alarm::new(&(), &mut env)?));
        env.add_operator("sequence", operators);
        let store = memory::Memory::new(&Default::default(), &mut env)?;
        env.add_store("memory", store);
        let chains = Chains {
            inputs: Box::new(()),
            outputs: Box::new(()),
            cores: Box::new(topic::Topic::default()),
            policies: Box::new(push::Push::new(&(), &mut env)?),
            services: Box::new(()),
            commands: Box::new(()),
            limiters: Box::new(()),
            transports: Box::new(()),
            authenticators: Vec::new(),
            reloads: Vec::new(),
            stops: Vec::new(),
        };
        Ok(Self { env, chains, sinks: Vec::new() })
    }
}

impl Simulated {
    pub fn new(chains: Chains, env: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            recorder: Recorder::default(),
            content: content::Content::new(&Default::default(), env)?,
            qos: qos::Qos::new(&Default::default(), env)?,
            sessions: sessions::Sessions::new(&Default::default(), env)?,
            retained: retained::Retained::default(),
            chains,
        })
    }

    /// Reloads each plug-in that can, and gives the first failure.
    pub fn reload(&mut self, given: &Given, cx: &mut Context<'_>) -> Result<(), StartError> {
        let outcomes = Vec::from_iter(self.chains.reloads.iter_mut().map(|it| it(given, cx)));
        outcomes.into_iter().collect()
    }
}

impl Product for Simulated {
    type QosHandler = qos::Qos;
    type Groups = ();

    const REGISTRY: Registry = Registry {
        product: "simulation",
        version: env!("CARGO_PKG_VERSION"),
        features: &[
            "topic", "content", "json", "sql", "sequence", "window", "changed", "alarm", "push",
            "qos", "sessions", "retained", "memory",
        ],
        provided: &[
            (Kind::Language, "sql"),
            (Kind::Operator, "sequence"),
            (Kind::Operator, "silence"),
            (Kind::Operator, "window"),
            (Kind::Operator, "changed"),
            (Kind::Operator, "alarm"),
            (Kind::Policy, "push"),
            (Kind::Capability, Capability::Acknowledgements.name()),
            (Kind::Capability, Capability::PersistentSessions.name()),
            (Kind::Capability, Capability::RetainedMessages.name()),
        ],
        ..Registry::EMPTY
    };

    fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
        Parts {
            transports: chain![self.recorder, *self.chains.transports],
            policies: chain![*self.chains.policies],
            qos_handler: &mut self.qos,
            groups: unfilled(),
            boundaries: None,
        }
    }

    fn cores(&mut self) -> impl Core {
        chain![*self.chains.cores, self.content]
    }

    fn services(&mut self) -> impl Service {
        chain![self.content, self.qos, self.sessions, self.retained, *self.chains.services]
    }

    fn input_filters(&mut self) -> impl InputFilter {
        chain![*self.chains.inputs]
    }

    fn output_filters(&mut self) -> impl OutputFilter {
        chain![*self.chains.outputs]
    }

    fn validators(&mut self) -> impl Validator {
        chain![self.retained]
    }

    fn limiters(&mut self) -> impl Limiter {
        chain![*self.chains.limiters]
    }

    fn replays(&mut self) -> impl Replay {
        chain![self.retained]
    }

    fn commands(&mut self) -> impl Commands {
        chain![*self.chains.commands]
    }

    fn authenticators(&mut self) -> Vec<&mut dyn Authenticator> {
        self.chains.authenticators.iter_mut().map(|it| &mut **it as _).collect()
    }

    fn selector(&mut self) -> Option<&mut dyn Selector> {
        Some(&mut self.content)
    }

    fn stop(&mut self, cx: &mut Context<'_>) {
        self.chains.stops.iter_mut().for_each(|it| it.stop(cx));
    }
}

impl Has<Recorder> for Simulated {
    fn get(&mut self) -> &mut Recorder {
        &mut self.recorder
    }
}

/// The kinds of a plug-in that a simulation can hold.
#[diagnostic::on_unimplemented(
    message = "a simulation cannot hold `{P}`",
    note = "a transport, and what a scope calls, is tested in an embedded broker"
)]
pub trait Install<P: Plugin> {
    /// Adds the plug-in at the end of the chain of each kind.
    fn install(adapter: P::Adapter, assembly: &mut Assembly);
}

/// Puts a member at the end of a chain.
macro_rules! append {
    ($chain:expr, $member:expr) => {
        $chain = Box::new((mem::replace(&mut $chain, Box::new(())), Box::new($member)))
    };
}

impl<P: derive::MakeOperator<Adapter: Operators>> Install<P> for (kinds::Operator, ()) {
    fn install(adapter: P::Adapter, assembly: &mut Assembly) {
        assembly.env.add_operator(P::MANIFEST.name, adapter);
    }
}

impl<P: derive::MakeFunction<Adapter: Operators>> Install<P> for (kinds::Function, ()) {
    fn install(adapter: P::Adapter, assembly: &mut Assembly) {
        assembly.env.add_operator(P::MANIFEST.name, adapter);
    }
}

impl<P: Plugin<Adapter: Commands>> Install<P> for (kinds::Command, ()) {
    fn install(adapter: P::Adapter, assembly: &mut Assembly) {
        append!(assembly.chains.commands, adapter);
    }
}

impl<P: Plugin<Adapter: Policies + Service>> Install<P> for (kinds::Policy, ()) {
    fn install(adapter: P::Adapter, assembly: &mut Assembly) {
        let policy = Shared(Rc::new(RefCell::new(adapter)));
        append!(assembly.chains.services, Shared(Rc::clone(&policy.0)));
        append!(assembly.chains.policies, policy);
    }
}

/// A policy stands in two chains.
struct Shared<T>(Rc<RefCell<T>>);

impl<T: Service> Service for Shared<T> {
    fn deadline(&self) -> Option<Time> {
        self.0.borrow().deadline()
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.0.borrow_mut().lifecycle(event, cx);
    }
}

impl<T: Policies> Policies for Shared<T> {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        self.0.borrow().check(name, arguments)
    }

    fn attach(&mut self, subscription: SubscriptionId, name: &str, arguments: &str) {
        self.0.borrow_mut().attach(subscription, name, arguments);
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.borrow_mut().offer(subscription, event, cx);
    }
}

/// The end of the kinds that combine. As a service, the plug-in also looks after a sink's queue.
impl<P: adapters::Make<Adapter = Plugged<P>>> Install<P> for () {
    fn install(plugged: Plugged<P>, assembly: &mut Assembly) {
        if P::MANIFEST.reloads {
            let mut it = plugged.clone();
            assembly
                .chains
                .reloads
                .push(Box::new(move |given, cx| it.reload(&settings_of::<P>(given)?, cx)));
        }
        assembly.chains.stops.push(Box::new(plugged.clone()));
        append!(assembly.chains.services, plugged);
    }
}

macro_rules! install {
    ($($kind:ident: $role:path => |$it:ident, $assembly:ident| $add:expr;)*) => {$(
        impl<P: Plugin<Adapter = Plugged<P>> + $role, Rest: Install<P>> Install<P> for (kinds::$kind, Rest) {
            fn install(plugged: Plugged<P>, $assembly: &mut Assembly) {
                let $it = plugged.clone();
                $add;
                Rest::install(plugged, $assembly);
            }
        }
    )*};
}

install! {
    Service: Service => |it, assembly| drop(it);
    InputFilter: InputFilter => |it, assembly| append!(assembly.chains.inputs, it);
    OutputFilter: OutputFilter => |it, assembly| append!(assembly.chains.outputs, it);
    Limiter: Limiter => |it, assembly| append!(assembly.chains.limiters, it);
    Core: extension::Core => |it, assembly| {
        let earlier = mem::replace(&mut assembly.chains.cores, Box::new(topic::Topic::default()));
        assembly.chains.cores = Box::new((earlier, Box::new(it)));
    };
    Authenticator: Authenticator => |it, assembly| assembly.chains.authenticators.push(Box::new(it));
    Authorizer: Authorizer => |it, assembly| assembly.env.add_authorizer(P::MANIFEST.name, it);
    Language: extension::Language => |it, assembly| assembly.env.add_language(P::MANIFEST.name, it);
    Format: extension::Format => |it, assembly| assembly.env.add_format(P::MANIFEST.name, it);
    Sink: extension::Sink => |it, assembly| {
        let earlier = mem::replace(&mut assembly.chains.transports, Box::new(()));
        assembly.chains.transports = Box::new((Box::new(it.clone()), earlier));
        assembly.sinks.push(Rc::new(move |kernel| (it.turn(kernel), it.next_turn())));
    };
}
