//! The `cbor` feature: fields of CBOR payloads (RFC 8949).
//!
//! One pass checks the whole payload, and keeps only the values that are wanted.

mod items;
#[cfg(test)]
mod tests;
#[cfg(all(feature = "_builtins", feature = "_operators"))]
mod to_json;

use self::items::{Item, Items, Length};
use crate::features::common::content_type::says_cbor;
use crate::plugin::features_by_default;
use crate::query::filter::{Format, Place, Sink, Value};
use crate::types::event::Event;

/// Maps and arrays may nest this deep.
const MAX_DEPTH: usize = 128;

/// Reads a payload that is one CBOR item, unless it is also text and does not say that it is CBOR.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Cbor;

features_by_default!(Cbor);

impl Format for Cbor {
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        if is_text(event) {
            return false;
        }
        let mut items = Items::new(event.payload());
        sink.with_buffer(|sink, buffer| {
            value(&mut items, Place::ROOT, 0, sink, buffer).is_some() && items.is_at_end()
        })
    }

    #[cfg(all(feature = "_builtins", feature = "_operators"))]
    fn to_json(&self, event: &Event<'_>) -> Option<Vec<u8>> {
        if is_text(event) { None } else { to_json::convert(event.payload()) }
    }
}

/// Much short text is CBOR by chance: `5` is -22. No map or array is UTF-8.
fn is_text(event: &Event<'_>) -> bool {
    str::from_utf8(event.payload()).is_ok() && !says_cbor(event)
}

/// Reads the item at `place`, which lies within `depth` maps and arrays.
fn value(
    items: &mut Items<'_>,
    place: Place,
    depth: usize,
    sink: &mut Sink<'_>,
    buffer: &mut String,
) -> Option<()> {
    match items.next(buffer)? {
        Item::Scalar(value) => {
            if sink.wants_value(place) {
                sink.put(place, &value);
            }
            Some(())
        }
        _ if depth == MAX_DEPTH => None,
        Item::Map(length) => map(items, length, place, depth + 1, sink, buffer),
        Item::Array(length) => array(items, length, place, depth + 1, sink, buffer),
    }
}

fn map(
    items: &mut Items<'_>,
    length: Length,
    place: Place,
    depth: usize,
    sink: &mut Sink<'_>,
    buffer: &mut String,
) -> Option<()> {
    sink.put(place, &Value::Opaque);
    items.each(length, |items| {
        let member = match shallow(items, depth, buffer)? {
            Value::Text(name) => sink.member(place, name.as_bytes()),
            Value::Int(int) => sink.member(place, compact_str::format_compact!("{int}").as_bytes()),
            _ => None,
        };
        match member {
            Some(member) => value(items, member, depth, sink, buffer),
            None => shallow(items, depth, buffer).map(drop),
        }
    })
}

fn array(
    items: &mut Items<'_>,
    length: Length,
    place: Place,
    depth: usize,
    sink: &mut Sink<'_>,
    buffer: &mut String,
) -> Option<()> {
    if sink.wants_value(place) {
        let start = items.clone();
        sink.put_list(place, |push| {
            items.each(length, |items| shallow(items, depth, buffer).map(|element| push(&element)))
        })?;
        if !sink.wants_elements(place) {
            return Some(());
        }
        *items = start;
    }
    let mut indices = 0..;
    items.each(length, |items| match sink.element(place, indices.next()?) {
        Some(element) => value(items, element, depth, sink, buffer),
        None => shallow(items, depth, buffer).map(drop),
    })
}

/// Reads an item of which no part is wanted. A map or an array is checked, and is opaque.
fn shallow<'b, 'a: 'b>(
    items: &mut Items<'a>,
    depth: usize,
    buffer: &'b mut String,
) -> Option<Value<'b>> {
    match items.next(buffer)? {
        Item::Scalar(value) => Some(value),
        container => skip_contents(items, &container, depth).map(|()| Value::Opaque),
    }
}

fn skip_contents(items: &mut Items<'_>, item: &Item<'_>, depth: usize) -> Option<()> {
    let skip = |items: &mut Items<'_>| {
        let item = items.next_without_text()?;
        skip_contents(items, &item, depth + 1)
    };
    match *item {
        Item::Scalar(_) => Some(()),
        _ if depth == MAX_DEPTH => None,
        Item::Map(length) => items.each(length, |items| skip(items).and_then(|()| skip(items))),
        Item::Array(length) => items.each(length, skip),
    }
}
