//! Answers that wait for a store, a remote core, a doorman or a command, and come in order.

use brokersmith_runtime::wiring::mqtt::SocketInterest;

use crate::lab::DELAY;
use crate::packets::*;
use crate::sim::*;

/// A broker whose store is slow, with a persistent subscription to `t` that has no connection.
fn with_sleeper() -> Sim {
    let mut sim = Sim::new();
    let sleeper = sim.subscriber(lasting("sleeper"), "t", 1);
    sim.drop_connection(sleeper);
    sim.store.delay();
    sim
}

#[test]
fn an_acknowledgement_waits_for_the_store_and_later_ones_wait_for_it() {
    let mut sim = with_sleeper();
    let (publisher, other) = (sim.connect(client("publisher")), sim.connect(client("other")));
    sim.send(publisher, message("t", "stored").qos(1, 1));
    sim.send(publisher, message("elsewhere", "").qos(1, 2));
    sim.send(publisher, subscribe("x", 0));
    sim.send(publisher, ping());
    sim.send(other, message("elsewhere", "").qos(1, 9));
    assert_eq!(sim.take(publisher), ["pingresp"]);
    assert_eq!(sim.take(other), ["puback 9"]);
    assert!(!sim.kernel.is_drained());

    sim.finish_batch(true);
    assert_eq!(sim.take(publisher), ["puback 1", "puback 2", "suback"]);
    assert!(sim.kernel.is_drained());
}

#[test]
fn a_failed_batch_refuses_just_the_publishes_that_were_in_it() {
    let mut sim = with_sleeper();
    let publisher = sim.connect(client("publisher"));
    for (id, succeeds) in [(1, true), (2, false), (3, true)] {
        sim.send(publisher, message("t", id).qos(1, id));
        sim.send(publisher, message("elsewhere", "").qos(1, 10 + id));
        sim.finish_batch(succeeds);
    }
    assert_eq!(
        sim.take(publisher),
        [
            "puback 1",
            "puback 11",
            "puback 2 UnspecifiedError",
            "puback 12",
            "puback 3",
            "puback 13"
        ]
    );
    let sleeper = sim.knock(lasting("sleeper"));
    assert_eq!(sim.consume(sleeper), ["connack resumed", "t 1", "t 3"]);
    assert!(sim.kernel.is_drained(), "the lost parcel is no longer counted");
}

#[test]
fn exactly_once_survives_a_failed_write_across_a_reconnect() {
    for succeeds in [true, false] {
        let mut sim = with_sleeper();
        let publisher = sim.connect(lasting("publisher"));
        sim.send(publisher, message("t", "once").qos(2, 7));
        sim.drop_connection(publisher);

        let publisher = sim.knock(lasting("publisher"));
        sim.send(publisher, message("t", "once").qos(2, 7));
        assert_eq!((sim.take(publisher).len(), sim.interest(publisher)), (0, SocketInterest::Wait));
        sim.finish_batch(succeeds);
        assert_eq!(sim.consume(publisher), ["connack resumed", "pubrec 7"]);

        let sleeper = sim.knock(lasting("sleeper"));
        assert_eq!(sim.consume(sleeper), ["connack resumed", "t once"]);
    }
}

#[test]
fn a_lasting_subscriber_gets_nothing_that_the_store_could_still_lose() {
    let mut sim = Sim::new();
    let lasting = sim.subscriber(lasting("lasting"), "t", 1);
    let passing = sim.subscriber(client("passing"), "t", 1);
    sim.store.delay();
    sim.send(passing, message("t", 1).qos(1, 1));
    assert_eq!(sim.take(passing), ["t 1"]);
    assert_eq!(sim.take(lasting), NOTHING);
    assert_eq!(sim.consume(lasting), ["t 1"]);
}

#[test]
fn a_backlog_is_read_in_pages_and_a_failed_read_is_tried_again() {
    let mut sim = with_sleeper();
    let publisher = sim.connect(client("publisher"));
    (1..=1000).for_each(|id| sim.send(publisher, message("t", id).qos(1, id)));
    sim.finish_batch(true);

    let sleeper = sim.knock(lasting("sleeper"));
    sim.finish_batch(false);
    assert_eq!(sim.consume(sleeper), ["connack resumed"]);
    sim.pass(seconds(1));
    let expected: Vec<_> = (1..=1000).map(|number| format!("t {number}")).collect();
    assert_eq!(sim.consume(sleeper), expected);
}

#[test]
fn a_retained_publish_is_acknowledged_once_it_is_safe() {
    let mut sim = with_sleeper();
    let on = sim.connect(client("c"));
    sim.send(on, message("a", "lost").qos(1, 1).retained());
    sim.finish_batch(false);
    sim.send(on, message("b", "kept").qos(1, 2).retained());
    assert_eq!(sim.take(on), ["puback 1 UnspecifiedError"]);
    sim.send(on, subscribe("+", 0));
    sim.finish_batch(true);
    assert_eq!(sim.take(on), ["puback 2", "suback"]);

    sim.finish_batch(false);
    sim.pass(seconds(1));
    assert_eq!(sim.consume(on), ["b kept retained"]);
}

