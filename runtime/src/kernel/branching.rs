//! Routing an event that takes several forms, since boundaries on its way change it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::gate::may_see;
use super::ingress::Source;
use super::{DeliveryRoles, Kernel, Parts, Product};
use crate::plugin::{Boundaries, Groups, Lifecycle, Service};
use crate::types::event::{Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::route::Route;

/// The most waiting events that cross a boundary in one turn, so that subscribers can keep up.
const CROSSINGS_PER_TURN: usize = 1024;

/// One form of an event, and the routes that want it.
struct Leg {
    form: SharedEvent,
    routes: Vec<Route>,
}

impl<P: Product> Kernel<P> {
    /// Routes the boundaries' current event. One without a `source` has waited at a boundary since
    /// it was accepted, and cannot be refused.
    pub(super) fn route_branching(
        &mut self,
        event: &Event<'_>,
        source: Option<Source>,
    ) -> Result<bool, Refusal> {
        let forms = self.boundaries().forms(event);
        let mut legs =
            Vec::from_iter(forms.into_iter().map(|form| Leg { form, routes: Vec::new() }));
        let mut receivers = Vec::new();
        for (position, Leg { form, routes }) in legs.iter_mut().enumerate() {
            self.boundaries().select_form(position);
            self.find_routes(&form.view(), routes);
            routes
                .iter()
                .for_each(|route| self.add_receivers(*route, &form.view(), &mut receivers));
        }
        let boundaries = self.product.boundaries().expect(HAS_BOUNDARIES);
        boundaries.narrow(event, &receivers, &self.cx);

        if legs.len() > 1 {
            self.leave_each_group_one_leg(&mut legs);
        }
        for (position, Leg { form, routes }) in legs.iter_mut().enumerate() {
            self.boundaries().select_form(position);
            routes.retain(|route| self.is_still_wanted(*route, &form.view()));
            if let Some(source) = source {
                self.admit_to_queues(routes, &form.view(), source)?;
            }
        }
        if source.is_some() {
            self.product.services().published(event, &mut self.cx);
        }
        #[cfg(feature = "history")]
        self.keep_in_history(event, source);
        self.product.boundaries().expect(HAS_BOUNDARIES).commit(&mut self.cx);
        for (position, Leg { form, routes }) in legs.iter_mut().enumerate() {
            self.boundaries().select_form(position);
            self.fan_out(routes, &form.view());
        }
        Ok(legs.iter().any(|leg| !leg.routes.is_empty()))
    }

    /// Routes events whose wait at a boundary is over.
    pub(super) fn cross(&mut self) {
        for _ in 0..CROSSINGS_PER_TURN {
            let next = self.product.boundaries().and_then(|it| it.resume(&mut self.cx));
            let Some(event) = next else { break };
            _ = self.route_branching(&event.view(), None);
            self.notify(&Lifecycle::Crossed(event.topic()));
            if self.cx.is_out_of_time() {
                break;
            }
        }
    }

    fn boundaries(&mut self) -> &mut dyn Boundaries {
        self.product.boundaries().expect(HAS_BOUNDARIES)
    }

    fn add_receivers(&mut self, route: Route, form: &Event<'_>, receivers: &mut Vec<SessionId>) {
        receivers.extend(route.session());
        let Parts { groups, mut boundaries, .. } = self.product.delivery();
        let members = groups.members(route.subscription).iter().map(|member| member.session);
        receivers
            .extend(members.filter(|member| may_see(&mut boundaries, *member, form, &self.cx)));
    }

    /// Leaves each shared group one form of the event, since its members may see different ones.
    /// The form is that of a member drawn at random, and connected members are preferred.
    fn leave_each_group_one_leg(&mut self, legs: &mut [Leg]) {
        let draw = self.next_serial();
        let mut winners = BTreeMap::<SubscriptionId, (bool, u64, usize)>::new();
        for (position, Leg { form, routes }) in legs.iter().enumerate() {
            self.boundaries().select_form(position);
            let Parts { groups, mut boundaries, .. } = self.product.delivery();
            for lead in routes.iter().filter(|route| route.is_lead()) {
                for &Route { session, .. } in groups.members(lead.subscription) {
                    if may_see(&mut boundaries, session, &form.view(), &self.cx) {
                        let is_connected = self.cx.session(session).outlet().is_some();
                        let lot = FixedState::default().hash_one((draw, session));
                        let winner = winners.entry(lead.subscription).or_default();
                        *winner = (is_connected, lot, position).max(*winner);
                    }
                }
            }
        }
        for (position, Leg { routes, .. }) in legs.iter_mut().enumerate() {
            routes.retain(|it| winners.get(&it.subscription).is_none_or(|won| won.2 == position));
        }
    }

    fn is_still_wanted(&mut self, route: Route, form: &Event<'_>) -> bool {
        let Parts { groups, mut boundaries, .. } = self.product.delivery();
        if !route.is_lead() {
            return may_see(&mut boundaries, route.session, form, &self.cx);
        }
        let mut members = groups.members(route.subscription).iter();
        let group = self.cx.subscription(route.subscription).name();
        members.any(|member| may_see(&mut boundaries, member.session, form, &self.cx))
            && boundaries.is_some_and(|it| it.enters_group(group))
    }
}

const HAS_BOUNDARIES: &str = "only boundaries make an event's course branch";
