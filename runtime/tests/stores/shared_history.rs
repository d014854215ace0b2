//! The history on JetStream.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::*;
use brokersmith_tests::nats::Server;
use serde_json::{Value, json};

use self::HistoryStart::Offset;
use crate::rig::*;
use crate::shared::store_at;

const STREAM: &str = "BROKERSMITH_HISTORY";
const DAY: Duration = Duration::from_secs(86_400);

fn open_with(nats: &Server, max_age: Duration, max_size: u64) -> Result<Rig, StoreError> {
    let mut store = store_at(&nats.url());
    store.keep_history(max_age, max_size);
    Rig::open(store)
}

fn open(nats: &Server) -> Rig {
    open_with(nats, DAY, 16 << 20).unwrap()
}

fn append(topic: &str, number: u64) -> Change {
    let event = event(topic, number.to_string());
    Change::Append(QueueId::HISTORY, 0, QueuedMessage { event, ..queued("") })
}

fn fill(rig: &mut Rig, topic: &str, numbers: Range<u64>) {
    rig.write(numbers.map(|number| append(topic, number))).unwrap();
}

fn query(filter: &str, from: HistoryStart, may_wait: bool) -> Query {
    Query::History { filter: filter.into(), from, may_wait }
}

fn page(rig: &mut Rig, filter: &str, from: HistoryStart) -> HistoryPage {
    let Page::History(page) = rig.read(query(filter, from, false)) else { panic!() };
    page
}

fn offsets(page: &HistoryPage) -> Vec<u64> {
    page.events.iter().map(|(offset, ..)| *offset).collect()
}

/// The offsets on all pages.
fn rest(rig: &mut Rig, filter: &str, from: HistoryStart) -> Vec<u64> {
    let first = page(rig, filter, from);
    let more = if first.is_last { Vec::new() } else { rest(rig, filter, Offset(first.next)) };
    [offsets(&first), more].concat()
}

fn consumers(nats: &Server) -> Vec<Value> {
    let answer = nats.connect().request(&format!("$JS.API.CONSUMER.NAMES.{STREAM}"), &json!({}));
    answer["consumers"].as_array().unwrap().clone()
}

#[test]
fn a_read_sees_the_writes_before_it_that_match_its_filter() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut rig = open(&nats);
    let empty = page(&mut rig, "#", Offset(0));
    assert_eq!((offsets(&empty), empty.next, empty.is_last, empty.oldest), (vec![], 1, true, None));

    for (number, topic) in (0..).zip(["a", "a/v1.2", "$SYS/a", "b"]) {
        rig.store.write(append(topic, number));
    }
    let read = page(&mut rig, "a/#", Offset(0));
    assert_eq!((offsets(&read), read.next, read.is_last), (vec![1, 2], 4, true));
    let (_, _, second) = &read.events[1];
    assert_eq!((second.topic(), second.view().payload()), ("a/v1.2", &b"1"[..]));
    assert_eq!(read.oldest, Some((1, read.events[0].1)));
    assert_eq!(rest(&mut open(&nats), "+", Offset(2)), [3]);

    let beyond = page(&mut rig, "#", Offset(5));
    fill(&mut rig, "a", 0..2);
    assert_eq!((beyond.next, rest(&mut rig, "#", Offset(5))), (4, vec![5]));
}

#[test]
fn one_consumer_serves_all_pages_of_a_reader_and_goes_when_it_is_unused() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut rig = open(&nats);
    fill(&mut rig, "t", 0..5000);
    assert_eq!(rest(&mut rig, "t", Offset(1)), Vec::from_iter(1..=5000));
    assert_eq!(consumers(&nats).len(), 1);
    let began = Instant::now();
    while !consumers(&nats).is_empty() {
        assert!(began.elapsed() < Duration::from_secs(25), "the consumer stays");
        thread::sleep(Duration::from_millis(200));
    }
}

#[test]
fn a_reader_misses_nothing_when_its_consumer_loses_a_delivery_or_is_deleted() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut rig = open(&nats);
    fill(&mut rig, "t", 0..4000);
    let mut next = page(&mut rig, "t", Offset(1)).next;
    for request in ["MSG.NEXT", "DELETE"] {
        let name = consumers(&nats).pop().unwrap();
        let subject = format!("$JS.API.CONSUMER.{request}.{STREAM}.{}", name.as_str().unwrap());
        let mut native = nats.connect();
        native.subscribe("answer");
        native.send(&format!("PUB {subject} answer 0\r\n"));
        native.take();
        let read = page(&mut rig, "t", Offset(next));
        assert_eq!(offsets(&read), Vec::from_iter(next..read.next), "after {request}");
        assert!(read.next > next);
        next = read.next;
    }
}

#[test]
fn a_time_finds_the_first_event_that_is_no_older() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut rig = open(&nats);
    for number in 0..3 {
        fill(&mut rig, "t", number..number + 1);
        // The clock is the server's.
        thread::sleep(Duration::from_millis(5));
    }
    let second = page(&mut rig, "t", Offset(2)).events[0].1;
    let mut since = |time| rest(&mut rig, "t", HistoryStart::Time(time));
    assert_eq!(since(Time::default()), [1, 2, 3]);
    assert_eq!(since(second), [2, 3]);
    assert_eq!(since(second.next()), [3]);
    let late = page(&mut rig, "t", HistoryStart::Time(Time::from_millis(u64::MAX)));
    assert_eq!((offsets(&late), late.next, late.is_last), (vec![], 4, true));
}

#[test]
fn a_read_that_may_wait_holds_up_no_write_and_ends_with_an_event_or_without() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut rig = open(&nats);
    rig.store.read(ReadId::default(), query("t", Offset(1), true));
    fill(&mut rig, "other", 0..1);
    fill(&mut open(&nats), "t", 0..1);
    let Page::History(read) = rig.next_page() else { panic!() };
    assert_eq!(offsets(&read), [2]);
    let Page::History(read) = rig.read(query("t", Offset(3), true)) else { panic!() };
    assert_eq!((offsets(&read), read.next, read.is_last), (vec![], 3, true));
}

#[test]
fn the_stream_is_made_when_it_is_wanted_and_follows_its_limits() {
    let Some(nats) = Server::start(&[]) else { return };
    let mut without = Rig::open(store_at(&nats.url())).unwrap();
    fill(&mut without, "t", 0..1);
    assert!(nats.connect().stream(STREAM)["config"].is_null());

    fill(&mut open(&nats), "t", 0..1000);
    let mut rig = open_with(&nats, Duration::from_secs(60), 4096).unwrap();
    let config = &nats.connect().stream(STREAM)["config"];
    assert_eq!((&config["max_age"], &config["max_bytes"]), (&json!(60e9 as u64), &json!(4096)));
    fill(&mut rig, "t", 0..1);
    let read = page(&mut rig, "t", Offset(1));
    assert!(read.floor > 900);
    assert_eq!(read.oldest.map(|(offset, _)| offset), Some(read.floor));
    assert_eq!(rest(&mut rig, "t", Offset(1)), Vec::from_iter(read.floor..=1001));
}

#[test]
fn a_size_that_the_server_cannot_reserve_is_named() {
    let Some(nats) = Server::start(&[]) else { return };
    // When the stream is made, and when it is changed.
    for _ in 0..2 {
        let error = open_with(&nats, DAY, 1 << 60).err().unwrap().to_string();
        assert!(error.contains("insufficient") && error.contains("`history.max-size`"), "{error}");
        open(&nats);
    }
}
