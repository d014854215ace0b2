//! Reading the packets that a client sends after CONNECT.

use super::properties::{Allowed, Block};
use super::reader::{Reader, utf8, without_nul};
use super::{Decoded, Frame, Version, Violation, code, kind, properties as id};
use crate::types::event::QoS;
use crate::types::ids::PacketId;
use crate::types::keys::Keys;
use crate::types::route::{RetainHandling, SubscribeOptions};
use crate::types::topics;

#[derive(Debug)]
pub struct Publish<'a> {
    /// Empty if `alias` stands for it.
    pub topic: &'a str,
    pub qos: QoS,
    pub retain: bool,
    /// At QoS 1 and 2.
    pub id: Option<PacketId>,
    pub properties: Block<'a>,
    pub expiry: Option<u32>,
    pub alias: Option<u16>,
    pub payload: &'a [u8],
}

impl<'a> Publish<'a> {
    #[cfg(test)]
    pub fn decode(frame: Frame<'a>, version: Version) -> Decoded<Self> {
        Self::decode_after("", frame, version)
    }

    /// The topic of a packet that may be faulty, for the log.
    pub fn topic_in(body: &'a [u8]) -> Option<&'a str> {
        Reader(body).binary().and_then(utf8).ok()
    }

    /// `last_topic` is that of an earlier packet. A burst mostly repeats it, and is spared its checks.
    #[inline(always)]
    pub fn decode_after(last_topic: &'a str, frame: Frame<'a>, version: Version) -> Decoded<Self> {
        const ALLOWED: Allowed =
            Allowed::FORWARDED.and(&[id::MESSAGE_EXPIRY, id::TOPIC_ALIAS, id::SUBSCRIPTION_ID]);
        Self::decode_allowing(ALLOWED, last_topic, frame, version)
    }

    #[inline(always)]
    pub(super) fn decode_allowing(
        allowed: Allowed,
        last_topic: &'a str,
        frame: Frame<'a>,
        version: Version,
    ) -> Decoded<Self> {
        let qos = match frame.first >> 1 & 0b111 {
            0b000 => QoS::AtMostOnce,
            0b001 | 0b101 => QoS::AtLeastOnce,
            0b010 | 0b110 => QoS::ExactlyOnce,
            _ => return Err(Violation::malformed("PUBLISH has QoS 3, or DUP at QoS 0")),
        };
        let mut packet = Reader(frame.body);
        let written = packet.binary()?;
        let is_repeated = !last_topic.is_empty() && written == last_topic.as_bytes();
        let topic = if is_repeated { last_topic } else { utf8(written)? };
        let id = if qos == QoS::AtMostOnce { None } else { Some(packet.packet_id()?) };
        let properties = Block::take(&mut packet, version, allowed)?;
        let (mut expiry, mut alias) = (None, None);
        let mut unread = properties;
        while let Some(property) = unread.next()? {
            match property.id {
                id::MESSAGE_EXPIRY => expiry = Some(property.number),
                id::TOPIC_ALIAS => alias = Some(property.number as u16),
                id::SUBSCRIPTION_ID if allowed != Allowed::ANY => {
                    return Err(Violation::protocol(
                        "a client's PUBLISH has a subscription identifier",
                    ));
                }
                _ => {}
            }
        }
        if !(is_repeated || topics::is_publishable(topic) || topic.is_empty() && alias.is_some()) {
            return Err(topic_violation(topic));
        }
        let retain = frame.first & 1 != 0;
        Ok(Self { topic, qos, retain, id, properties, expiry, alias, payload: packet.0 })
    }
}

#[cold]
fn topic_violation(topic: &str) -> Violation {
    match without_nul(topic) {
        Err(nul) => nul,
        Ok("") => Violation::protocol("PUBLISH has no topic"),
        Ok(_) => Violation { code: code::TOPIC_NAME_INVALID, why: topics::NOT_PUBLISHABLE },
    }
}

/// PUBACK, PUBREC, PUBREL or PUBCOMP.
#[derive(Debug, PartialEq, Eq)]
pub struct Ack {
    pub id: PacketId,
    pub code: u8,
}

impl Ack {
    #[inline]
    pub fn decode(frame: Frame<'_>, version: Version) -> Decoded<Self> {
        let mut packet = Reader(frame.body);
        let id = packet.packet_id()?;
        if packet.is_empty() {
            return Ok(Self { id, code: code::SUCCESS });
        }
        let known: &[u8] = match frame.first {
            kind::PUBACK | kind::PUBREC => &[0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99],
            _ => &[code::SUCCESS, code::PACKET_ID_NOT_FOUND],
        };
        let (code, properties) = read_reason(packet, version, Allowed::of(&[id::REASON_STRING]))?;
        if !known.contains(&code) {
            return Err(Violation::protocol("an acknowledgement has an unknown reason code"));
        }
        properties.skip().map(|()| Self { id, code })
    }
}

/// Reads the end of a packet that may stop before its reason code, or before its properties.
pub(super) fn read_reason(
    mut packet: Reader<'_>,
    version: Version,
    allowed: Allowed,
) -> Decoded<(u8, Block<'_>)> {
    let has_more = |packet: Reader<'_>| version == Version::V5 && !packet.is_empty();
    let code = if has_more(packet) { packet.u8()? } else { code::SUCCESS };
    let version = if has_more(packet) { Version::V5 } else { Version::V311 };
    let properties = Block::take(&mut packet, version, allowed)?;
    packet.end().map(|()| (code, properties))
}

#[derive(Debug, PartialEq, Eq)]
pub struct Disconnect {
    pub code: u8,
    pub session_expiry: Option<u32>,
}

impl Disconnect {
    pub fn decode(body: &[u8], version: Version) -> Decoded<Self> {
        let allowed = Allowed::of(&[id::SESSION_EXPIRY, id::REASON_STRING, id::SERVER_REFERENCE]);
        let (code, mut properties) = read_reason(Reader(body), version, allowed)?;
        let mut session_expiry = None;
        while let Some(property) = properties.next()? {
            if property.id == id::SESSION_EXPIRY {
                session_expiry = Some(property.number);
            }
        }
        Ok(Self { code, session_expiry })
    }
}

/// A SUBSCRIBE or an UNSUBSCRIBE. It may have millions of filters, so they are read one by one.
pub struct Filters<'a> {
    pub id: PacketId,
    /// The user properties that are keys of a subscription.
    pub keys: Vec<(&'a str, &'a str)>,
    /// The filters that are still to be read.
    pub rest: &'a [u8],
    identifier: u32,
    version: Version,
}

