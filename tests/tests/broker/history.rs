//! The feature `history` in `gateway`: on a disk, over HTTP, and behind an ACL.

use std::fs;
use std::path::{Path, PathBuf};

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message, Subscribe};
use serde_json::json;

/// The folder of a gateway that keeps `t/#`.
pub struct Site(PathBuf);

impl Site {
    pub fn new() -> Self {
        let test = std::thread::current().name().expect("tests have names").replace("::", "-");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    pub fn start(&self, flags: &[&str]) -> Broker {
        let store = format!("--disk.path={}", self.0.join("data").display());
        Broker::start("gateway", &[&[&store, "--history.topics=t/#"], flags].concat())
    }
}

pub fn publish(broker: &Broker, topic: &str, numbers: std::ops::Range<u32>) {
    let mut publisher = broker.connect(V5, "publisher");
    numbers.for_each(|number| publisher.publish(Message::new(topic, number.to_string()).qos(1)));
}

#[test]
fn the_history_and_a_sessions_position_outlast_a_crash() {
    let site = Site::new();
    let broker = site.start(&[]);
    publish(&broker, "t/n", 0..2);
    let lasting = |qos: u8| Connect::new(V5, &format!("qos-{qos}")).lasting();
    for qos in [0, 1] {
        let mut client = broker.connect_with(&lasting(qos));
        client.subscribe_with(Subscribe::to("t/#", qos).property("since", "1h"));
        assert_eq!(client.take_texts(2), ["0", "1"]);
        client.disconnect();
    }
    publish(&broker, "t/n", 2..4);
    drop(broker);

    let broker = site.start(&[]);
    publish(&broker, "t/n", 4..5);
    for qos in [0, 1] {
        let mut client = broker.connect_with(&lasting(qos));
        assert_eq!(client.take_texts(3), ["2", "3", "4"]);
        client.expect_silence();
    }
    let mut old = broker.subscriber(V311, "old", "$sub/since=1h&where=$data > 0/t/#", 1);
    assert_eq!(old.take_texts(4), ["1", "2", "3", "4"]);
}

#[test]
fn a_stream_resumes_after_its_last_id() {
    let broker = Site::new().start(&[]);
    let http = HttpClient::of(&broker);
    publish(&broker, "t/n", 0..3);
    for query in [&[("topic", "t/#"), ("since", "1h")][..], &[("topic", "$sub/since=1h/t/#")]] {
        let mut stream = http.subscribe(query);
        let warning = stream.next_event();
        assert_eq!(warning.kind.as_deref(), Some("warning"));
        assert!(warning.data["message"].as_str().unwrap().contains("before the oldest"));
        let first = stream.next_event();
        assert_eq!(first.data["data"], 0);

        let mut stream = http.with("last-event-id", &first.id.unwrap()).subscribe(query);
        assert_eq!([&stream.take()["data"], &stream.take()["data"]], [1, 2]);
    }
    let two = http.try_subscribe(&[("topic", "t/a"), ("topic", "t/b"), ("since", "1h")]);
    two.err().unwrap().expect_problem(400, "one `topic`");
}

#[test]
fn the_past_is_read_with_todays_rights() {
    let site = Site::new();
    let broker = site.start(&[]);
    publish(&broker, "t/secret", 0..1);
    publish(&broker, "t/open", 1..2);
    drop(broker);

    let acl = site.0.join("acl");
    fs::write(&acl, "topic read t/open\ntopic write $cmd/history.read\n").unwrap();
    let broker = site.start(&[&format!("--acl.file={}", acl.display()), "--allow-anonymous"]);
    let mut client = broker.subscriber(V5, "reader", "$sub/since=1h/t/#", 1);
    assert_eq!(client.take_texts(1), ["1"]);
    let reply = HttpClient::of(&broker).command("history.read", &json!({"topic": "t/#"})).json();
    assert_eq!(reply["events"].as_array().map(Vec::len), Some(1), "{reply}");
    assert_eq!(reply["events"][0]["topic"], "t/open");
}

#[test]
fn a_product_without_the_feature_names_it() {
    let broker = Broker::start("minimal", &[]);
    let ack = broker.connect(V5, "c").try_subscribe(Subscribe::to("$sub/since=1h/t", 0));
    assert!(ack.reason.contains("add the feature `history`"), "{}", ack.reason);
}
