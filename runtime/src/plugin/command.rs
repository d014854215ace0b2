//! Commands: what a feature offers beyond publish and subscribe.

#[cfg(feature = "_optional_roles")]
use std::ops::DerefMut;

use super::Context;
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

/// The text of a JSON object, or why there is none.
pub type Reply = Result<String, Refusal>;

/// A plug-in's name for a reply whose [acknowledgement it awaits](Context::await_receipt).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplyId(pub u64);

/// Who may run a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// The caller may, unless an authorizer forbids it.
    Open,
    /// The command administers the broker, so an authorizer must [grant](super::Authorizer::grants)
    /// it. If the feature has its own list of administrators, this says how to get on it.
    NeedsGrant(Option<&'static str>),
}

/// Answers the commands of one feature, which clients send to `$cmd/NAME`.
pub trait Commands {
    /// Runs the command `name` for `caller`, or returns `None` if the name is not its own.
    ///
    /// To answer later, [defer](Context::defer) and return the reply that stands unless
    /// [`Context::reply`] gives another.
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply>;

    /// What `caller` needs for the command `name`, which may be another feature's.
    fn permission(&self, _name: &str, _caller: &Identity) -> Permission {
        Permission::Open
    }
}

impl Commands for () {
    fn call(
        &mut self,
        _: &str,
        _: &Object<'_>,
        _: SessionId,
        _: &mut Context<'_>,
    ) -> Option<Reply> {
        None
    }
}

#[cfg(feature = "_optional_roles")]
impl<A: DerefMut<Target: Commands>, B: DerefMut<Target: Commands>> Commands for (A, B) {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        self.0.call(name, request, caller, cx).or_else(|| self.1.call(name, request, caller, cx))
    }

    fn permission(&self, name: &str, caller: &Identity) -> Permission {
        match self.0.permission(name, caller) {
            Permission::Open => self.1.permission(name, caller),
            needed => needed,
        }
    }
}
