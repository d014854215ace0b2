//! The `sql` language: JMS message selectors, with `!=`, paths and numeric `IN`.

mod grammar;
mod literals;
mod names;
mod slips;
#[cfg(all(test, feature = "json"))]
mod tests;

use crate::plugin::features_by_default;
use crate::query::filter::{Expr, Field, Language, Mistake, Parsed};
use crate::query::syntax::{Scanner, condition};

const HINTS: &[(&str, &str)] = &[
    ("==", "write `=`"),
    ("&&", "write `AND`"),
    ("||", "write `OR`"),
    ("!", "write `NOT`"),
    ("%", "`sql` has no remainder, and a pattern stands in single quotes"),
    ("\"", "double quotes make a field's name, and text stands in single quotes"),
    ("‘", "text stands in straight single quotes"),
    ("“", "text stands in straight single quotes"),
    ("NULL", "test for it with `IS NULL` or `IS NOT NULL`"),
];

/// The language.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Sql;

features_by_default!(Sql);

impl Language for Sql {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (dialect == "sql").then(|| read(text))
    }
}

/// Reads a whole `where`. As in JMS, an empty one selects every event.
pub fn parse(text: &str) -> Result<Expr, Mistake> {
    read(text).map(|parsed| parsed.expr)
}

/// The first thing in `text` that [`parse`] takes, and that is probably not meant.
pub fn warning(text: &str) -> Option<Mistake> {
    read(text).ok()?.warning
}

fn read(text: &str) -> Result<Parsed, Mistake> {
    if text.trim().is_empty() {
        return Ok(Expr::TRUE.into());
    }
    let read = |text: &str| Scanner::read_filter(text, HINTS, grammar::expression, condition);
    read(text).map_err(|mistake| slips::blame_hyphen(text, mistake, read))
}

/// Reads one field, such as `a.b` or `$topic[1]`.
pub fn parse_field(text: &str) -> Result<Field, Mistake> {
    Scanner::read(text, HINTS, names::field)
}
