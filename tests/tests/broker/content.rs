//! Subscriptions that filter on content, in `content-router` and `monitor`.

mod devices;
mod formats;

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{Broker, Connect, Message, RawClient, StockClient, Subscribe};
use brokersmith_tests::{code, in_both_versions};
use serde_json::json;

use crate::support::{ask, names, parse};

in_both_versions!(
    a_stock_client_gets_only_what_its_filter_matches,
    filters_apply_to_retained_messages_and_offline_queues,
    a_bad_expression_is_refused_with_its_place,
    a_shared_group_divides_only_what_matches,
    a_sequence_of_a_failure_and_no_recovery_is_fired_by_its_timer,
);

const CHEAP: &str = r#"{"price": 99.5, "company": "Telco"}"#;
const DEAR: &str = r#"{"price": 100, "company": "Telco"}"#;

fn router() -> Broker {
    Broker::start("content-router", &[])
}

fn filtered(topic: &str, expression: &str) -> Subscribe {
    Subscribe::to(topic, 1).property("where", expression)
}

/// Publishes each message, and gives the payloads of those that come back.
fn echoes(client: &mut RawClient, messages: impl IntoIterator<Item = Message>) -> Vec<Vec<u8>> {
    client.subscribe("end", 0);
    messages.into_iter().for_each(|message| client.publish(message));
    client.publish(Message::new("end", "end"));
    client.take_until("end").into_iter().map(|message| message.payload).collect()
}

fn a_stock_client_gets_only_what_its_filter_matches(version: Version) {
    let broker = router();
    let prefix = "$sub/where=price < 100\n\tAND company = 'Telco'";
    let client = StockClient::connect(broker.listener(0), version, "client");
    client.subscribe(&format!("{prefix}/quotes/#"), 1);
    for payload in [DEAR, "{\"price\": 1", "ON", r#"{"price": "low", "company": "Telco"}"#, CHEAP] {
        client.publish(Message::new("quotes/abc", payload).qos(1));
    }
    let message = client.take();
    assert_eq!((message.text(), message.topic), (CHEAP.to_owned(), format!("{prefix}/quotes/abc")));
}

#[test]
fn every_language_says_the_same() {
    let broker = router();
    let mut client = broker.connect(V5, "client");
    let xml = "<subscription><filter><LT><name> price </name><value> 100 </value></LT></filter></subscription>";
    let tree = r#"{"version": 1, "where": {"lt": [{"field": "price"}, 100]}}"#;
    for (dialect, expression) in [
        ("sql", "price < 100"),
        ("cesql", "price < 100"),
        ("etcl", "$price < 100"),
        ("xml", xml),
        ("tree", tree),
    ] {
        client.subscribe_with(filtered("t", expression).property("dialect", dialect));
        let priced = |price: &str| {
            let property = ("price".to_owned(), price.to_owned());
            Message::new("t", price).with(|all| all.user_properties = vec![property])
        };
        assert_eq!(echoes(&mut client, ["100", "99", "x"].map(priced)), [b"99"], "in {dialect}");
    }
}

