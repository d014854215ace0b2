//! Reads the requests of the `sources.*` commands.

use std::time::Duration;

use super::{excerpt, path};
use crate::features::common::request::{Members, missing};
use crate::types::json_text::{Object, read_string};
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
        let members = |known| Members::of(name, known, request);
        Some(match name.strip_prefix("sources.")? {
            "register" => members(&["source", "description", "types"]).and_then(register),
            "unregister" => members(&["source", "type"]).and_then(unregister),
            "browse" => members(&["source", "depth", "max", "cursor"]).and_then(browse),
            "history" => {
                members(&["source", "depth", "type", "since", "where", "dialect", "max", "cursor"])
                    .and_then(|members| history(members, now))
            }
            _ => return None,
        })
    }

    /// Whether it is worth serving when nobody waits for the reply.
    pub fn is_change(&self) -> bool {
        matches!(self, Self::Register(_) | Self::Unregister { .. })
    }
}

fn register(members: Members<'_>) -> Result<Request, Refusal> {
    let types = Object::parse(members.get("types").unwrap_or("{}"))
        .map_err(|_| Refusal::invalid("`types` must be an object, with a member for each type"))?;
    Ok(Request::Register(Registration {
        source: required_source(members)?,
        description: description(members)?,
        types: types.members().map(declaration).collect::<Result<_, _>>()?,
    }))
}

fn declaration((name, json): (&str, &str)) -> Result<Declaration, Refusal> {
    if !(1..=MAX_TYPE_NAME).contains(&name.len()) || name.contains(char::is_control) {
        return Err(Refusal::invalid(format!(
            "a type's name has 1 to {MAX_TYPE_NAME} bytes and no control character, unlike `{}`",
            excerpt(name)
        )));
    }
    let object = Object::parse(json).map_err(|_| {
        Refusal::invalid(format!("`{name}` must be an object with `description` and `schema`"))
    })?;
    let members = Members::of(name, &["description", "schema"], &object)?;
    Ok(Declaration {
        name: name.into(),
        description: description(members)?.unwrap_or_default(),
        schema: members.get("schema").unwrap_or("true").into(),
    })
}

fn unregister(members: Members<'_>) -> Result<Request, Refusal> {
    let (source, type_name) = (required_source(members)?, members.text("type")?.map(Box::from));
    Ok(Request::Unregister { source, type_name })
}

fn browse(members: Members<'_>) -> Result<Request, Refusal> {
    Ok(Request::Browse(Listing {
        source: source(members)?,
        depth: depth(members)?,
        after: members.text("cursor")?.unwrap_or_default().into(),
        max: members.count("max", MAX_PAGE)?.unwrap_or(DEFAULT_PAGE),
    }))
}

fn history(members: Members<'_>, now: Time) -> Result<Request, Refusal> {
    let (expression, dialect) = (members.text("where")?, members.text("dialect")?);
    Ok(Request::History(Inquiry {
        source: required_source(members)?,
        depth: depth(members)?,
        type_name: members.text("type")?.map(Box::from),
        keys: Keys::from_values([expression.as_deref(), dialect.as_deref(), None]),
        since: since(members, now)?,
        cursor: members.serial("cursor")?.unwrap_or(0),
        max: members.count("max", MAX_PAGE)?.unwrap_or(DEFAULT_PAGE),
    }))
}

fn source(members: Members<'_>) -> Result<Option<Box<str>>, Refusal> {
    members.text("source")?.map(|source| path::check(&source).map(|()| source.into())).transpose()
}

fn required_source(members: Members<'_>) -> Result<Box<str>, Refusal> {
    source(members)?.ok_or_else(|| missing("source"))
}

fn description(members: Members<'_>) -> Result<Option<Box<str>>, Refusal> {
    match members.text("description")? {
        Some(text) if text.len() > MAX_DESCRIPTION => {
            Err(Refusal::limit(format!("a `description` has at most {MAX_DESCRIPTION} bytes")))
        }
        text => Ok(text.map(Box::from)),
    }
}

fn depth(members: Members<'_>) -> Result<usize, Refusal> {
    let depth = members.get("depth").map_or(Ok(path::MAX_LEVELS), str::parse);
    depth.map_err(|_| Refusal::invalid("`depth` must be a whole number, from 0"))
}

fn since(members: Members<'_>, now: Time) -> Result<u64, Refusal> {
    let Some(json) = members.get("since") else { return Ok(0) };
    let ago = |span: Duration| {
        now.unix_millis().saturating_sub(u64::try_from(span.as_millis()).unwrap_or(u64::MAX))
    };
    let millis = match read_string(json) {
        Some(text) => parse_duration(&text).ok().map(ago),
        None => json.parse().ok(),
    };
    millis.ok_or_else(|| {
        Refusal::invalid(r#"`since` must be milliseconds since 1970, or a duration such as "2h""#)
    })
}
