//! Reading the packets that a server sends. Any property is let pass, since a client gains nothing
//! by hanging up on one that it has no use for.

use crate::mqtt_codec::properties::{Allowed, Block, Property};
use crate::mqtt_codec::reader::{Reader, utf8};
use crate::mqtt_codec::{
    Authentication, Decoded, Frame, Publish, Version, code, kind, properties as id,
};
use crate::types::event::QoS;
use crate::types::ids::PacketId;
use crate::types::topics;

/// A reason code, and the properties that come with it.
#[derive(Clone, Copy)]
pub struct Reason<'a> {
    pub code: u8,
    properties: Block<'a>,
}

impl<'a> Reason<'a> {
    /// Reads the body of a DISCONNECT, or the rest of a packet from its reason code on. The packet
    /// may end before the code, or before the properties.
    pub fn decode(rest: &'a [u8], version: Version) -> Decoded<Self> {
        let mut packet = Reader(rest);
        let code = packet.u8().unwrap_or(code::SUCCESS);
        let version = if packet.is_empty() { Version::V311 } else { version };
        Ok(Self { code, properties: checked_properties(&mut packet, version)? })
    }

    pub fn is_failure(&self) -> bool {
        self.code >= code::UNSPECIFIED_ERROR
    }

    /// The Reason String, or an empty one.
    pub fn text(&self) -> &'a str {
        self.find(id::REASON_STRING).map_or("", |property| property.text())
    }

    /// The start of the Reason String in quotes, so that it cannot flood the log or forge a line.
    #[cfg(feature = "_dial")]
    pub fn quoted(&self) -> String {
        format!("{:?}", String::from_iter(self.text().chars().take(200)))
    }

    /// The Session Expiry Interval of a CONNACK or DISCONNECT, in seconds.
    pub fn session_expiry(&self) -> Option<u32> {
        self.number(id::SESSION_EXPIRY)
    }

    fn number(&self, id: u8) -> Option<u32> {
        self.find(id).map(|property| property.number)
    }

    fn find(&self, id: u8) -> Option<Property<'a>> {
        with_id(self.properties, id).next()
    }
}

fn checked_properties<'a>(packet: &mut Reader<'a>, version: Version) -> Decoded<Block<'a>> {
    let properties = Block::take(packet, version, Allowed::ANY)?;
    properties.skip().map(|()| properties)
}

fn with_id(mut checked: Block<'_>, id: u8) -> impl Iterator<Item = Property<'_>> {
    std::iter::from_fn(move || checked.next().ok()?).filter(move |property| property.id == id)
}

/// A CONNACK. Any code but Success is a refusal: those of MQTT 3.1.1 are below 0x80.
pub struct ConnAck<'a> {
    pub session_present: bool,
    pub reason: Reason<'a>,
    pub assigned_client_id: Option<&'a str>,
    pub authentication: Option<Authentication<'a>>,
    pub limits: Limits,
}

/// What a server allows on a connection. What its CONNACK leaves out has MQTT's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub receive_maximum: u16,
    pub max_packet_size: usize,
    pub max_qos: QoS,
    pub retain_available: bool,
    /// In seconds, if the server overrides the client's.
    pub keep_alive: Option<u16>,
}

impl<'a> ConnAck<'a> {
    /// It also reads the short refusal with which a server that has only 3.1.1 answers MQTT 5.
    pub fn decode(body: &'a [u8], version: Version) -> Decoded<Self> {
        let [flags, _code] = Reader(body).u16()?.to_be_bytes();
        let reason = Reason::decode(&body[1..], version)?;
        let max_qos = reason.number(id::MAXIMUM_QOS).and_then(|it| QoS::from_level(it as u8));
        let limits = Limits {
            receive_maximum: reason.number(id::RECEIVE_MAXIMUM).map_or(u16::MAX, |it| it as u16),
            max_packet_size: reason.number(id::MAXIMUM_PACKET_SIZE).unwrap_or(u32::MAX) as usize,
            max_qos: max_qos.unwrap_or(QoS::ExactlyOnce),
            retain_available: reason.number(id::RETAIN_AVAILABLE) != Some(0),
            keep_alive: reason.number(id::SERVER_KEEP_ALIVE).map(|it| it as u16),
        };
        Ok(Self {
            session_present: flags & 1 != 0,
            reason,
            assigned_client_id: reason.find(id::ASSIGNED_CLIENT_ID).map(|it| it.text()),
            authentication: Authentication::find(reason.properties)?,
            limits,
        })
    }
}

/// PUBACK, PUBREC, PUBREL or PUBCOMP, or the SUBACK or UNSUBACK for one topic filter.
pub struct ServerAck<'a> {
    pub id: PacketId,
    pub reason: Reason<'a>,
}

impl<'a> ServerAck<'a> {
    pub fn decode(frame: Frame<'a>, version: Version) -> Decoded<Self> {
        let mut packet = Reader(frame.body);
        let id = packet.packet_id()?;
        let reason = match (frame.first, version) {
            (kind::SUBACK, _) | (kind::UNSUBACK, Version::V5) => {
                let properties = checked_properties(&mut packet, version)?;
                Reason { code: packet.u8()?, properties }
            }
            _ => Reason::decode(packet.0, version)?,
        };
        Ok(Self { id, reason })
    }
}

impl<'a> Publish<'a> {
    /// Reads another broker's PUBLISH, to route it here. That broker may have accepted a topic which
    /// this one would not, and would send it for ever if the connection ended over it.
    #[cfg(feature = "_dial")]
    pub fn decode_relayed(frame: Frame<'a>, version: Version) -> Decoded<Self> {
        Self::decode_after(topic_name(frame)?, frame, version)
    }

    /// Reads a PUBLISH for an application. It may have a topic that this broker would not accept,
    /// subscription identifiers, and any Response Topic.
    pub fn decode_delivered(frame: Frame<'a>, version: Version) -> Decoded<Self> {
        Self::decode_allowing(Allowed::ANY, topic_name(frame)?, frame, version)
    }

    /// The identifiers of the subscriptions that it matched.
    pub fn subscription_ids(&self) -> impl Iterator<Item = u32> {
        with_id(self.properties, id::SUBSCRIPTION_ID).map(|property| property.number)
    }
}

/// The topic of a PUBLISH if MQTT allows it, or else an empty one.
fn topic_name(frame: Frame<'_>) -> Decoded<&str> {
    let topic = utf8(Reader(frame.body).binary()?)?;
    Ok(if topics::is_name(topic) { topic } else { "" })
}
