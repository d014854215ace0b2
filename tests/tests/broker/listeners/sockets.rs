//! Unix sockets, and the PROXY protocol.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::code::{QUOTA_EXCEEDED, SUCCESS};
use brokersmith_tests::{Connect, PATIENCE, Packet, Process, RawClient};
use rustls::{ClientConnection, StreamOwned};

use super::{Site, address, anonymous, ready};
use crate::support::PASSWORD;

const V1: &[u8] = b"PROXY TCP4 192.0.2.7 192.0.2.1 4711 1883\r\n";
/// From 192.0.2.8:258, with one TLV.
const V2: &[u8] =
    b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x10\xc0\0\x02\x08\xc0\0\x02\x01\x01\x02\x07\x5b\x04\0\x01\0";

/// The return code of an MQTT 3.1.1 CONNACK.
fn greet(mut stream: impl Read + Write, connect: &Connect) -> u8 {
    stream.write_all(&connect.encode()).unwrap();
    let mut connack = [0; 4];
    stream.read_exact(&mut connack).unwrap();
    connack[3]
}

fn unix(path: &Path) -> UnixStream {
    let stream = UnixStream::connect(path).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn after(header: &[u8], address: SocketAddr) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    header.chunks(3).for_each(|piece| stream.write_all(piece).unwrap());
    stream
}

#[test]
fn a_unix_socket_needs_a_login_like_any_listener() {
    let listeners = "a address=unix:mqtt.sock socket-mode=600 password-file=staff
        web address=unix:http.sock protocol=http allow-anonymous";
    for product in ["full", "gateway"] {
        let site = Site::new();
        let _broker = ready(&mut site.command(product, listeners));
        let (path, connect) = (site.0.path().join("mqtt.sock"), Connect::new(V311, "c"));
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(greet(unix(&path), &connect), 5);
        assert_eq!(greet(unix(&path), &connect.login("ann", PASSWORD)), 0);

        let (mut web, mut response) = (unix(&site.0.path().join("http.sock")), String::new());
        web.write_all(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        web.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.0 200"), "{response}");
    }
}

#[test]
fn only_a_stale_socket_file_is_replaced_and_a_stop_leaves_none() {
    let (site, listener) = (Site::new(), "a address=unix:a.sock");
    let path = site.0.path().join("a.sock");
    let refusal =
        |listener| Process::run(site.command("full", listener).arg("--disk.path=b")).stderr;
    drop(site.start(listener, &[]));
    assert!(path.exists());

    let mut broker = site.start(listener, &[]);
    assert!(refusal(listener).contains("another process listens there"));
    assert!(refusal("a address=unix:staff").contains("no socket is in the way"));
    assert_eq!(greet(unix(&path), &Connect::new(V311, "c")), 0);
    broker.process.terminate();
    assert_eq!(broker.process.wait().status, Some(0));
    assert!(!path.exists());
}

#[test]
fn the_proxys_header_gives_the_address_that_is_logged_and_limited() {
    let site = Site::new();
    let broker =
        site.start("a proxy-protocol allow-anonymous", &["--rate-limit.address-clients=1"]);
    let address = address(&broker, "a");
    let _silent = after(&V1[..9], address);
    let _clients = [(V1, "1", SUCCESS), (V2, "2", SUCCESS), (V1, "3", QUOTA_EXCEEDED)].map(
        |(header, id, expected)| {
            let mut client = RawClient::open(address, V5);
            client.send_bytes(&[header, &anonymous(id).encode()].concat());
            let packet = client.receive();
            assert!(matches!(&packet, Packet::ConnAck(it) if it.code == expected), "{packet:?}");
            client
        },
    );
    broker.log().wait_for(&["\"1\"", "at 192.0.2.7:4711 connected"]);
    broker.log().wait_for(&["\"2\"", "at 192.0.2.8:258 connected"]);
    assert_eq!(greet(after(b"PROXY UNKNOWN\r\n", address), &Connect::new(V311, "4")), 0);
    broker.log().wait_for(&["\"4\"", "at 127.0.0.1:"]);
}

#[test]
fn a_connection_without_a_valid_header_is_refused() {
    let site = Site::new();
    let broker = site.start("a proxy-protocol allow-anonymous", &[]);
    let connect = anonymous("c").encode();
    let wrong: [&[u8]; 3] = [&connect, b"PROXY TCP4 1 2 3 4\r\n", &[b'P'; 200]];
    for (earlier, bytes) in wrong.into_iter().enumerate() {
        let mut client = RawClient::open(address(&broker, "a"), V5);
        client.send_bytes(bytes);
        assert!(client.try_receive().is_none());
        broker.log().wait_for_nth(earlier, &["refused", "valid PROXY header"], PATIENCE);
    }
}

#[test]
fn the_header_comes_before_tls() {
    let authority = Authority::new();
    let listener = "a address=tls://127.0.0.1:0 proxy-protocol allow-anonymous";
    for product in ["full", "gateway"] {
        let site = Site::new();
        let broker = ready(site.command(product, listener).args(authority.server_flags()));
        let address = address(&broker, "a");
        let tls =
            ClientConnection::new(authority.client_config(None), address.ip().into()).unwrap();
        assert_eq!(greet(StreamOwned::new(tls, after(V2, address)), &Connect::new(V311, "c")), 0);
        broker.log().wait_for(&["at 192.0.2.8:258 connected"]);
    }
}
