//! Writing the packets that a client sends. PUBLISH is written as a server writes it.
//!
//! A function that gives `None` was given a string or binary field of more than 65,535 bytes.

use crate::mqtt_codec::encode::{Control, put_binary, put_varint};
use crate::mqtt_codec::{
    Connect, Level, Version, Will, code, connect as flag, kind, properties as id,
};
use crate::types::event::Properties;
use crate::types::ids::PacketId;
use crate::types::route::{RetainHandling, SubscribeOptions};

/// The whole of a PINGREQ.
pub const PINGREQ: [u8; 2] = [kind::PINGREQ, 0];
/// The whole of a normal DISCONNECT.
pub const DISCONNECT: [u8; 2] = [kind::DISCONNECT, 0];

/// Writes CONNECT. It leaves out each property that has its default.
pub fn connect(connect: &Connect<'_>, version: Version) -> Option<Vec<u8>> {
    connect_at(connect, Level::of(version))
}

/// Writes a CONNECT that may be of MQTT 3.1, or have the bridge flag.
pub fn connect_at(connect: &Connect<'_>, level: Level) -> Option<Vec<u8>> {
    let (version, mut properties) = (level.version, Vec::new());
    put_u32(&mut properties, id::SESSION_EXPIRY, Some(connect.session_expiry).filter(|it| *it > 0));
    put_u32(&mut properties, id::MAXIMUM_PACKET_SIZE, connect.max_packet_size);
    if let Some(maximum) = connect.receive_maximum {
        properties.push(id::RECEIVE_MAXIMUM);
        properties.extend(maximum.to_be_bytes());
    }
    if connect.declines_reasons {
        properties.extend([id::REQUEST_PROBLEM_INFO, 0]);
    }
    if let Some(authentication) = connect.authentication {
        authentication.write(&mut properties)?;
    }

    let (mut flags, mut tail) = (if connect.clean_start { flag::CLEAN_START } else { 0 }, vec![]);
    put_binary(&mut tail, connect.client.as_bytes())?;
    if let Some(will) = &connect.will {
        flags |= flag::HAS_WILL | (will.qos as u8) << 3;
        flags |= if will.retain { flag::WILL_RETAIN } else { 0 };
        put_will(&mut tail, will, version)?;
    }
    let user = connect.user.map(str::as_bytes);
    for (flag, field) in [(flag::HAS_USER, user), (flag::HAS_PASSWORD, connect.password)] {
        if let Some(field) = field {
            flags |= flag;
            put_binary(&mut tail, field)?;
        }
    }

    let (name, number): (&[u8], u8) = match version {
        Version::V5 => (b"\0\x04MQTT", 5),
        Version::V311 if level.is_mqtt31 => (b"\0\x06MQIsdp", 3),
        Version::V311 => (b"\0\x04MQTT", 4),
    };
    let number = number | if level.is_bridge { flag::BRIDGE_FLAG } else { 0 };
    let head = &[name, &[number, flags], &connect.keep_alive.to_be_bytes()].concat();
    Control { first: kind::CONNECT, head, properties: &properties, reason: "", tail: &tail }
        .encode(version, usize::MAX)
}

fn put_will(out: &mut Vec<u8>, will: &Will, version: Version) -> Option<()> {
    if version == Version::V5 {
        let mut properties = will.properties.clone();
        put_u32(&mut properties, id::WILL_DELAY, Some(will.delay).filter(|it| *it > 0));
        put_u32(&mut properties, id::MESSAGE_EXPIRY, will.expiry);
        put_varint(out, properties.len());
        out.append(&mut properties);
    }
    put_binary(out, will.topic.as_bytes())?;
    put_binary(out, &will.payload)
}

fn put_u32(properties: &mut Vec<u8>, id: u8, value: Option<u32>) {
    if let Some(value) = value {
        properties.push(id);
        properties.extend(value.to_be_bytes());
    }
}

/// Writes SUBSCRIBE for one topic filter, with `keys` as its user properties. Of the options,
/// MQTT 3.1.1 has only the QoS.
pub fn subscribe(
    packet_id: PacketId,
    filter: &str,
    keys: Properties<'_>,
    options: SubscribeOptions,
    version: Version,
) -> Option<Vec<u8>> {
    let (properties, tail) = (&mut keys.as_bytes().to_vec(), &mut Vec::new());
    if options.identifier > 0 {
        properties.push(id::SUBSCRIPTION_ID);
        put_varint(properties, options.identifier as usize);
    }
    let retain_handling = match options.retain_handling {
        RetainHandling::Always => 0,
        RetainHandling::IfNew => 1,
        RetainHandling::Never => 2,
    };
    let flags = u8::from(options.no_local) << 2
        | u8::from(options.retain_as_published) << 3
        | retain_handling << 4;
    put_binary(tail, filter.as_bytes())?;
    tail.push(options.qos as u8 | if version == Version::V5 { flags } else { 0 });
    let head = &packet_id.get().to_be_bytes();
    Control { first: kind::SUBSCRIBE, head, properties, reason: "", tail }
        .encode(version, usize::MAX)
}

/// Writes UNSUBSCRIBE for one topic filter.
pub fn unsubscribe(packet_id: PacketId, filter: &str, version: Version) -> Option<Vec<u8>> {
    let (head, tail) = (&packet_id.get().to_be_bytes(), &mut Vec::new());
    put_binary(tail, filter.as_bytes())?;
    Control { first: kind::UNSUBSCRIBE, head, tail, ..<_>::default() }.encode(version, usize::MAX)
}

/// Appends PUBACK, PUBREC, PUBREL or PUBCOMP. In MQTT 3.1.1 the code must be Success.
pub fn ack(out: &mut Vec<u8>, first: u8, packet_id: PacketId, code: u8) {
    let [high, low] = packet_id.get().to_be_bytes();
    match code {
        code::SUCCESS => out.extend([first, 2, high, low]),
        _ => out.extend([first, 3, high, low, code]),
    }
}
