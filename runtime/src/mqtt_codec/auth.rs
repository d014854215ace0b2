//! MQTT 5's enhanced authentication: its two properties, and the AUTH packet.

use super::decode::read_reason;
use super::encode::{Control, put_binary};
use super::properties::{self as id, Allowed, Block};
use super::reader::Reader;
use super::{Decoded, Version, Violation, code, kind};

/// The Authentication Method and Authentication Data of a CONNECT, CONNACK or AUTH.
///
/// It is not `Debug`, since the data may be a secret.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Authentication<'a> {
    pub method: &'a str,
    /// Empty if the packet has none.
    pub data: &'a [u8],
}

impl<'a> Authentication<'a> {
    /// Checks a packet's properties, and gives `None` if they name no method.
    pub(super) fn find(mut properties: Block<'a>) -> Decoded<Option<Self>> {
        let (mut method, mut data) = (None, None);
        while let Some(property) = properties.next()? {
            match property.id {
                id::AUTHENTICATION_METHOD => method = Some(property.text()),
                id::AUTHENTICATION_DATA => data = Some(property.bytes()),
                _ => {}
            }
        }
        if method.is_none() && data.is_some() {
            return Err(Violation::protocol("authentication data comes without a method"));
        }
        Ok(method.map(|method| Self { method, data: data.unwrap_or_default() }))
    }

    /// Appends both to a packet's properties, such as a CONNACK's. Gives `None` if either is longer
    /// than 65,535 bytes, and the packet must then not be sent.
    pub fn write(&self, properties: &mut Vec<u8>) -> Option<()> {
        properties.push(id::AUTHENTICATION_METHOD);
        put_binary(properties, self.method.as_bytes())?;
        if !self.data.is_empty() {
            properties.push(id::AUTHENTICATION_DATA);
            put_binary(properties, self.data)?;
        }
        Some(())
    }
}

/// An AUTH packet, in either direction. MQTT 3.1.1 has none.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg(any(feature = "_access", feature = "_links"))]
pub struct Auth<'a> {
    /// Success, Continue Authentication or Re-authenticate.
    pub code: u8,
    /// Empty only in the short form of Success, which has no properties.
    pub authentication: Authentication<'a>,
}

#[cfg(any(feature = "_access", feature = "_links"))]
impl<'a> Auth<'a> {
    /// The caller must check that the method is that of CONNECT, and that the code fits its state.
    pub fn decode(body: &'a [u8]) -> Decoded<Self> {
        const ALLOWED: Allowed =
            Allowed::of(&[id::AUTHENTICATION_METHOD, id::AUTHENTICATION_DATA, id::REASON_STRING]);
        let (code, properties) = read_reason(Reader(body), Version::V5, ALLOWED)?;
        let short_form = body.is_empty().then(Authentication::default);
        match (code, Authentication::find(properties)?.or(short_form)) {
            (
                code::SUCCESS | code::CONTINUE_AUTHENTICATION | code::REAUTHENTICATE,
                Some(authentication),
            ) => Ok(Self { code, authentication }),
            _ => Err(Violation::protocol("AUTH has an unknown reason code, or no method")),
        }
    }

    /// Gives `None` if the packet would be larger than `max_size`, or a field is too long.
    pub fn encode(&self, max_size: usize) -> Option<Vec<u8>> {
        let properties = &mut Vec::new();
        self.authentication.write(properties)?;
        let packet =
            Control { first: kind::AUTH, head: &[self.code], properties, ..<_>::default() };
        packet.encode(Version::V5, max_size)
    }
}
