//! The `cesql` language: CloudEvents SQL 1.0, over an event's properties.

mod casts;
mod functions;
mod grammar;
mod operands;
#[cfg(all(test, feature = "json"))]
mod tests;

pub use self::functions::is_function;
use crate::plugin::features_by_default;
use crate::query::filter::{Language, Mistake, Parsed};
use crate::query::syntax::{Scanner, condition};

const HINTS: &[(&str, &str)] = &[
    ("==", "write `=`"),
    ("&&", "write `AND`"),
    ("||", "write `OR`, or join text with `CONCAT`"),
    ("!", "write `NOT`"),
    (".", "`cesql` has neither paths nor real numbers"),
    ("IS", "test for an attribute with `EXISTS`"),
    ("BETWEEN", "write two comparisons"),
    ("ESCAPE", "a pattern's escape is always `\\`"),
];

/// The language.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Cesql;

features_by_default!(Cesql);

impl Language for Cesql {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        // No event passes a filter whose result is not a Boolean, so such a one is refused.
        (dialect == "cesql")
            .then(|| Scanner::read_filter(text, HINTS, grammar::expression, condition))
    }
}

/// Reads an expression of any type.
#[cfg(all(test, feature = "json"))]
fn parse_value(text: &str) -> crate::query::syntax::Parse {
    Scanner::read(text, HINTS, grammar::expression)
}
