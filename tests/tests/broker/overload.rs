//! Clients that do not keep up, or do not start, cost bounded memory and time, and are logged.

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{Broker, Connect, Message, Packet, code, in_both_versions};

use crate::support::{numbers, publish_numbers};

in_both_versions!(
    qos_0_for_a_subscriber_that_never_reads_is_dropped,
    a_qos_1_subscriber_that_never_reads_is_disconnected,
    a_subscriber_that_never_acknowledges_is_disconnected,
    a_slow_subscriber_slows_no_other_and_loses_nothing,
    a_client_that_never_finishes_connect_is_closed,
);

/// A flood is 128 MiB, far more than the operating system's buffers and [`assert_small`] allow.
const FLOOD: usize = 2048;

fn heavy(qos: u8) -> Message {
    Message::new("t", vec![b'x'; 64 * 1024]).qos(qos)
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "it reads /proc"))]
#[track_caller]
fn assert_small(broker: &Broker) {
    #[cfg(target_os = "linux")]
    assert!(broker.process.peak_memory() < 40 << 20, "{} bytes", broker.process.peak_memory());
    assert!(broker.log().lines().len() < 100, "the log repeats itself");
}

fn qos_0_for_a_subscriber_that_never_reads_is_dropped(version: Version) {
    let broker = Broker::start("mqtt", &["--mqtt.send-buffer=1MiB"]);
    let mut stalled = broker.subscriber(version, "stalled", "t", 0);
    let mut healthy = broker.subscriber(version, "healthy", "t", 0);
    let mut publisher = broker.connect(version, "publisher");
    let message = heavy(0);
    for _ in 0..FLOOD {
        publisher.send(Packet::Publish(message.clone()));
        assert_eq!(healthy.take(), message);
    }
    publisher.expect_silence();
    broker.log().wait_for(&["WARN", "stalled"]);
    assert_small(&broker);

    // Once it has caught up it is served again, and what it got were whole messages.
    stalled.ping();
    publisher.publish(Message::new("t", "caught up"));
    let kept = (0..FLOOD).map(|_| stalled.take()).position(|taken| {
        assert!(taken == message || taken.text() == "caught up", "{taken:?}");
        taken != message
    });
    assert!(matches!(kept, Some(1..)), "{kept:?}");
}

fn a_qos_1_subscriber_that_never_reads_is_disconnected(version: Version) {
    let flags = ["--mqtt.send-buffer=1MiB", "--qos.queue-size=8MiB", "--qos.hold-timeout=300ms"];
    let broker = Broker::start("mqtt", &flags);
    let mut watcher = broker.subscriber(version, "watcher", "status", 0);
    let connect = Connect::new(version, "stalled").will(Message::new("status", "gone"));
    let mut stalled = broker.connect_with(&connect);
    stalled.subscribe("t", 1);

    let mut publisher = broker.connect(version, "publisher");
    for _ in 0..FLOOD {
        publisher.publish(heavy(1));
    }
    assert_eq!(watcher.take().text(), "gone");
    broker.log().wait_for(&["WARN", "stalled"]);
    assert_small(&broker);
    stalled.skip_to_end();
}

#[test]
fn a_publisher_that_ignores_withheld_acknowledgements_cannot_grow_a_queue() {
    let flags = ["--mqtt.send-buffer=1MiB", "--qos.queue-size=8MiB", "--qos.hold-timeout=1s"];
    let broker = Broker::start("mqtt", &flags);
    let _stalled = broker.subscriber(V5, "stalled", "t", 1);
    let mut publisher = broker.connect(V5, "publisher");
    for id in 1..=FLOOD as u16 {
        publisher.send(Packet::Publish(heavy(1).id(id)));
    }
    for id in 1..=FLOOD as u16 {
        assert!(matches!(publisher.receive(), Packet::PubAck(ack) if ack.id == id), "not {id}");
    }
    broker.log().wait_for(&["WARN", "stalled"]);
    assert_small(&broker);
}

