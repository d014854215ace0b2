//! Settings, and their typed values.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;

use crate::parsers::Parsers;
use crate::wording::{canonical, listed};

/// The value of a setting.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// On or off.
    Switch(bool),
    /// A number of things.
    Count(u64),
    /// A finite real.
    Number(f64),
    /// Any text.
    Text(String),
    /// Any number of texts.
    Texts(Vec<String>),
    /// A number of bytes.
    Size(u64),
    /// A span of time.
    Duration(Duration),
    /// One of the setting's choices.
    Choice(String),
    /// Listeners, as [`Parsers::address`] spells them.
    Addresses(Vec<String>),
    /// None, as a plug-in's setting without a default has.
    Unset,
}

/// Why a plug-in's listener cannot be a `tls://` one.
pub(crate) const PLAIN_ONLY: &str = "expected a plain address: `tls` serves no plug-in's listener";

impl Value {
    pub(crate) fn needs_tls(&self) -> bool {
        matches!(self, Self::Addresses(all) if all.iter().any(|it| it.starts_with("tls://")))
    }

    /// The number that a setting's range applies to.
    fn magnitude(&self) -> Option<u64> {
        match self {
            Self::Count(number) | Self::Size(number) => Some(*number),
            Self::Duration(time) => Some(u64::try_from(time.as_millis()).unwrap_or(u64::MAX)),
            Self::Switch(_)
            | Self::Number(_)
            | Self::Text(_)
            | Self::Texts(_)
            | Self::Choice(_)
            | Self::Addresses(_)
            | Self::Unset => None,
        }
    }
}

/// Shows the value as one would write it in a flag, in the largest unit that is exact.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SIZES: &[(u64, &str)] = &[(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
        const TIMES: &[(u64, &str)] =
            &[(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let (units, smallest) = match self {
            Self::Switch(on) => return on.fmt(f),
            Self::Count(count) => return count.fmt(f),
            Self::Number(number) => return number.fmt(f),
            Self::Text(text) | Self::Choice(text) => return text.fmt(f),
            Self::Texts(all) | Self::Addresses(all) => return all.join(",").fmt(f),
            Self::Unset => return Ok(()),
            Self::Size(_) => (SIZES, ""),
            Self::Duration(_) => (TIMES, "ms"),
        };
        let number = self.magnitude().unwrap_or_default();
        let exact = units.iter().find(|(scale, _)| number > 0 && number.is_multiple_of(*scale));
        let (scale, unit) = exact.copied().unwrap_or((1, smallest));
        write!(f, "{}{unit}", number / scale)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Type {
    Switch,
    Count,
    Number,
    Text,
    Texts,
    Size,
    Duration,
    Choice,
    Addresses,
    Path,
    Secret,
}

/// What a text setting holds, where the generator must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Holds {
    /// The web pages that may use a listener.
    Origins,
    /// The folder in which the broker keeps its state.
    State,
    /// The file of its users.
    Passwords,
}

/// A setting as the model file states it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SettingEntry {
    pub name: String,
    description: String,
    r#type: Type,
    default: Option<String>,
    #[serde(default)]
    required: bool,
    holds: Option<Holds>,
    min: Option<String>,
    max: Option<String>,
    #[serde(default)]
    choices: Vec<String>,
    r#enum: Option<String>,
    #[serde(skip)]
    pub is_exported: bool,
}

/// Something that a product file, a flag or a variable can set.
#[derive(Debug)]
#[non_exhaustive]
pub struct Setting {
    /// Its key in a product file, and its flag: `mqtt.listen`.
    pub name: String,
    /// What it means, in a sentence or two.
    pub description: String,
    /// Its value in a product that does not set it.
    pub default: Value,
    /// Whether the broker does not start while it is [unset](Value::Unset).
    pub is_required: bool,
    /// What it holds, where that matters to the generator.
    pub holds: Option<Holds>,
    pub(crate) r#type: Type,
    /// The words that a choice can be.
    pub choices: Vec<String>,
    /// What the runtime's enum of them is named after, if not after the setting's key.
    pub r#enum: Option<String>,
    /// Whether it is a plug-in's. The syntax of a built-in setting of its name then does not apply.
    pub(crate) is_exported: bool,
    min: Option<Value>,
    max: Option<Value>,
}

