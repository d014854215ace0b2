//! `#[event(topic = "…")]`: the topic of a value, and what `typed` makes of it.

use brokersmith_runtime::events::TypedEvent;
use serde_json::json;

use crate::broker::Broker;
use crate::fleet::{InLane, Meters, Parked, Position};

fn position(id: &str) -> Position {
    Position { id: id.into(), speed: 0, road: None }
}

#[test]
fn fields_fill_the_topic_and_subtypes_lie_below_it() {
    assert_eq!(Position::TOPIC, "fleet/+/position");
    assert_eq!(position("7").topic().unwrap(), "fleet/7/position");
    assert_eq!(Parked::TOPIC, "fleet/+/position/Parked");
    assert_eq!(Parked { position: position("7") }.topic().unwrap(), "fleet/7/position/Parked");
    let in_lane = InLane { position: position("7"), lane: Meters(2) };
    assert_eq!(in_lane.topic().unwrap(), "fleet/7/position/lane/2");
}

#[test]
fn a_value_cannot_reach_another_level_or_be_a_wildcard() {
    for id in ["", "a/b", "+", "#", "a\0", "a\n"] {
        let error = position(id).topic().unwrap_err().to_string();
        assert!(error.contains("cannot be a level of `fleet/{id}/position`"), "{error}");
    }
}

#[test]
fn the_topic_and_the_payload_must_agree() {
    let mut broker = Broker::new();
    let mut refusal = |topic, payload| broker.publish(topic, payload, false).err();
    let seven = r#"{"vehicle":"7","speed":1,"lane":2}"#;
    assert_eq!(refusal("fleet/7/position", seven), None);
    assert_eq!(refusal("fleet/7/position/lane/2", seven), None);
    assert_eq!(refusal("fleet/7/position/Unknown", seven), None);
    assert_eq!(refusal("fleet/7/other", "anything"), None);
    assert_eq!(
        refusal("fleet/8/position", seven).unwrap(),
        "the event does not fit `Position`: its topic has `8` for `{vehicle}`, but its payload has `7`"
    );
    assert!(refusal("fleet/7/position/lane/3", seven).unwrap().contains("`3` for `{lane}`"));
}

#[test]
fn types_of_one_name_are_told_apart_by_their_topics() {
    let mut broker = Broker::new();
    assert!(broker.publish("vehicle/status", r#"{"fuel":0.5}"#, false).is_ok());
    assert!(broker.publish("charger/status", r#"{"watts":7}"#, false).is_ok());
    assert!(broker.publish("charger/status", r#"{"fuel":0.5}"#, false).is_err());

    let mut schema = |of| broker.command("types.schema", &json!({"type": of}).to_string());
    assert!(schema("Status").to_string().contains("more than one type is called `Status`"));
    assert_eq!(schema("charger/status")["schema"]["required"], json!(["watts"]));
    assert_eq!(schema("fleet/+/position")["topic"], "fleet/{vehicle}/position");
}
