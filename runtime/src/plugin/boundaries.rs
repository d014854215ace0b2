//! Boundaries between clients, across which an event may change its form or have to wait.

use std::rc::Rc;

use super::{Context, Verdict};
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// How an event gets its [`OriginScopes`](crate::types::event::OriginScopes).
pub enum Stamp {
    /// The event stays as it is, and gets this publisher, which has the origin scopes.
    Publisher(Rc<Identity>),
    /// This event stands in its place.
    Event(SharedEvent),
}

/// How a new event must be routed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// As any other: the gate alone decides who gets it.
    Straight,
    /// In each of its [forms](Boundaries::forms), [narrowed](Boundaries::narrow), and then
    /// [committed](Boundaries::commit).
    Branching,
}

/// Follows an event from its publisher to each receiver, across the boundaries of scopes. Users
/// cannot fill this role.
///
/// It works on one event at a time, the *current* one. Mappings may give that several *forms*, of
/// which each receiver gets at most one.
pub trait Boundaries {
    /// Whether `receiver` gets the current event in the form that is [selected](Self::select_form).
    fn may_see(&mut self, receiver: SessionId, event: &Event<'_>, cx: &Context<'_>) -> bool;

    /// Gives an event its origin scopes: those that its publisher is in now.
    fn stamp(&mut self, event: &Event<'_>, cx: &Context<'_>) -> Result<Stamp, Refusal>;

    /// Says whether an event would find room wherever it might have to wait.
    fn check_room(&mut self, event: &Event<'_>, cx: &Context<'_>) -> Result<(), Refusal>;

    /// Makes a new event current, and selects it as it is. One that `is_admitted` has passed
    /// [`check_room`](Self::check_room), and is not refused for want of room.
    #[cfg(feature = "_boundaries")]
    fn begin(
        &mut self,
        event: &Event<'_>,
        is_admitted: bool,
        cx: &Context<'_>,
    ) -> Result<Course, Refusal>;

    /// Makes current an event whose wait at a boundary is over. Its course is branching.
    #[cfg(feature = "_boundaries")]
    fn resume(&mut self, cx: &mut Context<'_>) -> Option<SharedEvent>;

    /// Makes a stored event current, and selects the form that the receiver `to` gets.
    fn recall(&mut self, event: &Event<'_>, to: SessionId, cx: &Context<'_>) -> Verdict;

    /// Makes current an event that had reached a client of `scope_set`, for another such client.
    fn recall_for_scope_set(&mut self, event: &Event<'_>, scope_set: &str);

    /// Names the session's scope set. Clients of one set get the same events in the same forms.
    fn scope_set(&mut self, session: SessionId, cx: &Context<'_>) -> Rc<str>;

    /// The forms of the current event, of which the first is the event itself.
    #[cfg(feature = "_boundaries")]
    fn forms(&mut self, event: &Event<'_>) -> Vec<SharedEvent>;

    /// Selects the form at this position.
    #[cfg(feature = "_boundaries")]
    fn select_form(&mut self, form: usize);

    /// Hears who would get the event, and may bar some of them.
    #[cfg(feature = "_boundaries")]
    fn narrow(&mut self, event: &Event<'_>, receivers: &[SessionId], cx: &Context<'_>);

    /// Notes that a shared group gets the event, and says whether it has had no other form of it.
    #[cfg(feature = "_boundaries")]
    fn enters_group(&mut self, group: &str) -> bool;

    /// The event is accepted, so the forms that must wait at a boundary begin to.
    #[cfg(feature = "_boundaries")]
    fn commit(&mut self, cx: &mut Context<'_>);
}
