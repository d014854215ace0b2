//! Retained messages (section 3.3.1.3).

use std::collections::BTreeSet;

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{Broker, Connect, Message, Packet, Subscribe, code, in_both_versions};

use crate::support::mqtt;

in_both_versions!(
    a_new_subscriber_gets_the_last_retained_message_flagged,
    a_live_subscriber_gets_it_unflagged,
    an_empty_payload_is_delivered_and_clears_the_topic,
    replay_is_at_the_lower_qos_and_repeats_on_each_subscribe,
    a_retained_set_larger_than_queue_and_send_buffer_arrives_whole,
    a_replay_never_leaves_a_subscriber_with_a_stale_value,
);

fn a_new_subscriber_gets_the_last_retained_message_flagged(version: Version) {
    let broker = mqtt();
    let mut publisher = broker.connect(version, "publisher");
    publisher.publish(Message::new("t", "old").qos(1).retained());
    publisher.publish(Message::new("t", "new").retained());
    publisher.publish(Message::new("t", "not retained"));
    publisher.publish(Message::new("t", ""));
    publisher.disconnect();

    let mut subscriber = broker.subscriber(version, "subscriber", "t", 1);
    assert_eq!(subscriber.take(), Message::new("t", "new").retained());
    subscriber.expect_silence();
}

fn a_live_subscriber_gets_it_unflagged(version: Version) {
    let broker = mqtt();
    let mut client = broker.subscriber(version, "client", "t", 2);
    for qos in 0..=2 {
        client.publish(Message::new("t", "x").qos(qos).retained());
        assert_eq!(client.take(), Message::new("t", "x").qos(qos));
    }
}

fn an_empty_payload_is_delivered_and_clears_the_topic(version: Version) {
    let broker = mqtt();
    let mut client = broker.subscriber(version, "client", "a", 0);
    for (topic, payload) in [("a", "x"), ("a/b", "below"), ("a", "")] {
        client.publish(Message::new(topic, payload).qos(1).retained());
    }
    assert_eq!(client.take_texts(2), ["x", ""]);

    let mut late = broker.subscriber(version, "late", "#", 0);
    assert_eq!(late.take().text(), "below");
    late.expect_silence();
}

fn replay_is_at_the_lower_qos_and_repeats_on_each_subscribe(version: Version) {
    let broker = mqtt();
    let mut client = broker.connect(version, "client");
    client.publish(Message::new("t", "x").qos(1).retained());
    for granted in 0..=2 {
        client.subscribe("t", granted);
        assert_eq!(client.take(), Message::new("t", "x").qos(granted.min(1)).retained());
    }
}

#[test]
fn retain_as_published_keeps_the_flag_on_live_messages() {
    let broker = mqtt();
    let mut client = broker.connect(V5, "client");
    client.subscribe_with(Subscribe::to("t", 1).retain_as_published());
    for (qos, retain) in [(0, true), (0, false), (1, true), (1, false)] {
        let message = Message { retain, ..Message::new("t", "x").qos(qos) };
        client.publish(message.clone());
        assert_eq!(client.take(), message);
    }
}

#[test]
fn retain_handling_decides_when_a_subscription_replays() {
    let broker = mqtt();
    let mut client = broker.connect(V5, "client");
    client.publish(Message::new("t", "x").qos(1).retained());
    for (handling, replays) in [(0, [true, true]), (1, [true, false]), (2, [false, false])] {
        for replay in replays {
            client.subscribe_with(Subscribe::to("t", 0).retain_handling(handling));
            if replay {
                assert!(client.take().retain);
            }
            client.expect_silence();
        }
        client.unsubscribe(&["t"]);
    }
}

const TIGHT: &[&str] = &[
    "--qos.queue-length=16",
    "--qos.queue-size=16KiB",
    "--qos.max-in-flight=4",
    "--mqtt.send-buffer=4KiB",
];

