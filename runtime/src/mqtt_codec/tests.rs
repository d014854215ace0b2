//! Seeded property tests of the codec.

use std::rc::Rc;

use fastrand::Rng;

use super::*;
use crate::types::delivery::Delivery;
use crate::types::event::{Envelope, Event, PropertiesBuf, Property, QoS};
use crate::types::ids::PacketId;
use crate::types::time::Time;
use crate::types::topics::tests::random_topic;

const NOW: Time = Time::from_millis(1_000_000);

fn bytes(rng: &mut Rng, most: usize) -> Vec<u8> {
    (0..rng.usize(..=most)).map(|_| rng.u8(..)).collect()
}

fn version(rng: &mut Rng) -> Version {
    if rng.bool() { Version::V5 } else { Version::V311 }
}

/// Encodes a random PUBLISH, and checks that it decodes to what went in.
fn round_trip(rng: &mut Rng, version: Version) -> Vec<u8> {
    let most = *rng.choice(&[0, 130, 17_000]).unwrap();
    let (topic, payload, correlation) = (random_topic(rng), bytes(rng, most), bytes(rng, 200));
    let mut properties = PropertiesBuf::default();
    let all = [Property::Named("k", &topic), Property::CorrelationData(&correlation)];
    let chosen: Vec<_> = all.into_iter().filter(|_| version == Version::V5 && rng.bool()).collect();
    assert!(chosen.iter().all(|property| properties.push(*property)));
    let expiry = Some(rng.u32(..)).filter(|_| version == Version::V5 && rng.bool());
    let expires = expiry.map(|seconds| NOW + std::time::Duration::from_secs(seconds.into()));
    let publisher = Rc::default();
    let envelope = Envelope { expires, ..Envelope::default() };
    let event = Event::new(&topic, properties.view(), &payload, &publisher, envelope);
    let qos = QoS::from_level(rng.u8(..3)).unwrap();
    let id = PacketId::new(rng.u16(1..)).filter(|_| qos != QoS::AtMostOnce);
    let (retain, duplicate) = (rng.bool(), id.is_some() && rng.bool());
    let prefix = if rng.bool() { "$sub/k=v/" } else { "" };
    let delivery = Delivery {
        event: &event,
        prefix,
        identifiers: &[],
        qos,
        retain,
        id,
        duplicate,
        broadcast: None,
    };

    let measured = encode::Publish::measure(&delivery, version).unwrap();
    let mut packet = Vec::new();
    measured.write(&mut packet, NOW);
    assert_eq!(packet.len(), measured.size);

    let read = Publish::decode(frame(&packet), version).unwrap();
    assert_eq!((read.topic, read.payload), (&*format!("{prefix}{topic}"), &*payload));
    assert_eq!((read.qos, read.retain, read.id, read.expiry), (qos, retain, id, expiry));
    let mut forwarded = Vec::new();
    read.properties.copy_forwarded(&mut forwarded);
    assert_eq!(
        crate::types::event::Properties::from_checked(&forwarded).collect::<Vec<_>>(),
        chosen
    );
    packet
}

#[test]
fn a_publish_reads_back_and_meets_the_size_limit_exactly() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..500 {
        let version = version(&mut rng);
        let packet = round_trip(&mut rng, version);
        assert!(matches!(Frame::split(&packet, packet.len()), Ok(Split::Whole(..))));
        let refused = Frame::split(&packet[..packet.len().min(5)], packet.len() - 1);
        assert_eq!(refused.unwrap_err().code, code::PACKET_TOO_LARGE);
    }
}

#[test]
fn a_cut_packet_never_asks_for_bytes_of_the_next() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..100 {
        let version = version(&mut rng);
        let packet = round_trip(&mut rng, version);
        for cut in 0..packet.len().min(300) {
            let split = Frame::split(&packet[..cut], usize::MAX);
            assert!(
                matches!(split, Ok(Split::Short(more)) if more > 0 && cut + more <= packet.len())
            );
        }
    }
}

