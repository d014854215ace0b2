//! With the default settings, a queue drops nothing and stops for nothing.

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Ack, Broker, Connect, Message, Packet, RawClient, code};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{absent_subscriber, ask, event, flood, heard, mqtt, numbers, publish};

/// Publishes events of a kilobyte until one is refused, and gives how many were not, and why.
fn fill(publisher: &mut RawClient, topic: &str) -> (usize, String) {
    let mut answers = (0..).map(|n| publisher.try_publish(event(topic, format!("{n:1000}"))));
    let count = answers.position(|it| it.code() == code::QUOTA_EXCEEDED).unwrap();
    (count, answers.next().unwrap().reason)
}

#[test]
fn a_session_and_a_mailbox_keep_over_a_hundred_thousand_events() {
    const COUNT: usize = 101_000;
    let folder = TempDir::new().unwrap();
    let store = format!("--disk.path={}", folder.path().display());
    let broker = Broker::start("gateway", &[&store, "--rate-limit.client-requests=0"]);
    let absent = absent_subscriber(&broker, "absent", "t");
    let mut publisher = broker.subscriber(V5, "publisher", "$sub/notify=pull(mailbox: 'm')/t", 1);
    flood(&mut publisher, "t", 0..COUNT);

    assert_eq!(broker.connect_with(&absent).take_texts(3), numbers(0..3));
    let mailbox = ask(&mut publisher, "mailbox.list", &json!({}))["mailboxes"][0].take();
    assert_eq!((&mailbox["events"], &mailbox["lost"]), (&json!(COUNT), &json!(0)));
}

#[test]
fn a_queue_may_take_half_of_the_store_and_is_named_long_before() {
    let broker = Broker::start("mqtt", &["--memory.max-size=1MiB"]);
    let (absent, mut publisher) =
        (absent_subscriber(&broker, "absent", "t"), broker.connect(V5, "publisher"));
    let (count, reason) = fill(&mut publisher, "t");
    assert!((400..=512).contains(&count), "{count}");
    assert_eq!(reason, "a subscriber's queue is full");
    broker.log().wait_for(&[r#"client "absent": its queue is 10% full"#, "a clean start"]);

    // The other half is there for others.
    absent_subscriber(&broker, "other", "u");
    publisher.publish(event("u", 1).retained());
    let texts = broker.connect_with(&absent).take_texts(count);
    assert_eq!(Vec::from_iter(texts.iter().map(|it| it.trim())), numbers(0..count));
}

#[test]
fn so_may_a_mailbox() {
    let broker = Broker::start("web", &["--memory.max-size=1MiB"]);
    let mut client = broker.subscriber(V5, "client", "$sub/notify=pull(mailbox: 'm')/t", 1);
    let (count, reason) = fill(&mut client, "t");
    assert!((400..=512).contains(&count), "{count}");
    assert_eq!(reason, "a mailbox is full");
    broker.log().wait_for(&[r#"mailbox "m": it is 10% full"#, "`mailbox.delete`"]);
    let line = r#"broker_queue_fill_ratio{kind="mailbox",name="m",to_end_it="run the command `mailbox.delete`"} 1.00"#;
    let page = HttpClient::of(&broker).get("/metrics").body;
    assert!(page.contains(line) && page.contains("broker_fullest_queue_ratio 1.00"), "{page}");
}

#[test]
fn a_full_queue_takes_a_will_and_keeps_it_from_nobody() {
    let broker = Broker::start("mqtt", &["--qos.queue-length=2"]);
    let absent = absent_subscriber(&broker, "absent", "t");
    publish(&broker, [event("t", 0), event("t", 1)]);
    let mut watcher = broker.subscriber(V5, "watcher", "t", 1);
    broker.connect_with(&Connect::new(V5, "mortal").will(event("t", "gone"))).hang_up();
    assert_eq!(heard(&mut watcher), ["t gone"]);
    assert_eq!(broker.connect_with(&absent).take_texts(3), ["0", "1", "gone"]);
}

#[test]
fn a_delivery_that_is_never_acknowledged_stops_no_other() {
    const COUNT: usize = 132_000;
    let broker = mqtt();
    let absent = absent_subscriber(&broker, "forgetful", "t");
    flood(&mut broker.connect(V5, "publisher"), "t", 0..COUNT);

    let mut client = broker.connect_with(&absent);
    let overdue = client.message();
    for expected in numbers(1..COUNT) {
        let Message { id, payload, .. } = client.message();
        assert!(payload == expected.as_bytes() && id != overdue.id, "at {expected}");
        client.send(Packet::PubAck(Ack::ok(id)));
    }
    broker.log().wait_for(&["forgetful", "has not acknowledged", "packet id 1,"]);
    client.disconnect();
    let mut client = broker.connect_with(&absent);
    assert_eq!(client.message(), overdue.duplicate());
    client.expect_silence();
}
