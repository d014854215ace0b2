//! Packets to bytes and back, through the codecs of `rumqttc`.

use bytes::BytesMut;
use rumqttc::mqttbytes::{self as bytes4, v4};
use rumqttc::v5::mqttbytes::{self as bytes5, v5};

use crate::{Ack, ConnAck, Connect, Message, Packet, Subscribe, Version, code};

pub(crate) fn qos4(qos: u8) -> bytes4::QoS {
    bytes4::qos(qos).expect("a QoS is 0, 1 or 2")
}

pub(crate) fn qos5(qos: u8) -> bytes5::QoS {
    bytes5::qos(qos).expect("a QoS is 0, 1 or 2")
}

fn write4(packet: v4::Packet) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, usize::MAX).expect("the packet has an encoding");
    bytes.into()
}

fn write5(packet: v5::Packet) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, None).expect("the packet has an encoding");
    bytes.into()
}

impl Connect {
    /// The packet's bytes.
    pub fn encode(&self) -> Vec<u8> {
        let Self { version, id, clean, keep_alive, will, will_delay, properties, login } =
            self.clone();
        if version == Version::V311 {
            let last_will =
                will.map(|m| v4::LastWill::new(m.topic, m.payload, qos4(m.qos), m.retain));
            let login = login.map(|(user, password)| v4::Login::new(user, password));
            let connect = v4::Connect {
                keep_alive,
                clean_session: clean,
                last_will,
                login,
                ..v4::Connect::new(id)
            };
            return write4(v4::Packet::Connect(connect));
        }
        let will = will.map(|m| {
            let properties = v5::LastWillProperties {
                delay_interval: will_delay,
                payload_format_indicator: m.properties.payload_format_indicator,
                message_expiry_interval: m.properties.message_expiry_interval,
                content_type: m.properties.content_type,
                response_topic: m.properties.response_topic,
                correlation_data: m.properties.correlation_data,
                user_properties: m.properties.user_properties,
            };
            v5::LastWill::new(m.topic, m.payload, qos5(m.qos), m.retain, Some(properties))
        });
        let properties = Some(properties);
        let connect = v5::Connect { keep_alive, client_id: id, clean_start: clean, properties };
        let login = login.map(|(user, password)| v5::Login::new(user, password));
        write5(v5::Packet::Connect(connect, will, login))
    }
}

impl Message {
    /// The bytes of its PUBLISH.
    pub fn encode(&self, version: Version) -> Vec<u8> {
        let Self { topic, payload, qos, retain, dup, id: pkid, properties } = self.clone();
        match version {
            Version::V311 => {
                let publish = v4::Publish::new(topic, qos4(qos), payload);
                write4(v4::Packet::Publish(v4::Publish { dup, retain, pkid, ..publish }))
            }
            Version::V5 => {
                let publish = v5::Publish::new(topic, qos5(qos), payload, Some(properties));
                write5(v5::Packet::Publish(v5::Publish { dup, retain, pkid, ..publish }))
            }
        }
    }
}

impl From<v4::Publish> for Message {
    fn from(v4::Publish { dup, qos, retain, topic, pkid, payload }: v4::Publish) -> Self {
        Self { dup, retain, ..Self::new(topic, payload).qos(qos as u8).id(pkid) }
    }
}

impl From<v5::Publish> for Message {
    fn from(publish: v5::Publish) -> Self {
        let v5::Publish { dup, qos, retain, topic, pkid, payload, properties } = publish;
        let topic = String::from_utf8(topic.into()).expect("a topic is UTF-8");
        let properties = properties.unwrap_or_default();
        Self { dup, retain, properties, ..Self::new(topic, payload).qos(qos as u8).id(pkid) }
    }
}

impl Packet {
    /// The bytes of a packet that clients send.
    pub fn encode(&self, version: Version) -> Vec<u8> {
        // These are a header, perhaps an identifier, and a reason code that success may omit.
        let short = |header: u8, id: &[u8], ack: &Ack| {
            let omitted = version == Version::V311 || ack.code() == code::SUCCESS;
            let body = [id, if omitted { &[] } else { &ack.codes[..] }].concat();
            [&[header, body.len() as u8], &body[..]].concat()
        };
        match self {
            Self::Publish(message) => message.encode(version),
            Self::PubAck(ack) => short(0x40, &ack.id.to_be_bytes(), ack),
            Self::PubRec(ack) => short(0x50, &ack.id.to_be_bytes(), ack),
            Self::PubRel(ack) => short(0x62, &ack.id.to_be_bytes(), ack),
            Self::PubComp(ack) => short(0x70, &ack.id.to_be_bytes(), ack),
            Self::Disconnect(ack) => short(0xE0, &[], ack),
            Self::Subscribe(id, subscribe) => encode_subscribe(version, *id, subscribe.clone()),
            Self::Unsubscribe(id, filters) => encode_unsubscribe(version, *id, filters.clone()),
            Self::PingReq => write4(v4::Packet::PingReq),
            other => panic!("clients do not send {other:?}"),
        }
    }
}

fn encode_subscribe(version: Version, pkid: u16, subscribe: Subscribe) -> Vec<u8> {
    let Subscribe { filters, identifier: id, user_properties } = subscribe;
    if version == Version::V311 {
        let filters =
            filters.into_iter().map(|f| v4::SubscribeFilter::new(f.path, qos4(f.qos as u8)));
        return write4(v4::Packet::Subscribe(v4::Subscribe { pkid, filters: filters.collect() }));
    }
    let properties = Some(v5::SubscribeProperties { id, user_properties });
    write5(v5::Packet::Subscribe(v5::Subscribe { pkid, filters, properties }))
}

