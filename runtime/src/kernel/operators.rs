//! Subscriptions whose `where` has state: what their operators are given, and when.

use super::gate::may_see;
use super::{DeliveryRoles, Kernel, Parts, Product};
use crate::plugin::{Groups, Metric};
use crate::query::stream::catch_up_within;
use crate::types::event::Event;
use crate::types::ids::SubscriptionId;
use crate::types::route::Route;

/// The most ticks and results of one operator in a turn. The rest wait for the next.
const OPERATOR_STEPS_PER_TURN: usize = 4096;

impl<P: Product> Kernel<P> {
    /// Passes an event to a subscription that has a group, a prefix, an operator or a policy.
    pub(super) fn offer(&mut self, route: Route, event: &Event<'_>) {
        if self.cx.subscriptions[route.subscription.index()].operator().is_none() {
            return self.emit(route, event, true);
        }
        // A group's results may go to any member, so they are made of what all of them may see.
        let (all_see, one_who_sees) = {
            let Parts { groups, mut boundaries, .. } = self.product.delivery();
            let mut sees = |it: &Route| may_see(&mut boundaries, it.session, event, &self.cx);
            let members = || groups.members(route.subscription).iter().copied();
            let all_see = members().all(|member| sees(&member));
            (all_see, members().find(|member| !all_see && sees(member)))
        };
        if all_see {
            self.operate(route.subscription, Some(event));
        } else if let Some(member) = one_who_sees {
            self.cx.count_drop(member.session, "it does not reach all who share the operator");
        }
    }

    pub(super) fn tick_operators(&mut self) {
        while let Some(index) = self.operator_timers.pop_due(self.now()) {
            self.operate(SubscriptionId::from_index(index), None);
        }
    }

    /// Brings an operator up to the present, and gives it the event if there is one.
    fn operate(&mut self, id: SubscriptionId, event: Option<&Event<'_>>) {
        let now = self.now();
        let subscription = &mut self.cx.subscriptions[id.index()];
        let route = subscription.route;
        let owner = self.product.groups().members(id).first().unwrap_or(&route).session;
        let steps =
            if subscription.is_behind && event.is_some() { 0 } else { OPERATOR_STEPS_PER_TURN };
        let Some(operator) = subscription.operator() else { return };
        let (mut results, is_behind) = catch_up_within(operator, now, steps);
        if let Some(event) = event.filter(|_| !is_behind) {
            operator.push(event, &mut results);
        }
        // An operator that is always due must not keep the kernel from its other work.
        self.operator_timers.set(id.index(), operator.deadline().map(|due| due.max(now.next())));
        let (results, evicted) = results.finish();
        subscription.is_behind = is_behind;
        if is_behind && event.is_some() {
            self.cx.count_drop(owner, "its operator gives more results than the broker can make");
        }
        self.cx.counters.add(Metric::Evictions, evicted);
        for _ in 0..evicted {
            self.cx.count_drop(owner, "its operators have used up their memory");
        }
        for result in results {
            self.emit(route, &result.view(), false);
        }
    }
}
