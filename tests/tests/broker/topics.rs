//! Which filters match which topics (section 4.7).

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{Connect, Message, Packet, Subscribe, code, in_both_versions};

use crate::support::mqtt;

in_both_versions!(
    filters_match_live_messages_as_specified,
    filters_match_retained_messages_as_specified,
    topics_of_the_greatest_length_and_depth_are_routed,
    removing_a_filter_leaves_those_above_and_below_it,
);

#[rustfmt::skip]
const TOPICS: &[&str] = &[
    "a", "a/", "a/b", "a/b/", "a/b/c", "a//c", "a/$b", "ab", "A", "a b", "/", "/a", "//", "é/温",
    "$x", "$x/b",
];

/// Each filter, and all of [`TOPICS`] that it matches.
#[rustfmt::skip]
const MATCHES: &[(&str, &[&str])] = &[
    // Exact filters heed case, spaces and empty levels.
    ("a", &["a"]),
    ("a/", &["a/"]),
    ("/a", &["/a"]),
    ("a b", &["a b"]),
    ("a/c", &[]),
    // `#` takes in its parent level.
    ("a/#", &["a", "a/", "a/b", "a/b/", "a/b/c", "a//c", "a/$b"]),
    ("a/b/#", &["a/b", "a/b/", "a/b/c"]),
    ("a/b/c/#", &["a/b/c"]),
    ("a//#", &["a/", "a//c"]),
    ("/#", &["/", "/a", "//"]),
    ("a/+/#", &["a/", "a/b", "a/b/", "a/b/c", "a//c", "a/$b"]),
    // `+` takes exactly one level, which may be empty.
    ("+", &["a", "ab", "A", "a b"]),
    ("a/+", &["a/", "a/b", "a/$b"]),
    ("/+", &["/", "/a"]),
    ("+/", &["a/", "/"]),
    ("+/+", &["a/", "a/b", "a/$b", "/", "/a", "é/温"]),
    ("a/+/c", &["a/b/c", "a//c"]),
    ("+/+/+", &["a/b/", "a/b/c", "a//c", "//"]),
    ("é/+", &["é/温"]),
    // A leading wildcard does not match a leading `$` [MQTT-4.7.2-1].
    ("#", TOPICS.split_at(TOPICS.len() - 2).0),
    ("+/#", TOPICS.split_at(TOPICS.len() - 2).0),
    ("+/b", &["a/b"]),
    ("$x", &["$x"]),
    ("$x/+", &["$x/b"]),
    ("$x/#", &["$x", "$x/b"]),
];

fn filters_match_live_messages_as_specified(version: Version) {
    let broker = mqtt();
    let mut subscribers = Vec::new();
    for (index, (filter, _)) in MATCHES.iter().enumerate() {
        subscribers.push(broker.subscriber(version, &format!("s{index}"), filter, 0));
        subscribers[index].subscribe("$end", 0);
    }
    let mut publisher = broker.connect(version, "publisher");
    for topic in TOPICS.iter().chain(&["$end"]) {
        publisher.publish(Message::new(*topic, "x"));
    }
    for (subscriber, (filter, expected)) in subscribers.iter_mut().zip(MATCHES) {
        let topics: Vec<_> = subscriber.take_until("$end").into_iter().map(|m| m.topic).collect();
        assert_eq!(topics, *expected, "for {filter:?}");
    }
}

fn filters_match_retained_messages_as_specified(version: Version) {
    let broker = mqtt();
    let mut publisher = broker.connect(version, "publisher");
    for topic in TOPICS {
        publisher.publish(Message::new(*topic, "x").qos(1).retained());
    }
    for (index, (filter, expected)) in MATCHES.iter().enumerate() {
        let mut subscriber = broker.subscriber(version, &format!("s{index}"), filter, 0);
        let mut topics: Vec<_> = expected.iter().map(|_| subscriber.take().topic).collect();
        let mut expected = expected.to_vec();
        topics.sort_unstable();
        expected.sort_unstable();
        assert_eq!(topics, expected, "for {filter:?}");
        subscriber.expect_silence();
    }
}

/// A broker may limit the depth, but then it must refuse, and not overflow its stack.
fn topics_of_the_greatest_length_and_depth_are_routed(version: Version) {
    let broker = mqtt();
    let mut client = broker.connect(version, "client");
    let long = "x".repeat(65_535);
    client.subscribe(&long, 0);
    client.publish(Message::new(&long, "long"));
    assert!(client.take().topic == long);

    let deep = |level: &str| [level; 32_768].join("/");
    if client.try_subscribe(Subscribe::to(&deep("+"), 0)).code() == code::SUCCESS {
        client.publish(Message::new(deep("a"), "deep").retained());
        assert_eq!(client.take().text(), "deep");
        client.subscribe(&deep("+"), 0);
        assert_eq!(client.take().text(), "deep");
        client.publish(Message::new(deep("a"), "").retained());
    }
    client.disconnect();
    broker.connect(version, "next").expect_silence();
}

fn removing_a_filter_leaves_those_above_and_below_it(version: Version) {
    let broker = mqtt();
    let mut client = broker.connect(version, "client");
    client.subscribe_with(Subscribe::to("a/+", 0).and("a/+/c", 0).and("a/+/c/+", 0));
    client.unsubscribe(&["a/+/c"]);
    for topic in ["a/b", "a/b/c", "a/b/c/d"] {
        client.publish(Message::new(topic, topic));
    }
    assert_eq!(client.take_texts(2), ["a/b", "a/b/c/d"]);
}

#[test]
fn clients_may_not_publish_under_the_brokers_own_prefixes() {
    let broker = mqtt();
    let mut watcher = broker.connect(V5, "watcher");
    watcher.subscribe_with(Subscribe::to("$SYS/forged", 1).and("$reply/describe", 1));
    let mut publisher = broker.connect(V5, "publisher");
    for topic in ["$SYS/forged", "$sub/notify=push/t", "$share/group/t", "$reply/describe"] {
        for qos in 1..=2 {
            let ack = publisher.try_publish(Message::new(topic, "x").qos(qos));
            assert_eq!(ack.code(), code::TOPIC_NAME_INVALID, "for {topic:?}");
        }
    }
    watcher.expect_silence();
}

#[test]
fn a_topic_with_a_control_character_is_refused() {
    let broker = mqtt();
    let mut watcher = broker.subscriber(V5, "watcher", "#", 0);
    for topic in ["sensors/boiler\r", "a\n", "\t", "a/\u{7f}", "long/enough/\u{85}", "a/\u{ffff}"] {
        let mut client = broker.connect(V5, "client");
        client.send(Packet::Publish(Message::new(topic, "1")));
        assert!(client.expect_closed(code::TOPIC_NAME_INVALID).contains("control character"));
        let mortal = Connect::new(V5, "mortal").will(Message::new(topic, "1"));
        assert_eq!(broker.open(V5).connect(&mortal).code, code::MALFORMED_PACKET);
    }
    watcher.expect_silence();
}
