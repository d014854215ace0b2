//! The plain Rust types that values in filters and payloads can be read as.

use std::time::Duration;

use crate::query::filter::{Argument, Constant, Expr, Mistake, Value};
use crate::query::operator::{Arguments, Extractor, FromArgument};
use crate::query::stream::Item;
use crate::types::time::Time;

/// `bool`, `i64`, `f64`, `String`, `Duration`, or an `Option` of one, which is `None` for a value
/// that is missing or of another type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a value in a filter",
    note = "a value is a `bool`, `i64`, `f64`, `String` or `Duration`, or an `Option` of one"
)]
pub trait Scalar: Sized {
    #[doc(hidden)]
    const IS_OPTIONAL: bool = false;

    #[doc(hidden)]
    fn from_value(value: &Value<'_>) -> Option<Self>;

    #[doc(hidden)]
    fn into_value(self) -> Value<'static>;
}

macro_rules! scalars {
    ($($type:ty: |$value:ident| $from:expr, |$own:ident| $into:expr;)*) => {$(
        impl Scalar for $type {
            fn from_value($value: &Value<'_>) -> Option<Self> {
                $from
            }

            fn into_value(self) -> Value<'static> {
                let $own = self;
                $into
            }
        }
    )*};
}

scalars! {
    bool: |value| value.as_bool(), |truth| Value::Bool(truth);
    i64: |value| match value.to_number()? {
        Value::Int(int) => int.try_into().ok(),
        _ => None,
    }, |int| Value::Int(int.into());
    f64: |value| value.as_f64(), |real| Value::Float(real);
    String: |value| value.as_str().map(str::to_owned), |text| Value::Text(text.into());
    // In a filter, a span of time is its milliseconds.
    Duration: |value| i64::from_value(value)?.try_into().ok().map(Duration::from_millis),
        |span| Value::Int(span.as_millis() as i128);
}

impl<T: Scalar> Scalar for Option<T> {
    const IS_OPTIONAL: bool = true;

    fn from_value(value: &Value<'_>) -> Option<Self> {
        Some(T::from_value(value))
    }

    fn into_value(self) -> Value<'static> {
        self.map_or(Value::Null, T::into_value)
    }
}

macro_rules! constant_arguments {
    ($($type:ty: $expected:literal),*) => {$(
        impl FromArgument for $type {
            fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
                let read = match &argument.value {
                    Expr::Constant(Constant::Text(_)) => None,
                    Expr::Constant(constant) => Self::from_value(&constant.value()),
                    _ => None,
                };
                read.ok_or_else(|| Mistake::new(argument.at, concat!("expected ", $expected)))
            }
        }
    )*};
}

constant_arguments!(bool: "TRUE or FALSE", i64: "an integer", f64: "a number");

impl Extractor {
    /// Its value for `item`, unless that is missing or of another type.
    pub fn get<T: Scalar>(&mut self, item: &Item, now: Time) -> Option<T> {
        self.read(item, now, T::from_value)
    }
}
