//! MQTT 3.1.1 and 5, from the client's side.

use std::ops::Range;

use super::mqtt5::Login;
use super::{Frame, Layout, Message, SHORT_KEEP_ALIVE, Session, append};
use crate::Result;

pub(super) const CONNECT: u8 = 0x10;
pub(super) const CONNACK: u8 = 0x20;
pub(super) const PUBLISH_QOS0: u8 = 0x30;
const RETAINED_QOS0: u8 = 0x31;
const PUBLISH_QOS1: u8 = 0x32;
pub(super) const PUBACK: u8 = 0x40;
const SUBSCRIBE: u8 = 0x82;
pub(super) const SUBACK: u8 = 0x90;
const PINGRESP: u8 = 0xD0;
pub(super) const DISCONNECT: u8 = 0xE0;

const CLEAN_START: u8 = 0x02;
const USER_AND_PASSWORD: u8 = 0xC0;
const NO_PROPERTIES: u8 = 0;
/// Properties that hold only the longest Session Expiry Interval.
const NEVER_EXPIRES: [u8; 6] = [5, 0x11, 0xFF, 0xFF, 0xFF, 0xFF];
/// Longer than any run, so that brokers keep their timers but no client has to ping.
const KEEP_ALIVE_SECONDS: u16 = 3600;

pub(super) fn connect(
    v5: bool,
    client: &str,
    session: Session,
    login: Option<Login>,
    out: &mut Vec<u8>,
) {
    let mut body = Vec::new();
    put_text("MQTT", &mut body);
    let (flags, properties) = match session {
        Session::Clean | Session::Pinging => (CLEAN_START, &[NO_PROPERTIES][..]),
        Session::Lasting => (0, &NEVER_EXPIRES[..]),
    };
    body.extend([if v5 { 5 } else { 4 }, flags | login.map_or(0, |_| USER_AND_PASSWORD)]);
    let short = (session == Session::Pinging).then_some(SHORT_KEEP_ALIVE.as_secs() as u16);
    body.extend(short.unwrap_or(KEEP_ALIVE_SECONDS).to_be_bytes());
    body.extend(if v5 { properties } else { &[] });
    put_text(client, &mut body);
    for text in login.iter().flat_map(|login| [login.user, login.password]) {
        put_text(text, &mut body);
    }
    put_header(CONNECT, body.len(), out);
    out.extend(body);
}

pub(super) fn subscribe(v5: bool, filters: &[String], qos1: bool, out: &mut Vec<u8>) {
    // One request is under way at a time, so one packet identifier serves.
    let mut body = vec![0, 1];
    body.extend(v5.then_some(NO_PROPERTIES));
    for filter in filters {
        put_text(filter, &mut body);
        body.push(qos1.into());
    }
    put_header(SUBSCRIBE, body.len(), out);
    out.extend(body);
}

pub(super) fn publish(
    v5: bool,
    topic: &str,
    payload: &[u8],
    qos1: bool,
    out: &mut Vec<u8>,
) -> Layout {
    let (kind, packet_id) =
        if qos1 { (PUBLISH_QOS1, &[0, 0][..]) } else { (PUBLISH_QOS0, &[][..]) };
    put_header(kind, 2 + topic.len() + packet_id.len() + usize::from(v5) + payload.len(), out);
    let topic = put_text(topic, out);
    out.extend(packet_id);
    out.extend(v5.then_some(NO_PROPERTIES));
    Layout { topic, payload: append(payload, out) }
}

#[inline]
pub(super) fn acknowledge(packet_id: u16, out: &mut Vec<u8>) {
    let [high, low] = packet_id.to_be_bytes();
    out.extend_from_slice(&[PUBACK, 2, high, low]);
}

