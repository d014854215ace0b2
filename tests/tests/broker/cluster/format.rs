//! What an earlier release has stored in JetStream. One fixture has each message's subject and bytes,
//! and the other the requests with which that release made its streams and a shared group.

use std::fs;
use std::path::PathBuf;

use brokersmith_tests::Version::V5;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Connect, products};
use serde_json::{Value, json};

use super::retention::{SMALL_LOG, flood};
use crate::support::{ask, event, heard, publish};

/// Whenever the test runs, the mailbox has not been idle for too long.
const FOR_EVER: &str = "--pull.expiry=876000h";

fn fixture() -> PathBuf {
    products::workspace().join("tests/fixtures/jetstream-v1.json")
}

fn device() -> Connect {
    Connect::new(V5, "device").lasting().with(|it| it.session_expiry_interval = Some(u32::MAX))
}

#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_streams_of_version_1() {
    let nats = Server::start(&[]).unwrap();
    let mut spy = nats.connect();
    ["log", "journal", "shelf"]
        .iter()
        .for_each(|it| spy.subscribe(&format!("$BROKERSMITH.{it}.>")));
    let mut broker = nats.front("cluster", &[FOR_EVER]);
    let mut client = broker.connect_with(&device());
    client.subscribe("$sub/where=$data > 0/t/+", 1);
    client.subscribe("$sub/notify=pull(mailbox: 'alice')/m", 1);
    publish(&broker, [event("t/a.b", 1), event("m", 2), event("state", 3).retained()]);
    client.message();
    broker.process.terminate();
    client.hang_up();
    broker.process.wait();
    publish(&nats.front("cluster", &[FOR_EVER]), [event("t/c", 0), event("t/c", 4), event("m", 5)]);
    spy.publish("$BROKERSMITH.log.end", "");
    let all = std::iter::repeat_with(|| spy.take()).take_while(|it| !it.subject.ends_with(".end"));
    let all = Vec::from_iter(all.map(|it| json!([it.subject, it.bytes]).to_string()));
    let copy = products::new_fixture("jetstream-v1.json");
    fs::write(copy, format!("[\n{}\n]\n", all.join(",\n"))).unwrap();
}

#[test]
fn the_streams_of_version_1_open_whole() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut native = nats.connect();
    let requests = fs::read(fixture().with_file_name("jetstream-v1-requests.json")).unwrap();
    let requests: Vec<(String, Value)> = serde_json::from_slice(&requests).unwrap();
    for (subject, request) in &requests {
        assert_eq!(native.request(subject, request)["error"], Value::Null);
    }
    native.subscribe("stored");
    let all: Vec<(String, Vec<u8>)> =
        serde_json::from_slice(&fs::read(fixture()).unwrap()).unwrap();
    for (subject, bytes) in all {
        native.publish(&format!("{subject} stored"), bytes);
        assert!(native.take().text.contains("seq"));
    }

    let broker = nats.front("cluster", &[FOR_EVER, SMALL_LOG]);
    broker.log().wait_for(&["no longer drops its oldest events at 1073741824 bytes"]);
    flood(&mut broker.connect(V5, "source"), "unwanted");
    let log = nats.connect().stream("BROKERSMITH_LOG");
    assert_eq!([&log["config"]["max_age"], &log["config"]["max_bytes"]], [0, -1]);
    let group = requests[3].0.replace("DURABLE.CREATE", "INFO");
    assert_eq!(
        nats.connect().request(&group, &json!({}))["config"].get("inactive_threshold"),
        None
    );

    let mut member = broker.subscriber(V5, "member", "$share/g/t/+", 1);
    assert_eq!(member.take_texts(3), ["1", "0", "4"]);
    let mut client = broker.connect_with(&device());
    let expected = ["t/a.b 1", "t/c 4"].map(|it| format!("$sub/where=$data > 0/{it}"));
    assert_eq!(heard(&mut client), expected);
    client.subscribe("state", 1);
    assert_eq!(client.take(), event("state", 3).retained());
    let (poll, mut events) = (json!({"mailbox": "alice", "wait": "20s"}), Vec::new());
    while events.len() < 2 {
        events.clone_from(ask(&mut client, "mailbox.poll", &poll)["events"].as_array().unwrap());
    }
    assert_eq!(Vec::from_iter(events.iter().map(|it| &it["data"])), [2, 5]);
}
