//! `window`.

use serde_json::{Value, json};

use crate::rig::Rig;

fn column(rig: &mut Rig, name: &str) -> Value {
    rig.take().iter().map(|result| result[name].clone()).collect()
}

#[test]
fn timers_close_tumbling_windows_and_empty_ones_give_nothing() {
    let mut rig = Rig::new("window(temp > 0, size: 10s, by: device, avg: temp, having: avg > 80)");
    for (at, device, temp) in [(3000, "a", 80), (4000, "b", 80), (5000, "a", -5), (9999, "a", 85)] {
        rig.send(at, json!({"device": device, "temp": temp}));
    }
    assert!(rig.take().is_empty());
    rig.send(10_000, json!({"device": "a", "temp": 90}));
    assert_eq!(rig.take(), [json!({"key": "a", "count": 2, "avg": 82.5})]);
    assert_eq!(rig.wait(1_000_000).take(), [json!({"key": "a", "count": 1, "avg": 90.0})]);
    assert!(rig.is_idle());
}

#[test]
fn a_sliding_window_fires_until_its_last_event_has_left() {
    let mut rig = Rig::new("window(TRUE, size: 3s, slide: 1s, max: n)");
    rig.send(10_500, json!({"n": 9})).send(11_500, json!({"n": 4})).wait(60_000);
    assert_eq!(column(&mut rig, "max"), json!([9, 9, 9, 4]));
    assert!(rig.is_idle());
}

#[test]
fn windows_by_count_close_when_they_are_full() {
    for (slide, sums) in [("", json!([6, 15])), ("slide: 2,", json!([6, 12, 18]))] {
        let mut rig = Rig::new(&format!("window(TRUE, count: 3, {slide} sum: $data)"));
        (1..=7).for_each(|n| _ = rig.send(n * 1_000_000, json!(n)));
        assert_eq!(column(rig.wait(1 << 50), "sum"), sums);
    }
}

#[test]
fn aggregates_are_exact_and_skip_what_is_not_a_number() {
    let mut rig = Rig::new("window(TRUE, count: 4, sum: n, min: n, max: n, avg: other)");
    for n in [json!(u64::MAX), json!("seven"), json!(u64::MAX - 1), json!(null)] {
        rig.send(0, json!({"n": n}));
    }
    let expected = r#"{"key":null,"count":4,"sum":36893488147419103229,"min":18446744073709551614,"max":18446744073709551615,"avg":null}"#;
    assert_eq!(str::from_utf8(rig.results[0].view().payload()), Ok(expected));
}

#[test]
fn a_sum_beyond_the_reals_is_null() {
    let mut rig = Rig::new("window(TRUE, count: 2, sum: $data)");
    rig.send(0, json!(1e308)).send(0, json!(1e308)).send(0, json!(1)).send(0, json!(0.5));
    assert_eq!(column(&mut rig, "sum"), json!([null, 1.5]));
}

#[test]
fn a_window_holds_no_more_for_many_events_than_for_one() {
    let mut rig = Rig::new("window(TRUE, size: 24h, slide: 1s, avg: $data)");
    let for_one = rig.send(0, json!(1)).budget.used();
    (0..1000).for_each(|at| _ = rig.send(at, json!(2)));
    assert_eq!(rig.budget.used(), for_one);
}

#[test]
fn having_names_the_result_in_cesql_too() {
    use brokersmith_runtime::wiring::{cesql::Cesql, filter::Language, operator::Budget};

    let parsed = Cesql::default().parse("cesql", "window(TRUE, size: 1s, having: count > 1)");
    let mut rig = Rig::of(parsed.unwrap().unwrap().expr, &Budget::new(1 << 20)).unwrap();
    rig.send(0, json!({})).send(1000, json!({})).send(1001, json!({})).wait(5000);
    assert_eq!(rig.take(), [json!({"key": null, "count": 2})]);
}

#[test]
fn named_aggregates_read_different_fields() {
    let mut rig =
        Rig::new("window(TRUE, count: 2, t: avg(temp), maxH: MAX(humidity), having: t > 0)");
    rig.send(0, json!({"temp": 1, "humidity": 40})).send(0, json!({"temp": 2, "humidity": 30}));
    assert_eq!(rig.take(), [json!({"key": null, "count": 2, "t": 1.5, "maxH": 40})]);
}