pub(super) fn put_header(kind: u8, mut length: usize, out: &mut Vec<u8>) {
    out.push(kind);
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

fn put_text(text: &str, out: &mut Vec<u8>) -> Range<usize> {
    out.extend((text.len() as u16).to_be_bytes());
    append(text.as_bytes(), out)
}

/// The body of the first packet and what follows it, if all of that is there.
pub fn split_packet(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = take_length(input.get(1..)?)?;
    rest.split_at_checked(length)
}

#[inline(always)]
pub(super) fn parse(v5: bool, input: &[u8], qos1: bool) -> Result<Option<(Frame<'_>, usize)>> {
    let Some((&kind, rest)) = input.split_first() else { return Ok(None) };
    let Some((length, rest)) = take_length(rest) else {
        return if rest.len() < 4 {
            Ok(None)
        } else {
            Err("a packet's length is malformed".into())
        };
    };
    let Some((body, rest)) = rest.split_at_checked(length) else { return Ok(None) };
    let frame = match (kind, body) {
        // DUP may not be set: nothing is sent twice.
        (PUBLISH_QOS0 | PUBLISH_QOS1, _) => {
            Frame::Message(message(v5, kind == PUBLISH_QOS1, body).ok_or("a PUBLISH is malformed")?)
        }
        (RETAINED_QOS0, _) => {
            Frame::Retained(message(v5, false, body).ok_or("a PUBLISH is malformed")?)
        }
        (PUBACK, &[high, low] | &[high, low, 0, ..]) => {
            Frame::Acknowledgement(u16::from_be_bytes([high, low]))
        }
        _ => check_granted(v5, kind, body, qos1).map(|()| Frame::Granted)?,
    };
    Ok(Some((frame, input.len() - rest.len())))
}

#[inline(always)]
pub(super) fn message(v5: bool, qos1: bool, body: &[u8]) -> Option<Message<'_>> {
    let (topic_length, rest) = take_u16(body)?;
    let (topic, rest) = rest.split_at_checked(topic_length.into())?;
    let (packet_id, rest) = match qos1 {
        true => take_u16(rest).filter(|(id, _)| *id != 0).map(|(id, rest)| (Some(id), rest))?,
        false => (None, rest),
    };
    Some(Message { topic, payload: skip_properties(v5, rest)?, packet_id })
}

#[cold]
fn check_granted(v5: bool, kind: u8, body: &[u8], qos1: bool) -> Result<()> {
    let failure = match (kind, body) {
        (CONNACK, [_, 0, ..]) | (PINGRESP, []) => return Ok(()),
        (CONNACK, [_, code, ..]) => format!("the connection was refused with {code:#04x}"),
        (SUBACK, [_, _, rest @ ..]) => {
            let codes = skip_properties(v5, rest).ok_or("a SUBACK is malformed")?;
            match codes.iter().find(|&&code| code != u8::from(qos1)) {
                None => return Ok(()),
                Some(code) => format!("a subscription was answered with {code:#04x}"),
            }
        }
        (PUBACK, [_, _, code, ..]) => format!("a publish was answered with {code:#04x}"),
        (DISCONNECT, [code, ..]) => format!("the broker disconnected with {code:#04x}"),
        _ => format!("an unexpected packet starts with {kind:#04x}"),
    };
    Err(failure.into())
}

#[inline]
pub(super) fn skip_properties(v5: bool, input: &[u8]) -> Option<&[u8]> {
    if !v5 {
        return Some(input);
    }
    let (length, rest) = take_length(input)?;
    rest.get(length..)
}

#[inline]
fn take_u16(input: &[u8]) -> Option<(u16, &[u8])> {
    input.split_first_chunk().map(|(bytes, rest)| (u16::from_be_bytes(*bytes), rest))
}

#[inline]
pub(super) fn take_length(input: &[u8]) -> Option<(usize, &[u8])> {
    let mut length = 0;
    for (index, &byte) in input.iter().take(4).enumerate() {
        length |= usize::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            return Some((length, &input[index + 1..]));
        }
    }
    None
}
