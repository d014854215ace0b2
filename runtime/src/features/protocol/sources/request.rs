//! Reads the requests of the `sources.*` commands.

use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{excerpt, path};
use crate::features::common::request::{Count, Entries, Serial, convert, read};
use crate::types::json_text::Object;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;
use crate::types::time::Time;
use crate::types::units::parse_duration;

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
const MAX_TYPE_NAME: usize = 128;
const MAX_DESCRIPTION: usize = 4096;

pub(super) enum Request {
    Register(Registration),
    Unregister { source: Box<str>, type_name: Option<Box<str>> },
    Browse(Listing),
    History(Inquiry),
}

/// What is left out stays as it is.
pub(super) struct Registration {
    pub source: Box<str>,
    pub description: Option<Box<str>>,
    pub types: Vec<Declaration>,
}

/// An event type, whose schema is compiled only for a client that may register it.
pub(super) struct Declaration {
    pub name: Box<str>,
    pub description: Box<str>,
    pub schema: Box<str>,
}

/// Which entries are wanted.
pub(super) struct Listing {
    pub source: Option<Box<str>>,
    pub depth: usize,
    /// The last path of the page before.
    pub after: Box<str>,
    pub max: usize,
}

/// Which events are wanted.
pub(super) struct Inquiry {
    pub source: Box<str>,
    pub depth: usize,
    pub type_name: Option<Box<str>>,
    pub keys: Keys,
    /// In milliseconds since the Unix epoch.
    pub since: u64,
    /// The lowest number.
    pub cursor: u64,
    pub max: usize,
}

impl Request {
    /// Gives `None` if `name` is no command of this feature.
    pub fn parse(name: &str, request: &Object<'_>, now: Time) -> Option<Result<Self, Refusal>> {
        Some(match name.strip_prefix("sources.")? {
            "register" => read(name, request).and_then(register),
            "unregister" => read(name, request).and_then(unregister),
            "browse" => read(name, request).and_then(browse),
            "history" => read(name, request).and_then(|it| history(it, now)),
            _ => return None,
        })
    }

    /// Whether it is worth serving when nobody waits for the reply.
    pub fn is_change(&self) -> bool {
        matches!(self, Self::Register(_) | Self::Unregister { .. })
    }
}

#[derive(Deserialize)]
struct Register<'a> {
    source: String,
    description: Option<String>,
    #[serde(borrow)]
    types: Option<Entries<&'a RawValue>>,
}

fn register(request: Register<'_>) -> Result<Request, Refusal> {
    let types = request.types.into_iter().flat_map(|Entries(all)| all);
    Ok(Request::Register(Registration {
        source: source(request.source)?,
        description: request.description.map(description).transpose()?,
        types: types.map(|(name, it)| declaration(&name, it.get())).collect::<Result<_, _>>()?,
    }))
}

#[derive(Deserialize)]
struct Declare<'a> {
    description: Option<String>,
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
}

fn declaration(name: &str, json: &str) -> Result<Declaration, Refusal> {
    if !(1..=MAX_TYPE_NAME).contains(&name.len()) || name.contains(char::is_control) {
        return Err(Refusal::invalid(format!(
            "a type's name has 1 to {MAX_TYPE_NAME} bytes and no control character, unlike `{}`",
            excerpt(name)
        )));
    }
    let object = Object::parse(json).map_err(|_| {
        Refusal::invalid(format!("`{name}` must be an object with `description` and `schema`"))
    })?;
    let declared: Declare<'_> = read(name, &object)?;
    Ok(Declaration {
        name: name.into(),
        description: description(declared.description.unwrap_or_default())?,
        schema: declared.schema.map_or("true", RawValue::get).into(),
    })
}

#[derive(Deserialize)]
struct Unregister {
    source: String,
    r#type: Option<Box<str>>,
}

fn unregister(request: Unregister) -> Result<Request, Refusal> {
    Ok(Request::Unregister { source: source(request.source)?, type_name: request.r#type })
}

#[derive(Deserialize)]
struct Browse {
    source: Option<String>,
    depth: Option<usize>,
    max: Option<Count<MAX_PAGE>>,
    cursor: Option<Box<str>>,
}

fn browse(request: Browse) -> Result<Request, Refusal> {
    Ok(Request::Browse(Listing {
        source: request.source.map(source).transpose()?,
        depth: request.depth.unwrap_or(path::MAX_LEVELS),
        after: request.cursor.unwrap_or_default(),
        max: request.max.map_or(DEFAULT_PAGE, |Count(max)| max),
    }))
}

#[derive(Deserialize)]
struct History {
    source: String,
    depth: Option<usize>,
    r#type: Option<Box<str>>,
    since: Option<Since>,
    r#where: Option<String>,
    dialect: Option<String>,
    max: Option<Count<MAX_PAGE>>,
    cursor: Option<Serial>,
}

fn history(request: History, now: Time) -> Result<Request, Refusal> {
    Ok(Request::History(Inquiry {
        source: source(request.source)?,
        depth: request.depth.unwrap_or(path::MAX_LEVELS),
        type_name: request.r#type,
        keys: Keys::from_values([request.r#where.as_deref(), request.dialect.as_deref(), None]),
        since: request.since.map_or(0, |since| since.unix_millis(now)),
        cursor: request.cursor.map_or(0, |Serial(number)| number),
        max: request.max.map_or(DEFAULT_PAGE, |Count(max)| max),
    }))
}

fn source(source: String) -> Result<Box<str>, Refusal> {
    path::check(&source).map(|()| source.into())
}

fn description(text: String) -> Result<Box<str>, Refusal> {
    if text.len() > MAX_DESCRIPTION {
        return Err(Refusal::limit(format!("a `description` has at most {MAX_DESCRIPTION} bytes")));
    }
    Ok(text.into())
}

enum Since {
    UnixMillis(u64),
    Ago(Duration),
}

impl<'a> Deserialize<'a> for Since {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Number(u64),
            Text(String),
        }

        let expected = r#"milliseconds since 1970, or a duration such as "2h""#;
        convert(json, expected, |written| match written {
            Written::Number(millis) => Some(Self::UnixMillis(millis)),
            Written::Text(text) => parse_duration(&text).ok().map(Self::Ago),
        })
    }
}

impl Since {
    fn unix_millis(self, now: Time) -> u64 {
        match self {
            Self::UnixMillis(millis) => millis,
            Self::Ago(span) => {
                now.unix_millis().saturating_sub(span.as_millis().try_into().unwrap_or(u64::MAX))
            }
        }
    }
}
