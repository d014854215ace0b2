//! One event's ways through the graph: up from its publisher, and then down to its receivers.
//!
//! The way up is followed at once, since a scope has few ancestors. A way down is looked for from
//! the receiver's end, and only when a subscription wants the event, so that the cost does not grow
//! with the graph. It is followed beforehand only where an import may change the event, or a
//! delivery policy choose its receivers, because that must be known before it can be routed.

use smallvec::SmallVec;

use super::boundary::{Basis, BoundaryEvaluator};
use super::graph::{Graph, ScopeId};
use crate::plugin::Verdict;
use crate::plugin::derive::Timing;
use crate::types::event::{Event, Property, SharedEvent};
use crate::types::time::Time;

/// Where events can differ by their way, so many of the shortest are followed into each scope.
/// Where they cannot, the shortest is as good as any.
const MAX_WAYS: usize = 16;
/// A new form is compared with so many of the last, which spares routing one twice.
const FORMS_COMPARED: usize = 8;
/// With more scopes that have a delivery policy, an event is assumed to meet one, so that looking
/// does not grow with the graph.
const CHOOSERS_TRIED: usize = 8;

/// A position among a traversal's arrivals.
pub(super) type WayId = usize;
type Ways = SmallVec<[WayId; 2]>;

/// The end of one way.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub scope: ScopeId,
    /// The way without its last step, unless this is a scope of the publisher's.
    pub from: Option<WayId>,
    pub is_descending: bool,
    /// Its position among the traversal's forms.
    pub form: usize,
}

/// What is known of one scope, in the traversal of this number.
#[derive(Clone, Default)]
struct Visit {
    traversal: u64,
    /// Those that come from below, or begin here.
    rising: Ways,
    /// With those from above, best first.
    all: Option<Ways>,
}

/// Says whether an event that meets a scope's export interface leaves it now.
pub(super) enum Guard<'a> {
    /// It is new, and the scope's policies decide.
    Policies,
    /// It is stored, and does unless this finds it waiting there.
    Waiting(&'a dyn Fn(ScopeId, &Event<'_>) -> bool),
}

#[derive(Default)]
pub(super) struct Traversal {
    /// It rises with each traversal, and makes all that is marked with an earlier one stale.
    pub number: u64,
    pub evaluator: BoundaryEvaluator,
    pub arrivals: Vec<Arrival>,
    /// Where the event is to wait, and for how long.
    pub halts: Vec<(WayId, Timing)>,
    /// Empty while it has only its first form, which is then borrowed.
    forms: Vec<SharedEvent>,
    visits: Vec<Visit>,
    /// The scopes whose policies have let it go on.
    cleared: Vec<ScopeId>,
}

impl Traversal {
    /// Forgets the last one.
    pub fn begin(&mut self, graph: &Graph, now: Time) {
        self.number += 1;
        (self.evaluator.now, self.evaluator.basis) = (now, Basis::Nothing);
        self.arrivals.clear();
        self.halts.clear();
        self.forms.clear();
        self.cleared.clear();
        self.visits.resize_with(graph.len(), Visit::default);
    }

    pub fn has_other_forms(&self) -> bool {
        !self.forms.is_empty()
    }

    pub fn forms(&self, event: &Event<'_>) -> Vec<SharedEvent> {
        if self.forms.is_empty() { vec![event.share()] } else { self.forms.clone() }
    }

    pub fn form(&self, position: usize, event: &Event<'_>) -> SharedEvent {
        self.forms.get(position).cloned().unwrap_or_else(|| event.share())
    }

    /// Follows a published event up from its publisher's scopes.
    pub fn rise(&mut self, graph: &Graph, from: &[ScopeId], event: &Event<'_>, guard: &Guard<'_>) {
        from.iter().for_each(|scope| self.arrive_rising(graph, *scope, None, 0));
        self.keep_rising(graph, 0, event, guard);
    }

