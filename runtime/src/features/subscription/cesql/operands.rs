//! Literals and attributes.

use crate::query::filter::{Constant, Field, Source};
use crate::query::syntax::{Parse, Scanner, event_part, step_prefix};

const KEYWORDS: &[&str] = &["AND", "EXISTS", "FALSE", "IN", "LIKE", "NOT", "OR", "TRUE", "XOR"];

pub(super) fn sees_keyword(scanner: &Scanner<'_>) -> bool {
    KEYWORDS.iter().any(|keyword| scanner.sees(keyword))
}

/// Takes text in either kind of quotes, if it comes next. A backslash escapes only the quote; two
/// of them stay two, and do not.
pub(super) fn text(scanner: &mut Scanner<'_>) -> Parse<Option<String>> {
    if scanner.sees("'") {
        scanner.quoted('\'', &[(r"\'", "'"), ("''", "'"), (r"\\", r"\\")]).map(Some)
    } else if scanner.sees("\"") {
        scanner.quoted('"', &[("\\\"", "\""), ("\"\"", "\""), (r"\\", r"\\")]).map(Some)
    } else {
        Ok(None)
    }
}

/// Takes text, a truth value or an integer with its sign, if one comes next.
pub(super) fn literal(scanner: &mut Scanner<'_>) -> Parse<Option<Constant>> {
    if let Some(text) = text(scanner)? {
        return Ok(Some(Constant::Text(text.into())));
    }
    if let Some(truth) = scanner.eat_one_of(&[("TRUE", true), ("FALSE", false)]) {
        return Ok(Some(truth.into()));
    }
    let mut ahead = scanner.clone();
    let sign = ahead.eat_one_of(&[("-", -1), ("+", 1)]).unwrap_or(1);
    let digits = ahead.take_word();
    if digits.is_empty() || !digits.bytes().all(|b| b.is_ascii_digit()) {
        return Ok(None);
    }
    let int = digits.parse::<i64>().ok().and_then(|int| i32::try_from(sign * int).ok());
    let int = int.ok_or_else(|| scanner.mistake("integers run from -2147483648 to 2147483647"))?;
    *scanner = ahead;
    Ok(Some(int.into()))
}

pub(super) fn attribute(scanner: &mut Scanner<'_>) -> Parse<Field> {
    let step = step_prefix(scanner)?;
    if let Some(part) = event_part(scanner)? {
        return Ok(part.of_step(step));
    }
    if sees_keyword(scanner) {
        return Err(scanner.expected("an attribute"));
    }
    if !scanner.peek_word().bytes().all(|b| b.is_ascii_alphanumeric()) {
        return Err(scanner.mistake("an attribute's name has only ASCII letters and digits"));
    }
    let name = scanner.word("an attribute")?.to_ascii_lowercase();
    Ok(Field::new(Source::Property, [name.as_str().into()]).of_step(step))
}
