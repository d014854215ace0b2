//! Filling a topic with the fields of an event.

use std::error::Error;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::TypedEvent;
use crate::types::topics;

/// The most characters that an error quotes of a value.
const MAX_QUOTED: usize = 60;

/// A field whose value cannot be a level of its event's topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicError {
    template: &'static str,
    field: &'static str,
    /// As JSON, and cut short.
    value: String,
    why: &'static str,
}

impl fmt::Display for TopicError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { template, field, value, why } = self;
        write!(f, "`{field}` is {value}, which cannot be a level of `{template}`: {why}")
    }
}

impl Error for TopicError {}

/// Each level of a topic, and the field that fills it, if one does.
pub(super) fn levels(
    topic: &'static str,
    template: &'static str,
) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let levels = topics::levels(topic).zip(topics::levels(template));
    levels.map(|(level, written)| (level, (level == "+").then(|| written.trim_matches(['{', '}']))))
}

pub(super) fn fill<E: TypedEvent>(event: &E) -> Result<String, TopicError> {
    let mut topic = String::with_capacity(E::TEMPLATE.len());
    for (position, (level, field)) in levels(E::TOPIC, E::TEMPLATE).enumerate() {
        if position > 0 {
            topic.push('/');
        }
        let Some(field) = field else {
            topic.push_str(level);
            continue;
        };
        let value = event.level(position, field).unwrap_or_default();
        push(&mut topic, &value).map_err(|why| TopicError {
            template: E::TEMPLATE,
            field,
            value: quoted(&value),
            why,
        })?;
    }
    Ok(topic)
}

fn push(topic: &mut String, value: &Value) -> Result<(), &'static str> {
    match value {
        Value::String(text) if text.is_empty() => return Err("it is empty"),
        Value::String(text) if text.contains('/') => return Err("it holds a `/`"),
        Value::String(text) if !topics::is_publishable(text) => {
            return Err("it holds a wildcard (`+` or `#`) or a control character");
        }
        Value::String(text) if topic.is_empty() && topics::is_system(text) => {
            return Err("topics that begin with `$` are reserved for the broker");
        }
        Value::String(text) => topic.push_str(text),
        Value::Number(number) if !number.is_f64() => topic.push_str(&number.to_string()),
        Value::Bool(truth) => topic.push_str(&truth.to_string()),
        _ => return Err("only text, an integer of up to 64 bits or a `bool` can"),
    }
    Ok(())
}

fn quoted(value: &Value) -> String {
    let json = value.to_string();
    match json.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}…", &json[..end]),
        None => json,
    }
}

/// A field. Its own method applies if serde can write it, and otherwise [`NotWritten`]'s.
pub struct Written<'a, T>(pub &'a T);

impl<T: Serialize> Written<'_, T> {
    /// Its JSON, unless it has none.
    pub fn json(&self) -> Option<Value> {
        serde_json::to_value(self.0).ok()
    }
}

/// For a field that only its event's own `Serialize` can write.
pub trait NotWritten {
    /// None.
    fn json(&self) -> Option<Value> {
        None
    }
}

impl<T> NotWritten for Written<'_, T> {}
