//! What a plug-in offers beyond publish and subscribe.

use super::{Lifecycle, StoreError};
use crate::kernel::{Context, Keys, SessionId};
use crate::query::filter::Filter;
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

/// The text of a JSON object, or why there is none.
pub type Reply = Result<String, Refusal>;

/// A plug-in's name for a reply whose [acknowledgement it awaits](Context::await_receipt).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplyId(pub u64);

/// Answers named requests.
pub trait Command: Lifecycle {
    /// Runs the command `name` for `caller`, or returns `None` if the name is not its own.
    ///
    /// To answer later, [defer](Context::defer) and return the reply that stands unless
    /// [`Context::reply`] gives another.
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context,
    ) -> Option<Reply>;

    /// Whether `name` is a command of its own that needs a [grant](super::Service::grants).
    #[inline]
    fn administers(&self, _name: &str) -> bool {
        false
    }

    /// Goes on with deferred work, after some plug-in has [asked](Context::ask_for_gates).
    fn resume(&mut self, _gates: &mut dyn Gates, _cx: &mut Context) {}

    /// Says whether the broker may start.
    fn check_start(&self) -> Result<(), Refusal> {
        Ok(())
    }

    /// Reads its records when the broker starts. An error stops the start.
    fn recover(&mut self, _cx: &mut Context) -> Result<(), StoreError> {
        Ok(())
    }
}

/// What the message path asks of an event, for a command that takes one in or hands one out.
pub trait Gates {
    /// Judges a client's event as if it were published, but does not [route](Context::route) it.
    /// Gives what the input filters leave of it.
    fn admit(
        &mut self,
        event: SharedEvent,
        cx: &mut Context,
    ) -> Result<Option<SharedEvent>, Refusal>;

    /// Says whether a client may change what is on `topic`.
    fn authorize_publish(&self, client: &Identity, topic: &str) -> Result<(), Refusal>;

    /// Whether a subscription or a plug-in would take `event`, were it published.
    fn is_wanted(&mut self, event: &Event<'_>, cx: &mut Context) -> bool;

    /// The topic filters on which plug-ins act.
    fn triggers(&self) -> Vec<&'static str>;

    /// Compiles a `where` on the topic filter `topic`. An operator is refused.
    fn compile(
        &mut self,
        topic: &str,
        keys: &Keys,
        owner: SessionId,
        cx: &mut Context,
    ) -> Result<Option<Filter>, Refusal>;

    /// What `to` gets of a stored event, if it may see it and `filter` is met. Across a boundary
    /// that may be on another topic.
    fn present(
        &mut self,
        event: &SharedEvent,
        filter: Option<&Filter>,
        to: SessionId,
        cx: &mut Context,
    ) -> Option<SharedEvent>;
}

impl Command for () {
    fn call(&mut self, _: &str, _: &Object<'_>, _: SessionId, _: &mut Context) -> Option<Reply> {
        None
    }
}

impl<A: Command, B: Command> Command for (A, B) {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context,
    ) -> Option<Reply> {
        self.0.call(name, request, caller, cx).or_else(|| self.1.call(name, request, caller, cx))
    }

    fn administers(&self, name: &str) -> bool {
        self.0.administers(name) || self.1.administers(name)
    }

    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context) {
        self.0.resume(gates, cx);
        self.1.resume(gates, cx);
    }

    fn check_start(&self) -> Result<(), Refusal> {
        self.0.check_start().and_then(|()| self.1.check_start())
    }

    fn recover(&mut self, cx: &mut Context) -> Result<(), StoreError> {
        self.0.recover(cx)?;
        self.1.recover(cx)
    }
}
