//! What `by:` divides a stream by.

use std::rc::Rc;

use super::{Arguments, Extractor, FromArgument};
use crate::query::filter::{Argument, Constant, Mistake, Value};
use crate::query::stream::Item;
use crate::types::time::Time;

/// Text, a number or a truth value. Unlike types are unlike keys, but `1` and `1.0` are one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(super) Rc<Constant>);

impl Key {
    fn of(value: &Value<'_>) -> Option<Self> {
        Some(Self(Rc::new(match *value {
            Value::Bool(truth) => truth.into(),
            Value::Int(int) => int.into(),
            Value::Float(real) if real.fract() == 0.0 && real.abs() < i128::MAX as f64 => {
                (real as i128).into()
            }
            Value::Float(real) if real.is_finite() => real.into(),
            _ => value.as_str()?.into(),
        })))
    }

    /// The key whose [`value`](Self::value) this is.
    #[cfg(feature = "_wasm_interface")]
    pub(crate) fn exactly(value: &Value<'_>) -> Self {
        Self(Rc::new(value.to_constant()))
    }

    /// Its value, which is null for the one key of an undivided stream.
    #[doc(hidden)]
    pub fn value(&self) -> Value<'_> {
        self.0.value()
    }

    /// The bytes that it holds.
    pub(super) fn size(&self) -> usize {
        size_of::<(usize, usize, Constant)>() + self.value().as_str().map_or(0, str::len)
    }
}

/// The argument `by:`. If it is left out, all events have one key.
pub struct By(Division);

enum Division {
    Whole(Key),
    Divided(Box<Extractor>),
}

impl By {
    /// The key of `item`, if it has one.
    pub fn key(&mut self, item: &Item, now: Time) -> Option<Key> {
        match &mut self.0 {
            Division::Whole(key) => Some(key.clone()),
            Division::Divided(extractor) => extractor.read(item, now, Key::of),
        }
    }
}

impl FromArgument for By {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        let extractor = <Extractor as FromArgument>::read(argument, call)?;
        Ok(Self(Division::Divided(Box::new(extractor))))
    }

    fn if_missing() -> Option<Self> {
        Some(Self(Division::Whole(Key(Rc::new(Constant::Null)))))
    }
}
