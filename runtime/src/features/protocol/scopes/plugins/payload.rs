//! Changing one member of a JSON payload. All others keep their text and their order.
//!
//! Whatever may hold a field out of a mapping's reach is an error, and so does not cross.

use std::borrow::Cow;

use crate::query::filter::is_bare_value;
use crate::types::event::{Event, Property};
use crate::types::json_text::{Object, is_value, quoted, read_string, repair, without_bom};
use crate::types::refusal::Refusal;

/// The JSON object that a payload is, or `None` if it is a bare value, which has no fields.
///
/// A flawed object is repaired, and so owned. It must cross in that form: a receiver might read
/// its flaws in another way, or find a field in what follows its end.
pub(super) fn object_in<'a>(event: &Event<'a>) -> Result<Option<Cow<'a, str>>, Refusal> {
    if is_bare_value(event.payload()) {
        return Ok(None);
    }
    let text = str::from_utf8(event.payload()).ok();
    let text = text.map(|text| without_bom(text).trim_ascii());
    let json = match text.filter(|text| is_value(text)) {
        Some(valid) => Cow::Borrowed(valid),
        None => {
            let mut repaired = String::new();
            repair(event.payload(), &mut repaired).map_err(out_of_reach)?;
            Cow::Owned(repaired)
        }
    };
    if json.starts_with('{') { Ok(Some(json)) } else { Err(out_of_reach("it is no JSON object")) }
}

/// Checks that the field at `path` can be nowhere in the object `json` but there.
pub(super) fn check_reach(json: &str, path: &[Box<str>]) -> Result<(), Refusal> {
    let members = Object::parse(json).unwrap_or_default();
    let has = |name| members.get(name).is_some();
    // The fields of a CloudEvent are those of its `data`, unless the product takes it for any JSON.
    let names_data = !cfg!(feature = "cloudevents") && &*path[0] == "data";
    if has("specversion") && (has("data_base64") || has("data") && !names_data) {
        return Err(out_of_reach(WHOLE_CLOUDEVENT));
    }
    check_way(&members, path)
}

fn check_way(members: &Object<'_>, path: &[Box<str>]) -> Result<(), Refusal> {
    let [name, rest @ ..] = path else { return Ok(()) };
    let on_the_way = members.members().filter(|(key, _)| !rest.is_empty() && *key == &**name);
    for (_, json) in on_the_way {
        let text = read_string(json).unwrap_or(json.into());
        match Object::parse(json) {
            Ok(inner) => check_way(&inner, rest)?,
            Err(_) if text.trim_ascii_start().starts_with(['[', '{', '<']) => {
                return Err(out_of_reach(format_args!(
                    "`{name}` is an array, or a document as text"
                )));
            }
            Err(_) => {}
        }
    }
    Ok(())
}

pub(super) const WHOLE_CLOUDEVENT: &str = "it is a structured CloudEvent";

pub(super) fn out_of_reach(why: impl std::fmt::Display) -> Refusal {
    Refusal::invalid(format!("a mapping of fields cannot change its payload: {why}"))
}

/// Whether the broker takes the payload for a whole CloudEvent, with its attributes and its data.
pub(super) fn is_cloudevent(event: &Event<'_>) -> bool {
    let marks_one = |property| {
        let Property::ContentType(text) = property else { return false };
        let essence = text.split(';').next().unwrap_or_default();
        essence.trim().eq_ignore_ascii_case("application/cloudevents+json")
    };
    cfg!(feature = "cloudevents") && event.properties().any(marks_one)
}

/// The JSON text at `path`. Of two members with one name the last counts.
pub(super) fn get<'a>(json: &'a str, path: &[Box<str>]) -> Option<&'a str> {
    path.iter().try_fold(json, |json, name| Object::parse(json).ok()?.get(name))
}

/// `json` with `value` at `path`, or with nothing there. Objects are made on the way as needed.
pub(super) fn put(json: &str, path: &[Box<str>], value: Option<&str>) -> Option<String> {
    let Some((name, rest)) = path.split_first() else { return value.map(String::from) };
    let Ok(old) = Object::parse(json) else {
        return if value.is_some() { put("{}", path, value) } else { Some(json.to_owned()) };
    };
    let is_new = value.is_some() && old.get(name).is_none();
    let members =
        old.members().chain(is_new.then_some((&**name, "{}"))).filter_map(|(key, json)| {
            let json = if key == &**name { put(json, rest, value)? } else { json.to_owned() };
            Some((key.to_owned(), json))
        });
    Some(object(members))
}

/// Of names and JSON texts.
fn object(members: impl IntoIterator<Item = (String, String)>) -> String {
    let members = members.into_iter().map(|(name, json)| format!("{}:{json}", quoted(&name)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
