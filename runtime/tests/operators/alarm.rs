//! `alarm`.

use serde_json::{Value, json};

use crate::rig::Rig;

/// Each result's `active`, and the temperature that caused it.
fn reports(rig: &mut Rig) -> Value {
    rig.take().iter().map(|it| json!([it["active"], it["events"][0]["data"]["temp"]])).collect()
}

fn play(call: &str, temps: Value) -> Rig {
    let mut rig = Rig::new(call);
    for (temp, second) in temps.as_array().unwrap().iter().zip(0..) {
        rig.send(second * 1000, json!({ "temp": temp }));
    }
    rig
}

#[test]
fn a_boiler_that_is_first_seen_hot_raises_it_once() {
    let mut rig = play("alarm(temp > 90)", json!([95, 96, null, "n/a", "", true, 90, 80, 91]));
    assert_eq!(reports(&mut rig), json!([[true, 95], [false, 90], [true, 91]]));
}

#[test]
fn it_stays_raised_until_its_until() {
    let mut rig = play("alarm(temp > 90, until: temp < 85)", json!([80, 91, 89, 91, 85, 84, 89]));
    assert_eq!(reports(&mut rig), json!([[true, 91], [false, 84]]));
    assert!(rig.is_idle());
}

#[test]
fn with_for_it_must_hold_that_long_and_needs_no_further_event() {
    let mut rig = play("alarm(temp > 90, for: 10s)", json!([95, 70, 96, 97]));
    assert_eq!(reports(rig.wait(11_999)), json!([]));
    assert_eq!(reports(rig.wait(12_000)), json!([[true, 96]]));
    assert_eq!(reports(rig.wait(1_000_000)), json!([]));
}

#[test]
fn keys_are_raised_and_cleared_apart() {
    let mut rig = Rig::new("alarm(temp > 90, by: id)");
    for (id, temp) in [("a", 95), ("b", 20), ("b", 95), ("a", 20)] {
        rig.send(0, json!({ "id": id, "temp": temp }));
    }
    let seen: Value = rig.take().iter().map(|it| json!([it["key"], it["active"]])).collect();
    assert_eq!(seen, json!([["a", true], ["b", true], ["a", false]]));
}
