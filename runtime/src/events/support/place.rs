//! A field's place in a payload, and the simplest tests of what stands there.

use serde_json::{Value, json};

use super::Condition;

/// Where a field may stand.
#[derive(Clone, Debug)]
pub(super) struct Place {
    /// One for each choice among aliases. Serde refuses a payload that uses two.
    paths: Vec<Vec<&'static str>>,
    /// Whether the field may have any value when nothing stands there.
    has_default: bool,
}

impl Place {
    /// The whole payload.
    pub fn root() -> Self {
        Self { paths: vec![Vec::new()], has_default: false }
    }

    /// The member that has one of `keys`. Without any, it is this place.
    pub fn below(mut self, keys: &[&'static str], has_default: bool) -> Self {
        if !keys.is_empty() {
            let longer = |key| self.paths.iter().map(move |path| [&path[..], &[key]].concat());
            self.paths = keys.iter().copied().flat_map(longer).collect();
        }
        Self { has_default: self.has_default || has_default, ..self }
    }

    /// What `node` makes of the field. That must not be true when nothing stands there.
    pub fn meets(&self, node: impl Fn(Value) -> Value) -> Condition {
        Condition::any(self.paths.iter().map(|path| Condition::test(node(json!({"data": path})))))
    }

    /// An operation of `tree` on the field and a constant.
    pub fn test(&self, operation: &str, operand: impl Into<Value>) -> Condition {
        let operand = operand.into();
        self.meets(|field| json!({operation: [field, operand]}))
    }

    /// What `node` makes of the field is `wanted`, and not null.
    pub fn gives(&self, wanted: bool, node: impl Fn(Value) -> Value) -> Condition {
        self.meets(|field| if wanted { node(field) } else { json!({"not": node(field)}) })
    }

    pub fn is_not_null(&self) -> Condition {
        self.gives(false, |field| json!({"is_null": field}))
    }

    pub fn is_null(&self) -> Condition {
        let is_null = |path| Condition::test(json!({"is_null": {"data": path}}));
        Condition::all(self.paths.iter().map(is_null))
    }

    /// `present`, or a payload with nothing here if `None` passes or a default might.
    pub fn or_absent(&self, present: Condition, none_passes: bool) -> Condition {
        match none_passes || self.has_default {
            true => Condition::any([present, self.is_null()]),
            false => present,
        }
    }
}
