//! The slips that are granted, with a warning to the subscriber.

use super::slips::hyphen_advice;
use crate::query::filter::{Constant, Expr, Field, Source, Step};
use crate::query::syntax::{Node, Scanner};

/// The names that an event's parts have, and what is written for each by mistake.
const EVENT_PARTS: [(&str, &str); 5] = [
    ("$data", "$data"),
    ("$data", "$payload"),
    ("$properties", "$properties"),
    ("$publisher", "$publisher"),
    ("$topic", "$topic"),
];

/// What devices report as a state, and so is seldom a field's name beside `=`.
const STATES: [&str; 12] = [
    "on", "off", "online", "offline", "open", "closed", "ok", "error", "alarm", "idle", "locked",
    "unlocked",
];

/// Looks at the unquoted name that comes next.
pub(super) fn check_name(scanner: &mut Scanner<'_>) {
    let (at, word) = (scanner.at(), scanner.peek_word());
    if let Some(name) = scanner.peek_hyphenated() {
        scanner.warn(at, || hyphen_advice(name));
    }
    let part = EVENT_PARTS.iter().find(|(_, written)| written.eq_ignore_ascii_case(word));
    if let Some((part, _)) = part.filter(|(part, _)| *part != word) {
        scanner.warn(at, || format!("`{word}` is a field of that name; `{part}` may be meant"));
    }
}

/// Looks at `left = right` or `left <> right`.
pub(super) fn check_equality(scanner: &mut Scanner<'_>, left: &Node, right: &Node) {
    check_topic(scanner, left, right.at, text_in(right).unwrap_or_default());
    if text_in(left).is_some() && matches!(right.expr, Expr::Constant(_)) {
        scanner.warn(left.at, || "this is text; a field's name has double quotes or none".into());
    }
    let (Some(first), Some(second)) = (last_name(left), last_name(right)) else { return };
    if right.expr != Expr::Field(Field::named(second)) {
        return;
    }
    // As in `"device-id" = "sensor-1"`, `state = Idle`, `POWER = ON` and `state = online`.
    let is_capitalized = |name: &str| name.starts_with(char::is_uppercase);
    let is_value = is_capitalized(second)
        && (!is_capitalized(first) || !second.contains(char::is_lowercase))
        || STATES.iter().any(|state| state.eq_ignore_ascii_case(second));
    if scanner.is_quote_at(left.at) || is_value {
        scanner.warn(right.at, || {
            "this compares two fields; put text in single quotes, or `$data.` before a field".into()
        });
    }
}

/// Looks at `value LIKE 'pattern'`, whose pattern is at the offset `at`.
pub(super) fn check_pattern(scanner: &mut Scanner<'_>, value: &Node, at: usize, pattern: &str) {
    check_topic(scanner, value, at, pattern);
    if pattern.contains('*') && !pattern.contains('%') {
        scanner.warn(at, || "`*` stands for itself; in a pattern, any text is `%`".into());
    }
}

/// Looks at `BETWEEN low AND high`.
pub(super) fn check_bounds(scanner: &mut Scanner<'_>, low: &Node, high: &Node) {
    if last_name(low).is_some_and(|name| name.parse::<f64>().is_ok_and(f64::is_finite)) {
        scanner.warn(low.at, || "double quotes make a field's name; a number has none".into());
    }
    if let (Expr::Constant(from), Expr::Constant(to)) = (&low.expr, &high.expr)
        && from.value().as_f64() > to.value().as_f64()
    {
        scanner.warn(low.at, || "nothing is between these; the lower bound comes first".into());
    }
}

/// Looks at a number that is written as `spelling`, at the offset `at`.
pub(super) fn check_number(scanner: &mut Scanner<'_>, at: usize, spelling: &str, value: &Constant) {
    if let (Ok(decimal), Constant::Int(int)) = (spelling.parse::<u128>(), value)
        && decimal != int.unsigned_abs()
    {
        scanner.warn(at, || format!("this is octal for {int}; a decimal has no 0 in front"));
    }
}

fn check_topic(scanner: &mut Scanner<'_>, value: &Node, at: usize, text: &str) {
    if matches!(value.expr, Expr::Field(Field { source: Source::Topic, .. }))
        && text.contains(['+', '#'])
    {
        scanner.warn(at, || {
            "no topic holds `+` or `#`; write `LIKE` with `%`, or use the topic filter".into()
        });
    }
}

fn text_in(node: &Node) -> Option<&str> {
    if let Expr::Constant(Constant::Text(text)) = &node.expr { Some(text) } else { None }
}

fn last_name(node: &Node) -> Option<&str> {
    let Expr::Field(field) = &node.expr else { return None };
    if let Step::Name(name) = field.path.last()? { Some(name) } else { None }
}
