//! Streams that read a mailbox, and resume by `Last-Event-ID`.

use std::ops::Range;

use brokersmith_tests::Broker;
use brokersmith_tests::http::{EventStream, HttpClient};
use serde_json::{Value, json};

use super::web;

const ALARMS: &[(&str, &str)] = &[("topic", "alarms/#"), ("notify", "pull(mailbox: 'o''neil')")];

fn raise(http: &HttpClient, levels: Range<u64>) {
    levels.for_each(|level| http.publish("alarms/boiler", level.to_string()));
}

/// Expects these levels next, and gives the id of the last.
#[track_caller]
fn expect(stream: &mut EventStream, levels: Range<u64>) -> String {
    let mut id = None;
    for level in levels {
        let event = stream.next_event();
        assert_eq!((&event.kind, &event.data["data"]), (&None, &json!(level)), "{event:?}");
        id = event.id;
    }
    id.expect("an id")
}

#[track_caller]
fn expect_notice(stream: &mut EventStream, kind: &str) -> Value {
    let event = stream.next_event();
    assert_eq!(event.kind.as_deref(), Some(kind), "{event:?}");
    event.data
}

fn mailboxes(http: &HttpClient) -> Value {
    http.command("mailbox.list", &json!({})).json()["mailboxes"].take()
}

#[test]
fn a_reconnect_in_the_middle_of_a_batch_loses_and_repeats_nothing() {
    let (_broker, http) = web(&[]);
    drop(http.subscribe(ALARMS));
    raise(&http, 0..5);
    let id = expect(&mut http.subscribe(ALARMS), 0..2);
    raise(&http, 5..6);

    let mut stream = http.with("last-event-id", &id).subscribe(ALARMS);
    expect(&mut stream, 2..6);
    assert_eq!(mailboxes(&http)[0]["events"], 4);
    raise(&http, 6..8);
    expect(&mut stream, 6..8);
}

#[test]
fn a_mailbox_may_be_named_in_three_ways_and_the_header_beats_after() {
    let (_broker, http) = web(&[]);
    let mut first = http.subscribe(&[("topic", "alarms/#"), ("mailbox", "o'neil")]);
    raise(&http, 0..3);
    let ids = [0..1, 1..2].map(|level| expect(&mut first, level));

    let resume = [("mailbox", "o'neil"), ("after", &ids[0])];
    expect(&mut http.subscribe(&resume), 1..3);
    expect(&mut http.with("last-event-id", &ids[1]).subscribe(&resume), 2..3);
    expect(&mut http.subscribe(&[("topic", "$sub/notify=pull(mailbox: 'o''neil')/other")]), 2..3);
}

#[test]
fn a_refused_request_leaves_no_mailbox() {
    let (_broker, http) = web(&[]);
    for (parameters, hint) in [
        (&[("mailbox", "m")][..], "there is no mailbox"),
        (&[("mailbox", "m"), ("topic", "a"), ("topic", "b#")], "wildcard"),
        (&[("mailbox", "m"), ALARMS[0], ALARMS[1]], "one mailbox"),
        (&[("mailbox", "m"), ("topic", "a"), ("format", "cloudevents")], "no `format`"),
    ] {
        http.try_subscribe(parameters).err().expect("a refusal").expect_problem(400, hint);
    }
    assert_eq!(mailboxes(&http), json!([]));
}

#[test]
fn what_a_full_mailbox_dropped_is_reported_once() {
    let (_broker, http) = web(&["--pull.mailbox-length=2", "--pull.overflow=drop-oldest"]);
    drop(http.subscribe(ALARMS));
    raise(&http, 0..5);
    let mut stream = http.subscribe(ALARMS);
    assert_eq!(expect_notice(&mut stream, "lost"), json!({"lost": 3}));
    let id = expect(&mut stream, 3..4);
    expect(&mut http.with("last-event-id", &id).subscribe(ALARMS), 4..5);
}

#[test]
fn events_that_were_sent_are_not_reported_lost_when_a_small_mailbox_drops_them() {
    let (_broker, http) = web(&["--pull.mailbox-length=3", "--pull.overflow=drop-oldest"]);
    let mut stream = http.subscribe(ALARMS);
    for level in 0..20 {
        raise(&http, level..level + 1);
        expect(&mut stream, level..level + 1);
    }
}

#[test]
fn a_stream_that_never_reconnects_does_not_fill_its_mailbox() {
    let (_broker, http) = web(&["--pull.mailbox-size=10MiB", "--pull.overflow=reject"]);
    let mut stream = http.subscribe(ALARMS);
    let payload = "x".repeat(1 << 20);
    for _ in 0..14 {
        http.publish("alarms/boiler", &payload);
        assert!(stream.take()["data"] == payload);
    }
    let mailbox = mailboxes(&http)[0].take();
    assert!(mailbox["lost"] == 0 && mailbox["events"].as_u64() >= Some(6), "{mailbox}");
}

#[test]
fn a_stream_that_resumes_from_behind_what_was_removed_is_told_how_much() {
    let (_broker, http) = web(&[]);
    let mut stream = http.subscribe(ALARMS);
    raise(&http, 0..6);
    let (early, late) = (expect(&mut stream, 0..1), expect(&mut stream, 1..4));
    drop(stream);
    expect(&mut http.with("last-event-id", &late).subscribe(ALARMS), 4..5);

    let mut stream = http.with("last-event-id", &early).subscribe(ALARMS);
    assert_eq!(expect_notice(&mut stream, "lost"), json!({"lost": 3}));
    expect(&mut stream, 4..6);
}

#[test]
fn a_deleted_mailbox_ends_its_stream_and_its_ids_lock_nobody_out() {
    let (_broker, http) = web(&[]);
    let mut stream = http.subscribe(ALARMS);
    raise(&http, 0..1);
    let stale = expect(&mut stream, 0..1);
    assert_eq!(http.command("mailbox.delete", &json!({"mailbox": "o'neil"})).status, 200);
    assert_eq!(expect_notice(&mut stream, "end")["code"], "invalid");
    assert!(stream.try_next().is_none());

    let mut stream = http.with("last-event-id", &stale).subscribe(ALARMS);
    let reset = stream.next_event();
    assert_eq!((reset.kind.as_deref(), reset.id.as_deref()), (Some("reset"), Some("")));
    raise(&http, 1..2);
    expect(&mut stream, 1..2);
}

#[test]
fn an_answered_publish_and_an_id_outlive_a_crash() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let flag = format!("--disk.path={}", folder.path().display());
    let broker = Broker::start("gateway", &[&flag]);
    let http = HttpClient::of(&broker);
    let mut stream = http.subscribe(ALARMS);
    raise(&http, 0..2);
    let id = expect(&mut stream, 0..1);
    raise(&http, 2..4);
    drop(broker);

    let broker = Broker::start("gateway", &[&flag]);
    expect(&mut HttpClient::of(&broker).with("last-event-id", &id).subscribe(ALARMS), 1..4);
}
