//! More of the stored format: what scopes keep.

use brokersmith_tests::{Broker, Message, Version::V5};
use serde_json::json;

use super::format::{pack, unpack};
use super::{Store, resume, stop};
use crate::support::ask;

const SCOPES: &str = "store-v1-scopes.tar.gz";

fn start(store: &Store) -> Broker {
    Broker::start("plant", &[&store.flag(), "--scopes.session-lifetime=36500d"])
}

#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_scopes_of_version_1() {
    let store = Store::new();
    let broker = start(&store);
    let changes = json!([
        {"delete": {"name": "repair"}},
        {"create": {"name": "yard", "parents": "plant", "members": "yard-*", "export-map": "topic('#', 'yard/#')"}},
    ]);
    let reply = ask(&mut broker.connect(V5, "admin"), "scope.apply", &json!({"changes": changes}));
    assert_eq!(reply, json!({}));
    for client in ["yard-gate", "office-desk"] {
        broker.connect(V5, client).publish(Message::new("state", client).qos(1).retained());
    }
    broker.connect(V5, "lab-scale").publish(Message::new("weight", "7").qos(1));
    let session = ask(&mut broker.connect(V5, "office-a"), "scope.open", &json!({}));
    assert_eq!(ask(&mut broker.connect(V5, "office-b"), "scope.join", &session), json!({}));
    stop(broker);
    pack(&store, SCOPES);
}

#[test]
fn the_scopes_of_version_1_open_whole() {
    let store = unpack(SCOPES);
    let broker = start(&store);
    let list = ask(&mut broker.connect(V5, "admin"), "scope.list", &json!({}));
    let names = list["scopes"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names), ["lab", "line1", "line2", "plant", "yard"]);

    let mut office = broker.subscriber(V5, "office-c", "#", 1);
    let mut retained =
        [(); 2].map(|()| office.take()).map(|it| format!("{} {}", it.topic, it.text()));
    retained.sort();
    assert_eq!(retained, ["state office-desk", "yard/state yard-gate"]);

    let mut partner = broker.subscriber(V5, "office-b", "private", 1);
    broker.connect(V5, "office-a").publish(Message::new("private", "1").qos(1));
    assert_eq!(partner.take().text(), "1");
    broker.connect(V5, "lab-chief").publish(Message::new("v", r#"{"verdict":"signed"}"#).qos(1));
    assert_eq!(office.take(), Message::new("weight", "7").qos(1));
}

/// The session `old` has `where=id = "own-id"` on `t`, and the scope `yard` has that as its `export`.
#[test]
fn filters_of_version_1_that_are_refused_as_slips_today_still_hold() {
    let store = unpack("store-v1-slips.tar.gz");
    let broker = Broker::start("full", &[&store.flag()]);
    broker.log().wait_for(&["client \"old\"", "double quotes"]);
    let mut publisher = broker.connect(V5, "publisher");
    for own in [2, 1] {
        publisher.publish(Message::new("t", json!({"id": 1, "own-id": own}).to_string()).qos(1));
    }
    assert_eq!(resume(&broker, "old").take().text(), r#"{"id":1,"own-id":1}"#);
    broker.log().wait_for(&["a scope has", "own-id"]);
}
