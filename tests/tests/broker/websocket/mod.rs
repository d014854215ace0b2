//! The feature `websocket`. What it shares with TLS is in `tls::layered`.

mod frames;
mod handshake;
mod mqtt_js;

use std::net::{SocketAddr, TcpStream};

use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Broker, PATIENCE, tunnel};

use crate::tls::layered::connect;

/// A broker, and the address of its WebSocket listener.
fn start(flags: &[&str]) -> (Broker, SocketAddr) {
    let broker = Broker::start("web", flags);
    let address = broker.listener_of("websocket", 0);
    (broker, address)
}

/// The same, for a listener that serves TLS and knows the clients that `authority` has signed.
fn start_secure(authority: &Authority) -> (Broker, SocketAddr) {
    let [cert, key] = authority.server_flags();
    start(&["--websocket.listen=tls://127.0.0.1:0", &cert, &key, &authority.client_ca_flag()])
}

fn socket(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

#[test]
fn a_clients_certificate_names_its_user() {
    let authority = Authority::new();
    let (broker, address) = start_secure(&authority);
    connect(tunnel::websocket(tunnel::tls(address, &authority, Some("alice"))), "page");
    broker.log().wait_for(&["\"page\" of user \"alice\"", "connected with"]);
}
