//! The features `tls` and `openssl`.

mod bridges;
mod clients;
mod files;
pub mod layered;
mod library;
mod named;
mod negotiation;
mod only_openssl;
mod recipes;
mod reloading;
mod revocation;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::Arc;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{
    Broker, Connect, Message, PATIENCE, Process, RawClient, installed, tunnel,
};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use self::layered::connect;

/// A broker with a plain MQTT listener, and one for TLS whose address comes with it.
fn start(authority: &Authority, flags: &[&str]) -> (Broker, SocketAddr) {
    let [cert, key] = authority.server_flags();
    let own = ["--mqtt.listen=tls://127.0.0.1:0", &cert, &key];
    let broker = Broker::start("web", &[&own, flags].concat());
    let address = broker.listener(1);
    (broker, address)
}

/// The TLS connection of a client that was sent a CONNACK, or why it was not.
fn greet(address: SocketAddr, config: &Arc<ClientConfig>) -> std::io::Result<ClientConnection> {
    let socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let tls = ClientConnection::new(Arc::clone(config), address.ip().into()).unwrap();
    let mut stream = StreamOwned::new(tls, socket);
    stream.write_all(&Connect::new(V311, "greeter").encode())?;
    let mut connack = [0; 4];
    stream.read_exact(&mut connack)?;
    assert_eq!(connack, [0x20, 2, 0, 0]);
    Ok(stream.conn)
}

#[test]
fn both_versions_of_tls_serve_beside_a_plain_listener() {
    let authority = Authority::new();
    let (broker, address) = start(&authority, &[]);
    broker.log().wait_for(&[&format!("mqtt: listening on tls://{address}")]);
    let mut plain = broker.subscriber(V5, "plain", "t", 1);
    for version in [&TLS12, &TLS13] {
        let config = authority.client_config_for(&[version], None);
        assert_eq!(greet(address, &config).unwrap().protocol_version(), Some(version.version));
        let mut secure = connect(tunnel::tls_with(address, config), "secure");
        secure.publish(Message::new("t", "hello").qos(1));
        assert_eq!(plain.take().text(), "hello");
    }
}

#[test]
fn mosquitto_clients_exchange_a_message_and_are_known_by_their_certificate() {
    if !(installed("mosquitto_pub") && installed("mosquitto_sub")) {
        return;
    }
    let authority = Authority::new();
    let (broker, address) = start(&authority, &[&authority.client_ca_flag()]);
    let alice = authority.client("alice");
    let mosquitto = |program| {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &address.port().to_string(), "-t", "t", "-q", "1"]);
        command.args(["--cafile", &authority.ca, "--cert", &alice.cert, "--key", &alice.key]);
        command
    };
    let published = Process::run(mosquitto("mosquitto_pub").args(["-r", "-m", "21.5"]));
    assert_eq!((published.status, &*published.stderr), (Some(0), ""));
    let heard = Process::run(mosquitto("mosquitto_sub").args(["-C", "1", "-V", "mqttv5"]));
    assert_eq!((heard.status, heard.stdout.trim()), (Some(0), "21.5"));
    broker.log().wait_for(&["of user \"alice\"", "connected with MQTT 5"]);
}

#[test]
fn a_failed_handshake_is_logged_with_its_reason_and_a_probe_only_for_debugging() {
    let authority = Authority::new();
    let (broker, address) = start(&authority, &["--log.level=debug"]);
    drop(TcpStream::connect(address).unwrap());
    broker.log().wait_for(&["DEBUG", "began no TLS handshake"]);
    assert!(!broker.log().lines().iter().any(|line| line.contains("handshake with")));

    let mut plain = RawClient::open(address, V5);
    plain.send_bytes(&Connect::new(V5, "plain").encode());
    assert_eq!(plain.try_receive(), None);
    broker.log().wait_for(&["WARN", "handshake with 127.0.0.1:", "does not speak TLS"]);

    greet(address, &Authority::new().client_config(None)).unwrap_err();
    broker.log().wait_for(&["WARN", "does not trust the authority of `tls.cert`"]);
}

#[test]
fn a_handshake_that_stalls_is_ended_by_the_connect_timeout() {
    let (broker, address) = start(&Authority::new(), &["--mqtt.connect-timeout=200ms"]);
    let mut stalled = RawClient::open(address, V5);
    stalled.send_bytes(&[0x16, 3, 1, 2, 0, 1]);
    stalled.skip_to_end();
    broker.log().wait_for(&["`mqtt.connect-timeout`"]);
}
