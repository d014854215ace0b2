//! `limits.memory`, in a broker that adds up what its features report.

use std::time::Duration;

use brokersmith_runtime::wiring::mqtt::SocketInterest;
use brokersmith_runtime::wiring::{ConnectionId, MemoryLimit};

use crate::packets::*;
use crate::sim::*;

const LIMIT: u64 = 4 << 20;
/// After this long, holders are counted again.
const A_WHILE: Duration = Duration::from_millis(200);

fn sim() -> Sim {
    Sim::with(|settings| {
        settings.memory = MemoryLimit { bytes: LIMIT, in_use: None };
        (settings.mqtt.send_buffer, settings.mqtt.max_connections) = (LIMIT, 1000);
    })
}

/// Subscribes to deep filters until one is refused, and says how many were granted.
fn subscribe_until_refused(sim: &mut Sim, on: ConnectionId, name: &str) -> usize {
    let granted = (0..10_000).position(|number| {
        sim.pass(A_WHILE);
        sim.send(on, subscribe(&format!("{name}/{number}{}", "/+".repeat(200)), 0));
        sim.consume(on) == ["suback QuotaExceeded"]
    });
    granted.expect("it is refused in the end")
}

#[test]
fn large_holders_are_refused_and_leave_room_for_small_ones() {
    let mut sim = sim();
    let granted = ["a", "b", "c"].map(|name| {
        let on = sim.connect(lasting(name));
        subscribe_until_refused(&mut sim, on, name)
    });
    assert!(granted.is_sorted_by(|earlier, later| earlier > later), "{granted:?}");
    assert!(sim.kernel.count_memory() < LIMIT * 5 / 8);

    let small = sim.subscriber(lasting("small"), "t", 1);
    sim.send(small, message("t", "x"));
    assert_eq!(sim.take(small), ["t x"]);
}

#[test]
fn persistent_sessions_that_fill_the_broker_do_not_shut_out_a_passing_subscriber() {
    let mut sim = sim();
    let is_full = (0..100).any(|number| {
        let name = &*format!("s{number}").leak();
        let on = sim.knock(lasting(name));
        let is_refused = sim.take(on) == ["connack QuotaExceeded"];
        if !is_refused {
            subscribe_until_refused(&mut sim, on, name);
        }
        sim.drop_connection(on);
        is_refused
    });
    assert!(is_full);
    let passing = sim.subscriber(client("passing"), "t", 1);
    sim.send(passing, message("t", "x"));
    assert_eq!(sim.take(passing), ["t x"]);
}

#[test]
fn what_a_session_held_is_free_for_the_next() {
    let mut sim = sim();
    let granted = ["a", "b"].map(|name| {
        let on = sim.connect(client(name));
        let granted = subscribe_until_refused(&mut sim, on, name);
        sim.drop_connection(on);
        granted
    });
    assert_eq!(granted[0], granted[1]);
}

#[test]
fn only_the_largest_holder_of_buffers_is_disconnected() {
    let mut sim = sim();
    let [most, some] = ["most", "some"].map(|name| sim.subscriber(client(name), name, 0));
    let publisher = sim.connect(client("publisher"));
    let payload = "x".repeat(1000);
    (0..100).for_each(|_| sim.send(publisher, message("some", &payload)));
    let healthy = sim.subscriber(client("healthy"), "most", 0);
    for _ in 0..4000 {
        sim.send(publisher, message("most", &payload));
        assert_eq!(sim.take(healthy).len(), 1);
        sim.pass(A_WHILE);
    }
    assert_eq!(sim.interest(most), SocketInterest::Close);
    assert_eq!(sim.consume(some).len(), 100);
    assert!(sim.kernel.count_memory() < LIMIT / 2);
}

#[test]
fn subscribers_hold_a_large_payload_together() {
    let mut sim = Sim::with(|settings| settings.mqtt.send_buffer = 8 << 20);
    let names = (0..50).map(|number| &*format!("s{number}").leak());
    let subscribers = Vec::from_iter(names.map(|name| sim.subscriber(client(name), "t", 1)));
    let publisher = sim.connect(client("publisher"));
    let payload = "x".repeat(900_000);
    sim.send(publisher, message("t", &payload).qos(1, 1));
    assert!(sim.kernel.count_memory() < 4_000_000, "{}", sim.kernel.count_memory());
    for subscriber in subscribers {
        assert!(sim.consume(subscriber) == [format!("t {payload}")]);
    }
}

#[test]
fn unfinished_packets_go_before_a_healthy_subscriber_that_holds_more_for_a_moment() {
    let mut sim = sim();
    let (healthy, publisher) =
        (sim.subscriber(client("healthy"), "t", 0), sim.connect(client("p")));
    let start = [&b"\x30\xFF\x7F"[..], &[1; 10_000]].concat();
    let stuck = Vec::from_iter((0..400).map(|number| {
        let on = sim.connect(client(format!("s{number}").leak()));
        sim.send_bytes(on, &start);
        sim.send(publisher, message("t", "x".repeat(100_000)));
        sim.pass(Duration::from_millis(120));
        assert_eq!(sim.take(healthy).len(), 1);
        sim.pass(Duration::from_millis(120));
        on
    }));
    assert_ne!(sim.interest(stuck[0]), SocketInterest::Read);
    assert_eq!(sim.interest(healthy), SocketInterest::Read);
}
