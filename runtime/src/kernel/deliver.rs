//! From an event's routes to its receivers: operators, shared groups, output filters and policies.

use std::num::NonZeroU64;
use std::rc::Rc;
use std::{mem, slice};

use super::crossing::{group_key, recall};
use super::gate::{filter_output, may_see};
use super::plan::meets_filter;
use super::queues::Queues;
use super::{DeliveryRoles, Kernel, Parts, Product};
use crate::plugin::context::answers::{Request, Traffic};
use crate::plugin::{
    Context, Groups, Pace, Policies, QosHandler, Readiness, Receipt, Replay, Sent, Tag, Transport,
    Verdict, is_empty,
};
use crate::types::delivery::{Delivery, DeliveryOptions, QueuedMessage};
use crate::types::event::{Event, QoS, SharedEvent};
use crate::types::ids::{ConnectionId, PacketId, SessionId, SubscriptionId};
use crate::types::route::Route;
use crate::types::topics;

/// From this many receivers on, it pays a transport to encode an event once for all.
const LEAST_BROADCAST: usize = 4;
/// So many plain deliveries are a step of a time slice.
const DELIVERIES_PER_STEP: usize = 4;

impl<P: Product> Kernel<P> {
    /// Takes a subscriber's PUBACK, PUBREC or PUBCOMP, and says whether it was expected.
    #[inline]
    pub fn acknowledge(&mut self, on: ConnectionId, id: PacketId, receipt: Receipt) -> bool {
        let Some(session) = self.session_of(on) else { return false };
        let awaits_release = receipt == Receipt::Received;
        if awaits_release {
            self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Releases));
        }
        let expected = self.product.qos_handler().settle(session, id, receipt, &mut self.cx);
        if awaits_release {
            self.finish(
                on,
                Tag::default(),
                Ok(if expected { Request::Release(id) } else { Request::Refused }),
            );
        }
        self.pump(session);
        self.settle();
        expected
    }

    /// Counts an event that a connection's transport has given up. `why` is as for
    /// [`Context::count_drop`].
    pub fn count_drop(&mut self, on: ConnectionId, why: &'static str) {
        if let Some(session) = self.session_of(on) {
            self.cx.count_drop(session, why);
        }
    }

    /// Sends a connection all that it has not acknowledged again, in order.
    pub fn resend(&mut self, on: ConnectionId) {
        if let Some(session) = self.session_of(on) {
            self.product.qos_handler().resend(session);
            self.writable(on);
        }
    }

    /// Notes that a connection which was behind has taken some of its buffer.
    pub fn writable(&mut self, on: ConnectionId) {
        if let Some(session) = self.session_of(on) {
            self.pump(session);
            self.settle();
        }
    }

    /// Sends what waits for a session: its queue, what its policies have kept until there is
    /// room, and then the retained messages that it has asked for.
    #[inline]
    pub(super) fn pump(&mut self, session: SessionId) {
        let Some(on) = self.cx.sessions.get(session).and_then(|state| state.outlet) else { return };
        {
            let Parts { mut transports, mut policies, qos_handler, .. } = self.product.delivery();
            qos_handler.pump(session, &mut transports, &mut self.cx);
            // What the policy releases is sent before the wake asks for more.
            if transports.has_room(on)
                && qos_handler.has_window(session, &self.cx)
                && policies.give_next(session, &mut self.cx)
            {
                return self.cx.wake(session);
            }
        }
        while self.has_room(on, session) {
            let next = self.product.replays().replay(session, &mut self.cx);
            let Some((subscription, event)) = next else { break };
            self.replay(subscription, event);
        }
        #[cfg(feature = "history")]
        self.feed_from_history(session);
    }

    #[inline(always)]
    pub(super) fn has_room(&mut self, on: ConnectionId, session: SessionId) -> bool {
        let Parts { transports, qos_handler, .. } = self.product.delivery();
        transports.has_room(on) && qos_handler.has_room(session)
    }

    /// Hands a subscription a retained message, if that passes the gate and meets its filter.
    pub(super) fn replay(&mut self, id: SubscriptionId, event: SharedEvent) {
        let subscription = self.cx.subscription(id);
        let route = subscription.route;
        let Some(event) = recall(self.product.boundaries(), event, route.session, &self.cx) else {
            return;
        };
        // With scopes, the event was looked up under a wider topic filter.
        if self.product.boundaries().is_some()
            && !topics::matches(subscription.topic(), event.topic())
        {
            return;
        }
        let event = event.view();
        if self.passes_gate(route, &event) && self.meets_filter(id, &event, route.session) {
            self.hand_over(route, &event, true);
        }
    }

    /// Whether an event that no core has routed to a subscription meets its filter.
    pub(super) fn meets_filter(
        &mut self,
        id: SubscriptionId,
        event: &Event<'_>,
        of: SessionId,
    ) -> bool {
        let Some(filter) = self.cx.subscription(id).filter() else { return true };
        let passes = meets_filter(&mut self.product, filter, event, &self.cx);
        passes.inspect_err(|why| self.cx.count_drop_of(of, event.topic(), why)) == Ok(true)
    }

    /// Gives each session one copy for all its direct routes, and one for each other route. A route
    /// is direct if it has no group, `$sub/` prefix, `since`, operator or policy.
    #[inline(always)]
    pub(super) fn fan_out(&mut self, routes: &mut [Route], event: &Event<'_>) {
        match routes {
            // The usual case needs no sorting, no sharing and no loop.
            [only] if only.is_direct && is_empty(&self.product.output_filters()) => {
                self.send_to_one(only, event);
            }
            _ => self.fan_out_to_any(routes, event),
        }
    }

    /// Inlined behind all the branches of the ingress, it would be taken for rare and optimised less.
    #[inline(never)]
    fn send_to_one(&mut self, route: &Route, event: &Event<'_>) {
        self.receivers += 1;
        self.send_direct(slice::from_ref(route), event, None);
    }

    #[inline(never)]
    fn fan_out_to_any(&mut self, routes: &mut [Route], event: &Event<'_>) {
        if routes.len() > 1 && self.any_session_repeats(routes) {
            routes.sort_unstable_by_key(|route| (route.session, route.is_direct));
        }
        let broadcast =
            if routes.len() < LEAST_BROADCAST { None } else { NonZeroU64::new(self.next_serial()) };
        self.cx.spend(routes.len() / DELIVERIES_PER_STEP);
        self.fan_out.bytes += routes.len() as u64 * event.size();
        for run in routes.chunk_by(|a, b| a.session == b.session && a.is_direct) {
            if P::QosHandler::MAX_QOS > QoS::AtMostOnce {
                self.receivers += 1;
            }
            if !run[0].is_direct {
                #[cfg(feature = "history")]
                if self.offer_since(run[0], event) {
                    continue;
                }
                self.offer(run[0], event);
                continue;
            }
            match filter_output(&mut self.product, run[0].session, event, &mut self.cx) {
                Verdict::Pass => self.send_direct(run, event, broadcast),
                Verdict::Replace(new) => self.send_direct(run, &new.view(), None),
                Verdict::Drop => {}
            }
        }
    }

    #[inline]
    fn any_session_repeats(&mut self, routes: &[Route]) -> bool {
        let round = self.next_serial();
        routes.iter().filter(|route| !route.is_lead()).any(|route| {
            mem::replace(&mut self.cx.sessions[route.session].matched_in, round) == round
        })
    }

    #[inline(always)]
    fn send_direct(&mut self, run: &[Route], event: &Event<'_>, broadcast: Option<NonZeroU64>) {
        let Self { product, cx, scratch, .. } = self;
        let Parts { mut transports, qos_handler, .. } = product.delivery();
        let mut delivery = Delivery { broadcast, ..delivery_for(&run[0], event) };
        if run.len() > 1 {
            let all = run.iter().map(|route| delivery_for(route, event));
            scratch.identifiers.clear();
            for other in all {
                delivery.qos = delivery.qos.max(other.qos);
                delivery.retain |= other.retain;
                scratch.identifiers.extend(other.identifiers);
            }
            delivery.identifiers = &scratch.identifiers;
        }
        send(&mut transports, qos_handler, cx, run[0].session, &delivery, None);
    }

    /// Passes an event to the route's own session, or to the one that its group chooses. An
    /// operator's result is not `gated` again: what it was made of has been.
    pub(super) fn emit(&mut self, route: Route, event: &Event<'_>, gated: bool) {
        let receiver = if route.is_lead() { self.choose(route, event, gated) } else { Some(route) };
        if let Some(receiver) = receiver {
            self.hand_over(receiver, event, false);
        }
    }

    pub(super) fn choose(&mut self, lead: Route, event: &Event<'_>, gated: bool) -> Option<Route> {
        let Parts { groups, mut boundaries, policies, qos_handler, transports } =
            self.product.delivery();
        let cx = &mut self.cx;
        let mut queues = Queues { qos_handler, policies, most: cx.queue_limit(event.topic()) };
        groups.choose(lead.subscription, |member @ Route { session, .. }| {
            if cx.sessions[session].is_ending
                || gated && !may_see(&mut boundaries, session, event, cx)
            {
                return None;
            }
            let outlet = cx.sessions[session].outlet;
            Some(match outlet {
                _ if queues.is_at_limit(member, cx) => Readiness::Full,
                Some(on) if transports.has_room(on) && queues.qos_handler.has_room(session) => {
                    Readiness::Ready
                }
                _ if queues.admit(member, cx).is_err() => Readiness::Full,
                Some(_) => Readiness::Busy,
                None => Readiness::Away,
            })
        })
    }

    /// Runs the output filters and the policy of one session's subscription.
    pub(super) fn hand_over(&mut self, route: Route, event: &Event<'_>, is_replay: bool) {
        if self.cx.sessions[route.session].is_ending {
            return;
        }
        let verdict = filter_output(&mut self.product, route.session, event, &mut self.cx);
        let event = match &verdict {
            Verdict::Pass => event,
            Verdict::Replace(new) => &new.view(),
            Verdict::Drop => return,
        };
        match self.cx.subscription(route.subscription).pace {
            Pace::Immediate => self.send_for(route.subscription, event, is_replay),
            Pace::Managed | Pace::Kept => {
                self.product.policies().offer(route.subscription, event, &mut self.cx);
            }
        }
    }

    pub(super) fn release_held(&mut self, id: SubscriptionId, event: &SharedEvent) {
        let Some(subscription) = self.cx.subscriptions.get(id.index()) else { return };
        if event.envelope().has_expired(self.now()) {
            self.cx.count_drop_of(subscription.route.session, event.topic(), "it expired");
        } else if let Err(why) = self.cx.check_still_readable(subscription.route.session, event) {
            self.cx.count_drop_of(subscription.route.session, event.topic(), why.cause());
        } else {
            self.send_for(id, &event.view(), false);
        }
    }

    pub(super) fn send_for(&mut self, id: SubscriptionId, event: &Event<'_>, is_replay: bool) {
        let Self { product, cx, scratch, .. } = self;
        let Parts { mut transports, qos_handler, boundaries, .. } = product.delivery();
        let subscription = cx.subscription(id);
        let route = subscription.route;
        // Copied, because sending needs the context that holds them.
        scratch.prefix.clear();
        scratch.prefix.push_str(subscription.prefix());
        let mut delivery = Delivery { prefix: &scratch.prefix, ..delivery_for(&route, event) };
        delivery.retain |= is_replay;
        let lead = subscription.lead.filter(|_| delivery.qos > QoS::AtMostOnce);
        let group = lead.map(|lead| group_key(boundaries, lead, route.session, cx));
        send(&mut transports, qos_handler, cx, route.session, &delivery, group);
    }
}

