//! Reading the packets that a broker sends.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::{DUPLICATE, code, id, kind};
use crate::client::message::Parts;
use crate::client::{Error, Message, QoS};
use crate::types::topics;

pub enum Packet {
    ConnAck(Result<Offer, Error>),
    Publish(Incoming),
    Ack(Ack),
    PingResp,
    Disconnect(Error),
}

/// What a broker says of itself when it accepts a connection.
pub struct Offer {
    pub resumed: bool,
    pub assigned_id: Option<String>,
    pub keep_alive: Option<u16>,
    /// In seconds, if it is not what the client asked for.
    pub session_expiry: Option<u32>,
    pub receive_maximum: usize,
    pub max_packet_size: usize,
    pub max_qos: u8,
    pub retains: bool,
}

/// A PUBLISH.
pub struct Incoming {
    pub message: Message,
    /// Zero at QoS 0.
    pub packet_id: u16,
    pub is_duplicate: bool,
    /// The subscriptions that it is for.
    pub identifiers: SmallVec<[u32; 2]>,
}

/// PUBACK, PUBREC, PUBREL, PUBCOMP, SUBACK or UNSUBACK.
pub struct Ack {
    pub first: u8,
    pub packet_id: u16,
    pub verdict: Result<(), Error>,
}

impl Packet {
    /// Takes the first packet off `input`, if it is whole.
    pub fn take(input: &mut &[u8], max_size: u32) -> Result<Option<Self>, Error> {
        let Some((&first, rest)) = input.split_first() else { return Ok(None) };
        if rest.len() < 4 && rest.iter().all(|byte| *byte >= 0x80) {
            return Ok(None);
        }
        let mut rest = Reader(rest);
        let length = rest.varint().ok_or_else(|| Error::protocol("a length is too long"))?;
        if length > max_size {
            return Err(Error::protocol("a packet is larger than this client takes"));
        }
        let Some(body) = rest.take(length as usize) else { return Ok(None) };
        *input = rest.0;
        let packet = Self::read(first, Reader(body));
        packet.map(Some).ok_or_else(|| Error::protocol("a packet is malformed"))
    }

    fn read(first: u8, mut body: Reader<'_>) -> Option<Self> {
        Some(match first {
            kind::CONNACK => Self::ConnAck(read_connack(body)?),
            _ if first & 0xf0 == kind::PUBLISH => Self::Publish(read_publish(first, body)?),
            kind::PUBACK | kind::PUBREC | kind::PUBREL | kind::PUBCOMP => {
                let (packet_id, code) = (body.u16()?, body.u8().unwrap_or_default());
                let verdict = verdict(code, &body.optional_block()?);
                Self::Ack(Ack { first, packet_id, verdict })
            }
            kind::SUBACK | kind::UNSUBACK => {
                let (packet_id, block, code) = (body.u16()?, body.block()?, body.u8()?);
                Self::Ack(Ack { first, packet_id, verdict: verdict(code, &block) })
            }
            kind::PINGRESP => Self::PingResp,
            kind::DISCONNECT => Self::Disconnect(match body.u8().unwrap_or_default() {
                code::SESSION_TAKEN_OVER => Error::TakenOver,
                code => refusal(code, &body.optional_block()?),
            }),
            _ => return None,
        })
    }
}

fn read_connack(mut body: Reader<'_>) -> Option<Result<Offer, Error>> {
    let (flags, code, block) = (body.u8()?, body.u8()?, body.optional_block()?);
    if code != 0 {
        return Some(Err(refusal(code, &block)));
    }
    let number = |id| find(&block, id).map(|property| property.number);
    Some(Ok(Offer {
        resumed: flags & 1 == 1,
        assigned_id: find(&block, id::ASSIGNED_CLIENT_ID).map(|property| property.text.into()),
        keep_alive: number(id::SERVER_KEEP_ALIVE).map(|seconds| seconds as u16),
        session_expiry: number(id::SESSION_EXPIRY),
        receive_maximum: number(id::RECEIVE_MAXIMUM).unwrap_or(u16::MAX.into()).max(1) as usize,
        max_packet_size: number(id::MAXIMUM_PACKET_SIZE).unwrap_or(u32::MAX) as usize,
        max_qos: number(id::MAXIMUM_QOS).unwrap_or(2) as u8,
        retains: number(id::RETAIN_AVAILABLE) != Some(0),
    }))
}

fn read_publish(first: u8, mut body: Reader<'_>) -> Option<Incoming> {
    let qos = QoS::from_level(first >> 1 & 3)?;
    let topic = body.text()?;
    // Nobody can publish under `$sub/`, so this is the prefix of a subscription with keys.
    let topic =
        topic.strip_prefix("$sub/").and_then(|keyed| topics::first_level(keyed).1).unwrap_or(topic);
    let packet_id = if qos == QoS::AtMostOnce { 0 } else { body.u16()? };
    let (mut identifiers, mut properties) = (SmallVec::new(), Vec::new());
    for property in body.block()? {
        match property.id {
            id::SUBSCRIPTION_ID => identifiers.push(property.number),
            id::PAYLOAD_FORMAT
            | id::CONTENT_TYPE
            | id::RESPONSE_TOPIC
            | id::CORRELATION_DATA
            | id::USER_PROPERTY => properties.extend_from_slice(property.encoded),
            _ => {}
        }
    }
    let (topic, payload, is_retained) = (topic.into(), body.0.into(), first & 1 == 1);
    let parts = Parts { topic, properties, payload, qos, is_retained, arrived: Instant::now() };
    let is_duplicate = first & DUPLICATE != 0;
    Some(Incoming { message: Message(Arc::new(parts)), packet_id, is_duplicate, identifiers })
}

