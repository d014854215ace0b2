//! Holds the index to the plain evaluator, and to nominating few.

use std::rc::Rc;

use fastrand::Rng;

use super::{Index, SCANNED};
use crate::features::json::Json;
use crate::features::sql;
use crate::query::filter::random::{condition, event, pick};
use crate::query::filter::*;
use crate::types::event::{Envelope, Event};
use crate::types::ids::SubscriptionId;
use crate::types::route::Route;
use crate::types::time::Time;
use crate::types::topics;

const TOPIC_FILTERS: [&str; 3] = ["t/1", "t/+", "#"];

fn route_to(number: usize) -> Route {
    Route::to(SubscriptionId::from_index(number))
}

fn routed(index: &mut Index<Json>, event: &Event<'_>) -> Vec<usize> {
    let mut found = Vec::new();
    index.route(event, Time::default(), &mut found);
    let mut numbers: Vec<_> = found.iter().map(|route| route.subscription().index()).collect();
    numbers.sort_unstable();
    numbers
}

#[test]
fn the_index_finds_what_the_evaluator_would_as_filters_come_and_go() {
    let mut matches = 0;
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let (mut index, mut reader) = (Index::new(Json::default()), Reader::default());
        let mut slots: Vec<Option<(&str, Filter)>> = vec![None; 20 << seed];
        for _ in 0..150 {
            for _ in 0..slots.len() / 10 {
                let (number, twin) = (rng.usize(..slots.len()), rng.usize(..slots.len()));
                if let Some((topic, filter)) = slots[number].take() {
                    index.remove(topic, &filter, route_to(number));
                    continue;
                }
                let twin = slots[twin].as_ref().filter(|_| rng.u8(..4) == 0);
                let filter =
                    Rc::new(twin.map_or_else(|| condition(&mut rng, 2), |it| Expr::clone(&it.1)));
                let topic = pick(&mut rng, &TOPIC_FILTERS);
                index.insert(topic, &filter, route_to(number));
                reader.add_all(&filter);
                slots[number] = Some((topic, filter));
            }
            for _ in 0..4 {
                let event = event(&mut rng);
                let (topic, event) = (event.topic(), event.view());
                let row = reader.read(&event, &Json::default(), Time::default());
                let is_match = |(filter_topic, filter): &(&str, Filter)| {
                    topics::matches(filter_topic, topic) && filter.matches(&row)
                };
                let expected: Vec<_> =
                    (0..slots.len()).filter(|n| slots[*n].as_ref().is_some_and(is_match)).collect();
                let found = routed(&mut index, &event);
                let differs = |n: &usize| found.contains(n) != expected.contains(n);
                assert_eq!(
                    found,
                    expected,
                    "{:?} on {event:?}",
                    (0..slots.len()).find(differs).map(|n| &slots[n])
                );
                matches += found.len();
            }
        }
        for (number, slot) in slots.iter().enumerate() {
            slot.iter()
                .for_each(|(topic, filter)| _ = index.remove(topic, filter, route_to(number)));
        }
        assert!(index.is_empty());
    }
    assert!(matches > 10_000, "only {matches} matches were checked");
}

/// Subscribes `count` times, and gives what one event matches and how many filters it met.
fn among(
    count: usize,
    subscription: impl Fn(usize) -> (String, String),
    payload: &str,
) -> (Vec<usize>, usize) {
    let mut index = Index::new(Json::default());
    for number in 0..count {
        let (topic, text) = subscription(number);
        assert!(
            index.insert(&topic, &Rc::new(sql::parse(&text).unwrap()), route_to(number)).weight
                < SCANNED,
            "{text}"
        );
    }
    let publisher = Rc::default();
    let event =
        Event::new("t/77", <_>::default(), payload.as_bytes(), &publisher, Envelope::default());
    (routed(&mut index, &event), index.nominated())
}

#[test]
fn few_are_nominated_however_alike_the_filters_are() {
    type Shape = fn(usize) -> String;
    let event = r#"{"kind":"trade","id":77,"x":7,"y":7,"z":0,"name":"n77-a","low":4999}"#;
    let shapes: [(Shape, usize); 7] = [
        (|n| format!("kind = 'trade' AND id = {n}"), 77),
        (|n| format!("x = {} AND y = {} AND z = {}", n % 10, n / 10 % 10, n / 100), 77),
        (|n| format!("kind = 'trade' AND id BETWEEN {n} AND {n}.5"), 77),
        (|n| format!("kind = 'trade' AND name LIKE 'n{n}-%'"), 77),
        (|n| format!("kind IN ('trade', 'quote') AND (id = {n} OR name = 'n{n}')"), 77),
        (|n| format!("kind = 'trade' AND id = {n} AND x * y > 0"), 77),
        (|n| format!("kind = 'trade' AND low <= {n}"), 4999),
    ];
    for (shape, expected) in shapes {
        let (found, nominated) = among(5000, |n| ("t/#".to_owned(), shape(n)), event);
        assert!(found == [expected] && nominated < 40, "{}: {found:?} of {nominated}", shape(0));
    }
    assert_eq!(among(5000, |n| (format!("t/{n}"), "x * y > 0".to_owned()), event), (vec![77], 1));
}

#[test]
fn equal_filters_are_evaluated_once() {
    let (found, nominated) =
        among(1000, |_| ("#".to_owned(), "x * 2 > 1".to_owned()), r#"{"x":1}"#);
    assert_eq!((found.len(), nominated), (1000, 1));
}

#[test]
fn a_crowd_of_open_ranges_that_leave_work_for_the_evaluator_is_scanned() {
    let mut index = Index::new(Json);
    let mut insert = |n, text: String| {
        index.insert("t", &Rc::new(sql::parse(&text).unwrap()), route_to(n)).weight
    };
    assert!((0..1000).all(|n| insert(n, format!("x < {n}")) == 0));
    assert!((1000..2000).all(|n| insert(n, format!("x < {n}")) <= 1));
    assert_eq!(insert(2000, "x < 5000 AND y <> 1".to_owned()), SCANNED);
}