impl<'a> Filters<'a> {
    /// Reads what comes before the filters.
    pub fn decode(frame: Frame<'a>, version: Version) -> Decoded<Self> {
        /// More than there are different keys, so a repeated one is still found.
        const MOST_KEYS: usize = 8;

        let mut packet = Reader(frame.body);
        let id = packet.packet_id()?;
        let (allowed, if_empty) = match frame.first {
            kind::SUBSCRIBE => {
                (Allowed::of(&[id::SUBSCRIPTION_ID]), "SUBSCRIBE has no topic filter")
            }
            _ => (Allowed::of(&[]), "UNSUBSCRIBE has no topic filter"),
        };
        let mut properties = Block::take(&mut packet, version, allowed)?;
        let (mut keys, mut identifier) = (Vec::new(), 0);
        while let Some(property) = properties.next()? {
            match property.id {
                id::SUBSCRIPTION_ID => identifier = property.number,
                _ if Keys::is_key(property.pair.0) && keys.len() < MOST_KEYS => {
                    keys.push(property.pair)
                }
                _ => {}
            }
        }
        if packet.is_empty() {
            return Err(Violation::protocol(if_empty));
        }
        Ok(Self { id, keys, rest: packet.0, identifier, version })
    }

    /// The next filter of a SUBSCRIBE.
    pub fn next_to_add(&mut self) -> Decoded<(&'a str, SubscribeOptions)> {
        let mut packet = Reader(self.rest);
        let next = (packet.string()?, read_options(packet.u8()?, self.version, self.identifier)?);
        self.rest = packet.0;
        Ok(next)
    }

    /// The next filter of an UNSUBSCRIBE.
    pub fn next_to_drop(&mut self) -> Decoded<&'a str> {
        let mut packet = Reader(self.rest);
        let filter = packet.string()?;
        // A client may well drop a `$sub/` that was refused for a `+` among its keys.
        if !topics::is_system(filter) {
            topics::check_filter(filter).map_err(Violation::malformed)?;
        }
        self.rest = packet.0;
        Ok(filter)
    }
}

fn read_options(bits: u8, version: Version, identifier: u32) -> Decoded<SubscribeOptions> {
    if bits & if version == Version::V5 { 0xc0 } else { 0xfc } != 0 {
        return Err(Violation::malformed("a subscription's options have reserved bits set"));
    }
    let qos = QoS::from_level(bits & 3);
    let retain_handling = [RetainHandling::Always, RetainHandling::IfNew, RetainHandling::Never]
        .get(usize::from(bits >> 4));
    let (Some(qos), Some(&retain_handling)) = (qos, retain_handling) else {
        return Err(Violation::protocol("a subscription's QoS or retain handling is 3"));
    };
    let (no_local, retain_as_published) = (bits & 4 != 0, bits & 8 != 0);
    Ok(SubscribeOptions { qos, no_local, retain_as_published, retain_handling, identifier })
}