impl Setting {
    pub(crate) fn new(entry: &SettingEntry, parsers: &dyn Parsers) -> Result<Self, String> {
        let in_context = |error| format!("the setting `{}`: {error}", entry.name);
        let parse = |text: &String| parse(entry.r#type, &entry.choices, text, parsers);
        let setting = Self {
            name: entry.name.clone(),
            description: entry.description.clone(),
            default: entry.default.as_ref().map_or(Ok(Value::Unset), parse).map_err(in_context)?,
            is_required: entry.required,
            holds: entry.holds,
            r#type: entry.r#type,
            choices: entry.choices.clone(),
            r#enum: entry.r#enum.clone(),
            is_exported: entry.is_exported,
            min: entry.min.as_ref().map(parse).transpose().map_err(in_context)?,
            max: entry.max.as_ref().map(parse).transpose().map_err(in_context)?,
        };
        let default =
            entry.default.as_ref().filter(|text| !text.is_empty() || entry.r#type != Type::Secret);
        if let Some(text) = default
            && setting.read(text, parsers).map_err(in_context)?.needs_tls()
        {
            return Err(in_context(PLAIN_ONLY.to_owned()));
        }
        Ok(setting)
    }

    /// What stands before and after the `NAME` in `bridge.NAME.address`, if it is a setting that is
    /// given once for each of several things.
    pub fn around_name(&self) -> Option<(&str, &str)> {
        self.name.split_once(".NAME.")
    }

    /// The counts, bytes or milliseconds that it accepts.
    pub fn range(&self) -> RangeInclusive<u64> {
        let bound = |bound: &Option<Value>| bound.as_ref().and_then(Value::magnitude);
        bound(&self.min).unwrap_or(0)..=bound(&self.max).unwrap_or(u64::MAX)
    }

    /// What it accepts, in words: "a size, 1KiB to 1GiB".
    pub fn accepts(&self) -> String {
        let noun = match self.r#type {
            Type::Switch => return "`true` or `false`".to_owned(),
            Type::Choice => return listed(self.choices.iter().map(String::as_str), "or"),
            Type::Addresses => return "an address or a list of them".to_owned(),
            Type::Count => "a whole number",
            Type::Number => "a number",
            Type::Text => "text",
            Type::Path => "a path",
            Type::Secret => "a secret",
            Type::Texts => "a list of texts",
            Type::Size => "a size",
            Type::Duration => "a duration",
        };
        self.bounds().map_or_else(|| noun.to_owned(), |bounds| format!("{noun}, {bounds}"))
    }

    fn bounds(&self) -> Option<String> {
        match (&self.min, &self.max) {
            (Some(min), Some(max)) => Some(format!("{min} to {max}")),
            (Some(min), None) => Some(format!("at least {min}")),
            (None, Some(max)) => Some(format!("at most {max}")),
            (None, None) => None,
        }
    }

    /// Reads one value, and holds it to the range.
    pub(crate) fn read(&self, text: &str, parsers: &dyn Parsers) -> Result<Value, String> {
        if self.r#type == Type::Secret {
            let why = "a secret would be compiled into the binary: give it to the running broker, \
                       in its variable or its configuration file";
            return Err(why.to_owned());
        }
        let value = parse(self.r#type, &self.choices, text, parsers)?;
        let is_text = self.r#type == Type::Text || (self.r#type == Type::Texts && !text.is_empty());
        if is_text && !self.is_exported {
            parsers.text(&self.name, text)?;
        }
        match (value.magnitude(), self.bounds()) {
            (Some(number), Some(bounds)) if !self.range().contains(&number) => {
                Err(format!("expected {bounds}"))
            }
            _ => Ok(value),
        }
    }
}

fn parse(of: Type, choices: &[String], text: &str, parsers: &dyn Parsers) -> Result<Value, String> {
    let word = canonical(text);
    match of {
        Type::Switch => parsers.switch(text).map(Value::Switch),
        Type::Count => parsers.count(text).map(Value::Count),
        Type::Number => (text.trim_ascii().parse().ok())
            .filter(|number: &f64| number.is_finite())
            .map(Value::Number)
            .ok_or_else(|| "expected a number such as `2.5`".to_owned()),
        Type::Text | Type::Path | Type::Secret => Ok(Value::Text(text.to_owned())),
        Type::Texts => {
            Ok(Value::Texts(Vec::from_iter((!text.is_empty()).then(|| text.to_owned()))))
        }
        Type::Size => parsers.size(text).map(Value::Size),
        Type::Duration => parsers.duration(text).map(Value::Duration),
        Type::Addresses => parsers.address(text).map(|address| Value::Addresses(vec![address])),
        Type::Choice if choices.contains(&word) => Ok(Value::Choice(word)),
        Type::Choice => {
            Err(format!("expected {}", listed(choices.iter().map(String::as_str), "or")))
        }
    }
}