#[inline(always)]
pub(super) fn delivery_for<'a>(route: &'a Route, event: &'a Event<'a>) -> Delivery<'a> {
    Delivery {
        event,
        prefix: "",
        identifiers: if route.identifier == 0 { &[] } else { slice::from_ref(&route.identifier) },
        qos: route.qos.min(event.envelope().qos),
        retain: route.retain_as_published && event.envelope().retain,
        id: None,
        duplicate: false,
        broadcast: None,
    }
}

/// QoS 0 goes straight into the connection's buffer, and the rest to the QoS handler.
#[inline(always)]
fn send<C: QosHandler>(
    transports: &mut impl Transport,
    qos_handler: &mut C,
    cx: &mut Context<'_>,
    to: SessionId,
    delivery: &Delivery<'_>,
    group: Option<Box<str>>,
) {
    if delivery.qos.min(C::MAX_QOS) > QoS::AtMostOnce {
        return qos_handler.enqueue(to, to_queued(delivery, group), transports, cx);
    }
    let session = &mut cx.sessions[to];
    if cfg!(feature = "extension") && session.is_sink {
        return queue_for_sink(transports, qos_handler, cx, to, delivery);
    }
    let Some(on) = session.outlet else {
        cx.counters.count_drops("it came at QoS 0 while its client was away", 1);
        return session.missed += 1;
    };
    // If it overtook the value that it replaces, the subscriber would end on the old one.
    if delivery.event.envelope().retain && qos_handler.may_hold_retained(to) {
        return qos_handler.enqueue(to, to_queued(delivery, None), transports, cx);
    }
    match transports.send(on, delivery, cx.now) {
        Sent::Yes => cx.count_sent(to, delivery.event),
        Sent::Full => cx.count_drop_of(to, delivery.event.topic(), "its send buffer is full"),
        Sent::TooLarge => cx.count_drop_of(to, delivery.event.topic(), Sent::TOO_LARGE),
    }
}

/// Queues a QoS 0 event for a sink, which must get it until it has written it. The publisher cannot
/// be refused, so a full queue drops the event.
#[cold]
fn queue_for_sink(
    transports: &mut impl Transport,
    qos_handler: &mut impl QosHandler,
    cx: &mut Context<'_>,
    to: SessionId,
    delivery: &Delivery<'_>,
) {
    if qos_handler.admit(to, cx).is_err() {
        return cx.count_drop_of(
            to,
            delivery.event.topic(),
            "it came at QoS 0 while the sink's queue was full",
        );
    }
    let queued = QueuedMessage { qos: QoS::AtLeastOnce, ..to_queued(delivery, None) };
    qos_handler.enqueue(to, queued, transports, cx);
}

#[inline(always)]
fn to_queued(delivery: &Delivery<'_>, group: Option<Box<str>>) -> QueuedMessage {
    let Delivery { event, prefix, identifiers, qos, retain, .. } = *delivery;
    let needs_options = group.is_some() || !prefix.is_empty() || !identifiers.is_empty();
    let options = needs_options.then(|| {
        Rc::new(DeliveryOptions { prefix: prefix.into(), identifiers: identifiers.into(), group })
    });
    QueuedMessage { event: event.share(), qos, retain, options }
}
