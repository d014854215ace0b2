//! Scopes: a graph of modules, whose boundaries decide who sees an event, and in what form.

mod boundary;
mod changes;
mod definition;
mod delivery;
mod desk;
mod graph;
mod held;
mod json;
mod members;
mod origin_scopes;
mod plugins;
mod scope;
mod sessions;
pub mod shape;
mod state;
mod traversal;

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

pub use self::definition::{
    Definition, Interface, MAX_ITEMS, Phrase, check_context, check_member, check_name, check_topic,
    texts,
};
pub use self::desk::{Admins, Desk};
pub use self::scope::{Factory, call_in};
pub use self::state::Naming;
use self::state::State;
use crate::plugin::derive::Services;
use crate::plugin::{Boundaries, Context, Course, Lifecycle, Partition, Stamp, Verdict};
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
pub use crate::types::settings::Scopes as Settings;
use crate::types::time::{Time, earliest};

/// The gate of a product with scopes. Clones are the same gate.
#[derive(Clone)]
pub struct Scopes(Rc<RefCell<State>>);

impl Scopes {
    /// All that are made with the same `services` are one. It has no scopes until its [`Desk`] has
    /// started.
    pub fn new(settings: &Settings, naming: Naming, services: &Services) -> Self {
        let new = || Self(Rc::new(RefCell::new(State::new(settings, naming))));
        services.place::<Self>().borrow_mut().get_or_insert_with(new).clone()
    }

    #[inline]
    fn enter(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }
}

impl Service for Scopes {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let mut state = self.enter();
        match *event {
            Lifecycle::Started => cx.partition = Some(Rc::new(self.clone())),
            Lifecycle::Connected(session, _) => {
                state.forget_membership(session);
                state.set_connected(cx.session(session).identity(), true);
            }
            Lifecycle::Disconnected(session, _) => {
                state.set_connected(cx.session(session).identity(), false)
            }
            Lifecycle::Ended(session) => state.forget_membership(session),
            Lifecycle::Tick => {
                if state.sessions.deadline().is_some_and(|due| due <= cx.now()) {
                    state.sessions.tick(cx);
                    state.forget_traversal();
                }
                if state.rooms.deadline().is_some_and(|due| due <= cx.now()) {
                    cx.ask_for_crossing();
                }
            }
            Lifecycle::Measure => match state.take_failures() {
                0 => {}
                count => cx.counters.count_drops("a scope's mapping failed on it", count),
            },
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        let state = self.enter();
        earliest(state.sessions.deadline(), state.rooms.deadline())
    }
}

impl Visibility for Scopes {
    #[inline(always)]
    fn may_see(&mut self, receiver: SessionId, event: &Event<'_>, cx: &Context<'_>) -> bool {
        self.enter().may_see(receiver, event, cx)
    }

    fn describe_sight(&mut self, receiver: SessionId, cx: &Context<'_>, sight: &mut String) {
        sight.extend(["[", &self.enter().scope_set(receiver, cx), "] "]);
    }

    #[inline(always)]
    fn boundaries(&mut self) -> Option<&mut dyn Boundaries> {
        Some(self)
    }
}

impl Boundaries for Scopes {
    #[inline(always)]
    fn stamp(&mut self, event: &Event<'_>, _: &Context<'_>) -> Result<Stamp, Refusal> {
        self.enter().stamp(event)
    }

    fn check_room(&mut self, event: &Event<'_>, cx: &Context<'_>) -> Result<(), Refusal> {
        self.enter().check_room(event, cx)
    }

    #[inline]
    fn set_out(
        &mut self,
        event: &Event<'_>,
        is_admitted: bool,
        cx: &Context<'_>,
    ) -> Result<Course, Refusal> {
        self.enter().set_out(event, is_admitted, cx)
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Option<SharedEvent> {
        self.enter().resume(cx)
    }

    fn recall(&mut self, event: &Event<'_>, to: SessionId, cx: &Context<'_>) -> Verdict {
        self.enter().recall(event, to, cx)
    }

    fn bequeath(&mut self, event: &Event<'_>, scope_set: &str) {
        self.enter().bequeath(event, scope_set);
    }

    fn scope_set(&mut self, session: SessionId, cx: &Context<'_>) -> Rc<str> {
        self.enter().scope_set(session, cx)
    }

    fn forms(&mut self, event: &Event<'_>) -> Vec<SharedEvent> {
        self.enter().forms(event)
    }

    fn turn_to(&mut self, form: usize) {
        self.enter().turn_to(form);
    }

    fn narrow(&mut self, event: &Event<'_>, receivers: &[SessionId], cx: &Context<'_>) {
        self.enter().narrow(event, receivers, cx);
    }

    fn enters_group(&mut self, group: &str) -> bool {
        self.enter().enters_group(group)
    }

    fn commit(&mut self, cx: &mut Context<'_>) {
        self.enter().commit(cx);
    }
}

impl Partition for Scopes {
    fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str> {
        self.enter().graph.widen(filter)
    }

    fn split(&self, event: SharedEvent) -> Vec<SharedEvent> {
        origin_scopes::split(event)
    }

    fn gather(&self, page: &mut Vec<(u64, SharedEvent)>) {
        origin_scopes::gather(page);
    }

    fn are_alike(&self, first: &Identity, second: &Identity) -> bool {
        let state = self.enter();
        state.scopes_of(first) == state.scopes_of(second)
    }
}
