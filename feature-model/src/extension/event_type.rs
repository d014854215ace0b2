//! What is known of an event type, and when two of them clash.

use serde::Deserialize;

/// An event type that an extension exports, or an ancestor of one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct EventType {
    /// Its crate, its modules and its name.
    pub rust_path: String,
    /// Its topic, with `+` for each level that a field fills.
    pub topic: String,
    /// Its topic, with the name of each such field in braces.
    pub template: String,
    /// The JSON Schema of its payload.
    pub schema: serde_json::Value,
    /// Each alias of a field, after the path to that field.
    pub aliases: Vec<(Vec<String>, String)>,
}

/// The first two types, one of each ancestry, of which a subscriber to one would get the other
/// though that does not extend it. An ancestry begins with a type, and ends with its root.
pub(super) fn clash<'a>(
    first: &'a [EventType],
    second: &'a [EventType],
) -> Option<(&'a EventType, &'a EventType)> {
    // Below the types that they share, each of the two lines lies under its topmost type.
    let mut pairs = first.iter().rev().zip(second.iter().rev());
    pairs.find(|(one, other)| one != other).filter(|(one, other)| one.meets(other))
}

impl EventType {
    /// Whether some topic is its own or lies below that, and is so for `other` too.
    fn meets(&self, other: &Self) -> bool {
        let mut levels = self.topic.split('/').zip(other.topic.split('/'));
        levels.all(|(own, other)| own == other || own == "+" || other == "+")
    }
}
