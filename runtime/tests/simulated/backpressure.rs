//! Subscribers that fall behind, and queues that fill.

use std::time::Duration;

use brokersmith_runtime::wiring::ConnectionId;
use brokersmith_runtime::wiring::mqtt::SocketInterest;
use brokersmith_runtime::wiring::settings::Overflow;

use crate::packets::*;
use crate::sim::*;
use crate::slow_store::SlowStore;

fn publish_each(sim: &mut Sim, on: ConnectionId, numbers: impl Iterator<Item = u16>) {
    numbers.for_each(|number| sim.send(on, message("t", number).qos(1, number)));
}

fn events(numbers: impl Iterator<Item = u16>) -> Vec<String> {
    numbers.map(|number| format!("t {number}")).collect()
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A subscriber of `t` that takes one event at a time.
fn one_at_a_time(sim: &mut Sim, name: &'static str) -> ConnectionId {
    sim.subscriber(ConnectRequest { window: Some(1), ..client(name) }, "t", 1)
}

#[test]
fn publishers_go_at_the_pace_of_their_only_subscriber_until_the_timeout() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 100);
    let slow = one_at_a_time(&mut sim, "c");
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=1);
    sim.pass(millis(500));
    sim.send(slow, puback(1));

    // One is in flight, and the 25th that waits brings the queue to a quarter.
    publish_each(&mut sim, publisher, 2..=60);
    assert_eq!(sim.take(publisher).last().unwrap(), "puback 26");
    for id in 2..=20 {
        sim.pass(millis(500));
        sim.send(slow, puback(id));
        assert_eq!(sim.take(publisher), [format!("puback {}", id + 25)]);
    }
    sim.pass(millis(500));
    assert_eq!(sim.take(publisher).last().unwrap(), "puback 60");
    assert_eq!(sim.take(slow).last().unwrap(), "disconnect QuotaExceeded");
}

#[test]
fn a_slow_subscriber_does_not_slow_a_healthy_one() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 100);
    let slow = one_at_a_time(&mut sim, "c");
    let healthy = sim.subscriber(client("healthy"), "t", 1);
    let publisher = sim.connect(client("publisher"));
    for number in 1..=200 {
        publish_each(&mut sim, publisher, number..=number);
        assert_eq!(sim.take(publisher), [format!("puback {number}")]);
        assert_eq!(sim.consume(healthy), events(number..=number));
        if number % 10 == 0 {
            sim.send(slow, puback(number / 10));
        }
    }
    assert_eq!(sim.take(slow).last().unwrap(), "disconnect QuotaExceeded");
}

#[test]
fn among_subscribers_that_are_all_behind_the_fastest_sets_the_pace() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 100);
    let [slower, faster] = ["a", "b"].map(|name| one_at_a_time(&mut sim, name));
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=10);
    sim.send(faster, puback(1));
    publish_each(&mut sim, publisher, 11..=40);
    assert_eq!(sim.take(publisher).last().unwrap(), "puback 26");
    sim.send(slower, puback(1));
    assert_eq!(sim.take(publisher), NOTHING);
    sim.send(faster, puback(2));
    assert_eq!(sim.take(publisher), ["puback 27"]);
}

#[test]
fn what_a_paced_publisher_had_under_way_does_not_end_its_subscriber() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 10);
    let subscriber = one_at_a_time(&mut sim, "c");
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=25);
    assert_eq!(sim.consume(subscriber), events(1..=25));
}

#[test]
fn a_subscriber_that_falls_asleep_is_not_waited_for() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 100);
    let asleep = one_at_a_time(&mut sim, "asleep");
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=30);
    assert_eq!(sim.take(publisher).len(), 25);
    sim.pass(millis(75));
    assert_eq!(sim.take(publisher).len(), 5);
    publish_each(&mut sim, publisher, 31..=31);
    assert_eq!(sim.take(publisher), ["puback 31"]);

    sim.pass(just_under(seconds(10) - millis(75)));
    assert_eq!(sim.take(asleep), ["t 1"]);
    sim.pass(millis(1));
    assert_eq!(sim.take(asleep), ["disconnect QuotaExceeded"]);
}

#[test]
fn a_burst_of_large_events_waits_for_a_first_acknowledgement_that_is_slow_to_come() {
    let mut sim = Sim::with(|settings| settings.qos.queue_size = 100_000);
    let subscriber = one_at_a_time(&mut sim, "c");
    let publisher = sim.connect(client("publisher"));
    let (mut sent, mut window) = (0, 5);
    for _ in 0..9 {
        for _ in 0..window {
            sent += 1;
            sim.send(publisher, message("t", "x".repeat(10_000)).qos(1, sent));
        }
        sim.pass(millis(100));
        window = sim.take(publisher).len();
    }
    assert_eq!(sim.consume(subscriber).len(), usize::from(sent));
    assert_eq!(sim.interest(subscriber), SocketInterest::Read);
}

