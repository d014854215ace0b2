//! Plug-ins that stand beside the message path.

use super::{Interest, Lifecycle, StoreError};
use crate::kernel::{ConnectRequest, Context, Route, SavedSession, SessionId, SubscriptionId};
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::refusal::Refusal;

/// Watches clients and events, and keeps state of its own.
pub trait Service: Lifecycle {
    /// Says whether the broker may start.
    fn check_start(&self) -> Result<(), Refusal> {
        Ok(())
    }

    /// Reads its records when the broker starts, and gives any sessions to be restored.
    fn recover(&mut self, _cx: &mut Context) -> Result<Vec<SavedSession>, StoreError> {
        Ok(Vec::new())
    }

    /// Judges a client's address and proof, and may correct its identity. The verdict may be
    /// [deferred](Context::defer).
    fn authenticate(
        &mut self,
        _request: &mut ConnectRequest,
        _cx: &mut Context,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Judges a client that has been screened, before it touches any session. The verdict may be
    /// deferred.
    fn admit(&mut self, _request: &ConnectRequest, _cx: &mut Context) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether `claimant` may resume or replace the session that `owner` had last.
    fn check_claim(&self, _owner: &Identity, _claimant: &Identity) -> Result<(), Refusal> {
        Ok(())
    }

    /// Hears which session a client has got.
    fn attached(&mut self, _session: SessionId, _request: &ConnectRequest, _cx: &mut Context) {}

    /// Counts a publish, subscription or command of `size` bytes against a client's allowance.
    #[inline(always)]
    fn rate_limit(
        &mut self,
        _session: SessionId,
        _size: u64,
        _cx: &mut Context,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether a client may publish on `topic`.
    #[inline(always)]
    fn authorize_publish(&self, _client: &Identity, _topic: &str) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether a client may read any topic that `filter` matches. It only explains: what a
    /// client gets is decided at the [gate](super::Visibility).
    #[inline(always)]
    fn authorize_subscribe(&self, _client: &Identity, _filter: &str) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether a client is barred from a command.
    fn check_command(&self, _client: &Identity, _name: &str) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether a client has the right to a command that [administers](super::Command::administers).
    fn grants(&self, _client: &Identity, _command: &str) -> bool {
        false
    }

    /// What it would take for it to [grant](Self::grants) that, as a refusal tells the client.
    fn ways_to_grant(&self, _command: &str) -> Vec<String> {
        Vec::new()
    }

    /// Says whether a subscription with this topic filter and filter must be refused.
    fn check_interest(&mut self, _on: &Interest<'_>, _cx: &Context) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether this session must be refused a subscription with this topic filter.
    fn check_subscriber(&self, _session: SessionId, _filter: &str) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether a shared group may have an operator.
    #[inline(always)]
    fn check_shared_operator(&self) -> Result<(), Refusal> {
        Ok(())
    }

    /// How many events may wait for a receiver before publishes on `topic` are refused.
    #[inline(always)]
    fn queue_limit(&self, _topic: &str) -> Option<u64> {
        None
    }

    /// Says whether `event` must be refused, before anybody gets it.
    #[inline(always)]
    fn check(&mut self, _event: &Event<'_>, _cx: &mut Context) -> Result<(), Refusal> {
        Ok(())
    }

    /// Sees an event that has been accepted.
    #[inline(always)]
    fn published(&mut self, _event: &Event<'_>, _cx: &mut Context) {}

    /// Sees an event that [another broker](crate::kernel::Kernel::relay) has accepted.
    #[inline(always)]
    fn relayed(&mut self, _event: &Event<'_>, _cx: &mut Context) {}

    /// Takes out the routes that get `event` by way of other brokers, and says whether any
    /// subscriber of theirs may hear it.
    #[inline(always)]
    fn divert(&mut self, _event: &Event<'_>, _routes: &mut Vec<Route>, _cx: &Context) -> bool {
        false
    }

    /// Whether `client` is another broker. That gets one copy of an event, on its own topic, for
    /// all its subscriptions, and they count against no allowance.
    #[inline(always)]
    fn is_link(&self, _client: &Identity) -> bool {
        false
    }

    /// Appends the topic filters of the events that it acts on, with no subscription.
    fn list_triggers(&self, _filters: &mut Vec<&'static str>) {}

    /// Acts on an event that no broker has accepted, as far as it does for that one of its filters.
    fn trigger(&mut self, _filter: &str, _event: &Event<'_>, _cx: &mut Context) {}

    /// Whether it would act on `event`, were that published.
    fn would_act(&mut self, _event: &Event<'_>, _cx: &Context) -> bool {
        false
    }

    /// Fetches the mailbox session `name` from a store that brokers share, and [defers](Context::defer) the
    /// current request until it is here or known not to exist.
    fn fetch_mailbox(&mut self, _name: &str, _cx: &mut Context) {}

    /// The next earlier event that one of the session's subscriptions should get. The kernel asks
    /// while the session has room, and again after a [wake](Context::wake).
    #[inline(always)]
    fn replay(&mut self, _: SessionId, _: &mut Context) -> Option<(SubscriptionId, SharedEvent)> {
        None
    }
}

impl Service for () {}

impl<A: Service, B: Service> Service for (A, B) {
    fn check_start(&self) -> Result<(), Refusal> {
        self.0.check_start().and_then(|()| self.1.check_start())
    }

    fn recover(&mut self, cx: &mut Context) -> Result<Vec<SavedSession>, StoreError> {
        let mut sessions = self.0.recover(cx)?;
        sessions.append(&mut self.1.recover(cx)?);
        Ok(sessions)
    }

    fn authenticate(
        &mut self,
        connect_request: &mut ConnectRequest,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        self.0.authenticate(connect_request, cx)?;
        self.1.authenticate(connect_request, cx)
    }

    fn admit(&mut self, connect_request: &ConnectRequest, cx: &mut Context) -> Result<(), Refusal> {
        self.0.admit(connect_request, cx)?;
        self.1.admit(connect_request, cx)
    }

    fn check_claim(&self, owner: &Identity, claimant: &Identity) -> Result<(), Refusal> {
        self.0.check_claim(owner, claimant)?;
        self.1.check_claim(owner, claimant)
    }

    fn attached(&mut self, session: SessionId, connect_request: &ConnectRequest, cx: &mut Context) {
        self.0.attached(session, connect_request, cx);
        self.1.attached(session, connect_request, cx);
    }

    #[inline(always)]
    fn rate_limit(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        self.0.rate_limit(session, size, cx)?;
        self.1.rate_limit(session, size, cx)
    }

    #[inline(always)]
    fn authorize_publish(&self, client: &Identity, topic: &str) -> Result<(), Refusal> {
        self.0.authorize_publish(client, topic)?;
        self.1.authorize_publish(client, topic)
    }

    #[inline(always)]
    fn authorize_subscribe(&self, client: &Identity, filter: &str) -> Result<(), Refusal> {
        self.0.authorize_subscribe(client, filter)?;
        self.1.authorize_subscribe(client, filter)
    }

    fn check_command(&self, client: &Identity, name: &str) -> Result<(), Refusal> {
        self.0.check_command(client, name)?;
        self.1.check_command(client, name)
    }

    fn grants(&self, client: &Identity, command: &str) -> bool {
        self.0.grants(client, command) || self.1.grants(client, command)
    }

    fn ways_to_grant(&self, command: &str) -> Vec<String> {
        [self.0.ways_to_grant(command), self.1.ways_to_grant(command)].concat()
    }

    fn check_interest(&mut self, on: &Interest<'_>, cx: &Context) -> Result<(), Refusal> {
        self.0.check_interest(on, cx)?;
        self.1.check_interest(on, cx)
    }

    fn check_subscriber(&self, session: SessionId, filter: &str) -> Result<(), Refusal> {
        self.0.check_subscriber(session, filter)?;
        self.1.check_subscriber(session, filter)
    }

    #[inline(always)]
    fn check_shared_operator(&self) -> Result<(), Refusal> {
        self.0.check_shared_operator().and_then(|()| self.1.check_shared_operator())
    }

    #[inline(always)]
    fn queue_limit(&self, topic: &str) -> Option<u64> {
        match (self.0.queue_limit(topic), self.1.queue_limit(topic)) {
            (Some(first), Some(second)) => Some(first.min(second)),
            (first, second) => first.or(second),
        }
    }

    #[inline]
    fn check(&mut self, event: &Event<'_>, cx: &mut Context) -> Result<(), Refusal> {
        self.0.check(event, cx)?;
        self.1.check(event, cx)
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context) {
        self.0.published(event, cx);
        self.1.published(event, cx);
    }

    fn relayed(&mut self, event: &Event<'_>, cx: &mut Context) {
        self.0.relayed(event, cx);
        self.1.relayed(event, cx);
    }

    #[inline(always)]
    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>, cx: &Context) -> bool {
        self.0.divert(event, routes, cx) | self.1.divert(event, routes, cx)
    }

    #[inline(always)]
    fn is_link(&self, client: &Identity) -> bool {
        self.0.is_link(client) || self.1.is_link(client)
    }

    fn list_triggers(&self, filters: &mut Vec<&'static str>) {
        self.0.list_triggers(filters);
        self.1.list_triggers(filters);
    }

    fn trigger(&mut self, filter: &str, event: &Event<'_>, cx: &mut Context) {
        self.0.trigger(filter, event, cx);
        self.1.trigger(filter, event, cx);
    }

    fn would_act(&mut self, event: &Event<'_>, cx: &Context) -> bool {
        self.0.would_act(event, cx) || self.1.would_act(event, cx)
    }

    fn fetch_mailbox(&mut self, name: &str, cx: &mut Context) {
        self.0.fetch_mailbox(name, cx);
        self.1.fetch_mailbox(name, cx);
    }

    #[inline]
    fn replay(&mut self, to: SessionId, cx: &mut Context) -> Option<(SubscriptionId, SharedEvent)> {
        self.0.replay(to, cx).or_else(|| self.1.replay(to, cx))
    }
}
