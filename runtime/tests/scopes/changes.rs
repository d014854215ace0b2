use serde_json::{Value, json};

use crate::packets::message;
use crate::rig::{NOTHING, Rig, nested};

fn scopes(rig: &mut Rig) -> Value {
    rig.ask("admin", "list", json!({}))["scopes"].take()
}

#[test]
fn only_an_administrator_sees_or_changes_the_graph() {
    let mut rig = nested(json!({}));
    for verb in ["list", "create", "change", "move", "delete", "apply"] {
        let reply = rig.ask("inner", verb, json!({"name": "inner"}));
        assert_eq!(reply["error"]["code"], "not-authorized", "{verb}");
    }
}

#[test]
fn a_change_holds_for_clients_that_are_connected() {
    let mut rig = nested(json!({}));
    let mut hears = |verb: &str, request: Value| {
        rig.administer(verb, request);
        rig.publish("inner-source", &["1"]);
        rig.heard("outer").len()
    };
    assert_eq!(hears("change", json!({"name": "inner", "export": "$data > 1"})), 0);
    assert_eq!(hears("change", json!({"name": "inner", "export": null})), 1);
    assert_eq!(hears("move", json!({"name": "inner", "parents": []})), 0);
    assert_eq!(hears("change", json!({"name": "inner", "members": ["inner*", "outer"]})), 1);
    assert_eq!(hears("delete", json!({"name": "inner"})), 0);
    assert_eq!(hears("delete", json!({"name": "outer"})), 1);
}

#[test]
fn a_publisher_changes_its_scope_in_the_middle_of_a_run() {
    let mut rig = nested(json!({"export": "FALSE"}));
    rig.publish("source", &["1", "2", "3"]);
    rig.administer("change", json!({"name": "inner", "members": ["inner", "source"]}));
    rig.publish("source", &["4", "5", "6"]);
    rig.administer(
        "apply",
        json!({"changes": [
            {"change": {"name": "inner", "members": "inner", "import": "FALSE"}},
            {"change": {"name": "outer", "members": ["outer", "source"]}},
        ]}),
    );
    rig.publish("source", &["7", "8", "9"]);
    assert_eq!(["inner", "outer"].map(|name| rig.heard(name)), [["4", "5", "6"], ["7", "8", "9"]]);
}

#[test]
fn a_bad_change_says_why_and_changes_nothing() {
    let mut rig = nested(json!({}));
    let before = scopes(&mut rig);
    let fine = json!({"create": {"name": "new"}});
    for (change, why) in [
        (json!({"move": {"name": "outer", "parents": "inner"}}), "cycle"),
        (json!({"move": {"name": "inner", "parents": "nowhere"}}), "no scope `nowhere`"),
        (json!({"delete": {"name": "outer"}}), "no scope `outer` for `inner`"),
        (json!({"create": {"name": "inner"}}), "already"),
        (json!({"create": {"name": "a,b"}}), "a scope's name"),
        (json!({"change": {"name": "inner", "export": "a >"}}), "in `export`"),
        (json!({"change": {"name": "inner", "export-topics": "a/#/b"}}), "in `export-topics`"),
        (json!({"change": {"name": "inner", "import-map": "one"}}), "a mapping"),
        (json!({"change": {"name": "inner", "delivery": "one(of: 2)"}}), "of:"),
        (json!({"change": {"name": "inner", "context": {"a": 1}}}), "object of strings"),
        (json!({"change": {"name": "inner", "exports": "TRUE"}}), "exports"),
        (json!({"change": {"name": "inner", "export": " "}}), "it is empty"),
        (json!({"rename": {"name": "inner"}}), "`changes`"),
    ] {
        let refusal = rig.refusal("admin", "apply", json!({"changes": [fine, change]}));
        assert!(refusal.contains(why), "{refusal}");
    }
    assert_eq!(scopes(&mut rig), before);
}

#[test]
fn changes_are_judged_together_so_that_two_scopes_can_swap() {
    let mut rig = nested(json!({}));
    let moves = [("outer", json!(["inner"])), ("inner", json!([]))];
    let changes = moves.map(|(name, parents)| json!({"move": {"name": name, "parents": parents}}));
    rig.administer("apply", json!({"changes": changes}));
    assert_eq!(scopes(&mut rig)[1]["parents"], json!(["inner"]));
}

#[test]
fn what_was_confirmed_survives_a_crash_and_what_was_not_is_not_in_force() {
    let mut rig = nested(json!({
        "export": "a = 'it''s'", "export-topics": [], "import-map": ["drop(a)", "add(b, 1)"],
        "context": {"k": "\"v\""}, "delivery": "one", "publishing": ["delay(1s)"],
    }));
    rig.administer("create", json!({"name": "gone"}));
    rig.administer("delete", json!({"name": "gone"}));
    let before = scopes(&mut rig);
    assert_eq!(before[0].as_object().unwrap().len(), 9);
    rig.send("admin", message("$cmd/scope.delete", json!({"name": "inner"})));
    assert_eq!(scopes(&mut rig.crash(1)), before);
}

#[test]
fn a_change_that_cannot_be_stored_is_refused() {
    let mut rig = nested(json!({"export": "FALSE"}));
    rig.send("admin", message("$cmd/scope.change", json!({"name": "inner", "export": null})));
    rig.store.set_full(true);
    assert!(rig.heard("admin")[0].contains("error"));
    rig.store.set_full(false);
    rig.publish("inner-source", &["1"]);
    assert_eq!(rig.heard("outer"), NOTHING);
    assert_eq!(scopes(&mut rig.crash(1))[0]["export"], "FALSE");
}

#[test]
fn a_large_change_takes_turns_and_comes_into_force_as_a_whole() {
    let mut rig = Rig::new(json!([]));
    rig.subscribe(&["m7-0", "m99-99"], "t");
    let members = |scope| Vec::from_iter((0..100).map(|n| format!("m{scope}-{n}")));
    let create = |n| json!({"create": {"name": format!("s{n}"), "members": members(n)}});
    let request = json!({"changes": Vec::from_iter((0..100).map(create))});
    let apply = crate::packets::message("$cmd/scope.apply", request);
    assert!(rig.count_turns(|rig| rig.send("admin", apply)) > 12);
    assert_eq!(rig.heard("admin"), ["$reply/scope.apply {}"]);
    rig.publish("m99-0", &["x"]);
    assert_eq!([rig.heard("m7-0"), rig.heard("m99-99")], [vec![], vec!["x"]]);
}
