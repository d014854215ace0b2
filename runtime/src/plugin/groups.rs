//! Shared subscriptions, whose events go to one member of a group.

use crate::types::ids::SubscriptionId;
use crate::types::route::Route;

/// How soon a member could take an event, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    /// Its queue would refuse it.
    Full,
    /// It has no connection.
    Away,
    /// It is connected, and behind.
    Busy,
    /// It can take the event at once.
    Ready,
}

/// Keeps the members of shared groups, and chooses among them.
///
/// A group has a *lead*: a subscription without a session, which holds the group's one route and
/// its operator.
pub trait Groups {
    /// Whether the product has groups at all. If not, nothing else here is called.
    const AVAILABLE: bool = true;

    /// The lead of the group that the whole subscription string `name` stands for.
    fn lead(&self, name: &str) -> Option<SubscriptionId>;

    /// Adds a member, or updates one. The first founds the group.
    fn join(&mut self, name: &str, lead: SubscriptionId, member: Route);

    /// Removes a member. The last dissolves the group.
    fn leave(&mut self, name: &str, member: SubscriptionId);

    /// The members under `lead`; none once it is dissolved.
    fn members(&self, lead: SubscriptionId) -> &[Route];

    /// Chooses who gets the next event. `rank` gives `None` for a member that must not.
    fn choose(
        &mut self,
        lead: SubscriptionId,
        rank: impl FnMut(Route) -> Option<Readiness>,
    ) -> Option<Route>;
}

impl Groups for () {
    const AVAILABLE: bool = false;

    fn lead(&self, _: &str) -> Option<SubscriptionId> {
        None
    }

    fn join(&mut self, _: &str, _: SubscriptionId, _: Route) {}

    fn leave(&mut self, _: &str, _: SubscriptionId) {}

    fn members(&self, _: SubscriptionId) -> &[Route] {
        &[]
    }

    fn choose(
        &mut self,
        _: SubscriptionId,
        _: impl FnMut(Route) -> Option<Readiness>,
    ) -> Option<Route> {
        None
    }
}
