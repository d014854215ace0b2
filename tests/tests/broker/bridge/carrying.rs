//! What crosses a link that is up.

use std::net::SocketAddr;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, RawClient};

use super::{Site, event, heard, publish};
use crate::support::{mqtt, parse};

fn client_of(address: SocketAddr, id: &str) -> RawClient {
    let mut client = RawClient::open(address, V5);
    assert_eq!(client.connect(&Connect::new(V5, id)).code, 0);
    client
}

/// Both ways on the same topics, so that an echo would show.
#[track_caller]
fn assert_both_ways_without_echo(hub: SocketAddr) {
    for protocol in ["mqtt5", "mqtt311"] {
        let (site, keys) =
            (Site::new(), [format!("protocol={protocol}"), format!("client-id={protocol}")]);
        let prefix = format!("remote-prefix={protocol}/");
        let gateway = site
            .linked(hub, &[&keys[0], &keys[1], &prefix, "local-prefix=here/", "out=t/#", "in=t/#"]);
        let mut near = gateway.subscriber(V5, "near", "#", 1);
        let (mut far, mut source) = (client_of(hub, "far"), client_of(hub, "source"));
        far.subscribe(&format!("{protocol}/#"), 1);

        publish(
            &gateway,
            [event("t/1", "stays"), event("here/u", "stays"), event("here/t/1", "up")],
        );
        assert_eq!(heard(&mut far), [format!("{protocol}/t/1 up")]);
        for (topic, payload) in [("u", "stays"), ("t/1", "up"), ("t/2", "down")] {
            source.publish(event(&format!("{protocol}/{topic}"), payload));
        }
        let expected = ["t/1 stays", "here/u stays", "here/t/1 up", "here/t/1 up", "here/t/2 down"];
        assert_eq!(heard(&mut near), expected, "{protocol}");
        publish(&gateway, [event("here/t", "last")]);
        assert_eq!(far.take_texts(4), ["stays", "up", "down", "last"], "{protocol}");
    }
}

#[test]
fn events_go_both_ways_under_their_prefixes_and_do_not_come_back() {
    assert_both_ways_without_echo(mqtt().address);
}

#[test]
fn a_filter_that_another_covers_is_not_subscribed_there() {
    let (site, hub) =
        (Site::new(), Broker::start("mqtt", &["--limits.subscriptions-per-client=3"]));
    let keys = ["in=t/1", "in=t/+", "in=t/#", "in=t", "in=+/u", "in=v/u", "in=+/u", "in=w/#"];
    let gateway = site.linked(hub.address, &keys);
    let mut near = gateway.subscriber(V5, "near", "#", 1);
    publish(&hub, ["t", "t/1", "t/1/2", "v/u", "w/1"].map(|topic| event(topic, topic)));
    assert_eq!(near.take_texts(5), ["t", "t/1", "t/1/2", "v/u", "w/1"]);
}

#[test]
fn mosquitto_can_be_the_other_broker() {
    let Some(mosquitto) = Broker::mosquitto("") else { return };
    assert_both_ways_without_echo(mosquitto.address);
}

#[test]
fn properties_and_retained_events_cross() {
    let (site, hub) = (Site::new(), mqtt());
    let rich = |topic| {
        Message::new(topic, *b"\x00\xFF").qos(1).retained().with(|p| {
            p.content_type = Some("raw".into());
            p.user_properties = vec![("unit".into(), "C".into())];
        })
    };
    publish(&hub, [rich("down/old")]);
    let relay = crate::relay::Relay::new();
    let keys = ["out=up/#", "in=down/#"];
    let gateway = site.start(relay.address, &["out=other"]);
    publish(&gateway, [rich("up/old")]);
    drop(gateway);

    let gateway = site.linked(hub.address, &keys);
    for (from, to, way) in [(&gateway, &hub, "up"), (&hub, &gateway, "down")] {
        let mut live = to.subscriber(V5, "live", &format!("{way}/#"), 1);
        assert_eq!(live.take().topic, format!("{way}/old"));
        let new = if way == "up" { "up/new" } else { "down/new" };
        publish(from, [rich(new)]);
        live.take();
        assert_eq!(to.subscriber(V5, "late", new, 1).take(), rich(new));
    }
}

#[test]
fn where_keeps_events_off_the_link_and_may_be_an_operator() {
    let (site, hub) = (Site::new(), mqtt());
    let sums = format!("--bridge.sums.address={}", hub.address);
    let gateway = site.linked(
        hub.address,
        &[
            "out=t",
            "where=n > 2",
            &sums,
            "--bridge.sums.client-id=sums",
            "--bridge.sums.out=t",
            "--bridge.sums.remote-prefix=sum/",
            "--bridge.sums.where=window(TRUE, count: 3, sum: n)",
        ],
    );
    let [mut events, mut sums] = ["t", "sum/t"].map(|topic| hub.subscriber(V5, topic, topic, 1));
    gateway.log().wait_for(&["bridge \"sums\": connected"]);
    publish(&gateway, (1..=3).map(|n| event("t", format!(r#"{{"n":{n}}}"#))));
    assert_eq!(heard(&mut events), [r#"t {"n":3}"#]);
    assert_eq!(parse(&sums.take().text())["sum"], 6);
}

#[test]
fn a_broker_without_qos_or_retained_messages_gets_what_it_can_take() {
    let (site, hub) = (Site::new(), Broker::start("minimal", &[]));
    let gateway = site.linked(hub.address, &["out=t", "--qos.max-in-flight=2"]);
    let mut far = hub.subscriber(V5, "far", "t", 0);
    publish(&gateway, (0..5).map(|n| event("t", n).retained()));
    assert_eq!(far.take_texts(5), ["0", "1", "2", "3", "4"]);
}

#[test]
fn what_cannot_cross_is_logged_and_holds_up_nothing() {
    let (site, hub) = (Site::new(), Broker::start("mqtt", &["--mqtt.max-packet-size=1KiB"]));
    let gateway = site.linked(hub.address, &["local-prefix=out/", "out=#"]);
    let mut far = hub.subscriber(V5, "far", "#", 1);
    publish(
        &gateway,
        [event("out/$cmd/describe", ""), event("out/t", "x".repeat(2000)), event("out/t", 1)],
    );
    assert_eq!(heard(&mut far), ["t 1"]);
    gateway.log().wait_for(&["$bridge/hub", "dropped an event"]);
}

#[test]
fn the_other_broker_cannot_reach_this_ones_commands() {
    let (site, hub) = (Site::new(), mqtt());
    let gateway = site.linked(hub.address, &["remote-prefix=site/", "in=#"]);
    let mut near = gateway.subscriber(V5, "near", "t", 1);
    publish(&hub, [event("site/$cmd/describe", ""), event("site/t", 1)]);
    assert_eq!(heard(&mut near), ["t 1"]);
    gateway.log().wait_for(&["a topic that is not to come in"]);
}
