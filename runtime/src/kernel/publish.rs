//! The first half of the message path: from a publisher to the routes that may see its event.

use std::mem;

use super::answers::Request;
use super::connect::Connection;
use super::{Capability, ConnectionId, Kernel, Metric, Product, Route, SessionId, commands};
use crate::plugin::{
    Core, Course, InputFilter, PacketId, QosHandler, Service, Tag, Verdict, Visibility,
};
use crate::types::event::{Event, Origin, SharedEvent};
use crate::types::refusal::{Cause, Refusal};
use crate::types::topics;

/// Topics on which only the broker speaks. Clients take what arrives there for its word.
const RESERVED: [&str; 5] = ["$SYS/", "$sub/", "$share/", "$reply/", commands::PREFIX];

/// The longest chain of events in which each makes a plug-in publish the next. It is above the
/// number of rules that a product may have.
const MAX_CAUSES: u32 = 1024;

/// A publisher's wish for an answer.
#[derive(Clone, Copy, Debug)]
pub struct Acknowledge {
    /// Comes back with the answer.
    pub tag: Tag,
    /// For an exactly-once event, the id by which a duplicate is known until it is
    /// [released](Kernel::release).
    pub unique: Option<PacketId>,
}

/// An exactly-once event that has been accepted, subject to what its answer waits for.
pub(super) struct Unique {
    session: SessionId,
    session_serial: u64,
    id: PacketId,
}

impl<P: Product> Kernel<P> {
    /// Publishes an event whose publisher wants no answer. A refusal is logged.
    #[inline(always)]
    pub fn publish(&mut self, on: ConnectionId, event: &Event<'_>) {
        if self.accept(on, event).is_ok() && is_command(event) {
            self.run_command(on, event);
        }
        self.settle();
    }

    /// Publishes an event, and answers once the broker has made it as safe as it can. It says at
    /// once whether the event is taken, rather than refused or known as a duplicate.
    #[inline]
    pub fn publish_acknowledged(
        &mut self,
        on: ConnectionId,
        event: &Event<'_>,
        ack: Acknowledge,
    ) -> bool {
        let is_taken = self.answer_publish(on, ack, |kernel| kernel.accept(on, event));
        if is_taken && is_command(event) {
            self.run_command(on, event);
        }
        self.settle();
        is_taken
    }

    /// Serves a publish with `accept` unless it is a duplicate, and says whether it was taken.
    #[inline(always)]
    pub(super) fn answer_publish(
        &mut self,
        on: ConnectionId,
        ack: Acknowledge,
        accept: impl FnOnce(&mut Self) -> Result<bool, Refusal>,
    ) -> bool {
        let Some(session) = self.begin(on) else { return false };
        let is_duplicate = ack.unique.is_some_and(|id| self.qos_handler.has_received(session, id));
        let accepted = if is_duplicate { Ok(true) } else { accept(self) };
        let is_new = accepted.is_ok() && !is_duplicate;
        if self.cx.attention {
            // The answer also vouches for the events that plug-ins derive from this one.
            self.run_actions();
        }
        let unique = ack.unique.filter(|_| is_new).and_then(|id| {
            let session_serial = self.cx.sessions.get(session)?.serial;
            self.qos_handler.remember(session, id, &mut self.cx);
            Some(Unique { session, session_serial, id })
        });
        self.finish(on, ack.tag, accepted.map(|heard| Request::Publish { heard, unique }));
        is_new
    }

    /// Frees the id of an exactly-once event that the client has published.
    pub fn release(&mut self, on: ConnectionId, tag: Tag, id: PacketId) {
        let Some(session) = self.begin(on) else { return };
        let existed = self.qos_handler.forget(session, id, &mut self.cx);
        self.finish(on, tag, Ok(Request::Remove { existed }));
        self.settle();
    }

    /// Whether the client has published the exactly-once event `id`, and not released it.
    pub fn has_received(&self, on: ConnectionId, id: PacketId) -> bool {
        self.session_of(on).is_some_and(|session| self.qos_handler.has_received(session, id))
    }

    /// How many unanswered publishes a client should have under way at most.
    #[inline]
    pub fn inbound_window(&self) -> u16 {
        self.qos_handler.inbound_window()
    }

    /// A publisher sends again what has failed, and that must not pass for a duplicate.
    pub(super) fn forget_failed(&mut self, unique: &Unique) {
        if self.cx.sessions.get(unique.session).is_some_and(|s| s.serial == unique.session_serial) {
            self.qos_handler.forget(unique.session, unique.id, &mut self.cx);
        }
    }

    /// Says whether a client may publish on `topic` in this way at all, now or as its will.
    #[inline(always)]
    pub fn check_publish(&self, topic: &str, retain: bool) -> Result<(), Refusal> {
        if retain {
            self.require(Capability::RetainedMessages)?;
        }
        check_unreserved(topic)
    }

