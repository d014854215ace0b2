//! Work that outlasts a time slice goes on in later turns, and other clients come in between.

use std::cell::Cell;
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::ConnectionId;
use rumqttc::v5::mqttbytes::v5::Packet;

use crate::packets::*;
use crate::sim::*;

/// A stopwatch that moves on by a millisecond whenever it is read.
fn stopwatch() -> Instant {
    thread_local!(static NOW: Cell<Instant> = Cell::new(Instant::now()));
    NOW.replace(NOW.get() + Duration::from_millis(1))
}

fn sim() -> Sim {
    Sim::with(|settings| settings.stopwatch = Some(stopwatch))
}

/// Runs turns until `on` is sent something, and says how many it took. A bystander is served in each.
fn wait(sim: &mut Sim, on: ConnectionId) -> (Vec<Packet>, usize) {
    let bystander = sim.connect(client("bystander"));
    for turns in 1..100_000 {
        sim.kernel.advance(sim.kernel.now());
        sim.finish_all();
        sim.send(bystander, ping());
        assert_eq!(sim.take(bystander), ["pingresp"]);
        let packets = sim.read(on);
        if !packets.is_empty() {
            sim.drop_connection(bystander);
            return (packets, turns);
        }
    }
    panic!("nothing came");
}

fn subscribe_to_many(sim: &mut Sim, on: ConnectionId) -> usize {
    sim.send(on, subscribe_all((0..5000).map(|number| format!("t/{number}"))));
    let (packets, turns) = wait(sim, on);
    assert!(matches!(&packets[..], [Packet::SubAck(ack)] if ack.return_codes.len() == 5000));
    turns
}

#[test]
fn a_large_subscribe_takes_turns_and_is_granted_whole() {
    let mut sim = sim();
    let on = sim.connect(client("c"));
    assert!(subscribe_to_many(&mut sim, on) > 10);
    for topic in ["t/0", "t/4999"] {
        sim.send(on, message(topic, "x"));
        assert_eq!(sim.take(on), [format!("{topic} x")]);
    }
}

#[test]
fn what_follows_a_large_subscribe_waits_for_it() {
    let mut sim = sim();
    let on = sim.connect(client("c"));
    let mut bytes = encode(&subscribe_all((0..5000).map(|number| format!("t/{number}"))));
    bytes.extend(encode(&message("t/4999", "x").into()));
    sim.send_bytes(on, &bytes);
    let mut heard = Vec::from_iter(wait(&mut sim, on).0.iter().map(describe));
    heard.extend(sim.consume(on));
    assert_eq!(heard, ["suback", "t/4999 x"]);
}

#[test]
fn a_long_run_of_packets_takes_turns_and_keeps_its_order() {
    let mut sim = sim();
    let subscriber = sim.subscriber(client("s"), "t", 0);
    let publisher = sim.connect(client("p"));
    let packets = (0..5000).flat_map(|number| encode(&message("t", number).into()));
    sim.send_bytes(publisher, &Vec::from_iter(packets));
    let mut heard = sim.take(subscriber);
    assert!(heard.len() < 1000, "{} in one slice", heard.len());
    for _ in 0..100 {
        sim.kernel.advance(sim.kernel.now());
        sim.read(publisher);
        heard.extend(sim.take(subscriber));
    }
    assert_eq!(heard, Vec::from_iter((0..5000).map(|number| format!("t {number}"))));
}

#[test]
fn a_client_waits_for_its_large_session_to_end_and_gets_nothing_of_it() {
    for first in [client("c"), lasting("c")] {
        let mut sim = sim();
        let old = sim.connect(first);
        subscribe_to_many(&mut sim, old);
        sim.drop_connection(old);
        let new = sim.knock(client("c"));
        assert_eq!(sim.take(new), NOTHING);
        assert_eq!(sim.kernel.deadline(), Some(sim.kernel.now()));

        let publisher = sim.connect(client("p"));
        sim.send(publisher, message("t/7", "x").qos(1, 1));
        assert_eq!(describe(&wait(&mut sim, new).0[0]), "connack");
        sim.send(publisher, message("t/7", "y").qos(1, 2));
        assert_eq!(sim.consume(new), NOTHING);
        assert_eq!(sim.take(publisher), ["puback 1", "puback 2"]);
    }
}
