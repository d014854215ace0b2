//! Writing PUBLISH, and the frame that all other packets share.

use super::{MAX_VARINT, Version, kind, properties as id};
use crate::types::delivery::Delivery;
use crate::types::time::Time;
use crate::types::topics;

const MAX_REASON: usize = 1024;

#[inline(always)]
fn varint_size(value: usize) -> usize {
    1 + usize::from(value >= 1 << 7) + usize::from(value >= 1 << 14) + usize::from(value >= 1 << 21)
}

#[inline]
pub(super) fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The whole size of a packet with such a body, if there can be one.
#[inline(always)]
fn packet_size(body: usize) -> Option<usize> {
    (body <= MAX_VARINT as usize).then(|| 1 + varint_size(body) + body)
}

/// Appends a string or binary field, or gives `None` if it is longer than 65,535 bytes.
pub fn put_binary(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    out.extend_from_slice(&u16::try_from(bytes.len()).ok()?.to_be_bytes());
    out.extend_from_slice(bytes);
    Some(())
}

/// Appends a property whose value is a string of at most 65,535 bytes.
pub fn put_text_property(out: &mut Vec<u8>, id: u8, text: &str) {
    out.push(id);
    out.extend_from_slice(&(text.len() as u16).to_be_bytes());
    out.extend_from_slice(text.as_bytes());
}

/// A PUBLISH that has been measured, and can be written.
pub struct Publish<'a> {
    delivery: &'a Delivery<'a>,
    topic_size: u16,
    /// In MQTT 5.
    properties_size: Option<usize>,
    body_size: usize,
    pub size: usize,
}

impl<'a> Publish<'a> {
    /// Gives `None` if the delivery does not fit into a packet.
    #[inline(always)]
    pub fn measure(delivery: &'a Delivery<'a>, version: Version) -> Option<Self> {
        let event = delivery.event;
        let topic_size = u16::try_from(delivery.prefix.len() + event.topic().len()).ok()?;
        let properties_size = if version == Version::V5 {
            let identifiers = delivery.identifiers.iter().map(|&id| 1 + varint_size(id as usize));
            let expiry = if event.envelope().expires.is_some() { 5 } else { 0 };
            Some(event.properties().as_bytes().len() + expiry + identifiers.sum::<usize>())
        } else {
            None
        };
        let body_size = 2
            + usize::from(topic_size)
            + if delivery.id.is_some() { 2 } else { 0 }
            + properties_size.map_or(0, |size| varint_size(size) + size)
            + event.payload().len();
        Some(Self {
            delivery,
            topic_size,
            properties_size,
            body_size,
            size: packet_size(body_size)?,
        })
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, now: Time) {
        self.write_head(out, now);
        out.extend_from_slice(self.delivery.event.payload());
    }

    /// Writes all but the payload.
    #[inline(always)]
    pub fn write_head(&self, out: &mut Vec<u8>, now: Time) {
        let Delivery { event, prefix, qos, retain, id, duplicate, .. } = *self.delivery;
        let first = kind::PUBLISH | u8::from(duplicate) << 3 | (qos as u8) << 1 | u8::from(retain);
        let [high, low] = self.topic_size.to_be_bytes();
        if self.body_size < 0x80 {
            out.extend_from_slice(&[first, self.body_size as u8, high, low]);
        } else {
            out.push(first);
            put_varint(out, self.body_size);
            out.extend_from_slice(&[high, low]);
        }
        if !prefix.is_empty() {
            out.extend_from_slice(prefix.as_bytes());
        }
        out.extend_from_slice(event.topic().as_bytes());
        if let Some(id) = id {
            out.extend_from_slice(&id.get().to_be_bytes());
        }
        match self.properties_size {
            None => {}
            Some(0) => out.push(0),
            Some(size) => self.write_properties(size, out, now),
        }
    }

    fn write_properties(&self, size: usize, out: &mut Vec<u8>, now: Time) {
        let event = self.delivery.event;
        put_varint(out, size);
        if let Some(expires) = event.envelope().expires {
            let seconds = expires.as_millis().saturating_sub(now.as_millis()).div_ceil(1000);
            out.push(id::MESSAGE_EXPIRY);
            out.extend_from_slice(&u32::try_from(seconds).unwrap_or(u32::MAX).to_be_bytes());
        }
        for &identifier in self.delivery.identifiers {
            out.push(id::SUBSCRIPTION_ID);
            put_varint(out, identifier as usize);
        }
        out.extend_from_slice(event.properties().as_bytes());
    }
}

/// Any packet but PUBLISH.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    pub first: u8,
    /// What stands before the properties.
    pub head: &'a [u8],
    /// Encoded properties. MQTT 3.1.1 leaves them out, and the reason with them.
    pub properties: &'a [u8],
    /// A reason string, which is left out if the client has no room for it.
    pub reason: &'a str,
    /// What stands after the properties.
    pub tail: &'a [u8],
}

impl Control<'_> {
    /// Gives `None` if the packet is larger than `max_size` even without its reason.
    pub fn encode(&self, version: Version, max_size: usize) -> Option<Vec<u8>> {
        let mut body = self.head.to_vec();
        if version == Version::V5 {
            let mut properties = self.properties.to_vec();
            if !self.reason.is_empty() {
                put_text_property(&mut properties, id::REASON_STRING, &printable(self.reason));
            }
            put_varint(&mut body, properties.len());
            body.append(&mut properties);
        }
        body.extend_from_slice(self.tail);
        if packet_size(body.len()).is_none_or(|size| size > max_size) {
            let plain = (!self.reason.is_empty()).then_some(Self { reason: "", ..*self });
            return plain?.encode(version, max_size);
        }
        let mut packet = vec![self.first];
        put_varint(&mut packet, body.len());
        packet.append(&mut body);
        Some(packet)
    }
}

/// A reason may quote a client's text, and clients may hang up on the characters that MQTT
/// discourages.
fn printable(reason: &str) -> String {
    let shown = |c| if topics::is_discouraged(c) { ' ' } else { c };
    reason.chars().take(MAX_REASON).map(shown).collect()
}
