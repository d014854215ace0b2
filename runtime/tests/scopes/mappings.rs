use rumqttc::v5::mqttbytes::QoS::AtMostOnce;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish, PublishProperties};
use serde_json::json;

use crate::rig::{NOTHING, nested};

/// What comes out of a scope with one `export-map`.
#[track_caller]
fn mapped(mapping: &str, event: (&str, &str), properties: &[(&str, &str)]) -> Vec<String> {
    let mut rig = nested(json!({"export-map": mapping}));
    assert_eq!(rig.try_publish("inner-source", event, properties), "puback 1");
    assert!(rig.heard("inner")[0].contains(event.1), "within the scope it is unchanged");
    rig.heard("outer")
}

#[test]
fn topics_are_rewritten_with_their_wildcards() {
    for (mapping, topic, expected) in [
        ("topic('a/#', 'b/c/#')", "a/1/2", "b/c/1/2"),
        ("topic('a/#', 'b/#')", "a", "b"),
        ("topic('+/x/+', 'y/+/+')", "1/x/2", "y/1/2"),
        ("topic('#', 'site/#')", "a//b", "site/a//b"),
        ("topic('a/#', 'b/#')", "other", "other"),
    ] {
        assert_eq!(mapped(mapping, (topic, "1"), &[]), [format!("{expected} 1")], "{mapping}");
    }
}

#[test]
fn no_mapping_makes_a_reserved_topic() {
    assert_eq!(mapped("topic('a/#', '#')", ("a/$SYS/x", "1"), &[]), NOTHING);
}

#[test]
fn fields_are_renamed_dropped_added_and_converted() {
    for (mapping, payload, expected) in [
        ("rename(a, b)", r#"{"a":1,"z":2}"#, r#"{"z":2,"b":1}"#),
        ("rename(a.b, c)", r#"{"a":{"b":[1]}}"#, r#"{"a":{},"c":[1]}"#),
        ("rename(a, $properties.p)", r#"{"a":"x"}"#, "{} p=x"),
        ("rename(a, b)", r#"{"z": 2}"#, r#"{"z": 2}"#),
        ("drop(a, b.c)", r#"{"a":1,"b":{"c":2,"d":3},"a":4}"#, r#"{"b":{"d":3}}"#),
        (
            "add(unit, 'C')",
            r#"{"big":12345678901234567890123}"#,
            r#"{"big":12345678901234567890123,"unit":"C"}"#,
        ),
        ("add(origin, $publisher)", "ON", "ON origin=inner-source"),
        ("convert(a, a * 2)", r#"{"a":21}"#, r#"{"a":42}"#),
        ("convert(a, to: 'number')", r#"{"a":"1.5"}"#, r#"{"a":1.5}"#),
        ("convert(a, to: 'text')", r#"{"a":7}"#, r#"{"a":"7"}"#),
    ] {
        assert_eq!(mapped(mapping, ("t", payload), &[]), [expected], "{mapping}");
    }
    assert_eq!(mapped("drop(p)", ("t", "1"), &[("p", "1"), ("q", "2"), ("p", "3")]), ["1 q=2"]);
}

#[test]
fn what_cannot_be_mapped_does_not_cross() {
    assert_eq!(mapped("drop(secret)", ("t", r#"{"secret": 1, "#), &[]), NOTHING);
    assert_eq!(mapped("convert(a, to: 'number')", ("t", r#"{"a":"many"}"#), &[]), NOTHING);
}

#[test]
fn context_is_set_on_what_leaves_and_checked_on_what_enters() {
    let mut rig = nested(json!({"context": {"line": "1"}}));
    rig.try_publish("inner-source", ("t", "out"), &[("line", "forged")]);
    assert_eq!(rig.heard("outer"), ["out line=1"]);
    rig.heard("inner");
    for (payload, properties) in
        [("own", &[("line", "1")][..]), ("other", &[("line", "2")]), ("any", &[])]
    {
        rig.try_publish("outer-source", ("t", payload), properties);
    }
    assert_eq!(rig.heard("inner"), ["own", "any"]);
}

#[test]
fn a_group_shares_events_among_members_who_see_them_in_different_forms() {
    let mut rig = nested(json!({"context": {"line": "1"}}));
    let members = ["inner-worker", "outer-worker"];
    rig.subscribe(&members, "$share/g/t");
    rig.publish("inner-source", &["x"; 100]);
    let [inside, outside] = members.map(|name| rig.heard(name).len());
    assert_eq!(inside + outside, 100);
    assert!(inside.min(outside) >= 25, "{inside} and {outside}");
}

#[test]
fn a_structured_cloudevent_does_not_cross_with_a_field_that_was_to_be_dropped() {
    let mut rig = nested(json!({"export-map": "drop(secret)"}));
    let document = r#"{"specversion":"1.0","id":"1","source":"s","type":"t","data":{"secret":7}}"#;
    let content_type = Some("application/cloudevents+json; charset=utf-8".into());
    let properties = PublishProperties { content_type, ..Default::default() };
    let publish = Publish::new("t", AtMostOnce, document, Some(properties));
    rig.send("inner-source", Packet::Publish(publish));
    assert_eq!(rig.heard("inner").len(), 1);
    assert_eq!(rig.heard("outer"), NOTHING);
}
