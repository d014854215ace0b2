//! Routing cores.

use foldhash::HashMap;

use super::plugged::Plugged;
use crate::plugin::derive::Plugin;
use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::{self, Context, Cost, Interest};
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

/// The routes of a core's subscriptions. The core gets only their ids, so that no mistake of its
/// can hand the kernel a route that is gone.
#[derive(Clone, Default)]
pub(super) struct Routes {
    by_id: HashMap<SubscriptionId, Route>,
    found: Vec<SubscriptionId>,
}

impl<P: Plugin + Core> plugin::Core for Plugged<P> {
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost> {
        (interest.filter.is_none() && self.plugin.with(|it| it.serves(interest.topic)))
            .then_some(Cost(0))
    }

    fn insert(
        &mut self,
        interest: &Interest<'_>,
        route: Route,
        _: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.plugin.with(|it| it.insert(interest.topic, route.subscription()))?;
        self.update(interest, route);
        Ok(())
    }

    fn update(&mut self, _: &Interest<'_>, route: Route) {
        self.routes.by_id.insert(route.subscription(), route);
    }

    fn remove(&mut self, interest: &Interest<'_>, route: Route, _: &mut Context<'_>) {
        self.routes.by_id.remove(&route.subscription());
        self.plugin.with(|it| it.remove(interest.topic, route.subscription()));
    }

    #[inline]
    fn route(&mut self, event: &Event<'_>, routes: &mut Vec<Route>, _: &mut Context<'_>) {
        let Routes { by_id, found } = &mut self.routes;
        self.plugin.with(|it| it.route(event, found));
        found.sort_unstable();
        found.dedup();
        routes.extend(found.drain(..).filter_map(|id| by_id.get(&id)));
    }
}
