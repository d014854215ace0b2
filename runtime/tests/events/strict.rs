//! Tests of UUIDs, newtypes, collections, options and aliases: the broker runs all of each.

#![expect(clippy::neg_cmp_op_on_partial_ord, reason = "each test is also negated")]

use std::collections::HashSet;

use brokersmith_runtime::events::Filter;
use brokersmith_runtime::{filter, strict_filter};
use fastrand::Rng;
use serde_json::json;
use uuid::Uuid;

use crate::broker::Broker;
use crate::filters::pick;
use crate::fleet::{Caseless, DriverId, Meters, Plate, Trip};

const IDS: [Uuid; 3] = [Uuid::nil(), Uuid::from_u128(0xabc_def << 90), Uuid::max()];

/// With a UUID in each spelling that serde reads, and each name of an aliased field.
fn payload(rng: &mut Rng) -> String {
    let mut id = || {
        let id = pick(rng, IDS);
        let upper = id.to_string().to_uppercase();
        let all = [id.to_string(), upper, id.simple().to_string(), id.urn().to_string()];
        all[rng.usize(..4)].clone()
    };
    let (id, driver) = (id(), id());
    let mut trip = json!({
        "id": id, "driver": driver, "plate": pick(rng, ["B-1", "b-1"]), "length": rng.u8(..4),
        "depot": rng.bool().then(|| json!({pick(rng, ["gate", "no"]): rng.u8(..3)})),
        pick(rng, ["speed", "kmh", "v"]): rng.u8(..6), "load": pick(rng, [None, Some(0), Some(3)]),
        "note": pick(rng, [None, Some("late"), Some("on time")]),
        "tags": pick(rng, [&[][..], &["cold"], &["big", "cold"], &["colder"]]),
        "stops": pick(rng, [&[][..], &[1], &[2, 3]]), "city": pick(rng, ["Rome", "ROME", "Oslo"]),
    });
    trip.as_object_mut().unwrap().remove(pick(rng, ["depot", "load", "note", "none"]));
    trip.to_string()
}

/// Each condition and its opposite, with its text.
macro_rules! both_ways {
    ($t:ident: $($test:expr),* $(,)?) => {
        [$(
            (stringify!($test), strict_filter!(|$t: Trip| $test)),
            (stringify!(!$test), strict_filter!(|$t: Trip| !$test)),
        )*]
    };
}

fn check<const N: usize>(filters: [(&str, Filter<Trip>); N], is_exact: bool) {
    let rng = &mut Rng::with_seed(7);
    for (text, filter) in filters {
        assert_eq!(filter.gap(), None, "{text}");
        let (tree, mut broker) = (filter.tree().expect(text), Broker::new());
        broker.subscribe(Trip::TOPIC, "tree", tree).unwrap();
        for payload in (0..60).map(|_| payload(rng)) {
            broker.publish(Trip::TOPIC, &payload, false).unwrap();
            let matches = filter.matches(&serde_json::from_str(&payload).unwrap());
            let arrives = broker.has_delivered();
            assert!(arrives == matches || (arrives && !is_exact), "{text}: {tree} on {payload}");
        }
    }
}

#[test]
fn uuids_are_compared_in_every_spelling() {
    let (id, driver) = (IDS[1], DriverId(IDS[1]));
    check(both_ways![t: t.id == id, t.driver != driver, IDS.contains(&t.id)], true);
    check(both_ways![t: t.id < id, t.driver >= driver], false);
}

#[test]
fn a_newtype_is_compared_as_the_value_in_it() {
    let limit = Meters(2);
    check(
        both_ways![t: t.length < limit, t.length == Meters(1), t.length.0 > 1, t.plate.text == "B-1"],
        true,
    );
    let plate = Plate { text: "B-1".into() };
    check([("plate", strict_filter!(|t: Trip| t.plate == plate))], true);
}

#[test]
fn ranges_and_collections_contain() {
    let (low, cold) = (2, &*String::from("cold").leak());
    check(
        both_ways![t:
            (1..4).contains(&t.speed), (low..=4).contains(&t.speed), (..low).contains(&t.speed),
            [1, 5].contains(&t.speed), t.stops.contains(&2), t.tags.contains(&"cold".to_string()),
            t.tags.iter().any(|tag| tag == cold),
        ],
        true,
    );
    let (range, list, set) = (Meters(1)..Meters(3), Vec::from([0, 3]), HashSet::from([1, 4]));
    let (none, tag) = (Vec::new(), String::from("big"));
    let captured = [
        ("range", strict_filter!(|t: Trip| range.contains(&t.length))),
        ("list", strict_filter!(|t: Trip| list.contains(&t.speed))),
        ("set", strict_filter!(|t: Trip| !set.contains(&t.speed))),
        ("empty", strict_filter!(|t: Trip| none.contains(&t.speed))),
        ("tag", strict_filter!(|t: Trip| t.tags.contains(&tag))),
    ];
    check(captured, true);
}

#[test]
fn the_value_in_an_option_is_tested() {
    check(
        both_ways![t:
            t.load.is_some_and(|load| load > 1), t.load.is_none_or(|load| load > 1 && t.speed < 3),
            t.note.as_deref().is_some_and(|note| note.starts_with("on")),
            t.note.as_ref().is_some_and(|note| note == "late"),
            t.depot.as_ref().is_some_and(|depot| depot.gate != 1),
        ],
        true,
    );
}

#[test]
fn a_field_is_found_under_each_alias() {
    check(both_ways![t: t.speed > 2, t.speed == 3, matches!(t.speed, 0 | 4..)], true);
}

#[test]
fn a_gap_says_why_a_part_stays_with_the_subscriber() {
    let doubled = filter!(|t: Trip| t.speed * 2 > 4 && t.length.0 > 1);
    assert!(doubled.tree().is_some() && doubled.gap().is_some() && !doubled.is_strict());

    let rome = Caseless("Rome".into());
    let by_hand = filter!(|t: Trip| t.city == rome);
    assert_eq!(by_hand.tree(), None);
    assert!(by_hand.gap().unwrap().contains("newtype"));
}
