//! Limits, time-outs and the end of the broker.

use std::io::Write;

use brokersmith_tests::Version::V5;

use super::{Wire, announce, begin_command, web};

#[test]
fn one_connection_carries_many_requests_in_order() {
    let (_broker, http) = web(&[]);
    let mut stream = http.subscribe(&[("topic", "a")]);
    let post = |n: u8| format!("POST /v1/events/a HTTP/1.1\r\ncontent-length: 1\r\n\r\n{n}");
    let mut wire = Wire::open(&http, &(0..5).map(post).collect::<String>());
    for n in 0..5 {
        assert_eq!((wire.status(), stream.take()["data"].as_u64()), (204, Some(n)));
    }
}

#[test]
fn what_is_not_http_is_refused_and_harms_nobody() {
    let (_broker, http) = web(&[]);
    for (request, status) in [
        ("\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0".to_owned(), 400),
        ("POST /v1/events/a HTTP/1.1\r\ncontent-length: -1\r\n\r\n".to_owned(), 400),
        ("POST /v1/events/a HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n".to_owned(), 400),
        (format!("GET /healthz HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(101)), 431),
        ("GET /v1/events?topic=a HTTP/1.1\r\nauthorization: Basic !\r\n\r\n".to_owned(), 401),
    ] {
        assert_eq!(Wire::open(&http, &request).status(), status, "{request:.60}");
    }
    assert_eq!(http.get("/healthz").status, 200);
}

#[test]
fn slow_and_idle_clients_are_timed_out() {
    let (_broker, http) = web(&["--http.timeout=500ms"]);
    let (silent, slow_head) = (Wire::open(&http, ""), Wire::open(&http, "GET /healthz HT"));
    let idle = Wire::open(&http, "GET /healthz HTTP/1.1\r\n\r\n");
    let mut slow_body =
        Wire::open(&http, "POST /v1/events/a HTTP/1.1\r\ncontent-length: 2\r\n\r\n1");
    assert_eq!([silent.rest(), slow_head.rest()], ["", ""]);
    assert!(idle.rest().starts_with("HTTP/1.1 200"));
    assert_eq!(slow_body.status(), 408);
}

#[test]
fn a_connection_over_the_limit_is_told_so() {
    let (broker, http) = web(&["--http.max-connections=2", "--log.level=debug"]);
    let mut first = Wire::open(&http, "GET /v1/events?topic=a HTTP/1.1\r\n\r\n");
    let _second = http.subscribe(&[("topic", "a")]);
    assert_eq!(first.status(), 200);
    let mut surplus = Wire::open(&http, "GET /healthz HTTP/1.1\r\n\r\n");
    assert_eq!(surplus.status(), 503);
    assert!(surplus.rest().contains("`http.max-connections` is 2"));
    drop(first);
    broker.log().wait_for(&["http: disconnected"]);
    assert_eq!(http.get("/healthz").status, 200);
}

#[test]
fn silent_connections_make_way_for_a_client_that_asks() {
    let (broker, http) = web(&["--http.max-connections=3", "--http.timeout=1h"]);
    let mut stream = http.subscribe(&[("topic", "a")]);
    let silent = [(); 2].map(|()| Wire::open(&http, ""));
    assert_eq!(Wire::open(&http, "GET /healthz HTTP/1.1\r\n\r\n").status(), 503);
    assert_eq!(silent.map(Wire::rest), ["", ""]);
    broker.log().wait_for(&["had sent no request"]);
    http.publish("a", "1");
    assert_eq!(stream.take()["data"], 1);
}

#[test]
fn unfinished_bodies_keep_to_their_share_of_memory_and_small_ones_pass() {
    const SIZE: usize = 6 << 20;
    let (broker, http) = web(&["--limits.memory=64MiB"]);
    let head = format!("POST /v1/events/a HTTP/1.1\r\ncontent-length: {SIZE}\r\n\r\n");
    let all_but_a_byte = head + &"x".repeat(SIZE - 1);
    let mut uploads = [(); 2].map(|()| Wire::open(&http, &all_but_a_byte));
    broker.log().wait_for(&["429", "limits.memory"]);
    http.publish("a", "1");
    let mut statuses = uploads.each_mut().map(|upload| {
        // The refused one may be closed by now.
        _ = upload.0.get_mut().write_all(b"x");
        upload.status()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [204, 429]);
}

#[test]
fn a_stream_of_very_many_topics_has_them_all() {
    let (_broker, http) = web(&[]);
    let topics = Vec::from_iter((0..5000).map(|number| number.to_string()));
    let mut stream = http.subscribe(&Vec::from_iter(topics.iter().map(|it| ("topic", &**it))));
    http.publish("4999", "1");
    assert_eq!(stream.take()["subscriptions"][0], 4999);
}

#[test]
fn streams_polls_and_stalled_uploads_do_not_hold_up_the_exit() {
    let (mut broker, http) = web(&["--shutdown.timeout=1h"]);
    let streams =
        [&[("topic", "a")][..], &[("topic", "b"), ("mailbox", "m")]].map(|it| http.subscribe(it));
    let mut poll = begin_command(&http, "mailbox.poll", r#"{"mailbox": "m", "wait": "5m"}"#);
    let mut upload = Wire::open(&http, &announce("/v1/events/a", 1));
    assert_eq!(upload.status(), 100);
    let _idle = Wire::open(&http, "");

    broker.process.terminate();
    assert_eq!([poll.status(), upload.status()], [503, 503]);
    for mut stream in streams {
        let end = stream.next_event();
        assert!(
            end.kind.as_deref() == Some("end") && end.data["message"] == "the broker is stopping"
        );
        assert!(stream.try_next().is_none());
    }
    let outcome = broker.process.wait();
    assert!(outcome.status == Some(0) && !outcome.stderr.contains("stopping now"), "{outcome:?}");
}

#[test]
fn a_broker_that_drains_is_not_healthy_and_takes_nothing_new() {
    let (mut broker, http) = web(&["--shutdown.timeout=1h"]);
    let mut slow = broker.subscriber(V5, "slow", "a", 1);
    http.publish("a", "1");
    let owed = slow.message();

    broker.process.terminate();
    broker.log().wait_for(&["stopping"]);
    http.get("/healthz").expect_problem(503, "stopping");
    http.post("/v1/events/a", "2").expect_problem(503, "stopping");
    slow.acknowledge(&owed);
    assert_eq!(broker.process.wait().status, Some(0));
}
