//! Routing cores.

use foldhash::HashMap;

use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::derive::{Make, Services};
use crate::plugin::{self, Context, Cost, Interest, Lifecycle};
use crate::types::event::Event;
use crate::types::ids::SubscriptionId;
use crate::types::refusal::Refusal;
use crate::types::route::Route;

/// Finds the subscriptions that want an event, for the topic filters that it takes on.
///
/// It is preferred to the built-in cores. A subscription with a `where` goes to `content`.
pub trait Core {
    /// Whether it takes on subscriptions to `topic_filter`. The answer must never change.
    fn serves(&self, topic_filter: &str) -> bool;

    /// Adds a subscription.
    ///
    /// # Errors
    ///
    /// The subscription is refused, and that is logged.
    fn insert(&mut self, topic_filter: &str, subscription: SubscriptionId) -> Result<(), Refusal>;

    /// Removes a subscription. Its id may be given to another.
    fn remove(&mut self, topic_filter: &str, subscription: SubscriptionId);

    /// Appends the subscriptions that want `event`. One that is found twice gets it once.
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<SubscriptionId>);
}

implemented_by!(Core);

/// Runs the core `P`. It keeps the routes itself, so that no mistake of `P` can hand the kernel
/// one that is gone.
pub struct AsCore<P> {
    core: P,
    routes: HashMap<SubscriptionId, Route>,
    found: Vec<SubscriptionId>,
}

impl<P: Make> AsCore<P> {
    /// Makes the core.
    pub fn new(settings: &P::Settings, services: &Services) -> Self {
        Self { core: P::make(settings, services), routes: HashMap::default(), found: Vec::new() }
    }
}

impl<P> Service for AsCore<P> {}

impl<P: Core> plugin::Core for AsCore<P> {
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost> {
        (interest.filter.is_none() && self.core.serves(interest.topic)).then_some(Cost(0))
    }

    fn insert(
        &mut self,
        interest: &Interest<'_>,
        route: Route,
        _: &mut Context,
    ) -> Result<(), Refusal> {
        self.core
            .insert(interest.topic, route.subscription())
            .map(|()| self.update(interest, route))
    }

    fn update(&mut self, _: &Interest<'_>, route: Route) {
        self.routes.insert(route.subscription(), route);
    }

    fn remove(&mut self, interest: &Interest<'_>, route: Route, _: &mut Context) {
        self.routes.remove(&route.subscription());
        self.core.remove(interest.topic, route.subscription());
    }

    #[inline]
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, _: &mut Context) {
        self.core.route(event, &mut self.found);
        self.found.sort_unstable();
        self.found.dedup();
        found.extend(self.found.drain(..).filter_map(|id| self.routes.get(&id)));
    }
}
