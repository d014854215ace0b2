//! The limits of clients and of channels.

use brokersmith_runtime::wiring::settings::Overflow;

use crate::packets::{ConnectRequest, client, describe, lasting, message, unsubscribe};
use crate::rig::*;

const THREE: Setup = Setup { max_events: 3, ..USUAL };

#[test]
fn too_many_keys_end_the_interval_early_and_none_is_lost() {
    let mut rig = Rig::new(THREE);
    let on = rig.subscriber(client("s"), "conflate(by: $data, every: 1h)");
    rig.publish(&["1", "2", "3", "1", "1"]);
    assert_eq!(rig.take(on), NOTHING);
    rig.publish(&["4"]);
    assert_eq!(rig.take(on), ["2", "3", "1", "4"]);
}

#[test]
fn an_absent_clients_full_backlog_drops_its_oldest_but_not_for_qos_0() {
    let mut rig = Rig::new(THREE);
    let on = rig.subscriber(lasting("s"), "priority(by: $data)");
    rig.leave(on);
    rig.publish(&["9", "1", "3", "2"]);
    rig.send(rig.publisher, message("t", 7));
    assert_eq!(rig.store.count("priority"), 3);
    let on = rig.connect(lasting("s"));
    assert_eq!(rig.take(on), ["connack resumed", "3", "2", "1"]);
}

#[test]
fn with_reject_a_full_backlog_refuses_the_publish() {
    let mut rig = Rig::new(Setup { overflow: Overflow::Reject, ..THREE });
    let on = rig.subscriber(lasting("s"), "priority(by: $data)");
    rig.leave(on);
    rig.publish(&["1", "3", "2"]);
    rig.send(rig.publisher, message("t", 9).qos(1, 1));
    assert_eq!(rig.take(rig.publisher), ["puback 1 QuotaExceeded"]);
    let on = rig.connect(lasting("s"));
    assert_eq!(rig.take(on), ["connack resumed", "3", "2", "1"]);
    rig.publish(&["9"]);
}

#[test]
fn a_client_without_a_lasting_session_is_disconnected_when_its_backlog_is_full() {
    let mut rig = Rig::new(THREE);
    let on =
        rig.subscriber(ConnectRequest { window: Some(1), ..client("s") }, "priority(by: $data)");
    rig.publish(&["1", "2", "3", "4", "5"]);
    assert_eq!(rig.read(on).last().map(describe).unwrap(), "disconnect QuotaExceeded");
}

#[test]
fn the_shortest_time_to_live_holds() {
    let mut rig = Rig::new(Setup { channels: "a/#:ttl=10s; a/b:ttl=5s", ..USUAL });
    let on = rig.connect(client("s"));
    rig.subscribe(on, "#");
    for (topic, seconds) in [("a/a", 60), ("a/a", 2), ("a/b", 60), ("b", 60)] {
        rig.send(rig.publisher, message(topic, "x").expiring(seconds));
    }
    rig.send(rig.publisher, message("a", "x"));
    assert_eq!(
        rig.read(on).iter().map(describe).collect::<Vec<_>>(),
        ["a/a x for 10s", "a/a x for 2s", "a/b x for 5s", "b x for 60s", "a x for 10s"]
    );
}

#[test]
fn a_channel_counts_the_clients_that_could_get_its_events() {
    let mut rig = Rig::new(Setup { channels: "a/#:subscribers=1", ..USUAL });
    let (first, second) = (rig.connect(client("1")), rig.connect(client("2")));
    for filter in ["a/b", "a/b", "a/c"] {
        assert_eq!(rig.subscribe(first, filter), "suback");
    }
    assert_eq!(rig.subscribe(second, "b"), "suback");
    rig.send(first, unsubscribe("a/b"));
    assert_eq!(rig.subscribe(second, "#"), "suback QuotaExceeded");
    rig.leave(first);
    assert_eq!(rig.subscribe(second, "#"), "suback");
}

#[test]
fn a_channel_refuses_publishes_while_a_subscriber_is_its_queue_behind() {
    for policy in ["push", "priority(by: $data)"] {
        let mut rig = Rig::new(Setup { channels: "#:queue=9; t:queue=2; u:queue=1", ..USUAL });
        let on = rig.subscriber(lasting("s"), policy);
        rig.leave(on);
        rig.publish(&["2", "1"]);
        rig.send(rig.publisher, message("t", 0).qos(1, 1));
        assert_eq!(rig.take(rig.publisher), ["puback 1 QuotaExceeded"], "{policy}");
        let on = rig.connect(lasting("s"));
        assert_eq!(rig.take(on), ["connack resumed", "2", "1"]);
        rig.publish(&["3"]);
    }
}

#[test]
fn a_lowered_limit_costs_no_stored_subscription() {
    let mut rig = Rig::new(USUAL);
    rig.subscriber(lasting("s"), "push");
    let mut rig = rig.crash(Setup { channels: "t:subscribers=0", ..USUAL });
    rig.publish(&["1"]);
    let on = rig.connect(lasting("s"));
    assert_eq!(rig.take(on), ["connack resumed", "1"]);
}

#[test]
fn an_interval_of_very_many_keys_is_sent_in_turns_and_ahead_of_the_next() {
    let mut rig = Rig::new(Setup { max_events: 10_000, ..USUAL });
    let on = rig.subscriber(client("s"), "conflate(by: $data, every: 1s)");
    (0..9000).for_each(|key| rig.send(rig.publisher, message("t", key)));
    rig.pass(1000);
    let mut got = rig.take(on);
    assert_eq!(got.len(), 4096);
    rig.send(rig.publisher, message("t", 9000));
    rig.pass(999);
    got.extend(rig.take(on));
    assert!(got.into_iter().eq((0..9000).map(|key| key.to_string())));
    rig.pass(1);
    assert_eq!(rig.take(on), ["9000"]);
}
