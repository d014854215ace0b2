//! Steps that read earlier ones, whose partial matches are indexed.

use brokersmith_runtime::wiring::filter::{Expr, Typing};
use brokersmith_runtime::wiring::operator::Budget;
use brokersmith_runtime::wiring::work::{self, Work};
use brokersmith_runtime::wiring::{Envelope, Event, PropertiesBuf, Property, sql};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::rig::Rig;

/// Values that are equal or ordered in surprising ways.
fn value(rng: &mut Rng) -> Value {
    let odd = json!([
        -0.0,
        0.5,
        2.0,
        "2",
        " 2.0",
        "x",
        "y",
        "true",
        " TRUE",
        true,
        false,
        null,
        [1],
        {},
        1e300,
        9_007_199_254_740_992_u64,
        9_007_199_254_740_993_u64,
        9_007_199_254_740_992.0,
        i64::MAX
    ]);
    let odd = odd.as_array().unwrap();
    if rng.bool() { json!(rng.i64(-3..9)) } else { odd[rng.usize(..odd.len())].clone() }
}

fn comparison(rng: &mut Rng, earlier: usize) -> String {
    let field = |rng: &mut Rng| ["a", "b", "p"][rng.usize(..3)];
    let own = format!("{}{}", field(rng), ["", "", " * 2"][rng.usize(..3)]);
    let other = format!("${earlier}.{}{}", field(rng), ["", "", " + 3", " / 0.0"][rng.usize(..4)]);
    let sign = ["=", "=", "=", "<", "<=", ">", ">=", "<>"][rng.usize(..8)];
    if rng.bool() { format!("{own} {sign} {other}") } else { format!("{other} {sign} {own}") }
}

/// Gives each comparison `typing`. If they are to be `hidden` from the index, it negates them twice.
fn rewrite(expr: &mut Expr, typing: Typing, hidden: bool) {
    expr.children_mut().for_each(|child| rewrite(child, typing, hidden));
    if let Expr::Compare(_, own, _) = expr {
        *own = typing;
        if hidden {
            *expr = !!expr.clone();
        }
    }
}

#[test]
fn the_index_of_partial_matches_finds_what_a_scan_does() {
    let (mut total, mut spared) = (0, 0);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (mut steps, mut filled) = (vec!["step = 0".to_owned()], vec![1]);
        for number in 1..rng.usize(2..5) {
            let count = rng.usize(1..3);
            let earlier = Vec::from_iter((0..count).map(|_| filled[rng.usize(..filled.len())]));
            let parts = Vec::from_iter(earlier.into_iter().map(|it| comparison(rng, it)));
            let condition = format!("step = {number} AND {}", parts.join(" AND "));
            let is_absent = rng.u8(..4) == 0;
            filled.extend((!is_absent).then_some(number + 1));
            steps.push(if is_absent { format!("absent({condition})") } else { condition });
        }
        let text = format!("sequence({}, within: 80ms)", steps.join(", "));
        let typing = [Typing::Selector, Typing::Ordered, Typing::Strict][rng.usize(..3)];
        let mut rigs = [false, true].map(|hidden| {
            let mut expr = sql::parse(&text).unwrap();
            rewrite(&mut expr, typing, hidden);
            (Rig::of(expr, &Budget::new(1 << 30)).unwrap(), 0)
        });
        for id in 0..400 {
            // Later steps are rare, so that many matches wait for them.
            let step = rng.usize(..40).saturating_sub(32).isqrt() + usize::from(rng.u8(..30) == 0);
            let payload = json!({"id": id, "step": step, "a": value(rng), "b": value(rng)});
            let (payload, mut properties) = (payload.to_string(), PropertiesBuf::default());
            properties.push(Property::Named("p", value(rng).to_string().trim_matches('"')));
            let publisher = <_>::default();
            let event = Event::new(
                "t",
                properties.view(),
                payload.as_bytes(),
                &publisher,
                Envelope::default(),
            );
            for (rig, steps) in &mut rigs {
                *steps +=
                    work::within(Work::UNLIMITED, || _ = rig.step(id, Some(&event))).spent.steps;
            }
        }
        let [(found, indexed), (expected, scanned)] = rigs.map(|(mut rig, steps)| {
            assert!(rig.wait(1000).is_idle());
            (rig.ids(), steps)
        });
        assert_eq!(found, expected, "seed {seed}: {text} as {typing:?}");
        (total, spared) = (total + found.len(), spared + usize::from(indexed < scanned));
    }
    assert!(total > 200 && spared == 60, "{total} matches, and the index helped {spared} times");
}

#[test]
fn an_event_costs_the_same_however_many_matches_it_does_not_fit() {
    type Payload = fn(u64) -> Value;
    let cases: [(&str, Payload); 4] = [
        ("a >= 0, b = $1.a", |n| json!({"a": n, "b": -1})),
        ("temp > 0, temp > $1.temp + 10", |n| json!({"temp": 20 + n % 7})),
        ("temp > 0, temp > $1.temp", |_| json!({"temp": 20})),
        ("t > 0, absent(id = $1.t), id = $1.id AND $1.t > t", |n| json!({"id": -1, "t": n + 1})),
    ];
    for (steps, payload) in cases {
        let mut rig = Rig::new(&format!("sequence({steps}, within: 1m)"));
        for n in 0..12_000 {
            let spent = work::within(Work::UNLIMITED, || _ = rig.send(n, payload(n))).spent;
            // Up to eight matches are tested one by one.
            assert!(
                spent.steps < if n <= 8 { 400 } else { 250 },
                "{steps}: {spent:?} for event {n}"
            );
        }
        assert!(rig.results.is_empty() && rig.evictions == 2000, "{steps}");
    }
}
