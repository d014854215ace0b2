//! More of the stored format: tuples, and the events that policies hold for persistent sessions.

use brokersmith_tests::{Broker, Connect, Message, Subscribe, Version::V5};
use serde_json::{Value, json};

use super::format::{pack, unpack};
use super::{Store, publish, resume, stop};
use crate::support::{ask, parse};

const HELD: &str = "store-v1-held.tar.gz";

fn quote(topic: &str, symbol: &str, price: u8) -> Message {
    Message::new(topic, json!({ "symbol": symbol, "price": price }).to_string())
        .qos(1)
        .with(|p| p.user_properties = vec![("currency".into(), "EUR".into())])
}

fn tuple(topic: &str, width: u16) -> Value {
    json!({ "topic": topic, "properties": { "unit": "px" }, "data": { "width": width } })
}

/// The first release had no `guarded`. Its stand-in, given through `BROKERSMITH_TEST_BINARIES`,
/// was a product of that release with `mqtt`, `topic`, `content`, `json`, `sql`, `push`, `batch`,
/// `conflate`, `priority`, `qos`, `sessions`, `retained`, `space` and `disk`.
#[test]
#[ignore = "it shows how the fixture was made, and writes only to the target folder"]
fn make_the_tuples_and_held_events_of_version_1() {
    let store = Store::new();
    let broker = Broker::start("guarded", &[&store.flag()]);
    for (id, notify) in [
        ("batch", "batch(size: 3, every: 1h)"),
        ("conflate", "conflate(by: symbol, every: 1h)"),
        ("priority", "priority(by: price)"),
    ] {
        let for_ever =
            Connect::new(V5, id).lasting().with(|p| p.session_expiry_interval = Some(u32::MAX));
        let mut client = broker.connect_with(&for_ever);
        let subscribe = Subscribe::to(id, 1).property("where", "price > 0");
        client.subscribe_with(subscribe.property("notify", notify));
        client.disconnect();
    }
    for (topic, symbol, price) in [
        ("batch", "A", 1),
        ("batch", "B", 2),
        ("conflate", "A", 1),
        ("conflate", "B", 2),
        ("conflate", "A", 3),
        ("conflate", "D", 1),
        ("priority", "A", 1),
        ("priority", "B", 3),
        ("priority", "C", 1),
    ] {
        publish(&broker, quote(topic, symbol, price));
    }
    publish(&broker, quote("close", "A", 9).retained());

    let mut client = broker.connect(V5, "writer");
    let mut leased = tuple("jobs/leased", 4);
    leased["lease"] = "36500d".into();
    for tuple in [tuple("jobs/taken", 1), tuple("jobs/b", 2), tuple("jobs/a", 3), leased] {
        assert_eq!(ask(&mut client, "space.write", &tuple), json!({}));
    }
    let taken = ask(&mut client, "space.take", &json!({ "topic": "jobs/taken" }));
    assert_eq!(taken["event"], tuple("jobs/taken", 1));
    stop(broker);
    pack(&store, HELD);
}

#[test]
fn tuples_and_held_events_of_version_1_open_whole() {
    let store = unpack(HELD);
    let broker = Broker::start("guarded", &[&store.flag(), "--conflate.max-events=4"]);
    assert_eq!(broker.subscriber(V5, "late", "close", 1).take(), quote("close", "A", 9).retained());

    // New events mix with the old, as they could not if those had left their policies for a queue.
    for topic in ["batch", "conflate", "priority"] {
        publish(&broker, quote(topic, "filtered out", 0));
        publish(&broker, quote(topic, "D", 2));
    }
    // The fifth key ends the interval early.
    publish(&broker, quote("conflate", "E", 1));
    publish(&broker, quote("conflate", "F", 1));

    let in_batch = |(symbol, price)| {
        let data = json!({ "symbol": symbol, "price": price });
        json!({ "topic": "batch", "properties": { "currency": "EUR" }, "data": data })
    };
    let mut client = resume(&broker, "batch");
    let events = [("A", 1), ("B", 2), ("D", 2)].map(in_batch);
    assert_eq!(parse(&client.take().text()), json!({ "events": events }));
    client.expect_silence();
    for (id, quotes) in [
        ("conflate", [("B", 2), ("A", 3), ("D", 2), ("E", 1)]),
        ("priority", [("B", 3), ("D", 2), ("A", 1), ("C", 1)]),
    ] {
        let mut client = resume(&broker, id);
        for (symbol, price) in quotes {
            assert_eq!(client.take(), quote(id, symbol, price));
        }
    }

    let mut client = broker.connect(V5, "worker");
    assert_eq!(ask(&mut client, "space.write", &tuple("jobs/new", 5)), json!({}));
    let mut take = || ask(&mut client, "space.take", &json!({ "topic": "jobs/+" }));
    for (topic, width) in [("jobs/b", 2), ("jobs/a", 3), ("jobs/leased", 4), ("jobs/new", 5)] {
        assert_eq!(take(), json!({ "event": tuple(topic, width) }));
    }
    assert_eq!(take(), json!({ "event": null }));
}
