//! Subscriptions with `since`.

use brokersmith_runtime::wiring::Time;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish, PublishProperties};
use serde_json::json;

use crate::packets::{self, client, lasting, message};
use crate::rig::{Broker, START, data, properties, range};

#[test]
fn since_is_a_duration_a_time_or_an_offset() {
    let mut broker = Broker::new();
    for number in 0..5 {
        broker.publish("t/n", number);
        broker.pass(10_000);
    }
    assert_eq!(broker.replay("$sub/since=20s/t/#"), [3, 4]);
    assert_eq!(broker.replay("$sub/since=2023-11-14T22:13:30Z/t/#"), [1, 2, 3, 4]);
    assert_eq!(broker.replay("$sub/since=1h&where=$data > 2/t/+"), [3, 4]);

    let on = broker.subscriber(client("c"), "$sub/since=1h/t/#", 0);
    let third = broker.consume(on).remove(2);
    assert_eq!(properties(&third, "broker-time"), ["2023-11-14T22:13:40.000Z"]);
    let offset = properties(&third, "broker-offset")[0];
    assert_eq!(broker.replay(&format!("$sub/since={offset}/t/#")), [3, 4]);
}

#[test]
fn a_slow_subscriber_gets_each_event_once_while_more_are_published() {
    for (request, qos) in [(client("c"), 0), (client("c"), 1), (lasting("c"), 1)] {
        let mut broker = Broker::new();
        broker.count(0..3000);
        let on = broker.subscriber(request, "$sub/since=1h/t/#", qos);
        broker.count(3000..4000);
        assert_eq!(broker.numbers(on), range(0..4000));
        // It is live now, and this is more than its buffer and its queue hold.
        broker.count(4000..8000);
        assert_eq!(broker.numbers(on), range(4000..8000));
        assert_eq!(broker.drops(""), 0);
    }
}

#[test]
fn it_goes_live_although_each_page_is_out_of_date() {
    let mut broker = Broker::new();
    broker.count(0..10);
    broker.store.delay();
    let on = broker.subscriber(client("c"), "$sub/since=1h/t/#", 0);
    for number in 10..20 {
        broker.store.finish(true);
        broker.publish("t/n", number);
        broker.pass(0);
    }
    // The store has yet to finish the last.
    assert_eq!(broker.numbers(on), range(0..20));
}

#[test]
fn a_failed_read_is_made_again() {
    let mut broker = Broker::new();
    broker.count(0..10);
    broker.store.delay();
    let on = broker.subscriber(client("c"), "$sub/since=1h/t/#", 0);
    for succeeds in [false, true] {
        broker.store.finish(succeeds);
        broker.pass(0);
        broker.pass(1000);
    }
    assert_eq!(broker.numbers(on), range(0..10));
}

#[test]
fn a_persistent_session_keeps_its_position_when_it_subscribes_again() {
    let mut broker = Broker::new();
    broker.count(0..5);
    let on = broker.subscriber(lasting("c"), "$sub/since=1h/t/#", 0);
    assert_eq!(broker.numbers(on), range(0..5));
    broker.hang_up(on);
    broker.count(5..10);
    let on = broker.subscriber(lasting("c"), "$sub/since=1h/t/#", 0);
    assert_eq!(broker.numbers(on), range(5..10));
}

#[test]
fn a_replay_that_passes_nothing_takes_many_turns_and_allocates_for_no_event() {
    let mut broker = Broker::new();
    (0..50_000).for_each(|number| broker.publish("t/n", json!({"n": number})));
    let (mut on, mut turns) = (None, 0);
    let allocations = allocation_counter::measure(|| {
        on = Some(broker.subscriber(client("c"), "$sub/since=1h&where=n >= 49999/t/#", 0));
        while broker.kernel.deadline().is_some_and(|due| due <= broker.kernel.now()) {
            broker.turn(0);
            turns += 1;
        }
    });
    assert_eq!(broker.consume(on.unwrap()).len(), 1);
    assert!(turns > 20, "{turns}");
    assert!(allocations.count_total < 5000, "{allocations:?}");
}

#[test]
fn rights_and_expiry_hold_as_they_are_now_and_retained_messages_are_not_sent() {
    let mut broker = Broker::new();
    broker.send(broker.publisher, message("t/old", 0).retained());
    broker.pass(60_000);
    broker.publish("t/secret", 1);
    broker.send(broker.publisher, message("t/brief", 2).expiring(1));
    broker.publish("t/n", 3);
    broker.pass(5000);
    let guest = broker.subscriber(client("guest"), "$sub/since=30s/t/#", 0);
    assert_eq!(broker.numbers(guest), [3]);
    assert_eq!(broker.replay("$sub/since=30s/t/#"), [1, 3]);
}

