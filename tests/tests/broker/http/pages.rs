//! What web pages may do, with the headers that browsers send.

use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Process, products};
use serde_json::json;

use super::web;

const APP: &str = "https://app.example";
const ALLOW_APP: &str = "--http.origins=https://app.example";

fn sending(http: &HttpClient, headers: &[(&str, &str)]) -> HttpClient {
    headers.iter().fold(http.clone(), |client, (name, value)| client.with(name, value))
}

#[test]
fn a_page_of_another_origin_can_do_nothing() {
    let (_broker, http) = web(&[ALLOW_APP]);
    let mut stream = http.subscribe(&[("topic", "#")]);
    for headers in [
        &[("origin", "https://other.example"), ("content-type", "text/plain")][..],
        &[("origin", "https://app.example.other.example")],
        &[("origin", "null"), ("referer", "https://app.example/")],
        &[("origin", "http://localhost:1"), ("sec-fetch-site", "same-site")],
        &[("sec-fetch-site", "cross-site"), ("sec-fetch-mode", "no-cors")],
        &[("referer", "http://other.example/page")],
    ] {
        let page = sending(&http, headers);
        for response in [
            page.post("/v1/events/a", "1"),
            page.post("/v1/commands/describe", ""),
            page.get("/v1/events?topic=a&mailbox=m"),
            page.request("OPTIONS", "/v1/events/a", ""),
        ] {
            response.expect_problem(403, "origin");
            assert_eq!(response.header("access-control-allow-origin"), None);
        }
    }
    let image = http.with("user-agent", "Mozilla/5.0");
    image.get("/v1/events?topic=a&mailbox=m").expect_problem(403, "origin");

    assert_eq!(http.command("mailbox.list", &json!({})).json()["mailboxes"], json!([]));
    http.publish("a", "2");
    assert_eq!(stream.take()["data"], 2);
}

#[test]
fn a_page_of_an_allowed_origin_gets_its_preflight_and_reads_refusals_too() {
    let (_broker, http) = web(&[ALLOW_APP]);
    let page = sending(&http, &[("origin", APP), ("sec-fetch-site", "cross-site")]);
    let asking = page.with("access-control-request-headers", "authorization,ce-id");
    let preflight = asking.request("OPTIONS", "/v1/events/a?retain=true", "");
    assert_eq!(preflight.status, 204);
    assert_eq!(preflight.header("access-control-allow-methods"), Some("POST, OPTIONS"));
    assert_eq!(preflight.header("access-control-allow-headers"), Some("authorization,ce-id"));

    let mut stream = page.subscribe(&[("topic", "a")]);
    let (published, refused) = (page.post("/v1/events/a", "1"), page.post("/v1/events/", "1"));
    for headers in [&preflight.headers, &stream.headers, &published.headers, &refused.headers] {
        assert_eq!(headers["access-control-allow-origin"], APP);
        assert_eq!(headers["access-control-allow-credentials"], "true");
        assert_eq!(headers["vary"], "origin");
    }
    assert_eq!(stream.take()["data"], 1);
}

#[test]
fn a_page_of_the_brokers_own_origin_needs_no_setting() {
    let (_broker, http) = web(&[]);
    let own = format!("http://{}", http.address);
    for headers in [&[("origin", &*own)][..], &[("origin", APP), ("sec-fetch-site", "same-origin")]]
    {
        assert_eq!(sending(&http, headers).post("/v1/events/a", "1").status, 204);
    }
}

#[test]
fn a_star_lets_in_every_page_but_none_with_the_browsers_own_credentials() {
    let (_broker, http) = web(&["--http.origins=*"]);
    let page = http.with("origin", "https://any.example");
    let response = page.post("/v1/events/a", "1");
    assert_eq!((response.status, response.header("access-control-allow-origin")), (204, Some("*")));
    assert_eq!(response.header("access-control-allow-credentials"), None);

    let visitor = page.basic("alice", "remembered");
    visitor
        .with("content-type", "text/plain")
        .post("/v1/events/a", "1")
        .expect_problem(403, "token");
    assert_eq!(
        visitor.with("content-type", "application/json").post("/v1/events/a", "1").status,
        204
    );
}

#[test]
fn a_name_that_was_pointed_at_loopback_is_refused() {
    let (_broker, http) = web(&[ALLOW_APP]);
    for host in ["localhost:8080", "LOCALHOST", "127.0.0.1", "[::1]:8080", "app.example:8080"] {
        assert_eq!(http.with("host", host).post("/v1/events/a", "1").status, 204, "{host}");
    }
    for host in ["other.example:8080", "localhost.other.example", "127.0.0.1.other.example"] {
        let page = sending(&http, &[("host", host), ("origin", &format!("http://{host}"))]);
        page.post("/v1/events/a", "1").expect_problem(403, "`Host`");
        page.basic("made", "up").get("/v1/events?topic=a").expect_problem(403, "`Host`");
        assert_eq!(page.get("/healthz").status, 200);
    }
}

#[test]
fn a_bad_origin_stops_the_start() {
    let mut command = products::command("web");
    let listeners = ["BROKER_HTTP_LISTEN", "BROKER_WEBSOCKET_LISTEN"];
    command.envs(listeners.map(|it| (it, "127.0.0.1:0"))).arg(Broker::ANY_PORT);
    let outcome = Process::run(command.arg("--http.origins=app.example"));
    assert!(outcome.status != Some(0) && outcome.stderr.contains("http.origins"), "{outcome:?}");
}
