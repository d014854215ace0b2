//! A valid product: all that a generator needs, and the only thing that it accepts.

use std::collections::BTreeMap;

use crate::chain::{self, CHAINS};
use crate::model::{Definitions, Feature, FeatureId, Model, Part};
use crate::resolve::{Resolution, resolve};
use crate::rule::Rule;
use crate::scope::Scope;
use crate::setting::{Setting, Value};
use crate::source::Span;

/// The roles that carry events. Their features are services too, which is not the user's concern.
const CARRYING: [&str; 4] = ["transport", "core", "policy", "qos-handler"];

/// What the build of a broker favours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimize {
    /// The fastest broker.
    #[default]
    Speed,
    /// The smallest binary.
    Size,
}

/// A feature that the product has because a rule or a scope needs it.
#[derive(Debug)]
pub(crate) struct Need {
    pub feature: FeatureId,
    pub span: Span,
    pub reasons: Vec<String>,
}

/// A product file that has passed [`Model::check`].
pub struct Product<'m> {
    pub(crate) model: &'m Model,
    pub(crate) name: String,
    pub(crate) version: Option<String>,
    pub(crate) license: Option<String>,
    pub(crate) optimize: Optimize,
    /// The features that the file selects: by default, by name, or through a rule.
    pub(crate) wanted: Vec<FeatureId>,
    /// The features of the dimensions that it leaves out.
    pub(crate) defaults: Vec<FeatureId>,
    /// The features that only its rules and scopes ask for.
    pub(crate) needs: Vec<Need>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) resolution: Resolution<'m>,
    pub(crate) values: BTreeMap<&'m str, Value>,
    pub(crate) named: Vec<(String, &'m Setting, Value)>,
}

impl<'m> Product<'m> {
    /// Whether a product may have this name, which also names its binary and its service.
    ///
    /// # Errors
    /// A phrase that says what is wrong with it.
    pub fn check_name(name: &str) -> Result<(), &'static str> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(allowed) {
            Err("a name has ASCII letters, digits, `-` and `_`, and begins with a letter or digit")
        } else if name.len() > 64 {
            Err("a name has at most 64 characters")
        } else if ["build", "deps", "examples", "incremental"].contains(&&*name.to_lowercase()) {
            Err("Cargo keeps a folder of this name where the binary would go")
        } else {
            Ok(())
        }
    }

    /// The model that it was checked against.
    pub fn model(&self) -> &'m Model {
        self.model
    }

    /// Its name, which has passed [`Product::check_name`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The semantic version that its file states.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The licence that its file states, which has only the characters of an SPDX expression.
    pub fn license(&self) -> Option<&str> {
        self.license.as_deref()
    }

    /// What its build favours.
    pub fn optimize(&self) -> Optimize {
        self.optimize
    }

    /// Its features, those that were added included, in the order of the model.
    pub fn features(&self) -> impl Iterator<Item = &'m Feature> {
        self.resolution.selected.iter().map(|&id| self.model.get(id))
    }

    /// Its features that fill a role, in the order in which they run.
    pub fn in_role(&self, role: &str) -> Vec<&'m Feature> {
        // A file whose order has a cycle gives no product.
        chain::order(self.model, &self.resolution.selected, role).unwrap_or_default()
    }

    /// The parts that it needs.
    pub fn parts(&self) -> impl Iterator<Item = &'m Part> {
        let has = |name: &str| self.features().any(|it| it.name == name && it.origin.is_none());
        self.model.parts.iter().filter(move |part| match part.wiring.takes {
            Some(Definitions::Rules) => !self.rules().is_empty(),
            _ => part.needed_by.as_deref().is_some_and(has) && !has(&part.name),
        })
    }

    /// The roles in which order matters, each with its features.
    pub fn chains(&self) -> impl Iterator<Item = (&'static str, Vec<&'m Feature>)> {
        CHAINS.into_iter().map(|role| {
            let mut members = self.in_role(role);
            let carries = |it: &Feature| CARRYING.iter().any(|role| it.wiring.fills(role));
            members.retain(|it| role != "service" || it.origin.is_some() || !carries(it));
            (role, members)
        })
    }

    /// Its rules, in the order of the file.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Its scopes, in the order of the file.
    pub fn scopes(&self) -> &[Scope] {
        &self.scopes
    }

    /// Whether it has a feature.
    pub fn has(&self, feature: &Feature) -> bool {
        self.resolution.selected.contains(&feature.id)
    }

    /// Its settings in the order of the model, each with the default that is compiled in.
    pub fn settings(&self) -> impl Iterator<Item = (&'m Setting, &Value)> {
        let owned = self.features().flat_map(|feature| &feature.settings);
        let settings = self.model.common_settings.iter().chain(owned);
        settings.map(|setting| {
            (setting, self.values.get(setting.name.as_str()).unwrap_or(&setting.default))
        })
    }

    /// Whether the file gives a setting a value, even if that is the model's default.
    pub fn states(&self, setting: &Setting) -> bool {
        self.values.contains_key(setting.name.as_str())
    }

    /// What the file gives for settings with a `NAME`, each with that name, in the order of the file.
    pub fn named_settings(&self) -> impl Iterator<Item = (&str, &'m Setting, &Value)> {
        self.named.iter().map(|(name, setting, value)| (name.as_str(), *setting, value))
    }

    /// Why it has a feature, or what adding the feature would take: a sentence, then its reasons.
    pub fn explain(&self, feature: &Feature) -> (String, Vec<String>) {
        let Feature { name, dimension, id, .. } = feature;
        let (verdict, reasons) = if let Some(addition) = self.resolution.addition(*id) {
            ("is added".to_owned(), addition.reasons(self.model))
        } else if let Some(need) = self.needs.iter().find(|need| need.feature == *id) {
            ("is added".to_owned(), need.reasons.clone())
        } else if let Some(origin) = &feature.origin {
            (format!("is selected: the extension `{}` exports it", origin.extension), Vec::new())
        } else if self.defaults.contains(id) {
            (format!("is selected: the file leaves `{dimension}` at its default"), Vec::new())
        } else if self.wanted.contains(id) {
            ("is selected: the file names it".to_owned(), Vec::new())
        } else {
            self.explain_absence(feature)
        };
        (format!("`{name}` {verdict}."), reasons)
    }

    fn explain_absence(&self, feature: &Feature) -> (String, Vec<String>) {
        let model = self.model;
        let trial = resolve(model, &[&[feature.id], &self.wanted[..]].concat());
        if let Some(conflict) = trial.conflicts.first() {
            let mut others = conflict.features.clone();
            others.retain(|&id| id != feature.id);
            let verdict = match model.listed(&others, "and") {
                others if others.is_empty() => "cannot be selected".to_owned(),
                others => format!("is not selected, and conflicts with {others}"),
            };
            return (verdict, conflict.chain.iter().map(ToString::to_string).collect());
        }
        let additions = trial.additions.iter().filter(|new| !self.has(model.get(new.feature)));
        let additions = additions.map(|new| {
            let reasons = new.reasons(model).join("; ");
            format!("`{}` would come with it, since {reasons}", model.get(new.feature).name)
        });
        let choices = trial.choices.iter().map(|choice| choice.constraint.to_string());
        let verdict = format!("is not selected, and can be added to `{}`", feature.dimension);
        (verdict, additions.chain(choices).collect())
    }
}
