//! What the kernel asks of the features that join this broker to others. Users cannot fill these
//! roles: the module `extension` does not export them.

use std::ops::DerefMut;

use super::Context;
use crate::types::event::{Event, Identity};
use crate::types::route::Route;

/// Shares the work of routing with other brokers.
pub trait Cluster {
    /// Takes out the routes that get `event` by way of other brokers, and says whether a
    /// subscriber of those brokers may get it.
    #[inline(always)]
    fn divert(&mut self, _event: &Event<'_>, _routes: &mut Vec<Route>) -> bool {
        false
    }

    /// Whether `client` is another broker. A broker gets one copy of an event for all its
    /// subscriptions, and those count against no rate limit.
    #[inline(always)]
    fn is_link(&self, _client: &Identity) -> bool {
        false
    }

    /// Fetches the mailbox `name` from a store that brokers share. It [defers](Context::defer) the
    /// current request until the mailbox is here, or is known not to exist.
    fn fetch_mailbox(&mut self, _name: &str, _cx: &mut Context<'_>) {}
}

impl Cluster for () {}

impl<A: DerefMut<Target: Cluster>, B: DerefMut<Target: Cluster>> Cluster for (A, B) {
    #[inline(always)]
    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>) -> bool {
        self.0.divert(event, routes) | self.1.divert(event, routes)
    }

    #[inline(always)]
    fn is_link(&self, client: &Identity) -> bool {
        self.0.is_link(client) || self.1.is_link(client)
    }

    fn fetch_mailbox(&mut self, name: &str, cx: &mut Context<'_>) {
        self.0.fetch_mailbox(name, cx);
        self.1.fetch_mailbox(name, cx);
    }
}

/// Acts on events without a subscription, as rules do. A cluster must know of that to bring it the
/// events, and `demand.check` to say that there is demand for them.
#[cfg(any(feature = "_foreign", feature = "_requests", feature = "_rules"))]
pub trait Triggers {
    /// The topic filters of the rules.
    fn filters(&self) -> Vec<String>;

    /// Runs the rules on `filter` for an event that a native NATS client has published.
    fn trigger(&mut self, filter: &str, event: &Event<'_>, cx: &mut Context<'_>);

    /// Whether a rule would act on `event`, were that published.
    fn would_act(&mut self, event: &Event<'_>, cx: &Context<'_>) -> bool;
}
