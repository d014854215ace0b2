//! Registering, unregistering and browsing.

use brokersmith_tests::Message;
use serde_json::{Value, json};

use super::{Client, Site, column, start};

#[test]
fn registering_again_changes_only_what_it_names() {
    let (_site, _broker, mut alice) = start();
    let types = json!({"saved": {"description": "Saved", "schema": {"type": "object"}}});
    let first = json!({"source": "wiki", "description": "Ours", "types": types});
    assert_eq!(alice.run("register", first.clone())["changed"], true);
    assert_eq!(alice.run("register", first)["changed"], false);
    assert_eq!(alice.run("register", json!({"source": "wiki"}))["changed"], false);
    alice.register(&["wiki"]);

    let entry = json!({
        "source": "wiki", "description": "Ours",
        "topic": "sources/wiki", "branch": "sources/wiki/#",
        "types": {"note": {"description": "", "schema": true}, "saved": types["saved"]},
    });
    let page = json!({"sources": [entry], "inherited": {}, "cursor": null});
    assert_eq!(alice.run("browse", json!({})), page);
}

#[test]
fn browsing_takes_a_branch_to_a_depth_in_pages() {
    let (_site, _broker, mut alice) = start();
    alice.register(&["a", "a/b/c", "a/b-2", "a-2", "b"]);
    assert_eq!(alice.browse(json!({"depth": 1})), json!(["a", "a-2", "b"]));
    assert_eq!(alice.browse(json!({"source": "a/b"})), json!(["a/b", "a/b/c"]));
    assert_eq!(alice.browse(json!({"source": "a", "depth": 1})), json!(["a", "a/b", "a/b-2"]));
    assert_eq!(alice.browse(json!({"source": "a", "depth": 0})), json!(["a"]));
    assert_eq!(alice.browse(json!({"source": "c"})), json!([]));
    assert!(alice.run("browse", json!({"source": "a/b"}))["inherited"]["note"].is_object());

    let mut cursor = Value::Null;
    for path in ["a", "a/b", "a/b-2", "a/b/c"] {
        let page = alice.run("browse", json!({"source": "a", "max": 1, "cursor": cursor}));
        assert_eq!(column(&page["sources"], "source"), json!([path]));
        cursor = page["cursor"].clone();
    }
    assert_eq!(cursor, Value::Null);
}

#[test]
fn unregistering_takes_a_type_a_branch_or_an_account_with_its_history() {
    let (_site, _broker, mut alice) = start();
    alice.register(&["a/b/c", "a/b-2"]);
    alice.publish("a/b/c", json!(1));

    alice.run("unregister", json!({"source": "a/b-2", "type": "note"}));
    alice.refused("a/b-2", json!(2), "no type is registered for `a/b-2`");
    assert_eq!(alice.run("unregister", json!({"source": "a/b"}))["changed"], true);
    assert_eq!(alice.run("unregister", json!({"source": "a/b"}))["changed"], false);
    assert_eq!(alice.browse(json!({})), json!(["a", "a/b-2"]));
    assert_eq!(alice.history(json!({"source": "a/b"})), json!([1]));

    alice.run("unregister", json!({"source": "a"}));
    alice.register(&["a"]);
    assert_eq!(alice.history(json!({"source": "a"})), json!([]));
}

#[test]
fn changes_are_made_in_order_even_if_their_client_does_not_wait() {
    let (_site, broker, mut alice) = start();
    let mut hasty = Client::of(&broker, "bob").0;
    for (verb, source) in [("register", "a/b"), ("unregister", "a"), ("register", "a/c")] {
        let request = json!({ "source": source }).to_string();
        hasty.publish(Message::new(format!("$cmd/sources.{verb}"), request));
    }
    hasty.disconnect();
    assert_eq!(alice.browse(json!({})), json!(["a", "a/c"]));
}

#[test]
fn a_full_directory_refuses_only_growth() {
    let site = Site::new();
    let broker = site.start(&["--sources.max-entries=3"]);
    let mut alice = Client::of(&broker, "alice");
    alice.register(&["a"]);
    alice.fail("register", json!({"source": "a/b/c"}), "`sources.max-entries` is 3");
    assert_eq!(alice.browse(json!({})), json!(["a"]));
    alice.run("register", json!({"source": "a/b"}));
    alice.run("register", json!({"source": "a/b", "description": "Still fits"}));
    alice.run("unregister", json!({"source": "a/b"}));
    alice.run("register", json!({"source": "c"}));
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let (_site, _broker, mut alice) = start();
    let many_types = Value::from_iter((0..101).map(|n| (n.to_string(), json!({}))));
    for (verb, request, hint) in [
        ("register", json!({}), "needs `source`"),
        ("register", json!({"source": "a//b"}), "empty name"),
        ("register", json!({"source": "a/#"}), "wildcard"),
        ("register", json!({"source": (["a"; 17].join("/"))}), "16 levels"),
        ("register", json!({"source": "a", "type": "t"}), "takes no `type`"),
        ("register", json!({"source": "a", "types": ["t"]}), "`types` must be an object"),
        ("register", json!({"source": "a", "types": {"": {}}}), "a type's name"),
        ("register", json!({"source": "a", "types": {"t": {"required": []}}}), "`schema`"),
        ("register", json!({"source": "a", "types": many_types}), "100 types"),
        ("register", json!({"source": "a", "description": "d".repeat(4097)}), "4096 bytes"),
        ("browse", json!({"depth": -1}), "`depth`"),
        ("history", json!({"source": "a", "since": "yesterday"}), "`since`"),
        ("history", json!({"source": "a", "cursor": "x"}), "`cursor`"),
        ("history", json!({"source": "a", "where": "sequence(a, b, within: 1s)"}), "operator"),
    ] {
        alice.fail(verb, request, hint);
    }
    assert_eq!(alice.browse(json!({})), json!([]));
}
