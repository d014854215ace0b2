//! Rate limits slow a connection down, and refuse a request that has none.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message, Packet};

use super::{Site, verdict};
use crate::support::{flood, numbers};

const QUOTA_EXCEEDED: u8 = 0x97;

/// With an hour's burst at one a second, an allowance is 3,600 and hardly grows during a test.
fn start(site: &Site, limit: &str) -> Broker {
    site.start_open("gateway", &["--rate-limit.burst=1h", &format!("--rate-limit.{limit}")])
}

fn large(topic: &str) -> Message {
    Message::new(topic, vec![0; 100_000]).qos(1)
}

#[test]
fn a_client_that_is_too_fast_is_slowed_and_loses_nothing() {
    let site = Site::new();
    let flags = ["--rate-limit.burst=1s", "--rate-limit.client-requests=1000"];
    let broker = site.start_open("gateway", &flags);
    let mut watcher = broker.subscriber(V5, "watcher", "t", 0);
    let mut old = broker.connect(V311, "old");
    old.send_all(numbers(0..1500).into_iter().map(|it| Packet::Publish(Message::new("t", it))));
    assert_eq!(watcher.take_texts(1500), numbers(0..1500));
    flood(&mut broker.connect(V5, "new"), "t", 0..1500);
    assert_eq!(watcher.take_texts(1500), numbers(0..1500));
    broker.log().wait_for(&["\"old\": is slowed down", "`rate-limit.client-requests`"]);
}

#[test]
fn it_is_not_read_until_it_has_earned_that_also_when_it_comes_back() {
    let site = Site::new();
    let broker = start(&site, "client-bytes=1");
    let mut watcher = broker.subscriber(V5, "watcher", "t/+", 0);
    let mut greedy = broker.connect(V5, "greedy");
    greedy.publish(large("t/first"));
    greedy.send(Packet::Publish(Message::new("t/second", "")));
    let mut again = broker.connect(V5, "greedy");
    again.send(Packet::Publish(Message::new("t/third", "")));
    broker.connect(V5, "modest").publish(Message::new("t/modest", ""));
    assert_eq!([(); 2].map(|()| watcher.take().topic), ["t/first", "t/modest"]);
    watcher.expect_silence();
}

#[test]
fn an_address_has_one_allowance_for_all_its_clients_and_requests() {
    let site = Site::new();
    let broker = start(&site, "address-bytes=1");
    broker.connect(V5, "first").publish(large("t"));
    let response = HttpClient::of(&broker).post("/v1/events/t", "1");
    response.expect_problem(429, "`rate-limit.address-bytes`");
}

#[test]
fn an_address_has_so_many_clients_and_one_may_replace_itself() {
    let site = Site::new();
    let broker = start(&site, "address-clients=2");
    let (_first, second) = (broker.connect(V5, "first"), broker.connect(V5, "second"));
    assert_eq!(verdict(&broker, &Connect::new(V5, "third")), QUOTA_EXCEEDED);
    let _again = broker.connect(V5, "first");
    second.disconnect();
    broker.connect(V5, "third");
}
