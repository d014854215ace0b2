//! What the index looks values up by.

use std::borrow::Cow;

use compact_str::CompactString;

use crate::query::filter::Value;

/// The sizes of the grid's cells are powers of two within these bounds.
const FINEST_LEVEL: i32 = -32;
const COARSEST_LEVEL: i32 = 64;

/// A key, which owns its text in a table and borrows it for a look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key<S> {
    Text(S),
    Prefix(S),
    /// As [`ordered_bits`].
    Number(u64),
    /// As `Number`, but no text has this key: `'7'` equals the number 7, and not `"007"`.
    Unquoted(u64),
    Bool(bool),
    /// A stretch of `2^level` of the number line. A range is filed in the one or two cells, at
    /// least as wide as it is, that it touches.
    Cell {
        level: i8,
        number: i64,
    },
}

/// A kind of key. A value has at most one key of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Text,
    Prefix { length: usize },
    Number,
    Unquoted,
    Bool,
    Cell { level: i8 },
}

/// Integers that are in the order of the reals that they stand for. Both zeros are one.
#[inline]
pub(super) fn ordered_bits(real: f64) -> u64 {
    let bits = (real + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

/// The number that a value is to the index.
#[inline]
pub(super) fn number_in(value: &Value<'_>) -> Option<f64> {
    value.as_f64().filter(|real| !real.is_nan())
}

/// The text that a field's value is to the index. A row's is always borrowed.
#[inline]
pub(super) fn text_in<'a>(value: &Value<'a>) -> Option<&'a str> {
    match *value {
        Value::Text(Cow::Borrowed(text)) | Value::Untyped(text) => Some(text),
        _ => None,
    }
}

impl<'a> Key<&'a str> {
    #[inline]
    pub fn number(real: f64) -> Self {
        Self::Number(ordered_bits(real))
    }

    #[inline]
    fn cell(level: i8, real: f64) -> Self {
        let per_unit = f64::from_bits(((1023 - i64::from(level)) as u64) << 52);
        // `floor` would be a call. The cast only makes the cell around zero twice as wide.
        Self::Cell { level, number: (real * per_unit) as i64 }
    }

    /// The cells of both ends of a range, between which there is none; unless it is too wide.
    pub fn cells(low: f64, high: f64) -> Option<[Self; 2]> {
        // The second term keeps the cells of huge numbers from being finer than the numbers are.
        let width = (high - low).max(low.abs().max(high.abs()) * f64::EPSILON * 4.0);
        let exponent = (width.to_bits() >> 52) as i32 - 1023;
        let level = Some(exponent + 1).filter(|level| *level <= COARSEST_LEVEL)?.max(FINEST_LEVEL);
        Some([low, high].map(|end| Self::cell(level as i8, end)))
    }

    /// The key of one shape that `value` has.
    #[inline]
    pub fn of(value: &Value<'a>, shape: Shape) -> Option<Self> {
        Some(match shape {
            Shape::Text => Self::Text(text_in(value)?),
            Shape::Prefix { length } => Self::Prefix(text_in(value)?.get(..length)?),
            Shape::Number => Self::number(number_in(value)?),
            Shape::Unquoted if !value.is_number() => return None,
            Shape::Unquoted => Self::Unquoted(ordered_bits(number_in(value)?)),
            Shape::Bool => Self::Bool(value.as_bool()?),
            Shape::Cell { level } => Self::cell(level, number_in(value)?),
        })
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::Text(_) => Shape::Text,
            Self::Prefix(prefix) => Shape::Prefix { length: prefix.len() },
            Self::Number(_) => Shape::Number,
            Self::Unquoted(_) => Shape::Unquoted,
            Self::Bool(_) => Shape::Bool,
            Self::Cell { level, .. } => Shape::Cell { level },
        }
    }

    pub fn stored(self) -> Key<CompactString> {
        self.map(|text| (*text).into())
    }
}

impl Key<CompactString> {
    #[inline]
    pub fn borrowed(&self) -> Key<&str> {
        self.map(CompactString::as_str)
    }

    #[inline(always)]
    pub fn is(&self, other: &Key<&str>) -> bool {
        match (self, other) {
            (Self::Text(a), Key::Text(b)) | (Self::Prefix(a), Key::Prefix(b)) => {
                is_same(a.as_bytes(), b.as_bytes())
            }
            _ => self.borrowed() == *other,
        }
    }
}

impl<S> Key<S> {
    #[inline]
    fn map<'s, T>(&'s self, convert: impl FnOnce(&'s S) -> T) -> Key<T> {
        match *self {
            Self::Text(ref text) => Key::Text(convert(text)),
            Self::Prefix(ref prefix) => Key::Prefix(convert(prefix)),
            Self::Number(bits) => Key::Number(bits),
            Self::Unquoted(bits) => Key::Unquoted(bits),
            Self::Bool(truth) => Key::Bool(truth),
            Self::Cell { level, number } => Key::Cell { level, number },
        }
    }
}

/// Compares short texts without a call, which would cost more than the comparison.
#[inline(always)]
pub(super) fn is_same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            4..=8 => ends_agree::<4>(a, b),
            9..=16 => ends_agree::<8>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_of_a_range_is_in_one_of_its_cells() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut number = || (rng.f64() - 0.5) * 2f64.powi(rng.i32(-60..60));
        for _ in 0..20_000 {
            let (low, width) = (number(), number().abs());
            let high = low + width;
            let cells = Key::cells(low, high).unwrap();
            for inside in [low, low + width / 3.0, 0f64.clamp(low, high), high] {
                let key = Key::of(&Value::Float(inside), cells[0].shape()).unwrap();
                assert!(cells.contains(&key), "{inside} of {low} to {high}");
            }
        }
    }

    #[test]
    fn every_byte_of_a_text_counts() {
        for length in 0..20 {
            let text = vec![0; length];
            assert!(is_same(&text, &text.clone()) && !is_same(&text, &vec![0; length + 1]));
            for at in 0..length {
                let mut other = text.clone();
                other[at] = 1;
                assert!(!is_same(&text, &other), "byte {at} of {length}");
            }
        }
    }
}
