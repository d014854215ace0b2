//! `POST /v1/commands/NAME`, and the routes that describe the broker.

use serde_json::{Value, json};

use super::{Wire, announce, begin_command, web};
use crate::support::{names, parse};

#[test]
fn a_command_gives_its_reply_with_the_status_of_its_code() {
    let (_broker, http) = web(&[]);
    let reply = http.command("subscription.check", &json!({"id": 7, "topic": "a"}));
    assert_eq!((reply.status, reply.json()), (200, json!({"id": 7, "valid": true})));
    assert_eq!(reply.header("content-type"), Some("application/json"));
    for (name, request, status, code) in [
        ("subscription.check", r#"{"id": 7}"#, 400, "invalid"),
        ("subscription.check", r#"{"topic": "$share/g/a"}"#, 400, "unavailable"),
        ("describe", "[", 400, "invalid"),
        ("space.take", "", 404, "unavailable"),
        ("%23", "", 404, "unavailable"),
    ] {
        let reply = http.post(&format!("/v1/commands/{name}"), request);
        assert_eq!(
            (reply.status, &reply.json()["error"]["code"]),
            (status, &json!(code)),
            "{name}"
        );
    }
    assert_eq!(Wire::open(&http, &announce("/v1/commands/describe", 2 << 20)).status(), 413);
}

#[test]
fn a_command_that_waits_holds_up_no_other_request_and_outlasts_the_timeout() {
    let (broker, http) = web(&["--http.timeout=1s"]);
    http.subscribe(&[("topic", "a"), ("mailbox", "m")]);
    let mut poll = begin_command(&http, "mailbox.poll", r#"{"mailbox": "m", "wait": "5m"}"#);
    broker.let_time_pass(2);
    http.publish("a", "1");
    assert_eq!(poll.status(), 200);
    assert_eq!(parse(&poll.rest())["events"][0]["data"], 1);
}

#[test]
fn a_client_that_goes_away_ends_its_command() {
    let (broker, http) = web(&["--pull.expiry=1s"]);
    http.subscribe(&[("topic", "a"), ("mailbox", "m")]);
    let poll = begin_command(&http, "mailbox.poll", r#"{"mailbox": "m", "wait": "5m"}"#);
    assert_eq!(http.command("describe", &json!({})).status, 200);
    drop(poll);
    // A mailbox does not expire while a poll waits on it.
    broker.log().wait_for(&["mailbox \"m\"", "expired"]);
}

#[test]
fn unknown_routes_and_methods_are_told_what_there_is() {
    let (_broker, http) = web(&[]);
    assert_eq!(http.get("/healthz?probe=1").json(), json!({"status": "ok"}));
    assert_eq!(http.request("HEAD", "/healthz", "").status, 200);
    http.get("/v2/events").expect_problem(404, "/v1/openapi.json");
    for (method, path, allowed) in [
        ("GET", "/v1/commands/describe", "POST, OPTIONS"),
        ("PUT", "/v1/events/a", "POST, OPTIONS"),
        ("POST", "/v1/events", "GET, OPTIONS"),
    ] {
        let response = http.request(method, path, "");
        response.expect_problem(405, allowed);
        assert_eq!(response.header("allow"), Some(allowed));
    }
}

#[test]
fn the_openapi_document_has_just_what_the_product_has() {
    let (_broker, http) = web(&[]);
    let document = http.get("/v1/openapi.json").json();
    assert_eq!(http.get("/openapi.json").json(), document);
    assert_eq!(document["openapi"], "3.1.0");
    assert_references_resolve(&document, &document);

    let product = http.command("describe", &json!({})).json();
    let paths = document["paths"].as_object().unwrap();
    let mut commands: Vec<_> =
        paths.keys().filter_map(|it| it.strip_prefix("/v1/commands/")).collect();
    commands.sort_unstable();
    assert_eq!(commands, names(&product["commands"]));
    assert_eq!(paths.contains_key("/metrics"), http.get("/metrics").status == 200);
    let has_auth = names(&product["features"]).contains(&"auth");
    assert_eq!(document["components"]["securitySchemes"]["basic"].is_object(), has_auth);

    let parameters = paths["/v1/events"]["get"]["parameters"].as_array().unwrap();
    let dialect = parameters.iter().find(|it| it["name"] == "dialect").unwrap();
    assert_eq!(names(&dialect["schema"]["enum"]), ["cesql", "sql"]);
}

fn assert_references_resolve(value: &Value, document: &Value) {
    if let Some(reference) = value["$ref"].as_str() {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference}");
    }
    let members = value.as_object().into_iter().flat_map(|object| object.values());
    members.for_each(|member| assert_references_resolve(member, document));
}
