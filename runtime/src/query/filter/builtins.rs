//! Casts, and the evaluator's own functions.

use std::borrow::Cow;
use std::ops::Range;

pub use super::builtin::Builtin;
use super::evaluate::{Evaluated, Evaluator};
use super::value::LONGEST_NUMBER;
use super::{Comparison, Expr, Fault, Type, Typing, Value, compare, sql_builtins};

pub(super) fn cast(value: Value<'_>, to: Type) -> Evaluated<'_> {
    let cast = match (to, &value) {
        (_, Value::Null) | (Type::Boolean, Value::Bool(_)) | (Type::Text, Value::Text(_)) => {
            Some(value)
        }
        (Type::Boolean, _) => {
            // Unlike a comparison, a cast allows no padding.
            let spells = |word| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word));
            (spells("true") || spells("false")).then(|| Value::Bool(spells("true")))
        }
        (Type::Integer, &Value::Bool(truth)) => Some(Value::Int(truth.into())),
        (Type::Integer, &Value::Int(int)) => i32::try_from(int).ok().map(|_| value),
        // Such as a window's average, which is truncated as an integer division is.
        (Type::Integer, &Value::Float(float)) if float.is_finite() => {
            i32::try_from(float as i64).ok().map(|int| Value::Int(int.into()))
        }
        (Type::Integer, _) => {
            let short = value.as_str().filter(|text| text.len() <= LONGEST_NUMBER);
            short.and_then(|text| text.parse::<i32>().ok()).map(|int| Value::Int(int.into()))
        }
        (Type::Text, &Value::Untyped(text)) => Some(Value::Text(text.into())),
        (Type::Text, Value::Bool(truth)) => Some(Value::Text(truth.to_string().into())),
        (Type::Text, Value::Int(int)) => Some(Value::Text(int.to_string().into())),
        (Type::Text, Value::Float(float)) => Some(Value::Text(float.to_string().into())),
        (Type::Text, _) => None,
    };
    cast.ok_or(Fault::Cast)
}

pub(super) fn call<'a>(
    builtin: Builtin,
    arguments: &'a [Expr],
    evaluator: &mut Evaluator<'a>,
) -> Evaluated<'a> {
    match builtin {
        Builtin::Case => return sql_builtins::case(arguments, evaluator),
        Builtin::Coalesce => return sql_builtins::coalesce(arguments, evaluator),
        _ => {}
    }
    let mut values = smallvec::SmallVec::<[_; 3]>::new();
    for argument in arguments {
        let value = evaluator.value(argument)?;
        evaluator.spend(match &value {
            Value::Null => return Ok(Value::Null),
            Value::List(list) if builtin == Builtin::HasElement => 8 * list.iter().len(),
            Value::List(list) if builtin.comparison_of_any().is_some() => 32 * list.iter().len(),
            // Only ASCII changes its case at the speed of a search.
            Value::Text(_) | Value::Untyped(_)
                if matches!(builtin, Builtin::Lower | Builtin::Upper) =>
            {
                4 * text(&value)?.len()
            }
            other => other.as_str().map_or(0, str::len),
        })?;
        values.push(value);
    }
    Ok(match (builtin, &values[..]) {
        (Builtin::Abs, [number]) => {
            Value::Int(integer(number)?.checked_abs().ok_or(Fault::Math)?.into())
        }
        (Builtin::Now, []) => Value::Int(evaluator.values.now().unix_millis().into()),
        (Builtin::Length, [Value::List(list)]) => Value::Int(list.iter().len() as i128),
        (Builtin::Length, [whole]) => Value::Int(text(whole)?.chars().count() as i128),
        (Builtin::Contains, [whole, part]) => Value::Bool(text(whole)?.contains(text(part)?)),
        (Builtin::HasElement, [Value::List(list), wanted]) => {
            Value::Bool(list.iter().any(|element| {
                compare::compare(Comparison::Equal, Typing::Ordered, &element, wanted)
                    == Ok(Some(true))
            }))
        }
        (Builtin::HasElement, [_, _]) => return Err(Fault::Cast),
        (Builtin::Lower, [whole]) => Value::Text(text(whole)?.to_lowercase().into()),
        (Builtin::Upper, [whole]) => Value::Text(text(whole)?.to_uppercase().into()),
        (Builtin::Trim, [whole]) => {
            let (all, rest) = (text(whole)?, text(whole)?.trim_start());
            let start = all.len() - rest.len();
            slice(whole, start..start + rest.trim_end().len())?
        }
        (Builtin::Concat, parts) => join("", parts)?,
        (Builtin::ConcatWith, [separator, parts @ ..]) => {
            evaluator.spend(text(separator)?.len().saturating_mul(parts.len()))?;
            join(text(separator)?, parts)?
        }
        (Builtin::Left, [whole, length]) => characters(whole, 0, count(length)?)?,
        (Builtin::Right, [whole, length]) => characters(
            whole,
            text(whole)?.chars().count().saturating_sub(count(length)?),
            usize::MAX,
        )?,
        (Builtin::Substring, [whole, position]) => {
            substring(whole, integer(position)?, usize::MAX)?
        }
        (Builtin::Substring, [whole, position, length]) => {
            substring(whole, integer(position)?, count(length)?)?
        }
        _ if builtin.is_of_sql() => sql_builtins::call(builtin, &values).unwrap_or_default(),
        _ => return Err(Fault::Function),
    })
}

fn text<'v>(value: &'v Value<'_>) -> Result<&'v str, Fault> {
    value.as_str().ok_or(Fault::Cast)
}

fn integer(value: &Value<'_>) -> Result<i32, Fault> {
    match value.to_number() {
        Some(Value::Int(int)) => i32::try_from(int).map_err(|_| Fault::Cast),
        _ => Err(Fault::Cast),
    }
}

fn count(value: &Value<'_>) -> Result<usize, Fault> {
    usize::try_from(integer(value)?).map_err(|_| Fault::Function)
}

fn join(separator: &str, parts: &[Value<'_>]) -> Evaluated<'static> {
    let parts: Vec<_> = parts.iter().map(text).collect::<Result<_, _>>()?;
    Ok(Value::Text(parts.join(separator).into()))
}

fn substring<'a>(whole: &Value<'a>, position: i32, length: usize) -> Evaluated<'a> {
    let (total, distance) = (text(whole)?.chars().count(), position.unsigned_abs() as usize);
    match position {
        _ if distance > total => Err(Fault::Function),
        0 => slice(whole, 0..0),
        1.. => characters(whole, distance - 1, length),
        _ => characters(whole, total - distance, length),
    }
}

/// At most `length` characters, after the first `skip`.
fn characters<'a>(whole: &Value<'a>, skip: usize, length: usize) -> Evaluated<'a> {
    let offset =
        |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
    let start = offset(text(whole)?, skip);
    slice(whole, start..start + offset(&text(whole)?[start..], length))
}

/// A part of some text, which is still borrowed if that was.
fn slice<'a>(whole: &Value<'a>, bytes: Range<usize>) -> Evaluated<'a> {
    Ok(Value::Text(match *whole {
        Value::Text(Cow::Borrowed(all)) | Value::Untyped(all) => all[bytes].into(),
        _ => text(whole)?[bytes].to_owned().into(),
    }))
}
