//! `POST /v1/events/TOPIC`.

use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Process, installed};
use serde_json::json;

use super::{Wire, announce, web};

#[test]
fn a_request_reaches_mqtt_at_qos_1_with_its_bytes_and_properties() {
    let (broker, http) = web(&[]);
    let mut mqtt = broker.subscriber(V5, "mqtt", "#", 2);
    let http = http.with("content-type", "image/png").with("CE-Place", "Z%C3%BCrich 100%");
    let response = http.with("ce-note", r#""a \"b\"""#).post("/v1/events/a/b%20c%2Fd", [0, 0xff]);
    assert_eq!(response.status, 204);

    let message = mqtt.take();
    assert_eq!((&*message.topic, &*message.payload, message.qos), ("a/b c/d", &[0, 0xff][..], 1));
    assert_eq!(message.properties.content_type.as_deref(), Some("image/png"));
    let named = [("place", "Zürich 100%"), ("note", r#"a "b""#)];
    assert_eq!(message.properties.user_properties, named.map(|(k, v)| (k.into(), v.into())));
}

#[test]
fn an_event_is_retained_only_when_asked_and_an_empty_one_clears_it() {
    let (_broker, http) = web(&[]);
    for (target, body) in [
        ("a?retain=true", "1"),
        ("b?retain=false", "2"),
        ("c?retain=true", "3"),
        ("c?retain=true", ""),
    ] {
        assert_eq!(http.post(&format!("/v1/events/{target}"), body).status, 204);
    }
    let mut stream = http.subscribe(&[("topic", "#")]);
    http.publish("live", "4");
    assert_eq!([stream.take()["data"].take(), stream.take()["data"].take()], [1, 4]);
}

#[test]
fn what_mqtt_could_not_carry_is_refused_with_its_cause() {
    let (broker, http) = web(&[]);
    let mut mqtt = broker.subscriber(V5, "mqtt", "#", 0);
    for (target, hint) in [
        ("", "cannot be empty"),
        ("a/%23", "a wildcard"),
        ("a/+", "a wildcard"),
        ("a%0D", "a control character"),
        ("a%00", "NUL"),
        ("a%ff", "UTF-8"),
        ("$cmd/describe", "/v1/commands/"),
        ("%24cmd%2Fdescribe", "/v1/commands/"),
        ("$SYS/load", "only the broker"),
        ("a?retain=yes", "`retain` must be"),
        ("a?retain=true&retain=false", "twice"),
        ("a?qos=2", "unknown parameter `qos`"),
    ] {
        http.post(&format!("/v1/events/{target}"), "1").expect_problem(400, hint);
    }
    http.with("ce-a", "%00").post("/v1/events/a", "1").expect_problem(400, "`ce-a` holds");
    let long = format!("POST /v1/events/a HTTP/1.1\r\nce-a: {}\r\n\r\n", "x".repeat(65_536));
    assert_eq!(Wire::open(&http, &long).status(), 400);
    mqtt.expect_silence();
}

#[test]
fn a_body_over_the_limit_is_refused_however_it_comes() {
    let (_broker, http) = web(&["--http.max-body-size=1KiB"]);
    http.publish("a", [b'x'; 1024]);
    http.post("/v1/events/a", vec![b'x'; 8 << 20]).expect_problem(413, "`http.max-body-size`");
    assert_eq!(Wire::open(&http, &announce("/v1/events/a", 1025)).status(), 413);

    let mut wire =
        Wire::open(&http, "POST /v1/events/a HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n");
    wire.send(&format!("401\r\n{}\r\n0\r\n\r\n", "x".repeat(1025)));
    assert_eq!(wire.status(), 413);
}

#[test]
fn a_publisher_that_closes_its_half_is_served_unless_its_body_is_cut_short() {
    let (_broker, http) = web(&[]);
    let mut stream = http.subscribe(&[("topic", "a")]);
    for (rest, status) in [
        ("content-length: 2\r\n\r\n", 400),
        ("content-length: 2\r\n\r\n1", 400),
        ("transfer-encoding: chunked\r\n\r\n1\r\n1\r\n", 400),
        ("content-length: 2\r\n\r\n22", 204),
        ("transfer-encoding: chunked\r\n\r\n1\r\n2\r\n1\r\n2\r\n0\r\n\r\n", 204),
    ] {
        let mut wire = Wire::open(&http, &format!("POST /v1/events/a HTTP/1.1\r\n{rest}"));
        wire.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(wire.status(), status, "{rest:?}");
        wire.rest();
    }
    assert_eq!([&stream.take()["data"], &stream.take()["data"]], [22, 22]);
}

#[test]
fn a_full_mailbox_that_rejects_asks_the_publisher_to_come_back() {
    let (_broker, http) = web(&["--pull.overflow=reject", "--pull.mailbox-length=1"]);
    http.subscribe(&[("topic", "a"), ("mailbox", "m")]);
    http.publish("a", "1");
    let refused = http.post("/v1/events/a", "2");
    refused.expect_problem(429, "is full");
    assert_eq!(refused.header("retry-after"), Some("1"));
}

#[test]
fn curl_publishes_and_subscribes() {
    if !installed("curl") {
        return;
    }
    let (_broker, http) = web(&[]);
    let curl = |target: &str| {
        let mut command = Command::new("curl");
        command.args(["-sSfN", "--noproxy", "*", &format!("{}/v1/events{target}", http.address)]);
        command
    };
    let subscriber = Process::spawn(&mut curl("?topic=quotes/+&where=price<100"));
    subscriber.stdout.wait_for(&[":"]);
    for body in [r#"{"price": 105}"#, r#"{"price": 95}"#] {
        assert_eq!(Process::run(curl("/quotes/abc").args(["-d", body])).status, Some(0));
    }
    let line = subscriber.stdout.wait_for(&["data: "]);
    let expected = json!({"topic": "quotes/abc", "properties": {}, "data": {"price": 95}});
    assert_eq!(crate::support::parse(&line["data: ".len()..]), expected);
}
