//! `webhook`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use brokersmith_tests::Message;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::web_server::{Answer, Request, WebServer};
use ring::hmac;
use serde_json::{Value, json};

use super::{Site, publish_through, wait_for_metric};
use crate::support::{event, publish};

fn site(server: &WebServer, more: &str) -> Site {
    Site::new(&format!("[webhook.hook]\nurl = '{}/in?key=sesame'\n{more}", server.url))
}

fn events(request: &Request) -> Vec<Value> {
    request.json()["events"].as_array().unwrap().clone()
}

/// A server that answers with the status that the test has last set.
fn steered(first: u16) -> (WebServer, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(first));
    let own = Arc::clone(&status);
    (WebServer::start(move |_| Answer::Status(own.load(Relaxed), String::new())), status)
}

#[test]
fn a_post_over_tls_has_the_headers_the_signature_and_the_chosen_events() {
    let authority = Authority::new();
    let server = WebServer::with_tls(&authority, |_| Answer::ok(""));
    let files =
        format!("ca = '{}'\nheaders-file = 'headers'\nsecret-file = 'secret'", authority.ca);
    let site = site(&server, &format!("topics = 'a/#'\nwhere = 't > 1'\n{files}"));
    site.write("headers", "Authorization: Bearer abc\r\n");
    site.write("secret", "sesame\n");
    let broker = site.start();
    publish(
        &broker,
        [event("b", r#"{"t":5}"#), event("a/1", r#"{"t":1}"#), Message::new("a/\"", r#"{"t":2}"#)],
    );

    let request = server.next_request();
    let [only] = &events(&request)[..] else { panic!("{request:?}") };
    assert_eq!((&only["topic"], &only["data"]), (&json!("a/\""), &json!({ "t": 2 })));
    assert!(
        only["id"].as_str().unwrap().len() == 36 && only["time"].as_str().unwrap().ends_with('Z')
    );
    assert_eq!(
        (&*request.target, &*request.headers["authorization"]),
        ("/in?key=sesame", "Bearer abc")
    );
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"sesame"), request.body.as_bytes());
    let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(request.headers["x-signature-256"], format!("sha256={digits}"));
}

#[test]
fn a_server_that_is_not_trusted_gets_nothing() {
    let server = WebServer::with_tls(&Authority::new(), |_| Answer::ok(""));
    let other = Authority::new();
    let site = site(&server, &format!("ca = '{}'", other.ca));
    let broker = site.start();
    publish(&broker, [event("a", 1)]);
    assert!(!broker.log().wait_for(&["webhook.hook", "tried again"]).contains("sesame"));
    assert!(server.requests_so_far().is_empty());
}

#[test]
fn events_wait_in_order_while_the_server_fails_and_the_metrics_show_it() {
    let (server, status) = steered(503);
    let site = site(&server, "");
    let broker = site.start();
    publish(
        &broker,
        (0..3).map(|number| event("a", number).with(|it| it.message_expiry_interval = Some(1))),
    );
    broker.let_time_pass(2);
    drop(broker);
    let broker = site.start();
    wait_for_metric(&broker, r#"broker_sink_up{sink="webhook.hook"} 0"#);
    wait_for_metric(&broker, r#"broker_sink_backlog_events{sink="webhook.hook"} 3"#);
    status.store(204, Relaxed);
    wait_for_metric(&broker, r#"broker_sink_backlog_events{sink="webhook.hook"} 0"#);
    wait_for_metric(&broker, r#"broker_sink_up{sink="webhook.hook"} 1"#);
    let last = events(&server.requests_so_far().pop().unwrap());
    assert_eq!(Value::from_iter(last.iter().map(|it| it["data"].clone())), json!([0, 1, 2]));
}

#[test]
fn a_rejected_event_is_kept_over_a_restart_until_it_is_taken() {
    let (server, status) = steered(422);
    let site = site(&server, "");
    let broker = site.start();
    publish(&broker, [event("a", "bad")]);
    wait_for_metric(&broker, r#"broker_sink_set_aside_events{sink="webhook.hook"} 1"#);
    let id = events(&server.next_request())[0]["id"].clone();
    status.store(200, Relaxed);
    publish(&broker, [event("a", "good")]);
    assert_eq!(events(&server.next_request())[0]["data"], "good");
    wait_for_metric(&broker, r#"broker_sink_backlog_events{sink="webhook.hook"} 0"#);

    status.store(422, Relaxed);
    drop(broker);
    let broker = site.start();
    broker.log().wait_for(&["is set aside"]);
    status.store(200, Relaxed);
    let retry = |name| HttpClient::of(&broker).command("webhook.retry", &json!({ "name": name }));
    retry("other").expect_error(400, "no sink");
    server.requests_so_far();
    assert_eq!(retry("hook").status, 200);
    wait_for_metric(&broker, r#"broker_sink_set_aside_events{sink="webhook.hook"} 0"#);
    assert!(server.requests_so_far().iter().flat_map(events).any(|it| it["id"] == id));
}

#[test]
fn every_acknowledged_event_arrives_whichever_side_is_killed() {
    let (taken, arrivals) = std::sync::mpsc::channel();
    let mut random = fastrand::Rng::with_seed(1);
    let server = WebServer::start(move |request| match random.u8(..16) {
        0 => Answer::HangUp,
        1 => Answer::Silence,
        luck => {
            events(request).into_iter().for_each(|it| _ = taken.send(it));
            if luck == 2 { Answer::HangUp } else { Answer::ok("") }
        }
    });
    let site = site(&server, "timeout = '1s'");
    let (mut broker, mut acknowledged) = (site.start(), Vec::new());
    for round in 0..4 {
        let numbers;
        (broker, numbers) = publish_through(broker, round * 1000, |broker| {
            drop(broker);
            site.start()
        });
        acknowledged.extend(numbers);
    }
    wait_for_metric(&broker, r#"broker_sink_backlog_events{sink="webhook.hook"} 0"#);

    let mut firsts = BTreeMap::new();
    for arrival in arrivals.try_iter() {
        let number = arrival["data"]["n"].as_u64().unwrap();
        let is_next = firsts.last_key_value().is_none_or(|(last, _)| number > *last);
        assert!(
            is_next || firsts.get(&number) == Some(&arrival),
            "{arrival} is early, or has changed"
        );
        firsts.insert(number, arrival);
    }
    assert!(acknowledged.iter().all(|number| firsts.contains_key(number)));
}
