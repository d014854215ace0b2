//! The parts of a filter, each with its outcome and the values that it has read.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::query::filter::{
    Arithmetic, Comparison, Constant, Expr, Field, Format, Reader, Source, Step,
};
use crate::query::operator::json;
use crate::query::operator::json_source::JsonSource;
use crate::types::event::Event;
use crate::types::time::Time;

const MOST_PARTS: usize = 50;
const MOST_VALUES: usize = 20;
/// A longer value is left out, as a reply would repeat it for each part.
const LONGEST_VALUE: usize = 1000;

#[derive(Serialize)]
pub(super) struct Part {
    /// As `sql` would write it, whatever the subscription's language is.
    condition: String,
    /// It is null if a value is missing, or the evaluation fails.
    holds: Option<bool>,
    values: BTreeMap<String, Box<RawValue>>,
}

/// The operands of the filter's `AND` or `OR`, or else the whole of it.
pub(super) fn parts(filter: &Expr, event: &Event<'_>, format: &dyn Format, now: Time) -> Vec<Part> {
    let operands = match filter {
        Expr::And(operands) | Expr::Or(operands) => &operands[..],
        whole => std::slice::from_ref(whole),
    };
    let mut reader = Reader::of(filter);
    let row = reader.read(event, format, now);
    let value_of = |field: &Field| {
        let mut json = String::new();
        JsonSource { event, format, values: &row }.write(&mut json, &Expr::Field(field.clone()));
        let json =
            if json.len() > LONGEST_VALUE { format!(r#""({} bytes)""#, json.len()) } else { json };
        Some((Sql(field).to_string(), RawValue::from_string(json).ok()?))
    };
    let part = |expr: &Expr| Part {
        condition: format!("{:.500}", Sql(expr).to_string()),
        holds: expr.evaluate(&row).ok().and_then(|it| it.as_bool()),
        values: expr.fields().take(MOST_VALUES).filter_map(value_of).collect(),
    };
    operands.iter().take(MOST_PARTS).map(part).collect()
}

/// Shows a node to a reader. The text need not parse again.
struct Sql<T>(T);

impl Display for Sql<&Field> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let root = match self.0.source {
            Source::Any => "",
            Source::Data => "$data",
            Source::Property => "$properties",
            Source::Topic => "$topic",
            Source::Publisher => "$publisher",
        };
        f.write_str(root)?;
        self.0.path.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Name(name) if position == 0 && root.is_empty() => name.fmt(f),
            Step::Name(name) => write!(f, ".{name}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl Display for Sql<&Constant> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(text) = self.0.value().as_str() {
            return write!(f, "'{}'", text.replace('\'', "''"));
        }
        let mut json = String::new();
        json::write_value(&mut json, &self.0.value());
        f.write_str(&json)
    }
}

impl Display for Sql<&Expr> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Expr::Constant(constant) => Sql(constant).fmt(f),
            Expr::Field(field) | Expr::Required(field) => Sql(field).fmt(f),
            Expr::IsNull(it) => write!(f, "{} IS NULL", nested(it)),
            Expr::IsTrue(it) | Expr::Cast(_, it) => Sql(&**it).fmt(f),
            Expr::Not(it) => write!(f, "NOT {}", nested(it)),
            Expr::Negate(_, it) => write!(f, "-{}", nested(it)),
            Expr::And(all) => f.write_str(&joined(all.iter().map(nested), " AND ")),
            Expr::Or(all) => f.write_str(&joined(all.iter().map(nested), " OR ")),
            Expr::Compare(how, _, sides) => {
                f.write_str(&joined(sides.iter().map(nested), comparison(*how)))
            }
            Expr::Arithmetic(how, _, sides) => {
                f.write_str(&joined(sides.iter().map(nested), arithmetic(*how)))
            }
            Expr::In(it, _, all) => {
                write!(f, "{} IN ({})", nested(it), joined(all.iter().map(Sql), ", "))
            }
            Expr::Like(it, pattern) => write!(f, "{} LIKE '{pattern}'", nested(it)),
            Expr::Builtin(name, all) => {
                write!(f, "{name:?}({})", joined(all.iter().map(Sql), ", "))
            }
            Expr::Call(call) => {
                write!(
                    f,
                    "{}({})",
                    call.name,
                    joined(call.arguments.iter().map(|it| Sql(&it.value)), ", ")
                )
            }
        }
    }
}

fn nested(expr: &Expr) -> String {
    match expr {
        Expr::And(_) | Expr::Or(_) | Expr::Compare(..) | Expr::Arithmetic(..) => {
            format!("({})", Sql(expr))
        }
        _ => Sql(expr).to_string(),
    }
}

fn joined(items: impl Iterator<Item = impl Display>, separator: &str) -> String {
    Vec::from_iter(items.map(|it| it.to_string())).join(separator)
}

fn comparison(how: Comparison) -> &'static str {
    match how {
        Comparison::Equal => " = ",
        Comparison::NotEqual => " <> ",
        Comparison::Less => " < ",
        Comparison::LessOrEqual => " <= ",
        Comparison::Greater => " > ",
        Comparison::GreaterOrEqual => " >= ",
    }
}

fn arithmetic(how: Arithmetic) -> &'static str {
    match how {
        Arithmetic::Add => " + ",
        Arithmetic::Subtract => " - ",
        Arithmetic::Multiply => " * ",
        Arithmetic::Divide => " / ",
        Arithmetic::Remainder => " % ",
    }
}
