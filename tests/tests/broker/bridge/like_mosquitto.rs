//! What Mosquitto's bridges do, against our own broker and against Mosquitto.

use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::{Broker, Connect, Message, Process, RawClient};

use super::{Site, await_link, event, heard, publish};
use crate::relay::Relay;
use crate::support::{mqtt, numbers, publish_numbers};

const PROTOCOLS: [&str; 3] = ["protocol=mqtt5", "protocol=mqtt311", "protocol=mqtt31"];

/// Runs `test` against a new hub of each make, in each version of MQTT.
fn with_each_hub(test: impl Fn(Broker, &str)) {
    for protocol in PROTOCOLS {
        for hub in [Some(mqtt()), Broker::mosquitto("")].into_iter().flatten() {
            test(hub, protocol);
        }
    }
}

fn relay_to(hub: &Broker) -> Relay {
    let relay = Relay::new();
    relay.lead_to(Some(hub.address));
    relay
}

/// The events before the one that has this payload.
fn take_up_to(client: &mut RawClient, payload: &str) -> Vec<Message> {
    std::iter::repeat_with(|| client.take()).take_while(|it| it.text() != payload).collect()
}

/// `TOPIC QOS` of the next so many events, sorted, since brokers keep no order between levels of QoS.
fn levels<const N: usize>(client: &mut RawClient) -> [String; N] {
    let mut all = [(); N].map(|()| client.take()).map(|it| format!("{} {}", it.topic, it.qos));
    all.sort();
    all
}

#[test]
fn each_line_has_its_own_prefixes_and_qos() {
    with_each_hub(|hub, protocol| {
        let site = Site::new();
        let keys = [
            protocol,
            "topics=shadow/# both 1 aws/ $aws/things/alpha/",
            "topics=$iothub/twin/# both 2",
            r#"topics="" both 0 here/one there/one"#,
            r#"topics="living room" both 1 in_ out_"#,
        ];
        let gateway = site.linked(hub.address, &keys);
        let here = ["$iothub/twin/GET", "aws/shadow/get", "here/one", "in_living room"];
        let there =
            ["$iothub/twin/GET", "$aws/things/alpha/shadow/get", "there/one", "out_living room"];
        for ((from, sent), (to, expected)) in
            [((&gateway, here), (&hub, there)), ((&hub, there), (&gateway, here))]
        {
            let mut sink = to.connect(V5, "sink");
            expected.iter().for_each(|topic| sink.subscribe(topic, 2));
            // A payload that differs by direction is not taken for an echo.
            publish(from, sent.map(|topic| event(topic, from.address).qos(2)));
            let mut expected =
                [(0, 2), (1, 1), (2, 0), (3, 1)].map(|(n, qos)| format!("{} {qos}", expected[n]));
            expected.sort();
            assert_eq!(levels(&mut sink), expected, "{protocol}");
        }
    });
}