    /// Follows up an event that has come along `trail`, and has waited at its last scope.
    pub fn rise_again(&mut self, graph: &Graph, trail: &[ScopeId], event: &Event<'_>) {
        for (position, &scope) in trail.iter().enumerate() {
            let from = position.checked_sub(1);
            self.arrivals.push(Arrival { scope, from, is_descending: false, form: 0 });
        }
        if let Some(last) = trail.len().checked_sub(1) {
            self.leave(graph, last, event);
            self.keep_rising(graph, trail.len(), event, &Guard::Policies);
        }
    }

    /// Breadth first, and parents by name, so that better ways come first.
    fn keep_rising(&mut self, graph: &Graph, first: WayId, event: &Event<'_>, guard: &Guard<'_>) {
        for way in first.. {
            let Some(&Arrival { scope, form, .. }) = self.arrivals.get(way) else { break };
            if graph[scope].parents.is_empty() {
                continue;
            }
            let leaves = self.with_form(form, event, |traversal, form| {
                traversal.evaluator.may_leave(&graph[scope].scope, form)
                    && traversal.is_cleared(graph, way, form, guard)
            });
            if leaves {
                self.leave(graph, way, event);
            }
        }
    }

    /// The policies are asked once, for the best way that gets this far.
    fn is_cleared(
        &mut self,
        graph: &Graph,
        way: WayId,
        form: &Event<'_>,
        guard: &Guard<'_>,
    ) -> bool {
        let id = self.arrivals[way].scope;
        let scope = &graph[id].scope;
        if scope.publishing.is_empty() || self.cleared.contains(&id) {
            return true;
        }
        self.evaluator.basis = Basis::Content;
        if self.halts.iter().any(|(earlier, _)| self.arrivals[*earlier].scope == id) {
            return false;
        }
        let timing = match guard {
            Guard::Policies => self.evaluator.timing(scope, form),
            Guard::Waiting(is_waiting) if is_waiting(id, form) => Timing::Hold,
            Guard::Waiting(_) => Timing::Now,
        };
        match timing {
            Timing::Now => self.cleared.push(id),
            later => self.halts.push((way, later)),
        }
        timing == Timing::Now
    }

    fn leave(&mut self, graph: &Graph, way: WayId, event: &Event<'_>) {
        let Arrival { scope, form, .. } = self.arrivals[way];
        let node = &graph[scope];
        self.with_form(form, event, |traversal, inside| {
            let verdict = traversal.evaluator.export(&node.scope, inside);
            let Some(outside) = traversal.note_form(verdict, form, event) else { return };
            for &parent in &node.parents {
                if traversal.evaluator.publishes_to(&node.scope, inside, graph[parent].name()) {
                    traversal.arrive_rising(graph, parent, Some(way), outside);
                }
            }
        });
    }

    fn arrive_rising(&mut self, graph: &Graph, scope: ScopeId, from: Option<WayId>, form: usize) {
        let way = self.arrivals.len();
        let rising = &mut self.visit(scope).rising;
        if rising.len() < most_ways(graph) {
            rising.push(way);
            self.arrivals.push(Arrival { scope, from, is_descending: false, form });
        }
    }

    /// Follows the event into each scope whose import may change it.
    pub fn find_all_forms(&mut self, graph: &Graph, event: &Event<'_>) {
        for &scope in &graph.mapping_imports {
            self.ways_into(graph, scope, event);
        }
        let mut next = 0;
        while next < self.forms.len().max(1) && !graph.contexts.is_empty() {
            self.with_form(next, event, |traversal, form| {
                for property in form.properties() {
                    traversal.evaluator.basis = Basis::Content;
                    let Property::Named(name, value) = property else { continue };
                    let stripping = graph.contexts.get(name).and_then(|values| values.get(value));
                    for &scope in stripping.into_iter().flatten() {
                        traversal.ways_into(graph, scope, event);
                    }
                }
            });
            next += 1;
        }
    }

