//! What an extension says of one of its exports, and the feature that this amounts to.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{EventType, Extension, Origin};
use crate::model_file::{FeatureEntry, One};
use crate::setting::SettingEntry;

/// What an extension can export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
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
    Authenticator,
    Authorizer,
    Limiter,
    Sink,
    Transport,
    Mapping,
    DeliveryPolicy,
    PublishingPolicy,
    /// An event type.
    Event,
}

impl Kind {
    /// Whether it is for scopes to call.
    pub fn is_for_scopes(self) -> bool {
        matches!(self, Self::Mapping | Self::DeliveryPolicy | Self::PublishingPolicy)
    }

    pub(crate) fn dimension(self) -> &'static str {
        self.place().0
    }

    /// The roles that such a feature fills, the main one first.
    pub(super) fn roles(self) -> &'static [&'static str] {
        self.place().1
    }

    /// Its dimension and its roles.
    fn place(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Function | Self::Operator => ("subscription", &["operator"]),
            Self::Language => ("subscription", &["language"]),
            Self::Policy => ("notification", &["policy", "service"]),
            Self::Command => ("protocol", &["command"]),
            Self::InputFilter => ("protocol", &["input-filter"]),
            Self::OutputFilter => ("protocol", &["output-filter"]),
            Self::Service => ("protocol", &["service"]),
            Self::Sink => ("protocol", &["link", "service", "driver"]),
            Self::Mapping | Self::DeliveryPolicy | Self::PublishingPolicy => {
                ("protocol", &["scope-plugin"])
            }
            Self::Authenticator => ("security", &["authenticator"]),
            Self::Authorizer => ("security", &["authorizer"]),
            Self::Limiter => ("security", &["limiter"]),
            Self::Core => ("routing", &["core"]),
            Self::Format => ("event", &["format"]),
            Self::Event => ("event", &["event-type"]),
            Self::Transport => ("transport", &["driver"]),
        }
    }

    /// What its name is registered as, if clients ask for it by name.
    fn provides(self) -> Option<&'static str> {
        match self {
            Self::Function => Some("function"),
            Self::Operator | Self::Language | Self::Policy | Self::Command => Some(self.roles()[0]),
            _ => None,
        }
    }

    /// Features, each with the reason.
    pub(super) fn requires(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Function => {
                &[("content", "only that core routes by filters, which call functions")]
            }
            Self::Operator => &[("content", "it builds the operators of subscriptions")],
            Self::Language => {
                &[("content", "only that core routes by the filters that a language gives")]
            }
            Self::Event => &[("typed", "it holds events to their types, and serves the schemas")],
            Self::Transport => &[(IN_PROCESS, "a transport reaches the broker as its clients do")],
            Self::Sink => &[
                ("sessions", "a sink's queue is a persistent session"),
                ("qos", "an event stays in that queue until the sink is done with it"),
                ("push", "events go to a sink as they come"),
            ],
            _ if self.is_for_scopes() => &[("scopes", "only a scope calls it")],
            _ => &[],
        }
    }

    fn excludes(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Sink => {
                &[("nats", "the brokers of a cluster would take its queue from one another")]
            }
            _ => &[],
        }
    }

    fn prefers(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Sink => &[("disk", "events that it has not written yet must outlast a restart")],
            _ => &[],
        }
    }
}

/// The feature through which a transport plug-in's clients come.
const IN_PROCESS: &str = "embedded";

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
    /// It has at least one.
    #[serde(deserialize_with = "some_kinds")]
    pub kinds: Vec<Kind>,
    /// If it reloads, the settings that then take effect.
    reloaded: Option<Vec<String>>,
    #[serde(default)]
    stops: bool,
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

fn some_kinds<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Vec<Kind>, D::Error> {
    let kinds = Vec::deserialize(json).ok().filter(|kinds| !kinds.is_empty());
    let unknown = "this version of Brokersmith knows no such kind of plug-in";
    kinds.ok_or_else(|| serde::de::Error::custom(unknown))
}

/// Adds the constraints that are `implied`, but for those on a feature that is named already.
fn imply<'a>(own: &mut Vec<One>, implied: impl Iterator<Item = &'a (&'a str, &'a str)>) {
    for &(feature, reason) in implied {
        if own.iter().all(|it| it.feature != feature) {
            own.push(One { feature: feature.to_owned(), reason: reason.to_owned() });
        }
    }
}

impl Export {
    /// The kind whose reserved names it cannot have. A scope calls its plug-ins as operators.
    pub fn named_like(&self) -> Kind {
        if self.kinds[0].is_for_scopes() { Kind::Operator } else { self.kinds[0] }
    }

    pub fn is_event_type(&self) -> bool {
        self.kinds == [Kind::Event]
    }

    /// Its own name, and its settings'.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let settings = self.settings.iter().map(|it| format!("{}.{}", self.name, it.name));
        settings.chain([self.name.clone()])
    }

    pub fn into_feature(mut self, extension: &Extension, rank: usize) -> FeatureEntry {
        let Self { name, kinds, .. } = self;
        for setting in &mut self.settings {
            setting.name = format!("{name}.{}", setting.name);
        }
        imply(&mut self.requires, kinds.iter().flat_map(|kind| kind.requires()));
        imply(&mut self.excludes, kinds.iter().flat_map(|kind| kind.excludes()));
        let mut prefers = Vec::new();
        imply(&mut prefers, kinds.iter().flat_map(|kind| kind.prefers()));
        let provides = kinds.iter().filter_map(|kind| kind.provides());
        let provides = provides.map(|kind| (kind.to_owned(), vec![name.clone()])).collect();
        let roles = kinds.iter().flat_map(|kind| kind.roles()).copied();
        let roles = BTreeSet::from_iter(roles.chain(self.stops.then_some("stop")));
        let ability = |kind: &Kind| match kind {
            Kind::Language => Some("languages".to_owned()),
            Kind::Policy => Some("policies".to_owned()),
            _ => None,
        };
        let in_full = |own: Vec<_>| own.iter().map(|it| format!("{name}.{it}")).collect();
        let reloaded = self.reloaded.map(in_full);
        FeatureEntry {
            description: self.description.unwrap_or_else(|| format!("The event type `{name}`.")),
            name,
            roles: roles.into_iter().map(String::from).collect(),
            extends: Vec::from_iter(
                kinds.contains(&Kind::Transport).then(|| IN_PROCESS.to_owned()),
            ),
            reloaded,
            takes: None,
            client: kinds.iter().filter_map(ability).collect(),
            provides,
            requires: self.requires,
            excludes: self.excludes,
            prefers,
            requires_any: Vec::new(),
            expects_any: Vec::new(),
            setting: self.settings,
            origin: Some(Origin {
                extension: extension.name.clone(),
                type_name: self.r#type,
                kinds,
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
