//! Values as JSON, with arrays and objects taken from the payload, since a filter keeps none.

use super::json::write_value;
use crate::query::filter::{Expr, Field, Step, Value, Values};
use crate::types::event::Event;
use crate::types::json_text::{Object, is_value, read_elements, repair};

/// Appends the value of `expr` for `event`, whose fields `values` has. A fault gives `null`.
pub fn write_evaluated(out: &mut String, expr: &Expr, values: &dyn Values, event: &Event<'_>) {
    match expr.evaluate(values).unwrap_or_default() {
        // Only a field can hold such a value, be it one that `CASE` or `COALESCE` has chosen.
        value @ (Value::List(_) | Value::Opaque) => {
            let field = expr.fields().find(|field| values.get(field) == value);
            let source = field.and_then(|field| source_of(field, event));
            out.push_str(source.as_deref().unwrap_or("null"));
        }
        value => write_value(out, &value),
    }
}

/// A part of a JSON payload as that has it, on one line.
pub fn source_of(field: &Field, event: &Event<'_>) -> Option<String> {
    let mut repaired = String::new();
    let whole = match str::from_utf8(event.payload()) {
        Ok(text) if is_value(text) => text,
        _ => repair(event.payload(), &mut repaired).ok().map(|()| &*repaired)?,
    };
    let part = field.path.iter().try_fold(whole, |json, step| match step {
        Step::Name(name) => Object::parse(json).ok()?.get(name),
        Step::Index(index) => read_elements(json)?.get(*index as usize).copied(),
    });
    Some(part?.trim_ascii().replace(['\n', '\r'], ""))
}
