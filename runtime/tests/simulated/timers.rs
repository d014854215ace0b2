//! Whatever happens because time passes.

use brokersmith_runtime::wiring::mqtt::SocketInterest;

use crate::packets::*;
use crate::sim::*;

#[test]
fn a_client_that_never_finishes_connect_is_closed_however_it_trickles() {
    let mut sim = Sim::new();
    let on = sim.open();
    for byte in [0x10, 100, 0, 4, b'M'] {
        sim.send_bytes(on, &[byte]);
        sim.pass(just_under(seconds(2)));
    }
    assert_eq!(sim.interest(on), SocketInterest::Read);
    sim.pass(seconds(1));
    assert_eq!((sim.interest(on), sim.unsent(on)), (SocketInterest::Close, 0));
}

#[test]
fn keep_alive_runs_from_the_last_packet_for_one_and_a_half_intervals() {
    let mut sim = Sim::new();
    let watcher = sim.subscriber(client("watcher"), "will", 0);
    let on = sim.connect(ConnectRequest { keep_alive: 10, will_delay: Some(0), ..client("c") });
    sim.pass(seconds(14));
    sim.send(on, ping());
    sim.pass(just_under(seconds(15)));
    assert_eq!(sim.take(on), ["pingresp"]);
    sim.pass(seconds(1));
    assert_eq!(sim.take(on), ["disconnect KeepAliveTimeout"]);
    assert_eq!(sim.take(watcher), ["will c for 10s"]);

    assert_eq!(sim.interest(on), SocketInterest::Finish);
    sim.pass(seconds(5));
    assert_eq!(
        sim.interest(on),
        SocketInterest::Close,
        "a dismissed client cannot linger for ever"
    );
    sim.pass(seconds(1_000_000));
    assert_eq!(sim.interest(watcher), SocketInterest::Read, "a keep-alive of zero is none");
}

#[test]
fn a_session_expires_counting_from_its_last_connection() {
    let mut sim = Sim::new();
    let hello = ConnectRequest { expiry: 60, ..client("c") };
    let mut on = sim.connect(hello);
    for (away, answer) in [
        (just_under(seconds(60)), "connack resumed"),
        (seconds(59), "connack resumed"),
        (seconds(60), "connack"),
    ] {
        sim.pass(seconds(100));
        sim.drop_connection(on);
        sim.pass(away);
        on = sim.knock(hello);
        assert_eq!(sim.take(on), [answer]);
    }
}

#[test]
fn an_mqtt311_session_expires_by_the_setting() {
    let mut sim = Sim::new();
    for (away, present) in [(seconds(0), 0), (just_under(seconds(86_400)), 1), (seconds(86_400), 0)]
    {
        sim.pass(away);
        let on = sim.open();
        sim.send_bytes(on, b"\x10\x0d\x00\x04MQTT\x04\x00\x00\x00\x00\x01c");
        let mqtt = sim.kernel.feature::<brokersmith_runtime::wiring::mqtt::Mqtt>();
        assert_eq!(mqtt.output(on), [0x20, 2, present, 0]);
        sim.drop_connection(on);
    }
}

#[test]
fn a_will_waits_for_its_delay_or_the_end_of_its_session_whichever_is_first() {
    for (delay, expiry, due) in [(30, 100, 30), (100, 30, 30)] {
        let mut sim = Sim::new();
        let watcher = sim.subscriber(client("watcher"), "will", 0);
        let on = sim.connect(ConnectRequest { expiry, will_delay: Some(delay), ..client("c") });
        sim.drop_connection(on);
        sim.pass(just_under(seconds(due)));
        assert_eq!(sim.take(watcher), NOTHING);
        sim.pass(seconds(1000));
        // Its own expiry runs from when it is published.
        assert_eq!(sim.take(watcher), ["will c for 10s"]);
    }
}

#[test]
fn a_will_is_withdrawn_by_coming_back_in_time() {
    let mut sim = Sim::new();
    let watcher = sim.subscriber(client("watcher"), "will", 0);
    let on = sim.connect(ConnectRequest { will_delay: Some(30), ..lasting("c") });
    sim.drop_connection(on);
    sim.pass(seconds(29));
    let on = sim.knock(lasting("c"));
    sim.drop_connection(on);
    sim.pass(seconds(10_000));
    assert_eq!(sim.take(watcher), NOTHING);
}

#[test]
fn stopping_publishes_the_wills_that_are_due_while_somebody_can_hear_them() {
    let mut sim = Sim::new();
    let watcher = sim.subscriber(client("watcher"), "will", 0);
    sim.connect(ConnectRequest { will_delay: Some(0), ..lasting("c") });
    sim.connect(ConnectRequest { will_delay: Some(30), ..lasting("patient") });
    sim.kernel.stop();
    assert_eq!(sim.take(watcher), ["will c for 10s", "disconnect ServerShuttingDown"]);
}

#[test]
fn waiting_events_expire_or_state_the_time_that_is_left() {
    let mut sim = Sim::new();
    let away = sim.subscriber(lasting("away"), "t/#", 1);
    sim.drop_connection(away);
    let publisher = sim.connect(client("publisher"));
    sim.send(publisher, message("t/short", 1).qos(1, 1).retained().expiring(10));
    sim.send(publisher, message("t/long", 2).qos(1, 2).retained().expiring(100));
    sim.pass(seconds(40));

    let back = sim.knock(lasting("away"));
    assert_eq!(sim.take(back), ["connack resumed", "t/long 2 for 60s"]);
    sim.send(back, subscribe("t/#", 0));
    assert_eq!(sim.take(back), ["suback", "t/long 2 retained for 60s"]);
}

#[test]
fn expired_retained_events_give_their_room_back() {
    let mut sim = Sim::with(|settings| settings.store_size = 1000);
    let on = sim.connect(client("c"));
    sim.send(on, message("a", "x".repeat(1000)).qos(1, 1).retained().expiring(5));
    sim.send(on, message("b", 1).qos(1, 2).retained());
    sim.pass(seconds(6));
    sim.send(on, message("b", 1).qos(1, 3).retained());
    assert_eq!(sim.take(on), ["puback 1", "puback 2 QuotaExceeded", "puback 3"]);
}

#[test]
fn a_broker_that_was_held_up_reads_before_it_blames_its_clients() {
    let mut sim = Sim::new();
    let [punctual, silent] =
        ["a", "b"].map(|name| sim.connect(ConnectRequest { keep_alive: 2, ..client(name) }));
    sim.kernel.advance(sim.kernel.now() + seconds(60));
    sim.send(punctual, ping());
    sim.pass(seconds(1));
    assert_eq!(
        [sim.take(punctual), sim.take(silent)],
        [["pingresp"], ["disconnect KeepAliveTimeout"]]
    );
}
