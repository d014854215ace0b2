//! The rules of `tests/products/rules.toml`, compiled into a broker that has no language.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Message, RawClient, Subscribe};
use serde_json::json;

use crate::support::{assert_names, parse};

/// A broker, a publisher, and a subscriber to `filter`.
fn start(filter: &str) -> (Broker, RawClient, RawClient) {
    let broker = Broker::start("rules", &[]);
    let (device, watcher) = (broker.connect(V5, "device"), broker.subscriber(V5, "w", filter, 2));
    (broker, device, watcher)
}

fn with_property(message: Message, name: &str, value: &str) -> Message {
    message.with(|it| it.user_properties.push((name.to_owned(), value.to_owned())))
}

#[test]
fn what_matches_is_published_again_unaltered_at_its_own_qos() {
    let (broker, mut device, mut watcher) = start("alerts/#");
    device.publish(Message::new("boilers/1", r#"{"temp": 90}"#));
    device.publish(Message::new("boilers/1", "not JSON"));
    device.publish(Message::new("kettles/1", r#"{"temp": 99}"#));
    for qos in 0..=2 {
        let sent = Message::new("boilers/7", r#"{ "temp":  91.50 }"#).qos(qos).retained();
        let sent = with_property(sent, "site", "north");
        device.publish(sent.clone());
        let got = watcher.take();
        assert_eq!((&*got.topic, got.qos), ("alerts/7", qos));
        assert_eq!((got.payload, got.properties), (sent.payload, sent.properties));
    }
    broker.subscriber(V5, "late", "alerts/#", 0).expect_silence();
}

#[test]
fn a_rule_reads_flawed_json_and_reports_what_it_cannot_read() {
    let (broker, mut device, mut watcher) = start("alerts/#");
    let flawed = "{\"temp\":\"95.5\",\"h\":nan}\0";
    device.publish(Message::new("boilers/1", r#"{"temp": 95"#));
    device.publish(Message::new("boilers/2", flawed));
    assert_eq!(watcher.take(), Message::new("alerts/2", flawed));
    broker.log().wait_for(&["device", "cannot read", "`boilers/1`", "cut short"]);

    watcher.subscribe("worse/#", 0);
    for temp in [1, 2] {
        device.publish(Message::new("pumps", format!("{{status:Fail,device:p7,temp:{temp},}}")));
    }
    assert_eq!(watcher.take().topic, "worse/p7");
}

#[test]
fn a_rule_feeds_another_that_sets_qos_and_retains() {
    let (broker, mut device, mut watcher) = start("last/#");
    device.publish(Message::new("boilers/7", r#"{"temp": 121}"#));
    let got = watcher.take();
    assert_eq!((&*got.topic, got.qos), ("last/alerts/7", 1));
    assert!(broker.subscriber(V5, "late", "last/#", 0).take().retain);
}

#[test]
fn a_value_fills_part_of_one_level() {
    let (_broker, mut device, mut watcher) = start("by/#");
    let order = json!({ "customer": "a/+#%\0é", "lines": [{ "count": 2.5 }] });
    device.publish(Message::new("orders", order.to_string()));
    assert_eq!(watcher.take().topic, "by/a%2F%2B%23%25%00é/{2.5}");
    let order = Message::new("orders", r#"{"lines": [{"count": true}]}"#);
    device.publish(with_property(order, "customer", "x/y"));
    assert_eq!(watcher.take().topic, "by/x%2Fy/{true}");
}

#[test]
fn missing_values_are_counted_without_flooding_the_log() {
    let (mut broker, mut device, mut watcher) = start("by/#");
    for _ in 0..1000 {
        device.publish(Message::new("orders", "{}"));
    }
    device.ping();
    watcher.expect_silence();
    broker.process.terminate();
    let log = broker.process.wait().stderr;
    let lines: Vec<_> = log.lines().filter_map(|line| line.split("rule 3: ").nth(1)).collect();
    let count = |line: &&str| line.split(' ').next().unwrap().parse().unwrap_or(1);
    assert!(lines.len() < 20 && lines.iter().map(count).sum::<u32>() == 1000, "{log}");
}

#[test]
fn an_operators_result_fills_the_topic() {
    let (_broker, mut device, mut watcher) = start("worse/#");
    for event in [
        json!({ "device": "p1", "status": "Fail", "temp": 50 }),
        json!({ "device": "p2", "temp": 70 }),
        json!({ "device": "p1", "temp": 60 }),
    ] {
        device.publish(Message::new("pumps", event.to_string()));
    }
    let got = watcher.take();
    assert_eq!(got.topic, "worse/p1");
    assert_eq!(parse(&got.text())["events"][1]["data"]["temp"], 60);

    watcher.subscribe("totals/#", 0);
    for watts in [1, 2, 7, 8] {
        device.publish(Message::new("meters", json!({ "meter": "m", "watts": watts }).to_string()));
    }
    assert_eq!(watcher.take().topic, "totals/m/15");
}

#[test]
fn a_timer_fires_a_rule_on_an_idle_stream() {
    let (_broker, mut device, mut watcher) = start("quiet/#");
    device.publish(Message::new("beats/d1", ""));
    assert_eq!(watcher.take().topic, "quiet/d1");
}

#[test]
fn each_kind_of_node_keeps_its_meaning() {
    let (_broker, mut device, mut watcher) = start("passed/#");
    let good = json!({ "name": "a%\\xyz", "kind": "\"); */ panic!(\"", "n": 3, "id": 9007199254740993_u64 });
    for (field, value) in [
        ("name", json!("ab\\xyz")),
        ("name", json!("a%\\")),
        ("kind", json!("c")),
        ("gone", json!(1)),
        ("n", json!(2)),
        ("n", json!(-5)),
        ("id", json!(9007199254740992_u64)),
        ("n", json!(3)),
    ] {
        let mut event = good.clone();
        event[field] = value;
        device.publish(with_property(Message::new("nodes", event.to_string()), "unit", "K"));
    }
    let got = watcher.take();
    assert_eq!((&*got.topic, parse(&got.text())), ("passed/\"\\", good));
}

#[test]
fn a_subscription_still_needs_a_language() {
    let (broker, mut device, _) = start("none");
    assert_eq!(device.try_subscribe(Subscribe::to("$sub/where=a > 1/t", 0)).code(), 0x83);
    assert_names(&broker.log().wait_for(&["refused"]), "sql");
}

#[test]
fn select_makes_a_new_object() {
    let (_broker, mut device, mut watcher) = start("celsius");
    device.publish(Message::new("probes/a", r#"{"f": 100, "tags": ["x", {"y": 1}], "more": 1}"#));
    let expected =
        json!({ "device": "A", "celsius": 37.8, "tags": ["x", { "y": 1 }], "\"); //": null });
    assert_eq!(parse(&watcher.take().text()), expected);
}

#[test]
fn payload_makes_text_and_an_empty_one_clears_what_is_retained() {
    let (broker, mut device, mut watcher) = start("lamp");
    for open in [true, true, false] {
        device.publish(Message::new("doors", json!({ "open": open }).to_string()));
    }
    device.publish(Message::new("reset", "now"));
    assert_eq!(watcher.take_texts(3), ["{ON} true", "{ON} false", ""]);
    broker.subscriber(V5, "late", "lamp", 0).expect_silence();
}
