//! Finding the subscriptions that want an event.

use std::ops::DerefMut;

use super::Context;
use crate::query::filter::Filter;
use crate::types::event::Event;
use crate::types::refusal::Refusal;
use crate::types::route::Route;

/// What a subscription asks a core to match.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Interest<'a> {
    /// A valid topic filter.
    pub topic: &'a str,
    /// What an event on such a topic must also meet.
    pub filter: Option<&'a Filter>,
}

/// The rough price of serving an [`Interest`]. Only its order matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(pub u8);

/// An index of subscriptions. Of several cores, the cheapest that can serve one gets it.
pub trait Core {
    /// The price of serving `interest`, or `None` if it cannot. The answer must never change.
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost>;

    /// Adds a route. A remote core may [defer](Context::defer) the acknowledgement; if that then
    /// fails, the kernel removes the route again.
    fn insert(
        &mut self,
        interest: &Interest<'_>,
        route: Route,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal>;

    /// Puts `route` in the place of the one that the same subscription had.
    fn update(&mut self, interest: &Interest<'_>, route: Route);

    /// Removes a route that was inserted with the same interest.
    fn remove(&mut self, interest: &Interest<'_>, route: Route, cx: &mut Context<'_>);

    /// Appends each route that matches `event`, once.
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context<'_>);
}

impl Core for () {
    fn cost(&self, _: &Interest<'_>) -> Option<Cost> {
        None
    }

    fn insert(&mut self, _: &Interest<'_>, _: Route, _: &mut Context<'_>) -> Result<(), Refusal> {
        Err(Refusal::failed("no routing core serves that"))
    }

    fn update(&mut self, _: &Interest<'_>, _: Route) {}

    fn remove(&mut self, _: &Interest<'_>, _: Route, _: &mut Context<'_>) {}

    #[inline(always)]
    fn route(&mut self, _: &Event<'_>, _: &mut Vec<Route>, _: &mut Context<'_>) {}
}

#[inline(always)]
fn first_is_cheaper<A, B>(cores: &(A, B), interest: &Interest<'_>) -> bool
where
    A: DerefMut<Target: Core>,
    B: DerefMut<Target: Core>,
{
    if super::is_empty(&*cores.1) {
        return true;
    }
    let second = cores.1.cost(interest);
    cores.0.cost(interest).is_some_and(|first| second.is_none_or(|second| first <= second))
}

impl<A: DerefMut<Target: Core>, B: DerefMut<Target: Core>> Core for (A, B) {
    fn cost(&self, interest: &Interest<'_>) -> Option<Cost> {
        self.0.cost(interest).into_iter().chain(self.1.cost(interest)).min()
    }

    fn insert(
        &mut self,
        interest: &Interest<'_>,
        route: Route,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if first_is_cheaper(self, interest) {
            self.0.insert(interest, route, cx)
        } else {
            self.1.insert(interest, route, cx)
        }
    }

    fn update(&mut self, interest: &Interest<'_>, route: Route) {
        if first_is_cheaper(self, interest) {
            self.0.update(interest, route);
        } else {
            self.1.update(interest, route);
        }
    }

    fn remove(&mut self, interest: &Interest<'_>, route: Route, cx: &mut Context<'_>) {
        if first_is_cheaper(self, interest) {
            self.0.remove(interest, route, cx);
        } else {
            self.1.remove(interest, route, cx);
        }
    }

    #[inline(always)]
    fn route(&mut self, event: &Event<'_>, found: &mut Vec<Route>, cx: &mut Context<'_>) {
        self.0.route(event, found, cx);
        self.1.route(event, found, cx);
    }
}
