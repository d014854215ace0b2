//! The fields of a stored part. Their encoding is part of the stored format.

use std::rc::Rc;
use std::time::Duration;

use super::EventCodec;
use crate::query::filter::Constant;
use crate::query::operator::Key;
use crate::query::operator::budget::kept_size;
use crate::query::stream::Item;
use crate::types::event::{QoS, SharedEvent};
use crate::types::time::Time;

/// A value that can be part of an operator's stored state.
///
/// Numbers, `bool`, `String`, `Duration`, [`Time`], [`Key`], [`Item`] and [`SharedEvent`] are, as
/// are an `Option`, a `Vec`, a pair or a triple of them.
pub trait Persist: Sized {
    /// Writes its fields.
    fn write(&self, fields: &mut PartWriter);

    /// Reads them in the same order. `None` says that they are damaged, or of another version.
    fn read(fields: &mut PartReader<'_>) -> Option<Self>;

    /// About how many bytes it holds outside itself, which count towards `content.operator-memory`.
    fn heap_size(&self) -> u64 {
        0
    }
}

/// A part of an operator's state that is being written.
#[derive(Debug)]
pub struct PartWriter {
    pub(super) bytes: Vec<u8>,
    pub(super) codec: EventCodec,
}

impl PartWriter {
    /// Appends a field.
    pub fn put(&mut self, value: &impl Persist) -> &mut Self {
        value.write(self);
        self
    }

    /// Appends a field that is read as a `Vec`.
    pub fn put_all<T: Persist>(&mut self, values: &[T]) -> &mut Self {
        values.iter().fold(self.put(&(values.len() as u64)), Self::put)
    }

    /// Appends a field of bytes.
    pub fn put_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.put(&(bytes.len() as u64)).bytes.extend_from_slice(bytes);
        self
    }
}

/// Reads what a [`PartWriter`] wrote. Each method gives `None` if the field is not there.
#[derive(Debug)]
pub struct PartReader<'a> {
    pub(super) rest: &'a [u8],
    pub(super) codec: EventCodec,
}

impl<'a> PartReader<'a> {
    /// Reads the next field.
    pub fn get<T: Persist>(&mut self) -> Option<T> {
        T::read(self)
    }

    /// Reads a field of bytes.
    pub fn get_bytes(&mut self) -> Option<&'a [u8]> {
        let length: usize = self.get::<u64>()?.try_into().ok()?;
        self.rest.split_off(..length)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Persist for $type {
            fn write(&self, fields: &mut PartWriter) {
                fields.bytes.extend(self.to_be_bytes());
            }

            fn read(fields: &mut PartReader<'_>) -> Option<Self> {
                fields.rest.split_off(..size_of::<Self>())?.try_into().ok().map(Self::from_be_bytes)
            }
        }
    )*};
}

numbers!(u8, u32, u64, i32, i64, i128, f64);

/// Types that are stored as a number.
macro_rules! numbered {
    ($($type:ty: |$own:ident| $into:expr, $from:expr;)*) => {$(
        impl Persist for $type {
            fn write(&self, fields: &mut PartWriter) {
                let $own = *self;
                fields.put(&$into);
            }

            fn read(fields: &mut PartReader<'_>) -> Option<Self> {
                fields.get().and_then($from)
            }
        }
    )*};
}

numbered! {
    bool: |truth| u8::from(truth), |byte: u8| Some(byte != 0);
    QoS: |qos| (qos as u8), QoS::from_level;
    Time: |time| time.as_millis(), |millis| Some(Time::from_millis(millis));
    Duration: |span| (span.as_millis() as u64), |millis| Some(Duration::from_millis(millis));
}

