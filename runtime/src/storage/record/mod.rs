//! The encoding of what is stored. Integers are big-endian, so that keys sort as numbers do.

mod events;

use std::rc::Rc;

pub use self::events::*;
use crate::types::event::Identity;
use crate::types::keys::Keys;

/// A key or a value being written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RecordWriter(Vec<u8>);

/// Goes on after these bytes.
impl From<Vec<u8>> for RecordWriter {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl RecordWriter {
    /// Appends a byte.
    pub fn byte(mut self, byte: u8) -> Self {
        self.0.push(byte);
        self
    }

    /// Appends eight bytes.
    pub fn number(self, number: u64) -> Self {
        self.rest(&number.to_be_bytes())
    }

    /// Appends four bytes of length, and then `bytes`.
    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        self.rest(&(bytes.len() as u32).to_be_bytes()).rest(bytes)
    }

    /// Appends a number in as few bytes as it needs: seven bits in each, the lowest first.
    pub fn varint(mut self, mut number: u64) -> Self {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8)
    }

    /// Appends the length of `bytes` as a [varint](Self::varint), and then `bytes`.
    pub fn short(self, bytes: impl AsRef<[u8]>) -> Self {
        self.varint(bytes.as_ref().len() as u64).rest(bytes.as_ref())
    }

    /// Appends a byte that says whether there is a value, and then the value.
    pub fn optional<T>(self, value: Option<T>, write: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => write(self.byte(1), value),
            None => self.byte(0),
        }
    }

    /// Appends the claims of `identity` as the last part, or nothing if it has none.
    pub fn claims(self, identity: &Identity) -> Self {
        match identity.claims.as_deref().filter(|claims| !claims.is_empty()) {
            Some(claims) => (claims.iter())
                .fold(self.number(claims.len() as u64), |all, it| all.bytes(&it.0).bytes(&it.1)),
            None => self,
        }
    }

    /// Appends a subscription's keys as the last part. `since` takes no bytes unless there is one.
    pub fn keys(self, keys: &Keys) -> Self {
        let record = keys.values().fold(self, |record, key| record.optional(key, Self::bytes));
        keys.since().into_iter().fold(record, Self::bytes)
    }

    /// Appends `bytes` without their length, as the last part.
    pub fn rest(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// The record.
    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}

/// Reads what a [`RecordWriter`] wrote. Each method gives `None` if the record is damaged. Bytes
/// left over are no damage, so a later release may add to the end of a record.
#[derive(Clone, Copy, Debug)]
pub struct RecordReader<'a>(pub &'a [u8]);

impl<'a> RecordReader<'a> {
    /// Reads a byte.
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Reads a number.
    pub fn number(&mut self) -> Option<u64> {
        self.0.split_off(..8)?.try_into().ok().map(u64::from_be_bytes)
    }

    /// Reads bytes that have their length before them.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.0.split_off(..4)?.try_into().ok()?);
        self.0.split_off(..length as usize)
    }

    /// Reads such bytes as text.
    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// Reads a [varint](RecordWriter::varint).
    pub fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// Reads bytes that have a varint of their length before them.
    pub fn short(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.0.split_off(..length)
    }

    /// Gives `identity` the claims at the end of the record, if it has any.
    pub fn claims(&mut self, identity: Identity) -> Option<Identity> {
        if self.0.is_empty() {
            return Some(identity);
        }
        let claims = (0..self.number()?).map(|_| Some((self.text()?.into(), self.text()?.into())));
        Some(Identity { claims: Some(Rc::new(claims.collect::<Option<_>>()?)), ..identity })
    }

    /// Reads the keys at the end of a subscription's record.
    pub fn keys(&mut self) -> Option<Keys> {
        let mut next = || self.optional(Self::text);
        let mut keys = Keys::from_values([next()?, next()?, next()?]);
        if !self.0.is_empty() {
            keys.set("since", self.text()?).ok()?;
        }
        Some(keys)
    }

    /// Reads a value that may be left out.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.byte()? == 0 { Some(None) } else { read(self).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_take_no_bytes_unless_there_are_some() {
        let mut identity = Identity::new("c", Some("u"));
        assert!(RecordWriter::default().claims(&identity).finish().is_empty());
        assert!(RecordReader(&[]).claims(Identity::default()).unwrap().claims.is_none());

        identity.claims = Some(Rc::new(vec![("r".into(), "a/#".into()), ("r".into(), "".into())]));
        let record = RecordWriter::default().claims(&identity).finish();
        let read = |record| RecordReader(record).claims(Identity::default());
        assert_eq!(read(&record).unwrap().claims, identity.claims);
        assert!((1..record.len()).all(|cut| read(&record[..cut]).is_none()));
    }
}
