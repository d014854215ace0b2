//! `$SYS` topics and the command `metrics.read`.

use brokersmith_tests::{Message, Subscribe};
use serde_json::json;

use super::{Site, login, user, verdict};
use crate::support::ask;

#[test]
fn the_counts_are_those_of_what_happened() {
    let site = Site::new();
    let broker =
        site.start("gateway", &["--qos.queue-length=3", "--sessions.overflow=drop-oldest"]);
    let mut away = broker.connect_with(&login("bob").lasting());
    away.subscribe("plant/public/#", 1);
    away.disconnect();
    assert_ne!(verdict(&broker, &login("nobody")), 0);
    let mut alice = user(&broker, "alice");
    alice.subscribe("$sub/notify=pull(mailbox: 'hers')/plant/#", 1);
    (0..5).for_each(|_| alice.publish(Message::new("plant/public/a", "1234").qos(1)));
    alice.try_publish(Message::new("plant/safe/code", "").qos(1));
    assert_eq!(ask(&mut alice, "metrics.read", &json!({}))["error"]["code"], "not-authorized");

    let metrics = ask(&mut user(&broker, "root"), "metrics.read", &json!({}));
    for (name, expected) in [
        ("clients_connected", json!(2)),
        ("sessions_away", json!(1)),
        ("connects_total", json!(3)),
        ("refused_connects_total", json!(1)),
        ("disconnects_total", json!({"client": 1})),
        ("received_events_total", json!(6)),
        ("received_bytes_total", json!(20)),
        ("refused_requests_total", json!(2)),
        ("queued_events", json!(3)),
        ("longest_queue_events", json!(3)),
        ("dropped_events_total", json!({"its queue is full": 2})),
        ("mailboxes", json!(1)),
        ("mailbox_events", json!(5)),
    ] {
        assert_eq!(metrics[name], expected, "{name} in {metrics}");
    }
}

#[test]
fn evictions_are_counted() {
    let site = Site::new();
    let broker = site.start("gateway", &["--content.operator-memory=1KiB"]);
    let mut root = user(&broker, "root");
    let pairs = "sequence(TRUE, FALSE, within: 1h, by: $topic)";
    root.subscribe_with(Subscribe::to("plant/#", 0).property("where", pairs));
    (0..50).for_each(|key| root.publish(Message::new(format!("plant/{key}"), "{}")));
    let evictions = ask(&mut root, "metrics.read", &json!({}))["evictions_total"].as_u64();
    assert!((Some(40)..Some(50)).contains(&evictions), "{evictions:?}");
}

#[test]
fn a_sys_topic_comes_at_once_and_again_when_it_changes_to_those_who_may_read_it() {
    let site = Site::new();
    let broker = site.start("gateway", &["--metrics.interval=20ms"]);
    let mut root = user(&broker, "root");
    root.subscribe("$SYS/broker/clients/connected", 0);
    let first = root.take();
    assert_eq!((&*first.text(), first.retain), ("1", true));
    let mut alice = user(&broker, "alice");
    alice.subscribe("$SYS/#", 0);
    while root.take().text() != "2" {}
    alice.expect_silence();

    root.subscribe("$SYS/broker/load/connections/1min", 0);
    let load = std::iter::repeat_with(|| root.take()).find(|it| it.topic.ends_with("1min"));
    assert!(load.unwrap().text().parse::<f64>().unwrap() > 0.0);
}
