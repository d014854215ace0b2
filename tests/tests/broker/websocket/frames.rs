//! Frames, and the packets in them.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Connect, Message, Packet, code, tunnel};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tungstenite::{Message as Framed, WebSocket};

use super::{connect, socket, start};

type Client = WebSocket<TcpStream>;

fn open(address: SocketAddr) -> Client {
    tungstenite::client(format!("ws://{address}/"), socket(address)).unwrap().0
}

/// A connected client, whose will goes to the topic `will`.
fn connected(address: SocketAddr) -> Client {
    let mut client = open(address);
    let connect = Connect::new(V311, "page").will(Message::new("will", "gone"));
    client.send(Framed::binary(connect.encode())).unwrap();
    assert_eq!(client.read().unwrap(), Framed::binary(vec![0x20, 2, 0, 0]));
    client
}

fn publish(text: &str) -> Vec<u8> {
    Packet::Publish(Message::new("t", text)).encode(V311)
}

#[track_caller]
fn close_code(client: &mut Client) -> CloseCode {
    match client.read().unwrap() {
        Framed::Close(Some(close)) => close.code,
        other => panic!("expected a close frame, not {other:?}"),
    }
}

#[test]
fn packets_need_not_line_up_with_frames() {
    let (broker, address) = start(&[]);
    let mut watcher = broker.subscriber(V5, "watcher", "t", 0);
    let bytes = [Connect::new(V311, "page").encode(), publish("a"), publish("b")].concat();
    for size in [1, 5, bytes.len()] {
        let mut client = open(address);
        for piece in bytes.chunks(size) {
            client.send(Framed::binary(piece.to_vec())).unwrap();
        }
        assert_eq!(watcher.take_texts(2), ["a", "b"]);
    }
}

#[test]
fn a_ping_is_answered_even_inside_a_message() {
    let (broker, address) = start(&[]);
    let mut watcher = broker.subscriber(V5, "watcher", "t", 0);
    let (mut client, packet) = (connected(address), publish("whole"));
    let fragment = |bytes: &[u8], kind, is_final| {
        Framed::Frame(Frame::message(bytes.to_vec(), OpCode::Data(kind), is_final))
    };
    client.send(fragment(&packet[..4], Data::Binary, false)).unwrap();
    client.send(Framed::Ping("there?".into())).unwrap();
    assert_eq!(client.read().unwrap(), Framed::Pong("there?".into()));
    client.send(fragment(&packet[4..], Data::Continue, true)).unwrap();
    assert_eq!(watcher.take().text(), "whole");
}

#[test]
fn a_close_frame_is_answered_and_is_no_disconnect() {
    let (broker, address) = start(&[]);
    let mut watcher = broker.subscriber(V5, "watcher", "+", 0);
    let mut client = connected(address);
    client.write(Framed::binary(publish("last"))).unwrap();
    client.close(None).unwrap();
    assert_eq!(close_code(&mut client), CloseCode::Normal);
    assert_eq!(watcher.take_texts(2), ["last", "gone"]);
}

#[test]
fn the_broker_ends_a_connection_with_a_close_frame() {
    let (broker, address) = start(&[]);
    let mut client = connected(address);
    broker.connect(V5, "page");
    assert_eq!(close_code(&mut client), CloseCode::Normal);
}

#[test]
fn frames_against_the_rules_are_refused_with_their_code() {
    let (broker, address) = start(&[]);
    let mut client = connected(address);
    client.send(Framed::text("hello")).unwrap();
    assert_eq!(close_code(&mut client), CloseCode::Unsupported);
    broker.log().wait_for(&["WARN", "a text frame"]);

    let mut client = open(address);
    client.get_mut().write_all(&[0x82, 0]).unwrap();
    assert_eq!(close_code(&mut client), CloseCode::Protocol);
    broker.log().wait_for(&["WARN", "not masked"]);
}

#[test]
fn the_limit_is_on_packets_and_not_on_frames() {
    let (broker, address) = start(&["--mqtt.max-packet-size=1KiB"]);
    let mut watcher = broker.subscriber(V5, "watcher", "t", 0);
    let mut client = connected(address);
    // A frame that claims a terabyte is served as it comes.
    let header = [&[0x82, 0xFF], &(1u64 << 40).to_be_bytes()[..], &[0; 4]].concat();
    client.get_mut().write_all(&[header, publish("small").repeat(500)].concat()).unwrap();
    assert_eq!(watcher.take_texts(500), ["small"; 500]);

    let mut large = connect(tunnel::websocket(address), "large");
    large.send(Packet::Publish(Message::new("t", [0; 1024])));
    large.expect_closed(code::PACKET_TOO_LARGE);
}
