use serde_json::{Value, json};

use crate::rig::{NOTHING, Rig, nested};

const TAG: &str = "sessionscope";

/// Opens a session scope, in which the others join the first, and gives the request that names it.
#[track_caller]
fn open(rig: &mut Rig, members: &[&str]) -> (Value, String) {
    let scope = rig.ask(members[0], "open", json!({}));
    members[1..].iter().for_each(|it| assert_eq!(rig.ask(it, "join", scope.clone()), json!({})));
    let name = scope["scope"].as_str().unwrap().to_owned();
    (scope, name)
}

#[test]
fn two_activities_are_kept_apart_and_a_member_of_both_tells_them_apart() {
    let mut rig = Rig::new(json!([]));
    rig.subscribe(&["server", "bystander"], "t");
    let (_, first) = open(&mut rig, &["one", "server"]);
    let (_, second) = open(&mut rig, &["two", "server"]);
    rig.publish("one", &["a"]);
    rig.publish("two", &["b"]);
    assert_eq!(rig.heard("server"), [format!("a {TAG}={first}"), format!("b {TAG}={second}")]);
    assert_eq!(rig.heard("bystander"), NOTHING);

    rig.subscribe(&["one", "two", "bystander"], "answer");
    rig.try_publish("server", ("answer", "c"), &[(TAG, &first)]);
    let heard = ["one", "two", "bystander"].map(|name| rig.heard(name).len());
    assert_eq!(heard, [1, 0, 0]);
    rig.try_publish("server", ("answer", "d"), &[(TAG, "")]);
    assert_eq!(["one", "two", "bystander"].map(|name| rig.heard(name).len()), [1, 1, 1]);
    assert_eq!(rig.try_publish("two", ("t", "e"), &[(TAG, &first)]), "puback 1 NotAuthorized");
}

#[test]
fn it_holds_from_the_middle_of_a_run_of_events() {
    let mut rig = Rig::new(json!([]));
    rig.subscribe(&["guest", "bystander"], "t");
    rig.publish("source", &["1", "2", "3"]);
    assert_eq!(rig.try_publish("source", ("t", "x"), &[(TAG, "none")]), "puback 1 NotAuthorized");
    assert_eq!(rig.heard("guest"), ["1", "2", "3"]);
    let (_, name) = open(&mut rig, &["source", "guest"]);
    rig.publish("source", &["4"]);
    assert_eq!(rig.heard("guest"), [format!("4 {TAG}={name}")]);
    assert_eq!(rig.heard("bystander"), ["1", "2", "3"]);
}

#[test]
fn it_is_no_tunnel_through_a_boundary() {
    let mut rig = nested(json!({"export": "$data > 1"}));
    let (_, name) = open(&mut rig, &["inner-source", "outer"]);
    rig.publish("inner-source", &["1", "2"]);
    assert_eq!(rig.heard("outer"), [format!("2 {TAG}={name}")]);
    assert_eq!(rig.heard("inner"), NOTHING);
}

#[test]
fn it_ends_when_its_opener_closes_it_or_all_leave_or_its_time_is_up() {
    let mut rig = Rig::new(json!([]));
    let is_open =
        |rig: &mut Rig, scope: &Value| rig.ask("late", "join", scope.clone()) == json!({});
    let (scope, _) = open(&mut rig, &["opener", "guest"]);
    assert!(rig.refusal("guest", "close", scope.clone()).contains("another client"));
    assert_eq!(rig.ask("opener", "close", scope.clone()), json!({}));
    assert!(!is_open(&mut rig, &scope));

    let (scope, _) = open(&mut rig, &["opener"]);
    assert_eq!(rig.ask("opener", "leave", scope.clone()), json!({}));
    assert!(!is_open(&mut rig, &scope));

    let scope = rig.ask("opener", "open", json!({"lifetime": "2s"}));
    rig.pass(1999);
    assert!(is_open(&mut rig, &scope));
    rig.pass(1);
    assert!(!is_open(&mut rig, &scope));
    assert_eq!(rig.store.count("session-scopes"), 0);
}

#[test]
fn its_members_are_limited_and_survive_a_crash() {
    let mut rig = Rig::new(json!([]));
    let (scope, name) = open(&mut rig, &["a", "b", "c", "d"]);
    assert!(rig.refusal("e", "join", scope).contains("`scopes.max-session-members`"));
    let mut rig = rig.crash(1);
    rig.subscribe(&["b", "e"], "t");
    rig.publish("a", &["1"]);
    assert_eq!(rig.heard("b"), [format!("1 {TAG}={name}")]);
    assert_eq!(rig.heard("e"), NOTHING);
}
