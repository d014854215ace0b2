//! Boundaries between clients, across which an event may change its form or have to wait.

use std::borrow::Cow;
use std::rc::Rc;

use super::Verdict;
use crate::kernel::{Context, SessionId};
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::refusal::Refusal;

/// How an event gets its [`OriginScopes`](crate::types::event::OriginScopes).
pub enum Stamp {
    /// It is the same event, from this publisher.
    Publisher(Rc<Identity>),
    /// This one stands in its place.
    Event(SharedEvent),
}

/// How an event that has set out must be routed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// As any other: the gate alone decides who gets it.
    Straight,
    /// In each of its [forms](Boundaries::forms), [narrowed](Boundaries::narrow), and then
    /// [committed](Boundaries::commit).
    Branching,
}

/// The part of a [`Visibility`](super::Visibility) that follows an event from its publisher to each
/// receiver. It has one event in hand at a time. Each receiver gets that in at most one form, and
/// `may_see` says whether it is the one that has been [turned to](Self::turn_to).
pub trait Boundaries {
    /// Notes where the publisher of an event that has no home stands now.
    fn stamp(&mut self, event: &Event<'_>, cx: &Context) -> Result<Stamp, Refusal>;

    /// Says whether an event would find room wherever it might have to wait.
    fn check_room(&mut self, event: &Event<'_>, cx: &Context) -> Result<(), Refusal>;

    /// Takes a new event in hand, and turns to it as it is. One that `is_admitted` has had its room
    /// checked, and may overfill it.
    fn set_out(
        &mut self,
        event: &Event<'_>,
        is_admitted: bool,
        cx: &Context,
    ) -> Result<Course, Refusal>;

    /// Takes in hand an event whose wait is over, whose course is branching.
    fn resume(&mut self, cx: &mut Context) -> Option<SharedEvent>;

    /// Takes a stored event in hand for one receiver, and turns to the form that it gets.
    fn recall(&mut self, event: &Event<'_>, to: SessionId, cx: &Context) -> Verdict;

    /// Takes in hand an event that has reached a client of `scope_set`, for any other of that scope set.
    fn bequeath(&mut self, event: &Event<'_>, scope_set: &str);

    /// A name that those clients share which get the same events in the same forms.
    fn scope_set(&mut self, session: SessionId, cx: &Context) -> Rc<str>;

    /// The forms of the event in hand, of which the first is the event itself.
    fn forms(&mut self, event: &Event<'_>) -> Vec<SharedEvent>;

    /// Turns to the form at this position.
    fn turn_to(&mut self, form: usize);

    /// Hears who would get the event, and may bar some of them.
    fn narrow(&mut self, event: &Event<'_>, receivers: &[SessionId], cx: &Context);

    /// Whether a shared group has yet to get the event in any form. From now on it has not.
    fn enters_group(&mut self, group: &str) -> bool;

    /// The event is accepted, so what is to wait of it begins to.
    fn commit(&mut self, cx: &mut Context);
}

/// What features that keep events must know of the product's boundaries.
pub trait Partition {
    /// A topic filter that matches the topic of each event which may reach `filter` in some form.
    fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str>;

    /// The copies of a retained event that go on the retained store: one for each place that keeps its own.
    fn split(&self, event: SharedEvent) -> Vec<SharedEvent>;

    /// Makes one event again of such copies in a page, and orders those of each topic by version.
    fn gather(&self, page: &mut Vec<(u64, SharedEvent)>);

    /// Whether two clients are of one [scope set](Boundaries::scope_set).
    fn are_alike(&self, first: &Identity, second: &Identity) -> bool;
}
