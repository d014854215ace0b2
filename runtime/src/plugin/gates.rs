//! Commands that take in events or hand them out.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Commands, Context, Env, Feature, Lifecycle, Permission, Reply, SavedSession, Service};
use crate::query::filter::Filter;
use crate::storage::StoreError;
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::keys::Keys;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

/// The kernel's ingress and gate, for a command that takes in an event or hands one out.
pub trait Gates {
    /// Judges a client's event as if it were published, but does not [route](Context::route) it.
    /// Gives what the input filters leave of it.
    fn admit(
        &mut self,
        event: SharedEvent,
        cx: &mut Context<'_>,
    ) -> Result<Option<SharedEvent>, Refusal>;

    /// Whether a subscription or a plug-in would take `event`, were it published.
    fn is_wanted(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> bool;

    /// Takes `event` through each stage towards the client with this id, and delivers nothing.
    #[cfg(feature = "admin")]
    fn explain(
        &mut self,
        event: SharedEvent,
        subscriber: &str,
        cx: &mut Context<'_>,
    ) -> super::explanation::Explanation;

    /// The topic filters on which plug-ins act.
    fn triggers(&mut self) -> Vec<String>;

    /// Compiles a `where` on the topic filter `topic`. An operator is refused.
    fn compile(
        &mut self,
        topic: &str,
        keys: &Keys,
        owner: SessionId,
        cx: &mut Context<'_>,
    ) -> Result<Option<Filter>, Refusal>;

    /// What `to` gets of a stored event, if it may see it and `filter` is met. Across a boundary
    /// that may be on another topic.
    fn present(
        &mut self,
        event: &SharedEvent,
        filter: Option<&Filter>,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent>;

    /// The same for an event of the history, which must also match a topic filter. The `where` is
    /// judged at the event's own time, and the event is labelled with its place.
    #[cfg(feature = "history")]
    fn present_kept(
        &mut self,
        place: super::Place,
        event: SharedEvent,
        wanted: (&str, Option<&Filter>),
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent>;
}

/// Commands that need the [`Gates`]. Those call every feature, the commands' own too, so they are
/// lent only between requests.
pub trait Resume {
    /// Goes on with deferred work, after some feature has [asked](Context::ask_for_gates).
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>);
}

/// The commands `T`, which the kernel can [resume](Resume) while it holds the rest of the product.
pub struct Resuming<T>(Rc<RefCell<T>>);

impl<T: Resume + 'static> Resuming<T> {
    /// Has the kernel resume `commands`.
    pub fn register(commands: T, env: &mut Env) -> Self {
        let shared = Rc::new(RefCell::new(commands));
        env.resumers.push(Rc::clone(&shared) as _);
        Self(shared)
    }
}

impl<S, T: Feature<S> + Resume + 'static> Feature<S> for Resuming<T> {
    fn new(settings: &S, env: &mut Env) -> Result<Self, StartError> {
        T::new(settings, env).map(|commands| Self::register(commands, env))
    }
}

impl<T: Commands> Commands for Resuming<T> {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        self.0.borrow_mut().call(name, request, caller, cx)
    }

    fn permission(&self, name: &str, caller: &Identity) -> Permission {
        self.0.borrow().permission(name, caller)
    }
}

impl<T: Service> Service for Resuming<T> {
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.borrow_mut().admit_request(request, cx)
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.borrow_mut().published(event, cx);
    }

    #[inline]
    fn relayed(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.0.borrow_mut().relayed(event, cx);
    }

    fn deadline(&self) -> Option<Time> {
        self.0.borrow().deadline()
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.0.borrow_mut().lifecycle(event, cx);
    }

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        self.0.borrow_mut().recover(cx)
    }
}
