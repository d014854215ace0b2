//! The current event: its way through the graph, and who gets it in which form.

use std::cell::RefCell;
use std::rc::Rc;

use super::boundary::Basis;
use super::graph::{Graph, ScopeIds};
use super::held::Served;
use super::memberships::Membership;
use super::origin_scopes::Place;
use super::traversal::{Guard, WayId};
use super::{GraphInForce, Scopes, delivery};
use crate::plugin::derive::Timing;
use crate::plugin::{Boundaries, Context, Course, Stamp, Verdict};
use crate::types::event::{Event, Origin, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// Who may get the current event.
pub(super) enum Audience {
    /// Those whom its traversal reaches; if it is in a session scope, only the members of that.
    Reached,
    /// Those of one scope set, with the same limit for a session scope.
    ScopeSet(Box<str>),
    /// For the broker's own events under `$SYS`.
    Everybody,
}

impl Scopes {
    /// Puts a graph in force. What waits under a policy that is no more goes on.
    pub(super) fn replace_graph(&mut self, new: Graph, cx: &mut Context<'_>) {
        let old = std::mem::replace(&mut self.graph, Rc::new(new));
        let (graph, admins) = (Rc::clone(&self.graph), self.settings.admins.clone());
        cx.partition = Some(Rc::new(GraphInForce { graph, naming: self.naming, admins }));
        let policies = |graph: &Graph, name: &str| {
            graph.find(name).map(|id| graph[id].scope.definition.publishing.clone())
        };
        for name in self.held.scopes() {
            let now = policies(&self.graph, &name).unwrap_or_default();
            if now.is_empty() || policies(&old, &name).is_some_and(|then| then != now) {
                self.held.release_all(&name, cx);
            }
        }
        self.memberships.clear();
        self.stamps.values_mut().for_each(|(_, stamp)| *stamp = None);
        self.last_stamp = None;
        self.forget_traversal();
    }

    pub(super) fn forget_traversal(&mut self) {
        self.is_reusable = false;
    }

    /// Begins a traversal, and gives the scopes of its publisher's that still exist.
    fn make_current(&mut self, event: &Event<'_>, cx: &Context<'_>) -> ScopeIds {
        self.traversal.begin(&self.graph, cx.now());
        self.publisher = Rc::clone(event.publisher());
        let is_public =
            event.topic().starts_with("$SYS/") && event.envelope().origin != Origin::Client;
        self.audience = if is_public { Audience::Everybody } else { Audience::Reached };
        (self.is_reusable, self.form, self.branching, self.served) = (false, 0, None, None);
        let scopes = Place::of(event.publisher()).scopes().filter(|_| !is_public);
        scopes.filter_map(|name| self.graph.find(name)).collect()
    }

    #[inline(never)]
    fn begin_anew(
        &mut self,
        event: &Event<'_>,
        is_admitted: bool,
        cx: &Context<'_>,
    ) -> Result<Course, Refusal> {
        let from = self.make_current(event, cx);
        self.traversal.rise(&self.graph, &from, event, &Guard::Policies);
        self.traversal.find_all_forms(&self.graph, event);
        for (way, _) in
            self.traversal.halts.iter().filter(|(_, it)| !is_admitted && *it != Timing::Release)
        {
            let scope = self.graph[self.traversal.arrivals[*way].scope].name();
            self.held.check_room(scope, &self.settings, cx)?;
        }
        if self.traversal.has_other_forms()
            || !self.traversal.halts.is_empty()
            || self.traversal.may_meet_chooser(&self.graph, event)
        {
            self.branch(event, None);
            return Ok(Course::Branching);
        }
        self.is_reusable = !from.is_empty();
        event.topic().clone_into(&mut self.topic);
        Ok(Course::Straight)
    }

    fn branch(&mut self, event: &Event<'_>, served: Option<Rc<RefCell<Served>>>) {
        self.branching = Some(event.share());
        self.served = Some(served.unwrap_or_default());
    }

    #[inline(never)]
    fn is_in_scope_set(&mut self, receiver: SessionId, cx: &Context<'_>) -> bool {
        let own = self.scope_set(receiver, cx);
        matches!(&self.audience, Audience::ScopeSet(scope_set) if **scope_set == *own)
            && self.is_in_session_scope(receiver, cx)
    }

    fn is_in_session_scope(&self, receiver: SessionId, cx: &Context<'_>) -> bool {
        let session = Place::of(&self.publisher).session;
        session.is_none_or(|name| self.sessions.has_member(name, cx.session(receiver).identity()))
    }

    #[inline]
    fn way_to(
        &mut self,
        receiver: SessionId,
        event: &Event<'_>,
        cx: &Context<'_>,
    ) -> Option<WayId> {
        match self.memberships.get(receiver.index()) {
            Some(Some(Membership { way: (number, way), .. }))
                if *number == self.traversal.number =>
            {
                *way
            }
            _ => self.find_way_to(receiver, event, cx),
        }
    }

    #[inline(never)]
    fn find_way_to(
        &mut self,
        receiver: SessionId,
        event: &Event<'_>,
        cx: &Context<'_>,
    ) -> Option<WayId> {
        let scopes = self.membership(receiver, cx).scopes.clone();
        let serial = cx.session(receiver).serial();
        let is_served =
            self.served.as_ref().is_some_and(|it| it.borrow().sessions.contains(&serial));
        let is_open = !is_served && self.is_in_session_scope(receiver, cx);
        let way = is_open.then(|| self.traversal.best_way(&self.graph, &scopes, event)).flatten();
        self.membership(receiver, cx).way = (self.traversal.number, way);
        way
    }
}

impl Boundaries for Scopes {
    #[inline(always)]
    fn may_see(&mut self, receiver: SessionId, event: &Event<'_>, cx: &Context<'_>) -> bool {
        match &self.audience {
            Audience::Reached => (self.way_to(receiver, event, cx))
                .is_some_and(|way| self.traversal.arrivals[way].form == self.form),
            Audience::ScopeSet(_) => self.is_in_scope_set(receiver, cx),
            Audience::Everybody => true,
        }
    }

    #[inline(always)]
    fn stamp(&mut self, event: &Event<'_>, _: &Context<'_>) -> Result<Stamp, Refusal> {
        let is_in_no_session =
            self.sessions.has_no_joiners() && event.properties().as_bytes().is_empty();
        match &self.last_stamp {
            Some((client, stamp)) if is_in_no_session && Rc::ptr_eq(client, event.publisher()) => {
                Ok(Stamp::Publisher(Rc::clone(stamp)))
            }
            _ => self.find_stamp(event),
        }
    }

    /// The policies may keep state, and so are not asked: any full scope on its way up refuses it.
    fn check_room(&mut self, event: &Event<'_>, cx: &Context<'_>) -> Result<(), Refusal> {
        let from = self.make_current(event, cx);
        let room_in = |id| self.held.check_room(self.graph[id].name(), &self.settings, cx);
        self.traversal.rise(
            &self.graph,
            &from,
            event,
            &Guard::Waiting(&|id, _| room_in(id).is_err()),
        );
        self.traversal
            .halts
            .iter()
            .try_for_each(|(way, _)| room_in(self.traversal.arrivals[*way].scope))
    }

    #[inline]
    fn begin(
        &mut self,
        event: &Event<'_>,
        is_admitted: bool,
        cx: &Context<'_>,
    ) -> Result<Course, Refusal> {
        // A publisher mostly sends many events in a row, and they mostly go the same ways.
        let goes_as_the_last = self.is_reusable
            && Rc::ptr_eq(&self.publisher, event.publisher())
            && (self.graph.contexts.is_empty() || event.properties().as_bytes().is_empty())
            && match self.traversal.evaluator.basis {
                Basis::Nothing => true,
                Basis::Topic => self.topic == event.topic(),
                Basis::Content => false,
            };
        if goes_as_the_last && !event.topic().starts_with('$') {
            self.traversal.evaluator.now = cx.now();
            // A way down that is yet to be found may depend on it.
            if self.graph.has_topic_interfaces && self.topic != event.topic() {
                event.topic().clone_into(&mut self.topic);
            }
            return Ok(Course::Straight);
        }
        self.begin_anew(event, is_admitted, cx)
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Option<SharedEvent> {
        loop {
            let held = self.held.pop(cx)?;
            let (event, scope) = (held.event.view(), held.trail.last()?);
            let why = match self.graph.find(scope) {
                None => "its scope was deleted while it waited",
                Some(_) if event.envelope().has_expired(cx.now()) => "it expired at a boundary",
                Some(_) => {
                    self.make_current(&event, cx);
                    let trail =
                        Vec::from_iter(held.trail.iter().filter_map(|it| self.graph.find(it)));
                    self.traversal.rise_again(&self.graph, &trail, &event);
                    self.traversal.find_all_forms(&self.graph, &event);
                    self.branch(&event, Some(held.served));
                    return Some(held.event.clone());
                }
            };
            cx.count_own_drop(event.topic(), &Refusal::failed(why));
        }
    }

    fn recall(&mut self, event: &Event<'_>, to: SessionId, cx: &Context<'_>) -> Verdict {
        let from = self.make_current(event, cx);
        if let Audience::Everybody = self.audience {
            return Verdict::Pass;
        }
        let is_waiting = |id, form: &Event<'_>| self.held.holds(self.graph[id].name(), form);
        self.traversal.rise(&self.graph, &from, event, &Guard::Waiting(&is_waiting));
        let Some(way) = self.way_to(to, event, cx) else { return Verdict::Drop };
        self.form = self.traversal.arrivals[way].form;
        if self.form == 0 {
            Verdict::Pass
        } else {
            Verdict::Replace(self.traversal.form(self.form, event))
        }
    }

    fn recall_for_scope_set(&mut self, event: &Event<'_>, scope_set: &str) {
        (self.publisher, self.is_reusable) = (Rc::clone(event.publisher()), false);
        self.audience = Audience::ScopeSet(scope_set.into());
    }

    fn scope_set(&mut self, session: SessionId, cx: &Context<'_>) -> Rc<str> {
        Rc::clone(&self.membership(session, cx).scope_set)
    }

    fn forms(&mut self, event: &Event<'_>) -> Vec<SharedEvent> {
        self.traversal.forms(event)
    }

    fn select_form(&mut self, form: usize) {
        self.form = form;
    }

    fn narrow(&mut self, event: &Event<'_>, receivers: &[SessionId], cx: &Context<'_>) {
        let ways = receivers.iter().filter_map(|it| Some((*it, self.way_to(*it, event, cx)?)));
        let ways = Vec::from_iter(ways);
        if !self.graph.choosers.is_empty() {
            let is_out = delivery::left_out(&ways, (&*self.graph, &self.traversal), event, cx);
            for ((session, _), _) in ways.iter().zip(is_out).filter(|(_, is_out)| *is_out) {
                self.membership(*session, cx).way.1 = None;
            }
        }
        // It matters only if some of the event waits, here or further up.
        if let Some(served) = self
            .served
            .as_ref()
            .filter(|it| !self.traversal.halts.is_empty() || Rc::strong_count(it) > 1)
        {
            served
                .borrow_mut()
                .sessions
                .extend(ways.iter().map(|(it, _)| cx.session(*it).serial()));
        }
    }

    fn enters_group(&mut self, group: &str) -> bool {
        self.served.as_ref().is_none_or(|served| served.borrow_mut().groups.insert(group.into()))
    }

    fn commit(&mut self, cx: &mut Context<'_>) {
        let Some((event, served)) = self.branching.take().zip(self.served.as_ref()) else { return };
        for &(way, timing) in &self.traversal.halts {
            let trail =
                self.traversal.trail(way).map(|step| Rc::from(self.graph[step.scope].name()));
            let mut trail = Vec::from_iter(trail);
            trail.reverse();
            let form = self.traversal.form(self.traversal.arrivals[way].form, &event.view());
            self.held.hold((form, trail), timing, Rc::clone(served), cx);
        }
    }
}
