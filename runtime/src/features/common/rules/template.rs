//! Fills in the topic on which a rule publishes.
//!
//! A value never adds a level or begins the topic with `$`. The generator's search for cycles
//! relies on that, and so no event can steer itself onto a topic that the rule does not name.

use std::borrow::Cow;

use super::setbacks::Setback;
use crate::query::filter::{Field, Source, Value, Values};

/// The most bytes that MQTT can carry as a topic.
const LONGEST_TOPIC: usize = u16::MAX as usize;

/// A part of the topic on which a rule publishes.
#[derive(Debug)]
pub enum Piece {
    /// This text.
    Text(&'static str),
    /// A value of the event.
    Field(Field),
}

pub(super) fn fields(template: &[Piece]) -> impl Iterator<Item = &Field> {
    template.iter().filter_map(|piece| match piece {
        Piece::Field(field) => Some(field),
        Piece::Text(_) => None,
    })
}

pub(super) fn fill(template: &[Piece], values: &dyn Values) -> Result<String, Setback> {
    let mut topic = String::new();
    for piece in template {
        match piece {
            Piece::Text(text) => topic.push_str(text),
            Piece::Field(field) => {
                let text = text_of(values.get(field)).ok_or(Setback::MissingValue)?;
                if topic.len() + text.len() > LONGEST_TOPIC {
                    return Err(Setback::InvalidTopic);
                }
                append(&mut topic, &text, field.source);
            }
        }
    }
    if (1..=LONGEST_TOPIC).contains(&topic.len()) { Ok(topic) } else { Err(Setback::InvalidTopic) }
}

fn text_of(value: Value<'_>) -> Option<Cow<'_, str>> {
    match value {
        Value::Text(text) => Some(text),
        Value::Untyped(text) => Some(text.into()),
        Value::Bool(truth) => Some(truth.to_string().into()),
        Value::Int(int) => Some(int.to_string().into()),
        Value::Float(float) => Some(float.to_string().into()),
        Value::Null | Value::List(_) | Value::Opaque => None,
    }
}

fn append(topic: &mut String, text: &str, source: Source) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    for c in text.chars() {
        // What comes from a topic is fit to stand in one.
        let is_unfit = source != Source::Topic && !is_plain(c);
        if is_unfit || (c == '$' && topic.is_empty()) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes().map(usize::from) {
                topic.extend([b'%', HEX[byte >> 4], HEX[byte & 15]].map(char::from));
            }
        } else {
            topic.push(c);
        }
    }
}

/// MQTT lets a client close its connection over a control character or a noncharacter.
fn is_plain(c: char) -> bool {
    let is_noncharacter = matches!(c, '\u{FDD0}'..='\u{FDEF}') || u32::from(c) & 0xFFFE == 0xFFFE;
    !(matches!(c, '/' | '+' | '#' | '%') || c.is_control() || is_noncharacter)
}
