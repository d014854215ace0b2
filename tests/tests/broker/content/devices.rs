//! The JSON that devices really send, and the slips that people make in filters, in `full`.

use std::fs;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Broker, Message, RawClient, Subscribe, code, products};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{echoes, filtered};
use crate::support::{ask, event, parse};

const FLAWED: &str = "{\"t\":\"95.5\",\"h\":nan,}\0";
const CUT_SHORT: &str = r#"{"t":95"#;

pub(super) fn full() -> (Broker, RawClient, TempDir) {
    let folder = TempDir::new().unwrap();
    let broker = Broker::start("full", &[&format!("--disk.path={}", folder.path().display())]);
    let client = broker.connect(V5, "client");
    (broker, client, folder)
}

fn unreadable(broker: &Broker) -> Value {
    let mut metrics = ask(&mut broker.connect(V5, "reader"), "metrics.read", &json!({}));
    metrics["unreadable_payloads_total"].take()
}

fn payload_of(case: &Value) -> Vec<u8> {
    let Some(hex) = case["payload_hex"].as_str() else {
        return case["payload"].as_str().unwrap().into();
    };
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// The cases are model-written, after what users of other brokers have met.
#[test]
fn each_case_is_right_for_live_and_retained_events() {
    let (broker, mut client, _folder) = full();
    for (number, line) in include_str!("filters.jsonl").lines().enumerate() {
        let (case, topic) = (parse(line), format!("case/{number}/t"));
        let (text, expect) = (case["where"].as_str().unwrap(), case["expect"].as_str().unwrap());
        let message = Message::new(&topic, payload_of(&case)).qos(1);
        let check = ask(&mut client, "subscription.check", &json!({"topic": topic, "where": text}));
        let mut subscriber = broker.connect(V5, &format!("subscriber-{number}"));
        client.publish(message.clone().retained());
        let suback = subscriber.try_subscribe(filtered(&topic, text));
        let (advice, expected_code) = match expect {
            "refused" => (&check["error"]["message"], code::IMPLEMENTATION_SPECIFIC),
            _ => (&check["warning"], 1),
        };
        assert_eq!(suback.code(), expected_code, "{line}");
        assert_eq!(suback.reason, advice.as_str().unwrap_or_default(), "{line}");
        if matches!(expect, "refused" | "warned") {
            assert!(suback.reason.contains("quotes"), "{line}: {suback:?}");
            broker.log().wait_for(&[&topic, &suback.reason]);
        } else {
            assert_eq!(check, json!({"valid": true}), "{line}");
            let expected = Vec::from_iter((expect == "match").then(|| message.payload.clone()));
            let retained = Vec::from_iter(expected.iter().map(|_| subscriber.take().payload));
            assert_eq!(retained, expected, "{line}");
            assert_eq!(echoes(&mut subscriber, [message]), expected, "{line}");
        }
    }
}

#[test]
fn a_warning_reaches_every_kind_of_client_and_gives_way_to_a_refusal() {
    let (broker, mut client, _folder) = full();
    broker.subscriber(V311, "old", "$sub/where=battery-low = 1/t", 0);
    broker.log().wait_for(&["old", "warning", r#"`"battery-low"`"#]);
    ask(&mut client, "space.read", &json!({"topic": "jobs", "where": "is_due-soon = 1"}));
    broker.log().wait_for(&["jobs", "warning", "is_due-soon"]);

    let mailbox = filtered("t", "a-b = 1").property("notify", "pull(mailbox: 'm')");
    assert!(client.try_subscribe(mailbox).reason.contains("subtraction"));
    let both =
        client.try_subscribe(Subscribe::to("$sub/where=a-b = 1/t", 0).and("$sub/where=</t", 0));
    assert_eq!(both.codes, [0, code::IMPLEMENTATION_SPECIFIC]);
    assert!(both.reason.contains("expected a field"), "{both:?}");
    assert_eq!(client.try_subscribe(filtered("t", "a = 1")).reason, "");
}

#[test]
fn the_compiler_warns_of_rules_and_scopes() {
    let folder = TempDir::new().unwrap();
    let product = "name = 'p'\n\
        [[rule]]\ntopic = 'a'\nwhere = 'battery-low = 1'\npublish = 'b'\n\
        [[scope]]\nname = 's'\nexport = 'state = ON'\n";
    fs::write(folder.path().join("p.toml"), product).unwrap();
    let mut check = products::compiler();
    let output = check.current_dir(&folder).args(["check", "p.toml"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    for words in ["`where` in rule 1", "subtraction", "`export` in scope `s`", "two fields"] {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn operators_mailboxes_and_the_space_read_as_filters_do() {
    let (broker, mut client, _folder) = full();
    let mut windows = broker.connect(V5, "windows");
    windows.subscribe_with(filtered("t", "window(t > 90, count: 2, sum: t, max: h)"));
    let mut sequences = broker.connect(V5, "sequences");
    sequences.subscribe_with(filtered("t", "sequence(t > 90, t > $1.t, within: 1h)"));
    client.subscribe_with(filtered("t", "t > 90").property("notify", "pull(mailbox: 'm')"));
    [FLAWED, r#"{"t":"100"}"#].into_iter().for_each(|payload| client.publish(event("t", payload)));

    let total = json!({"key": null, "count": 2, "sum": 195.5, "max": null});
    assert_eq!(parse(&windows.take().text()), total);
    assert_eq!(
        parse(&sequences.take().text())["events"][0]["data"],
        json!({"t": "95.5", "h": null})
    );
    let polled = ask(&mut client, "mailbox.poll", &json!({"mailbox": "m"}));
    assert_eq!(polled["events"][0]["data"], FLAWED, "it is handed on as it came");

    let tuple = json!({"topic": "jobs", "data": {"t": "95.5"}});
    assert_eq!(ask(&mut client, "space.write", &tuple), json!({}));
    let taken = ask(&mut client, "space.take", &json!({"topic": "jobs", "where": "t > 90"}));
    assert_eq!(taken["event"]["data"], tuple["data"]);
    assert_eq!(unreadable(&broker), 0);
}

#[test]
fn a_flawed_cloudevent_from_an_old_client_is_read_as_a_sound_one_is() {
    let (broker, mut client, _folder) = full();
    client.subscribe_with(filtered("t", "t > 90 AND $properties.type = 'reading'"));
    let document =
        r#"{"specversion":"1.0","id":"1","source":"s","type":"reading","data":{"h":nan,"t":95}}"#;
    broker.connect(V311, "device").publish(event("t", document));
    assert_eq!(client.take().text(), document);
}

#[test]
fn commands_stay_strict() {
    let (_broker, mut client, _folder) = full();
    client.subscribe("$reply/#", 0);
    for request in [r#"{"topic":"t",}"#, r#"{"topic":"t","id":nan}"#, "{\"topic\":\"t\"}\0"] {
        client.publish(Message::new("$cmd/subscription.check", request));
        assert_eq!(parse(&client.take().text())["error"]["code"], "invalid", "{request}");
    }
}

#[test]
fn an_unreadable_payload_is_counted_once_and_cannot_flood_the_log() {
    let (broker, mut client, _folder) = full();
    client.subscribe_with(filtered("boilers/#", "t > 90"));
    client.subscribe_with(filtered("boilers/+", "window(TRUE, count: 1000, min: t, max: t)"));
    client.subscribe_with(filtered("pumps", "window(TRUE, count: 1000, avg: t)"));
    client.publish(event("pumps", "<t>95</t>"));
    broker.log().wait_for(&["client", "cannot read", "`pumps`", "formats"]);
    (0..200).for_each(|n| client.publish(event(&format!("boilers/{n}"), CUT_SHORT)));
    broker.log().wait_for(&["client", "cannot read", "`boilers/0`", "cut short"]);
    assert_eq!(unreadable(&broker), 201);

    client.try_subscribe(filtered("last", "<"));
    broker.log().wait_for(&["refused", "last"]);
    assert_eq!(broker.log().lines().iter().filter(|it| it.contains("cannot read")).count(), 10);
}

#[test]
fn a_payload_in_which_no_field_was_wanted_is_not_counted() {
    let (broker, mut client, _folder) = full();
    for (topic, text) in [("boilers", "t > 90"), ("lamps", "$data = 'OFF'"), ("files", "zone = 2")]
    {
        client.subscribe_with(filtered(topic, text));
    }
    let zone = vec![("zone".to_owned(), "1".to_owned())];
    client.publish(event("files", CUT_SHORT).with(|all| all.user_properties = zone));
    for (topic, payload) in [("lamps", "ON"), ("other", CUT_SHORT), ("boilers", "")] {
        client.publish(event(topic, payload));
    }
    assert_eq!(unreadable(&broker), 0);
}
