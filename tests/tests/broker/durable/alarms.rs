//! The state of the rules of `tests/products/alarms.toml`, over SIGKILL.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Message};

use super::{Store, publish};

fn start(store: &Store) -> Broker {
    Broker::start("alarms", &[&store.flag()])
}

#[test]
fn a_device_that_dies_with_the_broker_is_reported() {
    let store = Store::new();
    let broker = start(&store);
    publish(&broker, Message::new("beats/pump", "alive").qos(1));
    drop(broker);
    let broker = start(&store);
    assert_eq!(broker.subscriber(V5, "watcher", "quiet/#", 1).take().topic, "quiet/pump");
}

#[test]
fn a_window_has_each_acknowledged_event_once() {
    let store = Store::new();
    let reading = |watts: u32| Message::new("meters", format!(r#"{{"watts": {watts}}}"#)).qos(1);
    for watts in [1, 2, 4, 8, 16] {
        publish(&start(&store), reading(watts));
    }
    let broker = start(&store);
    let mut watcher = broker.subscriber(V5, "watcher", "totals/#", 1);
    publish(&broker, reading(32));
    assert_eq!(watcher.take().topic, "totals/56");
}
