//! Credentials, tokens, transactions and metrics over HTTP.

use brokersmith_tests::http::HttpClient;
use serde_json::{Value, json};

use super::{PASSWORD, Site};

fn token(client: &HttpClient, request: &Value) -> (String, u64) {
    let reply = client.command("auth.token", request).json();
    (reply["token"].as_str().unwrap().to_owned(), reply["expires_in"].as_u64().unwrap())
}

#[test]
fn only_the_health_check_needs_no_credentials() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let open = HttpClient::of(&broker);
    assert_eq!(open.get("/healthz").status, 200);
    for client in [open.clone(), open.basic("alice", "wrong"), open.bearer("forged")] {
        for (method, target) in [
            ("POST", "/v1/events/plant/a"),
            ("POST", "/v1/commands/describe"),
            ("GET", "/v1/events?topic=%23"),
            ("GET", "/metrics"),
        ] {
            let response = client.request(method, target, "");
            assert_eq!(response.status, 401, "{target}");
            assert!(response.header("www-authenticate").is_some(), "{target}");
        }
    }
    let alice = open.basic("alice", PASSWORD);
    alice.post("/v1/events/plant/safe/code", "").expect_problem(403, "does not let");
    let refusal = alice.try_subscribe(&[("topic", "plant/safe/code")]).err().unwrap();
    refusal.expect_problem(403, "does not let");
}

#[test]
fn a_url_takes_only_a_short_lived_token_and_only_for_a_stream() {
    let site = Site::new();
    let broker = site.start("gateway", &["--log.level=debug"]);
    let open = HttpClient::of(&broker);
    let alice = open.basic("alice", PASSWORD);
    let (short, long) = (token(&alice, &json!({})), token(&alice, &json!({"lifetime": "1h"})));
    assert_eq!((short.1, long.1), (300, 3600));
    assert_eq!(alice.command("auth.token", &json!({"lifetime": "2d"})).status, 400);

    let mut stream = open.subscribe(&[("topic", "plant/#"), ("token", &short.0)]);
    open.bearer(&long.0).publish("plant/a", "1");
    assert_eq!(stream.take()["topic"], "plant/a");
    let refusal = open.try_subscribe(&[("topic", "plant/#"), ("token", &long.0)]).err().unwrap();
    refusal.expect_problem(401, "5 minutes");
    assert!(open.post(&format!("/v1/events/plant/a?token={}", short.0), "").status >= 400);
    assert!(token(&open.bearer(&short.0), &json!({"lifetime": "1h"})).1 <= 300);
    assert_eq!(open.post(&format!("/v1/events/plant/a&token={}", short.0), "").status, 401);
    drop(stream);
    broker.log().wait_for(&[
        "INFO",
        r#"the stream of user "alice" at"#,
        "ended with its connection",
    ]);

    let log = broker.log().lines().join("\n");
    assert!(![&short.0, &long.0, PASSWORD].iter().any(|secret| log.contains(secret)), "{log}");
}

#[test]
fn a_token_ends_with_its_time_and_with_its_user() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let open = HttpClient::of(&broker);
    let alice = open.basic("alice", PASSWORD);
    let (brief, lasting) =
        (token(&alice, &json!({"lifetime": "1ms"})).0, token(&alice, &json!({})).0);
    let status = |token: &str| open.bearer(token).command("describe", &json!({})).status;
    assert!((0..10_000).any(|_| status(&brief) == 401));
    assert_eq!(status(&lasting), 200);

    let mut stream = open.subscribe(&[("topic", "plant/#"), ("token", &lasting)]);
    site.set_users(&["root"]);
    broker.reload();
    assert_eq!(status(&lasting), 401);
    // `Basic` would have a browser ask for a password.
    let challenge = Some(r#"Bearer realm="broker", error="invalid_token""#);
    assert_eq!(open.bearer(&lasting).get("/metrics").header("www-authenticate"), challenge);
    while stream.line().is_some() {}
}

#[test]
fn a_transaction_spans_the_requests_of_its_user_and_of_no_other() {
    let site = Site::new();
    let broker = site.start("guarded", &[]);
    let [alice, root] = ["alice", "root"].map(|name| HttpClient::of(&broker).basic(name, PASSWORD));
    let transaction = alice.command("space.begin", &json!({})).json();
    let write = json!({"topic": "plant/job", "data": 7, "transaction": transaction["transaction"]});
    assert_eq!(alice.command("space.write", &write).status, 200);

    let read =
        || root.command("space.read", &json!({"topic": "plant/job"})).json()["event"].clone();
    assert_eq!(read(), Value::Null);
    assert_eq!(root.command("space.commit", &transaction).status, 400);
    assert_eq!(alice.command("space.commit", &transaction).status, 200);
    assert_eq!(read()["data"], 7);
}

#[test]
fn prometheus_gets_its_text_with_the_right_to_read_sys() {
    let site = Site::new();
    let broker = site.start("gateway", &[]);
    let [alice, root] = ["alice", "root"].map(|name| HttpClient::of(&broker).basic(name, PASSWORD));
    assert_eq!(alice.get("/metrics").status, 403);
    let _stream = alice.subscribe(&[("topic", "plant/#")]);
    alice.publish("plant/a", "123");

    let response = root.get("/metrics");
    assert!(response.header("content-type").unwrap().starts_with("text/plain; version=0.0.4"));
    for line in [
        "# TYPE broker_received_bytes_total counter",
        "broker_received_bytes_total 3",
        "# TYPE broker_clients_connected gauge",
        "broker_clients_connected 1",
        "broker_sent_events_total 1",
    ] {
        assert!(response.body.lines().any(|it| it == line), "{line} in {}", response.body);
    }
}

#[test]
fn requests_that_come_too_fast_get_429() {
    let site = Site::new();
    let broker =
        site.start_open("gateway", &["--rate-limit.address-connects=1", "--rate-limit.burst=1s"]);
    let client = HttpClient::of(&broker);
    let refusal =
        (0..1000).map(|_| client.post("/v1/events/t", "")).find(|it| it.status >= 300).unwrap();
    refusal.expect_problem(429, "`rate-limit.address-connects`");
    assert!(refusal.header("retry-after").is_some());
}
