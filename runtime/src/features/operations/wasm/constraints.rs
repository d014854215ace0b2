//! What the feature model would check of these plug-ins, had they been compiled in.

use std::rc::Rc;

use super::instance::one_line;
use super::manifest::{Constraint, Declared, Kind};
use super::plugin::Plugin;
use crate::types::registry::{self, Registry};

/// Whether the product has a feature, a function or an operator of this name.
pub(super) fn is_compiled_in(name: &str, registry: &Registry) -> bool {
    let kinds = [registry::Kind::Function, registry::Kind::Operator];
    registry.features.contains(&name) || kinds.iter().any(|kind| registry.provides(*kind, name))
}

/// Says why these cannot run together in the product, or else puts them in order.
pub(super) fn check(all: Vec<Rc<Plugin>>, registry: &Registry) -> Result<Vec<Rc<Plugin>>, String> {
    let has =
        |name: &str| registry.features.contains(&name) || all.iter().any(|it| it.name == name);
    for (position, plugin) in all.iter().enumerate() {
        let Declared { name, requires, excludes, .. } = &plugin.declared;
        let broken = |verb, Constraint { feature, reason }: &Constraint, state| {
            let (feature, reason) = (one_line(feature), one_line(reason));
            Err(format!("`{name}` {verb} `{feature}`, which this broker {state}: {reason}"))
        };
        if is_compiled_in(name, registry) {
            return Err(format!("this broker has `{name}` compiled in"));
        } else if all[..position].iter().any(|it| it.name == name) {
            return Err(format!("two plug-ins would be called `{name}`"));
        } else if let Some(unmet) = requires.iter().find(|it| !has(&it.feature)) {
            return broken("requires", unmet, "would lack");
        } else if let Some(unmet) = excludes.iter().find(|it| has(&it.feature)) {
            return broken("excludes", unmet, "would have");
        } else if (plugin.declared.is_called() || plugin.declared.is(Kind::Format))
            && !has("content")
        {
            return Err(format!(
                "`{name}` requires `content`, which this broker lacks: it is for filters"
            ));
        }
        check_place(&plugin.declared, registry)?;
    }
    in_order(all)
}

/// Loaded plug-ins run where the feature `wasm` stands in each chain.
fn check_place(plugin: &Declared, registry: &Registry) -> Result<(), String> {
    let own = registry.features.iter().position(|it| *it == "wasm").unwrap_or_default();
    let (earlier, later) = registry.features.split_at(own);
    for (word, wishes, others) in
        [("before", &plugin.before, earlier), ("after", &plugin.after, later)]
    {
        if let Some(other) = wishes.iter().find(|it| others.contains(&it.as_str())) {
            return Err(format!(
                "`{}` must run {word} `{other}`, but loaded plug-ins run after the built-in features \
                 and before those of extensions",
                plugin.name
            ));
        }
    }
    Ok(())
}

/// Keeps their order as far as `before` and `after` allow.
fn in_order(mut left: Vec<Rc<Plugin>>) -> Result<Vec<Rc<Plugin>>, String> {
    let leads = |first: &Declared, second: &Declared| {
        first.before.contains(&second.name) || second.after.contains(&first.name)
    };
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let is_free =
            |it: &Rc<Plugin>| !left.iter().any(|other| leads(&other.declared, &it.declared));
        let next = left.iter().position(is_free).ok_or_else(|| {
            let names = Vec::from_iter(left.iter().map(|it| it.name)).join("`, `");
            format!("no order of `{names}` meets their `before` and `after`")
        })?;
        ordered.push(left.remove(next));
    }
    Ok(ordered)
}
