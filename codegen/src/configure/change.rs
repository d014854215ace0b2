//! What a click or an entry on the page does to the text.

use anyhow::{Error, Result};
use brokersmith_model::{Feature, Model, Source, Standing, Value};
use serde_json::Value as Json;
use toml_edit::Array;

use crate::draft::Draft;

/// `text` with the change that `request` names, if it names one. `source` is of that text.
pub(super) fn apply(model: &Model, source: &Source, text: &str, request: &Json) -> Result<String> {
    let given = |member: &str| request[member].as_str();
    if ["feature", "setting", "optimize"].into_iter().all(|member| given(member).is_none()) {
        return Ok(text.to_owned());
    }
    let mut draft = Draft::parse(text)?;
    if let Some(name) = given("feature") {
        let feature = model.feature(name).map_err(Error::msg)?;
        switch(model, source, &mut draft, feature, request["on"] == true)?;
    }
    if let Some(name) = given("setting") {
        let entry = given("value").map(str::trim).filter(|it| !it.is_empty());
        draft.set(name, entry.map(|entry| value_of(model, name, entry)))?;
    }
    given("optimize").map_or(Ok(()), |goal| draft.set_optimize(goal))?;
    Ok(draft.with_comments_of(text))
}

fn switch(
    model: &Model,
    source: &Source,
    draft: &mut Draft,
    feature: &Feature,
    is_on: bool,
) -> Result<()> {
    let before = model.outlook(source);
    let is_sibling = |it: &Feature| it.dimension == feature.dimension && it.origin.is_none();
    let chosen =
        before.iter().filter(|(it, standing)| is_sibling(it) && *standing == Standing::Chosen);
    draft.switch(feature, is_on, &Vec::from_iter(chosen.map(|(it, _)| &*it.name)))?;

    // The settings of a feature that has gone would be errors.
    let after = model.outlook(&draft.source());
    let has = |standing: &Standing| matches!(standing, Standing::Chosen | Standing::Forced(_));
    for ((feature, before), (_, after)) in before.iter().zip(&after) {
        if has(before) && !has(after) {
            draft.forget_settings_of(feature)?;
        }
    }
    Ok(())
}

/// What does not fit its type goes in as text, where the checker says what is wrong with it.
fn value_of(model: &Model, name: &str, entry: &str) -> toml_edit::Value {
    let mut all =
        model.features().iter().flat_map(|it| &it.settings).chain(model.common_settings());
    let setting = all.find(|it| match it.around_name() {
        Some((before, after)) => name.starts_with(before) && name.rsplit('.').next() == Some(after),
        None => it.name == name,
    });
    match setting.map(|it| &it.default) {
        Some(Value::Switch(_) | Value::Count(_) | Value::Number(_)) => {
            entry.parse().unwrap_or_else(|_| entry.into())
        }
        Some(Value::Addresses(_) | Value::Texts(_)) if entry.contains(',') => {
            Array::from_iter(entry.split(',').map(str::trim)).into()
        }
        _ => entry.into(),
    }
}
