//! The kinds of value that a field may hold, and what each can be compared with.

use serde_json::Value;

use crate::query::filter::Constant;

/// A kind of JSON value. Null is none, since it fits every comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Number,
    Text,
    Truth,
    Array,
    Object,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Number, Self::Text, Self::Truth, Self::Array, Self::Object];

    /// Those that `schema` itself allows, apart from what it refers to or chooses among.
    pub fn in_schema(schema: &Value) -> impl Iterator<Item = Self> {
        let several = schema["type"].as_array().into_iter().flatten();
        let named = several.chain([&schema["type"]]).filter_map(Value::as_str);
        let values = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
        named.filter_map(Self::named).chain(values.filter_map(Self::of))
    }

    /// Whether a comparison of such a value with `constant` can be true.
    pub fn fits(self, constant: &Constant) -> bool {
        let value = constant.value();
        match self {
            _ if matches!(constant, Constant::Null | Constant::Duration(_)) => true,
            Self::Number => value.to_number().is_some(),
            // Text beside a number is the number that it spells.
            Self::Text => !matches!(constant, Constant::Bool(_)),
            Self::Truth => value.as_bool().is_some(),
            Self::Array | Self::Object => false,
        }
    }

    /// Whether a comparison of such a value with one of the `other` kind can be true.
    pub fn compares_with(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::Number | Self::Text, Self::Number | Self::Text) | (Self::Truth, Self::Truth)
        )
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Text => "text",
            Self::Truth => "a truth value",
            Self::Array => "an array",
            Self::Object => "an object",
        }
    }

    fn named(name: &str) -> Option<Self> {
        match name {
            "integer" | "number" => Some(Self::Number),
            "string" => Some(Self::Text),
            "boolean" => Some(Self::Truth),
            "array" => Some(Self::Array),
            "object" => Some(Self::Object),
            _ => None,
        }
    }

    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::Number(_) => Some(Self::Number),
            Value::String(_) => Some(Self::Text),
            Value::Bool(_) => Some(Self::Truth),
            Value::Array(_) => Some(Self::Array),
            Value::Object(_) => Some(Self::Object),
        }
    }
}
