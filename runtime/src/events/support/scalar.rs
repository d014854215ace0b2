//! The types whose JSON and whose order a broker knows.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde::de::DeserializeOwned;
use serde_json::Value;
use uuid::Uuid;

/// A broker reads an integer beyond 64 bits as a real. That keeps its order among those below this.
const EXACT_IN_A_REAL: u128 = 1 << 53;

/// The value of a constant. Those of one variant have the order that they have in Rust.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Constant {
    /// `None`, which is less than all others.
    Absent,
    /// A `bool`.
    Truth(bool),
    /// An integer that fits in 64 bits, with or without a sign.
    Integer(i128),
    /// A finite `f64`.
    Real(f64),
    /// A finite `f32`, to which many numbers of the JSON are rounded.
    Rounded(f32),
    /// A string or a `char`.
    Text(String),
    /// A UUID, which has several spellings.
    Uuid(Uuid),
}

impl Constant {
    /// Its JSON, if a broker compares that as Rust compares the value.
    pub(super) fn verbatim(&self) -> Option<Value> {
        match self {
            Self::Truth(truth) => Some((*truth).into()),
            Self::Integer(integer) => serde_json::to_value(integer).ok(),
            Self::Real(real) => Some((*real).into()),
            Self::Text(text) => Some(text.as_str().into()),
            Self::Absent | Self::Rounded(_) | Self::Uuid(_) => None,
        }
    }

    pub(super) fn order(&self, other: &Self) -> Ordering {
        // No constant is NaN.
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }
}

/// A number, a string, a `Uuid` or the like; or a newtype or an `Option` of one.
pub trait Scalar {
    /// Whether it may be `None`.
    const IS_OPTIONAL: bool = false;
    /// Whether it has comparisons of its own, which may have been written by hand.
    const IS_NEWTYPE: bool = false;

    /// Its value, unless a broker could not compare with it.
    fn constant(&self) -> Option<Constant>;

    /// The value that a field has for this JSON.
    fn read(json: &Value) -> Option<Box<Self>>;

    /// Whether its value is what stands in the JSON.
    fn is_plain() -> bool {
        true
    }
}

/// A [`Scalar`] that has one spelling in JSON, so that a broker can look for it in an array.
pub trait Verbatim: Scalar {}

/// [`Scalar::read`] for most types.
pub fn from_json<T: DeserializeOwned>(json: &Value) -> Option<T> {
    T::deserialize(json).ok()
}

macro_rules! scalars {
    ($($($type:ty),* => |$value:ident| $constant:expr;)*) => {$($(
        impl Scalar for $type {
            fn constant(&self) -> Option<Constant> {
                let $value = self;
                $constant
            }

            fn read(json: &Value) -> Option<Box<Self>> {
                from_json(json)
            }
        }
    )*)*};
}

scalars! {
    bool => |it| Some(Constant::Truth(*it));
    i8, i16, i32, i64, u8, u16, u32, u64 => |it| Some(Constant::Integer((*it).into()));
    isize, usize => |it| i128::try_from(*it).ok().map(Constant::Integer);
    i128 => |it| (it.unsigned_abs() < EXACT_IN_A_REAL).then_some(Constant::Integer(*it));
    u128 => |it| i128::try_from(*it).ok()?.constant();
    f64 => |it| it.is_finite().then_some(Constant::Real(*it));
    f32 => |it| it.is_finite().then_some(Constant::Rounded(*it));
    char, str, String, Box<str>, Cow<'_, str> => |it| Some(Constant::Text(it.to_string()));
}

macro_rules! verbatim {
    ($($type:ty),*) => {$(impl Verbatim for $type {})*};
}

verbatim!(bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f64);
verbatim!(char, String, Box<str>, Cow<'_, str>);

impl Scalar for Uuid {
    fn constant(&self) -> Option<Constant> {
        Some(Constant::Uuid(*self))
    }

    fn read(json: &Value) -> Option<Box<Self>> {
        Self::try_parse(json.as_str()?).ok().map(Box::new)
    }
}

impl<T: Scalar + ?Sized> Scalar for &T {
    const IS_OPTIONAL: bool = T::IS_OPTIONAL;
    const IS_NEWTYPE: bool = T::IS_NEWTYPE;

    fn constant(&self) -> Option<Constant> {
        T::constant(self)
    }

    fn read(_: &Value) -> Option<Box<Self>> {
        None
    }
}

impl<T: Scalar> Scalar for Option<T> {
    const IS_OPTIONAL: bool = true;
    const IS_NEWTYPE: bool = T::IS_NEWTYPE;

    fn constant(&self) -> Option<Constant> {
        match self {
            None => Some(Constant::Absent),
            // JSON has nothing for `Some(None)`.
            Some(value) => value.constant().filter(|_| !T::IS_OPTIONAL),
        }
    }

    fn read(json: &Value) -> Option<Box<Self>> {
        Some(Box::new(if json.is_null() { None } else { Some(*T::read(json)?) }))
    }

    fn is_plain() -> bool {
        T::is_plain()
    }
}
