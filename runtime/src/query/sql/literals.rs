//! SQL's quoting, and Java's numbers.

use super::warnings;
use crate::query::filter::Constant;
use crate::query::syntax::{Parse, Scanner};
use crate::types::units::parse_duration;

/// Takes a name in double quotes.
pub(super) fn quoted_name(scanner: &mut Scanner<'_>) -> Parse<String> {
    scanner.quoted('"', &[("\"\"", "\"")])
}

/// Takes text in single quotes. `what` names it if there is none.
pub(super) fn text(scanner: &mut Scanner<'_>, what: &str) -> Parse<String> {
    if scanner.sees("'") {
        scanner.quoted('\'', &[("''", "'")])
    } else {
        Err(scanner.expected(what))
    }
}

/// Takes text, a truth value or a number with its sign, if one comes next.
pub(super) fn literal(scanner: &mut Scanner<'_>) -> Parse<Option<Constant>> {
    if scanner.sees("'") {
        return Ok(Some(Constant::Text(text(scanner, "text")?.into())));
    }
    if let Some(truth) = scanner.eat_one_of(&[("TRUE", true), ("FALSE", false)]) {
        return Ok(Some(truth.into()));
    }
    let mut ahead = scanner.clone();
    let sign = ahead.eat_one_of(&[("-", -1), ("+", 1)]).unwrap_or(1);
    let Some(spelling) = ahead.numeral() else { return Ok(None) };
    let number = number(sign, spelling).ok_or_else(|| {
        scanner.mistake(match parse_duration(spelling) {
            Ok(_) if spelling.ends_with(char::is_alphabetic) => {
                "a duration can only be an argument, as in `within: 5s`"
            }
            _ => "this number is malformed or out of range",
        })
    })?;
    warnings::check_number(&mut ahead, scanner.at(), spelling, &number);
    *scanner = ahead;
    Ok(Some(number))
}

fn number(sign: i8, spelling: &str) -> Option<Constant> {
    if spelling.ends_with('_') {
        return None;
    }
    let spelling = spelling.replace('_', "").to_ascii_lowercase();
    let whole = spelling.strip_suffix('l').unwrap_or(&spelling);
    let (digits, radix) = match whole.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ if !whole.bytes().all(|b| b.is_ascii_digit()) => {
            return real(&spelling).map(|real| (f64::from(sign) * real).into());
        }
        _ if whole.starts_with('0') => (whole, 8),
        _ => (whole, 10),
    };
    let bits = u64::from_str_radix(digits, radix).ok()?;
    // Java's other radixes spell the bits of a `long`. Decimals reach every unsigned field too.
    let int = i128::from(sign) * if radix == 10 { bits.into() } else { i128::from(bits as i64) };
    (int >= i64::MIN.into()).then_some(int.into())
}

fn real(spelling: &str) -> Option<f64> {
    let real = match spelling.strip_suffix('f') {
        Some(single) => single.parse::<f32>().map(f64::from),
        None => spelling.strip_suffix('d').unwrap_or(spelling).parse(),
    };
    real.ok().filter(|real| real.is_finite())
}
