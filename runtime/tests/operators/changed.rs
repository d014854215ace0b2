//! `changed`.

use serde_json::{Value, json};

use crate::rig::Rig;

/// The values that pass.
fn passed(call: &str, values: Value) -> Value {
    let mut rig = Rig::new(call);
    values.as_array().unwrap().iter().for_each(|value| _ = rig.send(0, json!({ "v": value })));
    rig.take().iter().map(|event| event["v"].clone()).collect()
}

#[test]
fn every_change_of_a_door_passes_and_no_repeat() {
    let states = json!(["shut", "open", "open", "shut", "open", "shut", "shut", "open"]);
    assert_eq!(
        passed("changed(v)", states),
        json!(["shut", "open", "shut", "open", "shut", "open"])
    );
}

#[test]
fn values_are_compared_by_what_they_mean() {
    let values =
        json!([1, 1.0, "1", null, true, [1], [1], [2], { "a": 1 }, u64::MAX, u64::MAX - 1]);
    assert_eq!(
        passed("changed(v)", values),
        json!([1, true, [1], [2], { "a": 1 }, u64::MAX, u64::MAX - 1])
    );
}

#[test]
fn a_slow_drift_passes_once_it_adds_up_to_the_delta() {
    let values = json!([20.1, 20.3, 20.5, 20.6, 20.2, 20.1]);
    assert_eq!(passed("changed(v, delta: 0.5)", values), json!([20.1, 20.6, 20.1]));
}

#[test]
fn each_key_has_its_own_last_value_of_constant_size() {
    let mut rig = Rig::new("changed($data, by: $topic)");
    rig.send_bytes(0, "a", b"on").send_bytes(0, "b", b"on").send_bytes(0, "a", b"on");
    assert_eq!(Vec::from_iter(rig.results.iter().map(|it| it.topic())), ["a", "b"]);
    let before = rig.budget.used();
    rig.send_bytes(0, "a", &[b'x'; 100_000]);
    assert!(rig.results.len() == 3 && rig.budget.used() < before + 16);
}
