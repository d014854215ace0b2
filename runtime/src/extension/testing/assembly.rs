//! A product that is put together at run time, from the plug-ins that a test names.

use std::rc::Rc;

use super::client::Recorder;
use crate::extension;
use crate::extension::adapters::{
    AsCommand, AsCore, AsFunction, AsService, MakeCommand, MakeFunction, Single,
};
use crate::features::{content, json, memory, push, retained, sequence, sql, topic, window};
use crate::kernel::{Parts, Product, limits};
use crate::plugin::derive::{
    self, AsOperator, AsPolicy, Make, MakeOperator, MakePolicy, Plugin, Services, kinds,
};
use crate::plugin::{Context, *};
use crate::query::filter::{Callable, Format, Language, Mistake, Parsed, Sink};
use crate::query::operator::{Arguments, Built, Operators};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;
use crate::types::registry::{Kind, Registry};
use crate::types::route::Route;
use crate::types::time::Time;

pub(super) struct Simulated;

impl Product for Simulated {
    type Transports = Recorder;
    type Inputs = Box<dyn InputFilter>;
    type Cores = (Box<dyn Core>, content::Content<Rc<dyn Format>>);
    type Visibility = ();
    type Selector = content::Compiler<Box<dyn Language>, Box<dyn Operators>>;
    type Outputs = Box<dyn OutputFilter>;
    type Policies = Box<dyn Policies>;
    type Groups = ();
    type QosHandler = ();
    type Services = Box<dyn Service>;
    type Commands = Box<dyn Command>;
    type Store = memory::Memory;

    const REGISTRY: Registry = Registry {
        product: "simulation",
        version: env!("CARGO_PKG_VERSION"),
        features: &[
            "topic", "content", "json", "sql", "sequence", "window", "push", "retained", "memory",
        ],
        provided: &[
            (Kind::Language, "sql"),
            (Kind::Operator, "sequence"),
            (Kind::Operator, "silence"),
            (Kind::Operator, "window"),
            (Kind::Policy, "push"),
            (Kind::Capability, "retained messages"),
        ],
        absent: &[],
    };
}

/// The chain at each extension point so far.
pub struct Assembly {
    pub(super) registry: Services,
    inputs: Box<dyn InputFilter>,
    cores: Box<dyn Core>,
    languages: Box<dyn Language>,
    operators: Box<dyn Operators>,
    formats: Rc<dyn Format>,
    outputs: Box<dyn OutputFilter>,
    policies: Box<dyn Policies>,
    services: Box<dyn Service>,
    commands: Box<dyn Command>,
}

impl Assembly {
    pub(super) fn built_in() -> Self {
        Self {
            registry: Services::default(),
            inputs: Box::new(()),
            cores: Box::new(topic::Topic::default()),
            languages: Box::new(sql::Sql),
            operators: Box::new((sequence::Sequence::default(), window::Window::default())),
            formats: Rc::new(json::Json),
            outputs: Box::new(()),
            policies: Box::new(push::Push::default()),
            services: Box::new(retained::Retained::default()),
            commands: Box::new(()),
        }
    }

    pub(super) fn into_parts(self) -> Parts<Simulated> {
        let content = content::Settings { scanned_per_client: 10_000, operator_memory: 64 << 20 };
        self.registry.use_formats(Rc::clone(&self.formats));
        Parts {
            limits: limits::Settings {
                subscriptions: usize::MAX,
                subscriptions_per_client: usize::MAX,
            },
            transports: Recorder::default(),
            inputs: self.inputs,
            cores: (self.cores, content::Content::new(&content, Rc::clone(&self.formats))),
            visibility: (),
            selector: content::Compiler::new(
                &content,
                self.languages,
                self.operators,
                self.formats,
            ),
            outputs: self.outputs,
            policies: self.policies,
            groups: (),
            qos_handler: (),
            services: self.services,
            commands: self.commands,
            store: memory::Memory::new(&memory::Settings { max_size: 1 << 30 }),
        }
    }
}

/// A kind of plug-in that a simulation can hold.
#[diagnostic::on_unimplemented(
    message = "a simulation cannot hold `{P}`",
    note = "a transport, and what is fitted to a scope, is tested in an embedded broker"
)]
pub trait Install<P: Plugin> {
    /// What the plug-in's name is registered as.
    const PROVIDES: Option<Kind>;

    /// Adds the plug-in at the end of its chain.
    fn install(settings: &P::Settings, assembly: Assembly) -> Assembly;
}

macro_rules! install {
    ($($kind:ident: [$($bound:tt)*] $adapter:ident in $pointer:ident $chain:ident, $provides:expr;)*) => {$(
        impl<P: $($bound)*> Install<P> for kinds::$kind {
            const PROVIDES: Option<Kind> = $provides;

            fn install(settings: &P::Settings, assembly: Assembly) -> Assembly {
                let adapter = $adapter::<P>::new(settings, &assembly.registry);
                Assembly { $chain: $pointer::new((assembly.$chain, adapter)), ..assembly }
            }
        }
    )*};
}

