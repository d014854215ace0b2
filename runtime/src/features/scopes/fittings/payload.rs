//! Changing one member of a JSON payload. All others keep their text and their order.

use crate::event::{Event, Property};
use crate::features::scopes::json::object;
use crate::json_text::{Object, is_value};
use crate::refusal::Refusal;

/// The JSON object that a payload is, or `None` if it plainly has no fields.
///
/// Anything else is an error, since it may hold a field that was not to cross.
pub(super) fn object_in<'a>(event: &Event<'a>) -> Result<Option<&'a str>, Refusal> {
    if cfg!(feature = "cloudevents") && event.properties().any(marks_cloudevent) {
        return Err(Refusal::invalid("a mapping of fields cannot change a structured CloudEvent"));
    }
    let text = str::from_utf8(event.payload()).ok();
    let text = text.map(|text| text.trim_start_matches('\u{feff}').trim_ascii());
    match text {
        Some(text) if !text.starts_with('{') => Ok(None),
        Some(text) if is_value(text) => Ok(Some(text)),
        _ => Err(Refusal::invalid("a mapping of fields cannot read its payload as JSON")),
    }
}

/// To a filter, the fields of such a payload are those of the `data` within it.
fn marks_cloudevent(property: Property<'_>) -> bool {
    let Property::ContentType(text) = property else { return false };
    let essence = text.split(';').next().unwrap_or_default();
    essence.trim().eq_ignore_ascii_case("application/cloudevents+json")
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
