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

/// Mosquitto's bridges set this bit of the protocol level.
pub(super) const BRIDGE_FLAG: u8 = 0x80;

/// What the protocol name and level of a CONNECT say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// How its packets are encoded.
    pub version: Version,
    /// Whether it is MQTT 3.1, whose packets are those of 3.1.1 under laxer rules.
    pub is_mqtt31: bool,
    /// Whether it has the bridge flag, which asks for what MQTT 5 calls No Local and Retain As
    /// Published.
    pub is_bridge: bool,
}

impl Level {
    /// That of an ordinary client.
    pub const fn of(version: Version) -> Self {
        Self { version, is_mqtt31: false, is_bridge: false }
    }

    /// `3.1`, `3.1.1` or `5`.
    pub fn name(self) -> &'static str {
        match self.version {
            Version::V5 => "5",
            Version::V311 if self.is_mqtt31 => "3.1",
            Version::V311 => "3.1.1",
        }
    }
}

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
    pub topic_alias_maximum: u16,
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
    /// Reads the level and returns the rest, so that even a refusal can be in that version.
    pub fn level(body: &'a [u8]) -> Decoded<(Level, &'a [u8])> {
        let mut packet = Reader(body);
        let (name, number) = (packet.binary()?, packet.u8()?);
        let old = Level { is_bridge: number & BRIDGE_FLAG != 0, ..Level::of(Version::V311) };
        match (name, number & !BRIDGE_FLAG) {
            (b"MQIsdp", 3) => Ok((Level { is_mqtt31: true, ..old }, packet.0)),
            (b"MQTT", 4) => Ok((old, packet.0)),
            (b"MQTT", 5) => Ok((Level::of(Version::V5), packet.0)),
            (b"MQTT" | b"MQIsdp", _) => Err(Violation {
                code: code::UNSUPPORTED_VERSION,
                why: "its version of MQTT is none of 3.1, 3.1.1 and 5",
            }),
            _ => Err(Violation::malformed("it does not speak MQTT")),
        }
    }

    /// Finds the largest packet that the client takes in what follows the level, so that even the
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

    /// Reads what follows the level.
    pub fn decode(rest: &'a [u8], Level { version, is_mqtt31, .. }: Level) -> Decoded<Self> {
        let mut packet = Reader(rest);
        let flags = packet.u8()?;
        let has = |flag| flags & flag != 0;
        let has_stray_flag = has(RESERVED) || !has(HAS_WILL) && has(WILL_QOS | WILL_RETAIN);
        let has_stray_password = version == Version::V311 && has(HAS_PASSWORD) && !has(HAS_USER);
        if has_stray_flag && !is_mqtt31 || has_stray_password {
            return Err(Violation::malformed("the flags of CONNECT do not go together"));
        }
        let mut connect =
            Self { clean_start: has(CLEAN_START), keep_alive: packet.u16()?, ..Self::default() };
        connect.read_properties(&mut packet, version)?;
        connect.client = packet.string()?;
        connect.will = has(HAS_WILL).then(|| read_will(&mut packet, version, flags)).transpose()?;
        // In MQTT 3.1 the packet's length overrules its flags.
        let follows = |flag, rest: Reader<'_>| has(flag) && !(is_mqtt31 && rest.is_empty());
        connect.user = follows(HAS_USER, packet).then(|| packet.string()).transpose()?;
        connect.password = follows(HAS_PASSWORD, packet).then(|| packet.binary()).transpose()?;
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
                id::TOPIC_ALIAS_MAXIMUM => self.topic_alias_maximum = property.number as u16,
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
