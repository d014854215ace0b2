//! CONNECT and CONNACK (sections 3.1 and 3.2).

use brokersmith_tests::Version::{self, V5, V311};
use brokersmith_tests::{Broker, Connect, Message, Packet, code, in_both_versions};

use crate::support::mqtt;

in_both_versions!(
    clients_without_an_identifier_do_not_displace_each_other,
    a_second_connection_of_a_client_closes_the_first,
    a_user_name_and_password_are_accepted_where_nobody_is_authenticated,
    connections_past_the_limit_are_refused_until_one_leaves,
);

fn clients_without_an_identifier_do_not_displace_each_other(version: Version) {
    let broker = mqtt();
    let mut first = broker.subscriber(version, "", "t", 0);
    broker.connect(version, "").publish(Message::new("t", "hello"));
    assert_eq!(first.take().text(), "hello");
}

#[test]
fn an_assigned_identifier_resumes_its_session() {
    let broker = mqtt();
    let client = broker.connect_with(&Connect::new(V5, "").lasting());
    let id = client.offer().assigned_client_identifier.clone().expect("[MQTT-3.2.2-16]");
    client.disconnect();
    assert!(broker.connect_with(&Connect::new(V5, &id).lasting()).resumed());
}

#[test]
fn a_lasting_mqtt311_session_needs_an_identifier() {
    const IDENTIFIER_REJECTED: u8 = 2;
    let broker = mqtt();
    let mut client = broker.open(V311);
    assert_eq!(client.connect(&Connect::new(V311, "").lasting()).code, IDENTIFIER_REJECTED);
    assert_eq!(client.try_receive(), None);
}

fn a_second_connection_of_a_client_closes_the_first(version: Version) {
    let broker = mqtt();
    let mut first = broker.connect(version, "twin");
    let mut second = broker.connect(version, "twin");
    first.expect_closed(code::SESSION_TAKEN_OVER);
    drop(first);
    second.expect_silence();
}

fn a_user_name_and_password_are_accepted_where_nobody_is_authenticated(version: Version) {
    let broker = mqtt();
    let mut connect = Connect::new(version, "client").encode();
    // A password is binary data, which need not be UTF-8.
    let login = b"\0\x03ann\0\x02\xFF\0";
    connect[1] += login.len() as u8;
    connect[9] |= 0xC0;
    let mut client = broker.open(version);
    client.send_bytes(&[&connect[..], login].concat());
    assert!(matches!(client.receive(), Packet::ConnAck(connack) if connack.code == code::SUCCESS));
}

#[test]
fn an_unknown_protocol_level_is_refused_with_a_connack() {
    const UNACCEPTABLE_PROTOCOL_VERSION: u8 = 1;
    let broker = mqtt();
    for level in [2, 6] {
        let mut connect = Connect::new(V311, "client").encode();
        connect[8] = level;
        let mut client = broker.open(V311);
        client.send_bytes(&connect);
        // The refusal may have the form of either version.
        let answer = client.bytes_to_end();
        let refusals = [UNACCEPTABLE_PROTOCOL_VERSION, code::UNSUPPORTED_PROTOCOL_VERSION];
        assert!(matches!(answer[..], [0x20, _, 0, c, ..] if refusals.contains(&c)), "{answer:?}");
    }
}

#[test]
fn an_unknown_authentication_method_is_refused() {
    let broker = mqtt();
    let mut client = broker.open(V5);
    let connect = Connect::new(V5, "c").with(|p| p.authentication_method = Some("GS2-KRB5".into()));
    let refusal = client.connect(&connect).code;
    assert!([code::BAD_AUTHENTICATION_METHOD, code::NOT_AUTHORIZED].contains(&refusal));
    assert_eq!(client.try_receive(), None);
}

#[test]
fn connack_states_the_limits_and_denies_nothing() {
    let flags =
        ["--qos.receive-maximum=7", "--mqtt.topic-aliases=3", "--mqtt.max-packet-size=2KiB"];
    let broker = Broker::start("mqtt", &flags);
    let client = broker.connect(V5, "client");
    let offer = client.offer();
    assert_eq!(offer.receive_max, Some(7));
    assert_eq!(offer.topic_alias_max, Some(3));
    assert_eq!(offer.max_packet_size, Some(2048));
    assert_eq!(offer.max_qos, None, "only 0 and 1 may be stated");
    for available in [
        offer.retain_available,
        offer.wildcard_subscription_available,
        offer.shared_subscription_available,
        offer.subscription_identifiers_available,
    ] {
        assert_eq!(available.unwrap_or(1), 1, "{offer:?}");
    }
}

fn connections_past_the_limit_are_refused_until_one_leaves(version: Version) {
    let broker = Broker::start("mqtt", &["--mqtt.max-connections=2"]);
    let (first, mut second) = (broker.connect(version, "first"), broker.connect(version, "second"));

    let mut third = broker.open(version);
    third.send_bytes(&Connect::new(version, "third").encode());
    match third.try_receive() {
        Some(Packet::ConnAck(connack)) => assert_ne!(connack.code, code::SUCCESS),
        other => assert_eq!(other, None),
    }
    third.hang_up();
    broker.log().wait_for(&["max-connections"]);

    first.disconnect();
    broker.connect(version, "third").expect_silence();
    second.expect_silence();
}

#[test]
fn a_refusal_keeps_to_the_clients_maximum_packet_size() {
    let broker = mqtt();
    let small = || Connect::new(V5, "small").with(|it| it.max_packet_size = Some(20));
    for (connect, code) in [
        (small().with(|it| it.authentication_method = Some("m".into())), 0x8C),
        (small().will(Message::new("a/#", "")), 0x81),
        (small().will(Message::new("$SYS/a", "")), 0x90),
    ] {
        let mut client = broker.open(V5);
        client.send_bytes(&connect.encode());
        assert_eq!(client.bytes_to_end(), [0x20, 3, 0, code, 0]);
    }
}