    /// Whether a delivery policy may have a say in who gets the event.
    pub fn may_meet_chooser(&mut self, graph: &Graph, event: &Event<'_>) -> bool {
        graph.choosers.len() > CHOOSERS_TRIED
            || graph.choosers.iter().any(|scope| !self.ways_into(graph, *scope, event).is_empty())
    }

    /// The best way into any of `scopes`.
    pub fn best_way(
        &mut self,
        graph: &Graph,
        scopes: &[ScopeId],
        event: &Event<'_>,
    ) -> Option<WayId> {
        let firsts =
            scopes.iter().filter_map(|id| self.ways_into(graph, *id, event).first().copied());
        let mut ways: Ways = firsts.collect();
        self.sort(&mut ways);
        ways.first().copied()
    }

    /// Its depth is bounded, as the graph's is.
    fn ways_into(&mut self, graph: &Graph, scope: ScopeId, event: &Event<'_>) -> Ways {
        let mut ways = match self.visit(scope) {
            Visit { all: Some(known), .. } => return known.clone(),
            Visit { rising, .. } => rising.clone(),
        };
        let mut above = Ways::new();
        for &parent in &graph[scope].parents {
            above.extend(self.ways_into(graph, parent, event));
        }
        // What has come out of a scope does not come back into it.
        above.retain(|way| self.trail(*way).all(|earlier| earlier.scope != scope));
        self.sort(&mut above);
        let most = ways.len() + most_ways(graph);
        for way in above {
            let form = self.arrivals[way].form;
            let verdict = self.with_form(form, event, |it, outside| {
                it.evaluator.import(&graph[scope].scope, outside)
            });
            if let Some(form) = self.note_form(verdict, form, event) {
                ways.push(self.arrivals.len());
                self.arrivals.push(Arrival { scope, from: Some(way), is_descending: true, form });
            }
            // If no event differs by its way, what stops one stops all.
            if ways.len() == most || !graph.changes_events {
                break;
            }
        }
        self.sort(&mut ways);
        self.visit(scope).all.insert(ways).clone()
    }

    /// Each step of a way, from its end back to the publisher's scope.
    pub fn trail(&self, way: WayId) -> impl Iterator<Item = &Arrival> {
        std::iter::successors(Some(&self.arrivals[way]), |it| {
            it.from.map(|from| &self.arrivals[from])
        })
    }

    /// The shortest first, and then by the names of their scopes from the publisher's end.
    fn sort(&self, ways: &mut [WayId]) {
        ways.sort_by_cached_key(|way| {
            let mut scopes = Vec::from_iter(self.trail(*way).map(|step| step.scope));
            scopes.reverse();
            (scopes.len(), scopes)
        });
    }

    fn visit(&mut self, scope: ScopeId) -> &mut Visit {
        let visit = &mut self.visits[scope.index()];
        if visit.traversal != self.number {
            *visit = Visit { traversal: self.number, ..Visit::default() };
        }
        visit
    }

    /// Lends one form. While there are no others, `event` is the first.
    fn with_form<T>(
        &mut self,
        form: usize,
        event: &Event<'_>,
        work: impl FnOnce(&mut Self, &Event<'_>) -> T,
    ) -> T {
        match self.forms.get(form).cloned() {
            Some(form) => work(self, &form.view()),
            None => work(self, event),
        }
    }

    /// The form that a verdict leaves of the one at `before`.
    fn note_form(&mut self, verdict: Verdict, before: usize, event: &Event<'_>) -> Option<usize> {
        let new = match verdict {
            Verdict::Pass => return Some(before),
            Verdict::Replace(new) => new,
            Verdict::Drop => return None,
        };
        if self.forms.is_empty() {
            self.forms.push(event.share());
        }
        let mut likely = (0..self.forms.len()).rev().take(FORMS_COMPARED).chain([0]);
        likely.find(|position| self.forms[*position] == new).or_else(|| {
            self.forms.push(new);
            Some(self.forms.len() - 1)
        })
    }
}

fn most_ways(graph: &Graph) -> usize {
    if graph.changes_events { MAX_WAYS } else { 1 }
}
