//! Makes a value of an event type: for the broker, and for the compiler's probe.

use std::any::type_name;

use serde_json::{Value, json};

use super::{TypedEvent, topic};
pub use crate::types::event_type::EventType;
use crate::types::event_type::Instance;

impl<E: TypedEvent> Instance for E {
    fn own_topic(&self) -> Result<String, String> {
        self.topic().map_err(|error| error.to_string())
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
            rust_path: type_name::<E>(),
            parent: E::PARENT,
            levels: levels::<E>,
            aliases: || E::LAYOUT.aliases(),
            schema: || schemars::SchemaGenerator::default().into_root_schema_for::<E>().to_value(),
            read: |json| Ok(Box::new(serde_json::from_slice::<E>(json)?)),
            #[cfg(feature = "typed")]
            trace: |json| {
                let mut json = serde_json::Deserializer::from_slice(json);
                serde_path_to_error::deserialize::<_, E>(&mut json).err()
            },
        }
    }
}

fn levels<E: TypedEvent>() -> Vec<String> {
    let mut levels = E::PARENT.map_or_else(Vec::new, |parent| (parent().levels)());
    let own = topic::levels(E::TOPIC, E::TEMPLATE).skip(levels.len());
    levels.extend(own.map(|(level, field)| match field {
        Some(field) => format!("{{{}}}", E::LAYOUT.key_of(field).unwrap_or(field)),
        None => level.to_owned(),
    }));
    levels
}

/// What the compiler learns of `E`, which its crate exports as `listed`: a JSON object.
pub fn describe<E: TypedEvent>(listed: &str) -> String {
    let ancestry = EventType::of::<E>().ancestry().map(|it| {
        json!({
            "rust_path": it.rust_path,
            "topic": it.topic,
            "template": (it.levels)().join("/"),
            "schema": (it.schema)(),
            "aliases": (it.aliases)(),
        })
    });
    let ancestry = Value::from_iter(ancestry);
    json!({"type": listed, "kinds": ["event"], "name": E::NAME, "ancestry": ancestry}).to_string()
}
