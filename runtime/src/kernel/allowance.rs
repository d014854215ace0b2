//! Holding each client to its allowance of work.
//!
//! One that overdraws it is disconnected. If its session stays, that is *throttled* for a while: an
//! event may cost it very little, and its timers wait. If merely finding its subscriptions still
//! overdraws the allowance, all but the plain ones are removed.

use std::time::Duration;

use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::allowance::THROTTLED_FOR;
use crate::plugin::{Cluster, Core, Groups, Metric};
use crate::query::work::Work;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::route::Route;

/// A route that needs its own delivery. A client's direct routes share one, so they are free.
const PER_ROUTE: Work = Work::steps(16);
const PER_SKIPPED_ROUTE: Work = Work::steps(1);
/// An event may be offered to each member of a group. In a larger one than this, they are charged.
const LARGE_GROUP: usize = 4096;
/// One in so many of those members is charged for all of them.
const MEMBERS_PER_SAMPLE: usize = 1024;
/// So many members are looked at for one that can pay for a group.
const CANDIDATES: usize = 16;

/// Goes through the subscriptions of a throttled session, over several turns if they are many.
pub(super) struct Sweep {
    session: SessionId,
    serial: u64,
    left: Vec<SubscriptionId>,
    /// Whether they are removed. Otherwise, the session only stops paying for its groups.
    removes: bool,
}

impl<P: Product> Kernel<P> {
    /// Charges for a route that is not direct, and says whether its client can afford it.
    #[inline(never)]
    pub(super) fn charge_route(&mut self, route: Route) -> bool {
        if self.cx.work_left(route.payer()).steps <= 0 {
            self.cx.charge(route.payer(), PER_SKIPPED_ROUTE);
            self.cx.count_miss(route.payer());
            return false;
        }
        self.cx.charge(route.payer(), PER_ROUTE);
        if route.is_lead() {
            let members = self.product.groups().members(route.subscription);
            for member in members.iter().skip(LARGE_GROUP).step_by(MEMBERS_PER_SAMPLE) {
                self.cx.charge(member.session, Work::steps(MEMBERS_PER_SAMPLE));
            }
        }
        true
    }

    /// Acts on a client that has overdrawn its allowance.
    #[cold]
    pub(super) fn throttle(&mut self, session: SessionId) {
        let Some(state) = self.cx.sessions.get(session) else { return };
        // These serve many clients, or the operator, so only what one event costs is bounded.
        if state.is_sink || self.product.clusters().is_link(state.identity()) {
            return self.cx.reset_allowance(session, Duration::ZERO);
        }
        let (serial, connection, is_ending) = (state.serial, state.connection, state.is_ending);
        let removes = self.cx.is_throttled(session);
        self.cx.reset_allowance(session, THROTTLED_FOR);
        if is_ending || self.sweeps.iter().any(|it| it.serial == serial && it.removes) {
            return;
        }
        let why = Refusal::limit(if removes {
            "its subscriptions cost too much even while throttled, so all that have a `where`, a \
             `notify` or a group are removed"
        } else {
            "its subscriptions cost more than one client's may, and are throttled for 10 s; use \
             fewer of them for one event, or filters and correlations that are indexed"
        });
        self.cx.counters.add(Metric::Refusals, 1);
        if connection.is_none() {
            log::warn!("client {:?}: {why}", self.cx.session(session).name());
        }
        connection.into_iter().for_each(|on| self.shut(on, &why));
        if let Some(state) = self.cx.sessions.get(session) {
            let left = state.subscriptions.iter().copied().collect();
            self.sweeps.push(Sweep { session, serial, left, removes });
        }
    }

    /// Goes on with the sweeps until the time slice is over.
    pub(super) fn sweep(&mut self) {
        while let Some(Sweep { session, serial, left, removes }) = self.sweeps.last_mut() {
            let stands = self.cx.sessions.get(*session);
            let stands = stands.is_some_and(|it| it.serial == *serial && !it.is_ending);
            let (session, removes) = (*session, *removes);
            match left.pop().filter(|_| stands) {
                Some(id) => self.sweep_one(session, id, removes),
                None => drop(self.sweeps.pop()),
            }
            if self.cx.is_out_of_time() {
                break;
            }
        }
    }

    fn sweep_one(&mut self, session: SessionId, id: SubscriptionId, removes: bool) {
        let subscription = self.cx.subscriptions.get(id.index());
        let Some(own) = subscription.filter(|it| it.route.session == session) else { return };
        if removes && !(own.route.is_direct && own.filter().is_none()) {
            let name = own.name.clone();
            self.cx.spend(own.memory() as usize / 64);
            self.unsubscribe_by_name(session, &name);
        } else if let Some(lead) = own.lead {
            self.change_payer(lead, session);
        }
    }

    /// Has another member pay for a group, if `from` does: it has left, or is throttled.
    pub(super) fn change_payer(&mut self, lead: SubscriptionId, from: SessionId) {
        if self.cx.subscription(lead).route.payer() != from {
            return;
        }
        let members = self.product.groups().members(lead).iter().rev().take(CANDIDATES);
        let payer = members.map(|it| it.session).min_by_key(|it| self.cx.is_throttled(*it));
        if let Some(payer) = payer.filter(|payer| *payer != from) {
            let group = &mut self.cx.subscriptions[lead.index()];
            group.route = Route::lead(lead, payer);
            self.product.cores().update(&group.interest(), group.route);
        }
    }
}
