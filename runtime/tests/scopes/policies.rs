use serde_json::json;

use crate::packets::message;
use crate::rig::{MAX_HELD, NOTHING, Rig, nested};

const HOLD: &str = "hold(until: $data = 'go')";

#[test]
fn one_of_n_takes_turns_among_members_and_subscopes_that_want_the_event() {
    let mut rig = Rig::new(json!([
        {"name": "pool", "members": ["a", "b", "deaf", "source"], "delivery": "one"},
        {"name": "team", "parents": "pool", "members": "team*"},
    ]));
    rig.subscribe(&["a", "b", "team1", "team2"], "t");
    rig.subscribe(&["deaf"], "other");
    rig.publish("source", &["1", "2", "3", "4", "5", "6"]);
    let heard = ["a", "b", "team1", "team2"].map(|name| rig.heard(name));
    assert_eq!(heard, [["1", "4"], ["2", "5"], ["3", "6"], ["3", "6"]]);
}

#[test]
fn one_of_n_chooses_though_the_events_before_did_not_enter_its_scope() {
    for other_pools in [0, 20] {
        let mut scopes = vec![
            json!({"name": "site", "members": ["source", "office"]}),
            json!({"name": "pool", "parents": "site", "members": ["a", "b"], "delivery": "one",
                "import-topics": "t", "import": "$data > 0"}),
        ];
        scopes
            .extend((0..other_pools).map(|n| json!({"name": format!("p{n}"), "delivery": "one"})));
        let mut rig = Rig::new(scopes.into());
        rig.subscribe(&["a", "b", "office"], "#");
        for event in [("u", "1"), ("u", "2"), ("t", "3"), ("t", "0"), ("t", "4"), ("u", "5")] {
            assert_eq!(rig.try_publish("source", event, &[]), "puback 1");
        }
        assert_eq!(["a", "b"].map(|name| rig.heard(name)), [["3"], ["4"]]);
        assert_eq!(rig.heard("office"), ["u 1", "u 2", "3", "0", "4", "u 5"]);
    }
}

#[test]
fn one_by_a_key_keeps_each_key_with_one_member() {
    let mut rig = Rig::new(json!([{"name": "pool", "members": "*", "delivery": "one(by: $data)"}]));
    rig.subscribe(&["a", "b", "c"], "t");
    let keys = Vec::from_iter((0..30).map(|key| key.to_string()));
    let mut round = || {
        rig.publish("source", &Vec::from_iter(keys.iter().map(String::as_str)));
        ["a", "b", "c"].map(|name| rig.heard(name))
    };
    let first = round();
    assert_eq!(first.concat().len(), keys.len());
    assert!(first.iter().all(|own| !own.is_empty()));
    assert_eq!(round(), first);
}

#[test]
fn to_chooses_among_parents() {
    let mut rig = Rig::new(json!([
        {"name": "alarms", "members": "guard"},
        {"name": "archive", "members": "clerk"},
        {"name": "line", "parents": ["alarms", "archive"], "members": "source", "publishing": "to('alarms', when: $data > 3)"},
    ]));
    rig.subscribe(&["guard", "clerk"], "t");
    rig.publish("source", &["1", "5"]);
    assert_eq!(rig.heard("guard"), ["5"]);
    assert_eq!(rig.heard("clerk"), ["1", "5"]);
    let slip = json!({"name": "line", "publishing": "to('alarm', when: TRUE)"});
    assert!(rig.refusal("admin", "change", slip).contains("none of this scope's parents"));
}

#[test]
fn a_delay_holds_only_what_leaves_and_keeps_the_order() {
    let mut rig = nested(json!({"publishing": "delay(5s)"}));
    rig.publish("inner-source", &["1", "2"]);
    rig.pass(1000);
    rig.publish("inner-source", &["3"]);
    assert_eq!(rig.heard("inner"), ["1", "2", "3"]);
    rig.pass(3999);
    assert_eq!(rig.heard("outer"), NOTHING);
    rig.pass(1);
    assert_eq!(rig.heard("outer"), ["1", "2"]);
    rig.pass(1000);
    assert_eq!(rig.heard("outer"), ["3"]);
    assert_eq!(rig.heard("inner"), NOTHING);
}