fn verdict(code: u8, block: &[Property<'_>]) -> Result<(), Error> {
    if code < code::UNSPECIFIED_ERROR { Ok(()) } else { Err(refusal(code, block)) }
}

fn refusal(code: u8, block: &[Property<'_>]) -> Error {
    let reason = find(block, id::REASON_STRING).map_or("", |property| property.text);
    Error::Refused { code, reason: reason.into() }
}

fn find<'a, 'b>(block: &'a [Property<'b>], id: u8) -> Option<&'a Property<'b>> {
    block.iter().find(|property| property.id == id)
}

/// One property. Whichever of its values its type lacks is zero or empty.
#[derive(Default)]
struct Property<'a> {
    id: u8,
    number: u32,
    text: &'a str,
    encoded: &'a [u8],
}

type Block<'a> = SmallVec<[Property<'a>; 4]>;

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn u8(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn u16(&mut self) -> Option<u16> {
        self.take(2)?.try_into().ok().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take(4)?.try_into().ok().map(u32::from_be_bytes)
    }

    fn varint(&mut self) -> Option<u32> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.u8()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn binary(&mut self) -> Option<&'a [u8]> {
        let length = self.u16()?;
        self.take(length.into())
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.binary()?).ok()
    }

    fn optional_block(&mut self) -> Option<Block<'a>> {
        if self.0.is_empty() { Some(Block::new()) } else { self.block() }
    }

    fn block(&mut self) -> Option<Block<'a>> {
        let length = self.varint()?;
        let mut rest = Self(self.take(length as usize)?);
        std::iter::from_fn(|| (!rest.0.is_empty()).then(|| rest.property())).collect()
    }

    fn property(&mut self) -> Option<Property<'a>> {
        let all = self.0;
        let mut property = Property { id: self.u8()?, ..Property::default() };
        match property.id {
            id::PAYLOAD_FORMAT
            | id::MAXIMUM_QOS
            | id::RETAIN_AVAILABLE
            | id::WILDCARDS_AVAILABLE
            | id::SUBSCRIPTION_IDS_AVAILABLE
            | id::SHARED_AVAILABLE => property.number = self.u8()?.into(),
            id::SERVER_KEEP_ALIVE | id::RECEIVE_MAXIMUM | id::TOPIC_ALIAS_MAXIMUM => {
                property.number = self.u16()?.into();
            }
            id::MESSAGE_EXPIRY | id::SESSION_EXPIRY | id::MAXIMUM_PACKET_SIZE => {
                property.number = self.u32()?;
            }
            id::SUBSCRIPTION_ID => property.number = self.varint()?,
            id::CONTENT_TYPE
            | id::RESPONSE_TOPIC
            | id::ASSIGNED_CLIENT_ID
            | id::RESPONSE_INFORMATION
            | id::SERVER_REFERENCE
            | id::REASON_STRING => property.text = self.text()?,
            id::CORRELATION_DATA => _ = self.binary()?,
            id::USER_PROPERTY => _ = (self.text()?, self.text()?),
            _ => return None,
        }
        property.encoded = &all[..all.len() - self.0.len()];
        Some(property)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUBLISH: &[u8] =
        b"\x32\x1d\0\x0a$sub/k=v/t\0\x07\x0d\x0b\x01\x0b\x81\x01\x0b\x02\x26\0\x01a\0\0!";

    #[test]
    fn a_delivery_is_read_once_it_is_whole() {
        for end in 0..PUBLISH.len() {
            assert!(matches!(Packet::take(&mut &PUBLISH[..end], 100), Ok(None)), "{end}");
        }
        let Ok(Some(Packet::Publish(delivery))) = Packet::take(&mut &*PUBLISH, 100) else {
            panic!("it is a delivery");
        };
        let Incoming { message, packet_id, identifiers, .. } = delivery;
        assert_eq!((packet_id, &*identifiers), (7, &[1, 129, 2][..]));
        assert_eq!((message.topic(), message.payload()), ("t", &b"!"[..]));
        assert_eq!(message.property("a"), Some(""));
        assert!(Packet::take(&mut &PUBLISH[..2], 10).is_err());
    }

    #[test]
    fn damaged_packets_are_refused_or_read_within_their_bounds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..10_000 {
            let mut bytes = PUBLISH.to_vec();
            for _ in 0..2 {
                bytes[rng.usize(..PUBLISH.len())] = rng.u8(..);
            }
            let mut input = &*bytes;
            match Packet::take(&mut input, 1000) {
                Ok(packet) => assert_eq!(packet.is_some(), input.len() < bytes.len()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 1000, "{refused}");
    }
}