fn a_subscriber_that_never_acknowledges_is_disconnected(version: Version) {
    let flags = ["--qos.max-in-flight=1", "--qos.queue-length=40", "--qos.hold-timeout=300ms"];
    let broker = Broker::start("mqtt", &flags);
    let connect = Connect::new(version, "idle").lasting();
    let mut idle = broker.connect_with(&connect);
    idle.subscribe("t", 1);
    publish_numbers(&mut broker.connect(version, "publisher"), "t", 1, 0..20);
    assert_eq!(idle.message().text(), "0");
    idle.expect_closed(code::QUOTA_EXCEEDED);
    broker.log().wait_for(&["WARN", "idle"]);

    // Its session lasts, so nothing that was acknowledged to the publisher is lost.
    assert_eq!(broker.connect_with(&connect).take_texts(20), numbers(0..20));
}

fn a_slow_subscriber_slows_no_other_and_loses_nothing(version: Version) {
    let flags = ["--qos.max-in-flight=1", "--qos.queue-length=40", "--qos.hold-timeout=1h"];
    let broker = Broker::start("mqtt", &flags);
    let mut slow = broker.subscriber(version, "slow", "t", 1);
    let mut healthy = broker.subscriber(version, "healthy", "t", 1);
    let mut publisher = broker.connect(version, "publisher");
    for number in numbers(0..30) {
        publisher.publish(Message::new("t", &*number).qos(1));
        assert_eq!(healthy.take().text(), number);
    }
    broker.log().wait_for(&["WARN", "slow", "falling behind"]);
    assert_eq!(slow.take_texts(30), numbers(0..30));
}

fn a_client_that_never_finishes_connect_is_closed(version: Version) {
    let broker = Broker::start("mqtt", &["--mqtt.connect-timeout=2s"]);
    let mut prompt = broker.connect(version, "prompt");
    let (mut silent, mut halting) = (broker.open(version), broker.open(version));
    halting.send_bytes(&Connect::new(version, "halting").encode()[..9]);
    assert_eq!(silent.try_receive(), None);
    assert_eq!(halting.try_receive(), None);
    broker.log().wait_for(&["CONNECT"]);
    prompt.expect_silence();
}

#[test]
fn announcing_large_packets_reserves_no_memory() {
    let broker = Broker::start("mqtt", &[]);
    let _clients: Vec<_> = (0..50)
        .map(|n| {
            let mut client = broker.connect(V5, &format!("c{n}"));
            // The start of a PUBLISH of 14 MiB.
            client.send_bytes(&[0x30, 0x80, 0x80, 0x80, 0x07, 0, 1, b't']);
            client
        })
        .collect();
    broker.connect(V5, "last").expect_silence();
    assert_small(&broker);
}

fn with_32_descriptors(flags: &[&str]) -> Broker {
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -n 32 && exec "$@""#, "sh"]);
    limited.arg(brokersmith_tests::products::binary("mqtt"));
    Broker::spawn(limited.arg(Broker::ANY_PORT).args(flags))
}

#[test]
fn silent_connections_make_way_for_a_client_when_descriptors_run_out() {
    let broker = with_32_descriptors(&["--mqtt.connect-timeout=1h"]);
    let mut earlier = broker.subscriber(V5, "earlier", "t", 0);
    let _silent = Vec::from_iter((0..200).map(|_| broker.open(V5)));
    broker.connect(V5, "later").publish(Message::new("t", "in"));
    assert_eq!(earlier.take().text(), "in");
    broker.log().wait_for(&["had not sent CONNECT"]);
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_file_descriptors_is_logged_and_passes() {
    use std::time::Instant;

    let broker = with_32_descriptors(&[]);
    let mut watcher = broker.subscriber(V5, "watcher", "clock", 0);
    let clock = Connect::new(V5, "clock").lasting().will(Message::new("clock", "")).will_delay(1);
    let clock = broker.connect_with(&clock);
    let crowd = (0..64).map(|number| {
        let mut client = broker.open(V5);
        client.send_bytes(&Connect::new(V5, &format!("c{number}")).encode());
        client
    });
    let crowd = Vec::from_iter(crowd);
    broker.log().wait_for(&["accept"]);

    // Those who are connected are served meanwhile, and a broker that spins would use a whole core.
    let (start, cpu_before) = (Instant::now(), broker.process.cpu_time());
    clock.hang_up();
    watcher.take();
    let used = broker.process.cpu_time() - cpu_before;
    assert!(used < start.elapsed() / 5, "it used {used:?} in {:?}", start.elapsed());
    assert_small(&broker);

    drop(crowd);
    broker.connect(V5, "newcomer").publish(Message::new("clock", "recovered"));
    assert_eq!(watcher.take().text(), "recovered");
}
