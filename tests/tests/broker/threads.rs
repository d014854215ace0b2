//! Sockets on worker threads.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message, PATIENCE, Packet, Version, in_both_versions};

use crate::support::{event, numbers, publish};

in_both_versions!(all_subscribers_see_one_order_however_the_bytes_are_cut);

fn all_subscribers_see_one_order_however_the_bytes_are_cut(version: Version) {
    let broker = Broker::start("threaded", &[]);
    let mut readers = ["a", "b", "c"].map(|id| broker.subscriber(version, id, "t/+", 0));
    thread::scope(|scope| {
        for seed in 0..4 {
            let mut source = broker.connect(version, &format!("source{seed}"));
            scope.spawn(move || {
                let (mut rng, topic) = (fastrand::Rng::with_seed(seed), format!("t/{seed}"));
                let packets = numbers(0..5000)
                    .into_iter()
                    .map(|it| Packet::Publish(Message::new(&topic, it)));
                let bytes = Vec::from_iter(packets.flat_map(|it| it.encode(version)));
                let mut rest = &bytes[..];
                while let Some(part) =
                    rest.split_off(..rng.usize(1..300).min(rest.len())).filter(|it| !it.is_empty())
                {
                    source.send_bytes(part);
                }
                source.ping();
            });
        }
    });
    let [a, b, c] = readers.each_mut().map(|it| Vec::from_iter((0..20_000).map(|_| it.take())));
    assert!(a == b && b == c);
    assert_eq!(
        Vec::from_iter(a.iter().filter(|it| it.topic == "t/2").map(Message::text)),
        numbers(0..5000)
    );
}

#[test]
fn large_events_wills_and_bad_packets_are_as_on_one_thread() {
    let broker = Broker::start("threaded", &["--mqtt.max-packet-size=4MiB"]);
    let mut reader = broker.subscriber(V5, "reader", "#", 1);
    let large = event("large", "x".repeat(3 << 20))
        .with(|it| it.user_properties.push(("a".into(), "b".into())));
    publish(&broker, [large.clone()]);
    assert_eq!(reader.take(), large);

    let mut rude =
        broker.connect_with(&Connect::new(V5, "rude").will(Message::new("will", "gone")));
    rude.send_bytes(b"\x30\x05\0\x01t\0x\x30\x05\0\x01#\0y\x30\x05\0\x01t\0z");
    rude.expect_closed(0x90);
    assert_eq!(reader.take_texts(2), ["x", "gone"]);
}

#[test]
fn http_is_served_and_stopping_delivers_what_is_owed() {
    let mut broker = Broker::start("threaded", &[]);
    let (http, mut reader) = (HttpClient::of(&broker), broker.subscriber(V311, "reader", "t", 0));
    let mut stream = http.subscribe(&[("topic", "t")]);
    http.publish("t", "1");
    assert_eq!((stream.take()["data"].as_u64(), reader.take().text()), (Some(1), "1".into()));

    drop(stream);
    publish(&broker, (0..50).map(|_| Message::new("t", vec![0; 100_000])));
    broker.process.terminate();
    assert_eq!(reader.take_texts(50).len(), 50);
    drop(reader);
    assert_eq!(broker.process.wait().status, Some(0));
}

#[test]
fn a_publish_is_served_though_its_client_has_closed_its_half() {
    let broker = Broker::start("threaded", &[]);
    let mut reader = broker.subscriber(V5, "reader", "t", 0);
    for _ in 0..20 {
        let mut socket = TcpStream::connect(broker.listener_of("http", 0)).unwrap();
        let request = "POST /v1/events/t HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\nx";
        socket.write_all(request.as_bytes()).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        assert!(io::read_to_string(socket).unwrap().starts_with("HTTP/1.1 20"));
        assert_eq!(reader.take().text(), "x");
    }
}

#[test]
fn sighup_does_not_end_a_broker_with_workers() {
    let broker = Broker::start("threaded", &[]);
    let mut client = broker.connect(V5, "c");
    broker.reload();
    client.ping();
}
