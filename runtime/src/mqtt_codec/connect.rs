//! Reading CONNECT.

use super::properties::{self as id, Allowed, Block};
use super::reader::Reader;
use super::{Authentication, Decoded, Version, Violation, code};
use crate::types::event::QoS;
use crate::types::topics;

const RESERVED: u8 = 0x01;
pub(super) const CLEAN_START: u8 = 0x02;
pub(super) const HAS_WILL: u8 = 0x04;
const WILL_QOS: u8 = 0x18;
pub(super) const WILL_RETAIN: u8 = 0x20;
pub(super) const HAS_PASSWORD: u8 = 0x40;
pub(super) const HAS_USER: u8 = 0x80;

/// A CONNECT. It is not `Debug`, since it holds a password.
#[derive(Default, PartialEq, Eq)]
pub struct Connect<'a> {
    pub client: &'a str,
    pub user: Option<&'a str>,
    pub password: Option<&'a [u8]>,
    /// A server that does not know the method must refuse the connection.
    pub authentication: Option<Authentication<'a>>,
    pub clean_start: bool,
    /// In seconds, as are all spans of time in MQTT.
    pub keep_alive: u16,
    pub session_expiry: u32,
    pub receive_maximum: Option<u16>,
    pub max_packet_size: Option<u32>,
    pub declines_reasons: bool,
    pub will: Option<Box<Will>>,
}

/// What a client wants published if its connection is lost.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Will {
    pub topic: Box<str>,
    pub properties: Vec<u8>,
    pub payload: Box<[u8]>,
    pub qos: QoS,
    pub retain: bool,
    pub delay: u32,
    pub expiry: Option<u32>,
}

impl<'a> Connect<'a> {
    /// Reads the version and returns the rest, so that even a refusal can be in that version.
    pub fn version(body: &'a [u8]) -> Decoded<(Version, &'a [u8])> {
        let mut packet = Reader(body);
        match (packet.binary()?, packet.u8()?) {
            (b"MQTT", 4) => Ok((Version::V311, packet.0)),
            (b"MQTT", 5) => Ok((Version::V5, packet.0)),
            (b"MQTT" | b"MQIsdp", _) => Err(Violation {
                code: code::UNSUPPORTED_VERSION,
                why: "its version of MQTT is neither 3.1.1 nor 5",
            }),
            _ => Err(Violation::malformed("it does not speak MQTT")),
        }
    }

    /// Finds the largest packet that the client takes in what follows the version, so that even the
    /// refusal of a faulty CONNECT keeps to it. It gives `None` if the properties cannot be read.
    pub fn max_packet_size(rest: &[u8], version: Version) -> Option<u32> {
        let mut block = Block::take(&mut Reader(rest.get(3..)?), version, Allowed::ANY).ok()?;
        while let Some(property) = block.next().ok()? {
            if property.id == id::MAXIMUM_PACKET_SIZE {
                return Some(property.number);
            }
        }
        Some(u32::MAX)
    }

    /// Reads what follows the version.
    pub fn decode(rest: &'a [u8], version: Version) -> Decoded<Self> {
        let mut packet = Reader(rest);
        let flags = packet.u8()?;
        let has = |flag| flags & flag != 0;
        let has_stray_will_flag = !has(HAS_WILL) && has(WILL_QOS | WILL_RETAIN);
        let has_stray_password = version == Version::V311 && has(HAS_PASSWORD) && !has(HAS_USER);
        if has(RESERVED) || has_stray_will_flag || has_stray_password {
            return Err(Violation::malformed("the flags of CONNECT do not go together"));
        }
        let mut connect =
            Self { clean_start: has(CLEAN_START), keep_alive: packet.u16()?, ..Self::default() };
        connect.read_properties(&mut packet, version)?;
        connect.client = packet.string()?;
        connect.will = has(HAS_WILL).then(|| read_will(&mut packet, version, flags)).transpose()?;
        connect.user = has(HAS_USER).then(|| packet.string()).transpose()?;
        connect.password = has(HAS_PASSWORD).then(|| packet.binary()).transpose()?;
        packet.end().map(|()| connect)
    }

    fn read_properties(&mut self, packet: &mut Reader<'a>, version: Version) -> Decoded<()> {
        const ALLOWED: Allowed = Allowed::of(&[
            id::SESSION_EXPIRY,
            id::RECEIVE_MAXIMUM,
            id::MAXIMUM_PACKET_SIZE,
            id::TOPIC_ALIAS_MAXIMUM,
            id::REQUEST_RESPONSE_INFO,
            id::REQUEST_PROBLEM_INFO,
            id::AUTHENTICATION_METHOD,
            id::AUTHENTICATION_DATA,
        ]);
        let mut block = Block::take(packet, version, ALLOWED)?;
        self.authentication = Authentication::find(block)?;
        while let Some(property) = block.next()? {
            match property.id {
                id::SESSION_EXPIRY => self.session_expiry = property.number,
                id::RECEIVE_MAXIMUM => self.receive_maximum = Some(property.number as u16),
                id::REQUEST_PROBLEM_INFO => self.declines_reasons = property.number == 0,
                id::MAXIMUM_PACKET_SIZE => self.max_packet_size = Some(property.number),
                _ => {}
            }
        }
        Ok(())
    }
}

fn read_will(packet: &mut Reader<'_>, version: Version, flags: u8) -> Decoded<Box<Will>> {
    const ALLOWED: Allowed = Allowed::FORWARDED.and(&[id::MESSAGE_EXPIRY, id::WILL_DELAY]);
    let qos = QoS::from_level((flags & WILL_QOS) >> 3);
    let qos = qos.ok_or(Violation::malformed("the will's QoS is 3"))?;
    let mut will = Box::new(Will { qos, retain: flags & WILL_RETAIN != 0, ..Will::default() });
    let mut block = Block::take(packet, version, ALLOWED)?;
    block.copy_forwarded(&mut will.properties);
    while let Some(property) = block.next()? {
        match property.id {
            id::MESSAGE_EXPIRY => will.expiry = Some(property.number),
            id::WILL_DELAY => will.delay = property.number,
            _ => {}
        }
    }
    will.topic = packet.string()?.into();
    will.payload = packet.binary()?.into();
    if !topics::is_publishable(&will.topic) {
        let why = "the will's topic is empty, or has a wildcard or a control character";
        return Err(Violation::malformed(why));
    }
    Ok(will)
}
