//! The topic aliases that the broker sets (section 3.3.2.3.4).

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect, RawClient};

use crate::support::{event, mqtt, publish};

fn subscriber(broker: &Broker, connect: Connect, aliases: u16) -> RawClient {
    let mut client = broker.connect_with(&connect.with(|it| it.topic_alias_max = Some(aliases)));
    client.subscribe("#", 1);
    client
}

/// `TOPIC ALIAS` of the next so many events.
fn aliased<const N: usize>(client: &mut RawClient) -> [String; N] {
    let all = [(); N].map(|()| client.take());
    all.map(|it| format!("{} {}", it.topic, it.properties.topic_alias.unwrap_or(0)))
}

#[test]
fn the_first_topics_get_as_many_as_both_sides_allow() {
    let broker = Broker::start("mqtt", &["--mqtt.server-topic-aliases=2"]);
    let [mut none, mut one, mut many] =
        [0, 1, 500].map(|it| subscriber(&broker, Connect::new(V5, ""), it));
    publish(&broker, ["a", "b", "c", "a", "b", "c"].map(|topic| event(topic, "x")));
    assert_eq!(aliased(&mut none), ["a 0", "b 0", "c 0", "a 0", "b 0", "c 0"]);
    assert_eq!(aliased(&mut one), ["a 1", "b 0", "c 0", " 1", "b 0", "c 0"]);
    assert_eq!(aliased(&mut many), ["a 1", "b 2", "c 0", " 1", " 2", "c 0"]);
}

#[test]
fn they_end_with_the_connection() {
    let broker = mqtt();
    let mut client = subscriber(&broker, Connect::new(V5, "c").lasting(), 5);
    publish(&broker, [event("a", 1), event("a", 2)]);
    assert_eq!(aliased(&mut client), ["a 1"]);
    client.ping();
    client.hang_up();
    let mut client = subscriber(&broker, Connect::new(V5, "c").lasting(), 5);
    assert_eq!(aliased(&mut client), ["a 1"]);
}

#[test]
fn an_event_that_fits_only_without_one_goes_without() {
    let broker = mqtt();
    let small = Connect::new(V5, "c").with(|it| it.max_packet_size = Some(100));
    let mut client = subscriber(&broker, small, 5);
    publish(&broker, [event("a", "x".repeat(92)), event("a", "x"), event("a", "x")]);
    assert_eq!(aliased(&mut client), ["a 0", "a 1", " 1"]);
}
