//! What must hold of every stream that buffers: TLS, WebSocket, and the one inside the other.

use std::net::SocketAddr;

use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Broker, Connect, Message, Packet, RawClient, code, tunnel};

#[derive(Clone, Copy)]
enum Layers {
    Tls,
    WebSocket,
    Both,
    TlsOnThreads,
    BothOnThreads,
    Openssl,
    WebSocketInOpenssl,
}

/// Makes a test of each named `fn(Layers)` for each of those.
macro_rules! over_all_layers {
    ($($name:ident),+ $(,)?) => {$(
        over_all_layers!(
            $name: tls = Tls, websocket = WebSocket, both = Both,
            tls_on_threads = TlsOnThreads, both_on_threads = BothOnThreads,
            openssl = Openssl, websocket_in_openssl = WebSocketInOpenssl
        );
    )+};
    ($name:ident: $($test:ident = $layers:ident),+) => {
        mod $name {$(
            #[test]
            fn $test() {
                super::$name(super::Layers::$layers);
            }
        )+}
    };
}

over_all_layers!(
    messages_of_any_size_pass_both_ways,
    a_reader_that_was_behind_gets_the_last_byte,
    a_reader_that_is_behind_at_shutdown_gets_everything,
    all_that_was_sent_before_leaving_is_read,
    a_reader_that_never_reads_costs_bounded_memory,
);

/// A connected client of the port at `address`.
#[track_caller]
pub fn connect(address: SocketAddr, id: &str) -> RawClient {
    let mut client = RawClient::open(address, V5);
    assert_eq!(client.connect(&Connect::new(V5, id)).code, code::SUCCESS);
    client
}

/// A broker, and a port that leads to it through `layers`.
fn start(layers: Layers, flags: &[&str]) -> (Broker, SocketAddr) {
    let authority = Authority::new();
    let [cert, key] = authority.server_flags();
    let listeners =
        ["--mqtt.listen=tls://127.0.0.1:0", "--websocket.listen=127.0.0.1:0,tls://127.0.0.1:0"];
    let product = match layers {
        Layers::Tls | Layers::WebSocket | Layers::Both => "web",
        Layers::TlsOnThreads | Layers::BothOnThreads => "threaded",
        Layers::Openssl | Layers::WebSocketInOpenssl => "with-openssl",
    };
    let broker = Broker::start(product, &[&listeners, &[&cert, &key], flags].concat());
    let secure = |address| tunnel::tls(address, &authority, None);
    let port = match layers {
        Layers::Tls | Layers::TlsOnThreads | Layers::Openssl => secure(broker.listener(1)),
        Layers::WebSocket => tunnel::websocket(broker.listener_of("websocket", 0)),
        Layers::Both | Layers::BothOnThreads | Layers::WebSocketInOpenssl => {
            tunnel::websocket(secure(broker.listener_of("websocket", 1)))
        }
    };
    (broker, port)
}

fn patterned(size: usize) -> Message {
    Message::new("t", (0..=250).cycle().take(size).collect::<Vec<u8>>())
}

/// A subscriber for which more is queued than the system's buffers hold, and those events.
fn behind(layers: Layers) -> (Broker, RawClient, Vec<Message>) {
    let (broker, port) = start(layers, &["--mqtt.send-buffer=64MiB", "--shutdown.timeout=30s"]);
    let mut subscriber = connect(port, "subscriber");
    subscriber.subscribe("t", 0);
    let owed = vec![patterned(1_000_003); 24];
    let mut publisher = broker.connect(V5, "publisher");
    for message in &owed {
        publisher.publish(message.clone());
    }
    (broker, subscriber, owed)
}

fn messages_of_any_size_pass_both_ways(layers: Layers) {
    let (_broker, port) = start(layers, &[]);
    let mut client = connect(port, "client");
    client.subscribe("t", 1);
    for size in [0, 1, 125, 16 << 10, 64 << 10, 128 << 10, 3 << 20] {
        let message = patterned(size).qos(1);
        client.publish(message.clone());
        assert!(client.take() == message, "{size} bytes");
    }
    client.disconnect();
}

fn a_reader_that_was_behind_gets_the_last_byte(layers: Layers) {
    let (_broker, mut subscriber, owed) = behind(layers);
    assert!(owed.iter().all(|message| subscriber.take() == *message));
    subscriber.expect_silence();
}

fn a_reader_that_is_behind_at_shutdown_gets_everything(layers: Layers) {
    let (mut broker, mut subscriber, owed) = behind(layers);
    broker.process.terminate();
    broker.log().wait_for(&["stopping"]);
    assert!(owed.iter().all(|message| subscriber.take() == *message));
    subscriber.expect_closed(code::SERVER_SHUTTING_DOWN);
    assert_eq!(broker.process.wait().status, Some(0));
}

fn all_that_was_sent_before_leaving_is_read(layers: Layers) {
    let (broker, port) = start(layers, &[]);
    let mut watcher = broker.subscriber(V5, "watcher", "+", 0);
    let mut client = RawClient::open(port, V5);
    client.connect(&Connect::new(V5, "client").will(Message::new("will", "")));
    client.send_bytes(&Packet::Publish(patterned(300)).encode(V5).repeat(2000));
    client.hang_up();
    assert_eq!(watcher.take_until("will").len(), 2000);
}

fn a_reader_that_never_reads_costs_bounded_memory(layers: Layers) {
    let (broker, port) = start(layers, &["--mqtt.send-buffer=1MiB"]);
    let mut stalled = connect(port, "stalled");
    stalled.subscribe("t", 0);
    let (mut publisher, message) = (broker.connect(V5, "publisher"), patterned(64 << 10));
    for _ in 0..2048 {
        publisher.publish(message.clone());
    }
    broker.log().wait_for(&["WARN", "stalled"]);
    #[cfg(target_os = "linux")]
    assert!(broker.process.peak_memory() < 40 << 20, "{} bytes", broker.process.peak_memory());
}
