//! `http-auth`.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::web_server::{Answer, WebServer};
use brokersmith_tests::{Connect, Packet, RawClient, tunnel};
use serde_json::json;

use super::{Site, log_in};
use crate::support::{event, heard};

/// The password says how the service answers.
fn service() -> (WebServer, Site) {
    let server = WebServer::start(|request| match request.json()["password"].as_str().unwrap() {
        "listed" => Answer::ok(json!({ "read": ["a/#"], "write": ["a/1", "b"] })),
        "empty" => Answer::ok(""),
        "foreign" => Answer::ok(json!({ "result": "deny" })),
        "moved" => Answer::Redirect("/elsewhere".into()),
        "slow" => Answer::Silence,
        "dead" => Answer::HangUp,
        status => Answer::Status(status.parse().unwrap(), String::new()),
    });
    let site = Site::new(&format!("http-auth.url = '{}'", server.url));
    (server, site)
}

#[test]
fn the_lists_hold_over_every_transport_and_no_message_is_asked_about() {
    let (server, site) = service();
    let broker = site.start();
    let mut client = RawClient::open(tunnel::websocket(broker.listener_of("websocket", 0)), V5);
    assert_eq!(client.connect(&Connect::new(V5, "c").login("ada", "listed")).code, 0);
    let question =
        json!({ "client": "c", "user": "ada", "password": "listed", "address": "127.0.0.1" });
    assert_eq!(server.next_request().json(), question);
    client.subscribe("#", 0);
    assert_eq!(client.try_publish(event("a/2", 0)).code(), 0x87);
    assert!(server.requests_so_far().is_empty());

    let http = HttpClient::of(&broker).basic("bob", "listed");
    assert_eq!(http.post("/v1/events/a/2", "1").status, 403);
    ["b", "a/1"].into_iter().for_each(|topic| http.publish(topic, "2"));
    assert_eq!(heard(&mut client), ["a/1 2"]);
    assert_eq!(server.requests_so_far().len(), 1);
}

#[test]
fn only_a_clear_yes_admits_and_without_lists_it_gives_no_rights() {
    let (_server, site) = service();
    let broker = site.start();
    assert_eq!(["401", "403"].map(|it| log_in(&broker, "ada", it)), [0x87; 2]);
    assert_eq!(
        ["204", "500", "foreign", "moved", "dead"].map(|it| log_in(&broker, "ada", it)),
        [0x88; 5]
    );
    broker.log().wait_for(&["http-auth.url", "204"]);
    assert_eq!(broker.open(V311).connect(&Connect::new(V311, "c").login("ada", "500")).code, 3);
    assert_eq!(broker.open(V5).connect(&Connect::new(V5, "c")).code, 0x87);
    assert_eq!(HttpClient::of(&broker).basic("ada", "dead").post("/v1/events/b", "").status, 503);
    let mut client = broker.connect_with(&Connect::new(V5, "c").login("ada", "empty"));
    assert_eq!(client.try_publish(event("b", 0)).code(), 0x87);
}

#[test]
fn a_login_that_hangs_delays_no_other_and_is_refused_in_the_end() {
    let (server, site) = service();
    let broker = site.start();
    let mut waiting = broker.open(V5);
    waiting.send_bytes(&Connect::new(V5, "w").login("ada", "slow").encode());
    server.next_request();
    assert_eq!(log_in(&broker, "bob", "listed"), 0);
    assert!(!broker.log().lines().concat().contains("no answer"));
    assert!(matches!(waiting.receive(), Packet::ConnAck(it) if it.code == 0x88));
}
