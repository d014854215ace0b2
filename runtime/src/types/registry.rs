//! What a product has, and which feature would add what it lacks.

use super::json_text;
use crate::types::keys::Keys;
use crate::types::refusal::{Cause, Refusal};

/// The commands that every product has.
const KERNEL_COMMANDS: &[&str] = &["describe", "subscription.check"];

/// The kinds of thing that features provide by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// What `dialect` names.
    Language,
    /// What `where` may call.
    Operator,
    /// What a filter may call.
    Function,
    /// What `notify` names.
    Policy,
    /// What follows `$cmd/`.
    Command,
    /// A [`Capability`].
    Capability,
}

impl Kind {
    /// Its key under `provides` in the feature model.
    pub(crate) const fn key(self) -> &'static str {
        match self {
            Self::Language => "language",
            Self::Operator => "operator",
            Self::Function => "function",
            Self::Policy => "policy",
            Self::Command => "command",
            Self::Capability => "capability",
        }
    }
}

/// Something that clients ask for by how they speak, and not by a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// `+` and `#` in topic filters.
    Wildcards,
    /// QoS 1 and 2.
    Acknowledgements,
    /// Sessions that outlive their connection.
    PersistentSessions,
    /// Events kept for later subscribers.
    RetainedMessages,
    /// `$share/`.
    SharedSubscriptions,
    /// `since`.
    History,
}

impl Capability {
    /// Its name in the feature model.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Wildcards => "wildcards",
            Self::Acknowledgements => "acknowledgements",
            Self::PersistentSessions => "persistent sessions",
            Self::RetainedMessages => "retained messages",
            Self::SharedSubscriptions => "shared subscriptions",
            Self::History => "history",
        }
    }
}

/// The names in a product. The generator writes it from the feature model.
#[derive(Clone, Copy, Debug)]
pub struct Registry {
    /// The product's name.
    pub product: &'static str,
    /// The version that its product file states, or nothing.
    pub product_version: &'static str,
    /// The version of Brokersmith that made it.
    pub version: &'static str,
    /// Its features.
    pub features: &'static [&'static str],
    /// What they provide.
    pub provided: &'static [(Kind, &'static str)],
    /// What the other features would provide. Each line is `FEATURE,KIND,NAME,NAME…`, which takes
    /// far less room in a binary than a table of pointers.
    pub absent: &'static str,
}

impl Registry {
    /// That of a product with no features.
    pub const EMPTY: Self = Self {
        product: "",
        product_version: "",
        version: "",
        features: &[],
        provided: &[],
        absent: "",
    };

    /// Whether a feature of the product provides `name`.
    pub fn provides(&self, kind: Kind, name: &str) -> bool {
        self.names(kind).any(|provided| provided == name)
    }

    /// Whether the product can do something.
    pub fn has(&self, capability: Capability) -> bool {
        self.provides(Kind::Capability, capability.name())
    }

    /// The names of one kind that the product has.
    pub fn names(&self, kind: Kind) -> impl Iterator<Item = &'static str> + use<> {
        let own = if kind == Kind::Command { KERNEL_COMMANDS } else { &[] };
        let provided = self.provided.iter().filter(move |(of, _)| *of == kind);
        own.iter().chain(provided.map(|(_, name)| name)).copied()
    }

    /// The language of a `where` that names none.
    pub fn default_dialect(&self) -> &'static str {
        let mut languages = self.names(Kind::Language);
        match (languages.next(), languages.next()) {
            (Some(only), None) => only,
            _ => Keys::DEFAULT_DIALECT,
        }
    }

    /// The refusal for a capability that the product lacks.
    pub fn lacks(&self, capability: Capability) -> Refusal {
        let name = capability.name();
        let advice = self.advice(Kind::Capability, name).unwrap_or_default();
        Refusal::new(Cause::Lacks(capability), format!("this broker has no {name}{advice}"))
    }

    /// The refusal for a name that the product lacks: it gives the feature to add, or else the
    /// names that there are.
    pub fn unknown(&self, kind: Kind, name: &str) -> Refusal {
        let noun = match kind {
            Kind::Language => "subscription language",
            Kind::Policy => "notification policy",
            other => other.key(),
        };
        let advice = self.advice(kind, name).unwrap_or_else(|| {
            let separators = std::iter::once("; it has ").chain(std::iter::repeat(", "));
            separators.zip(self.names(kind)).flat_map(|(lead, name)| [lead, name]).collect()
        });
        Refusal::new(Cause::Unavailable, format!("this broker has no {noun} `{name:.100}`{advice}"))
    }

    fn advice(&self, kind: Kind, name: &str) -> Option<String> {
        self.absent.split('\n').find_map(|line| {
            let mut words = line.split(',');
            let feature = words.next()?;
            (words.next()? == kind.key() && words.any(|it| it == name))
                .then(|| format!(": add the feature `{feature}` to its product file"))
        })
    }

    /// The reply to `describe`: a JSON object.
    pub fn describe(&self) -> String {
        let mut out = String::from(r#"{"name":"#);
        json_text::write_string(&mut out, self.product);
        out.push_str(r#","version":"#);
        json_text::write_string(&mut out, self.version);
        if !self.product_version.is_empty() {
            out.push_str(r#","product_version":"#);
            json_text::write_string(&mut out, self.product_version);
        }
        write_list(&mut out, "features", &mut self.features.iter().copied());
        for (key, kind) in [
            ("languages", Kind::Language),
            ("operators", Kind::Operator),
            ("functions", Kind::Function),
            ("policies", Kind::Policy),
            ("commands", Kind::Command),
        ] {
            write_list(&mut out, key, &mut self.names(kind));
        }
        out + "}"
    }
}

fn write_list(out: &mut String, key: &str, names: &mut dyn Iterator<Item = &str>) {
    out.extend([",\"", key, "\":["]);
    for (position, name) in names.enumerate() {
        out.push_str(if position == 0 { "" } else { "," });
        json_text::write_string(out, name);
    }
    out.push(']');
}
