//! Once warm, the path of a QoS 0 event allocates nothing; and subscriptions are counted at what
//! they allocate.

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
        ..Default::default()
    };
    let content = content::Settings { scanned_per_client: 10_000, operator_memory: 0 };
    let mut env = Env::new(&Router::REGISTRY);
    env.add_format("json", json::Json::default());
    env.add_format("cbor", cbor::Cbor::default());
    env.add_language("sql", sql::Sql::default());
    let operators: (sequence::Sequence, window::Window) =
        (make(&(), &mut env), make(&(), &mut env));
    env.dialects.operators = std::rc::Rc::new(operators);
    let product = Router {
        mqtt: make(&mqtt, &mut env),
        topic: make(&(), &mut env),
        content: make(&content, &mut env),
        push: make(&(), &mut env),
        shared: make(&(), &mut env),
    };
    let limits =
        settings::Limits { memory: 0, subscriptions: 10_000, subscriptions_per_client: 10_000 };
    Kernel::new(product, env, limits, Time::default())
}

fn packet(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = [body.len() as u8 | 0x80, (body.len() >> 7) as u8];
    let length = if body.len() < 128 { vec![body.len() as u8] } else { length.to_vec() };
    [vec![first], length, body].concat()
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

#[test]
fn subscriptions_are_counted_at_about_what_they_allocate() {
    type Shape = fn(usize) -> String;
    let shapes: [Shape; 13] = [
        |n| format!("plant/{n}/temperature"),
        |n| format!("{n}/+/temperature"),
        |n| format!("{n}/{}#", "a/".repeat(254)),
        |n| format!("{n}/{}#", "+/".repeat(254)),
        |n| format!("$share/group{n}/t"),
        |n| format!("$sub/where=id = {n}/t"),
        |n| format!("$sub/where=id = 1/t/{n}"),
        |n| format!("$sub/where=symbol = 's{n}' AND price < 100/t"),
        |n| format!("$sub/where=a{n}.b.c.d > 1/t"),
        |n| {
            format!(
                "$sub/where={}/t",
                Vec::from_iter((0..30).map(|it| format!("id=1{n}{it:02}"))).join(" OR ")
            )
        },
        |n| {
            format!(
                "$sub/where=id IN ({})/t",
                Vec::from_iter((0..30).map(|it| format!("1{n}{it:02}"))).join(",")
            )
        },
        |n| format!("$sub/where=window(id = {n}, size: 1m, by: device, avg: temp)/t"),
        |n| format!("$sub/where=sequence(a >= {n}, b = $1.a, within: 1h)/t"),
    ];
    let mut strays = Vec::new();
    for shape in shapes {
        let mut kernel = kernel();
        let on = mqtt::accept(&mut kernel, None);
        let send = |kernel: &mut Kernel<Router>, input: &[u8]| {
            assert_eq!(mqtt::receive(kernel, on, input), input.len());
            let output = kernel.feature::<Mqtt>().output(on);
            let (length, last) = (output.len(), output.last().copied());
            mqtt::written(kernel, on, length);
            last
        };
        send(&mut kernel, &packet(0x10, &[b"\0\x04MQTT\x05\x02\0\0\0\0\x01c"]));
        let before = kernel.count_memory();
        let allocated = allocation_counter::measure(|| {
            for filter in (0..700).map(shape) {
                let length = (filter.len() as u16).to_be_bytes();
                let subscribe = packet(0x82, &[&[0, 1, 0], &length, filter.as_bytes(), &[0]]);
                assert_eq!(send(&mut kernel, &subscribe), Some(0), "{filter}");
            }
        });
        // A block has a header, and is rounded up.
        let truth = allocated.bytes_current + 16 * allocated.count_current;
        let percent = (kernel.count_memory() - before) as i64 * 100 / truth;
        println!("{percent} {} {:.60}", truth / 700, shape(0));
        strays.extend((!(70..=150).contains(&percent)).then(|| (percent, shape(0))));
    }
    assert_eq!(strays, []);
}
