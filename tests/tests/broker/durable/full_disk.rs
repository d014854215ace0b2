//! A disk that is really full, by a limit on the size of the broker's files or on a small file system.

use std::fs;
use std::io::ErrorKind;
use std::process::Command;
use std::time::Instant;

use brokersmith_tests::{Broker, Message, PATIENCE, Packet, RawClient, Version::*, code, products};

use super::{Store, publish, resume, stop, subscribe_and_leave};

fn start_with_little_room(store: &Store) -> Broker {
    // Shells count this limit in blocks of 512 or 1024 bytes.
    let script = r#"trap '' XFSZ; ulimit -f 8192; exec "$@""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).arg(products::binary("durable"));
    Broker::spawn(shell.args([Broker::ANY_PORT, &store.flag()]))
}

fn numbered(number: usize) -> Message {
    Message::new("a", format!("{number:<10000}")).qos(1)
}

/// Fills the disk with a queue for `client`, and says how many messages were acknowledged.
fn fill(broker: &Broker) -> usize {
    subscribe_and_leave(broker, "client", "a", 1);
    let mut publisher = broker.connect(V5, "publisher");
    let mut answers = (0..1000).map(|number| (number, publisher.try_publish(numbered(number))));
    let (count, refusal) = answers.find(|(_, ack)| ack.code() != code::SUCCESS).expect("it fills");
    assert_eq!(refusal.code(), code::QUOTA_EXCEEDED);
    assert!(count > 0 && refusal.reason.contains("the disk is full"), "{count}: {refusal:?}");
    broker.log().wait_for(&["the disk is full"]);
    count
}

#[track_caller]
fn drain(broker: &Broker, count: usize) -> RawClient {
    let mut client = resume(broker, "client");
    for number in 0..count {
        assert_eq!(client.take().payload, numbered(number).payload);
    }
    client.expect_silence();
    client
}

#[track_caller]
fn publish_when_there_is_room(broker: &Broker, message: &Message) {
    let (start, mut publisher) = (Instant::now(), broker.connect(V5, "publisher"));
    while publisher.try_publish(message.clone()).code() == code::QUOTA_EXCEEDED {
        assert!(start.elapsed() < PATIENCE, "publishes are still refused");
    }
}

#[test]
fn only_what_needs_the_store_is_refused() {
    let store = Store::new();
    let broker = start_with_little_room(&store);
    let count = fill(&broker);

    let mut old = broker.connect(V311, "old");
    old.send(Packet::Publish(numbered(count).id(1)));
    old.expect_closed(code::QUOTA_EXCEEDED);
    let mut passing = broker.subscriber(V5, "passing", "b", 1);
    publish(&broker, Message::new("b", "in memory").qos(1));
    assert_eq!(passing.take().text(), "in memory");
}

#[test]
fn draining_makes_room() {
    let store = Store::new();
    let broker = start_with_little_room(&store);
    let count = fill(&broker);
    let mut client = drain(&broker, count);
    publish_when_there_is_room(&broker, &numbered(count));
    assert_eq!(client.take(), numbered(count));
}

#[test]
fn a_broker_starts_on_it_and_can_be_drained() {
    let store = Store::new();
    let count = fill(&start_with_little_room(&store));
    let broker = start_with_little_room(&store);
    let mut client = drain(&broker, count);
    publish_when_there_is_room(&broker, &numbered(count));
    assert_eq!(client.take(), numbered(count));
}

#[test]
fn a_restart_with_room_has_all_that_was_acknowledged_and_nothing_that_was_refused() {
    let store = Store::new();
    let broker = start_with_little_room(&store);
    let count = fill(&broker);
    stop(broker);

    let broker = store.start();
    publish(&broker, numbered(count));
    drain(&broker, count + 1);
}

/// Runs a broker on a file system of 8 MiB that only it sees.
fn start_on_a_small_file_system(store: &Store) -> Option<Broker> {
    let in_namespace = |script: &str| {
        let mut shell = Command::new("unshare");
        shell.args(["--map-root-user", "--mount", "sh", "-c"]);
        shell.arg(format!(r#"mount -t tmpfs -o size=8m small "$0" && {script}"#)).arg(&store.0);
        shell
    };
    fs::create_dir_all(&store.0).unwrap();
    if !in_namespace("true").status().is_ok_and(|status| status.success()) {
        println!("skipped: this user may not mount a file system in a namespace");
        return None;
    }
    let mut shell = in_namespace(r#"exec "$@""#);
    Some(Broker::spawn(
        shell.arg(products::binary("durable")).args([Broker::ANY_PORT, &store.flag()]),
    ))
}

#[test]
fn a_file_system_that_another_program_keeps_full_can_be_drained() {
    let store = Store::new();
    let Some(broker) = start_on_a_small_file_system(&store) else { return };
    subscribe_and_leave(&broker, "client", "a", 1);
    let mut publisher = broker.connect(V5, "publisher");
    (0..150).for_each(|number| publisher.publish(numbered(number)));

    // This is the folder as the broker sees it.
    let folder = format!("/proc/{}/root{}", broker.process.id(), store.0.display());
    let take_all_room = |name: &str| {
        let error = fs::write(format!("{folder}/{name}"), vec![1; 8 << 20]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    };
    take_all_room("other");
    let mut answers = (150..1000).map(|number| (number, publisher.try_publish(numbered(number))));
    let (count, refusal) = answers.find(|(_, ack)| ack.code() != code::SUCCESS).expect("it fills");
    assert!(refusal.reason.contains("the disk is full"), "{refusal:?}");
    take_all_room("yet another");

    let mut client = drain(&broker, count);
    publish_when_there_is_room(&broker, &numbered(count));
    assert_eq!(client.take(), numbered(count));
}
