//! The `sql` language: JMS message selectors, with `!=`, paths and numeric `IN`.

#[cfg(all(test, feature = "json"))]
mod tests;

use crate::plugin::features_by_default;
use crate::query::filter::{Language, Mistake, Parsed};
use crate::query::sql::read;
pub use crate::query::sql::{parse, parse_field, warning};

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
