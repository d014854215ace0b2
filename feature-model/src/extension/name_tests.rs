//! Which names and topics the exports of an extension may have.

use expect_test::expect;
use serde_json::{Value as Json, json};

use super::tests::{extended, findings, plug_in};

/// The export of a type without a parent, which its crate lists as `path`.
fn event_type(path: &str, topic: &str) -> Json {
    let own = json!({
        "rust_path": format!("own::{path}"), "topic": topic.replace("{id}", "+"),
        "template": topic, "schema": {}, "aliases": [],
    });
    json!({ "type": path, "kinds": ["event"], "name": path.rsplit("::").next(), "ancestry": [own] })
}

/// The names of the exported features of a valid product.
fn exported(exports: &[Json]) -> Vec<String> {
    let (model, source) = extended("own = '1'", &json!({ "own": exports }));
    let checked = model.check(&source);
    let product = checked.product.unwrap_or_else(|| panic!("{:?}", checked.diagnostics));
    product.features().filter(|it| it.origin.is_some()).map(|it| it.name.clone()).collect()
}

#[test]
fn a_plug_in_may_have_the_name_of_any_feature_that_the_product_lacks() {
    let (model, source) = extended("", &json!({}));
    let product = model.check(&source).product.unwrap();
    for feature in model.features().iter().filter(|it| !product.has(it)) {
        let name = feature.name.as_str();
        assert_eq!(exported(&[plug_in("service", name, json!({}))]), [name]);
    }
}

#[test]
fn a_feature_keeps_its_name_if_it_is_named_a_default_or_required() {
    let service = |name| plug_in("service", name, json!({}));
    let requiring = plug_in("language", "words", json!({}));
    findings(
        "own = '1'",
        &json!({ "own": [service("qos"), service("mqtt"), service("content"), requiring] }),
        expect![[r#"
            error at 5: `qos` of the extension `own` clashes with the built-in feature `qos`
                give it another name in its crate
            error at 5: `mqtt` of the extension `own` clashes with the built-in feature `mqtt`
                give it another name in its crate
            error at 5: `content` of the extension `own` clashes with the built-in feature `content`
                give it another name in its crate
        "#]],
    );
}

#[test]
fn an_event_type_takes_no_name_from_a_feature() {
    let exports = [event_type("Window", "Window"), event_type("Near", "Near")];
    let exports = [&exports[..], &[plug_in("function", "near", json!({}))]].concat();
    assert_eq!(exported(&exports), ["own::Window", "own::Near", "near"]);
    let (model, _) = extended("own = '1'", &json!({ "own": exports }));
    assert!(model.feature("window").unwrap().origin.is_none());
}

#[test]
fn event_types_of_one_name_may_have_different_topics() {
    let exports = ["vehicle", "charger"]
        .map(|of| event_type(&format!("{of}::Status"), &format!("{of}/status")));
    assert_eq!(exported(&exports), ["Status", "own::charger::Status"]);
}

#[test]
fn unrelated_event_types_cannot_share_a_topic() {
    let exports = json!({
        "a": [event_type("Position", "fleet/{id}/position"), event_type("Fuel", "fleet/{id}/fuel")],
        "b": [event_type("Depot", "fleet/depot")],
    });
    findings(
        "a = '1'\nb = '1'",
        &exports,
        expect![[r#"
        error at 6: the event type `own::Depot` on `fleet/depot` clashes with `own::Position` on `fleet/{id}/position`
            line 5: the other is exported here
            a subscriber to one would get the other; give one another topic with `#[event(topic = "…")]`, or make it extend the other
    "#]],
    );
}
