//! A client that publishes, disconnects and connects again at once, as one-shot publishers do.

use std::net::SocketAddr;

use brokersmith_tests::Version::V311;
use brokersmith_tests::{Ack, Broker, Connect, Message, Packet, RawClient, tunnel};

use crate::support::{mqtt, numbers};

/// Each connection ends with more than the broker reads in a turn, so that the next one's CONNECT
/// is sure to be read first.
fn expect_no_loss_and_no_will(broker: &Broker, address: SocketAddr) {
    const ROUNDS: usize = 20;
    let mut watcher = broker.subscriber(V311, "watcher", "t", 0);
    let connect = Connect::new(V311, "one-shot").will(Message::new("t", "will"));
    let mut ended = Vec::new();
    for number in numbers(0..ROUNDS) {
        let mut client = RawClient::open(address, V311);
        client.connect(&connect);
        let last = [Message::new("bulk", vec![0; 1 << 20]), Message::new("t", number)];
        let last = last.map(Packet::Publish).into_iter();
        client.send_all(last.chain([Packet::Disconnect(Ack::ok(0))]));
        ended.push(client);
    }
    assert_eq!(watcher.take_texts(ROUNDS), numbers(0..ROUNDS));
    watcher.expect_silence();
}

#[test]
fn the_old_connection_is_read_to_its_end() {
    let broker = mqtt();
    expect_no_loss_and_no_will(&broker, broker.address);
}

#[test]
fn so_it_is_on_a_worker_thread() {
    let broker = Broker::start("threaded", &["--threads.count=2"]);
    expect_no_loss_and_no_will(&broker, broker.address);
}

#[test]
fn so_it_is_over_websocket() {
    let broker = Broker::start("web", &[]);
    expect_no_loss_and_no_will(&broker, tunnel::websocket(broker.listener_of("websocket", 0)));
}
