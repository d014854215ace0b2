//! Sets of routes that are quick to read, and to change however large they are.

use smallvec::SmallVec;

use crate::types::ids::SubscriptionId;
use crate::types::route::Route;

/// Routes in no particular order. Most sets hold one, which needs no allocation.
#[derive(Debug, Default)]
pub struct RouteSet(SmallVec<[Route; 1]>);

impl RouteSet {
    /// The routes.
    #[inline]
    pub fn as_slice(&self) -> &[Route] {
        &self.0
    }

    /// The route, if there is just one.
    pub fn sole(&self) -> Option<Route> {
        <[Route; 1]>::try_from(self.as_slice()).ok().map(|[only]| only)
    }

    /// Appends the routes to `found`.
    #[inline]
    pub fn append_to(&self, found: &mut Vec<Route>) {
        match self.as_slice() {
            // Spares the commonest case a call of `memcpy`.
            [only] => found.push(*only),
            routes => found.extend_from_slice(routes),
        }
    }
}

/// Where each subscription stands in the one [`RouteSet`] that holds it.
#[derive(Debug, Default)]
pub struct Positions(Vec<u32>);

impl Positions {
    /// Adds a route to `set`, in place of any that its subscription has there, which it returns.
    pub fn put(&mut self, set: &mut RouteSet, route: Route) -> Option<Route> {
        if let Some(position) = self.find(set, route.subscription()) {
            return Some(std::mem::replace(&mut set.0[position], route));
        }
        let index = route.subscription().index();
        if index >= self.0.len() {
            self.0.resize(index + 1, 0);
        }
        self.0[index] = set.0.len() as u32;
        set.0.push(route);
        None
    }

    /// Removes a subscription's route from `set`, and says whether that is now empty.
    pub fn remove(&mut self, set: &mut RouteSet, subscription: SubscriptionId) -> bool {
        if let Some(position) = self.find(set, subscription) {
            set.0.swap_remove(position);
            if let Some(moved) = set.0.get(position) {
                self.0[moved.subscription().index()] = position as u32;
            }
        }
        set.0.is_empty()
    }

    fn find(&self, set: &RouteSet, subscription: SubscriptionId) -> Option<usize> {
        let position = *self.0.get(subscription.index())? as usize;
        (set.0.get(position)?.subscription() == subscription).then_some(position)
    }
}
