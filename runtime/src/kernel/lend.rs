//! The ingress and the gate, lent to commands that take in events or hand them out.

use super::crossing::recall;
use super::gate::{filter_output, may_see};
use super::ingress::{self, Entry, Source};
use super::plan::{compile, meets_filter};
use super::{DeliveryRoles, Kernel, Parts, Product};
use crate::plugin::{Context, Core, Gates, Groups, Interest, SubscriptionCheck, Validator};
use crate::query::filter::Filter;
use crate::query::stream::Selection;
use crate::types::event::{Event, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;

struct Lent<'a, P>(&'a mut P);

impl<P: Product> Kernel<P> {
    /// Resumes commands between requests, so that their writes hold up no other answer.
    pub(super) fn resume_commands(&mut self) {
        if std::mem::take(&mut self.cx.wants_gates) {
            for commands in self.cx.resumers.clone() {
                commands.borrow_mut().resume(&mut Lent(&mut self.product), &mut self.cx);
            }
            self.run_actions();
        }
    }
}

impl<P: Product> Gates for Lent<'_, P> {
    fn admit(
        &mut self,
        event: SharedEvent,
        cx: &mut Context<'_>,
    ) -> Result<Option<SharedEvent>, Refusal> {
        let event = match ingress::check(self.0, &event.view(), Source::Command, cx)? {
            Entry::Unchanged => event,
            Entry::Changed(stamp) => stamp.on(&event.view()).share(),
            Entry::Dropped => return Ok(None),
        };
        if let Some(boundaries) = self.0.boundaries() {
            boundaries.check_room(&event.view(), cx)?;
        }
        Ok(Some(event))
    }

    fn is_wanted(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> bool {
        let mut routes = Vec::new();
        #[cfg(feature = "_allowance")]
        cx.allowances.begin_event(event.size());
        self.0.cores().route(event, &mut routes, cx);
        let has_receiver = {
            let Parts { groups, mut boundaries, .. } = self.0.delivery();
            let members = routes.iter().flat_map(|route| groups.members(route.subscription));
            let mut receivers = routes.iter().chain(members).filter_map(|route| route.session());
            receivers.any(|session| may_see(&mut boundaries, session, event, cx))
        };
        has_receiver || self.0.triggers().is_some_and(|it| it.would_act(event, cx))
    }

    #[cfg(feature = "admin")]
    fn explain(
        &mut self,
        event: SharedEvent,
        subscriber: &str,
        cx: &mut Context<'_>,
    ) -> crate::plugin::explanation::Explanation {
        super::explain::explain(self.0, event, subscriber, cx)
    }

    fn triggers(&mut self) -> Vec<String> {
        self.0.triggers().map(|it| it.filters()).unwrap_or_default()
    }

    fn compile(
        &mut self,
        topic: &str,
        keys: &Keys,
        owner: SessionId,
        cx: &mut Context<'_>,
    ) -> Result<Option<Filter>, Refusal> {
        let Selection { filter, operator, notify, warning, .. } = compile(self.0, keys, owner, cx)?;
        if operator.is_some() || notify.is_some() {
            return Err(Refusal::invalid("here `where` is a filter, without operator or policy"));
        }
        let interest = Interest { topic, filter: filter.as_ref() };
        let check = SubscriptionCheck { interest, subscriber: None, has_shared_operator: false };
        self.0.validators().check_subscription(&check, cx)?;
        warning.inspect(|warning| cx.log_warning(owner, topic, warning));
        Ok(filter)
    }

    fn present(
        &mut self,
        event: &SharedEvent,
        filter: Option<&Filter>,
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent> {
        // A filter or a boundary may take any time over it.
        if filter.is_some() || cx.partition.is_some() {
            cx.spend_unknown();
        }
        let event = recall(self.0.boundaries(), event.clone(), to, cx)?;
        let view = event.view();
        let is_wanted = may_see(&mut self.0.boundaries(), to, &view, cx)
            && filter.is_none_or(|filter| {
                meets_filter(self.0, filter, &view, cx).inspect_err(|why| cx.count_drop(to, why))
                    == Ok(true)
            });
        is_wanted.then(|| filter_output(self.0, to, &view, cx))?.apply(event.clone())
    }

    #[cfg(feature = "history")]
    fn present_kept(
        &mut self,
        place: crate::plugin::Place,
        event: SharedEvent,
        wanted: (&str, Option<&Filter>),
        to: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent> {
        let event = super::history::select(self.0, place, event, wanted, to, cx)?;
        crate::plugin::Place::label(Some(place), &event.view(), |event| {
            filter_output(self.0, to, event, cx).apply(event.share())
        })
    }
}
