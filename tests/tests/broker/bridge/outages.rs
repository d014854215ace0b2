//! Links that break, and brokers that stop or misbehave.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, PATIENCE};

use super::{Site, await_link, event, heard, publish};
use crate::relay::Relay;
use crate::support::{mqtt, numbers, publish_numbers};

#[test]
fn events_wait_on_both_sides_while_the_link_is_down_and_through_a_kill() {
    let (site, hub, relay) = (Site::new(), mqtt(), Relay::new());
    let keys = ["out=up", "in=down"];
    let mut far = hub.subscriber(V5, "far", "up", 1);
    // It collects although it has never been up.
    let gateway = site.start(relay.address, &keys);
    publish(&gateway, (0..3).map(|n| event("up", n)));
    relay.lead_to(Some(hub.address));
    assert_eq!(far.take_texts(3), numbers(0..3));

    // Once this has come back, so have the acknowledgements before it.
    let mut near = gateway.connect_with(&Connect::new(V5, "near").lasting());
    near.subscribe("down", 1);
    publish(&hub, [event("down", "first")]);
    assert_eq!(heard(&mut near), ["down first"]);
    near.disconnect();
    relay.lead_to(None);
    gateway.log().wait_for(&["lost the link"]);
    publish(&gateway, (3..6).map(|n| event("up", n)));
    publish(&hub, [event("down", "second")]);
    drop(gateway);

    relay.lead_to(Some(hub.address));
    let gateway = site.linked(relay.address, &keys);
    assert_eq!(far.take_texts(3), numbers(3..6));
    let mut near = gateway.connect_with(&Connect::new(V5, "near").lasting());
    let next = std::iter::repeat_with(|| near.take().text()).find(|it| it != "first");
    assert_eq!(next.unwrap(), "second");
}

#[test]
fn cuts_under_load_lose_nothing_and_keep_the_order() {
    const COUNT: usize = 600;
    let (site, hub, relay) = (Site::new(), mqtt(), Relay::new());
    relay.lead_to(Some(hub.address));
    let gateway = site.linked(relay.address, &["out=up", "in=down"]);
    for (from, to, topic) in [(&gateway, &hub, "up"), (&hub, &gateway, "down")] {
        let (mut sink, mut source) =
            (to.subscriber(V5, "sink", topic, 1), from.connect(V5, "source"));
        let mut firsts = Vec::new();
        std::thread::scope(|scope| {
            scope.spawn(|| publish_numbers(&mut source, topic, 1, 0..COUNT));
            while firsts.len() < COUNT {
                let text = sink.take().text();
                if !firsts.contains(&text) {
                    firsts.push(text);
                    if firsts.len() % 100 == 50 {
                        relay.lead_to(Some(hub.address));
                    }
                }
            }
        });
        assert_eq!(firsts, numbers(0..COUNT), "{topic}");
    }
}

#[test]
fn a_broker_that_has_forgotten_the_bridge_gets_its_subscriptions_and_retained_events_again() {
    let (site, first, relay) = (Site::new(), mqtt(), Relay::new());
    relay.lead_to(Some(first.address));
    let gateway = site.linked(relay.address, &["out=up", "in=down"]);
    publish(&gateway, [event("up", "state").retained()]);
    first.subscriber(V5, "far", "up", 1).take();

    let second = mqtt();
    relay.lead_to(Some(second.address));
    await_link(&gateway, 1);
    assert_eq!(heard(&mut second.subscriber(V5, "far", "up", 1)), ["up state"]);
    let mut near = gateway.subscriber(V5, "near", "down", 1);
    publish(&second, [event("down", 1)]);
    assert_eq!(heard(&mut near), ["down 1"]);
}

#[test]
fn a_filter_or_a_bridge_that_is_taken_out_collects_no_more() {
    let (site, hub, relay) = (Site::new(), mqtt(), Relay::new());
    let gateway = site.start(relay.address, &["out=old", "out=kept"]);
    publish(&gateway, [event("old", 1)]);
    drop(gateway);
    let gateway = site.start(relay.address, &["out=kept"]);
    publish(&gateway, [event("old", 2), event("kept", 3)]);
    drop(gateway);
    let store = site.flags("", &[]).pop().unwrap();
    let gateway = Broker::start("gateway", &[&store]);
    gateway.log().wait_for(&["no longer set up"]);
    publish(&gateway, [event("kept", 4)]);
    drop(gateway);

    let mut far = hub.subscriber(V5, "far", "#", 1);
    let gateway = site.linked(hub.address, &["out=kept"]);
    publish(&gateway, [event("kept", 5)]);
    assert_eq!(far.take_texts(3), ["1", "3", "5"]);
}

#[test]
fn sigterm_sends_what_is_owed_and_does_not_wait_for_a_link_that_is_down() {
    let (hub, relay) = (mqtt(), Relay::new());
    let mut far = hub.subscriber(V5, "far", "t", 0);
    for (address, site) in [(hub.address, Site::new()), (relay.address, Site::new())] {
        let mut gateway = site.start(address, &["out=t", "--shutdown.timeout=1h"]);
        gateway.log().wait_for(&["bridge \"hub\""]);
        publish(&gateway, [Message::new("t", "0"), event("t", 1)]);
        gateway.process.terminate();
        assert_eq!(gateway.process.wait().status, Some(0));
    }
    assert_eq!(far.take_texts(2), ["0", "1"]);
    hub.log().wait_for(&["client \"site\"", "disconnected"]);
}

