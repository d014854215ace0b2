//! Filters on the way in and on the way out.

use super::Context;
use super::single::Single;
use crate::kernel;
use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::{self, Verdict};
use crate::types::event::{Event, Identity};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// Sees each event once, before it is routed or retained.
pub trait InputFilter {
    /// Judges `event`.
    ///
    /// # Errors
    ///
    /// A refusal goes back to the publisher, and is logged.
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal>;
}

/// Sees an event once for each receiver, after operators and before the notification policy.
pub trait OutputFilter {
    /// Judges what `receiver` is about to get.
    fn outbound(&mut self, event: &Event<'_>, receiver: &Identity, cx: &mut Context<'_>)
    -> Verdict;
}

implemented_by!(InputFilter);
implemented_by!(OutputFilter);

impl<P: InputFilter> plugin::InputFilter for Single<P> {
    #[inline]
    fn inbound(&mut self, event: &Event<'_>, cx: &mut kernel::Context) -> Result<Verdict, Refusal> {
        self.0.inbound(event, &mut Context(cx))
    }
}

impl<P: OutputFilter> plugin::OutputFilter for Single<P> {
    #[inline]
    fn outbound(
        &mut self,
        receiver: SessionId,
        event: &Event<'_>,
        cx: &mut kernel::Context,
    ) -> Verdict {
        let receiver = cx.session(receiver).identity().clone();
        self.0.outbound(event, &receiver, &mut Context(cx))
    }
}
