//! The `etcl` language: the CORBA Notification Service's Extended Trader Constraint Language.

mod components;
mod grammar;
#[cfg(all(test, feature = "json"))]
mod tests;

use crate::plugin::features_by_default;
use crate::query::filter::{Expr, Language, Mistake, Parsed};
use crate::query::syntax::Scanner;

const HINTS: &[(&str, &str)] = &[
    ("=", "equality is `==`"),
    ("<>", "write `!=`"),
    ("&&", "write `and`"),
    ("||", "write `or`"),
    ("!", "write `not`"),
    ("\"", "text stands in single quotes"),
    ("like", "`'part' ~ $text` tests for a substring"),
];

/// The language.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Etcl;

features_by_default!(Etcl);

impl Language for Etcl {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (dialect == "etcl").then(|| parse(text))
    }
}

/// The grammar allows an empty constraint, which every event meets.
fn parse(text: &str) -> Result<Parsed, Mistake> {
    if text.trim().is_empty() {
        return Ok(Expr::TRUE.into());
    }
    Scanner::read_filter(text, HINTS, grammar::expression, grammar::truth)
}
