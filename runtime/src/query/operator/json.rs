//! Events and values as JSON.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::query::filter::Value;
use crate::types::event::{Event, Property};
use crate::types::json_text::{is_value, repair, without_bom, write_string};

/// Appends `{"topic", "properties", "data"}`, on one line. `data` is the payload's JSON value or
/// else its text; if it is neither, `data_base64` stands in its place.
pub fn write_event(out: &mut String, event: &Event<'_>) {
    write_with_payload(out, event, event.payload());
}

/// As [`write_event`], but JSON with the usual flaws is repaired, and not given as text.
pub(super) fn write_event_as_read(out: &mut String, event: &Event<'_>) {
    let mut repaired = String::new();
    let is_repaired = !str::from_utf8(event.payload()).is_ok_and(is_value)
        && repair(event.payload(), &mut repaired).is_ok();
    write_with_payload(out, event, if is_repaired { repaired.as_bytes() } else { event.payload() });
}

fn write_with_payload(out: &mut String, event: &Event<'_>, payload: &[u8]) {
    out.push_str(r#"{"topic":"#);
    write_string(out, event.topic());
    out.push(',');
    write_properties(out, event.properties());
    out.push(',');
    write_payload(out, payload);
    out.push('}');
}

/// Appends the member `properties`.
pub fn write_properties<'a>(out: &mut String, properties: impl Iterator<Item = Property<'a>>) {
    out.push_str(r#""properties":{"#);
    // Of two properties with one name the first counts, as it does in a filter.
    let mut names = foldhash::HashSet::default();
    for property in properties {
        if let Property::Named(name, text) = property
            && names.insert(name)
        {
            out.push_str(if names.len() == 1 { "" } else { "," });
            write_string(out, name);
            out.push(':');
            write_string(out, text);
        }
    }
    out.push('}');
}

/// Appends the member `data`, or else `data_base64`.
pub fn write_payload(out: &mut String, payload: &[u8]) {
    let Ok(text) = str::from_utf8(payload) else {
        out.push_str(r#""data_base64":""#);
        STANDARD.encode_string(payload, out);
        return out.push('"');
    };
    out.push_str(r#""data":"#);
    match without_bom(text) {
        // It is copied, so that its numbers keep every digit. Line breaks are only between tokens.
        json if is_value(json) => out.extend(json.split(['\n', '\r'])),
        _ => write_string(out, text),
    }
}

/// Appends text, a finite number or a truth value, and `null` for anything else.
pub fn write_value(out: &mut String, value: &Value<'_>) {
    match value {
        Value::Bool(truth) => _ = write!(out, "{truth}"),
        Value::Int(int) => _ = write!(out, "{int}"),
        Value::Float(real) if real.is_finite() => _ = write!(out, "{real:?}"),
        Value::Text(text) => write_string(out, text),
        Value::Untyped(text) => write_string(out, text),
        _ => out.push_str("null"),
    }
}