fn retain_many(broker: &Broker, version: Version, count: u16, size: usize) -> BTreeSet<String> {
    let mut publisher = broker.connect(version, "filler");
    let topics: BTreeSet<_> = (0..count).map(|n| format!("set/{}/{n}", n % 7)).collect();
    for (topic, id) in topics.iter().zip(1..) {
        let message = Message::new(topic, vec![b'o'; size]).qos(1).id(id).retained();
        publisher.send(Packet::Publish(message));
    }
    for _ in &topics {
        assert!(matches!(publisher.receive(), Packet::PubAck(ack) if ack.code() < 0x80));
    }
    topics
}

/// It is also larger than the operating system's buffers, which would otherwise hide a loss.
fn a_retained_set_larger_than_queue_and_send_buffer_arrives_whole(version: Version) {
    let broker = Broker::start("mqtt", TIGHT);
    let topics = retain_many(&broker, version, 3000, 3000);
    for qos in 0..=1 {
        let mut subscriber = broker.subscriber(version, &format!("s{qos}"), "set/#", qos);
        let got: BTreeSet<_> = topics.iter().map(|_| subscriber.take().topic).collect();
        assert!(got == topics, "{} of {} came at QoS {qos}", got.len(), topics.len());
        subscriber.expect_silence();
    }
}

/// A topic changes while its replay still waits: the old value may not follow the new.
fn a_replay_never_leaves_a_subscriber_with_a_stale_value(version: Version) {
    let broker = Broker::start("mqtt", &["--qos.max-in-flight=1"]);
    let topics = retain_many(&broker, version, 300, 1);
    let mut subscriber = broker.subscriber(version, "subscriber", "set/#", 1);
    let mut publisher = broker.connect(version, "publisher");
    for topic in &topics {
        publisher.publish(Message::new(topic, "new").qos(1).retained());
    }
    publisher.publish(Message::new("set/end", "").qos(1));

    let mut updated = BTreeSet::new();
    for message in subscriber.take_until("set/end") {
        if message.text() == "new" {
            updated.insert(message.topic);
        } else {
            assert!(!updated.contains(&message.topic), "{message:?} followed the new value");
        }
    }
    assert_eq!(updated, topics);
    // What is left of the replay may only repeat the new values.
    publisher.publish(Message::new("set/end", "").qos(1));
    assert!(subscriber.take_until("set/end").iter().all(|message| message.text() == "new"));
}

#[test]
fn resuming_a_session_replays_nothing() {
    let broker = mqtt();
    let connect = Connect::new(V5, "client").lasting();
    let mut client = broker.connect_with(&connect);
    client.publish(Message::new("t", "x").qos(1).retained());
    client.subscribe("t", 1);
    assert!(client.take().retain);
    client.disconnect();
    broker.connect_with(&connect).expect_silence();
}

#[test]
fn a_client_with_half_of_the_store_can_retain_no_more_until_it_makes_room() {
    let broker = Broker::start("mqtt", &["--memory.max-size=32KiB"]);
    let mut client = broker.connect(V5, "client");
    let large = |topic| Message::new(topic, vec![0; 10_000]).qos(1).retained();
    // The message that takes it past half is the last that is accepted.
    client.publish(large("a"));
    client.publish(large("b"));
    assert_eq!(client.try_publish(large("c")).code(), code::QUOTA_EXCEEDED);
    broker.log().wait_for(&["memory.max-size"]);

    client.publish(Message::new("a", "").qos(1).retained());
    client.publish(large("c"));
}

#[test]
fn a_value_at_qos_0_does_not_overtake_the_one_that_it_replaces() {
    let broker = mqtt();
    let mut publisher = broker.connect(V5, "publisher");
    for topic in ["state/a", "state/b"] {
        publisher.publish(Message::new(topic, "old").qos(1).retained());
    }
    let mut client =
        broker.connect_with(&Connect::new(V5, "narrow").with(|it| it.receive_maximum = Some(1)));
    client.subscribe("state/+", 1);
    let first = client.message();
    publisher.publish(Message::new("state/b", "new").retained());
    client.acknowledge(&first);
    assert_eq!(client.take_texts(2), ["old", "new"]);
}
