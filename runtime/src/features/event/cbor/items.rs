//! CBOR's many kinds of item, as the few that filters tell apart.

use minicbor::Decoder;
use minicbor::data::Type;

use crate::query::filter::Value;

/// How many entries a map or an array has, unless a break ends them.
pub type Length = Option<u64>;

/// A whole scalar, or the head of something whose entries follow.
pub enum Item<'a> {
    Scalar(Value<'a>),
    Map(Length),
    Array(Length),
}

/// A position in a payload. Its methods return `None` at what is not well formed.
#[derive(Clone)]
pub struct Items<'a>(Decoder<'a>);

impl<'a> Items<'a> {
    pub fn new(payload: &'a [u8]) -> Self {
        Self(Decoder::new(payload))
    }

    pub fn is_at_end(&self) -> bool {
        self.0.position() == self.0.input().len()
    }

    /// The next item, without its tags. Text that comes in chunks is put together in `buffer`.
    pub fn next<'b>(&mut self, buffer: &'b mut String) -> Option<Item<'b>>
    where
        'a: 'b,
    {
        let text = match self.untagged_type()? {
            Type::String => self.0.str().ok()?,
            Type::StringIndef => {
                buffer.clear();
                for chunk in self.0.str_iter().ok()? {
                    buffer.push_str(chunk.ok()?);
                }
                buffer
            }
            other => return self.item_of(other),
        };
        Some(Item::Scalar(Value::Text(text.into())))
    }

    /// The next item, with text checked but opaque.
    pub fn next_without_text(&mut self) -> Option<Item<'static>> {
        self.untagged_type().and_then(|found| self.item_of(found))
    }

    /// The next item, if it is a byte string.
    #[cfg(all(feature = "_builtins", feature = "_operators"))]
    pub fn next_if_bytes(&mut self) -> Option<Vec<u8>> {
        let mut ahead = self.clone();
        ahead.untagged_type()?;
        let chunks: Result<Vec<_>, _> = ahead.0.bytes_iter().ok()?.collect();
        chunks.inspect(|_| *self = ahead).ok().map(|chunks| chunks.concat())
    }

    /// Has `entry` read each entry of a map or an array.
    pub fn each(
        &mut self,
        length: Length,
        mut entry: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        if let Some(length) = length {
            return (0..length).try_for_each(|_| entry(self));
        }
        while self.0.datatype().ok()? != Type::Break {
            entry(self)?;
        }
        self.take::<1>().map(drop)
    }

    fn untagged_type(&mut self) -> Option<Type> {
        loop {
            match self.0.datatype().ok()? {
                Type::Tag => self.0.tag().ok()?,
                other => return Some(other),
            };
        }
    }

    fn item_of(&mut self, found: Type) -> Option<Item<'static>> {
        Some(Item::Scalar(match found {
            Type::Map | Type::MapIndef => return self.0.map().ok().map(Item::Map),
            Type::Array | Type::ArrayIndef => return self.0.array().ok().map(Item::Array),
            Type::Null | Type::Undefined => self.take::<1>().map(|_| Value::Null)?,
            Type::Bool => Value::Bool(self.0.bool().ok()?),
            Type::F16 => self.take().map(|[_, high, low]| Value::Float(half_float(high, low)))?,
            Type::F32 | Type::F64 => Value::Float(self.0.f64().ok()?),
            Type::String | Type::StringIndef => {
                self.0.str_iter().ok()?.all(|chunk| chunk.is_ok()).then_some(Value::Opaque)?
            }
            Type::Bytes | Type::BytesIndef => {
                self.0.bytes_iter().ok()?.all(|chunk| chunk.is_ok()).then_some(Value::Opaque)?
            }
            Type::Simple => match self.take()? {
                // Values below 32 may only be written in one byte.
                [0xf8] => self.take().filter(|&[simple]| simple >= 32).map(|_| Value::Opaque)?,
                _ => Value::Opaque,
            },
            _ => Value::Int(self.0.int().ok()?.into()),
        }))
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.0.input().get(self.0.position()..)?.first_chunk()?;
        self.0.set_position(self.0.position() + N);
        Some(bytes)
    }
}

/// A real of 16 bits. For this, `minicbor` would add `half` and its macro crates to each product.
fn half_float(high: u8, low: u8) -> f64 {
    let fraction = u16::from_be_bytes([high & 0x03, low]);
    let size = match (high >> 2) & 0x1f {
        0 => f64::from(fraction),
        31 if fraction == 0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (u64::from(fraction + 1024) << (exponent - 1)) as f64,
    } / f64::from(1 << 24);
    if high & 0x80 == 0 { size } else { -size }
}
