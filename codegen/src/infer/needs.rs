//! What the evidence asks of a product, and why.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow};
use brokersmith_model::{Feature, Level, Model};
use toml_edit::Value;

use crate::draft::{self, Draft};

/// A line of a file that is being carried over.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub file: String,
    pub line: usize,
    /// Without its value, which may be a secret.
    pub directive: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{:.60}` at {}:{}", self.directive, self.file, self.line)
    }
}

pub(super) struct Needs<'m> {
    pub model: &'m Model,
    /// The first reason that was found for each.
    pub features: BTreeMap<String, String>,
    /// A later value replaces an earlier one.
    pub settings: Vec<(String, Value)>,
    /// Settings that give way to those of the base.
    pub defaults: Vec<(&'static str, Value)>,
    /// The directives that could not be carried over, and why.
    pub not_carried: Vec<(Place, String)>,
    /// The listeners, bridges and bridged topics that the product lacks, and why.
    pub left_out: Vec<String>,
    /// What the product does otherwise than Mosquitto, and the setting that would change it.
    pub differences: Vec<(Option<&'static str>, String)>,
    /// What must be done before the broker starts.
    pub to_do: Vec<String>,
    /// What else the reader of the file should know.
    pub notes: Vec<String>,
    /// Whether `allow-anonymous` must go, should the base have it.
    pub forbids_anonymous: bool,
    /// Whether no address is left for `mqtt.listen`.
    pub lacks_listener: bool,
}

impl<'m> Needs<'m> {
    pub fn new(model: &'m Model) -> Self {
        let (features, settings, defaults, not_carried, left_out, notes) = Default::default();
        let (differences, to_do) = Default::default();
        let (forbids_anonymous, lacks_listener) = (false, false);
        Self {
            model,
            features,
            settings,
            defaults,
            not_carried,
            left_out,
            differences,
            to_do,
            notes,
            forbids_anonymous,
            lacks_listener,
        }
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains_key(feature)
    }

    pub fn feature(&mut self, name: &str, reason: impl Into<String>) {
        self.features.entry(name.to_owned()).or_insert_with(|| reason.into());
    }

    /// The feature that a setting comes with.
    pub fn feature_of(&self, setting: &str) -> Option<&'m Feature> {
        let prefix = &setting[..=setting.find('.')?];
        self.model.settings().find(|(it, _)| it.name.starts_with(prefix))?.1
    }

    /// Whether a setting takes a value. An error is the checker's reason why not.
    pub fn check(&self, setting: &str, value: &Value) -> Result<(), String> {
        self.check_together([(setting.to_owned(), value)])
    }

    /// The same, for settings that depend on each other.
    pub fn check_together<'v>(
        &self,
        settings: impl IntoIterator<Item = (String, &'v Value)>,
    ) -> Result<(), String> {
        let settings = Vec::from_iter(settings);
        let features = ["mqtt", "topic", "push"].map(|name| self.model.feature(name).ok());
        let mut features = Vec::from_iter(features.into_iter().flatten());
        for owner in settings.iter().filter_map(|(name, _)| self.feature_of(name)) {
            if features.iter().all(|it| it.name != owner.name) {
                features.push(owner);
            }
        }
        let trial = Draft::parse(&draft::of(self.model, "trial", &features));
        let mut trial = trial.map_err(|why| why.to_string())?;
        for (name, value) in settings {
            trial.set(&name, Some(value.clone())).map_err(|why| why.to_string())?;
        }

        let source = trial.source();
        let diagnostics = self.model.check(&source).diagnostics;
        let Some(error) = diagnostics.iter().find(|it| it.level() == Level::Error) else {
            return Ok(());
        };
        // The lines of a draft mean nothing to the user.
        let unnumbered = |part: &str| match part.split_once(": ") {
            Some((place, remark)) if place.starts_with("line ") => remark.to_owned(),
            _ => part.to_owned(),
        };
        Err(Vec::from_iter(error.message(&source).lines().map(unnumbered)).join(": "))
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

    /// Lists a directive as not carried over.
    pub fn omit(&mut self, place: &Place, why: impl Into<String>) {
        self.not_carried.push((place.clone(), why.into()));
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
            model.features().iter().filter(is_needed).any(|it| it.wiring.fills(role))
        };
        if self.has("space") && !fills(self, "language") {
            self.feature("sql", "`space` needs a language for the `where` of a read or a take");
        }
        if self.has("nats") {
            self.feature("topic", "it finds the subscribers of what NATS brings");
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
            let is_embedded = role == "transport" && fills(self, "in-process");
            if !fills(self, role) && !is_embedded {
                self.feature(feature, reason);
            }
        }
    }
}