#[test]
fn names_reach_payloads_properties_the_topic_and_the_publisher() {
    let broker = router();
    let mut client = broker.connect(V5, "me");
    let cbor = b"\xa1\x61a\xa1\x61b\x82\x01\x07";
    for (expression, payload) in [
        ("a.b[1] = 7", r#"{"a": {"b": [1, 7]}}"#.as_bytes()),
        ("a.b[1] = 7", cbor),
        (
            r#""odd name" = 18446744073709551615"#,
            "\u{feff}{\"odd\\u0020name\": 18446744073709551615}".as_bytes(),
        ),
        ("unit = 'K' AND $properties.unit = 'C'", br#"{"unit": "K"}"#),
        ("unit = 'C' AND $data.unit IS NULL", b"{}"),
        ("$data > 21", b"21.5"),
        ("$data = 'ON'", b"ON"),
        ("$topic[1] = 7 AND $topic LIKE 't/%' AND $publisher = 'me'", b""),
    ] {
        client.subscribe_with(filtered("t/#", expression));
        let unit = vec![("unit".to_owned(), "C".to_owned())];
        let message = Message::new("t/7", payload).with(|all| all.user_properties = unit);
        assert_eq!(
            echoes(&mut client, [Message::new("t/8", "0"), message]),
            [payload],
            "{expression}"
        );
    }
}

fn filters_apply_to_retained_messages_and_offline_queues(version: Version) {
    let broker = router();
    let mut publisher = broker.connect(V5, "publisher");
    publisher.publish(Message::new("q/dear", DEAR).qos(1).retained());
    publisher.publish(Message::new("q/cheap", CHEAP).qos(1).retained());
    let hello = Connect::new(version, "client").lasting();
    let mut client = broker.connect_with(&hello);
    client.subscribe("$sub/where=price < 100/q/+", 1);
    let replayed = client.take();
    assert!(replayed.retain && replayed.topic == "$sub/where=price < 100/q/cheap", "{replayed:?}");
    client.expect_silence();
    client.disconnect();

    [DEAR, CHEAP]
        .into_iter()
        .for_each(|quote| publisher.publish(Message::new("q/x", quote).qos(1)));
    assert_eq!(broker.connect_with(&hello).take().text(), CHEAP);
}

fn a_bad_expression_is_refused_with_its_place(version: Version) {
    let broker = router();
    let mut client = broker.connect(version, "client");
    let (deep, chain) =
        (format!("{}a", "(".repeat(20_000)), format!("a = 1{}", "*1".repeat(20_000)));
    for (expression, hint) in [
        ("price <", "column 8"),
        ("a = 1 AND\nb = 'x", "line 2, column 5"),
        ("sequence(a = 1, b = 2, within: 5s)", "`sequence`"),
        ("$1.a = 1", "sequence"),
        (&deep, "deep"),
        (&chain, "deep"),
    ] {
        let suback = client.try_subscribe(Subscribe::to(&format!("$sub/where={expression}/t"), 0));
        assert_eq!(
            suback.code(),
            version.pick(code::UNSPECIFIED_ERROR, code::IMPLEMENTATION_SPECIFIC)
        );
        let reply =
            ask(&mut client, "subscription.check", &json!({"topic": "t", "where": expression}));
        let message = reply["error"]["message"].as_str().unwrap_or_default();
        assert!(message.contains(hint), "{expression:.40}: {reply}");
        assert!(version != V5 || suback.reason == message, "{suback:?}");
    }
    let long = json!({"topic": "t", "where": format!("a = '{}'", "x".repeat(70_000))});
    assert!(ask(&mut client, "subscription.check", &long).to_string().contains("longer than"));
    assert_eq!(echoes(&mut client, [Message::new("t", CHEAP)]).len(), 0);
}

fn a_shared_group_divides_only_what_matches(version: Version) {
    let broker = router();
    let mut first = broker.subscriber(version, "first", "$share/g/$sub/where=price < 100/t", 0);
    let mut second = broker.connect(V5, "second");
    assert_eq!(
        second.try_subscribe(filtered("$share/g/t", "price < 5")).code(),
        code::IMPLEMENTATION_SPECIFIC
    );
    second.subscribe_with(filtered("$share/g/t", "price < 100"));

    let quotes = [CHEAP, DEAR, DEAR, CHEAP].map(|quote| Message::new("t", quote));
    assert_eq!(echoes(&mut second, quotes), [CHEAP.as_bytes()]);
    assert_eq!(first.take(), Message::new("$sub/where=price < 100/t", CHEAP));
    first.expect_silence();
}

#[test]
fn a_second_where_on_one_filter_replaces_the_first() {
    let broker = router();
    let mut client = broker.connect(V5, "client");
    let both = || [CHEAP, DEAR].map(|quote| Message::new("t", quote));
    client.subscribe_with(filtered("t", "price < 100"));
    client.subscribe_with(filtered("t", "price >= 100"));
    assert_eq!(echoes(&mut client, both()), [DEAR.as_bytes()]);
    client.subscribe("t", 0);
    assert_eq!(echoes(&mut client, both()).len(), 2);
}

#[test]
fn a_like_built_to_backtrack_holds_nobody_up() {
    let broker = router();
    let mut client = broker.connect(V5, "client");
    client.subscribe_with(filtered("t", &format!("$data LIKE '{}%b'", "%a_".repeat(5000))));
    client.subscribe_with(filtered("+", &vec!["$data LIKE '%b%'"; 100].join(" OR ")));
    assert_eq!(echoes(&mut client, [Message::new("t", "a".repeat(1 << 20))]).len(), 0);
    broker.log().wait_for(&["client", "would cost more than one client's may"]);
}

#[test]
fn filters_that_no_index_tells_apart_are_limited_for_each_client() {
    let broker = Broker::start("content-router", &["--content.scanned-per-client=4"]);
    let (mut greedy, mut other) = (broker.connect(V5, "greedy"), broker.connect(V5, "other"));
    let name = |number| format!("$sub/where=a * b = {number}/t");
    let refused = (0..100)
        .find(|n| greedy.try_subscribe(Subscribe::to(&name(*n), 0)).code() == code::QUOTA_EXCEEDED);
    let refused = refused.expect("one is refused");
    broker.log().wait_for(&["greedy", "content.scanned-per-client"]);
    greedy.subscribe("$sub/where=a * b = 1 AND id = 7/t", 0);
    other.subscribe(&name(1000), 0);
    greedy.unsubscribe(&[&name(refused - 1)]);
    greedy.subscribe(&name(refused), 0);
}

fn a_sequence_of_a_failure_and_no_recovery_is_fired_by_its_timer(version: Version) {
    let broker = Broker::start("monitor", &[]);
    let watch =
        "$sub/where=sequence(status = 'Fail', absent(status = 'OK'), within: 1s, by: device)";
    let mut client = broker.subscriber(version, "client", &format!("{watch}/pumps/#"), 0);
    let report = |device, status| json!({"device": device, "status": status});
    // In one write, so that no pause of this thread can come between a failure and its recovery.
    let reports = [report(1, "Fail"), report(2, "Fail"), report(1, "OK")];
    let packets = reports
        .map(|it| brokersmith_tests::Packet::Publish(Message::new("pumps/a", it.to_string())));
    client.send_bytes(&packets.map(|packet| packet.encode(version)).concat());
    let result = client.take();
    assert_eq!(result.topic, format!("{watch}/pumps/a"));
    let event = json!({"topic": "pumps/a", "properties": {}, "data": report(2, "Fail")});
    assert_eq!(parse(&result.text()), json!({"events": [event]}));
}

#[test]
fn monitor_has_two_cores_and_describes_its_operators() {
    let broker = Broker::start("monitor", &[]);
    let mut client = broker.subscriber(V5, "client", "t", 0);
    client.subscribe_with(filtered("+", "price < 100"));
    let both = [CHEAP, DEAR].map(|quote| Message::new("t", quote));
    assert_eq!(echoes(&mut client, both), [CHEAP.as_bytes(), DEAR.as_bytes()], "one copy of each");

    let description = ask(&mut client, "describe", &json!({}));
    assert_eq!(names(&description["operators"]), ["sequence", "silence", "window"]);
    let refusal = client.try_subscribe(filtered("t", "a = 1").property("dialect", "cesql"));
    assert!(refusal.reason.contains("add the feature `cesql`"), "{refusal:?}");
}

#[test]
fn an_xml_subscription_may_name_its_policy() {
    let broker = router();
    let mut client = broker.connect(V5, "client");
    let filter = "<filter><EQ><name> company </name><value> Telco </value></EQ></filter>";
    let mut post = |policy: &str| {
        let xml = format!(
            "<subscription>{filter}</subscription><notification><{policy}/></notification>"
        );
        client.try_subscribe(filtered("t", &xml).property("dialect", "xml"))
    };
    assert!(post("pull").reason.contains("no notification policy `pull`"));
    assert_eq!(post("push").code(), 1);
}

#[test]
fn the_schema_of_the_tree_is_a_command() {
    let schema = ask(&mut router().connect(V5, "client"), "tree.schema", &json!({}));
    assert_eq!(schema["allOf"][0]["properties"]["version"], json!({"const": 1}), "{schema}");
    assert!(!schema.to_string().contains("sequence"), "this product has no operators");
}

#[test]
fn a_replacement_that_is_refused_leaves_the_subscription_as_it_was() {
    let broker = Broker::start("content-router", &["--content.scanned-per-client=0"]);
    let mut client = broker.connect(V5, "client");
    (0..16).for_each(|n| client.subscribe(&format!("$sub/where=a * b = {n}/t"), 0));
    client.subscribe_with(filtered("t", "price < 100"));
    assert_eq!(client.try_subscribe(filtered("t", "a * b > 0")).code(), code::QUOTA_EXCEEDED);
    assert_eq!(echoes(&mut client, [Message::new("t", CHEAP)]), [CHEAP.as_bytes()]);
}

#[test]
fn the_work_of_all_a_clients_filters_on_one_event_is_bounded() {
    let broker = router();
    let (mut greedy, mut modest) = (broker.connect(V5, "greedy"), broker.connect(V5, "modest"));
    (0..100).for_each(|n| greedy.subscribe(&format!("$sub/where=$data LIKE '%25b{n}%25'/t"), 0));
    modest.subscribe_with(filtered("t", "$data LIKE '%aa%'"));
    assert_eq!(echoes(&mut modest, [Message::new("t", "a".repeat(1 << 20))]).len(), 1);
    broker.log().wait_for(&["greedy", "would cost more than one client's may"]);

    let many = (0..30).fold(filtered("f", &format!("a = '{}'", "x".repeat(50_000))), |all, n| {
        all.and(&n.to_string(), 0)
    });
    assert_eq!(greedy.try_subscribe(many).codes.last(), Some(&code::QUOTA_EXCEEDED));
}

#[test]
fn a_client_whose_operator_cannot_keep_up_is_disconnected() {
    let broker = Broker::start("monitor", &[]);
    let _deaf = broker.subscriber(
        V5,
        "deaf",
        "$sub/where=window(TRUE, size: 100s, slide: 1ms, by: $data)/t",
        0,
    );
    let mut publisher = broker.connect(V5, "publisher");
    for key in 0..2000 {
        publisher.publish(Message::new("t", key.to_string()));
        if key % 400 == 399 {
            publisher.ping();
        }
    }
    broker.log().wait_for(&["deaf", "are throttled for 10 s"]);
}
