//! The pieces of a field's name that every language has.

use super::{Parse, Scanner};
use crate::query::filter::{Field, Source, Step};

/// Takes the `$1.` of `$1.temp`. Without one, the step is zero.
pub(crate) fn step_prefix(scanner: &mut Scanner<'_>) -> Parse<u8> {
    let mut ahead = scanner.clone();
    let digits = ahead.take_word().strip_prefix('$').unwrap_or_default();
    if digits.is_empty() || !digits.bytes().all(|b| b.is_ascii_digit()) || !ahead.eat(".") {
        return Ok(0);
    }
    let step = digits.parse().ok().filter(|&step| step > 0);
    let step = step.ok_or_else(|| scanner.mistake("steps are numbered from `$1` to `$255`"))?;
    *scanner = ahead;
    Ok(step)
}

/// Takes `$topic`, `$topic[0]` or `$publisher`, if one comes next.
pub(crate) fn event_part(scanner: &mut Scanner<'_>) -> Parse<Option<Field>> {
    let source = match scanner.peek_word() {
        "$topic" => Source::Topic,
        "$publisher" => Source::Publisher,
        _ => return Ok(None),
    };
    scanner.take_word();
    let level = if source == Source::Topic { index(scanner)? } else { None };
    Ok(Some(Field::new(source, level)))
}

/// Takes `[0]`, if an index comes next.
pub(crate) fn index(scanner: &mut Scanner<'_>) -> Parse<Option<Step>> {
    if !scanner.eat("[") {
        return Ok(None);
    }
    let digits = scanner.peek_word();
    let index = digits.parse().map_err(|_| scanner.expected("an index from 0 to 4294967295"))?;
    scanner.take(digits.len());
    scanner.expect("]")?;
    Ok(Some(Step::Index(index)))
}
