//! The order of the features that fill one role.

use crate::diagnostic::Diagnostic;
use crate::model::{Feature, Model, Selection};
use crate::wording::canonical;

/// The roles in which order matters, and can be declared.
pub(crate) const CHAINS: [&str; 6] =
    ["authenticator", "input-filter", "format", "core", "service", "output-filter"];

/// Services in these roles hold connections or sessions' scopes, and so must hear of an event first.
const LEADING: [&str; 3] = ["transport", "link", "boundaries"];

/// Built-in features in the order of the model, then the others as they are exported. One that
/// must precede an earlier one is moved up, to just ahead of it.
pub(crate) fn order<'m>(
    model: &'m Model,
    selected: &Selection,
    role: &str,
) -> Result<Vec<&'m Feature>, Diagnostic> {
    let features = selected.iter().map(|&id| model.get(id));
    let mut members: Vec<_> = features.filter(|it| it.wiring.fills(role)).collect();
    members.sort_by_key(|feature| {
        let leads = role == "service" && LEADING.iter().any(|role| feature.wiring.fills(role));
        (feature.origin.as_ref().map(|origin| origin.rank), !leads)
    });
    let mut sorting = Sorting { members: &members, placed: Vec::new(), waiting: Vec::new() };
    members.iter().try_for_each(|member| sorting.place(member))?;
    Ok(sorting.placed)
}

struct Sorting<'a, 'm> {
    members: &'a [&'m Feature],
    placed: Vec<&'m Feature>,
    /// Each of these waits for the next to be placed.
    waiting: Vec<&'m Feature>,
}

impl<'m> Sorting<'_, 'm> {
    fn place(&mut self, feature: &'m Feature) -> Result<(), Diagnostic> {
        if self.placed.iter().any(|placed| placed.id == feature.id) {
            return Ok(());
        }
        if let Some(start) = self.waiting.iter().position(|other| other.id == feature.id) {
            return Err(cycle(&self.waiting[start..]));
        }
        self.waiting.push(feature);
        for earlier in self.members.iter().filter(|other| precedes(self.members, other, feature)) {
            self.place(earlier)?;
        }
        self.placed.extend(self.waiting.pop());
        Ok(())
    }
}

fn precedes(members: &[&Feature], first: &Feature, second: &Feature) -> bool {
    let has = |names: &[String], feature: &Feature| {
        names.iter().any(|name| canonical(name) == canonical(&feature.name))
    };
    match (&first.origin, &second.origin) {
        (None, None) => {
            let position = |of: &Feature| members.iter().position(|it| it.id == of.id);
            position(first) < position(second)
        }
        (of_first, of_second) => {
            of_first.as_ref().is_some_and(|origin| has(&origin.before, second))
                || of_second.as_ref().is_some_and(|origin| has(&origin.after, first))
        }
    }
}

/// Each of `members` runs after the next, and the last after the first.
fn cycle(members: &[&Feature]) -> Diagnostic {
    let names = members.iter().chain(&members[..1]).rev().map(|it| format!("`{}`", it.name));
    let names = names.collect::<Vec<_>>().join(" before ");
    let mut diagnostic = Diagnostic::error(format!("`before` and `after` form a cycle: {names}"));
    for Feature { name, origin, .. } in members {
        let span = origin.as_ref().map(|origin| origin.span.clone());
        diagnostic = diagnostic.label(span, format!("`{name}` is exported here"));
    }
    let has_fixed_order = members.iter().filter(|it| it.origin.is_none()).count() > 1;
    diagnostic.notes(has_fixed_order.then_some("built-in features keep their order"))
}
