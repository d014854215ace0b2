//! Fills in the topic on which a rule publishes.
//!
//! A value never adds a level or begins the topic with `$`. The generator's search for cycles
//! relies on that, and so no event can steer itself onto a topic that the rule does not name.

use std::borrow::Cow;

use super::failures::Failure;
use crate::query::filter::{Field, Source, Value, Values};
use crate::types::topics;

/// The most bytes that MQTT can carry as a topic.
const LONGEST_TOPIC: usize = u16::MAX as usize;

/// A part of a rule's `publish` or `payload`.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// This text.
    Text(String),
    /// A value of the event.
    Field(Field),
}

pub(super) fn fields(template: &[Piece]) -> impl Iterator<Item = &Field> {
    template.iter().filter_map(|piece| match piece {
        Piece::Field(field) => Some(field),
        Piece::Text(_) => None,
    })
}

pub(super) fn fill(template: &[Piece], values: &dyn Values) -> Result<String, Failure> {
    let mut topic = String::new();
    for piece in template {
        match piece {
            Piece::Text(text) => topic.push_str(text),
            Piece::Field(field) => {
                let text = text_of(values.get(field)).ok_or(Failure::MissingValue)?;
                if topic.len() + text.len() > LONGEST_TOPIC {
                    return Err(Failure::InvalidTopic);
                }
                append(&mut topic, &text, field.source);
            }
        }
    }
    if (1..=LONGEST_TOPIC).contains(&topic.len()) { Ok(topic) } else { Err(Failure::InvalidTopic) }
}

pub(super) fn text_of(value: Value<'_>) -> Option<Cow<'_, str>> {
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
    // What comes from a topic is fit to stand in one.
    topics::append_escaped(topic, text, |c| source == Source::Topic || topics::needs_no_escape(c));
}