    /// Routes a client's event unless it is a command, and says whether anybody heard it.
    #[inline(always)]
    fn accept(&mut self, on: ConnectionId, event: &Event<'_>) -> Result<bool, Refusal> {
        if is_command(event) {
            return Ok(true);
        }
        let heard = self.admit_and_dispatch(on, event);
        self.cx.counters.add(Metric::Received, 1);
        self.cx.counters.add(Metric::ReceivedBytes, event.payload().len() as u64);
        if let Err(refusal) = &heard
            && let Some(session) = self.session_of(on)
        {
            self.cx.log_refusal(session, "publish on", event.topic(), refusal);
        }
        heard
    }

    #[inline(always)]
    fn admit_and_dispatch(&mut self, on: ConnectionId, event: &Event<'_>) -> Result<bool, Refusal> {
        self.check_publish(event.topic(), event.envelope().retain)?;
        self.rate_limit(on, event.size())?;
        self.dispatch(event)
    }

    /// Counts a request of so many bytes against its client's allowance.
    #[inline(always)]
    pub(super) fn rate_limit(&mut self, on: ConnectionId, size: u64) -> Result<(), Refusal> {
        let session = self.connections.get(on.index()).and_then(Connection::session);
        session.map_or(Ok(()), |session| self.services.rate_limit(session, size, &mut self.cx))
    }

    /// Routes an event that a plug-in has made.
    pub(super) fn publish_unanswered(&mut self, event: &SharedEvent, causes: u32) {
        self.cx.causes = causes + 1;
        let routed = match causes {
            ..MAX_CAUSES => self.dispatch(&event.view()),
            _ => Err(Refusal::limit("plug-ins are answering one another's events without end")),
        };
        self.cx.causes = 0;
        if let Err(refusal) = routed {
            self.cx.count_own_drop(event.topic(), &refusal);
        }
    }

    /// Routes an event that has passed the input filters before.
    pub(super) fn route_unanswered(&mut self, event: &SharedEvent) {
        self.cx.causes = 1;
        let routed = self.with_origin(&event.view(), |it, event| it.route(event, true));
        self.cx.causes = 0;
        if let Err(refusal) = routed {
            self.cx.count_own_drop(event.topic(), &refusal);
        }
    }

    #[inline(always)]
    fn dispatch(&mut self, event: &Event<'_>) -> Result<bool, Refusal> {
        if event.envelope().origin == Origin::Client {
            self.services.authorize_publish(event.publisher(), event.topic())?;
        }
        self.with_origin(event, |kernel, event| {
            match kernel.inputs.inbound(event, &mut kernel.cx)? {
                Verdict::Pass => kernel.route(event, false),
                Verdict::Replace(new) => {
                    kernel.with_origin(&new.view(), |it, new| it.route(new, false))
                }
                Verdict::Drop => Ok(false),
            }
        })
    }

    fn route(&mut self, event: &Event<'_>, is_admitted: bool) -> Result<bool, Refusal> {
        self.services.check(event, &mut self.cx)?;
        if let Some(boundaries) = self.visibility.boundaries()
            && boundaries.set_out(event, is_admitted, &self.cx)? == Course::Branching
        {
            return self.route_branching(event, true);
        }
        let mut routes = mem::take(&mut self.scratch.routes);
        routes.clear();
        self.find_routes(event, &mut routes);
        let is_heard_elsewhere = self.services.divert(event, &mut routes, &self.cx);
        let admitted = self.admit_to_queues(&mut routes, event);
        if admitted.is_ok() {
            self.services.published(event, &mut self.cx);
            self.fan_out(&mut routes, event);
        }
        let heard = is_heard_elsewhere || !routes.is_empty();
        self.scratch.routes = routes;
        admitted.map(|()| heard)
    }

    /// Those that match, and pass the gate. A group's members pass it later, each for itself.
    #[inline(always)]
    pub(super) fn find_routes(&mut self, event: &Event<'_>, routes: &mut Vec<Route>) {
        self.cores.route(event, routes, &mut self.cx);
        routes.retain(|&route| route.is_lead() || self.passes_gate(route, event));
    }

    #[inline]
    pub(super) fn passes_gate(&mut self, route: Route, event: &Event<'_>) -> bool {
        let is_own = || self.cx.sessions[route.session].name() == event.publisher().client;
        !(route.no_local && is_own()) && self.visibility.may_see(route.session, event, &self.cx)
    }
}

#[inline(always)]
pub(super) fn check_unreserved(topic: &str) -> Result<(), Refusal> {
    if topics::is_system(topic) && RESERVED.iter().any(|prefix| topic.starts_with(prefix)) {
        return Err(Refusal::new(Cause::ReservedTopic, "only the broker publishes there"));
    }
    Ok(())
}

#[inline(always)]
fn is_command(event: &Event<'_>) -> bool {
    topics::is_system(event.topic()) && event.topic().starts_with(commands::PREFIX)
}
