//! Events that one of the two brokers will not take, for now or ever.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpListener;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Message};

use super::{Site, event, heard, publish};
use crate::relay::Relay;
use crate::support::{absent_subscriber, flood, mqtt, numbers};

#[track_caller]
fn assert_never_lost_the_link(gateway: &Broker) {
    let lines = gateway.log().lines();
    assert!(lines.iter().all(|line| !line.contains("lost the link")), "{lines:#?}");
}

#[test]
fn what_the_other_broker_has_no_room_for_is_sent_again_in_order() {
    let (site, hub) = (Site::new(), Broker::start("mqtt", &["--qos.queue-length=5"]));
    let slow = absent_subscriber(&hub, "slow", "t");
    let gateway = site.linked(hub.address, &["out=t"]);
    flood(&mut gateway.connect(V5, "publisher"), "t", 0..200);
    gateway.log().wait_for(&["has no room", "0x97"]);
    assert_eq!(hub.connect_with(&slow).take_texts(200), numbers(0..200));
    assert_never_lost_the_link(&gateway);
}

#[test]
fn a_full_queue_here_holds_up_only_what_comes_in() {
    let (site, hub) = (Site::new(), mqtt());
    let gateway = site.linked(hub.address, &["in=down", "out=up", "--qos.queue-length=5"]);
    let slow = absent_subscriber(&gateway, "slow", "down");
    flood(&mut hub.connect(V5, "publisher"), "down", 0..200);
    gateway.log().wait_for(&["queue is full", "slow"]);

    let mut far = hub.subscriber(V5, "far", "up", 1);
    publish(&gateway, [event("up", 1)]);
    assert_eq!(heard(&mut far), ["up 1"]);
    assert_eq!(gateway.connect_with(&slow).take_texts(200), numbers(0..200));
    assert_never_lost_the_link(&gateway);
}

#[test]
fn a_backlog_that_is_over_the_other_brokers_rate_crosses_once_and_in_order() {
    let (site, far_site, relay) = (Site::new(), Site::new(), Relay::new());
    let store = far_site.flags("", &[]).pop().unwrap();
    let limits = ["--rate-limit.burst=1s", "--rate-limit.client-requests=2000"];
    let hub = Broker::start("gateway", &[&store, limits[0], limits[1]]);
    let mut far = hub.subscriber(V5, "far", "t", 0);
    let gateway = site.start(relay.address, &["out=t"]);
    flood(&mut gateway.connect(V5, "publisher"), "t", 0..4000);
    relay.lead_to(Some(hub.address));
    assert_eq!(far.take_texts(4000), numbers(0..4000));
    assert_never_lost_the_link(&gateway);
}

#[test]
fn an_event_that_the_other_broker_keeps_hanging_up_on_is_given_up() {
    let (site, hub) = (Site::new(), Broker::start("mqtt", &["--mqtt.max-packet-size=1KiB"]));
    let mut far = hub.subscriber(V5, "far", "t/+", 1);
    let gateway = site.linked(hub.address, &["out=t/+", "protocol=mqtt311"]);
    let large = Message::new("t/large", vec![0; 2000]).qos(1);
    publish(
        &gateway,
        [large.clone(), large].into_iter().chain((0..5).map(|n| event("t/small", n))),
    );
    assert_eq!(far.take_texts(5), numbers(0..5));
    gateway.log().wait_for(&["has set aside", r#""t/large""#]);
    gateway.log().wait_for(&["dropped an event", "hangs up on it"]);
}

#[test]
fn a_device_that_keeps_sending_such_events_does_not_stop_the_others() {
    let (site, hub) = (Site::new(), Broker::start("mqtt", &["--mqtt.max-packet-size=1KiB"]));
    let mut far = hub.subscriber(V5, "far", "t/+", 1);
    let gateway = site.linked(hub.address, &["out=t/+", "protocol=mqtt311"]);
    let large = Message::new("t/large", vec![0; 2000]).qos(1);
    publish(&gateway, (0..20).flat_map(|n| [large.clone(), event("t/small", n)]));
    let mut arrived = BTreeSet::new();
    while arrived.len() < 20 {
        arrived.extend(far.take_texts(1));
    }
    assert_eq!(arrived, BTreeSet::from_iter(numbers(0..20)));
}

#[test]
fn a_line_that_keeps_breaking_loses_nothing() {
    let (site, hub, relay) = (Site::new(), mqtt(), Relay::new());
    let faulty = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut far = hub.subscriber(V5, "far", "t", 1);
    let gateway = site.start(relay.address, &["out=t"]);
    publish(&gateway, (0..5).map(|n| event("t", n)));
    relay.lead_to(faulty.local_addr().ok());
    for mut socket in faulty.incoming().flatten().take(12) {
        let mut packet = [0; 256];
        _ = socket.read(&mut packet);
        socket.write_all(b"\x20\x03\x01\0\0").unwrap();
        _ = socket.read(&mut packet);
    }
    relay.lead_to(Some(hub.address));
    let mut texts = far.take_texts(5);
    texts.sort();
    assert_eq!(texts, numbers(0..5));
}
