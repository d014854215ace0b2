//! CBOR as JSON, after section 6.1 of RFC 8949.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::items::{Item, Items};
use super::{MAX_DEPTH, shallow};
use crate::query::filter::Value;
use crate::query::operator::json::write_value;
use crate::types::json_text::write_string;

/// The JSON for a payload that is one well-formed item.
pub(super) fn convert(payload: &[u8]) -> Option<Vec<u8>> {
    let (mut items, mut json) = (Items::new(payload), String::new());
    write_item(&mut json, &mut items, 0)?;
    items.is_at_end().then(|| json.into())
}

fn write_item(out: &mut String, items: &mut Items<'_>, depth: usize) -> Option<()> {
    if let Some(bytes) = items.next_if_bytes() {
        write_string(out, &BASE64_URL_SAFE_NO_PAD.encode(bytes));
        return Some(());
    }
    match items.next(&mut String::new())? {
        Item::Scalar(value) => write_value(out, &value),
        _ if depth == MAX_DEPTH => return None,
        Item::Array(length) => {
            out.push('[');
            items.each(length, |items| {
                separate(out);
                write_item(out, items, depth + 1)
            })?;
            out.push(']');
        }
        Item::Map(length) => {
            out.push('{');
            items.each(length, |items| write_member(out, items, depth + 1))?;
            out.push('}');
        }
    }
    Some(())
}

/// One whose key is neither text nor an integer is left out, as it is for filters.
fn write_member(out: &mut String, items: &mut Items<'_>, depth: usize) -> Option<()> {
    let name = match shallow(items, depth, &mut String::new())? {
        Value::Text(name) => name.into_owned(),
        Value::Int(int) => int.to_string(),
        _ => return shallow(items, depth, &mut String::new()).map(drop),
    };
    separate(out);
    write_string(out, &name);
    out.push(':');
    write_item(out, items, depth)
}

fn separate(out: &mut String) {
    if !out.ends_with(['[', '{']) {
        out.push(',');
    }
}
