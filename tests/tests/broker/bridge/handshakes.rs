//! Each step of QoS 2, and refusals of CONNECT, with the test as the other broker.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, PATIENCE, RawClient};

use super::outages::{accept, short_packet};
use super::{Site, await_link, event, heard, publish};

const PUBREC: u8 = 0x50;
const PUBREL: u8 = 0x62;
const PUBCOMP: u8 = 0x70;

fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn send(socket: &mut TcpStream, first: u8, id: u8) {
    socket.write_all(&[first, 2, 0, id]).unwrap();
}

/// Sends an event on `t` at QoS 2 with the packet id 7, and awaits its PUBREC.
#[track_caller]
fn send_event(socket: &mut TcpStream, is_duplicate: bool, payload: u8) {
    let first = if is_duplicate { 0x3C } else { 0x34 };
    socket.write_all(&[first, 7, 0, 1, b't', 0, 7, 0, payload]).unwrap();
    assert_eq!(short_packet(socket), [PUBREC, 2, 0, 7]);
}

/// Accepts a connection, and grants its one subscription.
fn accept_subscriber(listener: &TcpListener, is_resumed: bool) -> TcpStream {
    let mut socket = accept(listener, is_resumed);
    assert_eq!(short_packet(&mut socket)[0], 0x82);
    socket.write_all(b"\x90\x04\0\x01\0\x02").unwrap();
    socket
}

fn subscriber(gateway: &Broker) -> RawClient {
    let mut client = gateway.connect_with(&Connect::new(V5, "near").lasting());
    client.subscribe("t", 1);
    client
}

#[test]
fn each_step_of_an_event_that_goes_out_survives_a_kill() {
    let (site, listener) = (Site::new(), listen());
    let start = || site.start(listener.local_addr().unwrap(), &["topics=t out 2"]);
    let (gateway, mut socket) = (start(), accept(&listener, false));
    publish(&gateway, [event("t", 1).qos(2)]);
    let mut sent = short_packet(&mut socket);
    let id = sent[6];
    drop(gateway);

    let (gateway, mut socket) = (start(), accept(&listener, true));
    sent[0] |= 0x08;
    assert_eq!(short_packet(&mut socket), sent);
    send(&mut socket, PUBREC, id);
    assert_eq!(short_packet(&mut socket), [PUBREL, 2, 0, id]);
    drop(gateway);

    let (gateway, mut socket) = (start(), accept(&listener, true));
    assert_eq!(short_packet(&mut socket), [PUBREL, 2, 0, id]);
    send(&mut socket, PUBCOMP, id);
    publish(&gateway, [event("t", 2).qos(2)]);
    let next = short_packet(&mut socket);
    assert!(next.ends_with(b"2") && next[6] != id, "{next:?}");
}

#[test]
fn an_event_that_comes_in_is_known_after_a_kill_until_its_session_is_gone() {
    let (site, listener) = (Site::new(), listen());
    let start = || site.start(listener.local_addr().unwrap(), &["topics=t in 2"]);
    let (gateway, mut socket) = (start(), accept_subscriber(&listener, false));
    subscriber(&gateway).disconnect();
    send_event(&mut socket, false, b'1');
    drop(gateway);

    let (gateway, mut socket) = (start(), accept_subscriber(&listener, true));
    send_event(&mut socket, true, b'1');
    drop(socket);
    let mut socket = accept_subscriber(&listener, false);
    send_event(&mut socket, false, b'2');
    send(&mut socket, PUBREL, 7);
    assert_eq!(short_packet(&mut socket), [PUBCOMP, 2, 0, 7]);
    send_event(&mut socket, false, b'3');
    let mut near = gateway.connect_with(&Connect::new(V5, "near").lasting());
    assert_eq!(heard(&mut near), ["t 1", "t 2", "t 3"]);
}

#[test]
fn a_clean_session_here_confuses_no_packet_id_there() {
    let (site, listener) = (Site::new(), listen());
    let keys = ["topics=t in 2", "topics=u out 2", "local-clean-session=true"];
    let gateway = site.start(listener.local_addr().unwrap(), &keys);
    let (mut near, mut socket) = (subscriber(&gateway), accept_subscriber(&listener, false));
    send_event(&mut socket, false, b'1');
    await_link(&gateway, 0);
    publish(&gateway, [event("u", 1).qos(2)]);
    let id = short_packet(&mut socket)[6];
    drop(socket);

    let mut socket = accept(&listener, true);
    send_event(&mut socket, true, b'1');
    await_link(&gateway, 1);
    publish(&gateway, [event("u", 2).qos(2), event("t", "last")]);
    assert_eq!(short_packet(&mut socket), [PUBREL, 2, 0, id]);
    assert_eq!(short_packet(&mut socket), [0x34, 7, 0, 1, b'u', 0, id, 0, b'2']);
    assert_eq!(heard(&mut near), ["t 1", "t last"]);
}

#[test]
fn a_broker_without_qos_2_gets_qos_1() {
    let (site, listener) = (Site::new(), listen());
    let keys = ["topics=t out 2", "--qos.max-in-flight=1"];
    let gateway = site.start(listener.local_addr().unwrap(), &keys);
    let (mut socket, _) = listener.accept().unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    short_packet(&mut socket);
    socket.write_all(b"\x20\x05\0\0\x02\x24\x01").unwrap();
    publish(&gateway, (0..2).map(|n| event("t", n).qos(2)));
    for payload in *b"01" {
        let packet = short_packet(&mut socket);
        assert_eq!((packet[0], packet[8]), (0x32, payload));
        send(&mut socket, 0x40, packet[6]);
    }
}

#[test]
fn the_bridge_flag_is_dropped_once_it_has_been_refused() {
    let (site, listener) = (Site::new(), listen());
    let keys = ["out=t", "protocol=mqtt31", "try-private=true"];
    let gateway = site.start(listener.local_addr().unwrap(), &keys);
    for (level, code) in [(0x83, 5), (0x83, 1), (0x03, 0)] {
        let (mut socket, _) = listener.accept().unwrap();
        assert_eq!(short_packet(&mut socket)[4..11], [&b"MQIsdp"[..], &[level]].concat());
        socket.write_all(&[0x20, 2, 0, code]).unwrap();
        match code {
            0 => await_link(&gateway, 0),
            _ => _ = socket.read_to_end(&mut Vec::new()),
        }
    }
    gateway.log().wait_for(&["refuses the bridge flag"]);
}
