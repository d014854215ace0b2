//! Delivery policies: which of those who could get an event do.

use std::collections::BTreeMap;

use super::graph::{Graph, ScopeId};
use super::traversal::{Traversal, WayId};
use crate::plugin::Context;
use crate::plugin::derive::Destination;
use crate::types::event::Event;
use crate::types::ids::SessionId;

/// What a scope hands an event to: one of its members, or one of its subscopes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Constituent {
    Member(SessionId),
    Scope(ScopeId),
}

/// A scope with a policy, the form in which it has the event, and who is behind each constituent.
#[derive(Default)]
struct Choice {
    form: usize,
    receivers: BTreeMap<Constituent, Vec<usize>>,
}

/// Whether each of the `receivers` is left out by a policy on its way down.
pub(super) fn left_out(
    receivers: &[(SessionId, WayId)],
    (graph, traversal): (&Graph, &Traversal),
    event: &Event<'_>,
    cx: &Context<'_>,
) -> Vec<bool> {
    // By depth, since a scope chooses only among those whom the scopes above it have left.
    let mut choices: BTreeMap<(usize, ScopeId), Choice> = BTreeMap::new();
    for (position, &(session, way)) in receivers.iter().enumerate() {
        let mut constituent = Constituent::Member(session);
        for step in traversal.trail(way) {
            if graph[step.scope].scope.delivery.is_some() {
                let choice = choices.entry((graph[step.scope].depth, step.scope)).or_default();
                choice.form = step.form;
                choice.receivers.entry(constituent).or_default().push(position);
            }
            if !step.is_descending {
                break;
            }
            constituent = Constituent::Scope(step.scope);
        }
    }

    let mut is_out = vec![false; receivers.len()];
    for ((_, scope), Choice { form, receivers: mut behind }) in choices {
        behind.values_mut().for_each(|positions| positions.retain(|it| !is_out[*it]));
        let behind =
            Vec::from_iter(behind.into_iter().filter(|(_, positions)| !positions.is_empty()));
        let describe =
            |(position, (constituent, positions)): (usize, &(Constituent, Vec<usize>))| {
                let is_present =
                    positions.iter().any(|it| cx.session(receivers[*it].0).outlet().is_some());
                let (name, is_scope) = match *constituent {
                    Constituent::Member(id) => (cx.session(id).name(), false),
                    Constituent::Scope(id) => (graph[id].name(), true),
                };
                Destination { name, is_scope, is_present, position }
            };
        let mut destinations = Vec::from_iter(behind.iter().enumerate().map(describe));
        destinations.sort_by_key(|destination| destination.name);
        if let Some(policy) = graph[scope].scope.delivery.as_ref().filter(|_| !behind.is_empty()) {
            policy.borrow_mut().choose(
                &traversal.form(form, event).view(),
                &mut destinations,
                cx.now(),
            );
        }
        let mut is_chosen = vec![false; behind.len()];
        destinations.iter().for_each(|chosen| is_chosen[chosen.position] = true);
        for ((_, positions), _) in behind.iter().zip(is_chosen).filter(|(_, is_chosen)| !is_chosen)
        {
            positions.iter().for_each(|position| is_out[*position] = true);
        }
    }
    is_out
}
