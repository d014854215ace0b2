//! Wills outlive the broker, and are published neither early nor twice.

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, Connect};

use super::{Store, resume, stop, subscribe_and_leave};
use crate::support::{event, heard};

fn mortal(id: &str) -> Connect {
    Connect::new(V5, id).will(event("status", id))
}

fn watched(store: &Store) -> Broker {
    let broker = store.start();
    subscribe_and_leave(&broker, "watcher", "status", 1);
    broker
}

#[test]
fn a_stop_publishes_only_the_wills_that_are_due() {
    let store = Store::new();
    let broker = watched(&store);
    broker.connect_with(&mortal("away").lasting().will_delay(3600)).hang_up();
    let clients = [
        mortal("prompt"),
        mortal("returns").lasting().will_delay(3600),
        mortal("stays away").lasting().will_delay(1),
    ];
    let clients = clients.map(|connect| broker.connect_with(&connect));
    broker.process.terminate();
    clients.into_iter().for_each(|mut client| client.skip_to_end());
    stop(broker);

    let broker = store.start();
    let mut watcher = resume(&broker, "watcher");
    assert_eq!(heard(&mut watcher), ["status prompt", "status stays away"]);
    resume(&broker, "returns").disconnect();
    // A clean start ends each session, and with it any delay.
    ["returns", "away"].into_iter().for_each(|id| broker.connect(V5, id).disconnect());
    assert_eq!(heard(&mut watcher), ["status away"]);
    watcher.expect_silence();
}

#[test]
fn after_a_crash_the_wills_of_those_who_were_connected_are_published_once() {
    let store = Store::new();
    let broker = watched(&store);
    broker.connect_with(&mortal("polite")).disconnect();
    let _clients = [mortal("a"), mortal("b").lasting()].map(|it| broker.connect_with(&it));

    let broker = store.crash(broker);
    let mut watcher = resume(&broker, "watcher");
    assert_eq!(heard(&mut watcher), ["status a", "status b"]);
    watcher.disconnect();
    stop(broker);
    resume(&store.start(), "watcher").expect_silence();
}
