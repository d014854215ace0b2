//! What the drivers of clusters and links ask of the kernel: events from other brokers, and
//! sessions that move between brokers.

use super::ingress::{self, Entry, Source, Way};
use super::{Acknowledge, Kernel, Parts, Product};
#[cfg(feature = "_shared_store")]
use crate::plugin::Custody;
use crate::plugin::{Context, Lifecycle, Policies, QosHandler};
use crate::types::event::Event;
#[cfg(feature = "_shared_store")]
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
use crate::types::refusal::{Cause, Refusal};
use crate::types::route::Route;

impl<P: Product> Kernel<P> {
    /// Routes an event that another broker of the cluster has accepted, to the routes that `narrow`
    /// leaves. It cannot be refused.
    pub fn relay(
        &mut self,
        event: &Event<'_>,
        way: Way,
        mut narrow: impl FnMut(&mut Vec<Route>, &mut P, &Context<'_>),
    ) {
        _ = self.ingress(event, Source::Cluster(way), Some(&mut narrow));
        self.settle();
    }

    /// As [`relay`](Self::relay), for an event that a native NATS client has published. Such an
    /// event has yet to pass the input filters.
    pub fn relay_foreign(
        &mut self,
        event: &Event<'_>,
        way: Way,
        mut narrow: impl FnMut(&mut Vec<Route>, &mut P, &Context<'_>),
    ) {
        if let Err(refusal) = self.ingress(event, Source::Foreign(way), Some(&mut narrow)) {
            self.cx.count_own_drop(event.topic(), &refusal);
        }
        self.settle();
    }

    /// Routes an event that has come over a [link](crate::plugin::Cluster::is_link), if that link may publish it.
    /// It says whether the event is taken.
    pub fn relay_from(
        &mut self,
        on: ConnectionId,
        event: &Event<'_>,
        ack: Option<Acknowledge>,
        narrow: impl FnOnce(&mut Vec<Route>, &Context<'_>),
    ) -> bool {
        let mut once = Some(narrow);
        let mut narrow = |routes: &mut Vec<Route>, _: &mut P, cx: &Context<'_>| {
            once.take().into_iter().for_each(|narrow| narrow(routes, cx));
        };
        let mut accept = |kernel: &mut Self| {
            let link = kernel.link_on(on)?;
            let routed = kernel.ingress(event, Source::Link(link), Some(&mut narrow));
            // A link sends again what a full queue has refused, so that is not logged.
            routed.inspect_err(|why| {
                if why.cause() != Cause::Limit {
                    kernel.cx.log_refusal(link, "publish on", event.topic(), why);
                }
            })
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
        let link = self.link_on(on)?;
        ingress::check_topic(self.cx.session(link).identity(), topic, &self.cx)
            .inspect_err(|why| self.cx.log_refusal(link, "publish on", topic, why))
    }

    fn link_on(&self, on: ConnectionId) -> Result<SessionId, Refusal> {
        self.session_of(on).ok_or_else(|| Refusal::failed("the link has ended"))
    }

    /// The topic filters on which the product's rules act.
    pub fn triggers(&mut self) -> Vec<String> {
        self.product.triggers().map(|it| it.filters()).unwrap_or_default()
    }

    /// Runs the rules on `filter` for an event that a native NATS client has published.
    pub fn trigger(&mut self, filter: &str, event: &Event<'_>) {
        let source = Source::Foreign(Way::Diverted);
        let entry = ingress::check(&mut self.product, event, source, &mut self.cx);
        match (entry, self.product.triggers()) {
            (Ok(Entry::Unchanged), Some(rules)) => rules.trigger(filter, event, &mut self.cx),
            (Ok(Entry::Changed(new)), Some(rules)) => {
                rules.trigger(filter, &new.on(event), &mut self.cx);
            }
            (Err(refusal), _) => self.cx.count_own_drop(event.topic(), &refusal),
            (Ok(_), _) => {}
        }
        self.settle();
    }

    /// Whether a session's queue is short enough to fetch more from the cluster. A mailbox may
    /// hold up to `most` events.
    pub fn can_take_more(&mut self, session: SessionId, most: u64) -> bool {
        let is_mailbox = self.cx.sessions.get(session).is_some_and(|it| it.is_mailbox);
        let (Parts { policies, qos_handler, .. }, cx) = (self.product.delivery(), &self.cx);
        let subscriptions = || cx.sessions[session].subscriptions.iter();
        let has_room = |id: &SubscriptionId| policies.check_room(*id, cx).is_ok();
        match subscriptions().next().filter(|_| is_mailbox) {
            Some(any) => policies.held(*any, cx) < most && has_room(any),
            None => qos_handler.has_room(session) && subscriptions().all(has_room),
        }
    }

    /// Restores the sessions that the store has just been handed by another broker.
    pub fn restore_moved_sessions(&mut self) -> Result<(), Refusal> {
        self.restore_all()?;
        self.notify(&Lifecycle::Recovered);
        // The sessions may have expired meanwhile.
        self.notify(&Lifecycle::Tick);
        self.settle();
        Ok(())
    }

    /// Ends the connection of a session that another broker has taken.
    pub fn yield_connection(&mut self, session: SessionId) {
        if let Some(on) = self.cx.session(session).connection() {
            let why = "another broker has taken its session";
            self.close(on, &Refusal::new(Cause::TakenOver, why));
        }
    }

    /// Forgets a session without a connection, which goes on in another broker.
    pub fn forget_moved_session(&mut self, session: SessionId) {
        self.cx.sessions[session].has_moved = true;
        self.end_session(session);
        self.settle();
    }
}

#[cfg(feature = "_shared_store")]
impl<P: Product> Kernel<P> {
    /// Tells the services what the store has learnt of who holds a session.
    pub fn tell_custody(&mut self, news: Custody<'_>) {
        self.notify(&Lifecycle::Custody(news));
    }

    /// Tells the services who wants a session that has no connection. One that was restored only
    /// for its will cannot be resumed, and ends.
    pub(super) fn note_claim(&mut self, session: SessionId, by: &Identity) {
        let Some(state) = self.cx.sessions.get(session) else { return };
        if self.cx.store_is_shared() && !state.is_ending {
            self.tell_custody(Custody::Claimed(session, by));
            if self.cx.session(session).kept().is_none() {
                self.end_session(session);
            }
        }
    }
}
