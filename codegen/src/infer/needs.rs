//! What the evidence asks of a product, and why.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use brokersmith_model::{Feature, Model};

/// A line of a file that is being carried over.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub file: String,
    pub line: usize,
    /// Without its value, which may be a secret.
    pub directive: String,
}

pub(super) struct Needs<'m> {
    pub model: &'m Model,
    /// The first reason that was found for each.
    pub features: BTreeMap<String, String>,
    pub settings: Vec<(String, toml_edit::Value, Place)>,
    /// What could not be carried over, and why.
    pub left_out: Vec<(Place, String)>,
    /// What else the reader of the file should know.
    pub notes: Vec<String>,
    /// Whether `allow-anonymous` must go, should the base have it.
    pub forbids_anonymous: bool,
}

impl<'m> Needs<'m> {
    pub fn new(model: &'m Model) -> Self {
        let (features, settings, left_out, notes) = Default::default();
        Self { model, features, settings, left_out, notes, forbids_anonymous: false }
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains_key(feature)
    }

    pub fn feature(&mut self, name: &str, reason: impl Into<String>) {
        self.features.entry(name.to_owned()).or_insert_with(|| reason.into());
    }

    /// Needs the feature that provides the operator, policy or other `kind` of thing `name`.
    pub fn provider(&mut self, kind: &str, name: &str, reason: impl Into<String>) -> Result<()> {
        let names = |feature: &'m Feature| feature.provides.get(kind).into_iter().flatten();
        let all = self.model.features();
        let provider = all.iter().find(|it| names(it).any(|it| it == name)).ok_or_else(|| {
            let known = Vec::from_iter(all.iter().flat_map(names).map(String::as_str)).join(", ");
            anyhow!("no feature has the {kind} `{:.100}`; there are {known}", name.escape_debug())
        })?;
        self.feature(&provider.name, reason);
        Ok(())
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Fills the dimensions that no product can leave empty, and drops a core that another covers.
    pub fn complete(&mut self) {
        let model = self.model;
        let fills = |needs: &Self, role: &str| {
            let is_needed = |it: &&Feature| needs.has(&it.name) && it.origin.is_none();
            model.features().iter().filter(is_needed).any(|it| it.roles.iter().any(|it| it == role))
        };
        if self.has("space") && !fills(self, "language") {
            self.feature("sql", "`space` needs a language for the `where` of a read or a take");
        }
        if fills(self, "language") || self.has("federation") || self.has("peers") {
            self.feature("content", "it routes by `where`, and by any topic filter");
            self.features.remove("topic");
        }
        for (role, feature, reason) in [
            ("transport", "mqtt", "clients need a way in"),
            ("core", "channel", "no subscription has a wildcard or a `where`"),
            ("policy", "push", "events need a way out"),
        ] {
            if !fills(self, role) {
                self.feature(feature, reason);
            }
        }
    }
}
