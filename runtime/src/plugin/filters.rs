//! The hooks on the message path that may stop or change an event.

use super::{Boundaries, Lifecycle};
use crate::kernel::{Context, SessionId};
use crate::types::event::{Event, SharedEvent};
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
    /// The verdict of two filters, of which the second judged what the first had put in place.
    pub(crate) fn after_replacing(self, replacement: SharedEvent) -> Self {
        match self {
            Self::Pass => Self::Replace(replacement),
            other => other,
        }
    }
}

/// Sees each event once, before it is routed.
pub trait InputFilter: Lifecycle {
    /// Judges `event`. A refusal goes back to its publisher.
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context) -> Result<Verdict, Refusal>;
}

impl InputFilter for () {
    #[inline(always)]
    fn inbound(&mut self, _: &Event<'_>, _: &mut Context) -> Result<Verdict, Refusal> {
        Ok(Verdict::Pass)
    }
}

impl<A: InputFilter, B: InputFilter> InputFilter for (A, B) {
    #[inline]
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context) -> Result<Verdict, Refusal> {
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

/// The one gate that decides who may see an event. It stands ahead of operators, the choice
/// within a shared group, and the replay of earlier events.
pub trait Visibility: Lifecycle {
    /// Whether the client of `receiver` may see `event`.
    fn may_see(&mut self, receiver: SessionId, event: &Event<'_>, cx: &Context) -> bool;

    /// Appends what decides which events the client of `receiver` may see, such as its user.
    #[inline(always)]
    fn describe_sight(&mut self, _receiver: SessionId, _cx: &Context, _sight: &mut String) {}

    /// Its boundaries. In a product that has none, the code for them is folded away.
    #[inline(always)]
    fn boundaries(&mut self) -> Option<&mut dyn Boundaries> {
        None
    }
}

impl Visibility for () {
    #[inline(always)]
    fn may_see(&mut self, _: SessionId, _: &Event<'_>, _: &Context) -> bool {
        true
    }
}

impl<A: Visibility, B: Visibility> Visibility for (A, B) {
    #[inline]
    fn may_see(&mut self, receiver: SessionId, event: &Event<'_>, cx: &Context) -> bool {
        self.0.may_see(receiver, event, cx) && self.1.may_see(receiver, event, cx)
    }

    fn describe_sight(&mut self, receiver: SessionId, cx: &Context, sight: &mut String) {
        self.0.describe_sight(receiver, cx, sight);
        self.1.describe_sight(receiver, cx, sight);
    }

    #[inline(always)]
    fn boundaries(&mut self) -> Option<&mut dyn Boundaries> {
        match self.0.boundaries() {
            None => self.1.boundaries(),
            first => first,
        }
    }
}

/// Sees an event once for each receiver, after operators and before the notification policy.
pub trait OutputFilter: Lifecycle {
    /// Judges what `receiver` is about to get.
    fn outbound(&mut self, receiver: SessionId, event: &Event<'_>, cx: &mut Context) -> Verdict;
}

impl OutputFilter for () {
    #[inline(always)]
    fn outbound(&mut self, _: SessionId, _: &Event<'_>, _: &mut Context) -> Verdict {
        Verdict::Pass
    }
}

impl<A: OutputFilter, B: OutputFilter> OutputFilter for (A, B) {
    #[inline]
    fn outbound(&mut self, receiver: SessionId, event: &Event<'_>, cx: &mut Context) -> Verdict {
        match self.0.outbound(receiver, event, cx) {
            Verdict::Pass => self.1.outbound(receiver, event, cx),
            Verdict::Replace(new) => {
                let second = self.1.outbound(receiver, &new.view(), cx);
                second.after_replacing(new)
            }
            Verdict::Drop => Verdict::Drop,
        }
    }
}
