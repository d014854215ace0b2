//! Sessions that outlive a connection, and their queues (sections 4.1, 4.4 and 4.6).

use brokersmith_tests::Version::{self, V5, V311};
use brokersmith_tests::{Ack, Broker, Connect, Message, Packet, code, in_both_versions};

use crate::support::{mqtt, numbers, publish_numbers};

in_both_versions!(
    a_session_keeps_its_subscriptions_and_queues_in_order,
    a_clean_start_discards_the_session,
    unacknowledged_messages_come_again_first_with_dup_and_their_identifiers,
    a_received_qos_2_message_resumes_with_pubrel,
    a_takeover_moves_what_is_in_flight_to_the_new_connection,
    a_backlog_comes_before_live_messages,
    a_full_offline_queue_drops_its_oldest_by_default,
    a_full_offline_queue_can_refuse_the_publish_for_everyone,
    lasting_sessions_past_the_limit_are_refused,
);

fn sleeper(version: Version) -> Connect {
    Connect::new(version, "sleeper").lasting()
}

fn subscribe_and_leave(broker: &Broker, version: Version, qos: u8) {
    let mut client = broker.connect_with(&sleeper(version));
    assert!(!client.resumed());
    client.subscribe("t", qos);
    client.disconnect();
}

fn a_session_keeps_its_subscriptions_and_queues_in_order(version: Version) {
    for qos in 1..=2 {
        let broker = mqtt();
        subscribe_and_leave(&broker, version, qos);
        let mut publisher = broker.connect(version, "publisher");
        publish_numbers(&mut publisher, "t", qos, 0..20);

        let mut client = broker.connect_with(&sleeper(version));
        assert!(client.resumed());
        publish_numbers(&mut publisher, "t", qos, 20..21);
        for number in numbers(0..21) {
            assert_eq!(client.take(), Message::new("t", number).qos(qos));
        }
        client.disconnect();
        broker.connect_with(&sleeper(version)).expect_silence();
    }
}

fn a_clean_start_discards_the_session(version: Version) {
    let broker = mqtt();
    subscribe_and_leave(&broker, version, 1);
    let mut publisher = broker.connect(version, "publisher");
    publish_numbers(&mut publisher, "t", 1, 0..1);

    let mut client = broker.connect(version, "sleeper");
    assert!(!client.resumed());
    publish_numbers(&mut publisher, "t", 1, 1..2);
    client.expect_silence();
    client.disconnect();
    assert!(!broker.connect_with(&sleeper(version)).resumed());
}

#[test]
fn a_resumed_session_takes_the_expiry_of_its_new_connection() {
    let broker = mqtt();
    subscribe_and_leave(&broker, V5, 1);
    let client = broker.connect_with(&sleeper(V5).with(|p| p.session_expiry_interval = None));
    assert!(client.resumed());
    client.disconnect();
    assert!(!broker.connect_with(&sleeper(V5)).resumed());
}

#[test]
fn disconnect_can_end_a_lasting_session() {
    let broker = mqtt();
    let mut client = broker.connect_with(&sleeper(V5));
    // Normal disconnection, Session Expiry Interval 0.
    client.send_bytes(&[0xE0, 7, 0, 5, 0x11, 0, 0, 0, 0]);
    client.hang_up();
    assert!(!broker.connect_with(&sleeper(V5)).resumed());
}

#[test]
fn a_session_can_be_resumed_in_the_other_version() {
    let broker = mqtt();
    subscribe_and_leave(&broker, V5, 1);
    let message = Message::new("t", "x").qos(1);
    let typed = message.clone().with(|p| p.content_type = Some("text/plain".into()));
    broker.connect(V5, "publisher").publish(typed.clone());

    let mut old = broker.connect_with(&sleeper(V311));
    assert_eq!(old.message().id(0), message);
    old.hang_up();
    assert_eq!(broker.connect_with(&sleeper(V5)).take(), typed.duplicate());
}

