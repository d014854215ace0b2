//! The one gate out. No event reaches a client, an operator, a shared group or a mailbox without
//! passing [`may_see`], be it live, retained or fetched by a command.

use std::rc::Rc;

use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::{Boundaries, Context, OutputFilter, Verdict, is_empty};
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::route::Route;

/// Whether the client of `receiver` may see `event`: its scopes reach it, and all authorizers agree.
#[inline(always)]
pub(super) fn may_see(
    boundaries: &mut Option<&mut dyn Boundaries>,
    receiver: SessionId,
    event: &Event<'_>,
    cx: &Context<'_>,
) -> bool {
    boundaries.as_mut().is_none_or(|it| it.may_see(receiver, event, cx))
        && cx.may_read_event(receiver, event)
}

/// What the output filters make of an event that has passed the gate.
#[inline(always)]
pub(super) fn filter_output(
    product: &mut impl Product,
    receiver: SessionId,
    event: &Event<'_>,
    cx: &mut Context<'_>,
) -> Verdict {
    let mut filters = product.output_filters();
    if is_empty(&filters) {
        return Verdict::Pass;
    }
    let client = Rc::clone(cx.session(receiver).identity());
    cx.receiver = Some(receiver);
    let verdict = filters.outbound(event, &client, cx);
    cx.receiver = None;
    verdict
}

impl<P: Product> Kernel<P> {
    /// Whether `event` goes to the route's session, given also the subscription's No Local option.
    #[inline]
    pub(super) fn passes_gate(&mut self, route: Route, event: &Event<'_>) -> bool {
        let is_own = || self.cx.sessions[route.session].name() == event.publisher().client;
        !(route.no_local && is_own())
            && may_see(&mut self.product.boundaries(), route.session, event, &self.cx)
    }

    /// A text that is the same for two sessions if the gate is likely to treat them alike.
    pub(super) fn describe_rights(&mut self, session: SessionId) -> String {
        let mut text = String::new();
        if let Some(boundaries) = self.product.boundaries() {
            text.extend(["[", &boundaries.scope_set(session, &self.cx), "] "]);
        }
        if self.cx.has_rights() {
            let identity = self.cx.session(session).identity();
            text += &format!("{:?} ", identity.user().unwrap_or_default());
            // Rights may follow from claims, in which two logins of a user can differ.
            text.extend(identity.claims.iter().map(|claims| format!("{claims:?} ")));
        }
        text
    }
}
