//! Comparing two values.

use std::cmp::Ordering;

use super::{Comparison, Constant, Fault, Typing, Value};

impl Comparison {
    /// The comparison that says the same with its operands swapped.
    #[doc(hidden)]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    /// Whether it asks for an order, and not just for equality.
    #[doc(hidden)]
    pub fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// `order` is `None` if one side is not a number (NaN).
    fn holds_for(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        }
    }
}

/// `None` is unknown.
pub(super) fn compare(
    comparison: Comparison,
    typing: Typing,
    left: &Value<'_>,
    right: &Value<'_>,
) -> Result<Option<bool>, Fault> {
    if matches!((left, right), (Value::Null, _) | (_, Value::Null)) {
        return Ok(None);
    }
    // Two texts are equal as text. They are ordered as the numbers that they spell if both are
    // properties, or if text has no order of its own.
    let are_untyped = matches!((left, right), (Value::Untyped(_), Value::Untyped(_)));
    let orders_numbers = comparison.is_ordering() && (are_untyped || typing == Typing::Selector);
    if (left.is_number() || right.is_number() || orders_numbers)
        && let (Some(left), Some(right)) = (left.to_number(), right.to_number())
    {
        return Ok(Some(comparison.holds_for(match (&left, &right) {
            (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
            _ => left.as_f64().partial_cmp(&right.as_f64()),
        })));
    }
    let order = match (left.as_str(), right.as_str()) {
        (Some(left), Some(right)) => Some(left.cmp(right)),
        _ => left.as_bool().zip(right.as_bool()).map(|(left, right)| left.cmp(&right)),
    };
    match (order, typing) {
        (None, Typing::Strict) => Err(Fault::Cast),
        (None, _) => Ok(Some(false)),
        (Some(_), Typing::Selector) if comparison.is_ordering() => Ok(Some(false)),
        (order, _) => Ok(Some(comparison.holds_for(order))),
    }
}

pub(super) fn is_among(
    value: &Value<'_>,
    typing: Typing,
    constants: &[Constant],
) -> Result<Option<bool>, Fault> {
    for constant in constants {
        if compare(Comparison::Equal, typing, value, &constant.value())? == Some(true) {
            return Ok(Some(true));
        }
    }
    Ok((*value != Value::Null).then_some(false))
}