#[test]
fn a_lasting_session_loses_nothing_by_being_disconnected_for_slowness() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 2000);
    let slow = sim.subscriber(ConnectRequest { window: Some(1), ..lasting("c") }, "t", 1);
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=1500);
    sim.pass(seconds(10));
    assert_eq!((sim.take(publisher).len(), sim.interest(slow)), (1500, SocketInterest::Finish));

    let back = sim.knock(lasting("c"));
    let all = sim.consume(back);
    assert_eq!(all[..2], ["connack resumed", "t 1 again"]);
    assert_eq!(all[2..], events(2..=1500));
}

#[test]
fn a_full_buffer_drops_qos_0_and_lets_qos_1_wait() {
    let mut sim = Sim::with(|settings| settings.mqtt.send_buffer = 1024);
    let subscriber = sim.subscriber(client("c"), "t", 1);
    let publisher = sim.connect(client("publisher"));
    (0..10_000).for_each(|_| sim.send(publisher, message("t", "lossy")));
    publish_each(&mut sim, publisher, 1..=3);
    assert!(sim.unsent(subscriber) < 1024 + 16);
    let all = sim.consume(subscriber);
    assert_eq!(all[all.len() - 4..], ["t lossy", "t 1", "t 2", "t 3"]);
}

#[test]
fn a_retained_value_at_qos_0_waits_for_one_that_is_sent_again() {
    let mut sim = Sim::new();
    let first = sim.subscriber(lasting("c"), "t", 1);
    let publisher = sim.connect(client("publisher"));
    sim.send(publisher, message("t", "plain").qos(1, 1));
    sim.send(publisher, message("t", "old").qos(1, 2).retained());
    sim.drop_connection(first);

    let back = sim.knock(ConnectRequest { window: Some(1), ..lasting("c") });
    sim.send(publisher, message("t", "new").retained());
    assert_eq!(sim.consume(back), ["connack resumed", "t plain again", "t old again", "t new"]);
}

#[test]
fn a_retained_value_at_qos_0_does_not_overtake_a_full_queue() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 2);
    let slow = sim.subscriber(ConnectRequest { window: Some(1), ..lasting("c") }, "t", 1);
    let publisher = sim.connect(client("publisher"));
    (1..=3).for_each(|number| sim.send(publisher, message("t", number).qos(1, number).retained()));
    sim.send(publisher, message("t", "dropped").retained());
    assert_eq!(sim.consume(slow), events(1..=3));
}

#[test]
fn a_shared_event_is_counted_once_whatever_waits_behind_it() {
    let mut sim = Sim::new();
    let publisher = sim.connect(client("publisher"));
    let names = ["a", "b", "c", "d"];
    for name in names {
        let on = sim.subscriber(ConnectRequest { window: Some(1), ..client(name) }, "all", 1);
        sim.send(on, subscribe(name, 1));
    }
    sim.send(publisher, message("all", "in flight").qos(1, 1));
    let before = sim.kernel.count_memory();
    sim.send(publisher, message("all", "x".repeat(100_000)).qos(1, 2));
    names.into_iter().for_each(|name| sim.send(publisher, message(name, "own").qos(1, 3)));
    let added = sim.kernel.count_memory() - before;
    assert!((95_000..110_000).contains(&added), "{added}");
}

#[test]
fn a_client_that_asks_and_never_reads_is_disconnected() {
    let mut sim = Sim::with(|s| (s.mqtt.send_buffer, s.mqtt.max_packet_size) = (1024, 1024));
    let on = sim.connect(client("c"));
    (0..10_000).for_each(|_| sim.send(on, ping()));
    assert_eq!(sim.interest(on), SocketInterest::Finish);
    assert!(sim.unsent(on) < 5000);
}

#[test]
fn a_queue_longer_than_a_page_keeps_exactly_its_newest() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 1000);
    let away = sim.subscriber(lasting("c"), "t", 1);
    sim.drop_connection(away);
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=3500);
    let back = sim.knock(lasting("c"));
    assert_eq!(sim.consume(back)[1..], events(2501..=3500));
}

#[test]
fn delivery_ids_wrap_around_one_that_is_still_in_flight() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 1 << 20);
    let subscriber = sim.subscriber(client("c"), "t", 1);
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=1);
    assert_eq!(sim.take(subscriber), ["t 1"]);
    publish_each(&mut sim, publisher, (2..=u16::MAX).chain(1..=3));
    assert!(sim.consume(subscriber) == [events(2..=u16::MAX), events(1..=3)].concat());
    assert!(!sim.kernel.is_drained(), "id 1 is still taken");
    sim.send(subscriber, puback(1));
    assert!(sim.kernel.is_drained());
}

