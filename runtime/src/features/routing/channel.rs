//! Routing by exact topic.

use crate::plugin::{Context, Core, Cost, Interest, features_by_default};
use crate::query::index::{Exact, Positions, RouteSet};
use crate::types::event::Event;
use crate::types::refusal::Refusal;
use crate::types::route::Route;
use crate::types::topics;

/// A core that costs one hash look-up for each event, and serves no wildcards.
#[derive(Default)]
pub struct Channel {
    routes: Exact<RouteSet>,
    positions: Positions,
}

features_by_default!(Channel);

impl Core for Channel {
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost> {
        (interest.filter.is_none() && !topics::has_wildcards(interest.topic)).then_some(Cost(10))
    }

    fn insert(
        &mut self,
        on: &Interest<'_>,
        route: Route,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        // Each gets a copy of its own, and such a product does not count what a client costs.
        if cfg!(not(feature = "_allowance"))
            && !route.is_direct
            && cx.session(route.session).subscriptions.len() >= 10_000
        {
            return Err(Refusal::limit("a client with 10000 subscriptions cannot use `$sub/`"));
        }
        self.update(on, route);
        Ok(())
    }

    fn update(&mut self, interest: &Interest<'_>, route: Route) {
        self.positions.put(self.routes.entry(interest.topic), route);
    }

    fn remove(&mut self, interest: &Interest<'_>, route: Route, _: &mut Context<'_>) {
        if self.positions.remove(self.routes.entry(interest.topic), route.subscription()) {
            self.routes.remove(interest.topic);
        }
    }

    #[inline]
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, _: &mut Context<'_>) {
        if let Some(routes) = self.routes.get(event.topic()) {
            routes.append_to(found);
        }
    }
}
