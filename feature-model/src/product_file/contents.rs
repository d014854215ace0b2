//! What has been read of a product file.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Feature, FeatureId, Selection};
use crate::product::{Need, Optimize};
use crate::rule::Rule;
use crate::scope::Scope;
use crate::setting::{Setting, Value};
use crate::source::Span;

/// What could be read of a product file.
#[derive(Default)]
pub(crate) struct ProductFile<'m> {
    pub name: Option<String>,
    pub version: Option<String>,
    pub license: Option<String>,
    /// The dimensions that it gives, and where.
    pub dimensions: BTreeMap<&'m str, Span>,
    /// The features that it names, and where, in the order of the file.
    pub named: Vec<(FeatureId, Span)>,
    /// The features of the dimensions that it leaves out.
    pub defaults: Vec<FeatureId>,
    /// The dimensions in which a mistake may hide features that the file means to select.
    pub in_doubt: BTreeSet<&'m str>,
    pub settings: Vec<Assignment<'m>>,
    /// The built-in lists of addresses that it leaves empty, and where.
    pub empty_lists: Vec<(&'m Setting, Span)>,
    pub optimize: Optimize,
    pub rules: Vec<Rule>,
    pub exclusions: Vec<Exclusion>,
    pub scopes: Vec<Scope>,
    /// The features that only rules and scopes ask for.
    pub needs: Vec<Need>,
    /// The features that a rule or a scope uses, if the product has them.
    pub used_by_rules: Selection,
    /// Whether a mistake may hide that one of those uses a feature.
    pub rules_in_doubt: bool,
}

impl ProductFile<'_> {
    /// The features that it selects: by default, by name, or through a rule.
    pub fn wanted(&self) -> Vec<FeatureId> {
        let named = self.named.iter().map(|(id, _)| *id);
        let needed = self.needs.iter().map(|need| need.feature);
        self.defaults.iter().copied().chain(named).chain(needed).collect()
    }
}

/// A setting that the file gives.
pub(crate) struct Assignment<'m> {
    pub setting: &'m Setting,
    /// What the file has for the `NAME` in the setting's name, if that has one.
    pub instance: Option<String>,
    pub owner: Option<&'m Feature>,
    pub key: Span,
    /// Where its value stands.
    pub place: Span,
    /// `None` after an error.
    pub value: Option<Value>,
}

impl Assignment<'_> {
    /// The setting's name, with the instance in place of `NAME`.
    pub fn whole_name(&self) -> String {
        self.setting.name.replace("NAME", self.instance.as_deref().unwrap_or_default())
    }
}

/// A feature that a product with this rule must not have.
pub(crate) struct Exclusion {
    pub rule: usize,
    pub place: Option<Span>,
    pub feature: &'static str,
    pub reason: &'static str,
}
