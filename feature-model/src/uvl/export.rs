//! Our own model, for other tools.

use std::fmt::Write;

use crate::model::{Constraint, FeatureId, Model};
use crate::model_file::Group;

const ROOT: &str = "Broker";

/// Those that no dimension's group says already.
fn cross_tree(model: &Model) -> impl Iterator<Item = &Constraint> {
    let is_of_group =
        |index: &usize| model.dimensions.iter().any(|it| it.constraints.contains(index));
    (0..model.constraints.len())
        .filter(move |it| !is_of_group(it))
        .map(|index| &model.constraints[index])
}

fn quoted(model: &Model, ids: &[FeatureId], separator: &str) -> String {
    Vec::from_iter(ids.iter().map(|&id| format!("\"{}\"", model.get(id).name))).join(separator)
}

/// The model as UVL, with one configuration for each valid selection of features.
pub fn export(model: &Model) -> String {
    let mut text = format!("namespace Brokersmith\n\nfeatures\n\t{ROOT} {{abstract true}}\n");
    for dimension in &model.dimensions {
        let (relation, group) = match dimension.group {
            Group::Any => ("mandatory", "optional"),
            Group::AtLeastOne => ("mandatory", "or"),
            Group::AtMostOne => ("optional", "alternative"),
        };
        _ = writeln!(
            text,
            "\t\t{relation}\n\t\t\t\"{}\" {{abstract true}}\n\t\t\t\t{group}",
            dimension.name
        );
        model.features_of(dimension).for_each(|it| _ = writeln!(text, "\t\t\t\t\t\"{}\"", it.name));
    }
    text.push_str("\nconstraints\n");
    for Constraint { when, any_of, reason, .. } in cross_tree(model) {
        _ = match (quoted(model, when, " & "), quoted(model, any_of, " | ")) {
            (all, any) if any.is_empty() => writeln!(text, "\t!({all}) // {reason}"),
            (all, any) => writeln!(text, "\t{all} => {any} // {reason}"),
        };
    }
    text
}

/// The model as a diagram for Graphviz. A green arrow requires, a dashed one is one of several
/// options, and a red line excludes.
pub fn diagram(model: &Model) -> String {
    let mut text = format!(
        "digraph model {{\n  rankdir=LR\n  node [shape=box, style=rounded, fontname=Helvetica]\n  {ROOT} [style=filled]\n"
    );
    for dimension in &model.dimensions {
        let (name, count) = match dimension.group {
            Group::Any => (&dimension.name, "any"),
            Group::AtLeastOne => (&dimension.name, "at least one"),
            Group::AtMostOne => (&dimension.name, "at most one"),
        };
        _ = writeln!(text, "  \"{name}\" [style=filled, label=\"{name}\\n{count}\"]");
        let members =
            quoted(model, &Vec::from_iter(model.features_of(dimension).map(|it| it.id)), " ");
        _ = writeln!(text, "  {ROOT} -> \"{name}\" -> {{{members}}} [arrowhead=none]");
    }
    for Constraint { when, any_of, reason, .. } in cross_tree(model) {
        let (ends, look) = match (quoted(model, when, " -> "), any_of.len()) {
            (ends, 0) => (ends, "color=firebrick, dir=none"),
            (from, options) => {
                let look =
                    if options == 1 { "color=seagreen" } else { "color=seagreen, style=dashed" };
                (format!("{from} -> {{{}}}", quoted(model, any_of, " ")), look)
            }
        };
        _ = writeln!(text, "  {ends} [{look}, constraint=false, tooltip={reason:?}]");
    }
    text + "}\n"
}
