//! The `typed` feature: the broker holds events and filters to the product's event types.

mod schema;

use std::collections::BTreeMap;
use std::iter::successors;
use std::rc::Rc;

use serde_json::{Deserializer, Value, json};

pub use crate::events::support::EventType;
use crate::plugin::{Context, InputFilter, Interest, Lifecycle, Reply, Service, Verdict};
use crate::query::filter::{Field, Source};
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, read_string};
use crate::types::refusal::Refusal;
use crate::types::topics;

/// The most characters that a refusal quotes of a client's text.
const MAX_QUOTED: usize = 200;

/// Checks events and filters, and answers `types.list` and `types.schema`. Clones share the types.
#[derive(Clone, Debug)]
pub struct Typed {
    by_topic: Rc<BTreeMap<&'static str, Known>>,
    longest_topic: usize,
}

#[derive(Debug)]
struct Known {
    of: EventType,
    schema: Value,
}

impl Typed {
    /// Knows `types` and their ancestors.
    pub fn new(types: &[EventType]) -> Self {
        let mut by_topic = BTreeMap::new();
        for of in types.iter().copied().flat_map(ancestry) {
            by_topic.entry(of.topic).or_insert_with(|| Known { of, schema: (of.schema)() });
        }
        let longest_topic = by_topic.keys().map(|topic| topic.len()).max().unwrap_or(0);
        Self { by_topic: Rc::new(by_topic), longest_topic }
    }

    /// The type whose topic this is, or else the nearest one above it.
    fn nearest(&self, topic: &str) -> Option<&Known> {
        let ends = topic.match_indices('/').map(|(at, _)| at).chain([topic.len()]);
        let ends = ends.take_while(|end| *end <= self.longest_topic);
        ends.map_while(|end| self.by_topic.get(&topic[..end])).last()
    }

    fn list(&self) -> String {
        Value::from_iter([("types", Value::from_iter(self.by_topic.values().map(Known::summary)))])
            .to_string()
    }

    fn schema(&self, request: &Object<'_>) -> Reply {
        let wanted = request.get("type").and_then(read_string);
        let wanted = wanted.ok_or_else(|| Refusal::invalid("`type` must be a name or a topic"))?;
        let named: Vec<_> = match self.by_topic.get(&*wanted) {
            Some(known) => vec![known],
            None => self.by_topic.values().filter(|known| known.of.name == wanted).collect(),
        };
        let [known] = named[..] else {
            let (wanted, topics) = (shortened(&wanted), listed(self.by_topic.keys().copied()));
            let count = if named.is_empty() { "no" } else { "more than one" };
            return Err(Refusal::invalid(format!(
                "{count} type is called `{wanted}`; the types are {topics}"
            )));
        };
        let mut reply = known.summary();
        reply["schema"] = known.schema.clone();
        Ok(reply.to_string())
    }
}

impl Known {
    fn summary(&self) -> Value {
        let parent = self.of.parent.map(|parent| parent().name);
        json!({"name": self.of.name, "topic": self.of.topic, "parent": parent})
    }

    fn check(&self, payload: &[u8]) -> Result<(), String> {
        // Serde would also read a struct from an array, in which no filter finds a field.
        if !payload.trim_ascii_start().starts_with(b"{") && self.schema["type"] == "object" {
            return Err("expected a JSON object".into());
        }
        let mut json = Deserializer::from_slice(payload);
        (self.of.read)(&mut json).and_then(|()| json.end()).map_err(|error| {
            // Serde loses the path within a flattened field, so the ancestor that has it is asked.
            let trace = |of: EventType| (of.trace)(&mut Deserializer::from_slice(payload));
            match ancestry(self.of).filter_map(trace).last() {
                Some(found) if found.path().iter().len() > 0 => format!(
                    "in `{}`, {}",
                    shortened(&found.path().to_string()),
                    shortened(&found.inner().to_string())
                ),
                _ => shortened(&error.to_string()),
            }
        })
    }
}

impl InputFilter for Typed {
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let clears_retained = event.envelope().retain && event.payload().is_empty();
        if let Some(known) = self.nearest(event.topic()).filter(|_| !clears_retained) {
            known.check(event.payload()).map_err(|why| {
                Refusal::invalid(format!("the event does not fit `{}`: {why}", known.of.name))
            })?;
        }
        Ok(Verdict::Pass)
    }
}

impl Service for Typed {
    fn check_interest(&mut self, on: &Interest<'_>, _: &Context<'_>) -> Result<(), Refusal> {
        // One that begins with a wildcard also reaches topics without a type, and any field.
        let is_typed = self.by_topic.contains_key(topics::first_level(on.topic).0);
        let Some(filter) = on.filter.filter(|_| is_typed) else { return Ok(()) };
        let reached = self.by_topic.values().filter(|it| topics::matches(on.topic, it.of.topic));
        let schemas: Vec<_> = reached.map(|known| &known.schema).collect();
        let is_in_payload = |field: &&Field| matches!(field.source, Source::Any | Source::Data);
        for field in filter.fields().filter(is_in_payload).filter(|_| !schemas.is_empty()) {
            schema::find(&schemas, &field.path).map_err(|missing| {
                Refusal::invalid(format!(
                    "no type on `{}` has the field `{}`; {}",
                    shortened(on.topic),
                    shortened(&missing.path),
                    missing.alternatives(),
                ))
            })?;
        }
        Ok(())
    }
}

impl Commands for Typed {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        _: SessionId,
        _: &mut Context<'_>,
    ) -> Option<Reply> {
        match name {
            "types.list" => Some(Ok(self.list())),
            "types.schema" => Some(self.schema(request)),
            _ => None,
        }
    }
}

/// A type, its parent, and so on.
fn ancestry(of: EventType) -> impl Iterator<Item = EventType> {
    successors(Some(of), |child| child.parent.map(|parent| parent()))
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
