//! What one client's subscriptions may cost in time and memory.

use serde_json::json;

use crate::broker::{Broker, IN_USE, MEMORY};
use crate::packets::{client, lasting, unsubscribe};

const MISSED: &str = "would cost more";
const THROTTLED_MILLIS: u64 = 10_000;

/// Distinct filters that no index narrows down, and that take 2,000 steps each if `a` is 1.
fn long_filters(count: usize, notify: &str) -> impl Iterator<Item = String> {
    let rest = " OR a * a = 0".repeat(399);
    (2..2 + count).map(move |n| format!("$sub/{notify}where=a * a = {n}{rest}/t"))
}

#[test]
fn ordinary_correlations_are_served_at_any_rate() {
    let mut broker = Broker::new();
    let filter = |n| format!("$sub/where=sequence(a >= 0, b = $1.a, within: {n}h)/t");
    let on = broker.subscriber(client("watcher"), (1..=100).map(filter));
    (0..500).for_each(|a| broker.publish("t", json!({"a": a, "b": -1})));
    broker.publish("t", json!({"b": 7}));
    assert_eq!((broker.take(on).len(), broker.drops("")), (100, 0));
}

#[test]
fn many_indexed_filters_are_served_at_any_rate() {
    let mut broker = Broker::new();
    let filter = |n| format!("$sub/where=id = {} AND x * x > {}/t", n / 5, n % 5);
    let on = broker.subscriber(client("watcher"), (0..5000).map(filter));
    (0..5000).for_each(|n| broker.publish("t", json!({"id": n % 1000, "x": 2})));
    assert_eq!((broker.take(on).len(), broker.drops("")), (20_000, 0));
}

#[test]
fn long_filters_count_as_several_scanned_ones() {
    let mut broker = Broker::new();
    let on = broker.connect(client("greedy"));
    let refused = long_filters(300, "").position(|filter| !broker.try_subscribe(on, &filter));
    assert_eq!(refused, Some(16 + 79), "a bucket has room for 16, and 160,000 steps for 79");
    broker.send(on, unsubscribe(&long_filters(50, "").last().unwrap()));
    assert_eq!(broker.take(on), ["unsuback"]);
    assert!(broker.try_subscribe(on, &long_filters(300, "").last().unwrap()));
}

#[test]
fn the_shapes_of_a_clients_long_topic_filters_are_limited() {
    let filter =
        |n: u32| Vec::from_iter((0..32).map(|bit| ["+", "a"][(n >> bit) as usize & 1])).join("/");
    for prefix in ["", "$sub/where=x = 1/"] {
        let mut broker = Broker::new();
        let on =
            broker.subscriber(client("greedy"), (0..512).map(|n| format!("{prefix}{}", filter(n))));
        let (last, next) = (format!("{prefix}{}", filter(511)), format!("{prefix}{}", filter(512)));
        assert!(!broker.try_subscribe(on, &next));
        assert!(broker.try_subscribe(on, &last.replace('a', "b")), "it has that shape already");
        broker.subscriber(client("other"), [&next]);
        broker.send(on, unsubscribe(&format!("{prefix}{}", filter(0))));
        broker.take(on);
        assert!(broker.try_subscribe(on, &next));
    }
}

#[test]
fn a_costly_client_is_served_at_a_low_rate_and_disconnected_at_a_high_one() {
    let mut broker = Broker::new();
    let greedy = broker.subscriber(client("greedy"), long_filters(50, ""));
    let modest = broker.subscriber(client("modest"), long_filters(1, ""));
    for _ in 0..50 {
        broker.publish("t", json!({"a": 1}));
        broker.pass(30);
    }
    assert!(!broker.was_disconnected(greedy));
    (0..50).for_each(|_| broker.publish("t", json!({"a": 1})));
    assert!(broker.was_disconnected(greedy));
    broker.publish("t", json!({"a": 0}));
    assert_eq!(broker.take(modest).len(), 1);
}

#[test]
fn a_persistent_session_is_throttled_for_a_while_and_keeps_its_plain_subscriptions() {
    let mut broker = Broker::new();
    let on = broker.subscriber(lasting("greedy"), long_filters(50, "").chain(["t".to_owned()]));
    (0..50).for_each(|_| broker.publish("t", json!({"a": 1})));
    assert!(broker.was_disconnected(on));
    let (on, missed) = (broker.connect(lasting("greedy")), broker.drops(MISSED));
    (0..500).for_each(|_| broker.publish("t", json!({"a": 1})));
    assert_eq!((broker.take(on).len(), broker.drops(MISSED) - missed), (500, 500));
    broker.pass(THROTTLED_MILLIS);
    broker.publish("t", json!({"a": 0}));
    assert_eq!(broker.take(on).len(), 51);
}

#[test]
fn a_mailbox_is_throttled_too() {
    let mut broker = Broker::new();
    broker.subscriber(client("greedy"), long_filters(50, "notify=pull(mailbox: 'box')&"));
    (0..100).for_each(|_| broker.publish("t", json!({"a": 1})));
    assert!((50..70).contains(&broker.drops(MISSED)), "{}", broker.drops(MISSED));
}

