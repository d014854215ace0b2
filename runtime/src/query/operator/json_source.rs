//! Values as JSON, with arrays and objects taken from the payload, since a filter keeps none.

use super::json::write_value;
use crate::query::filter::{Builtin, Expr, Field, Format, Step, Value, Values};
use crate::types::event::Event;
use crate::types::json_text::{Object, is_value, read_elements, repair};

/// An event, and what has been read of it.
#[derive(Clone, Copy)]
pub struct JsonSource<'a> {
    /// The event.
    pub event: &'a Event<'a>,
    /// What has read it.
    pub format: &'a dyn Format,
    /// Its fields.
    pub values: &'a dyn Values,
}

impl JsonSource<'_> {
    /// Appends the value of `expr`. A fault gives `null`.
    pub fn write(&self, out: &mut String, expr: &Expr) {
        match expr.evaluate(self.values).unwrap_or_default() {
            Value::List(_) | Value::Opaque => {
                let json = self.chosen_field(expr).and_then(|field| self.part(field));
                out.push_str(json.as_deref().unwrap_or("null"));
            }
            value => write_value(out, &value),
        }
    }

    /// A part of the payload, on one line.
    pub fn part(&self, field: &Field) -> Option<String> {
        let (converted, mut repaired) = (self.format.to_json(self.event), String::new());
        let payload = converted.as_deref().unwrap_or(self.event.payload());
        let whole = match str::from_utf8(payload) {
            Ok(text) if is_value(text) => text,
            _ => repair(payload, &mut repaired).ok().map(|()| &*repaired)?,
        };
        let part = field.path.iter().try_fold(whole, |json, step| match step {
            Step::Name(name) => Object::parse(json).ok()?.get(name),
            Step::Index(index) => read_elements(json)?.get(*index as usize).copied(),
        });
        Some(part?.trim_ascii().replace(['\n', '\r'], ""))
    }

    /// The field that gives `expr` its array or object.
    fn chosen_field<'e>(&self, expr: &'e Expr) -> Option<&'e Field> {
        match expr {
            Expr::Builtin(Builtin::Case, parts) => {
                let (branches, otherwise) = parts.as_chunks();
                let taken = branches.iter().find(|[when, _]| when.matches(self.values));
                self.chosen_field(taken.map(|[_, then]| then).or(otherwise.first())?)
            }
            Expr::Builtin(Builtin::Coalesce, all) => self
                .chosen_field(all.iter().find(|it| it.evaluate(self.values) != Ok(Value::Null))?),
            Expr::Field(field) | Expr::Required(field) => Some(field),
            // A plug-in's function can give only what it was given. Objects all look alike here.
            _ => {
                let value = expr.evaluate(self.values).ok()?;
                let mut alike = expr.fields().filter(|field| self.values.get(field) == value);
                alike.next().filter(|first| alike.all(|other| other == *first))
            }
        }
    }
}
