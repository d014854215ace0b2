//! An event type as a value, which a broker can hold without knowing the Rust type.

use std::iter::successors;

use serde_json::Value;

/// An event type, as a value.
#[derive(Clone, Copy)]
pub struct EventType {
    pub(crate) name: &'static str,
    /// With `+` for each field.
    pub(crate) topic: &'static str,
    pub(crate) rust_path: &'static str,
    pub(crate) parent: Option<fn() -> Self>,
    /// The levels of its topic, with each field's name in the JSON in braces.
    pub(crate) levels: fn() -> Vec<String>,
    pub(crate) aliases: fn() -> Vec<Alias>,
    pub(crate) schema: fn() -> Value,
    pub(crate) read: fn(&[u8]) -> serde_json::Result<Box<dyn Instance>>,
    /// Where `read` fails, which takes longer to find than that it does.
    #[cfg(feature = "typed")]
    pub(crate) trace: fn(&[u8]) -> Option<serde_path_to_error::Error<serde_json::Error>>,
}

/// The path to a field, and an alias of that field.
type Alias = (Vec<String>, String);

/// A value of some event type.
pub(crate) trait Instance {
    /// The topic on which it is published, or why it has none.
    fn own_topic(&self) -> Result<String, String>;
    /// The JSON that the Rust client would publish for it.
    fn own_json(&self) -> Option<Value>;
}

impl EventType {
    /// This type, its parent, and so on.
    pub(crate) fn ancestry(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |child| child.parent.map(|parent| parent()))
    }
}