macro_rules! tuples {
    ($(($($name:ident $position:tt),*))*) => {$(
        impl<$($name: Persist),*> Persist for ($($name),*) {
            fn write(&self, fields: &mut PartWriter) {
                $(fields.put(&self.$position);)*
            }

            fn read(fields: &mut PartReader<'_>) -> Option<Self> {
                Some(($(fields.get::<$name>()?),*))
            }

            fn heap_size(&self) -> u64 {
                [$(self.$position.heap_size()),*].iter().sum()
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2));

impl<T: Persist> Persist for Option<T> {
    fn write(&self, fields: &mut PartWriter) {
        self.iter().fold(fields.put(&self.is_some()), PartWriter::put);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        if fields.get()? { fields.get().map(Some) } else { Some(None) }
    }

    fn heap_size(&self) -> u64 {
        self.as_ref().map_or(0, T::heap_size)
    }
}

impl<T: Persist> Persist for Vec<T> {
    fn write(&self, fields: &mut PartWriter) {
        fields.put_all(self);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        (0..fields.get::<u64>()?).map(|_| fields.get()).collect()
    }

    fn heap_size(&self) -> u64 {
        (self.capacity() * size_of::<T>()) as u64 + self.iter().map(T::heap_size).sum::<u64>()
    }
}

impl Persist for String {
    fn write(&self, fields: &mut PartWriter) {
        fields.put_bytes(self.as_bytes());
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        str::from_utf8(fields.get_bytes()?).ok().map(str::to_owned)
    }

    fn heap_size(&self) -> u64 {
        self.capacity() as u64
    }
}

impl Persist for SharedEvent {
    fn write(&self, fields: &mut PartWriter) {
        let encoded = (fields.codec.encode)(&self.view());
        fields.put_bytes(&encoded);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        (fields.codec.decode)(fields.get_bytes()?, &mut Rc::default())
    }

    fn heap_size(&self) -> u64 {
        kept_size(self)
    }
}

impl Persist for Item {
    fn write(&self, fields: &mut PartWriter) {
        fields.put(&self.event).put(&self.behind);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        Some(Self { event: fields.get()?, behind: fields.get()? })
    }

    fn heap_size(&self) -> u64 {
        self.event.heap_size() + self.behind.heap_size()
    }
}

impl Persist for Constant {
    fn write(&self, fields: &mut PartWriter) {
        match self {
            Self::Null => fields.put(&0_u8),
            Self::Bool(truth) => fields.put(&1_u8).put(truth),
            Self::Int(int) => fields.put(&2_u8).put(int),
            Self::Float(real) => fields.put(&3_u8).put(&real.0),
            Self::Text(text) => fields.put(&4_u8).put_bytes(text.as_bytes()),
            Self::Untyped(text) => fields.put(&5_u8).put_bytes(text.as_bytes()),
            Self::Duration(span) => fields.put(&6_u8).put(span),
        };
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        Some(match fields.get::<u8>()? {
            0 => Self::Null,
            1 => Self::Bool(fields.get()?),
            2 => Self::Int(fields.get()?),
            3 => fields.get::<f64>()?.into(),
            4 => Self::Text(fields.get::<String>()?.into()),
            5 => Self::Untyped(fields.get::<String>()?.into()),
            6 => Self::Duration(fields.get()?),
            _ => return None,
        })
    }

    fn heap_size(&self) -> u64 {
        self.value().as_str().map_or(0, str::len) as u64
    }
}

impl Persist for Key {
    fn write(&self, fields: &mut PartWriter) {
        fields.put(&*self.0);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        fields.get().map(|constant| Self(Rc::new(constant)))
    }

    fn heap_size(&self) -> u64 {
        self.size() as u64
    }
}

/// A value that a module has written. It is the last field of its part.
#[cfg(feature = "wasm")]
#[derive(Clone)]
pub(crate) struct Encoded(pub Vec<u8>);

#[cfg(feature = "wasm")]
impl Persist for Encoded {
    fn write(&self, fields: &mut PartWriter) {
        fields.bytes.extend(&self.0);
    }

    fn read(fields: &mut PartReader<'_>) -> Option<Self> {
        Some(Self(std::mem::take(&mut fields.rest).to_vec()))
    }

    fn heap_size(&self) -> u64 {
        self.0.len() as u64
    }
}
