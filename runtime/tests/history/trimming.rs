//! `history.max-age` and `history.max-size`.

use std::time::Duration;

use crate::packets::client;
use crate::rig::{Broker, START, range};

#[test]
fn old_events_go_and_a_since_before_them_says_so() {
    let mut broker = Broker::with(|it| it.max_age = Duration::from_secs(60));
    broker.count(0..600);
    broker.pass(30_000);
    broker.count(600..602);
    assert_eq!(broker.try_subscribe("$sub/since=30s/t/#"), Ok(None));
    broker.pass(30_001);
    assert_eq!(broker.replay("$sub/since=1h/t/#"), [600, 601]);

    let last_gone = START * 1000 + 599;
    assert_eq!(broker.try_subscribe(&format!("$sub/since={last_gone}/t/#")), Ok(None));
    let warning = broker.try_subscribe(&format!("$sub/since={}/t/#", last_gone - 1));
    assert!(warning.unwrap().unwrap().contains("before the oldest event"));
    assert_eq!(broker.drops(""), 0);
}

#[test]
fn a_reader_that_trimming_overtakes_is_counted_and_goes_on() {
    // Each event has 8 bytes.
    let mut broker = Broker::with(|it| it.max_size = 8000);
    let on = broker.subscriber(client("c"), "$sub/since=0/t/#", 0);
    broker.count(10_000..15_000);
    let numbers = broker.numbers(on);
    assert!(numbers.is_sorted_by(|a, b| a < b) && numbers.len() < 5000);
    assert!(numbers.ends_with(&range(14_100..15_000)));
    assert_eq!(broker.drops("trimmed before"), 1);
    assert!((900..=1000).contains(&broker.replay("$sub/since=0/t/#").len()));
}
