//! A client's JSON Schema, which runs on the broker's one thread and so within fixed bounds.

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::Deserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::excerpt;
use super::survey::{self, Cost};
use crate::features::common::request::to_raw;

const MAX_TEXT: usize = 64 << 10;
const MAX_PATTERNS: usize = 32;
/// For a compiled pattern, and again for the cache with which it matches.
const MAX_PATTERN_SIZE: usize = 64 << 10;
pub(super) const MAX_PAYLOAD: usize = 1 << 20;
/// The most that a schema's weight times a payload's bytes may be.
const MAX_WORK: usize = 32 << 20;
const MAX_WEIGHT: usize = 32 << 10;
/// The most memory for finding out why an event does not fit, and what one error takes of it.
const MAX_ERROR_BYTES: usize = 64 << 20;
const ERROR_SIZE: usize = 256;

pub(super) struct Schema {
    /// Compact, and the same for schemas that differ only in their layout.
    text: Box<RawValue>,
    validator: Validator,
    cost: Cost,
}

impl Schema {
    pub fn compile(text: &str) -> Result<Self, String> {
        let mut schema = parse_value(text.as_bytes()).map_err(|error| error.to_string())?;
        let text = to_raw(&schema);
        if text.get().len() > MAX_TEXT {
            return Err(format!("it has over {} KiB", MAX_TEXT >> 10));
        }
        let cost = survey::cost_of(&schema)?;
        if cost.patterns > MAX_PATTERNS {
            return Err(format!("it has over {MAX_PATTERNS} patterns"));
        }
        if cost.weight > MAX_WEIGHT {
            return Err(format!("its weight is {}, and the limit {MAX_WEIGHT}", cost.weight));
        }
        // Without a name, it cannot be taken for a document that the validator knows.
        schema.as_object_mut().and_then(|keywords| keywords.remove("$id"));
        let linear = PatternOptions::regex().size_limit(MAX_PATTERN_SIZE);
        let validator = jsonschema::options()
            .offline()
            .with_pattern_options(linear.dfa_size_limit(MAX_PATTERN_SIZE))
            // The format `regex` would compile what an event brings.
            .should_validate_formats(false)
            .build(&schema)
            .map_err(|error| locate(&error, &error.to_string()))?;
        Ok(Self { text, validator, cost })
    }

    pub fn text(&self) -> &str {
        self.text.get()
    }

    pub fn json(&self) -> &RawValue {
        &self.text
    }

    pub fn patterns(&self) -> usize {
        self.cost.patterns
    }

    /// The most bytes of a payload that it will check.
    pub fn max_payload(&self) -> usize {
        MAX_PAYLOAD.min(MAX_WORK / self.cost.weight.max(1))
    }

    /// Says where `data` does not fit, and why.
    pub fn check(&self, data: &Value) -> Result<(), String> {
        if self.validator.is_valid(data) {
            return Ok(());
        }
        let most_errors = || error_bytes(data, 0).saturating_mul(self.cost.weight);
        if self.cost.has_alternatives && most_errors() > MAX_ERROR_BYTES {
            return Err("it is too large to find the place".to_owned());
        }
        // A long value would crowd out the reason.
        let explain = |error: ValidationError<'_>| {
            locate(&error, &error.masked_with("the value").to_string())
        };
        self.validator.validate(data).map_err(explain)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// Reads a client's JSON. `Value`'s own reader takes an object with serde_json's private key for
/// the JSON in that member's string, so a schema would judge other data than subscribers get.
pub(super) fn parse_value(json: &[u8]) -> serde_json::Result<Value> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = AsWritten.deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

struct AsWritten;

impl<'a> DeserializeSeed<'a> for AsWritten {
    type Value = Value;

    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<Value, D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'a> Visitor<'a> for AsWritten {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_u64(u64),
        visit_i64(i64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut items: S) -> Result<Value, S::Error> {
        std::iter::from_fn(|| items.next_element_seed(Self).transpose()).collect()
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<Value, M::Error> {
        let mut object = Map::new();
        while let Some(name) = members.next_key()? {
            object.insert(name, members.next_value_seed(Self)?);
        }
        Ok(Value::Object(object))
    }
}

fn locate(error: &ValidationError<'_>, reason: &str) -> String {
    match error.instance_path().as_str() {
        "" => excerpt(reason),
        place => format!("at `{}`, {}", excerpt(place), excerpt(reason)),
    }
}

/// The memory of one error for each value within `data`, whose place is `place` bytes long.
fn error_bytes(data: &Value, place: usize) -> usize {
    let own = ERROR_SIZE + place;
    match data {
        Value::Array(items) => {
            items.iter().map(|it| error_bytes(it, place + 8)).fold(own, usize::saturating_add)
        }
        Value::Object(members) => (members.iter())
            .map(|(name, it)| error_bytes(it, place + name.len() + 1))
            .fold(own, usize::saturating_add),
        _ => own,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compile(schema: &Value) -> Result<Schema, String> {
        Schema::compile(&schema.to_string())
    }

    #[test]
    fn a_heavier_schema_takes_smaller_events() {
        let fields = (0..500).map(|n| (format!("f{n}"), json!({"type": "number"})));
        let wide = compile(&json!({"properties": Value::from_iter(fields)})).unwrap();
        assert_eq!(wide.max_payload(), MAX_PAYLOAD);
        let heavy = compile(&json!({"allOf": vec![json!({"minimum": 0}); 1023]})).unwrap();
        assert_eq!(heavy.max_payload(), 32 << 10);
    }

    #[test]
    fn no_key_makes_an_object_stand_for_another_value() {
        let data = json!({"$serde_json::private::RawValue": "1", "z": [null, -1, 0.5, true]});
        assert_eq!(parse_value(data.to_string().as_bytes()).unwrap(), data);
    }

    #[test]
    fn errors_are_not_gathered_without_bound() {
        let branches = vec![json!({"items": {"type": "string"}}); 100];
        let schema = compile(&json!({"properties": {"a": {"anyOf": branches}}})).unwrap();
        assert!(schema.check(&json!({"a": [1]})).unwrap_err().starts_with("at `/a`"));
        assert!(schema.check(&json!({"a": vec![1; 10_000]})).unwrap_err().contains("too large"));
    }

    #[test]
    fn a_property_may_have_the_name_of_a_keyword() {
        let names = json!({"$ref": {"type": "string"}, "$id": {"const": {"$ref": "#"}}});
        let schema = compile(&json!({"$id": "urn:example", "properties": names})).unwrap();
        assert_eq!(schema.check(&json!({"$ref": "a"})), Ok(()));
        assert!(schema.check(&json!({"$ref": 1})).is_err());
    }
}
