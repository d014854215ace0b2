//! From elements to the tree.

use std::time::Duration;

use super::document::{Attribute, Element};
use super::names;
use crate::query::filter::{Argument, Comparison, Constant, Expr, Mistake, Real, Typing, Value};
use crate::types::units::parse_duration;

/// How long a sequence may take unless it says. In YANCEES, a partial match lasts for ever.
const DEFAULT_WITHIN: Duration = Duration::from_secs(60);

pub fn read(element: &Element) -> Result<Expr, Mistake> {
    let comparison = match &*element.name {
        "filter" | "and" => return joined(element, Expr::And),
        "or" => return joined(element, Expr::Or),
        "not" => return joined(element, Expr::And).map(|all| !all),
        "sequence" => return sequence(element),
        "absent" => {
            let value = joined(element, Expr::And)?;
            return Ok(call(element, vec![Argument { key: None, value, at: element.at }]));
        }
        "eq" => Comparison::Equal,
        "ne" => Comparison::NotEqual,
        "lt" => Comparison::Less,
        "le" => Comparison::LessOrEqual,
        "gt" => Comparison::Greater,
        "ge" => Comparison::GreaterOrEqual,
        _ => {
            let known = "filter, and, or, not, sequence, absent, EQ, NE, LT, LE, GT or GE";
            return Err(element.mistake(format_args!("is no condition: expected {known}")));
        }
    };
    constraint(element, comparison)
}

fn joined(element: &Element, join: fn(Vec<Expr>) -> Expr) -> Result<Expr, Mistake> {
    element.allow_attributes(&[])?;
    let operands = element.elements()?.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    match <[Expr; 1]>::try_from(operands) {
        Ok([only]) => Ok(only),
        Err(several) if !several.is_empty() => Ok(join(several)),
        Err(_) if element.name == "filter" => Ok(Expr::TRUE),
        Err(_) => Err(element.mistake("needs a condition")),
    }
}

fn sequence(element: &Element) -> Result<Expr, Mistake> {
    element.allow_attributes(&["within", "by"])?;
    let step = |step: &Element| Ok(Argument { key: None, value: read(step)?, at: step.at });
    let mut arguments = element.elements()?.iter().map(step).collect::<Result<Vec<_>, _>>()?;
    let (within, at) = match element.attribute("within") {
        Some(&Attribute { ref value, at, .. }) => {
            (parse_duration(value).map_err(|why| Mistake::new(at, why.to_string()))?, at)
        }
        None => (DEFAULT_WITHIN, element.at),
    };
    arguments.push(Argument { key: Some("within".into()), value: Expr::constant(within), at });
    if let Some(&Attribute { ref value, at, .. }) = element.attribute("by") {
        let value = Expr::Field(names::field(value, at)?);
        arguments.push(Argument { key: Some("by".into()), value, at });
    }
    Ok(call(element, arguments))
}

fn call(element: &Element, arguments: Vec<Argument>) -> Expr {
    Expr::call(element.name.as_str(), arguments, element.at)
}

fn constraint(element: &Element, comparison: Comparison) -> Result<Expr, Mistake> {
    element.allow_attributes(&[])?;
    let (name, value) = match element.elements()? {
        [name, value] | [value, name] if name.name == "name" && value.name == "value" => {
            (name, value)
        }
        _ => return Err(element.mistake("needs one `<name>` and one `<value>`")),
    };
    name.allow_attributes(&[])?;
    value.allow_attributes(&["type"])?;
    let field = Expr::Field(names::field(name.text()?, name.at)?);
    let (text, stated_type) = (value.text()?, value.attribute("type"));
    let constant = match stated_type {
        Some(stated) => typed(value, stated)?,
        None => number(text).or_else(|| boolean(text)).unwrap_or_else(|| text.into()),
    };
    if comparison.is_ordering() {
        return Ok(field.compare(comparison, Typing::Ordered, Expr::Constant(constant)));
    }
    // An untyped `247` equals the number and the text. Unlike `Constant::Untyped`, both are indexed.
    let equals = if stated_type.is_none() && !matches!(constant, Constant::Text(_)) {
        Expr::In(Box::new(field), Typing::Ordered, vec![constant, text.into()])
    } else {
        field.compare(Comparison::Equal, Typing::Ordered, Expr::Constant(constant))
    };
    Ok(if comparison == Comparison::Equal { equals } else { !equals })
}

fn typed(value: &Element, stated: &Attribute) -> Result<Constant, Mistake> {
    let text = value.text()?;
    let (constant, expected) = match &*stated.value.to_ascii_lowercase() {
        "yanceesstring" => return Ok(text.into()),
        "yanceesint" | "yanceesinteger" | "yanceeslong" => {
            (text.parse().ok().map(Constant::Int), "an integer")
        }
        "yanceesfloat" | "yanceesdouble" => (number(text), "a number"),
        "yanceesboolean" => (boolean(text), "`true` or `false`"),
        _ => {
            let known = "yanceesString, yanceesInt, yanceesLong, yanceesFloat, yanceesDouble";
            return Err(Mistake::new(stated.at, format!("expected {known} or yanceesBoolean")));
        }
    };
    constant.ok_or_else(|| value.mistake(format_args!("must hold {expected}")))
}

fn number(text: &str) -> Option<Constant> {
    match Value::Untyped(text).to_number()? {
        Value::Int(int) => Some(Constant::Int(int)),
        other => other.as_f64().map(|float| Constant::Float(Real(float))),
    }
}

fn boolean(text: &str) -> Option<Constant> {
    Value::Untyped(text).as_bool().map(Constant::Bool)
}
