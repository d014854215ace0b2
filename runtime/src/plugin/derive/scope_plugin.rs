//! Scope plug-ins: mappings, and delivery and publishing policies.

use std::rc::Rc;

use super::{Plugin, Recipe, Services};
use crate::plugin::{Env, Feature, Verdict};
use crate::query::filter::Mistake;
use crate::query::operator::Arguments;
use crate::types::event::Event;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

/// Changes the events that cross a scope's boundary. Each call in an `export-map` or `import-map`
/// makes one.
///
/// It is also asked for retained events and tuples, each time that one is read, so it should give
/// the same for the same event.
pub trait Mapping {
    /// What crosses in the place of `event`. That keeps its publisher.
    ///
    /// # Errors
    ///
    /// The event does not cross, which is counted and logged.
    fn map(&mut self, event: &Event<'_>, now: Time) -> Result<Verdict, Refusal>;

    /// Whether it never changes a topic. While a mapping might, each new subscription must look
    /// through all retained events.
    fn keeps_topics(&self) -> bool {
        false
    }

    /// The only topics that it changes, and what they become, as topic filters.
    #[doc(hidden)]
    fn rewrites(&self) -> Option<(&str, &str)> {
        None
    }
}

/// Decides which of a scope's members and subscopes get an event. Each scope whose `delivery` calls
/// it gets one.
pub trait DeliveryPolicy {
    /// Removes the `destinations` that are not to get `event`. They are those with a subscription
    /// that wants it, in the order of their names, and there is at least one.
    fn choose(&mut self, event: &Event<'_>, destinations: &mut Vec<Destination<'_>>, now: Time);
}

/// A member or a subscope that could get an event.
#[derive(Debug)]
pub struct Destination<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_scope: bool,
    pub(crate) is_present: bool,
    /// Its place among all that the policy was offered.
    #[cfg(feature = "scopes")]
    pub(crate) position: usize,
}

impl<'a> Destination<'a> {
    /// A member's client id, or a subscope's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Whether it is a subscope.
    pub fn is_scope(&self) -> bool {
        self.is_scope
    }

    /// Whether some receiver in it is connected. If not, the event would wait in a queue or mailbox.
    pub fn is_present(&self) -> bool {
        self.is_present
    }
}

/// Decides where and when the events that a scope exports go on. Each call in a scope's `publishing`
/// makes one. It sees them after the export interface, and before mappings and context.
pub trait PublishingPolicy {
    /// Whether `event` goes to the parent scope of this name. Like a [`Mapping`], this is also asked
    /// for stored events.
    fn publishes_to(&mut self, _event: &Event<'_>, _parent: &str, _now: Time) -> bool {
        true
    }

    /// When a new event goes on. The broker keeps it until then.
    fn timing(&mut self, _event: &Event<'_>, _now: Time) -> Timing {
        Timing::Now
    }

    /// The parent that it names, which its scope must have.
    #[doc(hidden)]
    fn parent(&self) -> Option<&str> {
        None
    }
}

/// When an event leaves a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timing {
    /// At once, ahead of any that wait.
    Now,
    /// At this time, or at a release before it.
    At(Time),
    /// At the next release.
    Hold,
    /// All that wait go on now, in their order, and then this one.
    Release,
}

/// A mapping, a delivery policy or a publishing policy.
#[allow(missing_docs, reason = "each is the trait of its name")]
pub enum ScopePlugin {
    Mapping(Box<dyn Mapping>),
    DeliveryPolicy(Box<dyn DeliveryPolicy>),
    PublishingPolicy(Box<dyn PublishingPolicy>),
}

/// A plug-in of which each call in a scope makes one.
pub trait MakeScopePlugin: Plugin {
    /// Makes the plug-in that `call` asks for.
    fn make(
        settings: &Self::Settings,
        services: &Services,
        call: &mut Arguments<'_, '_>,
    ) -> Result<ScopePlugin, Mistake>;
}

/// What scopes can call: one plug-in, or a pair of sets.
pub trait ScopePlugins {
    /// Builds what `call` asks for, or returns `None` if `name` is not its own.
    fn build(
        &self,
        name: &str,
        call: &mut Arguments<'_, '_>,
    ) -> Option<Result<ScopePlugin, Mistake>>;
}

impl ScopePlugins for () {
    fn build(&self, _: &str, _: &mut Arguments<'_, '_>) -> Option<Result<ScopePlugin, Mistake>> {
        None
    }
}

impl<A: ScopePlugins, B: ScopePlugins> ScopePlugins for (A, B) {
    fn build(
        &self,
        name: &str,
        call: &mut Arguments<'_, '_>,
    ) -> Option<Result<ScopePlugin, Mistake>> {
        self.0.build(name, call).or_else(|| self.1.build(name, call))
    }
}

impl ScopePlugins for Rc<dyn ScopePlugins> {
    fn build(
        &self,
        name: &str,
        call: &mut Arguments<'_, '_>,
    ) -> Option<Result<ScopePlugin, Mistake>> {
        (**self).build(name, call)
    }
}

/// Offers the plug-in `P`.
pub struct AsScopePlugin<P: Plugin>(Recipe<P>);

impl<P: Plugin> Feature<P::Settings> for AsScopePlugin<P> {
    fn new(settings: &P::Settings, env: &mut Env) -> Result<Self, StartError> {
        Recipe::new(settings, env).map(Self)
    }
}

impl<P: MakeScopePlugin> ScopePlugins for AsScopePlugin<P> {
    fn build(
        &self,
        name: &str,
        call: &mut Arguments<'_, '_>,
    ) -> Option<Result<ScopePlugin, Mistake>> {
        self.0.if_named(name).map(|recipe| P::make(&recipe.settings, &recipe.services, call))
    }
}

impl Env {
    /// Adds a mapping or a policy that scopes can call.
    pub fn add_scope_plugin(&mut self, _name: &'static str, plugin: impl ScopePlugins + 'static) {
        self.scope_plugins = Rc::new((Rc::clone(&self.scope_plugins), plugin));
    }
}
