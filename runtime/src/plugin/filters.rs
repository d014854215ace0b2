//! The hooks on the message path that may stop or change an event.

#[cfg(feature = "_optional_roles")]
use std::ops::DerefMut;

use super::Context;
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::refusal::Refusal;

/// What a filter makes of an event.
#[derive(Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// It goes on as it is.
    Pass,
    /// This event goes on in its place.
    Replace(SharedEvent),
    /// It goes no further.
    Drop,
}

impl Verdict {
    /// What goes on of `event`.
    pub(crate) fn apply(self, event: SharedEvent) -> Option<SharedEvent> {
        match self {
            Self::Pass => Some(event),
            Self::Replace(new) => Some(new),
            Self::Drop => None,
        }
    }

    /// The verdict of two filters, of which the second judged what the first had put in place.
    pub(crate) fn after_replacing(self, replacement: SharedEvent) -> Self {
        match self {
            Self::Pass => Self::Replace(replacement),
            other => other,
        }
    }
}

/// Sees each event once, before it is routed or retained.
pub trait InputFilter {
    /// Judges `event`.
    ///
    /// # Errors
    ///
    /// A refusal goes back to the publisher, and is logged.
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal>;
}

impl InputFilter for () {
    #[inline(always)]
    fn inbound(&mut self, _: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        Ok(Verdict::Pass)
    }
}

#[cfg(feature = "_optional_roles")]
impl<A: DerefMut<Target: InputFilter>, B: DerefMut<Target: InputFilter>> InputFilter for (A, B) {
    #[inline]
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        match self.0.inbound(event, cx)? {
            Verdict::Pass => self.1.inbound(event, cx),
            Verdict::Replace(new) => {
                let second = self.1.inbound(&new.view(), cx)?;
                Ok(second.after_replacing(new))
            }
            Verdict::Drop => Ok(Verdict::Drop),
        }
    }
}

/// Sees an event once for each receiver, after operators and before the notification policy.
///
/// It is no place for rights, since an operator has seen the event by then and may reveal it in a
/// result. Rights belong in an [`Authorizer`](super::Authorizer).
pub trait OutputFilter {
    /// Judges what `receiver` is about to get. [`Context::receiver`] gives its session.
    fn outbound(&mut self, event: &Event<'_>, receiver: &Identity, cx: &mut Context<'_>)
    -> Verdict;
}

impl OutputFilter for () {
    #[inline(always)]
    fn outbound(&mut self, _: &Event<'_>, _: &Identity, _: &mut Context<'_>) -> Verdict {
        Verdict::Pass
    }
}

#[cfg(feature = "_optional_roles")]
impl<A: DerefMut<Target: OutputFilter>, B: DerefMut<Target: OutputFilter>> OutputFilter for (A, B) {
    #[inline]
    fn outbound(
        &mut self,
        event: &Event<'_>,
        receiver: &Identity,
        cx: &mut Context<'_>,
    ) -> Verdict {
        match self.0.outbound(event, receiver, cx) {
            Verdict::Pass => self.1.outbound(event, receiver, cx),
            Verdict::Replace(new) => {
                let second = self.1.outbound(&new.view(), receiver, cx);
                second.after_replacing(new)
            }
            Verdict::Drop => Verdict::Drop,
        }
    }
}
