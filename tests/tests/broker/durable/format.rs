//! The stored format is a promise: every later release must open what an earlier one wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use brokersmith_tests::{Ack, Broker, Connect, Message, Packet, Process, RawClient, Subscribe};
use brokersmith_tests::{Version::*, products};
use serde_json::json;

use super::{Store, publish, resume, stop};
use crate::support::ask;

pub(super) const SESSIONS: &str = "store-v1.tar.gz";
const MAILBOXES: &str = "store-v1-mailboxes.tar.gz";

fn archive(name: &str) -> PathBuf {
    products::workspace().join("tests/fixtures").join(name)
}

#[track_caller]
fn tar(store: &Store, archive: &Path, options: &str, files: &[&str]) {
    let mut tar = Command::new("tar");
    let outcome = Process::run(tar.current_dir(&store.0).arg(options).arg(archive).args(files));
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
}

/// For a fixture of an earlier format, `BROKERSMITH_TEST_BINARIES` names the brokers of its release.
pub(super) fn pack(store: &Store, name: &str) {
    let files = store.files();
    let kept = files.keys().map(String::as_str).filter(|name| *name != "reserve");
    tar(store, &products::new_fixture(name), "-czf", &Vec::from_iter(kept));
}

pub(super) fn unpack(name: &str) -> Store {
    let store = Store::new();
    fs::create_dir_all(&store.0).unwrap();
    tar(&store, &archive(name), "-xzf", &[]);
    store
}

/// An event with every property that does not make it expire.
fn elaborate() -> Message {
    Message::new("news/all", *b"\x00\xFF").qos(1).retained().with(|p| {
        p.content_type = Some("application/octet-stream".into());
        p.response_topic = Some("replies".into());
        p.correlation_data = Some("42".into());
        p.user_properties = vec![("unit".into(), "K".into())];
    })
}

/// A QoS 2 event that its publisher has not released.
fn unreleased() -> Message {
    Message::new("exact", "unreleased").qos(2).id(9)
}

#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_store_of_version_1() {
    let store = Store::new();
    let broker = store.start();
    let for_ever = |id| -> RawClient {
        let connect = Connect::new(V5, id).lasting();
        broker.connect_with(&connect.with(|p| p.session_expiry_interval = Some(u32::MAX)))
    };
    let options = Subscribe::to("news/#", 1).no_local().retain_as_published().identifier(7);
    for (id, subscribe) in [("reader", options), ("worker", Subscribe::to("$share/g/news/+", 1))] {
        let mut client = for_ever(id);
        client.subscribe_with(subscribe);
        client.disconnect();
    }
    publish(&broker, elaborate());
    publish(&broker, Message::new("news/for/one", "alone").qos(1));

    let mut exact = for_ever("exact");
    exact.subscribe("exact", 2);
    publish(&broker, Message::new("exact", "received").qos(2));
    let id = exact.message().id;
    exact.send(Packet::PubRec(Ack::ok(id)));
    assert_eq!(exact.receive(), Packet::PubRel(Ack::ok(1)));
    let mut publisher = for_ever("publisher");
    publisher.send(Packet::Publish(unreleased()));
    assert_eq!(publisher.receive(), Packet::PubRec(Ack::ok(9)));
    assert_eq!(exact.message(), unreleased().id(2));
    stop(broker);
    pack(&store, SESSIONS);
}

#[test]
fn a_store_of_version_1_opens_whole() {
    expect_sessions(&unpack(SESSIONS).start());
}

/// Expects what [`make_the_store_of_version_1`] has left.
pub(super) fn expect_sessions(broker: &Broker) {
    let identified = |message: Message| message.with(|p| p.subscription_identifiers = vec![7]);
    let take = |client: &mut RawClient| Message { dup: false, ..client.take() };

    assert_eq!(broker.subscriber(V5, "late", "#", 1).take(), elaborate());
    let (mut reader, mut worker) = (resume(broker, "reader"), resume(broker, "worker"));
    assert_eq!(take(&mut reader), identified(elaborate()));
    assert_eq!(take(&mut reader), identified(Message::new("news/for/one", "alone").qos(1)));
    assert_eq!(take(&mut worker), Message { retain: false, ..elaborate() });

    reader.publish(Message::new("news/own", "").qos(1));
    publish(broker, elaborate());
    assert_eq!(reader.take(), identified(elaborate()));
    assert_eq!([worker.take().topic, worker.take().topic], ["news/own", "news/all"]);

    let mut publisher = resume(broker, "publisher");
    publisher.send(Packet::Publish(unreleased().duplicate()));
    assert_eq!(publisher.receive(), Packet::PubRec(Ack::ok(9)));
    publish(broker, Message::new("exact", "last").qos(1));
    let mut exact = resume(broker, "exact");
    assert_eq!(exact.receive(), Packet::PubRel(Ack::ok(1)));
    exact.send(Packet::PubComp(Ack::ok(1)));
    assert_eq!(exact.message(), unreleased().id(2).duplicate());
    assert_eq!(exact.message().text(), "last");
}

fn start_with_mailboxes(store: &Store) -> Broker {
    Broker::start("notification-service", &[&store.flag(), "--pull.expiry=36500d"])
}

fn alarm(level: u8) -> Message {
    Message::new("alarms", json!({ "level": level }).to_string()).qos(1)
}

#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_mailboxes_of_version_1() {
    let store = Store::new();
    let broker = start_with_mailboxes(&store);
    let subscribe = Subscribe::to("alarms", 1).property("where", "$level > 2");
    let subscribe = subscribe.property("notify", "pull(mailbox: 'alice')");
    broker.connect(V5, "alice").subscribe_with(subscribe);
    publish(&broker, alarm(3));
    stop(broker);
    pack(&store, MAILBOXES);
}

#[test]
fn mailboxes_of_version_1_open_whole_even_after_a_product_without_them() {
    let store = unpack(MAILBOXES);
    stop(store.start());
    let broker = start_with_mailboxes(&store);
    publish(&broker, alarm(2));
    publish(&broker, alarm(4));
    let mut client = broker.connect(V5, "alice");
    let reply = ask(&mut client, "mailbox.poll", &json!({ "mailbox": "alice" }));
    let events = reply["events"].as_array().expect("events");
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["data"]["level"])), [3, 4]);
}
