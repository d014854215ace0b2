//! Once warm, the path of a QoS 0 event allocates nothing.

#[macro_use]
#[path = "common/product.rs"]
mod product;

use std::time::Duration;

use brokersmith_runtime::wiring::mqtt::{self, Mqtt};
use brokersmith_runtime::wiring::*;

use crate::product::make;

struct Router {
    mqtt: Mqtt,
    topic: topic::Topic,
    content: content::Content,
    push: push::Push,
    shared: shared::Shared,
}

product!(impl Router {
    provides: [(Kind::Capability, Capability::SharedSubscriptions.name())],
    transport: mqtt as Mqtt,
    groups: shared as shared::Shared,
    policies: [push],
    cores: [topic, content],
    selector: content,
    services: [mqtt, content],
});

fn kernel() -> Kernel<Router> {
    let mqtt = mqtt::Settings {
        listen: Vec::new(),
        max_connections: 1,
        max_packet_size: 1 << 20,
        connect_timeout: Duration::MAX,
        send_buffer: 1 << 20,
        topic_aliases: 1,
    };
    let content = content::Settings { scanned_per_client: 10, operator_memory: 0 };
    let mut env = Env::new(&Router::REGISTRY);
    env.add_format("json", json::Json::default());
    env.add_format("cbor", cbor::Cbor::default());
    env.add_language("sql", sql::Sql::default());
    let product = Router {
        mqtt: make(&mqtt, &mut env),
        topic: make(&(), &mut env),
        content: make(&content, &mut env),
        push: make(&(), &mut env),
        shared: make(&(), &mut env),
    };
    let limits = settings::Limits { memory: 0, subscriptions: 100, subscriptions_per_client: 100 };
    Kernel::new(product, env, limits, Time::default())
}

fn packet(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[first, body.len() as u8][..], &body].concat()
}

#[test]
fn routing_and_delivering_allocate_nothing() {
    let mut kernel = kernel();
    let on = mqtt::accept(&mut kernel, None);
    let mut exchange = |input: &[u8]| {
        assert_eq!(mqtt::receive(&mut kernel, on, input), input.len());
        let output = kernel.feature::<Mqtt>().output(on);
        let (length, copies) =
            (output.len(), output.windows(5).filter(|run| run == b"price").count());
        mqtt::written(&mut kernel, on, length);
        copies
    };
    exchange(&packet(0x10, &[b"\0\x04MQTT\x05\x02\0\0\0\0\x01c"]));
    let filters = [
        "q/a",
        "q/+",
        "#",
        "$share/g/q/a",
        "$sub/where=tag = 'é' AND n < 9/q/a",
        "$sub/where=n * 2 > 1 AND unit = 'C'/#",
    ];
    for (filter, identifier) in filters.iter().zip(1..) {
        exchange(&packet(
            0x82,
            &[&[0, 1, 2, 0x0b, identifier, 0, filter.len() as u8], filter.as_bytes(), &[0]],
        ));
    }
    // It has a topic alias, an expiry, a property and an escape.
    let properties = b"\x12\x23\0\x01\x02\0\0\0\x09\x26\0\x04unit\0\x01C";
    let publish =
        packet(0x30, &[b"\0\x03q/a", properties, br#"{"price": 1.5, "tag": "\u00e9", "n": 3}"#]);

    assert_eq!(
        exchange(&publish),
        4,
        "one copy for the overlapping subscriptions, and one for each other"
    );
    let counted = allocation_counter::measure(|| (0..100).for_each(|_| _ = exchange(&publish)));
    // The list of connections to write to is the I/O driver's to empty, and here it only grows.
    assert!(counted.count_total < 10, "{counted:?}");
}
