//! The log keeps what somebody has yet to read, and no more. When that fills it, it refuses.

use std::time::Instant;

use brokersmith_tests::Version::V5;
use brokersmith_tests::nats::Server;
use brokersmith_tests::{Broker, Connect, Message, PATIENCE, Packet, RawClient, code};
use serde_json::json;

use crate::support::{ask, event, numbers, publish_numbers};

pub const SMALL_LOG: &str = "--jetstream.max-size=2MiB";
const LOG_SIZE: usize = 2 << 20;
const EVENT_SIZE: usize = 32 << 10;

fn large(topic: &str, number: usize) -> Message {
    event(topic, format!("{number:<EVENT_SIZE$}"))
}

/// Publishes three times what the log holds.
#[track_caller]
pub fn flood(source: &mut RawClient, topic: &str) {
    (0..3 * LOG_SIZE / EVENT_SIZE).for_each(|number| source.publish(large(topic, number)));
}

/// Publishes numbers, with many under way.
#[track_caller]
fn publish_at_once(source: &mut RawClient, topic: &str, count: usize) {
    for some in numbers(0..count).chunks(20) {
        let events = some.iter().zip(1..).map(|(number, id)| event(topic, number).id(id));
        events.for_each(|it| source.send(Packet::Publish(it)));
        for _ in some {
            assert!(matches!(source.receive(), Packet::PubAck(ack) if ack.code() == code::SUCCESS));
        }
    }
}

/// Publishes until that is refused, and says how many were accepted.
#[track_caller]
fn fill(source: &mut RawClient, topic: &str) -> usize {
    let codes =
        (0..3 * LOG_SIZE / EVENT_SIZE).map(|it| source.try_publish(large(topic, it)).code());
    let refusal = codes.enumerate().find(|(_, code)| *code >= code::UNSPECIFIED_ERROR);
    let (accepted, code) = refusal.expect("a refusal");
    assert_eq!(code, code::QUOTA_EXCEEDED);
    accepted
}

#[track_caller]
fn publish_once_there_is_room(source: &mut RawClient, topic: &str) {
    let deadline = Instant::now() + PATIENCE;
    while source.try_publish(event(topic, "again")).code() == code::QUOTA_EXCEEDED {
        assert!(Instant::now() < deadline, "it is still refused");
    }
}

fn persistent(id: &str) -> Connect {
    Connect::new(V5, id).lasting()
}

/// Leaves a session that has subscribed.
fn leave(broker: &Broker, id: &str, filters: &[&str]) {
    let mut client = broker.connect_with(&persistent(id));
    filters.iter().for_each(|filter| client.subscribe(filter, 1));
    client.disconnect();
}

#[track_caller]
fn assert_gets(client: &mut RawClient, count: usize) {
    let texts = client.take_texts(count);
    assert_eq!(Vec::from_iter(texts.iter().map(|it| it.trim_end())), numbers(0..count));
}

/// A little more was under way when it filled.
#[track_caller]
fn assert_is_within_its_size(nats: &Server) {
    let bytes = nats.connect().stream("BROKERSMITH_LOG")["state"]["bytes"].as_u64().unwrap();
    assert!(bytes < (LOG_SIZE + 4 * EVENT_SIZE) as u64, "{bytes}");
}

#[test]
fn what_nobody_wants_pushes_out_nothing_that_is_unread() {
    let Some(nats) = Server::start(&[]) else { return };
    let [gone, broker] = [(); 2].map(|()| nats.front("cluster", &[SMALL_LOG]));
    leave(&broker, "away", &["t/+", "other/#"]);
    leave(&gone, "orphan", &["$sub/where=$data >= 0/t/1"]);
    leave(&gone, "member", &["$share/g/jobs/#"]);
    broker.connect(V5, "maker").subscribe("$sub/notify=pull(mailbox: 'alice')/m", 1);
    // Its consumer covers every topic, and has fetched only a part when the log is trimmed.
    let mut slow = broker.connect_with(&persistent("slow").with(|it| it.receive_maximum = Some(1)));
    ["t/#", "other/#"].iter().for_each(|filter| slow.subscribe(filter, 1));
    drop(gone);
    let mut source = broker.connect(V5, "publisher");
    publish_at_once(&mut source, "t/1", 1000);
    publish_at_once(&mut source, "jobs", 100);
    publish_at_once(&mut source, "m", 2100);
    flood(&mut source, "unwanted/1");

    assert_is_within_its_size(&nats);
    assert_gets(&mut slow, 1000);
    for (id, count) in [("away", 1000), ("orphan", 1000), ("member", 100)] {
        assert_gets(&mut broker.connect_with(&persistent(id)), count);
    }
    let mut got = Vec::new();
    while got.len() < 2100 {
        let reply = ask(&mut source, "mailbox.poll", &json!({"mailbox": "alice", "wait": "20s"}));
        let events = reply["events"].as_array().unwrap();
        assert!(!events.is_empty(), "it has only {}", got.len());
        got.extend(events.iter().map(|it| it["data"].to_string()));
        ask(&mut source, "mailbox.ack", &json!({"mailbox": "alice", "cursor": reply["cursor"]}));
    }
    assert_eq!(got, numbers(0..2100));
    assert!(!broker.log().lines().iter().any(|line| line.contains("lost")));
}

