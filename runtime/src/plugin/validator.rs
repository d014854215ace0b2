//! Features that may refuse an event or a subscription, and change neither.

#[cfg(feature = "_optional_roles")]
use std::ops::DerefMut;

use super::{Context, Interest};
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// A subscription that has yet to be granted, or the `where` of a command.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SubscriptionCheck<'a> {
    /// The topic filter, and the compiled `where`.
    pub interest: Interest<'a>,
    /// The session that would hold the subscription. A command's `where` has none.
    pub subscriber: Option<SessionId>,
    /// Whether it is a shared subscription with an operator.
    pub has_shared_operator: bool,
}

/// Makes the last check of an event or a subscription, before anything is changed for it.
pub trait Validator {
    /// Says whether `event`, as the input filters have left it, must be refused.
    #[inline(always)]
    fn check_event(&mut self, _event: &Event<'_>, _cx: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// Says whether a subscription must be refused.
    fn check_subscription(
        &mut self,
        _subscription: &SubscriptionCheck<'_>,
        _cx: &Context<'_>,
    ) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Validator for () {}

#[cfg(feature = "_optional_roles")]
impl<A: DerefMut<Target: Validator>, B: DerefMut<Target: Validator>> Validator for (A, B) {
    #[inline(always)]
    fn check_event(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        self.0.check_event(event, cx)?;
        self.1.check_event(event, cx)
    }

    fn check_subscription(
        &mut self,
        subscription: &SubscriptionCheck<'_>,
        cx: &Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.check_subscription(subscription, cx)?;
        self.1.check_subscription(subscription, cx)
    }
}
