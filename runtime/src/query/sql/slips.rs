//! What is valid `sql`, or nearly, and would not do what its writer thinks.
//!
//! A slip is refused if it can hardly be meant, and else granted with a [warning](super::warnings).

use super::{literals, names};
use crate::query::filter::{Comparison, Expr, Mistake};
use crate::query::stored_filters;
use crate::query::syntax::{Node, Parse, Scanner, hyphenated};

pub(super) fn hyphen_advice(name: &str) -> String {
    format!(
        "`{name}` is read as a subtraction; put a name in double quotes, as in `\"{name}\"`, or \
         spaces around a minus"
    )
}

/// Gives better advice than `mistake`, if that goes away once a name with hyphens is quoted.
pub(super) fn blame_hyphen<T>(text: &str, mistake: Mistake, read: fn(&str) -> Parse<T>) -> Mistake {
    let Some(span) = hyphenated(text, mistake.at) else { return mistake };
    let name = &text[span.clone()];
    let quoted = [&text[..span.start], name, &text[span.end..]].join("\"");
    match read(&quoted) {
        Err(other) if other.at <= span.end => mistake,
        _ => Mistake::new(span.start, hyphen_advice(name)),
    }
}

/// Refuses `id = "sensor-1"`, which would compare two fields, if its right side comes next.
pub(super) fn refuse_text_in_double_quotes(
    scanner: &mut Scanner<'_>,
    left: &Node,
    comparison: Comparison,
) -> Parse<()> {
    // A writer who quotes both sides may know what the quotes mean, and is only warned.
    if !scanner.sees("\"") || scanner.is_quote_at(left.at) {
        return Ok(());
    }
    let mut ahead = scanner.clone();
    let name = literals::quoted_name(&mut ahead)?;
    let is_followed_by = |signs: &[&str]| signs.iter().any(|sign| ahead.sees(sign));
    // Text has no order, so in `t > "max-temp"` the quotes are a name's.
    let could_be_value = !comparison.is_ordering()
        || name.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let is_left_a_value = matches!(left.expr, Expr::Constant(_));
    let is_value = could_be_value && !is_left_a_value && !is_followed_by(&["+", "-", "*", "/"]);
    if is_followed_by(&[".", "["]) || !(is_value || names::is_plain(&name)) {
        return Ok(());
    }
    let advice =
        "double quotes make a field's name; put text in single quotes, or `$data.` before a field";
    if !stored_filters::is_restoring() {
        return Err(scanner.mistake(advice));
    }
    scanner.warn(scanner.at(), || advice.into());
    Ok(())
}