#[test]
fn lines_that_overlap_give_one_copy_under_the_first_prefix() {
    let (site, hub) = (Site::new(), mqtt());
    let keys = ["topics=# out", r#"topics=a/# out 1 "" one/"#, r#"topics=a/b out 2 "" two/"#];
    let gateway = site.linked(hub.address, &keys);
    let mut far = hub.subscriber(V5, "far", "#", 2);
    publish(&gateway, ["$hidden", "a/b", "a/c"].map(|topic| event(topic, "").qos(2)));
    assert_eq!(levels(&mut far), ["one/a/b 2", "one/a/c 1"]);
}

#[test]
fn the_other_brokers_sys_topics_come_in_only_under_a_prefix() {
    let Some(hub) = Broker::mosquitto("sys_interval 1") else { return };
    let site = Site::new();
    let gateway = site.linked(hub.address, &["topics=$SYS/broker/version in 0 hub/"]);
    let version = gateway.subscriber(V5, "near", "hub/$SYS/broker/version", 0).take();
    assert!(version.text().starts_with("mosquitto"), "{version:?}");
}

/// Sends numbers each way at QoS 2, and calls `disturb` after each so many that have arrived.
fn assert_exactly_once(gateway: &Broker, hub: &Broker, disturb: impl Fn()) {
    const COUNT: usize = 120;
    for (from, to, topic) in [(gateway, hub, "up"), (hub, gateway, "down")] {
        let (mut sink, mut source) =
            (to.subscriber(V5, "sink", topic, 2), from.connect(V5, "source"));
        std::thread::scope(|scope| {
            scope.spawn(|| publish_numbers(&mut source, topic, 2, 0..COUNT));
            for (number, expected) in numbers(0..COUNT).into_iter().enumerate() {
                assert_eq!(sink.take().text(), expected, "{topic}");
                if number % 20 == 10 {
                    disturb();
                }
            }
        });
    }
}

#[test]
fn qos_2_crosses_exactly_once_however_the_link_is_cut() {
    with_each_hub(|hub, protocol| {
        let (site, relay) = (Site::new(), relay_to(&hub));
        let gateway = site.linked(relay.address, &[protocol, "out=up", "in=down", "qos=2"]);
        assert_exactly_once(&gateway, &hub, || relay.lead_to(Some(hub.address)));
    });
}

#[test]
fn a_backlog_at_qos_2_does_not_overrun_the_hub() {
    with_each_hub(|hub, protocol| {
        let (site, relay) = (Site::new(), Relay::new());
        let gateway = site.start(relay.address, &[protocol, "out=up", "qos=2"]);
        let mut far = hub.subscriber(V5, "far", "up", 1);
        publish_numbers(&mut gateway.connect(V5, "near"), "up", 2, 0..200);
        relay.lead_to(Some(hub.address));
        assert_eq!(far.take_texts(200), numbers(0..200), "with {protocol}");
    });
}

#[test]
fn clean_sessions_keep_nothing_while_the_link_is_down() {
    with_each_hub(|hub, protocol| {
        for (key, up, down) in [
            ("clean-session=true", "missed", "later"),
            ("local-clean-session=true", "later", "missed"),
        ] {
            let (site, relay) = (Site::new(), relay_to(&hub));
            let id = format!("client-id={up}");
            let gateway =
                site.linked(relay.address, &[protocol, key, &id, "out=up", "in=down", "qos=2"]);
            let mut far = hub.subscriber(V5, "far", "up", 2);
            let mut near = gateway.subscriber(V5, "near", "down", 2);
            let publish_both = |text| {
                publish(&gateway, [event("up", text).qos(2)]);
                publish(&hub, [event("down", text).qos(2)]);
            };
            relay.lead_to(None);
            gateway.log().wait_for(&["lost the link"]);
            publish_both("missed");
            relay.lead_to(Some(hub.address));
            await_link(&gateway, 1);
            publish_both("later");
            assert_eq!([far.take().text(), near.take().text()], [up, down], "{protocol} {key}");
        }
    });
}

#[test]
fn a_fallback_has_the_link_until_the_first_address_is_back() {
    let (site, first, second, relay) = (Site::new(), mqtt(), mqtt(), Relay::new());
    let mut sinks = [&first, &second].map(|hub| hub.subscriber(V5, "far", "t", 1));
    let fallback = format!("fallbacks={}", second.address);
    let gateway = site.linked(relay.address, &["out=t", &fallback]);
    publish(&gateway, [event("t", 1)]);
    assert_eq!(heard(&mut sinks[1]), ["t 1"]);

    relay.lead_to(Some(first.address));
    gateway.log().wait_for(&[&format!("connected to {}", relay.address)]);
    publish(&gateway, [event("t", 2)]);
    take_up_to(&mut sinks[0], "2");
}

#[test]
fn round_robin_stays_with_an_address_until_that_fails() {
    let (site, hubs, relays) = (Site::new(), [mqtt(), mqtt()], [Relay::new(), Relay::new()]);
    relays[1].lead_to(Some(hubs[1].address));
    let fallback = format!("fallbacks={}", relays[1].address);
    let gateway = site.linked(relays[0].address, &["out=t", &fallback, "round-robin=true"]);
    relays[0].lead_to(Some(hubs[0].address));
    gateway.let_time_pass(1);
    assert!(gateway.log().lines().iter().all(|line| !line.contains("is back")));

    relays[1].lead_to(Some(hubs[1].address));
    gateway.log().wait_for(&[&format!("connected to {}", relays[0].address)]);
}

#[test]
fn the_bridge_flag_keeps_retain_flags_and_hides_no_equal_event() {
    with_each_hub(|hub, protocol| {
        let site = Site::new();
        let gateway =
            site.linked(hub.address, &[protocol, "try-private=true", "topics=t/# both 1"]);
        let mut far = hub.subscriber(V5, "far", "t/#", 1);
        let mut near = gateway.subscriber(V5, "near", "t/#", 1);
        publish(&gateway, [event("t/1", "same")]);
        far.take();
        publish(&hub, [event("t/1", "same"), event("t/2", "kept").retained()]);
        assert_eq!(heard(&mut near), ["t/1 same", "t/1 same", "t/2 kept"], "{protocol}");
        assert_eq!(heard(&mut gateway.subscriber(V5, "late", "t/2", 1)), ["t/2 kept"]);
    });
}

#[test]
fn retained_events_go_at_each_connection_or_without_their_flag() {
    let (site, hub) = (Site::new(), mqtt());
    let relay = relay_to(&hub);
    let keys = ["out=up", "in=down", "resend-retained=true", "outgoing-retain=false"];
    let gateway = site.linked(relay.address, &keys);
    let mut far = hub.subscriber(V5, "far", "up", 0);
    let mut near = gateway.subscriber(V5, "near", "down", 0);
    publish(&gateway, [Message::new("up", "1").retained()]);
    publish(&hub, [Message::new("down", "2").retained()]);
    for _ in 0..3 {
        assert_eq!([far.take().text(), near.take().text()], ["1", "2"]);
        relay.lead_to(Some(hub.address));
    }
    drop(gateway);
    let mut late = hub.subscriber(V5, "late", "up", 1);
    publish(&hub, [event("up", "live")]);
    assert!(take_up_to(&mut late, "live").iter().all(|it| !it.retain));
}

#[test]
fn the_state_is_told_on_both_sides_under_the_hosts_name() {
    let host = Process::run(Command::new("uname").arg("-n")).stdout;
    let topic = format!("$SYS/broker/connection/{}.hub/state", host.trim());
    with_each_hub(|hub, protocol| {
        let (site, relay) = (Site::new(), Relay::new());
        let keys = [protocol, "out=t", "client-id={hostname}.hub", "notifications=both"];
        let gateway = site.start(relay.address, &keys);
        let mut far = hub.subscriber(V5, "far", &topic, 1);
        let mut near = gateway.subscriber(V5, "near", &topic, 1);
        assert_eq!(near.take().text(), "0");
        for (target, state) in [(Some(hub.address), "1"), (None, "0"), (Some(hub.address), "1")] {
            relay.lead_to(target);
            assert_eq!([far.take().text(), near.take().text()], [state; 2], "{protocol}");
        }
        drop(near);
        gateway.process.terminate();
        assert_eq!(far.take().text(), "0");
        assert_eq!(hub.subscriber(V5, "late", &topic, 1).take().text(), "0");
    });
}

#[test]
fn a_local_state_does_not_cross() {
    let (site, hub) = (Site::new(), mqtt());
    let mut far = hub.subscriber(V5, "far", "#", 1);
    let gateway =
        site.linked(hub.address, &["out=#", "notifications=local", "notification-topic=link"]);
    take_up_to(&mut gateway.subscriber(V5, "near", "link", 1), "1");
    publish(&gateway, [event("t", 1)]);
    assert_eq!(heard(&mut far), ["t 1"]);
}

#[test]
fn a_will_gives_way_to_a_broker_without_qos_or_retained_messages() {
    let (site, hub) = (Site::new(), Broker::start("minimal", &[]));
    let mut far = hub.subscriber(V5, "far", "link", 0);
    let gateway =
        site.linked(hub.address, &["out=t", "notifications=both", "notification-topic=link"]);
    assert_eq!(heard(&mut far), ["link 1"]);
    drop(gateway);
    assert_eq!(heard(&mut far), ["link 0"]);
}

#[test]
fn the_metrics_have_the_state_and_the_backlog() {
    let (site, hub, relay) = (Site::new(), mqtt(), Relay::new());
    let gateway = site.start(relay.address, &["out=t", "--metrics.interval=20ms"]);
    publish(&gateway, (0..3).map(|n| event("t", n)));
    let page = HttpClient::of(&gateway).get("/metrics").body;
    for line in
        ["bridge_connected{bridge=\"hub\"} 0\n", "bridge_backlog_events{bridge=\"hub\"} 3\n"]
    {
        assert!(page.contains(line), "{page}");
    }
    let [mut connected, mut backlog] = ["connected", "backlog"]
        .map(|it| gateway.subscriber(V5, it, &format!("$SYS/broker/bridges/hub/{it}"), 0));
    assert_eq!([connected.take().text(), backlog.take().text()], ["0", "3"]);
    relay.lead_to(Some(hub.address));
    take_up_to(&mut connected, "1");
    take_up_to(&mut backlog, "0");
}

#[test]
fn a_trusted_bridge_needs_no_rights_and_nobody_can_borrow_that() {
    let (site, hub) = (Site::new(), mqtt());
    let acl = format!("--acl.file={}", site.write("acl", "topic up\ntopic down\n"));
    let gateway = site.linked(hub.address, &["out=up", "in=down", "trusted=true", &acl]);
    for (from, to, topic) in [(&gateway, &hub, "up"), (&hub, &gateway, "down")] {
        let mut sink = to.subscriber(V5, "sink", topic, 1);
        publish(from, [event(topic, 1)]);
        assert_eq!(heard(&mut sink), [format!("{topic} 1")]);
    }
    let mut namesake = gateway.connect_with(&Connect::new(V5, "c").login("$bridge/hub", ""));
    assert_eq!(namesake.try_publish(event("other", 1)).code(), 0x87);
}
