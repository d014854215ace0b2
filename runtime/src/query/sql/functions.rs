//! SQL's own functions, `CAST`, `CASE` and `ANY`. Each gives null for a value of the wrong type.

use std::ops::RangeInclusive;

use super::grammar::expression;
use super::names;
use crate::query::filter::{Builtin, Comparison, Constant, Expr, Mistake, Typing};
use crate::query::syntax::{Node, Parse, Scanner, condition};

const FUNCTIONS: [(&str, Builtin, RangeInclusive<usize>, &str); 6] = [
    ("ABS", Builtin::Magnitude, 1..=1, "a number"),
    ("ROUND", Builtin::Round, 1..=2, "a number, and perhaps how many decimals"),
    ("LOWER", Builtin::Lower, 1..=1, "one text"),
    ("UPPER", Builtin::Upper, 1..=1, "one text"),
    ("LENGTH", Builtin::Size, 1..=1, "one text or array"),
    ("COALESCE", Builtin::Coalesce, 1..=usize::MAX, "at least one value"),
];

const TYPES: &[(&str, Builtin)] = &[
    ("INTEGER", Builtin::ToInteger),
    ("INT", Builtin::ToInteger),
    ("BIGINT", Builtin::ToInteger),
    ("REAL", Builtin::ToReal),
    ("FLOAT", Builtin::ToReal),
    ("DOUBLE", Builtin::ToReal),
    ("TEXT", Builtin::ToText),
    ("VARCHAR", Builtin::ToText),
    ("STRING", Builtin::ToText),
    ("BOOLEAN", Builtin::ToBoolean),
];

/// Reads one of them, if it comes next. Their names are no keywords, so fields may have them too.
pub(super) fn function(scanner: &mut Scanner<'_>) -> Parse<Option<Node>> {
    let at = scanner.at();
    if eat_call("CAST", scanner) {
        return cast(scanner, at).map(Some);
    } else if eat_call("ANY", scanner) {
        return Err(Mistake::new(at, "`ANY` is one side of a comparison, as in `ANY(temps) > 90`"));
    } else if eat_case(scanner) {
        return case(scanner, at).map(Some);
    }
    let known = FUNCTIONS.into_iter().find(|(name, ..)| eat_call(name, scanner));
    let Some((name, builtin, arity, takes)) = known else { return Ok(None) };
    let mut arguments = scanner.list(value_or_null)?;
    if !arity.contains(&arguments.len()) {
        return Err(Mistake::new(at, format!("`{name}` takes {takes}")));
    }
    if matches!(builtin, Builtin::Lower | Builtin::Upper) {
        arguments = vec![apply(Builtin::ToText, at, arguments)?];
    }
    apply(builtin, at, arguments).map(Some)
}

/// Reads `ANY(array)`, if that comes next.
pub(super) fn any(scanner: &mut Scanner<'_>) -> Parse<Option<Node>> {
    eat_call("ANY", scanner).then(|| scanner.parenthesized(expression)).transpose()
}

/// Whether some element of `array` stands in this relation to `value`.
pub(super) fn compare_any(array: Node, comparison: Comparison, value: Node) -> Parse {
    apply(Builtin::any(comparison), array.at.min(value.at), vec![array, value])
}

fn apply(builtin: Builtin, at: usize, arguments: Vec<Node>) -> Parse {
    Node::gather(at, arguments, |arguments| Expr::Builtin(builtin, arguments))
}

fn eat_call(name: &str, scanner: &mut Scanner<'_>) -> bool {
    let mut ahead = scanner.clone();
    ahead.eat(name) && ahead.sees("(") && scanner.eat(name)
}

/// A field named `case` is followed by a sign or a keyword, and `CASE` by `WHEN` or a value.
fn eat_case(scanner: &mut Scanner<'_>) -> bool {
    let mut ahead = scanner.clone();
    if !ahead.eat("CASE") {
        return false;
    }
    let is_ending = ["THEN", "ELSE", "END", "AS"].iter().any(|it| ahead.sees(it));
    let is_word = !ahead.peek_word().is_empty() && !names::is_keyword(ahead.peek_word());
    (is_word && !is_ending || ahead.sees("(") || ahead.sees("\"")) && scanner.eat("CASE")
}

fn value_or_null(scanner: &mut Scanner<'_>) -> Parse {
    let at = scanner.at();
    match scanner.eat("NULL") {
        true => Ok(Node::leaf(at, Expr::Constant(Constant::Null))),
        false => scanner.nested(expression),
    }
}

fn cast(scanner: &mut Scanner<'_>, at: usize) -> Parse {
    scanner.expect("(")?;
    let value = scanner.nested(expression)?;
    scanner.expect("AS")?;
    let target = scanner.eat_one_of(TYPES);
    let target =
        target.ok_or_else(|| scanner.expected("`INTEGER`, `REAL`, `TEXT` or `BOOLEAN`"))?;
    scanner.eat("PRECISION");
    scanner.expect(")")?;
    apply(target, at, vec![value])
}

fn case(scanner: &mut Scanner<'_>, at: usize) -> Parse {
    let subject = (!scanner.sees("WHEN")).then(|| scanner.nested(expression)).transpose()?;
    let mut parts = Vec::new();
    while scanner.eat("WHEN") {
        let when = scanner.nested(expression)?;
        parts.push(match &subject {
            Some(subject) => subject
                .copy(scanner)?
                .join(when, |it, when| it.compare(Comparison::Equal, Typing::Selector, when))?,
            None => condition(when)?,
        });
        scanner.expect("THEN")?;
        parts.push(value_or_null(scanner)?);
    }
    if parts.is_empty() {
        return Err(scanner.expected("`WHEN`"));
    } else if scanner.eat("ELSE") {
        parts.push(value_or_null(scanner)?);
    }
    scanner.expect("END")?;
    apply(Builtin::Case, at, parts)
}
