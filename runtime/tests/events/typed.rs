//! What a broker with `typed` refuses, and what it tells.

use brokersmith_runtime::wiring::typed::EventType;
use serde_json::json;

use crate::broker::Broker;
use crate::types::Quote;

#[test]
fn an_event_must_fit_the_nearest_known_type() {
    let mut broker = Broker::new();
    let mut refusal = |topic, payload, retain| broker.publish(topic, payload, retain).err();
    for (topic, payload, expected) in [
        ("Stock/Quote", r#"{"company":5}"#, "`Quote`: in `company`, invalid type: integer `5`"),
        ("Stock/Quote", r#"{"company":"","venue":{"id":""}}"#, "in `venue.id`"),
        ("Stock/New", "{}", "`Stock`: missing field `company`"),
        ("Stock", r#"["Telco"]"#, "expected a JSON object"),
        ("Stock", r#"{"company":""} x"#, "trailing characters"),
        ("Stock", "", "expected a JSON object"),
    ] {
        let refusal = refusal(topic, payload, false).unwrap();
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(refusal("Stock/New", r#"{"company":"","more":1}"#, false), None);
    assert_eq!(refusal("Stock", "", true), None);
    assert_eq!(refusal("Stocks", "anything", false), None);
}

#[test]
fn an_event_whose_tree_would_take_too_much_memory_is_refused() {
    let mut broker = Broker::new();
    let with = |more: serde_json::Value| json!({"company": "", "more": more}).to_string();
    assert!(broker.publish("Stock", &with("x".repeat(1 << 20).into()), false).is_ok());
    let refusal = broker.publish("Stock", &with(vec![json!({"": 0}); 20_000].into()), false);
    assert!(refusal.unwrap_err().contains("`limits.memory`"));
}

#[test]
fn a_filter_must_name_fields_that_a_reachable_type_has() {
    let mut broker = Broker::new();
    let mut refusal = |topic, text| broker.subscribe(topic, "sql", text).err();
    assert_eq!(
        refusal("Stock", "lastPrice < 5").unwrap(),
        "no type on `Stock` has the field `lastPrice`; the fields there are `company`"
    );
    assert!(refusal("Stock/#", "venue.x = 1").unwrap().ends_with("the fields there are `id`"));
    assert_eq!(
        refusal("Stock/#", "venue.id = 1 AND $data.order.at = 1 AND $properties.x = 1"),
        None
    );
    assert_eq!(refusal("Stock/New/#", "more = 1"), None);
    assert_eq!(refusal("#", "more = 1"), None);
}

#[test]
fn commands_describe_the_types_and_their_ancestors() {
    let mut broker = Broker::knowing(&[EventType::of::<Quote>()]);
    let types = json!([
        {"name": "Stock", "topic": "Stock", "parent": null},
        {"name": "Quote", "topic": "Stock/Quote", "parent": "Stock"},
    ]);
    assert_eq!(broker.command("types.list", "{}")["types"], types);
    let reply = broker.command("types.schema", r#"{"type":"Quote"}"#);
    assert_eq!(reply["schema"]["properties"]["company"]["type"], "string");
    let reply = broker.command("types.schema", r#"{"type":"Bond"}"#).to_string();
    assert!(reply.contains("no type is called `Bond`"), "{reply}");
}

#[test]
fn an_event_must_keep_the_limits_of_its_schema() {
    let mut broker = Broker::new();
    let mut refusal = |topic, members: &str| {
        broker.publish(topic, &format!(r#"{{"vehicle":"7",{members}}}"#), false).err()
    };
    assert_eq!(refusal("fleet/7/position", r#""speed":300,"road":null"#), None);
    assert_eq!(refusal("fleet/7/position", r#""kmh":300"#), None);
    let too_fast = "in `speed`, 9999 is greater than the maximum of 300";
    for (topic, members, expected) in [
        ("fleet/7/position", r#""speed":9999"#, too_fast),
        ("fleet/7/position", r#""kmh":9999"#, too_fast),
        ("fleet/7/position/Parked", r#""speed":9999"#, too_fast),
        ("fleet/7/position", r#""speed":1,"road":"A100""#, "in `road`, \"A100\" is longer than 3"),
    ] {
        let refusal = refusal(topic, members).unwrap();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_filter_must_compare_a_field_with_what_it_can_equal() {
    let mut broker = Broker::new();
    let mut refusal = |text| broker.subscribe("fleet/+/position", "sql", text).err();
    assert_eq!(
        refusal("speed = 'fast'").unwrap(),
        "on `fleet/+/position`, `speed` is a number, and cannot be compared with the text 'fast'"
    );
    for text in ["'fast' = kmh", "speed IN (1, 'fast')", "speed LIKE '9%'", "road = TRUE"] {
        let refusal = refusal(text).expect(text);
        assert!(refusal.contains("cannot be compared"), "{text}: {refusal}");
    }
    for text in ["speed = '90'", "vehicle = 7", "kmh BETWEEN 1 AND 2.5", "road IS NULL"] {
        assert_eq!(refusal(text), None, "{text}");
    }
    assert!(refusal("sped > 90").unwrap().contains("did you mean `speed`?"));
}

#[test]
fn the_conditions_and_keys_of_an_operator_are_held_to_the_type() {
    let mut broker = Broker::new();
    let mut refusal = |text| broker.subscribe("fleet/+/position", "sql", text).err();
    assert_eq!(refusal("window(speed > 1, size: 1m, avg: speed, having: avg > 9)"), None);
    assert!(refusal("window(TRUE, size: 1m, avg: sped)").unwrap().contains("`sped`"));
    assert!(refusal("window(speed = 'fast', size: 1m)").unwrap().contains("'fast'"));
}
