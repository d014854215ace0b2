//! `name(arguments, key: value)`, the one syntax of every plug-in.

use super::{Node, Parse, Rule, Scanner};
use crate::query::filter::{Argument, Expr};
use crate::types::units::parse_duration;

const AGGREGATES: [&str; 4] = ["sum", "min", "max", "avg"];

/// Reads a call, if one comes next. Its arguments are durations, or what `expression` reads.
pub(crate) fn call(scanner: &mut Scanner<'_>, expression: Rule) -> Parse<Option<Node>> {
    let at = scanner.at();
    let Some(name) = name_before("(", scanner) else { return Ok(None) };
    let (labels, values): (Vec<_>, Vec<_>) = scanner
        .list(|scanner| {
            let at = scanner.at();
            let written = scanner.peek_word();
            let key = name_before(":", scanner);
            if key.is_some() {
                scanner.expect(":")?;
            }
            let value = duration(scanner).map_or_else(|| scanner.nested(expression), Ok)?;
            // The name of an aggregate becomes a member of a result, so it keeps its case.
            let is_aggregate =
                matches!(&value.expr, Expr::Call(it) if AGGREGATES.contains(&&*it.name));
            Ok(((key.map(|key| if is_aggregate { written.into() } else { key }), at), value))
        })?
        .into_iter()
        .unzip();
    let call = Node::gather(at, values, |values| {
        let labelled = labels.into_iter().zip(values);
        let arguments = labelled.map(|((key, at), value)| Argument { key, value, at }).collect();
        Expr::call(name, arguments, at)
    });
    call.map(Some)
}

/// Takes a name, even one that is a keyword, if `sign` follows it.
fn name_before(sign: &str, scanner: &mut Scanner<'_>) -> Option<Box<str>> {
    let mut ahead = scanner.clone();
    let name = ahead.take_word();
    (name.starts_with(char::is_alphabetic) && ahead.sees(sign)).then(|| {
        *scanner = ahead;
        name.to_lowercase().into()
    })
}

/// Takes a duration that is a whole argument. Anywhere else, `30d` may be Java's real number.
fn duration(scanner: &mut Scanner<'_>) -> Option<Node> {
    let mut ahead = scanner.clone();
    let word = ahead.take_word();
    let is_whole = word.ends_with(char::is_alphabetic) && (ahead.sees(",") || ahead.sees(")"));
    let span = is_whole.then(|| parse_duration(word).ok())??;
    let at = std::mem::replace(scanner, ahead).at();
    Some(Node::leaf(at, Expr::constant(span)))
}
