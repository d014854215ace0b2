//! Rules and operators give the same results whatever the format of the payload, in `full`.

use brokersmith_tests::Message;
use brokersmith_tests::Version::{V5, V311};
use serde_json::{Value, json};

use super::devices::full;
use crate::support::{ask, parse};

/// `{"ok": false, "a": {"x": 1}, "b": {"x": [2]}}`
const CBOR: &[u8] = b"\xa3\x62ok\xf4\x61a\xa1\x61x\x01\x61b\xa1\x61x\x81\x02";

fn cloud_event(member: &str, data: Value) -> Message {
    let mut document = json!({ "specversion": "1.0", "id": "1", "source": "s", "type": "t" });
    document[member] = data;
    Message::new("in", document.to_string())
        .with(|it| it.content_type = Some("application/cloudevents+json".into()))
}

#[test]
fn select_copies_the_object_that_was_chosen() {
    let (broker, mut client, _folder) = full();
    let select = json!({
        "field": "a",
        "case": "CASE WHEN ok THEN a ELSE b END",
        "coalesce": "COALESCE(none, CASE WHEN ok THEN a END, b)",
        "array": "b.x",
    });
    let rule = json!({ "name": "r", "topic": "in", "publish": "out", "select": select });
    ask(&mut client, "rule.put", &rule);
    let mut watcher = broker.subscriber(V5, "watcher", "out", 0);
    let data = json!({ "ok": false, "a": { "x": 1 }, "b": { "x": [2] } });
    let expected =
        json!({ "field": data["a"], "case": data["b"], "coalesce": data["b"], "array": [2] });
    for message in [
        Message::new("in", data.to_string()),
        Message::new("in", CBOR),
        cloud_event("data", data.clone()),
        cloud_event("data_base64", json!("o2Jva/RhYaFheAFhYqFheIEC")),
    ] {
        client.publish(message);
        assert_eq!(parse(&watcher.take().text()), expected);
    }
}

#[test]
fn a_new_payload_is_not_labelled_as_the_cloud_event_that_it_came_from() {
    let (broker, mut client, _folder) = full();
    for (name, body) in [("payload", json!("ON")), ("select", json!({ "x": "a.x" }))] {
        let rule = json!({ "name": name, "topic": "in", "publish": "out", name: body });
        ask(&mut client, "rule.put", &rule);
    }
    let mut watcher = broker.subscriber(V311, "watcher", "out", 0);
    let attributes = [("specversion", "1.0"), ("id", "1"), ("source", "s"), ("type", "t")];
    client.publish(Message::new("in", CBOR).with(|it| {
        it.content_type = Some("application/cbor".into());
        it.user_properties = attributes.map(|(name, text)| (name.into(), text.into())).into();
    }));
    client.publish(cloud_event("data", json!({ "a": { "x": 2 } })));
    assert_eq!(watcher.take_texts(4), ["ON", r#"{"x":1}"#, "ON", r#"{"x":2}"#]);
}

#[test]
fn changed_sees_objects_in_cbor_and_passes_over_nan() {
    let (broker, mut client, _folder) = full();
    let mut watcher = broker.subscriber(V5, "watcher", "$sub/where=changed(v)/in", 0);
    let values: [&[u8]; 7] =
        [b"\xf9\x7e\x00", b"\x01", b"\xf9\x7e\x00", b"\x01", b"\xa0", b"\xa0", b"\xa1\x01\x01"];
    let payloads = values.map(|value| [b"\xa1\x61v", value].concat());
    payloads.iter().for_each(|payload| client.publish(Message::new("in", payload.clone())));
    for position in [1, 4, 6] {
        assert_eq!(watcher.take().payload, payloads[position]);
    }
}

#[test]
fn a_rule_is_tried_on_binary_payloads_too() {
    let (_broker, mut client, _folder) = full();
    let trial = json!({
        "rule": { "topic": "in", "where": "a.x = 1", "publish": "out" },
        "events": [{ "time": 1, "topic": "in", "data_base64": "o2Jva/RhYaFheAFhYqFheIEC" }],
    });
    assert_eq!(ask(&mut client, "rule.try", &trial)["count"], 1);
}
