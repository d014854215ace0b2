//! The feature model: dimensions, their features, and the constraints between features.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use crate::extension::{Loaded, Origin};
use crate::model_file::{self, Group, InvalidModel};
use crate::parsers::Parsers;
use crate::setting::Setting;
use crate::wording::{canonical, did_you_mean, listed, nearest, quoted};

/// A feature's place in the model, which is also the order in which features are composed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FeatureId(pub usize);

pub(crate) type Selection = BTreeSet<FeatureId>;

/// All the brokers that can be described.
pub struct Model {
    pub(crate) dimensions: Vec<Dimension>,
    pub(crate) features: Vec<Feature>,
    pub(crate) parts: Vec<Part>,
    pub(crate) common_settings: Vec<Setting>,
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) expectations: Vec<Expectation>,
    /// They settle a choice that a product file leaves open. To choose otherwise gives a warning.
    pub(crate) preferences: Vec<Constraint>,
    pub(crate) parsers: &'static dyn Parsers,
    /// The model file, which is read again to add what extensions export.
    pub(crate) text: String,
    pub(crate) loaded: Option<Loaded>,
}

/// A group of features that answer one question, and a key of a product file's `[features]`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Dimension {
    /// Its key in a product file.
    pub name: String,
    /// What it decides, as a sentence.
    pub description: String,
    /// Sentences on how many of its features a product has, and which it gets without asking.
    pub usage: Vec<String>,
    pub(crate) group: Group,
    /// The constraints that say so.
    pub(crate) constraints: Range<usize>,
    pub(crate) default: Vec<FeatureId>,
    pub(crate) fallback: Option<FeatureId>,
}

/// Something that a broker has or lacks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Feature {
    /// Its name in a product file.
    pub name: String,
    /// The name of its dimension.
    pub dimension: String,
    /// What it does, as a sentence.
    pub description: String,
    /// How the generator joins it to the others.
    pub wiring: Wiring,
    /// The traits of `client::has` that it gives a product's Rust client.
    pub client: Vec<String>,
    /// The names that it registers, by their kind.
    pub provides: BTreeMap<String, Vec<String>>,
    /// The settings that come with it.
    pub settings: Vec<Setting>,
    /// Where it comes from, unless it is built in.
    pub origin: Option<Origin>,
    pub(crate) id: FeatureId,
}

/// What the generator must know of a feature or a part. The head of the model file lists the roles.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wiring {
    /// What its value does.
    pub roles: Vec<String>,
    /// The features that it adds to, where a product has both.
    pub extends: Vec<String>,
    /// If it reloads at SIGHUP, the settings that then take effect.
    pub reloaded: Option<Vec<String>>,
    /// What the generator compiles for it.
    pub takes: Option<Definitions>,
}

impl Wiring {
    /// Whether it has this role.
    pub fn fills(&self, role: &str) -> bool {
        self.roles.iter().any(|own| own == role)
    }
}

/// What a product file or its extensions define, for a feature to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each is what its name says")]
pub enum Definitions {
    Rules,
    Scopes,
    EventTypes,
}

/// A value of the runtime that a product gets without naming it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Part {
    /// The name of its module.
    pub name: String,
    /// How the generator joins it to the features.
    pub wiring: Wiring,
    /// The feature that needs it, unless the product has a feature of its own name.
    pub(crate) needed_by: Option<String>,
}

/// A rule between features. It displays as a statement followed by its reason.
#[derive(Debug)]
pub struct Constraint {
    /// A product that has all of these…
    pub(crate) when: Vec<FeatureId>,
    /// …has one of these. If there are none, the features of `when` exclude one another.
    pub(crate) any_of: Vec<FeatureId>,
    pub(crate) statement: String,
    pub(crate) reason: String,
}

/// A constraint that a product may break, at the price of a warning.
pub(crate) struct Expectation {
    pub constraint: Constraint,
    /// It only asks that the feature be of some use, which a rule that uses it settles.
    pub unless_in_rule: bool,
}

