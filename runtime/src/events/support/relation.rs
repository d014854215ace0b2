//! Comparing what stands in the JSON with a constant, as Rust would compare the field.

use std::cmp::Ordering;

use serde_json::{Value, json};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::place::Place;
use super::{Condition, Constant};

/// How the field stands to the constant.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "they are Rust's six comparisons")]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Relation {
    /// The relation that holds when this one is `wanted`. JSON has no NaN, so what is not less is
    /// greater or equal.
    pub(super) fn when(self, wanted: bool) -> Self {
        match self {
            _ if wanted => self,
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    pub(super) fn holds_for(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }

    /// For a field that has a value.
    pub(super) fn test(self, place: &Place, constant: &Constant) -> Condition {
        match constant {
            Constant::Absent if self.holds_for(Ordering::Greater) => place.is_not_null(),
            Constant::Absent => Condition::NONE,
            Constant::Rounded(real) => self.test_rounded(place, *real),
            Constant::Uuid(id) => self.test_uuid(place, *id),
            exact => place.test(self.name(), exact.verbatim()),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Eq => "eq",
            Self::Ne => "ne",
            Self::Lt => "lt",
            Self::Le => "le",
            Self::Gt => "gt",
            Self::Ge => "ge",
        }
    }

    /// Many numbers are read as the same `f32`, and all lie between its neighbours.
    fn test_rounded(self, place: &Place, constant: f32) -> Condition {
        let test = |relation: Self, bound: f32| match bound.is_finite() {
            true => place.test(relation.name(), f64::from(bound)),
            false => place.is_not_null(),
        };
        let at_least = || test(Self::Gt, constant.next_down());
        let at_most = || test(Self::Lt, constant.next_up());
        match self {
            Self::Ne | Self::Lt | Self::Gt => test(self, constant),
            Self::Le => at_most(),
            Self::Ge => at_least(),
            Self::Eq => Condition::all([at_least(), at_most()]),
        }
    }

    /// UUIDs with hyphens have the order of their text. Those in other spellings are let through.
    fn test_uuid(self, place: &Place, id: Uuid) -> Condition {
        if matches!(self, Self::Eq | Self::Ne) {
            return is_among(place, &[Constant::Uuid(id)], matches!(self, Self::Eq));
        }
        Condition::any([
            place.meets(|field| json!({self.name(): [lower(field), id.hyphenated().to_string()]})),
            place.meets(
                |field| json!({"ne": [{"function": "length", "args": [field]}, Hyphenated::LENGTH]}),
            ),
        ])
    }
}

/// For a field that has a value: whether it equals one of `constants` is as `wanted`.
pub(super) fn is_among(place: &Place, constants: &[Constant], wanted: bool) -> Condition {
    let (mut verbatim, mut ids, mut parts) = (Vec::new(), Vec::new(), Vec::new());
    for constant in constants {
        match (constant, constant.verbatim()) {
            (_, Some(json)) => verbatim.push(json),
            (Constant::Uuid(id), _) => ids.extend([
                id.hyphenated().to_string(),
                id.simple().to_string(),
                id.braced().to_string(),
                id.urn().to_string(),
            ]),
            _ => parts.push(Relation::Eq.when(wanted).test(place, constant)),
        }
    }
    if !verbatim.is_empty() {
        parts.push(place.gives(wanted, |field| json!({"in": [field, verbatim]})));
    }
    if !ids.is_empty() {
        parts.push(place.gives(wanted, |field| json!({"in": [lower(field), ids]})));
    }
    if wanted { Condition::any(parts) } else { Condition::all(parts) }
}

fn lower(text: Value) -> Value {
    json!({"function": "lower", "args": [text]})
}