install! {
    Function: [MakeFunction + extension::Function] AsFunction in Box operators, Some(Kind::Function);
    Operator: [MakeOperator] AsOperator in Box operators, Some(Kind::Operator);
    Policy: [MakePolicy + derive::Policy] AsPolicy in Box policies, Some(Kind::Policy);
    Command: [MakeCommand + extension::Command] AsCommand in Box commands, Some(Kind::Command);
    InputFilter: [Make + extension::InputFilter] Single in Box inputs, None;
    OutputFilter: [Make + extension::OutputFilter] Single in Box outputs, None;
    Service: [Make<Kind = kinds::Service> + extension::Service] AsService in Box services, None;
    Core: [Make + extension::Core] AsCore in Box cores, None;
    Language: [Make + extension::Language] Single in Box languages, Some(Kind::Language);
    Format: [Make + extension::Format] Single in Rc formats, None;
}

/// Implements a trait for a pointer to it.
macro_rules! forward {
    ($($trait:ident for $($pointer:ty),* => $methods:tt)*) => {$($(
        impl $trait for $pointer {
            forward!(@ $methods);
        }
    )*)*};
    (@ { $(fn $method:ident($self:ident: $receiver:ty $(, $name:ident: $type:ty)*) $(-> $result:ty)?;)* }) => {$(
        fn $method($self: $receiver $(, $name: $type)*) $(-> $result)? {
            (**$self).$method($($name),*)
        }
    )*};
}

forward! {
    Lifecycle for Box<dyn InputFilter>, Box<dyn Core>, Box<dyn OutputFilter>, Box<dyn Policies>, Box<dyn Service>, Box<dyn Command> => {
        fn notice(self: &mut Self, notice: &Lifecycle<'_>, cx: &mut Context);
        fn deadline(self: &Self) -> Option<Time>;
    }
    InputFilter for Box<dyn InputFilter> => {
        fn inbound(self: &mut Self, event: &Event<'_>, cx: &mut Context) -> Result<Verdict, Refusal>;
    }
    OutputFilter for Box<dyn OutputFilter> => {
        fn outbound(self: &mut Self, to: SessionId, event: &Event<'_>, cx: &mut Context) -> Verdict;
    }
    Core for Box<dyn Core> => {
        fn cost(self: &Self, on: &Interest<'_>) -> Option<Cost>;
        fn insert(self: &mut Self, on: &Interest<'_>, route: Route, cx: &mut Context) -> Result<(), Refusal>;
        fn update(self: &mut Self, on: &Interest<'_>, route: Route);
        fn remove(self: &mut Self, on: &Interest<'_>, route: Route, cx: &mut Context);
        fn route(self: &mut Self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context);
    }
    Policies for Box<dyn Policies> => {
        fn check(self: &Self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>>;
        fn attach(self: &mut Self, id: SubscriptionId, name: &str, arguments: &str);
        fn offer(self: &mut Self, id: SubscriptionId, event: &Event<'_>, cx: &mut Context);
        fn check_room(self: &Self, id: SubscriptionId, cx: &Context) -> Result<(), Refusal>;
        fn held(self: &Self, id: SubscriptionId, cx: &Context) -> u64;
        fn give_next(self: &mut Self, to: SessionId, cx: &mut Context) -> bool;
    }
    Service for Box<dyn Service> => {
        fn admit(self: &mut Self, connect_request: &ConnectRequest, cx: &mut Context) -> Result<(), Refusal>;
        fn check_interest(self: &mut Self, on: &Interest<'_>, cx: &Context) -> Result<(), Refusal>;
        fn check(self: &mut Self, event: &Event<'_>, cx: &mut Context) -> Result<(), Refusal>;
        fn published(self: &mut Self, event: &Event<'_>, cx: &mut Context);
        fn replay(self: &mut Self, to: SessionId, cx: &mut Context) -> Option<(SubscriptionId, SharedEvent)>;
    }
    Command for Box<dyn Command> => {
        fn call(self: &mut Self, name: &str, request: &Object<'_>, by: SessionId, cx: &mut Context) -> Option<Reply>;
    }
    Language for Box<dyn Language> => {
        fn parse(self: &Self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>>;
    }
    Operators for Box<dyn Operators> => {
        fn build(self: &Self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built>;
        fn explain_part(self: &Self, name: &str) -> Option<&'static str>;
        fn function(self: &Self, name: &str) -> Option<Rc<dyn Callable>>;
    }
    Format for Rc<dyn Format> => {
        fn read(self: &Self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool;
    }
}
