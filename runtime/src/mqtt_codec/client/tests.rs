//! The client's half against the server's, and against bytes from the specification.

use fastrand::Rng;

use super::*;
use crate::mqtt_codec::tests::frame;
use crate::mqtt_codec::{
    Ack, Auth, Authentication, Connect, Filters, Frame, Publish, Version, Will, code, kind,
};
use crate::types::event::QoS;
use crate::types::ids::PacketId;
use crate::types::route::{RetainHandling, SubscribeOptions};

const SEVEN: PacketId = PacketId::new(7).unwrap();
const CONNACK: &[u8] =
    b"\x20\x23\x01\0\x20\x11\0\0\0\x09\x12\0\x01c\x13\0\x05\x21\0\x02\x24\x01\x25\0\
      \x27\0\0\x01\0\x15\0\x01m\x16\0\x01d";
const PUBLISH: &[u8] =
    b"\x32\x19\0\x01t\0\x07\x12\x0b\x01\x0b\x81\x01\x0b\x02\x08\0\x02r#\x26\0\x01a\0\0!";

#[test]
fn a_server_reads_the_connect_that_a_client_writes() {
    let will = Will {
        topic: "w".into(),
        properties: b"\x03\0\x01t".into(),
        payload: b"gone"[..].into(),
        qos: QoS::ExactlyOnce,
        retain: true,
        delay: 3,
        expiry: Some(4),
    };
    let plain = || Connect { client: "c", user: Some("u"), keep_alive: 300, ..Connect::default() };
    let full = Connect {
        password: Some(b"\0p"),
        authentication: Some(Authentication { method: "m", data: b"d" }),
        clean_start: true,
        session_expiry: 70_000,
        receive_maximum: Some(5),
        max_packet_size: Some(100),
        declines_reasons: true,
        will: Some(Box::new(will)),
        ..plain()
    };
    for (sent, version) in [(plain(), Version::V311), (plain(), Version::V5), (full, Version::V5)] {
        let packet = encode::connect(&sent, version).unwrap();
        let (level, rest) = Connect::level(frame(&packet).body).unwrap();
        assert_eq!(level.version, version);
        assert!(Connect::decode(rest, level).unwrap() == sent);
    }
    let too_long = Connect { password: Some(&[0; 65_536]), ..plain() };
    assert_eq!(encode::connect(&too_long, Version::V5), None);
}

#[test]
fn a_server_reads_a_clients_other_packets() {
    let all = SubscribeOptions {
        qos: QoS::AtLeastOnce,
        no_local: true,
        retain_as_published: true,
        retain_handling: RetainHandling::Never,
        identifier: 300,
    };
    let only_qos = SubscribeOptions { qos: all.qos, ..SubscribeOptions::default() };
    for (version, options) in [(Version::V5, all), (Version::V311, only_qos)] {
        let packet = encode::subscribe(SEVEN, "a/#", Default::default(), all, version).unwrap();
        let mut read = Filters::decode(frame(&packet), version).unwrap();
        assert_eq!(
            (read.id, read.next_to_add(), read.rest),
            (SEVEN, Ok(("a/#", options)), &[][..])
        );
        let packet = encode::unsubscribe(SEVEN, "a/#", version).unwrap();
        let mut read = Filters::decode(frame(&packet), version).unwrap();
        assert_eq!((read.id, read.next_to_drop(), read.rest), (SEVEN, Ok("a/#"), &[][..]));
    }
    for code in [code::SUCCESS, code::NOT_AUTHORIZED] {
        let mut packet = Vec::new();
        encode::ack(&mut packet, kind::PUBACK, SEVEN, code);
        assert_eq!(Ack::decode(frame(&packet), Version::V5), Ok(Ack { id: SEVEN, code }));
    }
}

#[test]
fn a_connack_gives_its_limits_or_their_defaults() {
    let full = ConnAck::decode(frame(CONNACK).body, Version::V5).unwrap();
    assert_eq!((full.session_present, full.assigned_client_id), (true, Some("c")));
    assert_eq!(full.reason.session_expiry(), Some(9));
    assert!(full.authentication == Some(Authentication { method: "m", data: b"d" }));
    let limits = Limits {
        receive_maximum: 2,
        max_packet_size: 256,
        max_qos: QoS::AtLeastOnce,
        retain_available: false,
        keep_alive: Some(5),
    };
    assert_eq!(full.limits, limits);

    let old_refusal = ConnAck::decode(b"\0\x01", Version::V5).unwrap();
    assert_eq!((old_refusal.reason.code, old_refusal.limits.max_qos), (1, QoS::ExactlyOnce));
    assert!(ConnAck::decode(b"\0", Version::V5).is_err());
}

#[test]
fn an_acknowledgement_gives_its_reason_in_each_form() {
    for (packet, version, code, quoted) in [
        (&b"\x40\x02\0\x07"[..], Version::V5, 0, r#""""#),
        (b"\x50\x03\0\x07\x87", Version::V5, 0x87, r#""""#),
        (b"\x40\x08\0\x07\x97\x04\x1f\0\x01\n", Version::V5, 0x97, r#""\n""#),
        (b"\x90\x08\0\x07\x04\x1f\0\x01x\x83", Version::V5, 0x83, r#""x""#),
        (b"\x90\x03\0\x07\x80", Version::V311, 0x80, r#""""#),
        (b"\xb0\x02\0\x07", Version::V311, 0, r#""""#),
    ] {
        let ServerAck { id, reason } = ServerAck::decode(frame(packet), version).unwrap();
        assert_eq!((id, reason.code, &*reason.quoted()), (SEVEN, code, quoted));
    }
    assert!(ServerAck::decode(frame(b"\x90\x03\0\x07\0"), Version::V5).is_err());
}

#[test]
fn only_a_delivery_may_have_subscription_identifiers_and_any_response_topic() {
    let read = Publish::decode_delivered(frame(PUBLISH), Version::V5).unwrap();
    assert_eq!((read.topic, read.id, read.payload), ("t", Some(SEVEN), &b"!"[..]));
    assert!(read.subscription_ids().eq([1, 129, 2]));
    let mut forwarded = Vec::new();
    read.properties.copy_forwarded(&mut forwarded);
    assert_eq!(forwarded, b"\x08\0\x02r#\x26\0\x01a\0\0");
    for packet in [&b"\x30\x06\0\x01t\x02\x0b\x01"[..], b"\x30\x08\0\x01t\x04\x08\0\x01#"] {
        assert!(Publish::decode_delivered(frame(packet), Version::V5).is_ok());
        assert!(Publish::decode(frame(packet), Version::V5).is_err());
    }
}

#[test]
fn a_servers_damaged_packets_are_read_or_refused_with_a_failure_code() {
    let samples = [CONNACK, PUBLISH, b"\x90\x08\0\x07\x04\x1f\0\x01x\x83"];
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let Frame { first, body, is_padded } = frame(rng.choice(samples).unwrap());
        let mut body = body.to_vec();
        let at = rng.usize(..body.len());
        body[at] = if rng.bool() { rng.u8(..) } else { rng.u8(..0x2b) };
        body.truncate(rng.usize(..body.len() * 2));
        let frame = Frame { first, body: &body, is_padded };
        let refusals = [
            ConnAck::decode(&body, Version::V5).err(),
            ServerAck::decode(frame, Version::V5).map(|ack| ack.reason.quoted()).err(),
            Publish::decode_delivered(frame, Version::V5).err(),
            Auth::decode(body.get(1..).unwrap_or_default()).err(),
        ];
        assert!(refusals.iter().flatten().all(|refusal| refusal.code > code::UNSPECIFIED_ERROR));
    }
}
