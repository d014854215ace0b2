//! The names of the evaluator's own functions.

use super::Comparison;

/// The evaluator's own functions. Up to `Upper`, an argument of the wrong type is a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// `(n)`: its absolute value, of 32 bits.
    Abs,
    /// `(text…)`: joined.
    Concat,
    /// `(separator, text…)`: joined with the separator between them.
    ConcatWith,
    /// `(text, part)`: whether the part occurs in the text.
    Contains,
    /// `(list, value)`: whether an element equals the value.
    HasElement,
    /// `(text, n)`: its first characters.
    Left,
    /// `(text)` or `(list)`: how many characters or elements it has.
    Length,
    /// `(text)`: in lower case.
    Lower,
    /// `()`: the broker's time, in milliseconds since the Unix epoch.
    Now,
    /// `(text, n)`: its last characters.
    Right,
    /// `(text, position)` or `(text, position, length)`, counting from 1, or from -1 at the end.
    Substring,
    /// `(text)`: without white space at its ends.
    Trim,
    /// `(text)`: in upper case.
    Upper,

    // The rest are those of `sql`. An argument of the wrong type makes them null.
    /// `(list, value)`: whether an element equals the value.
    AnyEqual,
    /// The same for `<>`.
    AnyNotEqual,
    /// The same for `<`.
    AnyLess,
    /// The same for `<=`.
    AnyLessOrEqual,
    /// The same for `>`.
    AnyGreater,
    /// The same for `>=`.
    AnyGreaterOrEqual,
    /// `(condition, value, …)`: the value after the first condition that is true, or else any last.
    Case,
    /// `(value…)`: the first that is not null.
    Coalesce,
    /// `(number)`: its absolute value.
    Magnitude,
    /// `(number)` or `(number, decimals)`: rounded.
    Round,
    /// `(text)` or `(list)`: how many characters or elements it has.
    Size,
    /// `(value)`: as true or false.
    ToBoolean,
    /// `(value)`: as an integer, towards zero.
    ToInteger,
    /// `(value)`: as a real.
    ToReal,
    /// `(value)`: as text.
    ToText,
}

impl Builtin {
    const ANY: [(Comparison, Self); 6] = [
        (Comparison::Equal, Self::AnyEqual),
        (Comparison::NotEqual, Self::AnyNotEqual),
        (Comparison::Less, Self::AnyLess),
        (Comparison::LessOrEqual, Self::AnyLessOrEqual),
        (Comparison::Greater, Self::AnyGreater),
        (Comparison::GreaterOrEqual, Self::AnyGreaterOrEqual),
    ];

    /// The one that tests each element of a list so.
    pub fn any(comparison: Comparison) -> Self {
        Self::ANY[comparison as usize].1
    }

    /// How it tests each element of a list, if it does.
    pub fn comparison_of_any(self) -> Option<Comparison> {
        Self::ANY.into_iter().find(|(_, own)| *own == self).map(|(comparison, _)| comparison)
    }

    /// Whether it is one of those of `sql`, which brokers of earlier releases lack.
    pub fn is_of_sql(self) -> bool {
        self as u8 > Self::Upper as u8
    }
}
