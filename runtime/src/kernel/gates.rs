//! The checks of the message path, lent to commands that take in events or hand them out.

use super::crossing::{recall, stamp};
use super::publish::check_unreserved;
use super::{Context, Kernel, Keys, Product, SessionId};
use crate::plugin::{Command, Gates, InputFilter, Interest, OutputFilter, Selection, Selector};
use crate::plugin::{Core, Groups, Service, Verdict, Visibility};
use crate::query::filter::Filter;
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::refusal::Refusal;

struct Lent<'a, P: Product> {
    inputs: &'a mut P::Inputs,
    cores: &'a mut P::Cores,
    groups: &'a P::Groups,
    visibility: &'a mut P::Visibility,
    selector: &'a mut P::Selector,
    outputs: &'a mut P::Outputs,
    services: &'a mut P::Services,
}

impl<P: Product> Kernel<P> {
    /// It runs between requests, so what commands write to the store holds up no other answer.
    pub(super) fn resume_commands(&mut self) {
        if std::mem::take(&mut self.cx.wants_gates) {
            let Self { inputs, cores, groups, visibility, selector, outputs, services, .. } = self;
            let mut gates =
                Lent::<P> { inputs, cores, groups, visibility, selector, outputs, services };
            self.commands.resume(&mut gates, &mut self.cx);
            self.run_actions();
        }
    }
}

impl<P: Product> Gates for Lent<'_, P> {
    fn admit(
        &mut self,
        event: SharedEvent,
        cx: &mut Context,
    ) -> Result<Option<SharedEvent>, Refusal> {
        check_unreserved(event.topic())?;
        self.authorize_publish(event.view().publisher(), event.topic())?;
        let stamp = stamp(self.visibility, &event.view(), cx)?;
        let event = stamp.map_or(event.clone(), |stamp| stamp.on(&event.view()).share());
        let verdict = self.inputs.inbound(&event.view(), cx)?;
        let Some(event) = outcome(verdict, &event) else { return Ok(None) };
        self.services.check(&event.view(), cx)?;
        if let Some(boundaries) = self.visibility.boundaries() {
            boundaries.check_room(&event.view(), cx)?;
        }
        Ok(Some(event))
    }

    fn authorize_publish(&self, client: &Identity, topic: &str) -> Result<(), Refusal> {
        self.services.authorize_publish(client, topic)
    }

    fn is_wanted(&mut self, event: &Event<'_>, cx: &mut Context) -> bool {
        let mut routes = Vec::new();
        self.cores.route(event, &mut routes, cx);
        let members = routes.iter().flat_map(|route| self.groups.members(route.subscription));
        let mut receivers = routes.iter().chain(members).filter_map(|route| route.session());
        receivers.any(|session| self.visibility.may_see(session, event, cx))
            || self.services.would_act(event, cx)
    }

    fn triggers(&self) -> Vec<&'static str> {
        let mut filters = Vec::new();
        self.services.list_triggers(&mut filters);
        filters
    }

    fn compile(
        &mut self,
        topic: &str,
        keys: &Keys,
        owner: SessionId,
        cx: &mut Context,
    ) -> Result<Option<Filter>, Refusal> {
        let Selection { filter, operator, notify, warning, .. } =
            match keys.expression().or(keys.dialect()) {
                Some(_) => self.selector.compile(keys, owner, cx)?,
                None => Selection::default(),
            };
        if operator.is_some() || notify.is_some() {
            return Err(Refusal::invalid("here `where` is a filter, without operator or policy"));
        }
        self.services.check_interest(&Interest { topic, filter: filter.as_ref() }, cx)?;
        warning.inspect(|warning| cx.log_warning(owner, topic, warning));
        Ok(filter)
    }

    fn present(
        &mut self,
        event: &SharedEvent,
        filter: Option<&Filter>,
        to: SessionId,
        cx: &mut Context,
    ) -> Option<SharedEvent> {
        let event = &recall(self.visibility, event.clone(), to, cx)?;
        let view = event.view();
        if !self.visibility.may_see(to, &view, cx) {
            return None;
        }
        let passes = filter.map_or(Ok(true), |filter| self.selector.passes(filter, &view, cx));
        if passes.inspect_err(|why| cx.count_drop(to, why)) != Ok(true) {
            return None;
        }
        outcome(self.outputs.outbound(to, &view, cx), event)
    }
}

fn outcome(verdict: Verdict, event: &SharedEvent) -> Option<SharedEvent> {
    match verdict {
        Verdict::Pass => Some(event.clone()),
        Verdict::Replace(new) => Some(new),
        Verdict::Drop => None,
    }
}
