//! What the page is told of the model, and of a text.

use brokersmith_model::{Feature, Model, Optimize, Setting, Source, Standing};
use serde_json::{Map, Value as Json, json};
use toml_edit::Value;

use crate::draft::Draft;

/// As `brokersmith model costs` prints them.
const COSTS: &str = include_str!("costs.tsv");

/// The bytes that a feature adds to the smallest product, or for `*`, those of that product.
fn cost(name: &str) -> Option<u64> {
    COSTS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t')?.parse().ok())
}

pub(super) fn of_model(model: &Model) -> Json {
    let settings = |all: &[Setting]| {
        Vec::from_iter(all.iter().map(|it| {
            let (default, accepts) = (it.default.to_string(), it.accepts());
            json!({ "name": it.name, "description": it.description, "default": default, "accepts": accepts })
        }))
    };
    let feature = |it: &Feature| {
        let constraints = Vec::from_iter(model.constraints_on(it).map(ToString::to_string));
        json!({
            "name": it.name, "description": it.description, "cost": cost(&it.name),
            "constraints": constraints, "settings": settings(&it.settings), "fixed": it.origin.is_some(),
        })
    };
    let dimensions = Vec::from_iter(model.dimensions().iter().map(|it| {
        let features = Vec::from_iter(model.features_of(it).map(feature));
        json!({ "name": it.name, "description": it.description, "usage": it.usage, "features": features })
    }));
    json!({ "dimensions": dimensions, "settings": settings(model.common_settings()), "base": cost("*") })
}

pub(super) fn of_text(model: &Model, source: &Source, text: &str) -> Json {
    let standings = Map::from_iter(model.outlook(source).into_iter().map(|(feature, standing)| {
        let (standing, reasons) = match standing {
            Standing::Chosen => ("chosen", Vec::new()),
            Standing::Forced(reasons) => ("forced", reasons),
            Standing::Excluded(reasons) => ("excluded", reasons),
            Standing::Free => ("free", Vec::new()),
        };
        (feature.name.clone(), json!({ "standing": standing, "reasons": reasons }))
    }));
    let checked = model.check(source);
    let diagnostics = Vec::from_iter(checked.diagnostics.iter().map(|it| {
        let (level, (line, _)) = (it.level().to_string(), it.position(source));
        json!({ "level": level, "line": line, "message": it.message(source) })
    }));
    let draft = Draft::parse(text).ok();
    let settings =
        draft.iter().flat_map(Draft::settings).map(|(name, it)| (name, entry(it).into()));
    let optimize = checked
        .product
        .as_ref()
        .map(|it| if it.optimize() == Optimize::Size { "size" } else { "speed" });
    json!({
        "text": text, "valid": checked.product.is_some(), "optimize": optimize, "features": standings,
        "settings": Map::from_iter(settings), "diagnostics": diagnostics,
    })
}

/// A value as one would type it.
fn entry(value: &Value) -> String {
    match value {
        Value::String(text) => text.value().clone(),
        Value::Array(all) => Vec::from_iter(all.iter().map(entry)).join(", "),
        other => other.clone().decorated("", "").to_string(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_feature_has_been_measured() {
        let model = crate::parsers::model().unwrap();
        let names = model.features().iter().map(|it| &*it.name).chain(["*"]);
        let lacking = Vec::from_iter(names.filter(|name| super::cost(name).is_none()));
        assert!(
            lacking.is_empty(),
            "add the lines of `brokersmith model costs {}`",
            lacking.join(" ")
        );
    }
}