fn encode_unsubscribe(version: Version, pkid: u16, filters: Vec<String>) -> Vec<u8> {
    match version {
        Version::V311 => write4(v4::Packet::Unsubscribe(v4::Unsubscribe { pkid, topics: filters })),
        Version::V5 => {
            write5(v5::Packet::Unsubscribe(v5::Unsubscribe { pkid, filters, properties: None }))
        }
    }
}

/// Takes a broker's packet from the front of `input`, if all of it is there.
pub fn decode(version: Version, input: &mut BytesMut) -> Option<Packet> {
    let digits = input.iter().skip(1).position(|byte| byte & 0x80 == 0)? + 1;
    let length = input[1..=digits].iter().rfold(0, |sum, b| sum << 7 | usize::from(b & 0x7F));
    if input.len() < 1 + digits + length {
        return None;
    }
    let frame = input.split_to(1 + digits + length);
    let (header, body) = (frame[0], &frame[1 + digits..]);

    // `rumqttc` does not check these two rules.
    assert!(digits == 1 || frame[digits] != 0, "the Remaining Length is padded: {frame:?}");
    let flags = if header >> 4 == 6 { 2 } else { 0 };
    assert!(header >> 4 == 3 || header & 0x0F == flags, "reserved flags are wrong: {frame:?}");

    let packet = match version {
        Version::V311 => decode4(frame.clone(), body),
        // Nor does it read the short forms of DISCONNECT, which section 3.14.2 allows.
        Version::V5 if header == 0xE0 && length < 2 => {
            Ok(Packet::Disconnect(Ack::new(0, body.first().copied().unwrap_or(code::SUCCESS))))
        }
        Version::V5 => decode5(frame.clone(), body),
    };
    Some(packet.unwrap_or_else(|error| panic!("the broker sent {frame:?}: {error}")))
}

fn decode4(mut frame: BytesMut, body: &[u8]) -> Result<Packet, String> {
    let packet = v4::Packet::read(&mut frame, usize::MAX).map_err(|error| error.to_string())?;
    Ok(match (packet, body.len()) {
        (v4::Packet::ConnAck(v4::ConnAck { session_present, .. }), 2) => {
            Packet::ConnAck(Box::new(ConnAck { code: body[1], session_present, properties: None }))
        }
        (v4::Packet::Publish(publish), _) => Packet::Publish(publish.into()),
        (v4::Packet::PubAck(p), 2) => Packet::PubAck(Ack::ok(p.pkid)),
        (v4::Packet::PubRec(p), 2) => Packet::PubRec(Ack::ok(p.pkid)),
        (v4::Packet::PubRel(p), 2) => Packet::PubRel(Ack::ok(p.pkid)),
        (v4::Packet::PubComp(p), 2) => Packet::PubComp(Ack::ok(p.pkid)),
        (v4::Packet::SubAck(p), _) => {
            Packet::SubAck(Ack { codes: body[2..].to_vec(), ..Ack::ok(p.pkid) })
        }
        (v4::Packet::UnsubAck(p), 2) => Packet::UnsubAck(Ack::ok(p.pkid)),
        (v4::Packet::PingResp, 0) => Packet::PingResp,
        _ => return Err("an MQTT 3.1.1 server sends no such packet".into()),
    })
}

fn decode5(mut frame: BytesMut, body: &[u8]) -> Result<Packet, String> {
    // The enums of `rumqttc` hide the reason codes' numbers, so those are read from the body.
    macro_rules! ack {
        ($packet:ident, $id:expr, $codes:expr) => {{
            let reason = $packet.properties.and_then(|p| p.reason_string).unwrap_or_default();
            Ack { id: $id, codes: $codes.to_vec(), reason }
        }};
    }
    let third = body.get(2..3).unwrap_or(&[code::SUCCESS]);
    let last = |count: usize| &body[body.len() - count..];
    Ok(match v5::Packet::read(&mut frame, None).map_err(|error| error.to_string())? {
        v5::Packet::ConnAck(v5::ConnAck { session_present, properties, .. }) => {
            Packet::ConnAck(Box::new(ConnAck { code: body[1], session_present, properties }))
        }
        v5::Packet::Publish(publish) => Packet::Publish(publish.into()),
        v5::Packet::PubAck(p) => Packet::PubAck(ack!(p, p.pkid, third)),
        v5::Packet::PubRec(p) => Packet::PubRec(ack!(p, p.pkid, third)),
        v5::Packet::PubRel(p) => Packet::PubRel(ack!(p, p.pkid, third)),
        v5::Packet::PubComp(p) => Packet::PubComp(ack!(p, p.pkid, third)),
        v5::Packet::SubAck(p) => Packet::SubAck(ack!(p, p.pkid, last(p.return_codes.len()))),
        v5::Packet::UnsubAck(p) => Packet::UnsubAck(ack!(p, p.pkid, last(p.reasons.len()))),
        v5::Packet::PingResp(_) => Packet::PingResp,
        v5::Packet::Disconnect(p) => Packet::Disconnect(ack!(p, 0, body[..1])),
        _ => return Err("an MQTT 5 server sends no such packet".into()),
    })
}