#[test]
fn held_events_leave_ahead_of_the_one_that_releases_them() {
    let mut rig = nested(
        json!({"publishing": "hold(until: $data = 'go', when: $data <> 'urgent', at_most: 1m)"}),
    );
    rig.publish("inner-source", &["a", "urgent", "b"]);
    assert_eq!(rig.heard("outer"), ["urgent"]);
    rig.publish("inner-source", &["go", "c"]);
    assert_eq!(rig.heard("outer"), ["a", "b", "go"]);
    rig.pass(60_000);
    assert_eq!(rig.heard("outer"), ["c"]);
}

#[test]
fn an_event_that_took_another_way_does_not_come_again_when_it_is_released() {
    let mut rig = Rig::new(json!([
        {"name": "top", "members": "boss"},
        {"name": "fast", "parents": "top"},
        {"name": "slow", "parents": "top", "publishing": "delay(1s)"},
        {"name": "line", "parents": ["fast", "slow"], "members": "source"},
    ]));
    rig.subscribe(&["boss"], "t");
    rig.publish("source", &["1"]);
    rig.pass(2000);
    assert_eq!(rig.heard("boss"), ["1"]);
}

#[test]
fn a_full_boundary_refuses_the_publish_for_all_but_takes_the_release() {
    let mut rig = nested(json!({"publishing": HOLD}));
    rig.publish("inner-source", &["x"; MAX_HELD]);
    assert_eq!(rig.try_publish("inner-source", ("t", "x"), &[]), "puback 1 QuotaExceeded");
    assert_eq!(rig.heard("inner").len(), MAX_HELD);
    assert_eq!(rig.ask("admin", "list", json!({}))["held"], json!({"inner": MAX_HELD}));
    rig.publish("inner-source", &["go"]);
    assert_eq!(rig.heard("outer").len(), MAX_HELD + 1);
}

#[test]
fn acknowledged_events_wait_through_a_crash_and_leave_once() {
    let mut rig = nested(json!({"publishing": HOLD, "context": {"line": "1"}}));
    rig.publish("inner-source", &["a", "b"]);
    let mut rig = rig.crash(10);
    rig.subscribe(&["outer", "inner"], "t");
    rig.publish("inner-source", &["go"]);
    assert_eq!(rig.heard("outer"), ["a line=1", "b line=1", "go line=1"]);
    assert_eq!(rig.heard("inner"), ["go"]);
    assert_eq!(rig.store.count("scope-held"), 0);
}

#[test]
fn what_waits_goes_on_when_its_policy_is_removed() {
    let mut rig = nested(json!({"publishing": HOLD}));
    rig.publish("inner-source", &["a"]);
    rig.administer("change", json!({"name": "inner", "members": ["inner*", "more"]}));
    assert_eq!(rig.heard("outer"), NOTHING);
    rig.administer("change", json!({"name": "inner", "publishing": null}));
    assert_eq!(rig.heard("outer"), ["a"]);
}

#[test]
fn an_event_of_qos_0_waits_through_a_crash_too() {
    let mut rig = nested(json!({"publishing": HOLD}));
    rig.send("inner-source", message("t", "a"));
    assert_eq!(rig.heard("inner"), ["a"]);
    let mut rig = rig.crash(1);
    assert_eq!(rig.ask("admin", "list", json!({}))["held"], json!({"inner": 1}));
}

#[test]
fn one_of_n_does_not_choose_again_when_the_event_comes_by_a_slower_way() {
    let mut rig = Rig::new(json!([
        {"name": "pool", "members": ["a", "b"], "delivery": "one"},
        {"name": "slow", "parents": "pool", "publishing": "delay(1s)"},
        {"name": "line", "parents": ["pool", "slow"], "members": "source"},
    ]));
    rig.subscribe(&["a", "b"], "t");
    rig.publish("source", &["1"]);
    rig.pass(2000);
    assert_eq!(["a", "b"].map(|name| rig.heard(name)).concat(), ["1"]);
}
