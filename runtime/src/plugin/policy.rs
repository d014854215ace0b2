//! When a subscription's events go out.

use super::Lifecycle;
use crate::kernel::{Context, SessionId, SubscriptionId};
use crate::types::event::Event;
use crate::types::refusal::Refusal;

/// Whether a policy stands in its subscriptions' path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Events go out as they come, and the policy never sees them.
    Immediate,
    /// Events are [offered](Policies::offer) to the policy, which [releases](Context::release) them.
    Managed,
    /// The subscription belongs to a [mailbox session](Policies::keeper), and events are offered to the policy.
    Kept,
}

/// The notification policies that a subscription can name in `notify`.
pub trait Policies: Lifecycle {
    /// Judges the call `name(arguments)`, or returns `None` if the name is not its own.
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>>;

    /// Takes on a subscription whose call some policy judged [`Pace::Managed`].
    fn attach(&mut self, _subscription: SubscriptionId, _name: &str, _arguments: &str) {}

    /// Whether any call is judged [`Pace::Kept`]. If not, the product has no code for mailbox sessions.
    #[inline(always)]
    fn has_mailboxes(&self) -> bool {
        false
    }

    /// The [mailbox session](Context::open_mailbox) that takes a subscription from `client`, whose call
    /// (a name and arguments) some policy judged [`Pace::Kept`].
    fn keeper(
        &mut self,
        _call: (&str, &str),
        _client: SessionId,
        _cx: &mut Context,
    ) -> Option<Result<SessionId, Refusal>> {
        None
    }

    /// The mailbox sessions from which `client` may take back the subscription with this string, which
    /// may hold a `call`.
    fn mailboxes_of(
        &self,
        _subscription: &str,
        _call: Option<(&str, &str)>,
        _client: SessionId,
        _cx: &Context,
    ) -> Vec<SessionId> {
        Vec::new()
    }

    /// Takes an event of a managed subscription, which may be another policy's.
    fn offer(&mut self, _subscription: SubscriptionId, _event: &Event<'_>, _cx: &mut Context) {}

    /// Says whether a QoS 1 or 2 event for a subscription, which may be another policy's, must be
    /// refused before anybody gets it.
    #[inline(always)]
    fn check_room(&self, _subscription: SubscriptionId, _cx: &Context) -> Result<(), Refusal> {
        Ok(())
    }

    /// How many events it holds for the owner of a subscription, if that is one of its own.
    fn held(&self, _subscription: SubscriptionId, _cx: &Context) -> u64 {
        0
    }

    /// [Releases](Context::release) one event that has waited until a session could take it at
    /// once, and says whether to ask again. The kernel also asks after a [wake](Context::wake).
    #[inline(always)]
    fn give_next(&mut self, _to: SessionId, _cx: &mut Context) -> bool {
        false
    }
}

impl<A: Policies, B: Policies> Policies for (A, B) {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        self.0.check(name, arguments).or_else(|| self.1.check(name, arguments))
    }

    fn attach(&mut self, subscription: SubscriptionId, name: &str, arguments: &str) {
        self.0.attach(subscription, name, arguments);
        self.1.attach(subscription, name, arguments);
    }

    #[inline(always)]
    fn has_mailboxes(&self) -> bool {
        self.0.has_mailboxes() || self.1.has_mailboxes()
    }

    fn keeper(
        &mut self,
        call: (&str, &str),
        client: SessionId,
        cx: &mut Context,
    ) -> Option<Result<SessionId, Refusal>> {
        self.0.keeper(call, client, cx).or_else(|| self.1.keeper(call, client, cx))
    }

    fn mailboxes_of(
        &self,
        subscription: &str,
        call: Option<(&str, &str)>,
        client: SessionId,
        cx: &Context,
    ) -> Vec<SessionId> {
        let mut keepers = self.0.mailboxes_of(subscription, call, client, cx);
        keepers.append(&mut self.1.mailboxes_of(subscription, call, client, cx));
        keepers
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context) {
        self.0.offer(subscription, event, cx);
        self.1.offer(subscription, event, cx);
    }

    #[inline]
    fn check_room(&self, subscription: SubscriptionId, cx: &Context) -> Result<(), Refusal> {
        self.0.check_room(subscription, cx)?;
        self.1.check_room(subscription, cx)
    }

    fn held(&self, subscription: SubscriptionId, cx: &Context) -> u64 {
        self.0.held(subscription, cx) + self.1.held(subscription, cx)
    }

    #[inline]
    fn give_next(&mut self, to: SessionId, cx: &mut Context) -> bool {
        self.0.give_next(to, cx) || self.1.give_next(to, cx)
    }
}