#[test]
fn each_way_in_which_the_other_end_misbehaves_is_named() {
    const ACCEPTED: &[u8] = b"\x20\x03\0\0\0";
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let keys = ["out=t", "keep-alive=1s", "max-packet-size=1KiB"];
    let gateway = site.start(listener.local_addr().unwrap(), &keys);
    for (answer, why) in [
        (&b"HTTP/1.1 400 Bad Request\r\n\r\n".repeat(9)[..], "does not answer as an MQTT broker"),
        (b"\x20\x02\0\x01", "does not speak this version"),
        (b"\x20\x09\0\x87\x06\x1f\0\x03a\nb", r#"not authorized (0x87): "a\nb""#),
        (&[ACCEPTED, b"\x30\xff\x7f"].concat(), "`max-packet-size`"),
        (&[ACCEPTED, b"\x30\x03\0\x01#"].concat(), "breaks the protocol"),
        (&[ACCEPTED, b"\xe0\x01\x8e"].concat(), "the same `client-id`"),
        (ACCEPTED, "has not answered within `keep-alive`"),
    ] {
        let (mut socket, _) = listener.accept().unwrap();
        socket.read_exact(&mut [0]).unwrap();
        socket.write_all(answer).unwrap();
        gateway.log().wait_for(&["bridge \"hub\"", why]);
    }
}

/// Plays the other broker up to its CONNACK.
pub(super) fn accept(listener: &TcpListener, is_resumed: bool) -> TcpStream {
    let (mut socket, _) = listener.accept().unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    short_packet(&mut socket);
    socket.write_all(&[0x20, 3, is_resumed.into(), 0, 0]).unwrap();
    socket
}

#[track_caller]
pub(super) fn short_packet(socket: &mut TcpStream) -> Vec<u8> {
    let mut packet = vec![0; 2];
    socket.read_exact(&mut packet).unwrap();
    packet.resize(2 + usize::from(packet[1]), 0);
    socket.read_exact(&mut packet[2..]).unwrap();
    packet
}

#[test]
fn a_new_session_there_is_subscribed_although_its_first_connection_broke() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let gateway = site.start(listener.local_addr().unwrap(), &["in=t"]);
    let mut socket = accept(&listener, false);
    let subscribe = short_packet(&mut socket);
    socket.write_all(b"\x90\x04\0\x01\0\x01").unwrap();
    await_link(&gateway, 0);
    drop(socket);
    assert_eq!(short_packet(&mut accept(&listener, false)), subscribe);
    assert_eq!(short_packet(&mut accept(&listener, true)), subscribe);
}

#[test]
fn a_large_event_that_outlasts_the_keep_alive_gets_longer_the_next_time() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    publish(&site.start(Relay::new().address, &["out=t"]), [event("t", "x".repeat(20_000))]);
    let _gateway = site.start(listener.local_addr().unwrap(), &["out=t", "keep-alive=1s"]);
    let pings = [false, true].map(|is_resumed| {
        let mut bytes = Vec::new();
        accept(&listener, is_resumed).read_to_end(&mut bytes).unwrap();
        bytes.rchunks(2).take_while(|it| it == b"\xc0\0").count()
    });
    assert!(pings[1] > pings[0], "{pings:?}");
}

#[test]
fn an_old_retained_event_does_not_come_back_over_a_newer_one() {
    let (site, hub) = (Site::new(), mqtt());
    let keys = ["protocol=mqtt311", "out=t", "in=t", "in=z"];
    let mut far = hub.subscriber(V5, "far", "t", 1);
    let gateway = site.linked(hub.address, &keys);
    publish(&gateway, [event("t", "old").retained()]);
    assert_eq!(heard(&mut far), ["t old"]);
    drop(gateway);
    publish(&site.start(Relay::new().address, &keys), [event("t", "new").retained()]);

    publish(&hub, [event("z", "replayed").retained()]);
    let gateway = site.linked(hub.address, &keys);
    gateway.subscriber(V5, "near", "z", 1).take();
    let mut near = gateway.subscriber(V5, "near", "t", 1);
    assert_eq!(std::iter::repeat_with(|| near.take()).find(|it| it.retain).unwrap().text(), "new");
}

#[test]
fn a_filter_that_was_refused_there_is_asked_for_again() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let gateway = site.start(listener.local_addr().unwrap(), &["in=granted", "in=refused"]);
    let mut socket = accept(&listener, false);
    let [_, second] = [(); 2].map(|()| short_packet(&mut socket));
    socket.write_all(b"\x90\x04\0\x01\0\x01\x90\x04\0\x02\0\x87").unwrap();
    await_link(&gateway, 0);
    drop(socket);
    assert_eq!(short_packet(&mut accept(&listener, true)), second);
}
