//! Reads the model file, whose format the head of `model.toml` describes.

mod build;
mod shadowing;

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

pub(crate) use self::shadowing::Shadowing;
use crate::extension::Origin;
use crate::model::{Definitions, Model};
use crate::parsers::Parsers;
use crate::setting::SettingEntry;

/// A mistake in the model file.
#[derive(Debug)]
pub struct InvalidModel(String);

impl fmt::Display for InvalidModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the feature model is invalid: {}", self.0)
    }
}

impl std::error::Error for InvalidModel {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelFile {
    #[serde(default)]
    setting: Vec<SettingEntry>,
    #[serde(default)]
    part: Vec<PartEntry>,
    dimension: Vec<DimensionEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PartEntry {
    name: String,
    roles: Vec<String>,
    takes: Option<Definitions>,
    r#for: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DimensionEntry {
    name: String,
    description: String,
    #[serde(default)]
    group: Group,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    default: Vec<String>,
    fallback: Option<String>,
    feature: Vec<FeatureEntry>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Group {
    #[default]
    Any,
    AtLeastOne,
    AtMostOne,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct FeatureEntry {
    pub name: String,
    pub description: String,
    #[serde(default)]
    pub roles: Vec<String>,
    #[serde(default)]
    pub extends: Vec<String>,
    pub reloaded: Option<Vec<String>>,
    pub takes: Option<Definitions>,
    #[serde(default)]
    pub client: Vec<String>,
    #[serde(default)]
    pub provides: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub requires: Vec<One>,
    #[serde(default)]
    pub excludes: Vec<One>,
    #[serde(default)]
    pub prefers: Vec<One>,
    #[serde(default)]
    pub requires_any: Vec<AnyOf>,
    #[serde(default)]
    pub expects_any: Vec<Expected>,
    #[serde(default)]
    pub setting: Vec<SettingEntry>,
    #[serde(skip)]
    pub origin: Option<Origin>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct One {
    pub feature: String,
    pub reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AnyOf {
    of: Vec<String>,
    reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Expected {
    of: Vec<String>,
    reason: String,
    #[serde(default)]
    unless_in_rule: bool,
}

pub(crate) fn read(text: &str, parsers: &'static dyn Parsers) -> Result<Model, InvalidModel> {
    read_with(text, Vec::new(), None, parsers)
}

/// Reads the file as if each feature that is `exported` stood last in its dimension, and without
/// those that are shadowed.
pub(crate) fn read_with(
    text: &str,
    exported: Vec<FeatureEntry>,
    shadowing: Option<Shadowing<'_>>,
    parsers: &'static dyn Parsers,
) -> Result<Model, InvalidModel> {
    let mut file: ModelFile =
        toml::from_str(text).map_err(|error| InvalidModel(error.to_string()))?;
    for feature in exported {
        let home = feature.origin.as_ref().map(|origin| origin.kinds[0].dimension());
        let dimension = (file.dimension.iter_mut().find(|it| Some(it.name.as_str()) == home))
            .ok_or_else(|| InvalidModel(format!("it has no dimension for `{}`", feature.name)))?;
        dimension.feature.push(feature);
    }
    if let Some(shadowing) = shadowing {
        file.remove_shadowed(shadowing);
    }
    build::build(&file, text, parsers).map_err(InvalidModel)
}
