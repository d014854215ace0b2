use super::Protocol::{Mqtt5, Mqtt311, Nats};
use super::mqtt5::{self, Packet};
use super::{Frame, Message};

#[test]
fn a_delivery_is_parsed_only_once_it_is_whole() {
    for (protocol, bytes, topic, packet_id) in [
        (Mqtt311, &b"\x30\x08\0\x03a/bx\ny"[..], b"a/b", None),
        (Mqtt311, b"\x32\x0a\0\x03a/b\x01\x02x\ny", b"a/b", Some(0x102)),
        (Mqtt5, b"\x30\x0b\0\x03a/b\x02\x01\x01x\ny", b"a/b", None),
        (Nats, b"MSG a.b 17 3\r\nx\ny\r\n", b"a.b", None),
    ] {
        for cut in 0..bytes.len() {
            assert_eq!(protocol.parse(&bytes[..cut], false).unwrap(), None, "{protocol} at {cut}");
        }
        let frame = Frame::Message(Message { topic, payload: b"x\ny", packet_id });
        assert_eq!(protocol.parse(&bytes.repeat(2), false).unwrap(), Some((frame, bytes.len())));
    }
}

#[test]
fn a_publish_says_where_its_parts_are() {
    for (protocol, length) in [(Mqtt311, 0), (Mqtt311, 123), (Mqtt5, 20_000)] {
        let mut bytes = Vec::new();
        let layout = protocol.publish("a/b", &vec![7; length], false, &mut bytes);
        let (topic, payload) = (&bytes[layout.topic], &bytes[layout.payload]);
        let frame = Frame::Message(Message { topic, payload, packet_id: None });
        assert_eq!(protocol.parse(&bytes, false).unwrap(), Some((frame, bytes.len())));
    }
}

#[test]
fn refusals_and_malformed_frames_are_errors() {
    for (protocol, bytes, cause) in [
        (Mqtt311, &b"\x20\x02\0\x05"[..], "refused with 0x05"),
        (Mqtt311, b"\x90\x04\0\x01\x01\x80", "answered with 0x80"),
        (Mqtt5, b"\x90\x04\0\x01\0\0", "answered with 0x00"),
        (Mqtt5, b"\x40\x03\0\x01\x10", "answered with 0x10"),
        (Mqtt311, b"\x3a\x05\0\x01a\0\x01", "starts with 0x3a"),
        (Mqtt311, b"\x30\x03\0\x09a", "malformed"),
        (Mqtt311, b"\x30\xff\xff\xff\xff", "malformed"),
        (Nats, b"MSG a 1 2\r\nabc\r\n", "not as long"),
        (Nats, b"-ERR 'Slow Consumer'\r\n", "Slow Consumer"),
    ] {
        let error = protocol.parse(bytes, true).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn reason_codes_are_results_for_clients_that_expect_them() {
    let mut publish = Vec::new();
    mqtt5::publish("a/b", b"xy", Some(0x102), &mut publish);
    for (bytes, packet) in [
        (&b"\x20\x03\x01\0\0"[..], Packet::Connack { code: 0, session_present: true }),
        (b"\x20\x03\0\x97\0", Packet::Connack { code: 0x97, session_present: false }),
        (b"\x90\x08\0\x01\x03\x1f\0\0\x01\x97", Packet::Suback(vec![1, 0x97])),
        (b"\x40\x02\0\x01", Packet::Puback(0)),
        (b"\x40\x03\0\x01\x97", Packet::Puback(0x97)),
        (&publish, Packet::Publish { packet_id: Some(0x102), payload: b"xy".into() }),
        (b"\xd0\0", Packet::Pingresp),
        (b"\xe0\x01\x97", Packet::Disconnect(0x97)),
        (b"\x30\x03\0\x09a", Packet::Other),
    ] {
        assert_eq!(Packet::parse(&bytes[..bytes.len() - 1]), None);
        assert_eq!(Packet::parse(&bytes.repeat(2)), Some((packet, bytes.len())));
    }
}

#[test]
fn an_unfinished_connect_lacks_one_byte() {
    let mut bytes = mqtt5::unfinished_connect(20_000);
    assert_eq!(Packet::parse(&bytes), None);
    bytes.push(0);
    assert_eq!(Packet::parse(&bytes), Some((Packet::Other, bytes.len())));
}
