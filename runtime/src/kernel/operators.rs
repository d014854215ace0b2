//! Subscriptions whose `where` has state: what their operators are given, and when.

use super::gate::may_see;
use super::{Kernel, Parts, Product};
use crate::plugin::{Groups, Metric};
use crate::query::stream::{Results, catch_up_within, offer_to};
use crate::query::work::{self, Work};
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::route::Route;

/// The most ticks, keys and results of one operator between two looks at the clock.
pub(super) const ROOM_PER_CALL: usize = 512;
/// A plug-in's operator may do work that nothing else counts.
pub(super) const PER_CALL: Work = Work::steps(8);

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

    /// Serves the operators that are due, until the time slice is over.
    pub(super) fn tick_operators(&mut self) {
        while let Some(index) = self.operator_timers.pop_due(self.now()) {
            self.cx.allowances.begin_timer();
            let payer = self.cx.subscriptions[index].route.payer();
            if let Some(later) = self.cx.timers_wait_until(payer) {
                self.operator_timers.set(index, Some(later));
                continue;
            }
            self.operate(SubscriptionId::from_index(index), None);
            if self.cx.is_out_of_time() {
                break;
            }
        }
    }

    /// Brings an operator nearer to the present, and gives it the event if there is one.
    fn operate(&mut self, id: SubscriptionId, event: Option<&Event<'_>>) {
        let route = self.cx.subscription(id).route;
        let Some(results) = self.metered(route.payer(), |kernel| kernel.step(route, event)) else {
            return;
        };
        let (results, evicted) = results.finish();
        self.count_evictions(route.payer(), evicted);
        for result in results {
            self.emit(route, &result.view(), false);
        }
        self.store_operator_state();
    }

    pub(super) fn count_evictions(&mut self, payer: SessionId, evicted: u64) {
        self.cx.counters.add(Metric::Evictions, evicted);
        for _ in 0..evicted {
            self.cx.count_drop(payer, "its operators have used up their memory");
        }
    }

    fn step(&mut self, route: Route, event: Option<&Event<'_>>) -> Option<Results> {
        let (now, index) = (self.now(), route.subscription.index());
        let operator = self.cx.subscriptions[index].operator()?;
        let (results, is_lost) = match event {
            Some(event) => offer_to(operator, event, now),
            None => (catch_up_within(operator, now, ROOM_PER_CALL), false),
        };
        // An operator that is always due must not keep the kernel from its other work.
        let soonest = if results.is_cut_short() { now } else { now.next() };
        self.operator_timers.set(index, operator.deadline().map(|due| due.max(soonest)));
        if is_lost {
            self.cx.count_drop(
                route.payer(),
                "its operator gives more results than the broker can make",
            );
        }
        Some(results)
    }

    /// Runs an operator on what is left of the allowance of `payer`.
    fn metered<T>(
        &mut self,
        payer: SessionId,
        run: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let metered = work::within(self.cx.work_left(payer), || {
            work::ask()?;
            work::spend(PER_CALL);
            run(self)
        });
        self.cx.charge(payer, metered.spent);
        if metered.has_given_up {
            self.cx.count_miss(payer);
        }
        metered.value
    }
}
