//! What several modules of tests need.

use std::ops::Range;
use std::process::Command;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, Message, Packet, Process, RawClient, installed};
use serde_json::Value;

/// Every user's.
pub const PASSWORD: &str = "wonder";
/// As `mosquitto_passwd` wrote it.
pub const HASH: &str = "$7$101$EQ+3mLgkEIHdMgC/$jIriASZtPj60KdhNt4fWYxpp6yImwVZOMb+ALcf8GmOwIdT+pOG538HNTzOOhs/Pui7SdDeVYUHUPDXDsfk5Cw==";

/// The text of a password file with these users.
pub fn password_file(users: &[&str]) -> String {
    users.iter().map(|user| format!("{user}:{HASH}\n")).collect()
}

/// The complete MQTT broker, with its defaults.
pub fn mqtt() -> Broker {
    Broker::start("mqtt", &[])
}

/// Publishes each number as a payload.
#[track_caller]
pub fn publish_numbers(client: &mut RawClient, topic: &str, qos: u8, range: Range<usize>) {
    for number in numbers(range) {
        client.publish(Message::new(topic, number).qos(qos));
    }
}

/// Publishes each number at QoS 1, a thousand at a time, and expects all to be accepted.
#[track_caller]
pub fn flood(client: &mut RawClient, topic: &str, range: Range<usize>) {
    for batch in numbers(range).chunks(1000) {
        let packets = batch.iter().zip(1..).map(|(n, id)| Packet::Publish(event(topic, n).id(id)));
        client.send_all(packets);
        for _ in batch {
            let answer = client.receive();
            assert!(matches!(&answer, Packet::PubAck(it) if it.code() < 0x80), "{answer:?}");
        }
    }
}

/// Leaves a persistent session with one subscription at QoS 1, and gives the way back to it.
#[track_caller]
pub fn absent_subscriber(broker: &Broker, id: &str, filter: &str) -> Connect {
    let connect = Connect::new(V5, id).lasting();
    let mut client = broker.connect_with(&connect);
    client.subscribe(filter, 1);
    client.disconnect();
    connect
}

/// The payloads that [`publish_numbers`] sends.
pub fn numbers(range: Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// Parses what should be JSON.
#[track_caller]
pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{text:?} is not JSON: {error}"))
}

/// The strings of a JSON array, sorted.
#[track_caller]
pub fn names(array: &Value) -> Vec<&str> {
    let items = array.as_array().expect("an array");
    let mut names: Vec<_> = items.iter().map(|name| name.as_str().expect("a string")).collect();
    names.sort_unstable();
    names
}

/// Sends a command and returns its reply.
#[track_caller]
pub fn ask(client: &mut RawClient, command: &str, request: &Value) -> Value {
    client.subscribe(&format!("$reply/{command}"), 0);
    client.publish(Message::new(format!("$cmd/{command}"), request.to_string()));
    let reply = client.take();
    assert_eq!(reply.topic, format!("$reply/{command}"));
    parse(&reply.text())
}

/// Expects `text` to name `feature` as a word of its own, in quotes of any kind.
#[track_caller]
pub fn assert_names(text: &str, feature: &str) {
    let named = text.split(['`', '"', '\'']).any(|word| word == feature);
    assert!(named, "{text:?} does not name `{feature}`");
}

/// One at QoS 1.
pub fn event(topic: &str, payload: impl ToString) -> Message {
    Message::new(topic, payload.to_string()).qos(1)
}

/// Publishes as a client of its own.
#[track_caller]
pub fn publish(broker: &Broker, messages: impl IntoIterator<Item = Message>) {
    let mut client = broker.connect(V5, "publisher");
    messages.into_iter().for_each(|message| client.publish(message));
}

/// `TOPIC PAYLOAD` of the next so many events.
#[track_caller]
pub fn heard<const N: usize>(client: &mut RawClient) -> [String; N] {
    [(); N].map(|()| client.take()).map(|it| format!("{} {}", it.topic, it.text()))
}

/// What `LD_PRELOAD` takes to give a program another clock, unless that is not installed.
pub fn faketime_library() -> Option<String> {
    let asking = ["-m", "-f", "+0", "printenv", "LD_PRELOAD"];
    installed("faketime")
        .then(|| Process::run(Command::new("faketime").args(asking)).stdout.trim().to_owned())
}
