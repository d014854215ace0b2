//! Whether the queues of an event's receivers have room for it.

use super::gate::may_see;
use super::ingress::Source;
use super::{DeliveryRoles, Kernel, Parts, Product};
use crate::plugin::{Context, Groups, Policies, QosHandler};
use crate::types::event::{Event, QoS};
use crate::types::refusal::Refusal;
use crate::types::route::Route;

/// The roles that may hold events for a subscription.
pub(super) struct Queues<'a, Q, N> {
    pub qos_handler: &'a mut Q,
    pub policies: N,
    /// How many events may wait for one receiver, by the limit of the event's topic.
    pub most: Option<u64>,
}

impl<Q: QosHandler, N: Policies> Queues<'_, Q, N> {
    /// Says whether the route's owner has room for one more event at QoS 1 or 2.
    #[inline(always)]
    pub fn admit(&mut self, route: Route, cx: &mut Context<'_>) -> Result<(), Refusal> {
        if route.qos == QoS::AtMostOnce {
            return Ok(());
        }
        self.qos_handler.admit(route.session, cx)?;
        if !route.is_direct {
            self.policies.check_room(route.subscription, cx)?;
        }
        match self.most.filter(|_| self.is_at_limit(route, cx)) {
            Some(most) => Err(Refusal::limit(format!(
                "a subscriber is {most} events behind, which is the limit for this topic"
            ))),
            None => Ok(()),
        }
    }

    #[inline(always)]
    pub fn is_at_limit(&self, route: Route, cx: &Context<'_>) -> bool {
        let held = || self.policies.held(route.subscription, cx);
        self.most.is_some_and(|most| self.qos_handler.outstanding(route.session) + held() >= most)
    }
}

impl<P: Product> Kernel<P> {
    /// Refuses an event if one of its receivers has no room, and its source can send it again.
    #[inline(always)]
    pub(super) fn admit_to_queues(
        &mut self,
        routes: &mut Vec<Route>,
        event: &Event<'_>,
        source: Source,
    ) -> Result<(), Refusal> {
        if matches!(source, Source::Cluster(_) | Source::Foreign(_)) {
            return Ok(());
        }
        let admitted = self.check_receivers(routes, event);
        if admitted.is_err() && matches!(source, Source::Plugin | Source::Admitted) {
            self.pass_over_full_receivers(routes, event);
            return Ok(());
        }
        admitted
    }

    /// Removes the receivers without room for an event that nobody can send again, such as a will.
    /// A full queue still takes it while the store has room, and the other receivers always do.
    #[cold]
    fn pass_over_full_receivers(&mut self, routes: &mut Vec<Route>, event: &Event<'_>) {
        let may_overfill = self.cx.queue_limit(event.topic()).is_none()
            && self.cx.check_store_health().and_then(|()| self.cx.check_store()).is_ok();
        routes.retain(|&route| {
            let takes_it = may_overfill || self.check_receivers(&[route], event).is_ok();
            if !takes_it {
                let member = self.product.groups().members(route.subscription).first();
                let receiver = member.unwrap_or(&route).session;
                self.cx.count_drop_of(
                    receiver,
                    event.topic(),
                    "it has no room, and there is no publisher to refuse",
                );
            }
            takes_it
        });
    }

    /// If one queue refuses an event, nobody gets it: its publisher will send it again.
    #[inline(always)]
    fn check_receivers(&mut self, routes: &[Route], event: &Event<'_>) -> Result<(), Refusal> {
        if event.envelope().qos.min(P::QosHandler::MAX_QOS) == QoS::AtMostOnce {
            return Ok(());
        }
        let (Parts { groups, mut boundaries, policies, qos_handler, .. }, cx) =
            (self.product.delivery(), &mut self.cx);
        let mut queues = Queues { qos_handler, policies, most: cx.queue_limit(event.topic()) };
        for route in routes {
            if !(P::Groups::AVAILABLE && route.is_lead()) {
                queues.admit(*route, cx)?;
                continue;
            }
            // A group refuses an event only if each member that could get it does.
            let mut verdict = Ok(());
            for member in groups.members(route.subscription) {
                if may_see(&mut boundaries, member.session, event, cx) {
                    verdict = queues.admit(*member, cx);
                    if verdict.is_ok() {
                        break;
                    }
                }
            }
            verdict?;
        }
        Ok(())
    }
}
