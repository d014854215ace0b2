//! The clients and bridges that dial Mosquitto, and must not notice that it has been replaced.

use std::process::Command;

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Broker, Connect, Message, Packet, Process, RawClient, code, installed};

use crate::relay::Relay;
use crate::support::{event, heard, mqtt, numbers, publish, publish_numbers};

const STATE: &str = "$SYS/broker/connection/site/state";

/// Sends an MQTT 3.1 CONNECT with these flags and this payload, and gives the CONNACK's two bytes.
/// Its fixed header has a QoS, which that version ignores.
fn connect_31(broker: &Broker, flags: u8, payload: &[u8]) -> (RawClient, bool, u8) {
    let body = [&b"\0\x06MQIsdp\x03"[..], &[flags, 0, 0], payload].concat();
    let mut client = broker.open(V311);
    client.send_bytes(&[&[0x12, body.len() as u8][..], &body].concat());
    let Packet::ConnAck(connack) = client.receive() else { panic!("no CONNACK") };
    (client, connack.session_present, connack.code)
}

#[test]
fn mosquittos_clients_speak_mqtt_31() {
    if !installed("mosquitto_pub") {
        return;
    }
    let broker = mqtt();
    let run = |program, arguments: &[&str]| {
        let port = broker.address.port().to_string();
        let common = ["-h", "127.0.0.1", "-p", &port, "-V", "mqttv31", "-q", "2", "-t", "t"];
        Process::run(Command::new(program).args(common).args(arguments)).stdout
    };
    run("mosquitto_pub", &["-r", "-m", "21.5"]);
    assert_eq!(run("mosquitto_sub", &["-C", "1"]).trim(), "21.5");
    broker.log().wait_for(&["connected with MQTT 3.1,"]);
}

#[test]
fn mqtt_31_has_its_laxer_rules() {
    let broker = mqtt();
    // The flags of a user, a password and a will's QoS, with none of them, and the unused flag.
    let (mut client, _, code) = connect_31(&broker, 0xC9, b"\0\x01c");
    assert_eq!(code, code::SUCCESS);
    client.send_bytes(b"\x8A\x06\0\x01\0\x01t\x01");
    assert!(matches!(client.receive(), Packet::SubAck(it) if it.codes == [1]));
    client.disconnect();

    publish(&broker, [event("t", "kept")]);
    let (mut client, has_session_flag, _) = connect_31(&broker, 0, b"\0\x01c");
    assert!(!has_session_flag, "that bit is reserved in MQTT 3.1");
    assert_eq!(heard(&mut client), ["t kept"]);
    assert_eq!(connect_31(&broker, 0x02, b"\0\0").2, 2, "it needs a client id");
}

#[test]
fn a_stock_mosquitto_bridges_in_with_its_state_and_without_echo() {
    for version in ["mqttv31", "mqttv311", "mqttv50"] {
        let broker = mqtt();
        publish(&broker, [event("plant/ready", "yes").retained()]);
        let mut state = broker.subscriber(V5, "state", "$SYS/broker/connection/#", 1);
        let lines = format!(
            "connection up\naddress {}\nremote_clientid site\nbridge_protocol_version {version}\n\
             topic plant/# both 1",
            broker.address
        );
        let Some(site) = Broker::mosquitto(&lines) else { return };
        assert_eq!(heard(&mut state), [format!("{STATE} 1")]);
        let mut there = site.subscriber(V5, "there", "plant/#", 1);
        assert_eq!(heard(&mut there), ["plant/ready yes"]);

        let mut here = broker.subscriber(V5, "here", "plant/up", 1);
        publish(&site, [event("plant/up", 1)]);
        assert_eq!(heard(&mut here), ["plant/up 1"]);
        publish(&broker, [event("plant/down", 2).retained()]);
        assert_eq!(heard(&mut there), ["plant/up 1", "plant/down 2"], "with {version}");
        assert_eq!(heard(&mut site.subscriber(V5, "late", "plant/down", 1)), ["plant/down 2"]);

        drop(site);
        assert_eq!(heard(&mut state), [format!("{STATE} 0")]);
    }
}

#[test]
fn a_backlog_at_qos_2_does_not_overrun_a_mosquitto_that_dials_in() {
    ["try_private true", "try_private false\nnotifications false"]
        .into_iter()
        .for_each(assert_backlog_crosses);
}

fn assert_backlog_crosses(line: &str) {
    let broker = mqtt();
    let mut session = broker.connect_with(&Connect::new(V311, "site").lasting());
    session.subscribe("down", 2);
    session.disconnect();
    publish_numbers(&mut broker.connect(V5, "here"), "down", 2, 0..200);

    let relay = Relay::new();
    let lines = format!(
        "connection up\naddress {}\nremote_clientid site\nrestart_timeout 1\n{line}\ntopic down in 2",
        relay.address
    );
    let Some(site) = Broker::mosquitto(&lines) else { return };
    let mut there = site.subscriber(V5, "there", "down", 1);
    relay.lead_to(Some(broker.address));
    assert_eq!(there.take_texts(200), numbers(0..200));
}

#[test]
fn a_bridge_may_join_a_shared_group() {
    let broker = mqtt();
    let mut connect = Connect::new(V311, "bridge").encode();
    connect[8] |= 0x80;
    let mut bridge = broker.open(V311);
    bridge.send_bytes(&connect);
    bridge.subscribe("$share/g/t", 1);
}

#[test]
fn a_keep_alive_above_the_maximum_is_replaced_or_refused() {
    let broker = Broker::start("mqtt", &["--mqtt.max-keep-alive=1s"]);
    for (asked, told) in [(0, Some(1)), (1, None), (60, Some(1))] {
        let client = broker.connect_with(&Connect::new(V5, "").keep_alive(asked));
        assert_eq!(client.offer().server_keep_alive, told);
        let old = broker.open(V311).connect(&Connect::new(V311, "").keep_alive(asked));
        assert_eq!(old.code, if told.is_some() { 2 } else { 0 });
    }
    broker.connect(V5, "silent").expect_closed(code::KEEP_ALIVE_TIMEOUT);
}

#[test]
fn the_log_names_the_topic_of_a_refusal_and_says_if_it_was_the_will() {
    let broker = mqtt();
    broker.open(V5).connect(&Connect::new(V5, "c").will(Message::new("$SYS/last", "")));
    broker.log().wait_for(&["its will on \"$SYS/last\" is refused"]);
    broker.connect(V5, "c").send(Packet::Publish(Message::new("boiler\r", "")));
    broker.log().wait_for(&["its publish on \"boiler\\r\" is refused"]);

    let mut old = broker.connect(V311, "old");
    old.publish(event("$SYS/broker/connection/site/other", 1));
    broker.log().wait_for(&["refused to publish on \"$SYS/broker/connection/site/other\""]);
    old.ping();
}
