//! Steps that read earlier ones, whose partial matches are indexed.

use brokersmith_runtime::wiring::filter::{Expr, Numbers, Typing};
use brokersmith_runtime::wiring::operator::Budget;
use brokersmith_runtime::wiring::work::{self, Work};
use brokersmith_runtime::wiring::{Envelope, Event, PropertiesBuf, Property, sql};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::rig::Rig;

const NUMBERS: [Numbers; 4] =
    [Numbers::Wrapping, Numbers::Wrapping, Numbers::Exact, Numbers::Checked32];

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
        i64::MAX,
        i64::MIN,
        u64::MAX,
        0.1,
        0.3,
        -1e-20,
        1_700_000_000_000_000_001_u64,
        1_700_000_000_000_000_003_u64,
        -4_611_686_018_427_387_000_i64
    ]);
    let odd = odd.as_array().unwrap();
    if rng.bool() { json!(rng.i64(-3..9)) } else { odd[rng.usize(..odd.len())].clone() }
}

fn comparison(rng: &mut Rng, earlier: usize) -> String {
    let field = |rng: &mut Rng| ["a", "b", "p"][rng.usize(..3)];
    let own = format!("{}{}", field(rng), ["", "", " * 2"][rng.usize(..3)]);
    let other = format!("${earlier}.{}{}", field(rng), ["", "", " + 3", " / 0.0"][rng.usize(..4)]);
    let sign = ["=", "=", "=", "<", "<=", ">", ">=", "<>"][rng.usize(..8)];
    let (own, other) = if rng.bool() { calculation(rng, &own, &other) } else { (own, other) };
    if rng.bool() { format!("{own} {sign} {other}") } else { format!("{other} {sign} {own}") }
}

/// Both values on one side, and a bound for the other.
fn calculation(rng: &mut Rng, own: &str, other: &str) -> (String, String) {
    let (left, right) = if rng.bool() { (own, other) } else { (other, own) };
    let operation = ["-", "-", "+", "/"][rng.usize(..4)];
    let bound = ["0", "2", "-1", "0.2", "1.5", "b", "9007199254740993"][rng.usize(..7)];
    (format!("({left}) {operation} ({right})"), bound.to_owned())
}

/// One comparison, or an `OR` of two.
fn choice(rng: &mut Rng, earlier: usize) -> String {
    let count = 1 + usize::from(rng.u8(..3) == 0);
    format!("({})", Vec::from_iter((0..count).map(|_| comparison(rng, earlier))).join(" OR "))
}

/// Gives each node its `rules`. If comparisons are to be `hidden` from the index, it negates them
/// twice.
fn rewrite(expr: &mut Expr, rules: (Typing, Numbers), hidden: bool) {
    expr.children_mut().for_each(|child| rewrite(child, rules, hidden));
    if let Expr::Arithmetic(_, own, _) = expr {
        *own = rules.1;
    }
    if let Expr::Compare(_, own, _) = expr {
        *own = rules.0;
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
            let parts = Vec::from_iter(earlier.into_iter().map(|it| choice(rng, it)));
            let condition = format!("step = {number} AND {}", parts.join(" AND "));
            let is_absent = rng.u8(..4) == 0;
            filled.extend((!is_absent).then_some(number + 1));
            steps.push(if is_absent { format!("absent({condition})") } else { condition });
        }
        let text = format!("sequence({}, within: 80ms)", steps.join(", "));
        let typing = [Typing::Selector, Typing::Ordered, Typing::Strict][rng.usize(..3)];
        let rules = (typing, NUMBERS[rng.usize(..NUMBERS.len())]);
        let mut rigs = [false, true].map(|hidden| {
            let mut expr = sql::parse(&text).unwrap();
            rewrite(&mut expr, rules, hidden);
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
        assert_eq!(found, expected, "seed {seed}: {text} as {rules:?}");
        (total, spared) = (total + found.len(), spared + usize::from(indexed < scanned));
    }
    assert!(total > 200 && spared == 60, "{total} matches, and the index helped {spared} times");
}

/// Few events come through a whole sequence, so here each pair of values has a match of its own.
#[test]
fn the_index_misses_no_pair_of_values() {
    let mut total = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (left, right) = calculation(rng, "a", "$1.a");
        let sign = ["=", "<", "<=", ">", ">="][rng.usize(..5)];
        let text = format!("sequence(step = 0, step = 1 AND {left} {sign} {right}, within: 1m)");
        let rules = (Typing::Selector, NUMBERS[rng.usize(..NUMBERS.len())]);
        let mut events = Vec::new();
        for id in 0..12 {
            let earlier = json!({"id": id, "step": 0, "a": value(rng)});
            // The others fit nothing, but are enough to have the index used.
            events.extend(
                vec![json!({"step": 0}); 9].into_iter().chain([earlier]).map(|it| (id, it)),
            );
            let later = |id| json!({"id": id, "step": 1, "a": value(rng), "b": value(rng)});
            events.extend((0..6).map(later).map(|it| (id, it)));
        }
        let [found, expected] = [false, true].map(|hidden| {
            let mut expr = sql::parse(&text).unwrap();
            rewrite(&mut expr, rules, hidden);
            let mut rig = Rig::of(expr, &Budget::new(1 << 30)).unwrap();
            events.iter().for_each(|(round, event)| _ = rig.send(round * 60_000, event.clone()));
            rig.ids()
        });
        assert_eq!(found, expected, "seed {seed}: {text} as {rules:?}");
        total += found.len();
    }
    assert!(total > 500, "{total} matches");
}

#[test]
fn an_event_costs_the_same_however_many_matches_it_does_not_fit() {
    type Payload = fn(u64) -> Value;
    let cases: [(&str, Payload); 11] = [
        ("temp > 0, temp - $1.temp > 10", |n| json!({"temp": 20 + n % 11})),
        ("temp > 0, $1.temp - temp > 0", |_| json!({"temp": 20.1})),
        ("n >= 0, n - $1.n = 1", |n| json!({"n": 2 * n})),
        ("ns > 0, ns - $1.ns > 1000000", |n| json!({"ns": 1_700_000_000_000_000_000 + n})),
        ("temp > 0, temp / $1.temp > 2", |n| json!({"temp": 20 + n % 21})),
        ("t > 0, t > $1.t + 10 OR t < $1.t - 10", |n| json!({"t": 20 + n % 11})),
        ("t > 0, t - $1.t > 10 OR $1.t - t > 10", |n| json!({"t": 20 + n % 11})),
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
