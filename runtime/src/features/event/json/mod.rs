//! The `json` feature: fields of JSON payloads.
//!
//! One pass checks the whole payload, and decodes only the values that are wanted. A payload
//! that fails the check is repaired if it can be, and read again.

mod number;
#[cfg(test)]
mod tests;

use crate::features::common::content_type::says_cbor;
use crate::plugin::features_by_default;
use crate::query::filter::{Format, Place, Sink, Value};
use crate::types::event::Event;
use crate::types::json_text::scanner::{MAX_DEPTH, Scalar, Scanner};
use crate::types::json_text::{from_first_bracket, repair, without_bom};

/// Reads every payload that is one JSON value, or has only the usual flaws, unless it says that it
/// is CBOR.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Json;

features_by_default!(Json);

impl Format for Json {
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        let payload = event.payload();
        if let Ok(text) = str::from_utf8(payload) {
            // Some CBOR is JSON by chance, though never an object: -22 is `5`.
            if !text.starts_with('{') && says_cbor(event) {
                return false;
            }
            if read_valid(without_bom(text), sink) {
                return true;
            }
        }
        from_first_bracket(payload).is_some_and(|flawed| read_flawed(flawed, sink))
    }
}

#[inline(always)]
fn read_valid(text: &str, sink: &mut Sink<'_>) -> bool {
    let mut scanner = Scanner::new(text);
    sink.with_buffer(|sink, buffer| {
        Walk { sink, buffer }.value(&mut scanner, Some(Place::ROOT), 0).is_some()
            && scanner.peek().is_none()
    })
}

#[cold]
#[inline(never)]
fn read_flawed(payload: &[u8], sink: &mut Sink<'_>) -> bool {
    sink.discard();
    sink.with_buffer(|sink, json| repair(payload, json).is_ok() && read_valid(json, sink))
}

struct Walk<'a, 's> {
    sink: &'a mut Sink<'s>,
    /// For the content of a string with escapes.
    buffer: &'a mut String,
}

impl Walk<'_, '_> {
    /// Reads a value that lies within `depth` others. Without a place, it is only checked.
    #[inline(always)]
    fn value(
        &mut self,
        scanner: &mut Scanner<'_>,
        place: Option<Place>,
        depth: usize,
    ) -> Option<()> {
        let Some(place) = place else { return scanner.skip_value(depth) };
        match scanner.peek()? {
            b'{' | b'[' if depth == MAX_DEPTH => None,
            b'{' => self.object(scanner, place, depth + 1),
            b'[' => self.array(scanner, place, depth + 1),
            _ => {
                let scalar = scanner.scalar()?;
                if self.sink.wants_value(place) {
                    self.sink.put(place, &decode(scalar, self.buffer)?);
                }
                Some(())
            }
        }
    }

    fn object(&mut self, scanner: &mut Scanner<'_>, place: Place, depth: usize) -> Option<()> {
        self.sink.put(place, &Value::Opaque);
        scanner.object(|scanner, name| {
            let member = self.sink.member(place, name.content_in(self.buffer).as_bytes());
            self.value(scanner, member, depth)
        })
    }

    fn array(&mut self, scanner: &mut Scanner<'_>, place: Place, depth: usize) -> Option<()> {
        if self.sink.wants_value(place) {
            let start = *scanner;
            self.list(scanner, place, depth)?;
            if !self.sink.wants_elements(place) {
                return Some(());
            }
            *scanner = start;
        }
        let mut indices = 0..;
        scanner.array(|scanner| {
            let element = self.sink.element(place, indices.next()?);
            self.value(scanner, element, depth)
        })
    }

    fn list(&mut self, scanner: &mut Scanner<'_>, place: Place, depth: usize) -> Option<()> {
        self.sink.put_list(place, |push| {
            scanner.array(|scanner| {
                push(&match scanner.peek()? {
                    b'{' | b'[' => scanner.skip_value(depth).map(|()| Value::Opaque)?,
                    _ => decode(scanner.scalar()?, self.buffer)?,
                });
                Some(())
            })
        })
    }
}

#[inline(always)]
fn decode<'a>(scalar: Scalar<'a>, buffer: &'a mut String) -> Option<Value<'a>> {
    match scalar {
        Scalar::Null => Some(Value::Null),
        Scalar::Bool(truth) => Some(Value::Bool(truth)),
        Scalar::Integer(written) => number::integer(written),
        Scalar::Real(written) => number::real(written).map(Value::Float),
        Scalar::String(quoted) => Some(Value::Text(quoted.content_in(buffer).into())),
    }
}
