//! What a click or an entry on the page does to the text.

use anyhow::{Context, Error, Result, bail};
use brokersmith_model::{Feature, Model, Standing, Value};
use serde::Deserialize;
use serde_json::Value as Json;
use toml_edit::{Array, InlineTable, Table};

use crate::draft::{Draft, is_setting_of};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Change {
    /// A feature that comes back takes its settings from the text that it was `earlier` taken out of.
    Feature {
        name: String,
        on: bool,
        earlier: Option<String>,
    },
    /// An empty `value` takes it out.
    Setting {
        name: String,
        value: String,
    },
    /// Takes out all the settings of one bridge, listener or sink, such as `bridge.hub`.
    RemoveNamed(String),
    Optimize(String),
    Add(List),
    Remove {
        list: List,
        index: usize,
    },
    /// `null` takes it out.
    Key {
        list: List,
        index: usize,
        key: String,
        value: Json,
    },
}

/// The sections that a product file has any number of.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum List {
    Rule,
    Scope,
}

impl List {
    pub fn key(self) -> &'static str {
        match self {
            Self::Rule => "rule",
            Self::Scope => "scope",
        }
    }
}

const GONE: &str = "the text no longer has that section";

impl Change {
    pub fn apply(self, model: &Model, text: &str) -> Result<String> {
        let mut draft = Draft::parse(text)?;
        match self {
            Self::Feature { name, on, earlier } => {
                let earlier = earlier.and_then(|it| Draft::parse(&it).ok());
                switch(
                    model,
                    &mut draft,
                    model.feature(&name).map_err(Error::msg)?,
                    on,
                    earlier.as_ref(),
                )?;
            }
            Self::Setting { name, value } => {
                let entry = Some(value.trim()).filter(|it| !it.is_empty());
                draft.set(&name, entry.map(|entry| value_of(model, &name, entry)))?;
            }
            Self::RemoveNamed(group) => {
                let own = draft
                    .settings()
                    .into_iter()
                    .map(|(name, _)| name)
                    .filter(|it| it.starts_with(&format!("{group}.")));
                Vec::from_iter(own.chain([group.clone()]))
                    .iter()
                    .try_for_each(|name| draft.set(name, None))?;
            }
            Self::Optimize(goal) => draft.set_optimize(&goal)?,
            Self::Add(list) => draft.sections(list.key())?.push(Table::new()),
            Self::Remove { list, index } => {
                let all = draft.sections(list.key())?;
                all.get(index).context(GONE)?;
                all.remove(index);
            }
            Self::Key { list, index, key, value } => {
                let section = draft.sections(list.key())?.get_mut(index).context(GONE)?;
                let value = Some(&value).filter(|it| !it.is_null()).map(toml_of).transpose()?;
                crate::draft::set_key(section, &key, value);
            }
        }
        Ok(draft.with_comments_of(text))
    }
}

fn switch(
    model: &Model,
    draft: &mut Draft,
    feature: &Feature,
    is_on: bool,
    earlier: Option<&Draft>,
) -> Result<()> {
    let before = model.outlook(&draft.source());
    let is_sibling = |it: &Feature| it.dimension == feature.dimension && it.origin.is_none();
    let chosen =
        before.iter().filter(|(it, standing)| is_sibling(it) && *standing == Standing::Chosen);
    draft.switch(feature, is_on, &Vec::from_iter(chosen.map(|(it, _)| &*it.name)))?;

    let (after, settings) =
        (model.outlook(&draft.source()), earlier.map(Draft::settings).unwrap_or_default());
    let has = |standing: &Standing| matches!(standing, Standing::Chosen | Standing::Forced(_));
    for ((feature, before), (_, after)) in before.iter().zip(&after) {
        match (has(before), has(after)) {
            // The settings of a feature that has gone would be errors.
            (true, false) => draft.forget_settings_of(feature)?,
            (false, true) => {
                for (name, value) in
                    settings.iter().filter(|(name, _)| is_setting_of(feature, name))
                {
                    draft.set(name, Some((*value).clone().decorated(" ", "")))?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// What does not fit its type goes in as text, where the checker says what is wrong with it.
fn value_of(model: &Model, name: &str, entry: &str) -> toml_edit::Value {
    let setting = model.settings().map(|(it, _)| it).find(|it| match it.around_name() {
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

fn toml_of(value: &Json) -> Result<toml_edit::Value> {
    Ok(match value {
        Json::Bool(it) => (*it).into(),
        Json::Number(it) => it.as_i64().context("expected a whole number")?.into(),
        Json::String(it) => it.into(),
        Json::Array(all) => all.iter().map(toml_of).collect::<Result<Array>>()?.into(),
        Json::Object(all) => all
            .iter()
            .map(|(key, it)| Ok((key, toml_of(it)?)))
            .collect::<Result<InlineTable>>()?
            .into(),
        Json::Null => bail!("TOML has no null"),
    })
}
