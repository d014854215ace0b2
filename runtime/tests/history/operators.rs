//! Operators over the past.

use crate::packets::client;
use crate::rig::{Broker, json_of, properties};

#[test]
fn a_silence_is_found_in_the_events_own_time_and_then_in_the_present() {
    let mut broker = Broker::new();
    for pause in [5, 5, 60, 5, 0] {
        broker.publish("t/n", 1);
        broker.pass(pause * 1000);
    }
    let on = broker.subscriber(client("c"), "$sub/since=1h&where=silence(TRUE, for: 30s)/t/#", 0);
    let [past] = broker.consume(on).try_into().unwrap();
    assert_eq!(properties(&past, "broker-time"), ["2023-11-14T22:14:00.000Z"]);

    broker.pass(20_000);
    broker.publish("t/n", 1);
    broker.pass(29_999);
    assert!(broker.consume(on).is_empty());
    broker.pass(1);
    assert_eq!(broker.consume(on).len(), 1);
}

#[test]
fn results_wait_for_room_and_no_timer_runs_meanwhile() {
    let mut broker = Broker::new();
    for _ in 0..3 {
        (0..1500).for_each(|key| broker.publish(&format!("t/{key}"), 1));
        broker.pass(60_000);
    }
    let filter = "$sub/since=1h&where=window(TRUE, size: 1m, by: $topic)/t/#";
    let on = broker.subscriber(client("c"), filter, 0);
    broker.pass(600_000);
    let results = broker.consume(on);
    assert_eq!(results.len(), 4500);
    assert!(results.iter().all(|result| json_of(result)["count"] == 1));
    assert_eq!(broker.drops(""), 0);
}
