//! Events are held to the directory.

use brokersmith_tests::Version::V311;
use brokersmith_tests::{Connect, Message};
use serde_json::json;

use super::{Client, column, event, start};

#[test]
fn a_type_is_named_by_a_property_or_a_member_or_is_the_only_one() {
    let (_site, broker, mut alice) = start();
    alice.register(&["a"]);
    alice.run("register", json!({"source": "a/b", "types": {"saved": {}}}));
    let mut bob = Client::of(&broker, "bob").0;
    bob.subscribe("$sub/where=$properties.type = 'saved'/sources/a/#", 1);

    alice.publish("a", json!(1));
    alice.publish("a/b", json!({"type": "saved"}));
    let by_property = event("a/b", &json!({"type": "pdf"}));
    alice
        .0
        .publish(by_property.with(|p| p.user_properties = vec![("type".into(), "saved".into())]));
    alice.refused("a/b", json!({}), "needs a property or member `type`, one of `note`, `saved`");
    alice.refused("a", json!({"type": "saved"}), "`a` has no type `saved`, only `note`");

    assert_eq!(bob.take_texts(2), [r#"{"type":"saved"}"#, r#"{"type":"pdf"}"#]);
    let events = &alice.run("history", json!({"source": "a"}))["events"];
    assert_eq!(column(&column(events, "properties"), "type"), json!(["note", "saved", "saved"]));
}

#[test]
fn the_nearest_type_of_a_name_holds() {
    let (_site, _broker, mut alice) = start();
    for (source, kind) in [("a", "number"), ("a/b", "string")] {
        let types = json!({"value": {"schema": {"type": kind}}});
        alice.run("register", json!({"source": source, "types": types}));
    }
    alice.run("register", json!({"source": "a/b/c"}));
    alice.publish("a", json!(1));
    alice.publish("a/b/c", json!("one"));
    alice.refused("a/b/c", json!(1), r#"does not fit `value`: the value is not of type "string""#);
}

#[test]
fn what_is_refused_reaches_nobody_and_other_topics_are_untouched() {
    let (_site, broker, mut alice) = start();
    alice.register(&["a"]);
    let mut bob = Client::of(&broker, "bob").0;
    bob.subscribe("#", 1);

    alice.refused("b/c", json!(1), "no account `b` is registered");
    alice.refused("a/c", json!(1), "no object `a/c` is registered");
    alice.refused("a/", json!(1), "no object `a/` is registered");
    alice.refused("a", json!("x".repeat(1 << 20)), "at most 1048576 bytes");
    for payload in ["plain".to_owned(), "[".repeat(100_000)] {
        let ack = alice.0.try_publish(Message::new("sources/a", payload).qos(1));
        assert!(ack.reason.contains("must be JSON"), "{ack:?}");
    }
    for topic in ["sources", "sourcesque/a", "other/sources/a"] {
        let message = Message::new(topic, "plain").qos(1);
        alice.0.publish(message.clone());
        assert_eq!(bob.take(), message);
    }
    assert_eq!(alice.history(json!({"source": "a"})), json!([]));
}

#[test]
fn mqtt_311_can_register_and_publish_and_its_refusals_are_logged() {
    let (_site, broker, _) = start();
    let mut old = Client(broker.connect_with(&Connect::new(V311, "old").login("bob", "wonder")));
    old.register(&["a"]);
    old.publish("a", json!(1));
    assert_eq!(old.history(json!({"source": "a"})), json!([1]));
    old.0.publish(Message::new("sources/a/b", "2"));
    broker.log().wait_for(&["refused to publish", "no object `a/b` is registered"]);
}
