//! Writing a CloudEvent in the JSON format.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::attributes::{Attributes, DATA_CONTENT_TYPE};
use super::media_type;
use crate::types::event::Event;
use crate::types::json_text::{is_value, write_string};

/// Appends an event that is in binary mode, on one line. If it is no CloudEvent, this appends
/// nothing and returns `false`.
pub(super) fn from_binary(out: &mut String, event: &Event<'_>) -> bool {
    let Ok(attributes) = Attributes::of(event.properties()) else { return false };
    for (position, (name, value)) in attributes.iter().enumerate() {
        out.extend([if position == 0 { "{\"" } else { ",\"" }, name, "\":"]);
        write_string(out, value);
    }
    if !event.payload().is_empty() {
        write_data(out, event.payload(), attributes.get(DATA_CONTENT_TYPE));
    }
    out.push('}');
    true
}

/// Appends valid JSON, whose line breaks can only be between tokens, without them.
pub(super) fn on_one_line(out: &mut String, json: &str) {
    out.extend(json.split(['\n', '\r']));
}

fn write_data(out: &mut String, data: &[u8], media_type: Option<&str>) {
    let is_json = media_type.is_none_or(media_type::is_json);
    match str::from_utf8(data) {
        Ok(json) if is_json && is_value(json) => {
            out.push_str(r#","data":"#);
            on_one_line(out, json);
        }
        Ok(text) if !is_json && !text.contains(is_binary) => {
            out.push_str(r#","data":"#);
            write_string(out, text);
        }
        // Also text that should be JSON and is not: as a string, it would be read with its quotes.
        _ => {
            out.push_str(r#","data_base64":""#);
            STANDARD.encode_string(data, out);
            out.push('"');
        }
    }
}

fn is_binary(c: char) -> bool {
    c.is_control() && !c.is_ascii_whitespace()
}
