//! What the page is told of the model, and of a text.

use brokersmith_model::{Feature, Model, Optimize, Product, Setting, Source, Standing};
use serde_json::{Map, Value as Json, json};
use toml_edit::Value;

use super::change::List;
use super::places::Places;
use super::size::{Estimator, cost};
use crate::draft::{Draft, canonical};

/// How many of the dearest features are named.
const DEAREST: usize = 5;

pub(super) fn of_model(model: &Model) -> Json {
    let settings = |all: &[Setting]| Vec::from_iter(all.iter().map(of_setting));
    let feature = |it: &Feature| {
        let constraints = Vec::from_iter(model.constraints_on(it).map(ToString::to_string));
        json!({
            "name": it.name, "description": it.description, "cost": cost(&it.name),
            "constraints": constraints, "settings": settings(&it.settings), "fixed": it.origin.is_some(),
        })
    };
    let dimensions = Vec::from_iter(model.dimensions().iter().map(|it| {
        let features = Vec::from_iter(model.features_of(it).map(feature));
        json!({ "name": it.name, "description": it.description, "features": features })
    }));
    json!({ "dimensions": dimensions, "settings": settings(model.common_settings()) })
}

fn of_setting(setting: &Setting) -> Json {
    let is_switch = matches!(setting.default, brokersmith_model::Value::Switch(_));
    json!({
        "name": setting.name, "description": setting.description, "default": setting.default.to_string(),
        "accepts": setting.accepts(), "required": setting.is_required, "switch": is_switch, "choices": setting.choices,
    })
}

pub(super) fn of_text(model: &Model, estimator: &Estimator, source: &Source, text: &str) -> Json {
    let standings = Map::from_iter(model.outlook(source).into_iter().map(|(feature, standing)| {
        let (standing, reasons) = match standing {
            Standing::Chosen => ("chosen", Vec::new()),
            Standing::Forced(reasons) => ("forced", reasons),
            Standing::Excluded(reasons) => ("excluded", reasons),
            Standing::Free => ("free", Vec::new()),
        };
        (feature.name.clone(), json!({ "standing": standing, "reasons": reasons }))
    }));
    let (checked, places) = (model.check(source), Places::of(text));
    let diagnostics = Vec::from_iter(checked.diagnostics.iter().map(|it| {
        let (level, position) = (it.level().to_string(), it.position(source));
        json!({ "level": level, "line": position.0, "field": places.at(position), "message": it.message(source) })
    }));
    let draft = Draft::parse(text).ok();
    let settings =
        draft.iter().flat_map(Draft::settings).map(|(name, it)| (name, entry(it).into()));
    let document = text.parse().unwrap_or_default();
    json!({
        "text": text, "product": checked.product.as_ref().map(|it| of_product(it, estimator)), "is_toml": draft.is_some(),
        "features": standings, "settings": Map::from_iter(settings), "diagnostics": diagnostics,
        "rule": sections(&document, List::Rule), "scope": sections(&document, List::Scope),
    })
}

fn of_product(product: &Product, estimator: &Estimator) -> Json {
    // The features of the smallest product stand for the kernel.
    let can_be_saved = |(name, _): &(&str, u64)| cost(name) != Some(0);
    json!({
        "optimize": if product.optimize() == Optimize::Size { "size" } else { "speed" },
        "bytes": estimator.size_of(product),
        "dearest": Vec::from_iter(estimator.shares(product).into_iter().filter(can_be_saved).take(DEAREST)),
    })
}

/// The keys of each `[[rule]]`, or of each `[[scope]]`.
fn sections(document: &toml::Table, list: List) -> Vec<Json> {
    let all = document
        .iter()
        .filter(|(key, _)| canonical(key) == list.key())
        .filter_map(|(_, it)| it.as_array());
    let keys = |section: &toml::Table| {
        section.iter().map(|(key, it)| (canonical(key), json!(it))).collect()
    };
    all.flatten().filter_map(toml::Value::as_table).map(keys).collect()
}

/// A value as one would type it.
fn entry(value: &Value) -> String {
    match value {
        Value::String(text) => text.value().clone(),
        Value::Array(all) => Vec::from_iter(all.iter().map(entry)).join(", "),
        other => other.clone().decorated("", "").to_string(),
    }
}