#[test]
fn other_topics_arrive_live_and_no_publisher_can_forge_an_offset() {
    let mut broker = Broker::new();
    broker.publish("u", 0);
    let on = broker.subscriber(client("c"), "$sub/since=1h/#", 0);
    for topic in ["u", "t/n"] {
        let user_properties = vec![("broker-offset".into(), "7".into())];
        let forged = PublishProperties { user_properties, ..<_>::default() };
        let publish = Publish::new(topic, QoS::AtMostOnce, "1", Some(forged));
        broker.send(broker.publisher, Packet::Publish(publish));
    }
    let [other, kept] = broker.consume(on).try_into().unwrap();
    assert!(properties(&other, "broker-offset").is_empty());
    assert_eq!(properties(&kept, "broker-offset"), [(START * 1000).to_string()]);
}

#[test]
fn a_time_is_the_wall_clocks_at_the_event_though_that_steps() {
    let mut broker = Broker::new();
    broker.publish("t/n", 0);
    broker.pass(1000);
    broker.kernel.set_wall_clock(Time::from_millis(START + 3_600_000));
    broker.publish("t/n", 1);
    let on = broker.subscriber(client("c"), "$sub/since=1m/t/#", 0);
    let events = broker.consume(on);
    let times = Vec::from_iter(events.iter().flat_map(|it| properties(it, "broker-time")));
    assert_eq!(times, ["2023-11-14T22:13:20.000Z", "2023-11-14T23:13:20.000Z"]);
    assert_eq!(broker.replay("$sub/since=2023-11-14T22:30:00Z/t/#"), [1]);
    assert_eq!(broker.replay("$sub/since=2023-11-14T22:13:20Z/t/#"), [0, 1]);
}

#[test]
fn a_mailbox_is_filled_as_it_has_room() {
    let mut broker = Broker::new();
    broker.count(0..2500);
    broker.subscriber(client("maker"), "$sub/since=1h&notify=pull(mailbox: 'box')/t/#", 0);
    let mut all = Vec::new();
    for _ in 0..12 {
        broker.pass(100);
        let poll = broker.ask("c", "mailbox.poll", &json!({"mailbox": "box", "max": 1000}));
        broker.ask("c", "mailbox.ack", &json!({"mailbox": "box", "cursor": poll["cursor"]}));
        all.extend(data(&poll));
    }
    assert_eq!(all, range(0..2500));
}

#[test]
fn unsubscribing_in_the_middle_lets_the_next_subscription_go_on() {
    let mut broker = Broker::new();
    broker.count(0..3000);
    broker.publish("t/last", 9999);
    let on = broker.subscriber(client("c"), "$sub/since=1h/t/n", 0);
    broker.send(on, packets::subscribe("$sub/since=1h/t/last", 0));
    broker.send(on, packets::unsubscribe("$sub/since=1h/t/n"));
    let numbers = broker.numbers(on);
    assert!(numbers.len() < 3000);
    assert_eq!(numbers.last(), Some(&9999));
}

#[test]
fn what_cannot_be_served_is_refused_with_its_cause() {
    let mut broker = Broker::new();
    for (filter, hint) in [
        ("$sub/since=yesterday/t/#", "must be a duration"),
        ("$sub/since=1h/u/#", "`history.topics`"),
        ("$share/g/$sub/since=1h/t/#", "shared subscription"),
        ("$sub/since=1h&where=window(TRUE, size: 1m)/#", "wholly within"),
    ] {
        let reason = broker.try_subscribe(filter).unwrap_err();
        assert!(reason.contains(hint), "{filter}: {reason}");
    }
}

#[test]
fn a_since_that_is_yet_to_come_begins_now_and_says_so() {
    for since in ["9999999999999999", "2099-01-01T00:00:00Z"] {
        let (mut broker, filter) = (Broker::new(), format!("$sub/since={since}/t/#"));
        broker.publish("t/n", 0);
        let warning = broker.try_subscribe(&filter).unwrap();
        assert!(warning.is_some_and(|it| it.contains("after the newest event")), "{since}");
        let on = broker.subscriber(client("late"), &filter, 0);
        broker.publish("t/n", 1);
        assert_eq!(broker.numbers(on), [1], "{since}");
    }
}
