//! What any product's message path asks of scopes. An event with several forms is in `branching`.

use crate::plugin::{Boundaries, Context, Stamp, Verdict};
use crate::types::event::{Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;

impl Stamp {
    #[inline(always)]
    pub(super) fn on<'a>(&'a self, event: &'a Event<'_>) -> Event<'a> {
        match self {
            Self::Publisher(publisher) => event.attributed_to(publisher),
            Self::Event(other) => other.view(),
        }
    }
}

/// What gives an event its origin scopes, unless it needs none.
#[inline(always)]
pub(super) fn stamp(
    boundaries: Option<&mut dyn Boundaries>,
    event: &Event<'_>,
    cx: &Context<'_>,
) -> Result<Option<Stamp>, Refusal> {
    match boundaries {
        Some(boundaries) if event.publisher().origin_scopes.is_none() => {
            boundaries.stamp(event, cx).map(Some)
        }
        _ => Ok(None),
    }
}

/// The form in which a stored event comes to the gate for `to`, if it gets that far.
#[inline(always)]
pub(super) fn recall(
    boundaries: Option<&mut dyn Boundaries>,
    event: SharedEvent,
    to: SessionId,
    cx: &Context<'_>,
) -> Option<SharedEvent> {
    boundaries.map_or(Verdict::Pass, |it| it.recall(&event.view(), to, cx)).apply(event)
}

/// Names the group that has chosen `member`. With scopes the name includes the member's scope set,
/// since only a member of the same set may get an event in its place.
pub(super) fn group_key(
    boundaries: Option<&mut dyn Boundaries>,
    lead: SubscriptionId,
    member: SessionId,
    cx: &Context<'_>,
) -> Box<str> {
    let group = cx.subscription(lead).name();
    match boundaries {
        Some(boundaries) => [group, "\0", &boundaries.scope_set(member, cx)].concat().into(),
        None => group.into(),
    }
}
