//! The calls of notification policies, and the policies that they make.

#![no_main]

use std::time::Duration;

use brokersmith_fuzz::broker::Broker;
use brokersmith_fuzz::case::Case;
use brokersmith_fuzz::wire::{self, PUBLISH, SUBACK};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(Case { text, payloads }) = Case::parse(input) else { return };
    let mut broker = Broker::start();
    let client = broker.accept();
    broker.send(&client, &wire::connect("subscriber"));
    broker.send(&client, &wire::subscribe("a/+", "notify", text));
    for payload in &payloads {
        broker.send(&client, &wire::publish("a/1", payload.as_bytes()));
        broker.pass(Duration::from_millis(700));
    }
    broker.pass(Duration::from_secs(3600));

    let output = broker.hang_up(client);
    let packets = wire::packets(&output);
    let is_granted = packets.iter().any(|it| it.first == SUBACK && it.body.ends_with(&[0]));
    let deliveries = packets.iter().filter(|it| it.first == PUBLISH).count();
    assert!(deliveries <= if is_granted { payloads.len() } else { 0 }, "{packets:x?}");
    broker.assert_still_serves();
});