impl Constraint {
    pub(crate) fn is_broken_by(&self, selection: &Selection) -> bool {
        self.when.iter().all(|id| selection.contains(id))
            && !self.any_of.iter().any(|id| selection.contains(id))
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = FeatureId> {
        self.when.iter().chain(&self.any_of).copied()
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.statement, self.reason)
    }
}

impl Model {
    /// The model of this version of Brokersmith.
    ///
    /// # Errors
    /// If `parsers` refuse a default or a bound that the model states.
    pub fn built_in(parsers: &'static dyn Parsers) -> Result<Self, InvalidModel> {
        model_file::read(include_str!("../model.toml"), parsers)
    }

    /// The dimensions, in order.
    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    /// All features, in the order in which they are composed.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// The features of one dimension.
    pub fn features_of(&self, dimension: &Dimension) -> impl Iterator<Item = &Feature> {
        self.features.iter().filter(|feature| feature.dimension == dimension.name)
    }

    /// The settings that every product has.
    pub fn common_settings(&self) -> &[Setting] {
        &self.common_settings
    }

    /// Finds a feature by its name, in any case.
    ///
    /// # Errors
    /// A message that suggests the nearest name.
    pub fn feature(&self, name: &str) -> Result<&Feature, String> {
        self.find(name).ok_or_else(|| {
            let help = match nearest(name, self.feature_names()) {
                Some(name) => did_you_mean(name),
                None => format!("the features are {}", listed(self.feature_names(), "and")),
            };
            format!("unknown feature {}; {help}", quoted(name))
        })
    }

    /// What selecting `feature` requires, excludes, prefers or expects.
    pub fn constraints_on(&self, feature: &Feature) -> impl Iterator<Item = &Constraint> {
        self.all_constraints().filter(|constraint| constraint.when.contains(&feature.id))
    }

    pub(crate) fn all_constraints(&self) -> impl Iterator<Item = &Constraint> {
        let expected = self.expectations.iter().map(|it| &it.constraint);
        self.constraints.iter().chain(&self.preferences).chain(expected)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Feature> {
        let name = canonical(name);
        self.features.iter().find(|feature| canonical(&feature.name) == name)
    }

    /// The features of the dimension `name`, or else those in the role `name`, or else the one
    /// that is called so.
    pub(crate) fn options(&self, name: &str) -> Vec<FeatureId> {
        let meanings: [fn(&Feature, &str) -> bool; 3] = [
            |feature, name| feature.dimension == name,
            |feature, name| feature.wiring.fills(name),
            |feature, name| feature.name == name,
        ];
        let members = |is_meant: fn(&Feature, &str) -> bool| -> Vec<_> {
            self.features.iter().filter(|it| is_meant(it, name)).map(|it| it.id).collect()
        };
        meanings.into_iter().map(members).find(|ids| !ids.is_empty()).unwrap_or_default()
    }

    pub(crate) fn feature_names(&self) -> impl Iterator<Item = &str> {
        self.features.iter().map(|feature| feature.name.as_str())
    }

    pub(crate) fn get(&self, id: FeatureId) -> &Feature {
        &self.features[id.0]
    }

    /// The names of `ids` as part of a sentence: "`a`, `b` or `c`".
    pub(crate) fn listed(&self, ids: &[FeatureId], conjunction: &str) -> String {
        listed(ids.iter().map(|&id| self.get(id).name.as_str()), conjunction)
    }

    /// The values of the runtime that a product can get without naming them.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Every setting, with the feature that it comes with.
    pub fn settings(&self) -> impl Iterator<Item = (&Setting, Option<&Feature>)> {
        let owned = self.features.iter().flat_map(|feature| {
            feature.settings.iter().map(move |setting| (setting, Some(feature)))
        });
        self.common_settings.iter().map(|setting| (setting, None)).chain(owned)
    }
}
