//! MQTT's data types.
//!
//! What a PUBLISH needs is inlined by force and avoids combinators, which a build for size calls.

use super::{Decoded, Violation};
use crate::types::ids::PacketId;

const SHORT: Violation = Violation::malformed("a packet ends in the middle of a field");

/// What is left of a packet's body.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn end(self) -> Decoded<()> {
        if self.is_empty() {
            Ok(())
        } else {
            Err(Violation::malformed("a packet has bytes to spare"))
        }
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        let Some((taken, rest)) = self.0.split_at_checked(length) else { return Err(SHORT) };
        self.0 = rest;
        Ok(taken)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Decoded<u8> {
        let &[byte, ref rest @ ..] = self.0 else { return Err(SHORT) };
        self.0 = rest;
        Ok(byte)
    }

    #[inline(always)]
    pub fn u16(&mut self) -> Decoded<u16> {
        let &[high, low, ref rest @ ..] = self.0 else { return Err(SHORT) };
        self.0 = rest;
        Ok(u16::from_be_bytes([high, low]))
    }

    pub fn u32(&mut self) -> Decoded<u32> {
        Ok(u32::from(self.u16()?) << 16 | u32::from(self.u16()?))
    }

    #[inline]
    pub fn packet_id(&mut self) -> Decoded<PacketId> {
        PacketId::new(self.u16()?).ok_or(Violation::protocol("a packet identifier is zero"))
    }

    #[inline]
    pub fn varint(&mut self) -> Decoded<u32> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.u8()?;
            value |= u32::from(byte & 0x7f) << shift;
            match byte {
                0 if shift > 0 => break,
                0..0x80 => return Ok(value),
                _ => {}
            }
        }
        Err(Violation::malformed("a variable byte integer is longer than it may be"))
    }

    #[inline(always)]
    pub fn binary(&mut self) -> Decoded<&'a [u8]> {
        let length = self.u16()?;
        self.take(length.into())
    }

    pub fn string(&mut self) -> Decoded<&'a str> {
        without_nul(utf8(self.binary()?)?)
    }
}

/// A string that may still hold NUL, for a caller that looks through it anyway.
#[inline(always)]
pub fn utf8(bytes: &[u8]) -> Decoded<&str> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text),
        Err(_) => Err(Violation::malformed("a string is not UTF-8")),
    }
}

pub fn without_nul(text: &str) -> Decoded<&str> {
    if text.as_bytes().contains(&0) {
        Err(Violation::malformed("a string holds NUL"))
    } else {
        Ok(text)
    }
}
