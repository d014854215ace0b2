//! The grammar of `sql`. The arguments of policies and the filters of scopes are written in it too,
//! whatever languages a product has.

#[cfg(feature = "_builtins")]
mod functions;
mod grammar;
mod literals;
mod names;
mod slips;
#[cfg_attr(not(any(feature = "_calls", feature = "content")), path = "no_warnings.rs")]
mod warnings;

use super::filter::{Expr, Field, Mistake, Parsed};
use super::syntax::{Scanner, condition};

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

/// Reads a whole `where`. As in JMS, an empty one selects every event.
pub fn parse(text: &str) -> Result<Expr, Mistake> {
    read(text).map(|parsed| parsed.expr)
}

/// The first thing in `text` that [`parse`] takes, and that is probably not meant.
pub fn warning(text: &str) -> Option<Mistake> {
    read(text).ok()?.warning
}

/// As [`parse`], with any warning.
pub fn read(text: &str) -> Result<Parsed, Mistake> {
    if text.trim().is_empty() {
        return Ok(Expr::TRUE.into());
    }
    let read = |text: &str| Scanner::read_filter(text, HINTS, grammar::expression, condition);
    read(text).map_err(|mistake| slips::blame_hyphen(text, mistake, read))
}

/// Reads an expression that may have any value.
#[cfg(feature = "_builtins")]
pub fn parse_value(text: &str) -> Result<Expr, Mistake> {
    let read = |text: &str| Scanner::read_filter(text, HINTS, grammar::expression, Ok);
    Ok(read(text).map_err(|mistake| slips::blame_hyphen(text, mistake, read))?.expr)
}

/// Reads one field, such as `a.b` or `$topic[1]`.
pub fn parse_field(text: &str) -> Result<Field, Mistake> {
    Scanner::read(text, HINTS, names::field)
}
