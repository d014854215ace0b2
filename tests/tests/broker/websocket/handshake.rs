//! The HTTP request that opens a connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use brokersmith_tests::Version::V311;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Broker, Connect, Process, products, tunnel};

use super::{socket, start};

/// With the key of the example in RFC 6455.
fn request(headers: &str) -> String {
    format!(
        "GET /any/path?a=b HTTP/1.1\r\nHost: broker\r\nConnection: keep-alive, Upgrade\r\n\
         Upgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n\
         Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n{headers}\r\n"
    )
}

/// The status line and headers of the response that comes next.
fn head(reader: &mut impl BufRead) -> Vec<String> {
    reader.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}

#[track_caller]
fn granted(address: SocketAddr, headers: &str) -> Vec<String> {
    let mut socket = socket(address);
    socket.write_all(request(headers).as_bytes()).unwrap();
    let head = head(&mut BufReader::new(socket));
    assert_eq!(head[0], "HTTP/1.1 101 Switching Protocols");
    head
}

/// Expects this status and reason, and then the end of the connection.
#[track_caller]
fn assert_rejected(address: SocketAddr, request: impl AsRef<[u8]>, status: u16, reason: &str) {
    let (mut socket, mut response) = (socket(address), String::new());
    socket.write_all(request.as_ref()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{response}");
    assert!(response.contains(reason), "{response}");
}

#[test]
fn the_subprotocol_is_agreed_on() {
    let (_broker, address) = start(&[]);
    let offer = |names| format!("Sec-WebSocket-Protocol: {names}\r\n");
    for (offered, agreed) in [("mqtt", "mqtt"), ("mqttv3.1", "mqttv3.1"), ("chat, mqtt", "mqtt")] {
        let head = granted(address, &offer(offered));
        assert!(head.contains(&format!("sec-websocket-protocol: {agreed}")), "{head:?}");
    }
    assert!(!granted(address, "").concat().contains("sec-websocket-protocol"));
    assert_rejected(address, request(&offer("chat")), 400, "must be `mqtt`");
}

#[test]
fn the_request_may_be_cut_anywhere_and_share_a_segment_with_frames() {
    let (_broker, address) = start(&[]);
    let connect = Connect::new(V311, "eager").encode();
    let frame = [&[0x82, 0x80 | connect.len() as u8, 0, 0, 0, 0], &connect[..]].concat();
    let bytes = [request("").as_bytes(), &frame].concat();
    for size in [1, 7, bytes.len()] {
        let mut socket = socket(address);
        for piece in bytes.chunks(size) {
            socket.write_all(piece).unwrap();
        }
        let (mut reader, mut connack) = (BufReader::new(socket), [0; 6]);
        assert!(head(&mut reader).concat().contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="));
        reader.read_exact(&mut connack).unwrap();
        assert_eq!(connack, [0x82, 4, 0x20, 2, 0, 0]);
    }
}

#[test]
fn a_web_page_needs_its_origin_to_be_allowed() {
    let (app, other) = ("Origin: https://app.example\r\n", "Origin: https://other.example\r\n");
    let (broker, address) = start(&[]);
    assert_rejected(address, request(app), 403, "`websocket.origins`");
    broker.log().wait_for(&["WARN", "\"https://app.example\"", "`websocket.origins`"]);

    let (_broker, address) = start(&["--websocket.origins=https://app.example"]);
    granted(address, app);
    for headers in [other, "Origin: null\r\n", "Origin: é\r\n", &[app, other].concat()] {
        assert_rejected(address, request(headers), 403, "`websocket.origins`");
    }

    let (_broker, address) = start(&["--websocket.origins=*"]);
    granted(address, other);
}

#[test]
fn a_library_may_give_the_brokers_address_as_its_origin_and_a_browser_may_not() {
    let (_broker, address) = start(&[]);
    // As Paho's clients for Python and C do.
    granted(address, "Origin: https://broker\r\n");
    // Paho behind a proxy that gives another `Host`, and Arduino's library.
    granted(address, "Origin: https://mqtt.example:443\r\n");
    granted(address, "Origin: file://\r\nUser-Agent: arduino-WebSocket-Client\r\n");
    // Its second version leaves the default port out.
    let paho = |headers| request(headers).replace("WebSocket-Version", "Websocket-Version");
    let mut socket = TcpStream::connect(address).unwrap();
    socket.write_all(paho("Origin: https://mqtt.example\r\n").as_bytes()).unwrap();
    assert!(head(&mut BufReader::new(socket))[0].contains(" 101 "));
    let page = paho("Origin: https://page.example\r\nUser-Agent: Mozilla/5.0\r\n");
    assert_rejected(address, page, 403, "`websocket.origins`");
    for headers in [
        "Origin: http://broker\r\nUser-Agent: Mozilla/5.0\r\n",
        "Origin: file://\r\nUser-Agent: Mozilla/5.0\r\n",
        "Origin: http://page.example:81\r\nUser-Agent: Mozilla/5.0\r\n",
        "Origin: http://page.example:81\r\nAccept-Language: en\r\n",
        "Origin: http://page.example\r\n",
    ] {
        assert_rejected(address, request(headers), 403, "`websocket.origins`");
    }
}

#[test]
fn a_page_can_use_its_visitors_certificate_only_if_its_origin_is_named() {
    let (authority, app) = (Authority::new(), "Origin: https://app.example\r\n");
    let ([cert, key], ca) = (authority.server_flags(), authority.client_ca_flag());
    let secure = |origins| {
        let broker = Broker::start(
            "web",
            &["--websocket.listen=tls://127.0.0.1:0", &cert, &key, &ca, origins],
        );
        let address = broker.listener_of("websocket", 0);
        (broker, [None, Some("alice")].map(|user| tunnel::tls(address, &authority, user)))
    };
    let (_broker, [anybody, alice]) = secure("--websocket.origins=*");
    granted(anybody, app);
    granted(alice, "");
    assert_rejected(alice, request(app), 403, "client certificate");

    let (_broker, [_, alice]) = secure("--websocket.origins=https://app.example");
    granted(alice, app);
}

#[test]
fn a_bad_list_of_origins_stops_the_start() {
    let mut command = products::command("web");
    command.env("BROKER_HTTP_LISTEN", "127.0.0.1:0").env("BROKER_WEBSOCKET_LISTEN", "127.0.0.1:0");
    let outcome = Process::run(command.args([Broker::ANY_PORT, "--websocket.origins=app.example"]));
    assert_ne!(outcome.status, Some(0));
    assert!(outcome.stderr.contains("websocket.origins"), "{}", outcome.stderr);
}

#[test]
fn any_other_request_gets_an_http_error() {
    let (_broker, address) = start(&[]);
    let good = request("");
    assert_rejected(address, "GET / HTTP/1.1\r\n\r\n", 426, "MQTT over WebSocket");
    assert_rejected(address, good.replace(": 13", ": 8"), 426, "sec-websocket-version: 13");
    assert_rejected(address, good.replace("GET", "POST"), 405, "allow: GET");
    assert_rejected(address, good.replace("ZQ==", ""), 400, "Sec-WebSocket-Key");
    assert_rejected(address, Connect::new(V311, "bare").encode(), 400, "not HTTP");
    assert_rejected(address, request(&"A: b\r\n".repeat(200)), 431, "too many headers");
    let huge = request(&format!("Cookie: {}\r\n", "x".repeat(1 << 20)));
    assert_rejected(address, huge, 431, "16 KiB");
}

#[test]
fn a_handshake_that_stalls_is_ended_by_the_connect_timeout() {
    let (broker, address) = start(&["--mqtt.connect-timeout=200ms"]);
    let mut stalled = socket(address);
    stalled.write_all(b"GET / HTTP/1.1\r\n").unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap_or(0), 0);
    broker.log().wait_for(&["`mqtt.connect-timeout`"]);
}
