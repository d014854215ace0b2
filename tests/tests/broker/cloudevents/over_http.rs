//! The HTTP binding.

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::{HttpClient, Response};
use serde_json::{Value, json};
use ureq::http::Request;

use super::{STRUCTURED, document, read, samples};
use crate::http::web;

const AS_CLOUD_EVENTS: &[(&str, &str)] = &[("topic", "a"), ("format", "cloudevents")];

fn post_structured(http: &HttpClient, document: &Value) -> Response {
    let http = http.with("content-type", &format!("{STRUCTURED}; charset=utf-8"));
    http.post("/v1/events/a", document.to_string())
}

fn post_batch(http: &HttpClient, batch: &Value) -> Response {
    let http = http.with("content-type", "application/cloudevents-batch+json");
    http.post("/v1/events/a", batch.to_string())
}

#[test]
fn the_sdk_reads_back_what_it_sent_in_each_mode() {
    let (_broker, http) = web(&[]);
    let mut stream = http.subscribe(AS_CLOUD_EVENTS);
    for event in samples() {
        let (head, body) = Request::<Option<Vec<u8>>>::try_from(event).unwrap().into_parts();
        let with = |http: HttpClient, (name, value): (_, &ureq::http::HeaderValue)| {
            http.with(ureq::http::HeaderName::as_str(name), value.to_str().unwrap())
        };
        head.headers.iter().fold(http.clone(), with).publish("a", body.unwrap_or_default());
    }
    for event in samples() {
        assert_eq!(post_structured(&http, &json!(event)).status, 204);
    }
    assert_eq!(post_batch(&http, &json!(samples())).status, 204);
    for mode in ["binary", "structured", "batch"] {
        for event in samples() {
            assert_eq!(read(stream.take().to_string().as_bytes()), event, "{mode}");
        }
    }
}

#[test]
fn a_structured_event_becomes_properties_and_data() {
    let (broker, http) = web(&[]);
    let mut stream = http.subscribe(&[("topic", "a"), ("dialect", "cesql"), ("where", "line = 7")]);
    let mut mqtt = broker.subscriber(V5, "mqtt", "$sub/where=temp > 90/a", 0);
    for (line, temp) in [(6, 80), (7, 95)] {
        let members = json!({"line": line, "ok": true, "subject": null, "data": {"temp": temp}});
        assert_eq!(post_structured(&http, &document(&members)).status, 204);
    }
    let properties =
        document(&json!({"line": "7", "ok": "true", "datacontenttype": "application/json"}));
    assert_eq!(
        stream.take(),
        json!({"topic": "a", "properties": properties, "data": {"temp": 95}})
    );
    let message = mqtt.take();
    assert_eq!(message.text(), r#"{"temp":95}"#);
    assert_eq!(message.properties.content_type.as_deref(), Some("application/json"));
}

#[test]
fn a_mistake_in_a_document_is_named() {
    let (_broker, http) = web(&[]);
    for (members, hint) in [
        (json!({"id": null}), "`id` is missing"),
        (json!({"id": 1}), "`id` must be a string"),
        (json!({"type": ""}), "`type` is empty"),
        (json!({"specversion": "0.3"}), "`specversion` must be `1.0`"),
        (json!({"time": "yesterday"}), "`time` must be"),
        (json!({"dataschema": "/relative"}), "absolute URI"),
        (json!({"datacontenttype": "json"}), "media type"),
        (json!({"datacontenttype": STRUCTURED, "data": {}}), "another CloudEvent"),
        (json!({"subject": "a\0"}), "control character"),
        (json!({"subject": "x".repeat(65_536)}), "65,535"),
        (json!({"Line": 1}), "`Line` cannot name an attribute"),
        (json!({"line": 1.5}), "integer of 32 bits"),
        (json!({"line": {}}), "integer of 32 bits"),
        (json!({"data": 1, "data_base64": "AA=="}), "both"),
        (json!({"data_base64": "!"}), "Base64"),
    ] {
        post_structured(&http, &document(&members)).expect_problem(400, hint);
    }
    post_structured(&http, &json!([])).expect_problem(400, "no JSON object");
}

#[test]
fn a_mistake_in_the_headers_is_named() {
    let (_broker, http) = web(&[]);
    let http = http.with("ce-specversion", "1.0").with("ce-id", "1").with("ce-source", "/s");
    http.post("/v1/events/a", "1").expect_problem(400, "`type` is missing");
    for (name, value, hint) in [
        ("ce-id", "2", "`id` is given twice"),
        ("ce-time", "2030-02-30T00:00:00Z", "`time` must be"),
        ("ce-my-line", "7", "`my-line` cannot name"),
        ("ce-subject", "%0A", "control character"),
    ] {
        http.with("ce-type", "t")
            .with(name, value)
            .post("/v1/events/a", "1")
            .expect_problem(400, hint);
    }
}

#[test]
fn a_batch_with_a_mistake_publishes_nothing() {
    let (_broker, http) = web(&[]);
    let mut stream = http.subscribe(AS_CLOUD_EVENTS);
    let (good, bad) = (document(&json!({})), document(&json!({"source": null})));
    post_batch(&http, &json!([good, bad])).expect_problem(400, "event 1 of the batch");
    post_batch(&http, &good).expect_problem(400, "JSON array");
    post_batch(&http, &json!(vec![&good; 10_001])).expect_problem(400, "at most 10000");
    assert_eq!(post_batch(&http, &json!([])).status, 204);

    http.publish("a", "no CloudEvent");
    let first = stream.next_event();
    assert_eq!(
        (first.kind.as_deref(), &first.data["data"]),
        (Some("plain"), &json!("no CloudEvent"))
    );
}

#[test]
fn a_batch_that_meets_a_limit_says_which_events_to_send_again() {
    let (_broker, http) = web(&["--pull.overflow=reject", "--pull.mailbox-length=2"]);
    http.subscribe(&[("topic", "a"), ("mailbox", "m")]);
    let response = post_batch(&http, &json!(samples()));
    response.expect_problem(429, "2 of the 4 events");
    assert_eq!(response.json()["refused"], json!([2, 3]));
}
