use serde_json::{Value, json};

use crate::rig::{Rig, nested};

#[track_caller]
fn register(rig: &mut Rig, name: &str) -> Value {
    rig.run(name, "sources.register", json!({"source": "wiki/page"}))["changed"].take()
}

#[track_caller]
fn browse(rig: &mut Rig, name: &str) -> Value {
    let reply = rig.run(name, "sources.browse", json!({}));
    reply["sources"].as_array().unwrap().iter().map(|it| it["topic"].clone()).collect()
}

#[test]
fn a_source_is_browsed_where_its_events_reach_and_under_their_topic() {
    let mut rig = nested(json!({"export-map": "topic('sources/#', 'in/#')"}));
    register(&mut rig, "inner-source");
    assert_eq!(browse(&mut rig, "inner"), json!(["sources/wiki", "sources/wiki/page"]));
    assert_eq!(browse(&mut rig, "outer"), json!(["in/wiki", "in/wiki/page"]));
    assert_eq!(browse(&mut rig, "stranger"), json!([]));
}

#[test]
fn a_source_outlasts_the_session_scope_of_its_registrar() {
    let mut rig = Rig::new(json!([]));
    let scope = rig.ask("source", "open", json!({}));
    register(&mut rig, "source");
    rig.ask("source", "close", scope);
    assert_eq!(browse(&mut rig, "reader"), json!(["sources/wiki", "sources/wiki/page"]));
}

#[test]
fn a_source_follows_its_registrar_into_another_scope() {
    let mut rig = Rig::new(json!([{"name": "old", "members": "in*"}]));
    register(&mut rig, "in-source");
    let changes =
        json!([{"delete": {"name": "old"}}, {"create": {"name": "new", "members": "in*"}}]);
    rig.administer("apply", json!({"changes": changes}));
    assert_eq!(register(&mut rig, "stranger"), false);
    assert_eq!([register(&mut rig, "in-source"), register(&mut rig, "in-source")], [true, false]);
    let mut rig = rig.crash(1);
    assert_eq!(browse(&mut rig, "in-reader"), json!(["sources/wiki", "sources/wiki/page"]));
    assert_eq!(browse(&mut rig, "stranger"), json!([]));
}
