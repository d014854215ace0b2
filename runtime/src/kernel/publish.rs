//! PUBLISH: events from clients and from features, and the acknowledgements that clients get.

use super::ingress::{Source, check_unreserved};
use super::{DeliveryRoles, Kernel, Product, commands};
use crate::plugin::context::Action;
use crate::plugin::context::answers::Request;
use crate::plugin::context::requests::Unique;
use crate::plugin::{QosHandler, Tag};
use crate::types::event::{Event, Origin, SharedEvent};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::topics;

/// The longest chain of events in which each makes a plug-in publish the next. It is above the
/// number of rules that a product may have.
const MAX_CAUSES: u32 = 1024;
/// The most events that may follow from those which plug-ins publish in answer to one request or
/// timer. `check` holds a product's rules to the same number.
pub(super) const MAX_CAUSED: isize = 10_000;
/// What each of those first events adds to that, since a timer may give very many.
const CAUSED_BY_EACH: isize = 64;

/// What it takes to acknowledge a publish.
#[derive(Clone, Copy, Debug)]
pub struct Acknowledge {
    /// Comes back with the answer.
    pub tag: Tag,
    /// At QoS 2, the packet id by which a duplicate is known until it is
    /// [released](Kernel::release).
    pub unique: Option<PacketId>,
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
        let is_duplicate =
            ack.unique.is_some_and(|id| self.product.qos_handler().has_received(session, id));
        self.receivers = 0;
        self.product.qos_handler().begin_publish();
        let accepted = if is_duplicate { Ok(true) } else { accept(self) };
        let is_new = accepted.is_ok() && !is_duplicate;
        if self.cx.attention {
            // The answer also vouches for the events that plug-ins derive from this one.
            self.run_actions();
        }
        self.product.qos_handler().pace_publisher(self.receivers, &mut self.cx);
        let unique = ack.unique.filter(|_| is_new).and_then(|id| {
            let session_serial = self.cx.sessions.get(session)?.serial;
            self.product.qos_handler().remember(session, id, &mut self.cx);
            Some(Unique { session, session_serial, id })
        });
        self.finish(on, ack.tag, accepted.map(|heard| Request::Publish { heard, unique }));
        is_new
    }

    /// Serves a PUBREL: frees the packet id of a QoS 2 event that the client has published.
    pub fn release(&mut self, on: ConnectionId, tag: Tag, id: PacketId) {
        let Some(session) = self.begin(on) else { return };
        let existed = self.product.qos_handler().forget(session, id, &mut self.cx);
        self.finish(on, tag, Ok(Request::Remove { existed }));
        self.settle();
    }

    /// Whether the client has published a QoS 2 event with this packet id, and not released it.
    pub fn has_received(&mut self, on: ConnectionId, id: PacketId) -> bool {
        self.session_of(on)
            .is_some_and(|session| self.product.qos_handler().has_received(session, id))
    }

    /// The broker's Receive Maximum: the most unacknowledged publishes that a client may have.
    #[inline]
    pub fn inbound_window(&mut self) -> u16 {
        self.product.qos_handler().inbound_window()
    }

    /// Frees the packet id of a QoS 2 event that has failed, so that its retry is no duplicate.
    pub(super) fn forget_failed(&mut self, unique: &Unique) {
        if self.cx.sessions.get(unique.session).is_some_and(|s| s.serial == unique.session_serial) {
            self.product.qos_handler().forget(unique.session, unique.id, &mut self.cx);
        }
    }

    /// Says whether a will on `topic` could ever be published.
    #[inline(always)]
    pub fn check_publish(&self, topic: &str, retain: bool) -> Result<(), Refusal> {
        if retain {
            self.require(Capability::RetainedMessages)?;
        }
        check_unreserved(topic)
    }

    /// Routes a client's event unless it is a command, and says whether any subscription matched.
    #[inline(always)]
    fn accept(&mut self, on: ConnectionId, event: &Event<'_>) -> Result<bool, Refusal> {
        if is_command(event) {
            return Ok(true);
        }
        self.cx.begin_pacing();
        let heard = self.ingress(event, Source::Client(on), None);
        self.cx.pace_for_store(on, event.size());
        if let Err(refusal) = &heard
            && let Some(session) = self.session_of(on)
        {
            self.cx.log_refusal(session, "publish on", event.topic(), refusal);
        }
        heard
    }

    /// Publishes an event that a feature has made, after `causes` others that led to it. The events
    /// that it causes in turn are taken from `credit`.
    pub(super) fn publish_for_plugin(
        &mut self,
        event: &SharedEvent,
        causes: u32,
        credit: &mut isize,
    ) {
        if causes == 0 {
            *credit += CAUSED_BY_EACH;
        } else if causes >= MAX_CAUSES || *credit < 0 {
            let why = Refusal::limit("plug-ins are answering one another's events without end");
            return self.cx.count_own_drop(event.topic(), &why);
        }
        let waiting = self.cx.actions.len();
        self.publish_unanswered(event, Source::Plugin, causes + 1);
        let caused = self.cx.actions.iter().skip(waiting);
        *credit -= caused.filter(|it| matches!(it, Action::Publish(..))).count() as isize;
    }

    /// Routes an event that has passed the input filters before.
    pub(super) fn route_admitted(&mut self, event: &SharedEvent) {
        self.publish_unanswered(event, Source::Admitted, 0);
    }

    fn publish_unanswered(&mut self, event: &SharedEvent, source: Source, causes: u32) {
        self.cx.causes = causes;
        let routed = self.ingress(&event.view(), source, None);
        self.cx.causes = 0;
        match routed {
            Ok(_) => {}
            Err(why) if source == Source::Plugin && event.envelope().origin == Origin::Client => {
                self.cx.log_refused_will(event.view().publisher().client(), event.topic(), &why);
            }
            Err(why) => self.cx.count_own_drop(event.topic(), &why),
        }
    }
}

#[inline(always)]
fn is_command(event: &Event<'_>) -> bool {
    #[cold]
    #[inline(never)]
    fn names_command(topic: &str) -> bool {
        topic.starts_with(commands::PREFIX)
    }

    topics::is_system(event.topic()) && names_command(event.topic())
}