#[test]
fn damaged_packets_are_read_or_refused_with_a_failure_code() {
    let samples: [&[u8]; 4] = [
        b"\xee\x00\x3c\x08\x11\x00\x00\x00\x09\x21\x00\x05\x00\x01c\x05\x18\x00\x00\x00\x01\x00\x01w\x00\x01p\x00\x01u\x00\x01s",
        b"\x00\x07\x09\x0b\x05\x26\x00\x01k\x00\x01v\x00\x03a/#\x2d",
        b"\x00\x01t\x00\x07\x0c\x01\x01\x23\x00\x01\x08\x00\x01r\x09\x00\x00payload",
        b"\x00\x07\x10\x04\x1f\x00\x01x",
    ];
    let decode_all = |first, body: &[u8], version| {
        let frame = Frame { first, body, is_padded: false };
        [
            Connect::decode(body, Level::of(version)).err(),
            Filters::decode(Frame { first: kind::SUBSCRIBE, ..frame }, version)
                .and_then(|mut it| it.next_to_add())
                .err(),
            Publish::decode(frame, version).err(),
            Ack::decode(Frame { first: kind::PUBACK, ..frame }, version).err(),
            Disconnect::decode(body, version).err(),
            Filters::decode(Frame { first: kind::UNSUBSCRIBE, ..frame }, version)
                .and_then(|mut it| it.next_to_drop())
                .err(),
        ]
    };
    for (decoder, sample) in samples.iter().enumerate() {
        assert_eq!(decode_all(0x32, sample, Version::V5)[decoder], None, "sample {decoder}");
    }
    let mut rng = Rng::with_seed(5);
    for _ in 0..20_000 {
        let mut body = rng.choice(samples).unwrap().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..body.len());
            body[at] = if rng.bool() { rng.u8(..) } else { rng.u8(..0x2b) };
        }
        body.truncate(rng.usize(..body.len() * 2));
        let refusals = decode_all(0x30 | rng.u8(..16), &body, version(&mut rng));
        assert!(refusals.iter().flatten().all(|refusal| refusal.code > code::UNSPECIFIED_ERROR));
    }
}

#[test]
fn a_reason_is_left_out_rather_than_break_the_clients_limit() {
    let packet = encode::Control {
        first: kind::DISCONNECT,
        head: &[0x97],
        reason: "a\nb",
        ..<_>::default()
    };
    assert_eq!(packet.encode(Version::V5, 10).unwrap(), b"\xe0\x08\x97\x06\x1f\x00\x03a b");
    assert_eq!(packet.encode(Version::V5, 9).unwrap(), b"\xe0\x02\x97\x00");
    assert_eq!(packet.encode(Version::V5, 3), None);
}

/// The one packet that `bytes` are.
pub(super) fn frame(bytes: &[u8]) -> Frame<'_> {
    let Ok(Split::Whole(frame, [])) = Frame::split(bytes, usize::MAX) else { panic!("no frame") };
    frame
}

#[test]
fn an_auth_packet_reads_back_within_its_limits() {
    let auth = |data| Auth {
        code: code::CONTINUE_AUTHENTICATION,
        authentication: Authentication { method: "m", data },
    };
    for (auth, packet) in [
        (auth(b"\0\xff"), &b"\xf0\x0b\x18\x09\x15\0\x01m\x16\0\x02\0\xff"[..]),
        (auth(b""), b"\xf0\x06\x18\x04\x15\0\x01m"),
    ] {
        assert_eq!(auth.encode(packet.len()).unwrap(), packet);
        assert_eq!(auth.encode(packet.len() - 1), None);
        assert!(Auth::decode(frame(packet).body) == Ok(auth));
    }
    assert_eq!(auth(&[0; 65_536]).encode(usize::MAX), None);
    assert_eq!(Auth::decode(b"").map(|short| short.code), Ok(code::SUCCESS));
}

#[test]
fn a_faulty_auth_packet_is_refused() {
    for (fault, body, code) in [
        ("no method", &b"\x18\0"[..], code::PROTOCOL_ERROR),
        ("only data", b"\x18\x03\x16\0\0", code::PROTOCOL_ERROR),
        ("two methods", b"\x19\x08\x15\0\x01m\x15\0\x01m", code::PROTOCOL_ERROR),
        ("an unknown code", b"\x87\x04\x15\0\x01m", code::PROTOCOL_ERROR),
        ("another packet's property", b"\x18\x06\x15\0\x01m\x01\0", code::MALFORMED_PACKET),
        ("a method that is not UTF-8", b"\x18\x04\x15\0\x01\xff", code::MALFORMED_PACKET),
        ("a byte to spare", b"\x18\x04\x15\0\x01m!", code::MALFORMED_PACKET),
    ] {
        assert_eq!(Auth::decode(body).err().map(|it| it.code), Some(code), "{fault}");
    }
}

#[test]
fn a_client_may_send_a_mebibyte_of_properties_and_no_more() {
    let decode = |length: [u8; 3]| {
        let mut body = [&b"\0\x01t"[..], &length, b"\x01\0"].concat();
        body.extend(b"\x26\0\0\0\x01v".iter().cycle().take((1 << 20) - 4));
        body.extend(b"\x26\0\0\0\0");
        let frame = Frame { first: 0x30, body: &body, is_padded: false };
        Publish::decode(frame, Version::V5).map(|_| ()).map_err(|it| it.code)
    };
    assert_eq!(decode([0xFE, 0xFF, 0x3F]), Ok(()));
    assert_eq!(decode([0x83, 0x80, 0x40]), Err(code::PACKET_TOO_LARGE));
}
