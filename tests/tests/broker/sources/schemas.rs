//! Schemas come from clients, so each has a bound or is refused.

use serde_json::{Value, json};

use super::start;

fn with_schema(schema: &Value) -> Value {
    json!({"source": "a", "types": {"t": {"schema": schema}}})
}

#[test]
fn a_misfit_is_named_by_its_place() {
    let (_site, _broker, mut alice) = start();
    let person =
        json!({"required": ["name"], "properties": {"name": {"pattern": "^[a-z]{1,64}$"}}});
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"person": person},
        "properties": {"by": {"items": {"$ref": "#/definitions/person"}}},
    });
    alice.run("register", with_schema(&schema));
    alice.publish("a", json!({"by": [{"name": "ada"}]}));
    alice.refused("a", json!({"by": [{"name": "ada"}, {"name": "4"}]}), "at `/by/1/name`");
    alice.refused("a", json!({"by": [{}]}), r#"at `/by/0`, "name" is a required property"#);
    alice.refused("a", json!("x".repeat(500_000)), "the schema of `t` takes at most");
}

#[test]
fn a_pattern_that_would_backtrack_is_matched_at_once() {
    let (_site, _broker, mut alice) = start();
    alice.run("register", with_schema(&json!({"pattern": "^(a+)+$"})));
    alice.refused("a", json!("a".repeat(10_000) + "b"), "does not match");
}

#[test]
fn a_schema_without_a_bound_is_refused() {
    let (_site, _broker, mut alice) = start();
    let to = |name: usize| json!({"$ref": format!("#/$defs/{name}")});
    let doubling = (0..14).map(|n| (n.to_string(), json!({"allOf": [to(n + 1), to(n + 1)]})));
    let doubling = Value::from_iter(doubling.chain([("14".to_owned(), json!({}))]));
    let deep = (0..40).fold(json!({}), |inner, _| json!({ "not": inner }));
    let patterns = Value::from_iter((0..33).map(|n| json!({"pattern": format!("a+{n}")})));
    for (schema, hint) in [
        (json!({"$ref": "other.json"}), "must be `#/$defs/NAME`"),
        (json!({"$ref": "#/const", "const": {"$ref": "#"}}), "must be `#/$defs/NAME`"),
        (to(0), "finds nothing"),
        (json!({"items": {"$ref": "#"}}), "recursive"),
        (json!({"$defs": {"0": {"not": to(1)}, "1": to(0)}}), "recursive"),
        (json!({ "$defs": doubling }), "over 10000 subschemas"),
        (deep, "over 32 subschemas deep"),
        (json!({"$dynamicRef": "#a"}), "`$dynamicRef` is not supported"),
        (json!({"unevaluatedProperties": false}), "`unevaluatedProperties` is not supported"),
        (json!({"items": {"$id": "urn:inner"}}), "`$id` must be at the top"),
        (json!({"$schema": "urn:mine"}), "`$schema` must be one of"),
        (json!({"pattern": "(?=a)b"}), "regex"),
        (json!({"pattern": "(a{1000}b){1000}"}), "regex"),
        (json!({ "anyOf": patterns }), "over 32 patterns"),
        (json!({"title": "t".repeat(70_000)}), "over 64 KiB"),
        (json!({"properties": {"n": {"type": "numeral"}}}), "at `/properties/n/type`"),
    ] {
        alice.fail("register", with_schema(&schema), hint);
    }
    assert_eq!(alice.browse(json!({})), json!([]));
}
