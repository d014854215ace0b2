//! Writing the packets that a client sends.

use super::{MAX_VARINT, code, id, kind};
use crate::client::message::Outgoing;
use crate::client::options::Settings;
use crate::client::{Error, QoS};
use crate::types::topics;

/// Checks that `text` can be an MQTT string. The broker would hang up on one that cannot.
pub fn check_text(what: &str, text: &str) -> Result<(), Error> {
    if text.contains('\0') {
        return Err(Error::invalid(format!("{what} cannot hold NUL")));
    }
    check_length(what, text.as_bytes())
}

fn check_length(what: &str, bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() > usize::from(u16::MAX) {
        return Err(Error::invalid(format!("{what} has at most 65,535 bytes")));
    }
    Ok(())
}

/// Checks that an event can have `topic`.
pub fn check_topic(topic: &str) -> Result<(), Error> {
    check_text("a topic", topic)?;
    if !topics::is_publishable(topic) {
        return Err(Error::invalid(topics::NOT_PUBLISHABLE));
    }
    Ok(())
}

pub fn connect(settings: &Settings) -> Result<Vec<u8>, Error> {
    let mut properties = Writer::default();
    properties.u8(id::SESSION_EXPIRY).raw(&settings.session_expiry.to_be_bytes());
    properties.u8(id::RECEIVE_MAXIMUM).u16(settings.receive_maximum);
    properties.u8(id::MAXIMUM_PACKET_SIZE).raw(&settings.max_packet_size.to_be_bytes());

    const CLEAN_START: u8 = 0x02;
    const WILL: u8 = 0x04;
    const USER_AND_PASSWORD: u8 = 0xc0;
    let mut flags = if settings.session_expiry == 0 { CLEAN_START } else { 0 };
    let mut tail = Writer::default();
    check_text("a client id", &settings.client_id)?;
    tail.binary(&settings.client_id);
    if let Some(will) = &settings.will {
        check_topic(&will.topic)?;
        check_length("a will's payload", &will.payload)?;
        flags |= WILL | (will.qos as u8) << 3 | u8::from(will.retain) << 5;
        tail.block(&[]).binary(&will.topic).binary(&will.payload);
    }
    if let Some((user, password)) = &settings.login {
        check_text("a user name", user)?;
        check_length("a password", password)?;
        flags |= USER_AND_PASSWORD;
        tail.binary(user).binary(password);
    }
    let mut head = Writer::default();
    head.binary("MQTT").u8(5).u8(flags).u16(settings.keep_alive).block(&properties.0);
    Ok(head.packet(kind::CONNECT, &tail.0))
}

/// The event's topic and properties have been checked. At QoS 0, `packet_id` is not used.
pub fn publish(event: &Outgoing, packet_id: u16) -> Option<Vec<u8>> {
    let mut properties = Writer::default();
    if let Some(seconds) = event.expiry {
        properties.u8(id::MESSAGE_EXPIRY).raw(&seconds.to_be_bytes());
    }
    properties.raw(event.properties.view().as_bytes());
    let mut head = Writer::default();
    head.binary(&event.topic);
    if event.qos != QoS::AtMostOnce {
        head.u16(packet_id);
    }
    head.block(&properties.0);
    let first = kind::PUBLISH | (event.qos as u8) << 1 | u8::from(event.retain);
    let fits = head.0.len() + event.payload.len() <= MAX_VARINT as usize;
    fits.then(|| head.packet(first, &event.payload))
}

pub fn subscribe(packet_id: u16, name: &str, identifier: u32, qos: QoS, replay: bool) -> Vec<u8> {
    const NO_RETAINED: u8 = 0x20;
    let mut properties = Writer::default();
    properties.u8(id::SUBSCRIPTION_ID).varint(identifier as usize);
    let options = qos as u8 | if replay { 0 } else { NO_RETAINED };
    let mut body = Writer::default();
    body.u16(packet_id).block(&properties.0).binary(name).packet(kind::SUBSCRIBE, &[options])
}

pub fn unsubscribe(packet_id: u16, name: &str) -> Vec<u8> {
    Writer::default().u16(packet_id).block(&[]).binary(name).packet(kind::UNSUBSCRIBE, &[])
}

/// PUBACK, PUBREC, PUBREL or PUBCOMP, saying that all is well.
pub fn ack(first: u8, packet_id: u16) -> [u8; 4] {
    let [high, low] = packet_id.to_be_bytes();
    [first, 2, high, low]
}

/// A PUBACK that says that the message is not taken.
pub fn refusal(packet_id: u16) -> [u8; 5] {
    let [high, low] = packet_id.to_be_bytes();
    [kind::PUBACK, 3, high, low, code::UNSPECIFIED_ERROR]
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u8(&mut self, value: u8) -> &mut Self {
        self.raw(&[value])
    }

    fn u16(&mut self, value: u16) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    fn varint(&mut self, mut value: usize) -> &mut Self {
        while value >= 0x80 {
            self.u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.u8(value as u8)
    }

    /// Its length has been checked.
    fn binary(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.u16(bytes.as_ref().len() as u16).raw(bytes.as_ref())
    }

    fn block(&mut self, properties: &[u8]) -> &mut Self {
        self.varint(properties.len()).raw(properties)
    }

    /// The packet whose body is what has been written, and then `tail`.
    fn packet(&self, first: u8, tail: &[u8]) -> Vec<u8> {
        let length = self.0.len() + tail.len();
        let mut packet = Self(Vec::with_capacity(5 + length));
        packet.u8(first).varint(length).raw(&self.0).raw(tail);
        packet.0
    }
}
