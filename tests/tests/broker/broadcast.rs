//! Events for many subscribers, whose packets the broker encodes once for all who can share them.

use brokersmith_tests::Version::{V5, V311};
use brokersmith_tests::{Broker, Connect, Message, Packet, Subscribe};

/// Who hears what, and how it differs from the others.
const SUBSCRIBERS: [(&str, &str); 9] = [
    ("plain", "#"),
    ("old", "#"),
    ("plain", "#"),
    ("old", "a"),
    ("plain", "a"),
    ("numbered", "#"),
    ("as-published", "#"),
    ("small", "#"),
    ("reliable", "#"),
];
const SMALL_PACKET: usize = 1000;

#[test]
fn each_of_many_subscribers_gets_its_own_packets_whole_and_in_order() {
    // Nobody reads before the end, so sockets fill in the middle of packets that are shared.
    let broker = Broker::start("mqtt", &["--mqtt.send-buffer=64MiB"]);
    let clients =
        Vec::from_iter(SUBSCRIBERS.iter().enumerate().map(|(number, &(sort, filter))| {
            let hello = Connect::new(if sort == "old" { V311 } else { V5 }, &format!("c{number}"));
            let mut client = broker.connect_with(&match sort {
                "small" => hello.with(|it| it.max_packet_size = Some(SMALL_PACKET as u32)),
                _ => hello,
            });
            let wanted = Subscribe::to(filter, u8::from(sort == "reliable"));
            client.subscribe_with(match sort {
                "numbered" => wanted.identifier(7),
                "as-published" => wanted.retain_as_published(),
                _ => wanted,
            });
            client
        }));

    let mut random = fastrand::Rng::with_seed(1);
    let sent = Vec::from_iter((1..=1500).map(|number| {
        let size = if random.u8(..20) == 0 { 200_000 } else { random.usize(1..300) };
        let mut message =
            Message::new(["a", "a", "b"][random.usize(..3)], vec![number as u8; size]);
        message.retain = random.u8(..10) == 0;
        if random.u8(..10) == 0 { message.qos(1).id(number) } else { message }
    }));
    let mut publisher = broker.connect_with(&Connect::new(V5, "publisher"));
    sent.iter().for_each(|message| publisher.send(Packet::Publish(message.clone())));
    sent.iter().filter(|it| it.qos == 1).for_each(|_| _ = publisher.receive());
    publisher.ping();

    for (mut client, (sort, filter)) in clients.into_iter().zip(SUBSCRIBERS) {
        let wanted = sent.iter().filter(|it| filter == "#" || it.topic == filter);
        for message in wanted.filter(|it| sort != "small" || it.payload.len() < SMALL_PACKET) {
            let heard = client.take();
            assert!(heard.topic == message.topic && heard.payload == message.payload, "{sort}");
            assert_eq!(heard.retain, message.retain && sort == "as-published", "{sort}");
            assert_eq!(heard.qos, if sort == "reliable" { message.qos } else { 0 }, "{sort}");
            let numbers = &heard.properties.subscription_identifiers;
            assert_eq!(numbers.contains(&7), sort == "numbered", "{sort}");
        }
        client.expect_silence();
    }
}