#[test]
fn what_has_been_read_goes_though_older_events_are_unread() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &[SMALL_LOG]);
    leave(&broker, "away", &["t/old"]);
    let mut source = broker.connect(V5, "source");
    publish_numbers(&mut source, "t/old", 1, 0..200);
    let mut session = broker.connect_with(&persistent("here"));
    session.subscribe("t/new", 1);
    for number in 0..3 * LOG_SIZE / EVENT_SIZE {
        source.publish(large("t/new", number));
        assert_eq!(session.take().text().trim_end(), number.to_string());
    }
    assert_gets(&mut broker.connect_with(&persistent("away")), 200);
}

#[test]
fn one_backlog_may_take_half_of_the_log_and_then_its_publishes_are_refused() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &[SMALL_LOG]);
    leave(&broker, "away", &["t"]);
    let mut source = broker.connect(V5, "source");
    let accepted = fill(&mut source, "t");
    assert!(accepted * EVENT_SIZE >= LOG_SIZE / 2);
    broker.log().wait_for(&["client \"away\"", "waiting in the log"]);
    let metrics = ask(&mut source, "metrics.read", &json!({}));
    assert_eq!(metrics["queue_fill_ratio"][0]["name"], r#"client "away", with "t""#, "{metrics}");
    flood(&mut source, "unwanted");
    assert_eq!(source.try_publish(event("t", "")).code(), code::QUOTA_EXCEEDED);

    let mut client = broker.connect_with(&persistent("away"));
    assert_gets(&mut client, accepted);
    broker.log().wait_for(&["the log has room again"]);
    publish_once_there_is_room(&mut source, "t");
    assert_eq!(client.take().text(), "again");
}

#[test]
fn a_full_log_refuses_all_until_the_sessions_that_fill_it_end() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &[SMALL_LOG]);
    let (ids, mut source) = (["a", "b", "c"], broker.connect(V5, "source"));
    ids.iter().for_each(|id| leave(&broker, id, &[id]));
    let accepted = ids.map(|topic| fill(&mut source, topic));
    assert_is_within_its_size(&nats);
    broker.log().wait_for(&["the log has reached `jetstream.max-size`"]);
    assert_eq!(source.try_publish(event("other", "")).code(), code::QUOTA_EXCEEDED);

    broker.connect(V5, "b").disconnect();
    publish_once_there_is_room(&mut source, "b");
    let mut client = broker.connect_with(&persistent("a"));
    assert_gets(&mut client, accepted[0]);
}

#[test]
fn a_group_collects_while_a_member_is_away_and_ends_once_it_has_none() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &["--jetstream.group-expiry=1s", "--jetstream.sweep=100ms"]);
    leave(&broker, "away", &["$share/kept/jobs"]);
    let mut idle = broker.subscriber(V5, "idle", "$share/idle/jobs", 1);
    broker.subscriber(V5, "passing", "$share/left/+", 1).disconnect();
    publish_numbers(&mut broker.connect(V5, "source"), "jobs", 1, 0..100);
    broker.log().wait_for(&["a shared group on \"+\"", "ends with 100 events"]);
    assert_gets(&mut broker.connect_with(&persistent("away")), 100);
    assert_gets(&mut idle, 100);
}

#[test]
fn a_group_without_a_member_ends_before_it_has_a_publish_refused() {
    let Some(nats) = Server::start(&[]) else { return };
    let broker = nats.front("cluster", &[SMALL_LOG]);
    broker.subscriber(V5, "passing", "$share/left/#", 1).disconnect();
    flood(&mut broker.connect(V5, "source"), "t");
    broker.log().wait_for(&["a shared group on \"#\" has no member", "ends with"]);
}
