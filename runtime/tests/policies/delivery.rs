//! What each policy sends, and when.

use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Packet;

use crate::packets::{ConnectRequest, client, lasting, message};
use crate::rig::*;

#[test]
fn a_batch_goes_when_it_is_full_or_its_first_event_has_waited() {
    let mut rig = Rig::new(USUAL);
    let on = rig.subscriber(client("s"), "batch(size: 3, every: 1s)");
    rig.pass(700);
    rig.publish(&["1", "2", "3", "4"]);
    assert_eq!(rig.take_batches(on), [[1, 2, 3]]);
    rig.pass(999);
    rig.publish(&["5"]);
    assert_eq!(rig.take(on), NOTHING);
    rig.pass(1);
    assert_eq!(rig.take_batches(on), [[4, 5]]);
    rig.pass(5000);
    assert_eq!(rig.take(on), NOTHING);
}

#[test]
fn a_batch_has_the_last_topic_and_the_highest_qos() {
    let mut rig = Rig::new(USUAL);
    let on = rig.subscriber(client("s"), "batch(size: 2)");
    rig.send(rig.publisher, message("first", 1).qos(1, 1));
    rig.send(rig.publisher, message("last", 2));
    let [Packet::Publish(batch)] = &rig.read(on)[..] else { panic!() };
    assert_eq!(batch.topic, "$sub/notify=batch(size: 2)/last");
    assert_eq!(batch.qos, QoS::AtLeastOnce);
}

#[test]
fn a_batch_is_bounded_in_bytes_and_leaves_out_what_has_expired() {
    let mut rig = Rig::new(USUAL);
    let on = rig.subscriber(client("s"), "batch(every: 5s)");
    let large = "x".repeat(400_000);
    rig.publish(&[&large, &large, &large]);
    rig.send(rig.publisher, message("t", 1).expiring(1));
    rig.pass(5000);
    assert_eq!(rig.take_batches(on).iter().map(Vec::len).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn conflate_gives_the_latest_of_each_key_and_all_without_one_in_order_of_arrival() {
    let mut rig = Rig::new(USUAL);
    let on = rig.subscriber(client("s"), "conflate(by: k, every: 1s)");
    let (a1, b, a2) = (r#"{"k":"a","n":1}"#, r#"{"k":"b"}"#, r#"{"k":"a","n":2}"#);
    rig.publish(&[a1, "none", b, a2, "none"]);
    rig.pass(999);
    assert_eq!(rig.take(on), NOTHING);
    rig.pass(1);
    assert_eq!(rig.take(on), ["none", b, a2, "none"]);
}

#[test]
fn priority_orders_what_waits_for_the_window() {
    for hello in [client("s"), lasting("s")] {
        let mut rig = Rig::new(USUAL);
        let on = rig.subscriber(ConnectRequest { window: Some(1), ..hello }, "priority(by: $data)");
        rig.publish(&["0", "none", "-2", "5", "-1", "9", "5.0", "1.5"]);
        assert_eq!(rig.take(on), ["0", "9", "5", "5.0", "1.5", "-1", "-2", "none"]);
    }
}

#[test]
fn priority_holds_nothing_for_a_subscriber_that_keeps_up() {
    let mut rig = Rig::new(USUAL);
    let on = rig.subscriber(client("s"), "priority(by: $data)");
    rig.publish(&["1", "2"]);
    rig.send(rig.publisher, message("t", 3));
    assert_eq!(rig.read(on).len(), 3);
}

#[test]
fn a_call_that_makes_no_sense_is_refused() {
    let mut rig = Rig::new(USUAL);
    let on = rig.connect(client("s"));
    for call in ["batch", "batch(size: 0)", "conflate(by: k)", "priority", "priority(by: a, b: 1)"]
    {
        let answer = rig.subscribe(on, &format!("$sub/notify={call}/t"));
        assert_eq!(answer, "suback ImplementationSpecific", "{call}");
    }
}
