//! `products/plant.toml`.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, walkthrough};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::ask;

#[track_caller]
fn start(folder: &TempDir, flags: &[&str]) -> Broker {
    let store = format!("--disk.path={}", folder.path().join("data").display());
    Broker::start("plant", &[&[&*store], flags].concat())
}

#[track_caller]
fn administer(broker: &Broker, verb: &str, request: Value) -> Value {
    ask(&mut broker.connect(V5, "admin"), &format!("scope.{verb}"), &request)
}

#[test]
fn the_walk_through_in_the_manual_is_true() {
    let folder = TempDir::new().unwrap();
    walkthrough::run("docs/scopes.md", &start(&folder, &[]), folder.path());
}

#[test]
fn changes_survive_a_kill_until_they_are_reset() {
    let folder = TempDir::new().unwrap();
    let broker = start(&folder, &[]);
    let compiled = administer(&broker, "list", json!({}));
    let changes = json!([
        {"delete": {"name": "repair"}},
        {"create": {"name": "hall", "parents": "plant"}},
        {"move": {"name": "line1", "parents": "hall"}},
    ]);
    assert_eq!(administer(&broker, "apply", json!({"changes": changes})), json!({}));
    let changed = administer(&broker, "list", json!({}));
    assert_ne!(changed, compiled);
    drop(broker);
    assert_eq!(administer(&start(&folder, &[]), "list", json!({})), changed);
    assert_eq!(administer(&start(&folder, &["--scopes.reset"]), "list", json!({})), compiled);
}

#[test]
fn a_queue_holds_what_had_crossed_and_a_held_event_is_not_retained_early() {
    let folder = TempDir::new().unwrap();
    let broker = start(&folder, &[]);
    let office = Connect::new(V5, "office-away").lasting();
    let mut away = broker.connect_with(&office);
    away.subscribe("#", 1);
    away.disconnect();
    let mut line = broker.connect(V5, "line1-press");
    for severity in [1, 3] {
        line.publish(Message::new("alarm", format!(r#"{{"severity":{severity}}}"#)).qos(1));
    }
    broker.connect(V5, "lab-scale").publish(Message::new("weight", "7").qos(1).retained());
    drop(broker);

    let broker = start(&folder, &[]);
    let mut back = broker.connect_with(&office);
    assert_eq!(back.take().text(), r#"{"severity":3}"#);
    broker.subscriber(V5, "office-early", "weight", 1).expect_silence();
    broker.connect(V5, "lab-chief").publish(Message::new("v", r#"{"verdict":"signed"}"#).qos(1));
    assert_eq!([back.take().topic, back.take().topic], ["weight", "v"]);
    assert_eq!(broker.subscriber(V5, "office-late", "weight", 1).take().text(), "7");
}