#[test]
fn expired_events_do_not_keep_a_rejecting_queue_full() {
    let mut sim = Sim::with(|s| (s.qos.queue_length, s.sessions.overflow) = (2, Overflow::Reject));
    let away = sim.subscriber(lasting("c"), "t", 1);
    sim.drop_connection(away);
    let publisher = sim.connect(client("publisher"));
    (1..=3).for_each(|id| sim.send(publisher, message("t", id).qos(1, id).expiring(5)));
    sim.pass(seconds(6));
    publish_each(&mut sim, publisher, 4..=4);
    assert_eq!(sim.take(publisher), ["puback 1", "puback 2", "puback 3 QuotaExceeded", "puback 4"]);
}

#[test]
fn a_full_store_makes_an_abandoned_session_drop_its_oldest_and_stops_nobody() {
    let mut sim = Sim::with(|settings| settings.store_size = 10_000);
    let away = sim.subscriber(lasting("away"), "t", 1);
    sim.drop_connection(away);
    let present = sim.subscriber(lasting("present"), "t", 1);
    let publisher = sim.connect(client("publisher"));
    for number in 1000..1500 {
        publish_each(&mut sim, publisher, number..=number);
        assert_eq!(sim.take(publisher), [format!("puback {number}")]);
        assert_eq!(sim.consume(present), events(number..=number));
    }
    let back = sim.knock(lasting("away"));
    let kept = sim.consume(back).split_off(1);
    assert!((10..100).contains(&kept.len()), "{} were kept", kept.len());
    assert_eq!(kept, events(1500 - kept.len() as u16..1500));
}

#[test]
fn a_group_takes_back_the_stored_backlog_of_a_member_that_expires() {
    let mut sim = Sim::new();
    let first = sim.subscriber(lasting("first"), "$share/g/t", 1);
    sim.drop_connection(first);
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=700);
    let second = sim.subscriber(client("second"), "$share/g/t", 1);
    sim.pass(seconds(3600));
    assert_eq!(sim.consume(second), events(1..=700));
}

#[test]
fn a_connected_lasting_subscriber_loses_nothing_that_was_acknowledged() {
    let mut sim = Sim::with(|settings| settings.qos.queue_length = 10);
    let subscriber = sim.subscriber(ConnectRequest { window: Some(1), ..lasting("c") }, "t", 1);
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=22);
    assert_eq!(sim.consume(subscriber), events(1..=21));
    assert_eq!(sim.take(publisher)[20..], ["puback 21", "puback 22 QuotaExceeded"]);
}

#[test]
fn a_long_group_name_counts_against_its_queue() {
    let mut sim = Sim::with(|settings| settings.qos.queue_size = 10_000);
    let away = sim.subscriber(lasting("c"), &format!("$share/{}/t", "g".repeat(4000)), 1);
    sim.drop_connection(away);
    let publisher = sim.connect(client("publisher"));
    publish_each(&mut sim, publisher, 1..=9);
    let back = sim.knock(lasting("c"));
    assert_eq!(sim.consume(back)[1..], events(8..=9));
}

#[test]
fn a_publisher_that_outruns_the_store_is_paused_and_no_other() {
    let mut sim = Sim::new();
    let [publisher, bystander] = ["publisher", "bystander"].map(|name| sim.connect(client(name)));
    sim.store.delay();
    for number in 0..=SlowStore::BEHIND {
        assert_eq!(sim.interest(publisher), SocketInterest::Read);
        sim.send(publisher, message("t", number).retained());
    }
    sim.send(bystander, message("t", "not stored"));
    assert_eq!(sim.interest(publisher), SocketInterest::Wait);
    assert_eq!(sim.interest(bystander), SocketInterest::Read);
    sim.finish_all();
    sim.pass(millis(1));
    assert_eq!(sim.interest(publisher), SocketInterest::Read);
}

#[test]
fn one_event_larger_than_the_send_buffer_does_not_cost_the_next_ones() {
    let mut sim = Sim::with(|it| (it.mqtt.send_buffer, it.mqtt.max_packet_size) = (1024, 4 << 20));
    let subscriber = sim.subscriber(client("c"), "t", 0);
    let publisher = sim.connect(client("publisher"));
    sim.send(publisher, message("t", "x".repeat(3 << 20)));
    sim.send(publisher, message("t", "next"));
    assert_eq!(sim.consume(subscriber)[1..], ["t next"]);
}
