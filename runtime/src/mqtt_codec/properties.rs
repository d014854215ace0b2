//! MQTT 5 properties: which packet may have which, and what values they may take.

use super::reader::Reader;
use super::{Decoded, Version, Violation, code};
pub use crate::mqtt_codec::numbers::id::*;
use crate::types::topics;

/// Properties are checked in one piece, and a packet could otherwise hold millions.
const LONGEST_FROM_CLIENT: u32 = 1 << 20;

/// A set of property identifiers. Every set holds [`USER_PROPERTY`], as every packet may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowed(u64);

impl Allowed {
    /// Those of a message that pass from its publisher to its subscribers as they are.
    pub const FORWARDED: Self =
        Self::of(&[PAYLOAD_FORMAT, CONTENT_TYPE, RESPONSE_TOPIC, CORRELATION_DATA]);

    /// For a server's packets. With this set alone, subscription identifiers may repeat and a
    /// Response Topic may be any string.
    pub const ANY: Self = Self(u64::MAX);

    pub const fn of(ids: &[u8]) -> Self {
        Self(1 << USER_PROPERTY).and(ids)
    }

    pub const fn and(self, ids: &[u8]) -> Self {
        match ids {
            [] => self,
            [id, rest @ ..] => Self(self.0 | 1 << *id).and(rest),
        }
    }

    fn contains(self, id: u8) -> bool {
        id < 64 && self.0 & 1 << id != 0
    }
}

/// One property. Whichever of its values its type lacks is zero or empty.
#[derive(Debug, Default)]
pub struct Property<'a> {
    pub id: u8,
    pub number: u32,
    /// A user property's name and value.
    pub pair: (&'a str, &'a str),
    /// The whole of it, as it was encoded.
    pub encoded: &'a [u8],
}

impl<'a> Property<'a> {
    /// The value of a string or binary property.
    pub fn bytes(&self) -> &'a [u8] {
        self.encoded.get(3..).unwrap_or_default()
    }

    /// The value of a string property.
    pub fn text(&self) -> &'a str {
        str::from_utf8(self.bytes()).unwrap_or_default()
    }
}

/// The properties of one packet, checked as they are read.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    rest: Reader<'a>,
    allowed: Allowed,
    seen: Allowed,
}

impl<'a> Block<'a> {
    /// Takes the block that stands next in `packet`. In MQTT 3.1.1 there is none, so it is empty.
    #[inline(always)]
    pub fn take(packet: &mut Reader<'a>, version: Version, allowed: Allowed) -> Decoded<Self> {
        let length = if version == Version::V5 { packet.varint()? } else { 0 };
        if length > LONGEST_FROM_CLIENT && allowed != Allowed::ANY {
            let why = "a packet has over 1 MiB of properties";
            return Err(Violation { code: code::PACKET_TOO_LARGE, why });
        }
        Ok(Self { rest: Reader(packet.take(length as usize)?), allowed, seen: Allowed(0) })
    }

    /// Properties that have been read before, and are all forwarded.
    #[cfg(feature = "import-mosquitto")]
    pub fn checked(bytes: &'a [u8]) -> Self {
        Self { rest: Reader(bytes), allowed: Allowed::FORWARDED, seen: Allowed(0) }
    }

    /// What has not been read yet.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.rest.0
    }

    #[inline(always)]
    pub fn next(&mut self) -> Decoded<Option<Property<'a>>> {
        if self.rest.is_empty() { Ok(None) } else { self.read().map(Some) }
    }

    /// Checks properties that are not read.
    #[inline]
    pub fn skip(mut self) -> Decoded<()> {
        while self.next()?.is_some() {}
        Ok(())
    }

    /// Appends those that subscribers get. The block must have been checked.
    pub fn copy_forwarded(mut self, out: &mut Vec<u8>) {
        while let Ok(Some(property)) = self.next() {
            if Allowed::FORWARDED.contains(property.id) {
                out.extend_from_slice(property.encoded);
            }
        }
    }

    fn read(&mut self) -> Decoded<Property<'a>> {
        let all = self.rest.0;
        let id = self.rest.u8()?;
        if !self.allowed.contains(id) {
            return Err(Violation::malformed("a property is unknown, or not one of this packet's"));
        }
        let is_lenient = self.allowed == Allowed::ANY;
        if self.seen.contains(id) && id != USER_PROPERTY && !(id == SUBSCRIPTION_ID && is_lenient) {
            return Err(Violation::protocol("a property is given twice"));
        }
        self.seen.0 |= 1 << id;

        let rest = &mut self.rest;
        let mut property = Property { id, ..Property::default() };
        match id {
            PAYLOAD_FORMAT | REQUEST_PROBLEM_INFO | REQUEST_RESPONSE_INFO => {
                property.number = rest.u8()?.into();
                if property.number > 1 {
                    return Err(Violation::protocol("a property that is 0 or 1 is neither"));
                }
            }
            MAXIMUM_QOS | RETAIN_AVAILABLE | WILDCARDS_AVAILABLE..=SHARED_AVAILABLE => {
                property.number = rest.u8()?.into();
            }
            RECEIVE_MAXIMUM | TOPIC_ALIAS_MAXIMUM | TOPIC_ALIAS | SERVER_KEEP_ALIVE => {
                property.number = rest.u16()?.into()
            }
            MESSAGE_EXPIRY | SESSION_EXPIRY | WILL_DELAY | MAXIMUM_PACKET_SIZE => {
                property.number = rest.u32()?;
            }
            SUBSCRIPTION_ID => property.number = rest.varint()?,
            CORRELATION_DATA | AUTHENTICATION_DATA => _ = rest.binary()?,
            USER_PROPERTY => property.pair = (rest.string()?, rest.string()?),
            RESPONSE_TOPIC if !is_lenient && !topics::is_publishable(rest.clone().string()?) => {
                return Err(Violation::protocol("a response topic is empty or has a wildcard"));
            }
            _ => _ = rest.string()?,
        }
        property.encoded = &all[..all.len() - rest.0.len()];
        match (id, property.number) {
            (TOPIC_ALIAS, 0) => {
                Err(Violation { code: code::TOPIC_ALIAS_INVALID, why: "a topic alias is zero" })
            }
            (RECEIVE_MAXIMUM | MAXIMUM_PACKET_SIZE | SUBSCRIPTION_ID, 0) => {
                Err(Violation::protocol("a maximum or a subscription identifier is zero"))
            }
            _ => Ok(property),
        }
    }
}
