//! MQTT 5 for clients that expect to be refused: a reason code is a result here, and no error.

use super::mqtt::{self, CONNACK, CONNECT, DISCONNECT, PUBACK, PUBLISH_QOS0, SUBACK};
use super::{Protocol, Session};

/// A whole PINGREQ.
pub const PINGREQ: [u8; 2] = [0xC0, 0];
const PINGRESP: u8 = 0xD0;

/// A user name and its password.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    /// The name.
    pub user: &'a str,
    /// The password.
    pub password: &'a str,
}

/// A packet from a broker.
#[derive(Debug, PartialEq)]
pub enum Packet {
    /// The answer to CONNECT.
    Connack {
        /// Its reason code.
        code: u8,
        /// Whether the broker still had the session.
        session_present: bool,
    },
    /// The answer to SUBSCRIBE: a reason code for each filter.
    Suback(Vec<u8>),
    /// The reason code for a publish.
    Puback(u8),
    /// A delivery.
    Publish {
        /// The identifier to acknowledge, at QoS 1.
        packet_id: Option<u16>,
        /// The payload.
        payload: Vec<u8>,
    },
    /// The answer to PINGREQ.
    Pingresp,
    /// Why the broker ends the connection.
    Disconnect(u8),
    /// One of another kind, or a malformed one.
    Other,
}

impl Packet {
    /// The first packet of `input` and its length, or `None` until all of it is there.
    pub fn parse(input: &[u8]) -> Option<(Self, usize)> {
        let (&kind, rest) = input.split_first()?;
        let (length, rest) = mqtt::take_length(rest)?;
        let (body, rest) = rest.split_at_checked(length)?;
        Some((Self::decode(kind, body).unwrap_or(Self::Other), input.len() - rest.len()))
    }

    fn decode(kind: u8, body: &[u8]) -> Option<Self> {
        // A code of zero may be left out.
        let code_at = |index: usize| body.get(index).copied().unwrap_or(0);
        Some(match (kind & 0xF0, body) {
            (CONNACK, &[flags, code, ..]) => Self::Connack { code, session_present: flags == 1 },
            (SUBACK, [_, _, rest @ ..]) => Self::Suback(mqtt::skip_properties(true, rest)?.into()),
            (PUBACK, [_, _, ..]) => Self::Puback(code_at(2)),
            (PUBLISH_QOS0, _) => {
                let message = mqtt::message(true, kind & 0x06 != 0, body)?;
                Self::Publish { packet_id: message.packet_id, payload: message.payload.into() }
            }
            (PINGRESP, _) => Self::Pingresp,
            (DISCONNECT, _) => Self::Disconnect(code_at(0)),
            _ => return None,
        })
    }
}

/// A CONNECT.
pub fn connect(client: &str, session: Session, login: Option<Login>) -> Vec<u8> {
    written(|out| mqtt::connect(true, client, session, login, out))
}

/// The first `sent` bytes of the body of a CONNECT, behind a header that announces one more.
pub fn unfinished_connect(sent: usize) -> Vec<u8> {
    let whole = connect("", Session::Clean, None);
    let mut body = whole[2..].to_vec();
    body.resize(sent, b'x');
    [written(|out| mqtt::put_header(CONNECT, sent + 1, out)), body].concat()
}

/// A SUBSCRIBE.
pub fn subscribe(filters: &[String], qos1: bool) -> Vec<u8> {
    written(|out| mqtt::subscribe(true, filters, qos1, out))
}

/// Appends a PUBLISH, which is at QoS 1 if it has a packet identifier.
pub fn publish(topic: &str, payload: &[u8], packet_id: Option<u16>, out: &mut Vec<u8>) {
    Protocol::Mqtt5.publish_numbered(topic, payload, packet_id, false, out);
}

/// A PUBACK.
pub fn puback(packet_id: u16) -> Vec<u8> {
    written(|out| mqtt::acknowledge(packet_id, out))
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}
