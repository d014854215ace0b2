//! When a will is published, and when not (sections 3.1.2.5, 3.1.3.2.2 and 3.1.4).

use std::time::{Duration, Instant};

use brokersmith_tests::Version::{self, V5};
use brokersmith_tests::{Ack, Broker, Connect, Message, Packet, RawClient, code, in_both_versions};

use crate::support::mqtt;

in_both_versions!(
    a_broken_connection_publishes_the_will_once,
    a_retained_will_is_retained,
    a_normal_disconnect_discards_the_will,
    a_protocol_violation_publishes_the_will,
    a_takeover_publishes_the_will_before_the_successors_messages,
    a_resumed_session_does_not_inherit_the_will,
    minimal_publishes_wills_too,
);

/// Longer than any test waits, and shorter than a persistent session.
const LONG: u32 = 1000;

fn watched() -> (Broker, RawClient) {
    let broker = mqtt();
    let watcher = broker.subscriber(V5, "watcher", "status", 2);
    (broker, watcher)
}

fn will() -> Message {
    Message::new("status", "gone").qos(1)
}

fn mortal(version: Version) -> Connect {
    Connect::new(version, "mortal").will(will())
}

#[track_caller]
fn expect_no_will(watcher: &mut RawClient) {
    watcher.publish(Message::new("status", "marker").qos(1));
    assert_eq!(watcher.take().text(), "marker");
    watcher.expect_silence();
}

fn a_broken_connection_publishes_the_will_once(version: Version) {
    let (broker, mut watcher) = watched();
    for qos in 0..=2 {
        drop(broker.connect_with(&mortal(version).will(will().qos(qos))));
        assert_eq!(watcher.take(), will().qos(qos));
    }
    expect_no_will(&mut watcher);
    broker.subscriber(version, "late", "status", 1).expect_silence();
}

fn a_retained_will_is_retained(version: Version) {
    let (broker, mut watcher) = watched();
    broker.connect_with(&mortal(version).will(will().retained())).hang_up();
    assert_eq!(watcher.take(), will());
    assert_eq!(broker.subscriber(version, "late", "status", 1).take(), will().retained());
}

fn a_normal_disconnect_discards_the_will(version: Version) {
    let (broker, mut watcher) = watched();
    broker.connect_with(&mortal(version)).disconnect();
    expect_no_will(&mut watcher);
}

#[test]
fn a_disconnect_with_any_other_reason_publishes_the_will() {
    let (broker, mut watcher) = watched();
    for reason in [code::DISCONNECT_WITH_WILL, code::UNSPECIFIED_ERROR] {
        let mut client = broker.connect_with(&mortal(V5));
        client.send(Packet::Disconnect(Ack::new(0, reason)));
        client.hang_up();
        assert_eq!(watcher.take(), will());
    }
}

fn a_protocol_violation_publishes_the_will(version: Version) {
    let (broker, mut watcher) = watched();
    let mut client = broker.connect_with(&mortal(version));
    // A DISCONNECT with a reserved flag set is no DISCONNECT.
    client.send_bytes(&[0xE1, 0]);
    client.expect_closed(code::MALFORMED_PACKET);
    assert_eq!(watcher.take(), will());
}

fn a_takeover_publishes_the_will_before_the_successors_messages(version: Version) {
    let plain = Connect::new(version, "mortal");
    for successor in [plain.clone(), plain.lasting()] {
        let (broker, mut watcher) = watched();
        let mut first = broker.connect_with(&mortal(version).lasting());
        broker.connect_with(&successor).publish(Message::new("status", "back").qos(1));
        first.expect_closed(code::SESSION_TAKEN_OVER);
        assert_eq!(watcher.take_texts(2), ["gone", "back"]);
    }
}

fn a_resumed_session_does_not_inherit_the_will(version: Version) {
    let (broker, mut watcher) = watched();
    broker.connect_with(&mortal(version).lasting()).hang_up();
    assert_eq!(watcher.take(), will());
    broker.connect_with(&Connect::new(version, "mortal").lasting()).hang_up();
    expect_no_will(&mut watcher);
}

#[test]
fn a_delayed_will_waits_for_its_delay() {
    let (broker, mut watcher) = watched();
    let client = broker.connect_with(&mortal(V5).lasting().will_delay(1));
    let start = Instant::now();
    client.hang_up();
    assert_eq!(watcher.take(), will());
    assert!(start.elapsed() >= Duration::from_millis(900), "{:?}", start.elapsed());
}

/// [MQTT-3.1.3-9]. Ending the session afterwards would publish a will that was only put off.
#[test]
fn resuming_the_session_cancels_a_delayed_will() {
    for taken_over in [false, true] {
        let (broker, mut watcher) = watched();
        let first = broker.connect_with(&mortal(V5).lasting().will_delay(LONG));
        let _still_connected = if taken_over {
            Some(first)
        } else {
            first.hang_up();
            None
        };
        broker.connect_with(&Connect::new(V5, "mortal").lasting()).disconnect();
        broker.connect(V5, "mortal").disconnect();
        expect_no_will(&mut watcher);
    }
}

#[test]
fn a_delayed_will_is_published_when_the_session_ends_with_the_connection() {
    let (broker, mut watcher) = watched();
    broker.connect_with(&mortal(V5).will_delay(LONG)).hang_up();
    assert_eq!(watcher.take(), will());
}

#[test]
fn a_delayed_will_is_published_when_a_clean_start_ends_the_session() {
    let (broker, mut watcher) = watched();
    let connect = mortal(V5).lasting().will_delay(LONG);
    broker.connect_with(&connect).hang_up();
    expect_no_will(&mut watcher);
    broker.connect(V5, "mortal").disconnect();
    assert_eq!(watcher.take(), will());

    let _taken_over = broker.connect_with(&connect);
    broker.connect(V5, "mortal").disconnect();
    assert_eq!(watcher.take(), will());
    expect_no_will(&mut watcher);
}

/// Section 3.1.4: the session of the first connection ends with it, whatever the second asks for.
#[test]
fn a_delayed_will_is_published_on_takeover_of_a_session_that_does_not_last() {
    let (broker, mut watcher) = watched();
    let _first = broker.connect_with(&mortal(V5).will_delay(LONG));
    let _second = broker.connect_with(&Connect::new(V5, "mortal").lasting());
    assert_eq!(watcher.take(), will());
}

fn minimal_publishes_wills_too(version: Version) {
    let broker = Broker::start("minimal", &[]);
    let mut watcher = broker.subscriber(version, "watcher", "status", 0);
    broker.connect_with(&mortal(version).will(will().qos(0))).hang_up();
    assert_eq!(watcher.take(), will().qos(0));
}
