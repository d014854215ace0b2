//! What an extension says of one of its exports, and the feature that this amounts to.

use serde::Deserialize;

use super::{EventType, Extension, Origin};
use crate::model_file::{FeatureEntry, One};
use crate::setting::SettingEntry;

/// What an extension can export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each but `Event` is the plug-in trait of its name")]
pub enum Kind {
    Function,
    Operator,
    Policy,
    Command,
    InputFilter,
    OutputFilter,
    Service,
    Core,
    Language,
    Format,
    Transport,
    /// An event type.
    Event,
}

impl Kind {
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Function | Self::Operator => ("subscription", "operator"),
            Self::Language => ("subscription", "language"),
            Self::Policy => ("notification", "policy"),
            Self::Command => ("protocol", "command"),
            Self::InputFilter => ("protocol", "input-filter"),
            Self::OutputFilter => ("protocol", "output-filter"),
            Self::Service => ("protocol", "service"),
            Self::Core => ("routing", "core"),
            Self::Format => ("event", "format"),
            Self::Event => ("event", "event-type"),
            Self::Transport => ("transport", "edge"),
        }
    }

    /// What its name is registered as, if clients ask for it by name.
    fn provides(self) -> Option<&'static str> {
        match self {
            Self::Function => Some("function"),
            Self::Operator | Self::Language | Self::Policy | Self::Command => Some(self.place().1),
            _ => None,
        }
    }

    fn requires(self) -> Option<One> {
        let (feature, reason) = match self {
            Self::Function => ("content", "only that core routes by filters, which call functions"),
            Self::Operator => ("content", "it builds the operators of subscriptions"),
            Self::Language => {
                ("content", "only that core routes by the filters that a language gives")
            }
            Self::Event => ("typed", "it holds events to their types, and serves the schemas"),
            Self::Transport => ("embedded", "a transport reaches the broker as its clients do"),
            _ => return None,
        };
        Some(One { feature: feature.to_owned(), reason: reason.to_owned() })
    }
}

/// What an extension can export for scopes to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the plug-in trait of its name")]
pub enum Fitting {
    Mapping,
    DeliveryPolicy,
    PublishingPolicy,
}

/// The `kind` of an export.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "this version of Brokersmith knows no such kind of plug-in")]
pub(crate) enum Sort {
    Plain(Kind),
    Fitting(Fitting),
}

impl Sort {
    pub fn of(origin: &Origin) -> Self {
        origin.fitting.map_or(Self::Plain(origin.kind), Self::Fitting)
    }

    /// The dimension of such a feature, and the role that it fills.
    pub fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Plain(kind) => kind.place(),
            Self::Fitting(_) => ("protocol", "scope-plugin"),
        }
    }

    /// The kind whose reserved names it cannot have. A fitting is called as an operator is.
    pub fn named_like(self) -> Kind {
        if let Self::Plain(kind) = self { kind } else { Kind::Operator }
    }

    fn provides(self) -> Option<&'static str> {
        if let Self::Plain(kind) = self { kind.provides() } else { None }
    }

    pub fn requires(self) -> Option<One> {
        let Self::Plain(kind) = self else {
            return Some(One { feature: "scopes".into(), reason: "only a scope calls it".into() });
        };
        kind.requires()
    }
}

/// An argument that a plug-in takes.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its key, or what messages call it.
    pub name: String,
    /// Whether it is written `name: value`.
    pub has_key: bool,
}

/// An item of the JSON that a probe prints.
#[derive(Deserialize)]
pub(crate) struct Export {
    pub name: String,
    pub kind: Sort,
    pub r#type: String,
    description: Option<String>,
    #[serde(default)]
    parameters: Vec<Parameter>,
    #[serde(default)]
    settings: Vec<SettingEntry>,
    #[serde(default)]
    pub requires: Vec<One>,
    #[serde(default)]
    excludes: Vec<One>,
    #[serde(default)]
    before: Vec<String>,
    #[serde(default)]
    after: Vec<String>,
    #[serde(default)]
    pub ancestry: Vec<EventType>,
}

impl Export {
    pub fn is_event_type(&self) -> bool {
        matches!(self.kind, Sort::Plain(Kind::Event))
    }

    /// Its own name, and its settings'.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let settings = self.settings.iter().map(|it| format!("{}.{}", self.name, it.name));
        settings.chain([self.name.clone()])
    }

    pub fn into_feature(mut self, extension: &Extension, rank: usize) -> FeatureEntry {
        let Self { name, kind, .. } = self;
        for setting in &mut self.settings {
            setting.name = format!("{name}.{}", setting.name);
        }
        let is_new = |implied: &One| self.requires.iter().all(|it| it.feature != implied.feature);
        self.requires.extend(kind.requires().filter(is_new));
        let provides = kind.provides().map(|kind| (kind.to_owned(), vec![name.clone()]));
        FeatureEntry {
            description: self.description.unwrap_or_else(|| format!("The event type `{name}`.")),
            name,
            roles: vec![kind.place().1.to_owned()],
            provides: provides.into_iter().collect(),
            requires: self.requires,
            excludes: self.excludes,
            requires_any: Vec::new(),
            expects_any: Vec::new(),
            setting: self.settings,
            origin: Some(Origin {
                extension: extension.name.clone(),
                type_name: self.r#type,
                kind: if let Sort::Plain(kind) = kind { kind } else { Kind::Policy },
                fitting: if let Sort::Fitting(fitting) = kind { Some(fitting) } else { None },
                parameters: self.parameters,
                ancestry: self.ancestry,
                before: self.before,
                after: self.after,
                rank,
                span: extension.span.clone(),
            }),
        }
    }
}
