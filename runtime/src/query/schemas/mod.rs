//! Holding an expression to the schemas of the event types on its topics. The feature `typed` does
//! so for subscriptions, and the compiler for rules.

mod kinds;
mod path;
mod review;

use serde_json::Value;

use self::review::Review;
use super::filter::{Call, Expr};
use crate::types::topics;

/// The most characters that a message quotes of a client's text.
const MAX_QUOTED: usize = 200;

/// What is known of the events of one type.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    /// Its topic, with `+` for each field.
    pub topic: &'a str,
    /// Its JSON Schema.
    pub schema: &'a Value,
    /// Each alias of a field, after the path to that field. A schema has none of them.
    pub aliases: &'a [(Vec<String>, String)],
}

/// A part of an expression that fits none of the types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// The name in the expression that it is about.
    pub name: String,
    /// A sentence without its capital and full stop.
    pub message: String,
    /// Whether every topic of the filter has a type. If not, the part may be meant for another.
    pub is_certain: bool,
}

/// The first part of `expr` that fits none of the `shapes` on the topics of the filter `topic`.
/// `is_operator` tells operators from functions.
///
/// If the filter also matches topics without a type, an unknown field is reported only if it looks
/// like a slip for a known one.
pub fn find_misfit<'a>(
    shapes: impl IntoIterator<Item = Shape<'a>>,
    topic: &str,
    expr: &Expr,
    is_operator: &dyn Fn(&Call) -> bool,
) -> Option<Misfit> {
    let (mut reached, mut is_certain) = (Vec::new(), false);
    for shape in shapes {
        is_certain = is_certain || topics::covers(&[shape.topic, "/#"].concat(), topic);
        reached.extend(topics::overlap(topic, shape.topic).then_some(shape));
    }
    reached.first()?;
    Review { shapes: &reached, topic, is_certain, is_operator }.check(expr, true).err()
}

/// A client's text, cut to a length that a refusal can quote.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// "`a`, `b`", or "none".
pub(crate) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
