//! Events that come from other brokers. The broker where an event is published runs its input
//! filters and its services, so here it is only routed.

use std::mem;

use super::publish::check_unreserved;
use super::{Acknowledge, ConnectionId, Context, Kernel, Metric, Product, Route, SessionId};
use crate::plugin::{InputFilter, Policies, QosHandler, Service, Transport, Verdict};
use crate::types::event::Event;
use crate::types::refusal::Refusal;

/// For which subscriptions an event has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// For those that would get it at once, had it been published here.
    Live,
    /// For some of those that a service [diverts](Service::divert).
    Diverted,
}

impl<P: Product> Kernel<P> {
    /// Routes an event that cannot be refused to the routes that `narrow` leaves.
    pub fn relay(
        &mut self,
        event: &Event<'_>,
        way: Way,
        narrow: impl FnOnce(&mut Vec<Route>, &Context),
    ) {
        _ = self.route_relayed(event, way, narrow, false);
        self.settle();
    }

    /// Routes an event that has come over a [link](Service::is_link), as that link may publish it.
    /// It says whether the event is taken.
    pub fn relay_from(
        &mut self,
        on: ConnectionId,
        event: &Event<'_>,
        ack: Option<Acknowledge>,
        narrow: impl FnOnce(&mut Vec<Route>, &Context),
    ) -> bool {
        let accept = |kernel: &mut Self| {
            let allowed = kernel.check_relay(on, event.topic());
            allowed.and_then(|()| kernel.route_relayed(event, Way::Live, narrow, true))
        };
        let is_taken = match ack {
            Some(ack) => self.answer_publish(on, ack, accept),
            None => accept(self).is_ok(),
        };
        self.settle();
        is_taken
    }

    /// Says whether a link may bring events on `topic`. A refusal is logged.
    pub fn check_relay(&mut self, on: ConnectionId, topic: &str) -> Result<(), Refusal> {
        let session = self.session_of(on).ok_or_else(|| Refusal::failed("the link has ended"))?;
        check_unreserved(topic)
            .and_then(|()| {
                self.services.authorize_publish(self.cx.session(session).identity(), topic)
            })
            .inspect_err(|why| self.cx.log_refusal(session, "publish on", topic, why))
    }

    /// Hands `next` what the input filters make of an event that no broker has accepted.
    pub fn screen_foreign(&mut self, event: &Event<'_>, next: impl FnOnce(&mut Self, &Event<'_>)) {
        match self.inputs.inbound(event, &mut self.cx) {
            Ok(Verdict::Pass) => next(self, event),
            Ok(Verdict::Replace(new)) => next(self, &new.view()),
            Ok(Verdict::Drop) => {}
            Err(refusal) => self.cx.count_own_drop(event.topic(), &refusal),
        }
    }

    /// The topic filters on which services [act](Service::list_triggers).
    pub fn triggers(&self) -> Vec<&'static str> {
        let mut filters = Vec::new();
        self.services.list_triggers(&mut filters);
        filters
    }

    /// Has the services [act](Service::trigger) on an event that no broker has accepted.
    pub fn trigger(&mut self, filter: &str, event: &Event<'_>) {
        self.services.trigger(filter, event, &mut self.cx);
        self.settle();
    }

    /// Lends a driver the context, between requests.
    pub fn with_context<T>(&mut self, work: impl FnOnce(&mut Context) -> T) -> T {
        let outcome = work(&mut self.cx);
        self.settle();
        outcome
    }

    /// The same, together with one of the product's transports.
    ///
    /// # Panics
    ///
    /// If the product was composed without it.
    pub fn with_transport<T: Transport>(&mut self, work: impl FnOnce(&mut T, &mut Context)) {
        work(self.transports.find().expect("an edge asks for its own"), &mut self.cx);
        self.settle();
    }

    /// Whether so little waits for a session that more may be fetched for it. A mailbox session may have
    /// `most` events.
    pub fn can_take_more(&self, session: SessionId, most: u64) -> bool {
        let mut subscriptions = self.cx.sessions[session].subscriptions.iter();
        match subscriptions.next().filter(|_| self.is_mailbox(session)) {
            Some(&any) => {
                self.policies.held(any, &self.cx) < most
                    && self.policies.check_room(any, &self.cx).is_ok()
            }
            None => {
                let mut all = self.cx.sessions[session].subscriptions.iter();
                self.qos_handler.has_room(session)
                    && all.all(|&it| self.policies.check_room(it, &self.cx).is_ok())
            }
        }
    }

    fn route_relayed(
        &mut self,
        event: &Event<'_>,
        way: Way,
        narrow: impl FnOnce(&mut Vec<Route>, &Context),
        may_refuse: bool,
    ) -> Result<bool, Refusal> {
        let mut routes = mem::take(&mut self.scratch.routes);
        routes.clear();
        self.find_routes(event, &mut routes);
        if way == Way::Live {
            self.services.relayed(event, &mut self.cx);
            self.services.divert(event, &mut routes, &self.cx);
        }
        narrow(&mut routes, &self.cx);
        self.cx.counters.add(Metric::Received, 1);
        self.cx.counters.add(Metric::ReceivedBytes, event.payload().len() as u64);
        let admitted = if may_refuse { self.check_receivers(&routes, event) } else { Ok(()) };
        if admitted.is_ok() {
            self.fan_out(&mut routes, event);
        }
        let heard = !routes.is_empty();
        self.scratch.routes = routes;
        admitted.map(|()| heard)
    }
}