#[test]
fn a_late_page_never_puts_an_old_retained_value_after_a_new_one() {
    let mut sim = Sim::new();
    let publisher = sim.connect(client("publisher"));
    ["a", "b", "c"]
        .into_iter()
        .for_each(|topic| sim.send(publisher, message(topic, "old").retained()));
    sim.store.delay();
    let subscriber = sim.subscriber(client("subscriber"), "+", 0);
    sim.send(publisher, message("a", "new").retained());
    sim.send(publisher, message("b", "").retained());
    assert_eq!(sim.consume(subscriber), ["a new", "b ", "c old retained"]);
}

#[test]
fn what_follows_connect_waits_until_the_client_is_admitted() {
    let mut sim = Sim::new();
    let watcher = sim.subscriber(client("watcher"), "#", 0);
    let (good, bad) = (sim.open(), sim.open());
    for (on, name) in [(good, "slow"), (bad, "slow-and-bad")] {
        let hello = ConnectRequest { will_delay: Some(0), ..client(name) };
        sim.send_bytes(on, &[encode(&hello.into()), encode(&message("t", name).into())].concat());
    }
    sim.pass(just_under(DELAY));
    assert_eq!([sim.take(good), sim.take(bad), sim.take(watcher)], [NOTHING; 3]);
    sim.pass(DELAY);
    assert_eq!([sim.take(good), sim.take(bad)], [["connack"], ["connack NotAuthorized"]]);
    assert_eq!(sim.take(watcher), ["t slow"]);
}

#[test]
fn a_client_that_leaves_before_it_is_admitted_takes_no_session() {
    let mut sim = Sim::new();
    let first = sim.knock(client("slow"));
    sim.pass(DELAY);
    let second = sim.knock(client("slow"));
    sim.drop_connection(second);
    let third = sim.open();
    assert_eq!(third, second, "the late verdict finds its connection's id in use again");
    sim.pass(DELAY);
    assert_eq!(sim.take(first), ["connack"]);
    assert_eq!(sim.take(third), NOTHING);
}

#[test]
fn a_remote_core_confirms_a_subscription_late_or_has_it_taken_back() {
    let mut sim = Sim::new();
    let on = sim.connect(client("c"));
    sim.send(on, message("remote/good", 0).retained());
    for filter in ["remote/good", "remote/bad", "local"] {
        sim.send(on, subscribe(filter, 0));
    }
    assert_eq!(sim.take(on), NOTHING);
    sim.pass(DELAY);
    assert_eq!(
        sim.take(on),
        ["suback", "suback NotAuthorized", "suback", "remote/good 0 retained"]
    );
    ["remote/good", "remote/bad", "local"].into_iter().for_each(|t| sim.send(on, message(t, 1)));
    assert_eq!(sim.take(on), ["remote/good 1", "local 1"]);
}

#[test]
fn a_subscription_may_be_dropped_before_it_is_confirmed() {
    let mut sim = Sim::new();
    let on = sim.connect(client("c"));
    sim.send(on, message("other", 0).retained());
    sim.send(on, subscribe("remote/bad", 0));
    sim.send(on, unsubscribe("remote/bad"));
    sim.send(on, subscribe("other", 0));
    sim.pass(DELAY);
    assert_eq!(sim.take(on), ["suback NotAuthorized", "unsuback", "suback", "other 0 retained"]);
}

#[test]
fn replies_keep_their_order_and_hold_up_no_acknowledgement() {
    let mut sim = Sim::new();
    let on = sim.connect(client("c"));
    sim.send(on, message("$cmd/slow", r#"{"id": 1}"#).qos(1, 1));
    sim.send(on, message("$cmd/subscription.check", r#"{"id": "two", "topic": "t"}"#));
    sim.send(on, message("t", "").qos(1, 2));
    assert_eq!(sim.take(on), ["puback 1", "puback 2"]);
    sim.pass(DELAY);
    assert_eq!(
        sim.take(on),
        [
            r#"$reply/slow {"id":1,"late":true}"#,
            r#"$reply/subscription.check {"id":"two","valid":true}"#
        ]
    );
}

#[test]
fn parcels_that_the_store_did_not_take_leave_their_room_to_those_that_it_did() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 3);
    let sleeper = sim.subscriber(lasting("sleeper"), "t", 1);
    sim.drop_connection(sleeper);
    let publisher = sim.connect(client("publisher"));
    sim.store.delay();
    for (id, succeeds) in [(1, true), (2, false), (3, true), (4, true)] {
        sim.send(publisher, message("t", id).qos(1, id));
        sim.finish_batch(succeeds);
    }
    sim.finish_all();
    let sleeper = sim.knock(lasting("sleeper"));
    assert_eq!(sim.consume(sleeper), ["connack resumed", "t 1", "t 3", "t 4"]);
}
