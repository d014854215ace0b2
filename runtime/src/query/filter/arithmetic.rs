//! Calculating, by the rules of each kind of [`Numbers`].

use super::evaluate::Evaluated;
use super::{Arithmetic, Fault, Numbers, Value};

pub(super) fn calculate(
    operation: Arithmetic,
    numbers: Numbers,
    left: &Value<'_>,
    right: &Value<'_>,
) -> Evaluated<'static> {
    let (Some(left), Some(right)) = (operand(numbers, left)?, operand(numbers, right)?) else {
        return Ok(Value::Null);
    };
    let is_division = matches!(operation, Arithmetic::Divide | Arithmetic::Remainder);
    if is_division && numbers != Numbers::Wrapping && right.as_f64() == Some(0.0) {
        return Err(Fault::Math);
    }
    if let (&Value::Int(left), &Value::Int(right)) = (&left, &right) {
        let result = on_integers(operation, left, right);
        match numbers {
            Numbers::Wrapping if is_long(left) && is_long(right) => {
                return Ok(result.map_or(Value::Null, |int| Value::Int((int as i64).into())));
            }
            // An unsigned field beyond 63 bits has no width to wrap at.
            Numbers::Wrapping => return Ok(result.map_or(Value::Null, Value::Int)),
            Numbers::Checked32 => {
                return result.filter(|&int| is_int(int)).map(Value::Int).ok_or(Fault::Math);
            }
            Numbers::Exact => {
                let is_whole = |int: &i128| operation != Arithmetic::Divide || int * right == left;
                if let Some(int) = result.filter(is_whole) {
                    return Ok(Value::Int(int));
                }
            }
        }
    }
    let reals = left.as_f64().zip(right.as_f64());
    Ok(reals.map_or(Value::Null, |(left, right)| Value::Float(on_reals(operation, left, right))))
}

pub(super) fn negate(numbers: Numbers, value: &Value<'_>) -> Evaluated<'static> {
    calculate(Arithmetic::Multiply, numbers, &Value::Int(-1), value)
}

fn is_long(int: i128) -> bool {
    i64::try_from(int).is_ok()
}

fn is_int(int: i128) -> bool {
    i32::try_from(int).is_ok()
}

/// The number that `value` counts as, or `None` if the result is null.
fn operand(numbers: Numbers, value: &Value<'_>) -> Result<Option<Value<'static>>, Fault> {
    match (numbers, value, value.to_number()) {
        (_, Value::Null, _) => Ok(None),
        (Numbers::Wrapping, _, number) => Ok(number),
        (Numbers::Checked32, _, Some(Value::Int(int))) if is_int(int) => Ok(Some(Value::Int(int))),
        (Numbers::Exact, _, Some(number)) => Ok(Some(number)),
        (Numbers::Exact, &Value::Bool(truth), _) => Ok(Some(Value::Int(truth.into()))),
        _ => Err(Fault::Cast),
    }
}

fn on_integers(operation: Arithmetic, left: i128, right: i128) -> Option<i128> {
    match operation {
        Arithmetic::Add => left.checked_add(right),
        Arithmetic::Subtract => left.checked_sub(right),
        Arithmetic::Multiply => left.checked_mul(right),
        Arithmetic::Divide => left.checked_div(right),
        Arithmetic::Remainder => left.checked_rem(right),
    }
}

fn on_reals(operation: Arithmetic, left: f64, right: f64) -> f64 {
    match operation {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide => left / right,
        Arithmetic::Remainder => left % right,
    }
}
