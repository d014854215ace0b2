//! The names of fields.

use super::{literals, warnings};
use crate::query::filter::{Field, Mistake, Source, Step};
use crate::query::syntax::{Parse, Scanner, event_part, index, is_word_part, step_prefix};

const KEYWORDS: &[&str] =
    &["AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"];

pub(super) fn is_keyword(word: &str) -> bool {
    KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Whether `name` means the same without quotes.
pub(super) fn is_plain(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(is_word_part) && !is_keyword(name)
}

pub(super) fn field(scanner: &mut Scanner<'_>) -> Parse<Field> {
    let step = step_prefix(scanner)?;
    let (at, word) = (scanner.at(), scanner.peek_word());
    if step == 0 && (is_keyword(word) || word.starts_with(char::is_numeric)) {
        return Err(scanner.expected("a field"));
    }
    if let Some(part) = event_part(scanner)? {
        return Ok(part.of_step(step));
    }
    let first = name(scanner)?;
    let (source, mut path) = match word {
        "$data" => (Source::Data, vec![]),
        "$properties" => (Source::Property, vec![]),
        _ => (Source::Any, vec![first]),
    };
    while let Some(next) = if scanner.eat(".") { Some(name(scanner)?) } else { index(scanner)? } {
        path.push(next);
    }
    if source == Source::Property && !matches!(path[..], [Step::Name(_)]) {
        return Err(Mistake::new(at, "`$properties` takes one name, as in `$properties.region`"));
    }
    Ok(Field::new(source, path).of_step(step))
}

fn name(scanner: &mut Scanner<'_>) -> Parse<Step> {
    if scanner.sees("\"") {
        return Ok(literals::quoted_name(scanner)?.as_str().into());
    }
    warnings::check_name(scanner);
    scanner.word("a name").map(Step::from)
}
