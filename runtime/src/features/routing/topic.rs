//! Routing by topic filter, with `+` and `#`.

use crate::plugin::{Context, Core, Cost, Interest, features_by_default};
use crate::query::index::{Positions, RouteSet, Shapes, TopicIndex};
use crate::types::event::Event;
use crate::types::refusal::Refusal;
use crate::types::route::Route;

/// So many nodes of the trie are a step of a time slice.
const NODES_PER_STEP: usize = 8;

/// A core that serves every topic filter.
#[derive(Default)]
pub struct Topic {
    routes: TopicIndex<RouteSet>,
    positions: Positions,
    shapes: Shapes,
}

features_by_default!(Topic);

impl Core for Topic {
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost> {
        interest.filter.is_none().then_some(Cost(20))
    }

    fn insert(
        &mut self,
        on: &Interest<'_>,
        route: Route,
        _: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.shapes.admit(on.topic, route)?;
        self.update(on, route);
        Ok(())
    }

    fn update(&mut self, interest: &Interest<'_>, route: Route) {
        if let Some(old) = self.positions.put(self.routes.entry(interest.topic), route) {
            self.shapes.transfer(interest.topic, old, route);
        }
    }

    fn remove(&mut self, interest: &Interest<'_>, route: Route, _: &mut Context<'_>) {
        self.shapes.remove(interest.topic, route);
        if self.positions.remove(self.routes.entry(interest.topic), route.subscription()) {
            self.routes.remove(interest.topic);
        }
    }

    #[inline]
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context<'_>) {
        let walked = self.routes.visit(event.topic(), |routes| routes.append_to(found));
        cx.spend(walked / NODES_PER_STEP);
    }
}
