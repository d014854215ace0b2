//! Holds the events of sources to the directory.

use std::collections::BTreeSet;

use serde_json::Value;

use super::directory::{Directory, EventType};
use super::schema::{MAX_PAYLOAD, parse_value};
use super::{TYPE, excerpt, path};
use crate::plugin::Verdict;
use crate::types::event::{Event, Origin, PropertiesBuf, Property};
use crate::types::json_text::without_bom;
use crate::types::refusal::Refusal;

/// Refuses an event on `sources/…` that is not its source's or does not fit its type. The others
/// go on with the property `type`, however their type was given.
pub(super) fn inspect(
    event: &Event<'_>,
    source: &str,
    directory: &Directory,
) -> Result<Verdict, Refusal> {
    // Rules are the operator's own.
    if event.envelope().origin == Origin::Client {
        directory.check_owner(source, event.publisher())?;
    }
    // Such an event is no news of its source, and may come after that has been unregistered.
    if event.clears_retained() {
        return Ok(Verdict::Pass);
    }
    for (kind, path) in [("account", path::account(source)), ("object", source)] {
        if directory.get(path).is_none() {
            return Err(Refusal::invalid(format!("no {kind} `{}` is registered", excerpt(path))));
        }
    }
    let data = parse(event.payload())?;
    let stated = event.property(TYPE);
    let wanted = stated.or_else(|| data.get(TYPE)?.as_str());
    let (name, EventType { schema, .. }) = find_type(wanted, source, directory)?;
    if event.payload().len() > schema.max_payload() {
        let most = schema.max_payload();
        return Err(Refusal::invalid(format!("the schema of `{name}` takes at most {most} bytes")));
    }
    let misfit = |why| Refusal::invalid(format!("the event does not fit `{name}`: {why}"));
    schema.check(&data).map_err(misfit)?;
    Ok(if stated.is_some() { Verdict::Pass } else { with_type(event, name) })
}

fn parse(payload: &[u8]) -> Result<Value, Refusal> {
    if payload.len() > MAX_PAYLOAD {
        return Err(Refusal::invalid(format!("a source's event has at most {MAX_PAYLOAD} bytes")));
    }
    parse_value(without_bom(payload))
        .map_err(|error| Refusal::invalid(format!("a source's event must be JSON: {error}")))
}

/// The type that is `wanted`, or else the only one.
fn find_type<'a>(
    wanted: Option<&str>,
    source: &str,
    directory: &'a Directory,
) -> Result<(&'a str, &'a EventType), Refusal> {
    let mut types = directory.types_of(source);
    let found = match wanted {
        Some(wanted) => types.find(|(name, _)| *name == wanted),
        None => types.next().filter(|(first, _)| types.all(|(name, _)| name == *first)),
    };
    found.ok_or_else(|| {
        let names = BTreeSet::from_iter(directory.types_of(source).map(|(name, _)| name));
        let names = excerpt(&Vec::from_iter(names).join("`, `"));
        Refusal::invalid(match wanted {
            _ if names.is_empty() => format!("no type is registered for `{source}`"),
            Some(wanted) => format!("`{source}` has no type `{}`, only `{names}`", excerpt(wanted)),
            None => format!("the event needs a property or member `{TYPE}`, one of `{names}`"),
        })
    })
}

fn with_type(event: &Event<'_>, name: &str) -> Verdict {
    let mut properties = PropertiesBuf::default();
    event.properties().chain([Property::Named(TYPE, name)]).for_each(|it| _ = properties.push(it));
    let (topic, payload, envelope) = (event.topic(), event.payload(), *event.envelope());
    Verdict::Replace(
        Event::new(topic, properties.view(), payload, event.publisher(), envelope).share(),
    )
}
