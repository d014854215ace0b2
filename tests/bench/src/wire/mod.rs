//! As much of MQTT and of the NATS protocol as a load needs, with no I/O.
//!
//! Topics and filters are given in MQTT's spelling, whatever the protocol.

mod mqtt;
pub mod mqtt5;
mod nats;
#[cfg(test)]
mod tests;
pub mod tls;

use std::fmt;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

pub use self::mqtt::split_packet;
use self::mqtt5::Login;
use crate::Result;

/// Where and how clients reach a broker.
#[derive(Clone, Copy)]
pub struct Endpoint {
    /// The listener.
    pub address: SocketAddr,
    /// What it speaks.
    pub protocol: Protocol,
    /// Whether it speaks that within TLS.
    pub is_tls: bool,
    /// Whether each client logs in, as the user whose name ends its id after a `-`.
    pub has_logins: bool,
}

/// Every user's.
pub const PASSWORD: &str = "wonder";
/// That of a [`Session::Pinging`].
pub const SHORT_KEEP_ALIVE: Duration = Duration::from_secs(4);

/// A wire protocol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    /// MQTT 3.1.1.
    Mqtt311,
    /// MQTT 5.
    Mqtt5,
    /// The native protocol of nats-server.
    Nats,
}

/// What becomes of a client's session when it leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Session {
    /// It ends.
    Clean,
    /// It ends, and so it does if the client fails to ping. Only MQTT has this.
    Pinging,
    /// It stays, and collects messages. Only MQTT has this.
    Lasting,
}

/// A frame from a broker, borrowed from the bytes that were read.
#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    /// A delivery.
    Message(Message<'a>),
    /// The delivery at QoS 0 of what was retained.
    Retained(Message<'a>),
    /// The acknowledgement of the publish with this packet identifier.
    Acknowledgement(u16),
    /// A request to connect or to subscribe was granted in full, or a ping was answered.
    Granted,
    /// The broker asks for a sign of life.
    Ping,
    /// Something that needs no answer.
    Notice,
}

/// A delivery.
#[derive(Debug, PartialEq)]
pub struct Message<'a> {
    /// The topic, as the protocol spells it.
    pub topic: &'a [u8],
    /// The payload.
    pub payload: &'a [u8],
    /// The identifier to acknowledge, at QoS 1.
    pub packet_id: Option<u16>,
}

/// Where the parts of an encoded publish lie in its buffer.
pub struct Layout {
    /// The topic. At QoS 1 the packet identifier, left as zero, follows it.
    pub topic: Range<usize>,
    /// The payload.
    pub payload: Range<usize>,
}

impl Endpoint {
    /// Appends a request for a session, which [`Frame::Granted`] answers.
    pub fn connect(self, client: &str, session: Session, out: &mut Vec<u8>) {
        let user = client.rsplit('-').next().filter(|_| self.has_logins);
        let login = user.map(|user| Login { user, password: PASSWORD });
        match self.protocol {
            Protocol::Nats => nats::connect(client, out),
            mqtt => mqtt::connect(mqtt == Protocol::Mqtt5, client, session, login, out),
        }
    }
}

impl Protocol {
    /// Appends a request for `filters`, which one [`Frame::Granted`] answers. `earlier` counts the
    /// subscriptions that the connection already has.
    pub fn subscribe(self, filters: &[String], earlier: usize, qos1: bool, out: &mut Vec<u8>) {
        match self {
            Self::Nats => nats::subscribe(filters, earlier, out),
            _ => mqtt::subscribe(self == Self::Mqtt5, filters, qos1, out),
        }
    }

    /// Appends a publish.
    pub fn publish(self, topic: &str, payload: &[u8], qos1: bool, out: &mut Vec<u8>) -> Layout {
        match self {
            Self::Nats => nats::publish(topic, payload, out),
            _ => mqtt::publish(self == Self::Mqtt5, topic, payload, qos1, out),
        }
    }

    /// Appends an MQTT publish that is ready to send. It is at QoS 1 if it has a `packet_id`.
    pub fn publish_numbered(
        self,
        topic: &str,
        payload: &[u8],
        packet_id: Option<u16>,
        retain: bool,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        let layout = mqtt::publish(self == Self::Mqtt5, topic, payload, packet_id.is_some(), out);
        out[start] |= u8::from(retain);
        if let Some(id) = packet_id {
            out[layout.topic.end..][..2].copy_from_slice(&id.to_be_bytes());
        }
    }

    /// Appends the answer that `frame` calls for, if any.
    #[inline]
    pub fn answer(frame: &Frame, out: &mut Vec<u8>) {
        match frame {
            Frame::Message(Message { packet_id: Some(id), .. }) => mqtt::acknowledge(*id, out),
            Frame::Ping => out.extend_from_slice(nats::PONG),
            _ => {}
        }
    }

    /// The first frame of `input` and its length, or `None` until all of it is there. Refusals and
    /// malformed frames are errors. `qos1` is the level that subscriptions must be granted.
    #[inline(always)] // A frame returned through memory costs as much as parsing it.
    pub fn parse(self, input: &[u8], qos1: bool) -> Result<Option<(Frame<'_>, usize)>> {
        match self {
            Self::Nats => nats::parse(input),
            _ => mqtt::parse(self == Self::Mqtt5, input, qos1),
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Mqtt311 => "MQTT 3.1.1",
            Self::Mqtt5 => "MQTT 5",
            Self::Nats => "NATS",
        })
    }
}

/// The packet identifier of a client's publish, when those are numbered from 0.
pub fn packet_id(number: u64) -> u16 {
    (number % u64::from(u16::MAX)) as u16 + 1
}

/// Appends `bytes` and says where they went.
fn append(bytes: &[u8], out: &mut Vec<u8>) -> Range<usize> {
    out.extend_from_slice(bytes);
    out.len() - bytes.len()..out.len()
}
