//! One event type, and the checks of an event that is published on its topic.

use serde_json::{Value, json};

use super::EventType;
use super::limits::Limits;
use crate::query::schemas::{Shape, shortened};
use crate::types::event_type::Instance;
use crate::types::json_text::without_bom;
use crate::types::topics;

pub(super) struct Known {
    of: EventType,
    /// Its topic, with the JSON name of each field in braces.
    template: String,
    schema: Value,
    aliases: Vec<(Vec<String>, String)>,
    limits: Limits,
}

impl Known {
    pub fn new(of: EventType) -> Self {
        let schema = (of.schema)();
        let limits = Limits::new(of.name, &schema);
        Self { of, template: (of.levels)().join("/"), schema, aliases: (of.aliases)(), limits }
    }

    pub fn name(&self) -> &str {
        self.of.name
    }

    pub fn template(&self) -> &str {
        &self.template
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape { topic: self.of.topic, schema: &self.schema, aliases: &self.aliases }
    }

    pub fn summary(&self) -> Value {
        let parent = self.of.parent.map(|parent| parent().name);
        json!({"name": self.of.name, "topic": self.template, "parent": parent})
    }

    /// Says why an event is not of this type. Its `topic` is the type's, or lies below that.
    pub fn check(&self, topic: &str, payload: &[u8]) -> Result<(), String> {
        let payload = without_bom(payload);
        // Serde would also read a struct from an array, in which no filter finds a field.
        if !payload.trim_ascii_start().starts_with(b"{") && self.schema["type"] == "object" {
            return Err("expected a JSON object".into());
        }
        let event = (self.of.read)(payload).map_err(|error| self.explain(payload, &error))?;
        if self.of.topic.contains('+') {
            self.check_topic(topic, &*event)?;
        }
        self.limits.check(payload, &self.aliases, &*event)
    }

    fn check_topic(&self, topic: &str, event: &dyn Instance) -> Result<(), String> {
        let own = event.own_topic()?;
        let levels = topics::levels(&own).zip(topics::levels(topic));
        match levels.zip(topics::levels(&self.template)).find(|((own, given), _)| own != given) {
            Some(((own, given), field)) => Err(format!(
                "its topic has `{}` for `{field}`, but its payload has `{}`",
                shortened(given),
                shortened(own)
            )),
            None => Ok(()),
        }
    }

    fn explain(&self, payload: &[u8], error: &serde_json::Error) -> String {
        // Serde loses the path within a flattened field, so the ancestor that has it is asked.
        match self.of.ancestry().filter_map(|of| (of.trace)(payload)).last() {
            Some(found) if found.path().iter().len() > 0 => format!(
                "in `{}`, {}",
                shortened(&found.path().to_string()),
                shortened(&found.inner().to_string())
            ),
            _ => shortened(&error.to_string()),
        }
    }
}