#[test]
fn one_event_has_a_bounded_number_of_routes_and_those_that_go_on_costing_are_removed() {
    let variants: [fn(usize) -> String; 2] =
        [|n| format!("$share/{n}/t"), |n| format!("$sub/where=$topic = 't' OR $topic = '{n}'/t")];
    for variant in variants {
        let mut broker = Broker::new();
        let on = broker.subscriber(lasting("greedy"), (0..30_000).map(variant).chain(["u".into()]));
        let bystander = broker.subscriber(client("bystander"), ["t"]);
        broker.publish("t", "");
        let got = broker.take(on);
        assert!(got.len() <= 25_001 && got[got.len() - 1] == "disconnect QuotaExceeded");
        for _ in 0..300 {
            broker.publish("t", "");
            broker.pass(0);
        }
        assert_eq!((broker.take(bystander).len(), broker.subscriptions()), (301, 2));
    }
}

#[test]
fn a_group_is_paid_for_by_a_member_that_can() {
    let mut broker = Broker::new();
    let group = "$share/g/$sub/where=a * a = 1/t";
    let founder = broker.subscriber(client("founder"), [group]);
    let modest = broker.subscriber(client("modest"), [group]);
    let greedy = broker.subscriber(lasting("greedy"), long_filters(50, "").chain([group.into()]));
    brokersmith_runtime::wiring::mqtt::hang_up(&mut broker.kernel, founder, &"left");
    for _ in 0..50 {
        broker.publish("t", json!({"a": 1}));
        broker.pass(0);
    }
    assert!(broker.was_disconnected(greedy));
    broker.take(modest);
    (0..10).for_each(|_| broker.publish("t", json!({"a": 1})));
    assert_eq!(broker.take(modest).len(), 10);
}

#[test]
fn large_events_make_a_subscriber_miss_them_but_never_disconnect_it() {
    let mut broker = Broker::new();
    let filter = |n| format!("$sub/where=$data LIKE '%25b{n}%25'/t");
    let on = broker.subscriber(client("reader"), (0..100).map(filter));
    (0..20).for_each(|_| broker.publish("t", "a".repeat(1 << 20)));
    broker.publish("t", "ab7a");
    assert_eq!((broker.take(on).len(), broker.drops(MISSED)), (1, 20));
}

#[test]
fn windows_that_close_at_once_take_turns_and_miss_no_event() {
    let mut broker = Broker::new();
    let on =
        broker.subscriber(client("watcher"), ["$sub/where=window(TRUE, size: 1s, by: $data)/t"]);
    (0..10_000).for_each(|key| broker.publish("t", key));
    broker.turn(1000);
    let early = broker.take(on).len();
    assert!((1..5000).contains(&early), "{early} in one turn");
    (0..300).for_each(|_| broker.publish("t", 9999));
    broker.pass(0);
    let first = broker.take(on);
    assert!(early + first.len() == 10_000 && first.iter().all(|it| it.ends_with(r#""count":1}"#)));
    broker.pass(1000);
    assert!(matches!(&broker.take(on)[..], [only] if only.ends_with(r#""count":300}"#)));
    assert_eq!(broker.drops(""), 0);
}

#[test]
fn results_that_are_given_over_several_turns_are_still_in_one_match_each() {
    let mut broker = Broker::new();
    let inner = "window(TRUE, size: 1s, by: $data)";
    let filter = format!("$sub/where=sequence({inner}, {inner}, within: 1m, by: key)/t");
    let on = broker.subscriber(client("watcher"), [filter]);
    let results = [(); 4].map(|()| {
        (0..1000).for_each(|key| broker.publish("t", key));
        broker.pass(1000);
        broker.take(on).len()
    });
    assert_eq!(results, [0, 1000, 0, 1000]);
}

#[test]
fn timers_are_charged_and_wait_while_their_client_is_throttled() {
    let mut broker = Broker::new();
    let filter = "$sub/where=window(TRUE, size: 100s, slide: 1ms, by: $data, having: count = 0)/t";
    let on = broker.subscriber(lasting("greedy"), [filter]);
    (0..200).for_each(|key| broker.publish("t", key));
    broker.pass(99_000);
    assert!(broker.was_disconnected(on));
    broker.pass(1);
    assert!(
        broker.kernel.deadline().is_some_and(|due| broker.kernel.now().until(due).as_secs() > 1)
    );
}

#[test]
fn operator_state_is_counted_and_the_largest_holder_yields_when_memory_is_short() {
    let mut broker = Broker::new();
    let watch = |topic| [format!("$sub/where=silence(TRUE, for: 1m, by: id)/{topic}")];
    let large = broker.subscriber(client("large"), watch("large"));
    let small = broker.subscriber(client("small"), watch("small"));
    let fill = |broker: &mut Broker, topic, ids: std::ops::Range<u32>| {
        ids.for_each(|id| broker.publish(topic, json!({"id": id, "padding": "x".repeat(10_000)})));
    };
    let before = broker.kernel.count_memory();
    fill(&mut broker, "large", 0..400);
    assert!((4_000_000..4_500_000).contains(&(broker.kernel.count_memory() - before)));

    IN_USE.set(MEMORY / 16 * 10);
    broker.pass(1);
    let evicted = broker.drops("near `limits.memory`");
    assert!((190..210).contains(&evicted), "{evicted}");
    fill(&mut broker, "large", 400..500);
    fill(&mut broker, "small", 0..5);
    let replaced = broker.drops("used up their memory");
    assert!((100..=101).contains(&replaced), "it cannot grow: {replaced}");

    IN_USE.set(0);
    fill(&mut broker, "large", 500..600);
    broker.pass(60_000);
    let left = broker.take(large);
    assert_eq!((left.len() as u64, broker.take(small).len()), (600 - evicted - replaced, 5));
    assert!(left[0].contains(&format!(r#""key":{},"#, evicted + replaced)), "the oldest went");
}
