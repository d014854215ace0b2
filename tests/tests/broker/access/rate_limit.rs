//! With an hour's burst at one a second, an allowance is 3,600 and hardly grows during a test.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, RawClient};

use super::{Site, verdict};

const QUOTA_EXCEEDED: u8 = 0x97;

fn start(site: &Site, limit: &str) -> Broker {
    site.start_open("gateway", &["--rate-limit.burst=1h", &format!("--rate-limit.{limit}")])
}

/// The reason, if it is refused.
fn publish(client: &mut RawClient, bytes: usize) -> Option<String> {
    let answer = client.try_publish(Message::new("t", vec![0; bytes]).qos(1));
    (answer.code() == QUOTA_EXCEEDED).then_some(answer.reason)
}

#[test]
fn a_client_that_is_too_fast_is_refused_also_when_it_comes_back() {
    let site = Site::new();
    let broker = start(&site, "client-bytes=1");
    let mut greedy = broker.connect(V5, "greedy");
    assert_eq!(publish(&mut greedy, 100_000), None);
    assert!(publish(&mut greedy, 1).unwrap().contains("`rate-limit.client-bytes`"));
    greedy.disconnect();
    assert!(publish(&mut broker.connect(V5, "greedy"), 1).is_some());
    assert_eq!(publish(&mut broker.connect(V5, "modest"), 1), None);
}

#[test]
fn an_address_has_one_allowance_for_all_its_clients() {
    let site = Site::new();
    let broker = start(&site, "address-bytes=1");
    assert_eq!(publish(&mut broker.connect(V5, "first"), 100_000), None);
    let reason = publish(&mut broker.connect(V5, "second"), 1).unwrap();
    assert!(reason.contains("`rate-limit.address-bytes`"), "{reason}");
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