/// [MQTT-4.4.0-1], [MQTT-4.6.0-1] and [MQTT-3.3.1-1].
fn unacknowledged_messages_come_again_first_with_dup_and_their_identifiers(version: Version) {
    for qos in 1..=2 {
        let broker = mqtt();
        let mut client = broker.connect_with(&sleeper(version));
        client.subscribe("t", qos);
        let mut publisher = broker.connect(version, "publisher");
        publish_numbers(&mut publisher, "t", qos, 0..5);
        let sent = [(); 5].map(|()| client.message());
        client.acknowledge(&sent[0]);
        client.hang_up();
        publish_numbers(&mut publisher, "t", qos, 5..6);

        let mut client = broker.connect_with(&sleeper(version));
        for message in &sent[1..] {
            assert_eq!(client.message(), message.clone().duplicate());
        }
        assert_eq!(client.take(), Message::new("t", "5").qos(qos));
        client.expect_silence();
    }
}

/// [MQTT-4.3.3-6] and [MQTT-4.6.0-4].
fn a_received_qos_2_message_resumes_with_pubrel(version: Version) {
    let broker = mqtt();
    let mut client = broker.connect_with(&sleeper(version));
    client.subscribe("t", 2);
    publish_numbers(&mut broker.connect(version, "publisher"), "t", 2, 0..3);
    let [first, second, third] = [(); 3].map(|()| client.message());
    for id in [first.id, second.id] {
        client.send(Packet::PubRec(Ack::ok(id)));
        assert_eq!(client.receive(), Packet::PubRel(Ack::ok(id)));
    }
    client.hang_up();

    // No order is specified between PUBREL and PUBLISH packets.
    let mut client = broker.connect_with(&sleeper(version));
    let mut again = [(); 3].map(|()| client.receive());
    again.sort_by_key(|packet| matches!(packet, Packet::Publish(_)));
    let pubrel = |message: &Message| Packet::PubRel(Ack::ok(message.id));
    assert_eq!(
        again,
        [pubrel(&first), pubrel(&second), Packet::Publish(third.clone().duplicate())]
    );

    client.send(Packet::PubComp(Ack::ok(first.id)));
    client.send(Packet::PubComp(Ack::ok(second.id)));
    client.acknowledge(&third);
    client.disconnect();
    broker.connect_with(&sleeper(version)).expect_silence();
}

/// Section 4.9: the quota belongs to the connection, and messages sent again count against it.
#[test]
fn a_smaller_receive_maximum_also_limits_what_is_sent_again() {
    let broker = mqtt();
    let mut client = broker.connect_with(&sleeper(V5));
    client.subscribe("t", 1);
    let mut publisher = broker.connect(V5, "publisher");
    publish_numbers(&mut publisher, "t", 1, 0..5);
    let sent = [(); 5].map(|()| client.message());
    client.hang_up();
    publish_numbers(&mut publisher, "t", 1, 5..6);

    let mut client = broker.connect_with(&sleeper(V5).with(|p| p.receive_maximum = Some(2)));
    assert_eq!(client.message(), sent[0].clone().duplicate());
    for pair in sent.windows(2) {
        assert_eq!(client.message(), pair[1].clone().duplicate());
        client.expect_silence();
        client.acknowledge(&pair[0]);
    }
    assert_eq!(client.take(), Message::new("t", "5").qos(1));
}

fn a_takeover_moves_what_is_in_flight_to_the_new_connection(version: Version) {
    let broker = mqtt();
    let mut first = broker.connect_with(&sleeper(version));
    first.subscribe("t", 1);
    let mut publisher = broker.connect(version, "publisher");
    publish_numbers(&mut publisher, "t", 1, 0..1);
    let message = first.message();

    let mut second = broker.connect_with(&sleeper(version));
    assert!(second.resumed());
    first.expect_closed(code::SESSION_TAKEN_OVER);
    drop(first);
    assert_eq!(second.message(), message.duplicate());
    publish_numbers(&mut publisher, "t", 1, 1..2);
    assert_eq!(second.take().text(), "1");
}

