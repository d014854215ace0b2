//! The evaluator's functions that never fault: a value of the wrong type makes them null.

use super::evaluate::{Evaluated, Evaluator};
use super::{Builtin, Expr, Type, Typing, Value, builtins, compare};

/// A real has no digits beyond so many places from its point that rounding could change.
const MOST_PLACES: f64 = 300.0;

/// The first of `values` that is not null.
pub(super) fn coalesce<'a>(values: &'a [Expr], evaluator: &mut Evaluator<'a>) -> Evaluated<'a> {
    for expr in values {
        match evaluator.value(expr)? {
            Value::Null if !evaluator.values.is_unknown(expr) => {}
            value => return Ok(value),
        }
    }
    Ok(Value::Null)
}

/// The value after the first condition that is true, or else the odd one at the end.
pub(super) fn case<'a>(parts: &'a [Expr], evaluator: &mut Evaluator<'a>) -> Evaluated<'a> {
    let (branches, otherwise) = parts.as_chunks();
    for [when, then] in branches {
        match evaluator.value(when)?.as_bool() {
            Some(true) => return evaluator.value(then),
            None if evaluator.values.is_unknown(when) => return Ok(Value::Null),
            _ => {}
        }
    }
    otherwise.first().map_or(Ok(Value::Null), |value| evaluator.value(value))
}

/// The value of `builtin` for arguments that are not null.
pub(super) fn call<'a>(builtin: Builtin, arguments: &[Value<'a>]) -> Option<Value<'a>> {
    Some(match (builtin, arguments) {
        (Builtin::Magnitude, [number]) => match number.to_number()? {
            Value::Int(int) => Value::Int(int.checked_abs()?),
            real => Value::Float(real.as_f64()?.abs()),
        },
        (Builtin::Round, [number]) => round(number, 0.0)?,
        (Builtin::Round, [number, places]) => round(number, places.as_f64()?.trunc())?,
        (Builtin::Size, [Value::List(list)]) => Value::Int(list.iter().len() as i128),
        (Builtin::Size, [text]) => Value::Int(text.as_str()?.chars().count() as i128),
        (Builtin::ToInteger, [Value::Bool(truth)]) => Value::Int((*truth).into()),
        (Builtin::ToInteger, [number]) => match number.to_number()? {
            Value::Float(real) => whole(real.trunc())?,
            int => int,
        },
        (Builtin::ToReal, [Value::Bool(truth)]) => Value::Float(u8::from(*truth).into()),
        (Builtin::ToReal, [number]) => Value::Float(number.as_f64()?),
        (Builtin::ToText, [value]) => builtins::cast(value.clone(), Type::Text).ok()?,
        (Builtin::ToBoolean, [value]) => Value::Bool(truth_of(value)?),
        (_, [Value::List(list), value]) => {
            let comparison = builtin.comparison_of_any()?;
            let holds = |it| compare::compare(comparison, Typing::Selector, &it, value);
            Value::Bool(list.iter().any(|element| holds(element) == Ok(Some(true))))
        }
        _ => return None,
    })
}

fn whole(real: f64) -> Option<Value<'static>> {
    (real.abs() < u64::MAX as f64).then_some(Value::Int(real as i128))
}

/// Halves go away from zero. Without decimals, the result is an integer.
fn round(number: &Value<'_>, places: f64) -> Option<Value<'static>> {
    let number = number.to_number()?;
    if matches!(number, Value::Int(_)) && places >= 0.0 {
        return Some(number);
    }
    let (real, scale) = (number.as_f64()?, 10_f64.powf(places.abs().min(MOST_PLACES)));
    let rounded =
        if places < 0.0 { (real / scale).round() * scale } else { (real * scale).round() / scale };
    let rounded = if rounded.is_finite() { rounded } else { real };
    whole(rounded).filter(|_| places <= 0.0).or(Some(Value::Float(rounded)))
}

fn truth_of(value: &Value<'_>) -> Option<bool> {
    let is_among = |words: [&str; 3]| {
        value
            .as_str()
            .is_some_and(|it| words.iter().any(|word| it.trim().eq_ignore_ascii_case(word)))
    };
    match value {
        Value::Bool(truth) => Some(*truth),
        _ if is_among(["true", "on", "yes"]) => Some(true),
        _ if is_among(["false", "off", "no"]) => Some(false),
        _ => value.as_f64().map(|number| number != 0.0),
    }
}
