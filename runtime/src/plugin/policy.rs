//! When a subscription's events go out.

use std::ops::DerefMut;

use super::Context;
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

/// Whether a policy stands in its subscriptions' path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Events go out as they come, and the policy never sees them.
    Immediate,
    /// Events are [offered](Policies::offer) to the policy, which [releases](Context::release) them.
    Managed,
    /// The subscription belongs to a mailbox, whose policy is offered the events.
    Kept,
}

/// The notification policies that a subscription can name in `notify`.
pub trait Policies {
    /// Judges the call `name(arguments)`, or returns `None` if the name is not its own.
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>>;

    /// Takes on a subscription whose call was judged [`Pace::Managed`]. It may be another policy's.
    fn attach(&mut self, _subscription: SubscriptionId, _name: &str, _arguments: &str) {}

    /// Takes an event of a managed subscription, which may be another policy's.
    fn offer(&mut self, _subscription: SubscriptionId, _event: &Event<'_>, _cx: &mut Context<'_>) {}

    /// Says whether a QoS 1 or 2 event for a subscription, which may be another policy's, must be
    /// refused before anybody gets it.
    #[inline(always)]
    fn check_room(&self, _subscription: SubscriptionId, _cx: &Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// How many events this policy holds for the owner of one of its subscriptions.
    fn held(&self, _subscription: SubscriptionId, _cx: &Context<'_>) -> u64 {
        0
    }

    /// [Releases](Context::release) one event that has waited until a session could take it at
    /// once, and says whether to ask again. The kernel also asks after a [wake](Context::wake).
    #[inline(always)]
    fn give_next(&mut self, _to: SessionId, _cx: &mut Context<'_>) -> bool {
        false
    }
}

impl Policies for () {
    fn check(&self, _: &str, _: &str) -> Option<Result<Pace, Refusal>> {
        None
    }
}

impl<A: DerefMut<Target: Policies>, B: DerefMut<Target: Policies>> Policies for (A, B) {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        self.0.check(name, arguments).or_else(|| self.1.check(name, arguments))
    }

    fn attach(&mut self, subscription: SubscriptionId, name: &str, arguments: &str) {
        self.0.attach(subscription, name, arguments);
        self.1.attach(subscription, name, arguments);
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.offer(subscription, event, cx);
        self.1.offer(subscription, event, cx);
    }

    #[inline]
    fn check_room(&self, subscription: SubscriptionId, cx: &Context<'_>) -> Result<(), Refusal> {
        self.0.check_room(subscription, cx)?;
        self.1.check_room(subscription, cx)
    }

    fn held(&self, subscription: SubscriptionId, cx: &Context<'_>) -> u64 {
        self.0.held(subscription, cx) + self.1.held(subscription, cx)
    }

    #[inline]
    fn give_next(&mut self, to: SessionId, cx: &mut Context<'_>) -> bool {
        self.0.give_next(to, cx) || self.1.give_next(to, cx)
    }
}

/// A request that may name a mailbox.
#[derive(Clone, Copy)]
#[cfg(feature = "_mailboxes")]
pub enum MailboxUse<'a> {
    /// A subscription's `notify`, as the name of a policy and its arguments.
    Notify((&'a str, &'a str)),
    /// A command, and its request.
    Command(&'a str, &'a Object<'a>),
}

/// Keeps the subscriptions whose policy is [`Pace::Kept`]. Each mailbox is a
/// session that no client connects to.
#[cfg(feature = "_mailboxes")]
pub trait Mailboxes {
    /// The mailbox that takes a subscription from `client`, whose `notify` is this call.
    fn mailbox_for(
        &mut self,
        call: (&str, &str),
        client: SessionId,
        cx: &mut Context<'_>,
    ) -> Result<SessionId, Refusal>;

    /// The mailboxes from which `client` may remove the subscription with this string, which may
    /// hold a `call`.
    fn mailboxes_of(
        &self,
        subscription: &str,
        call: Option<(&str, &str)>,
        client: SessionId,
        cx: &Context<'_>,
    ) -> Vec<SessionId>;

    /// The name of the mailbox that a request names, if this broker does not have it. In a cluster
    /// the kernel fetches it before it serves the request.
    fn missing(&self, request: MailboxUse<'_>) -> Option<String>;
}
