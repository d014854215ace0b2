//! An event type as a value: for the broker, and for the compiler's probe.

use std::any::type_name;
use std::iter::successors;

use serde_json::{Value, json};

use super::support::Layout;
use super::{TopicError, TypedEvent, topic};

/// An event type, as a value.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "typed"), expect(dead_code, reason = "only a broker reads payloads"))]
pub struct EventType {
    pub(crate) name: &'static str,
    /// With `+` for each field.
    pub(crate) topic: &'static str,
    template: &'static str,
    rust_path: &'static str,
    layout: &'static Layout,
    pub(crate) parent: Option<fn() -> Self>,
    pub(crate) schema: fn() -> Value,
    pub(crate) read: fn(&[u8]) -> serde_json::Result<Box<dyn Instance>>,
    /// Where `read` fails, which takes longer to find than that it does.
    #[cfg(feature = "typed")]
    pub(crate) trace: fn(&[u8]) -> Option<serde_path_to_error::Error<serde_json::Error>>,
}

/// A value of some event type.
#[cfg_attr(not(feature = "typed"), expect(dead_code, reason = "only a broker reads payloads"))]
pub(crate) trait Instance {
    fn own_topic(&self) -> Result<String, TopicError>;
    /// The JSON that the Rust client would publish for it.
    fn own_json(&self) -> Option<Value>;
}

impl<E: TypedEvent> Instance for E {
    fn own_topic(&self) -> Result<String, TopicError> {
        self.topic()
    }

    fn own_json(&self) -> Option<Value> {
        // `to_value` would widen an `f32` of 0.1 to 0.10000000149.
        serde_json::from_slice(&serde_json::to_vec(self).ok()?).ok()
    }
}

impl EventType {
    /// Describes `E`.
    pub fn of<E: TypedEvent>() -> Self {
        Self {
            name: E::NAME,
            topic: E::TOPIC,
            template: E::TEMPLATE,
            rust_path: type_name::<E>(),
            layout: E::LAYOUT,
            parent: E::PARENT,
            schema: || schemars::SchemaGenerator::default().into_root_schema_for::<E>().to_value(),
            read: |json| Ok(Box::new(serde_json::from_slice::<E>(json)?)),
            #[cfg(feature = "typed")]
            trace: |json| {
                let mut json = serde_json::Deserializer::from_slice(json);
                serde_path_to_error::deserialize::<_, E>(&mut json).err()
            },
        }
    }

    /// This type, its parent, and so on.
    pub(crate) fn ancestry(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |child| child.parent.map(|parent| parent()))
    }

    /// The levels of its topic, with each field's name in the JSON in braces.
    pub(crate) fn levels(&self) -> Vec<String> {
        let mut levels = self.parent.map_or_else(Vec::new, |parent| parent().levels());
        let own = topic::levels(self.topic, self.template).skip(levels.len());
        levels.extend(own.map(|(level, field)| match field {
            Some(field) => format!("{{{}}}", self.layout.key_of(field).unwrap_or(field)),
            None => level.to_owned(),
        }));
        levels
    }

    /// Each alias of a field, after the path to that field.
    pub(crate) fn aliases(&self) -> Vec<(Vec<String>, String)> {
        self.layout.aliases()
    }
}

/// What the compiler learns of `E`, which its crate exports as `listed`: a JSON object.
pub fn describe<E: TypedEvent>(listed: &str) -> String {
    let ancestry = EventType::of::<E>().ancestry().map(|it| {
        json!({
            "rust_path": it.rust_path,
            "topic": it.topic,
            "template": it.levels().join("/"),
            "schema": (it.schema)(),
            "aliases": it.aliases(),
        })
    });
    let ancestry = Value::from_iter(ancestry);
    json!({"type": listed, "kinds": ["event"], "name": E::NAME, "ancestry": ancestry}).to_string()
}