fn a_backlog_comes_before_live_messages(version: Version) {
    let broker = Broker::start("mqtt", &["--qos.max-in-flight=8"]);
    subscribe_and_leave(&broker, version, 1);
    let mut publisher = broker.connect(version, "publisher");
    publish_numbers(&mut publisher, "t", 1, 0..1000);
    let mut client = broker.connect_with(&sleeper(version));
    for step in 0..100 {
        publish_numbers(&mut publisher, "t", 1, 1000 + step..1001 + step);
        assert_eq!(client.take_texts(11), numbers(step * 11..(step + 1) * 11));
    }
}

fn a_full_offline_queue_drops_its_oldest_by_default(version: Version) {
    let broker =
        Broker::start("mqtt", &["--qos.queue-length=5", "--sessions.overflow=drop-oldest"]);
    subscribe_and_leave(&broker, version, 1);
    publish_numbers(&mut broker.connect(version, "publisher"), "t", 1, 0..12);
    broker.log().wait_for(&["WARN", "sleeper"]);

    let mut client = broker.connect_with(&sleeper(version));
    assert_eq!(client.take_texts(5), numbers(7..12));
    client.expect_silence();
}

#[test]
fn an_offline_queue_is_also_bounded_in_bytes() {
    let broker =
        Broker::start("mqtt", &["--qos.queue-size=25kB", "--sessions.overflow=drop-oldest"]);
    subscribe_and_leave(&broker, V5, 1);
    let mut publisher = broker.connect(V5, "publisher");
    for fill in 0..6 {
        publisher.publish(Message::new("t", vec![fill; 10_000]).qos(1));
    }
    let mut client = broker.connect_with(&sleeper(V5));
    assert_eq!([(); 2].map(|()| client.take().payload[0]), [4, 5]);
    client.expect_silence();
}

fn a_full_offline_queue_can_refuse_the_publish_for_everyone(version: Version) {
    for qos in 1..=2 {
        let broker = Broker::start("mqtt", &["--qos.queue-length=5"]);
        subscribe_and_leave(&broker, version, qos);
        let mut online = broker.subscriber(version, "online", "t", 0);
        let mut publisher = broker.connect(version, "publisher");
        publish_numbers(&mut publisher, "t", qos, 0..5);

        let refused = Message::new("t", "refused").qos(qos).retained();
        if version == V5 {
            assert_eq!(publisher.try_publish(refused).code(), code::QUOTA_EXCEEDED);
        } else {
            publisher.send(Packet::Publish(refused.id(99)));
            assert_eq!(publisher.try_receive(), None);
        }
        broker.log().wait_for(&["WARN", "sleeper"]);
        broker.subscriber(version, "late", "t", 0).expect_silence();

        let mut client = broker.connect_with(&sleeper(version));
        assert_eq!(client.take_texts(5), numbers(0..5));
        client.expect_silence();
        publish_numbers(&mut broker.connect(version, "next"), "t", qos, 5..6);
        assert_eq!(client.take().text(), "5");
        assert_eq!(online.take_texts(6), numbers(0..6));
    }
}

fn lasting_sessions_past_the_limit_are_refused(version: Version) {
    const SERVER_UNAVAILABLE: u8 = 3;
    let broker = Broker::start("mqtt", &["--sessions.max-count=1"]);
    subscribe_and_leave(&broker, version, 1);
    let connack = broker.open(version).connect(&Connect::new(version, "second").lasting());
    assert_eq!(connack.code, version.pick(SERVER_UNAVAILABLE, code::QUOTA_EXCEEDED));
    broker.log().wait_for(&["sessions.max-count"]);

    broker.connect(version, "passing").expect_silence();
    assert!(broker.connect_with(&sleeper(version)).resumed());
}
