//! Values: those that events hold, and those that filters do.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use super::reader::Cell;

/// What a field holds, or an expression gives.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// Missing, null, or unknown.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// Wide enough for every signed and unsigned integer of 64 bits.
    Int(i128),
    /// Any other number.
    Float(f64),
    /// Text. Beside a number, it is the number that it spells.
    Text(Cow<'a, str>),
    /// A property's text, which takes the type of what it is compared with.
    Untyped(&'a str),
    /// An array.
    List(List<'a>),
    /// An object, a nested array or bytes: it is there, and equals nothing.
    Opaque,
}

impl<'a> Value<'a> {
    /// Itself if it is a number, or the number that its text spells.
    #[inline]
    pub fn to_number(&self) -> Option<Value<'static>> {
        match *self {
            Self::Int(int) => Some(Value::Int(int)),
            Self::Float(float) => Some(Value::Float(float)),
            Self::Text(ref text) => parse_number(text),
            Self::Untyped(text) => parse_number(text),
            _ => None,
        }
    }

    /// Whether it is a number, and not just text that spells one.
    #[inline]
    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }

    /// The nearest real to [`to_number`](Self::to_number).
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match self.to_number()? {
            // The processor converts from 64 bits, and a library call from 128.
            Value::Int(int) => {
                Some(i64::try_from(int).map_or_else(|_| wide_to_f64(int), |int| int as f64))
            }
            Value::Float(float) => Some(float),
            _ => None,
        }
    }

    /// Its text, if it is text or a property.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Untyped(text) => Some(text),
            _ => None,
        }
    }

    /// Itself if it is true or false, or what a property spells, in any case.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        match *self {
            Self::Bool(truth) => Some(truth),
            Self::Untyped(text) => parse_bool(text),
            _ => None,
        }
    }

    /// A copy that can be kept. Lists and opaque values are not kept, and become null.
    pub fn to_constant(&self) -> Constant {
        match self {
            Self::Null | Self::List(_) | Self::Opaque => Constant::Null,
            Self::Bool(truth) => Constant::Bool(*truth),
            Self::Int(int) => Constant::Int(*int),
            Self::Float(float) => Constant::Float(Real(*float)),
            Self::Text(text) => Constant::Text(text.as_ref().into()),
            Self::Untyped(text) => Constant::Untyped((*text).into()),
        }
    }
}

#[cold]
#[inline(never)]
fn wide_to_f64(int: i128) -> f64 {
    int as f64
}

fn parse_bool(text: &str) -> Option<bool> {
    let is = |word| text.trim_ascii().eq_ignore_ascii_case(word);
    is("true").then_some(true).or(is("false").then_some(false))
}

/// No number that a machine writes is longer, and text is parsed for each comparison.
pub(super) const LONGEST_NUMBER: usize = 400;

fn parse_number(text: &str) -> Option<Value<'static>> {
    let text = Some(text).filter(|text| text.len() <= LONGEST_NUMBER)?.trim_ascii();
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float);
    text.parse().ok().map(Value::Int).or_else(float)
}

/// The elements of an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct List<'a> {
    pub(super) cells: &'a [Cell],
    pub(super) text: &'a str,
}

impl<'a> List<'a> {
    /// Its elements. One that is itself an array or an object is [`Value::Opaque`].
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.cells.iter().map(move |cell| cell.value(self.text, &[]))
    }
}

/// A value that is written in a filter, or kept from an event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Unknown.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// Any other number.
    Float(Real),
    /// Text.
    Text(Box<str>),
    /// Text that takes the type of what it is compared with, as a property does.
    Untyped(Box<str>),
    /// `5s`, which only a plug-in's argument may be. As a value it is null.
    Duration(Duration),
}

impl Constant {
    /// Borrows it.
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Null | Self::Duration(_) => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Int(int) => Value::Int(*int),
            Self::Float(Real(float)) => Value::Float(*float),
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Untyped(text) => Value::Untyped(text),
        }
    }
}

macro_rules! constant_from {
    ($($type:ty: |$value:ident| $constant:expr;)*) => {$(
        impl From<$type> for Constant {
            fn from($value: $type) -> Self {
                $constant
            }
        }
    )*};
}

constant_from! {
    bool: |truth| Self::Bool(truth);
    i32: |int| Self::Int(int.into());
    i64: |int| Self::Int(int.into());
    i128: |int| Self::Int(int);
    f64: |float| Self::Float(Real(float));
    &str: |text| Self::Text(text.into());
    Duration: |span| Self::Duration(span);
}

/// A real that is equal to itself, so that equal trees can be found.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
