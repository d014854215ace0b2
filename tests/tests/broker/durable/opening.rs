//! Stores that a broker must not open.

use std::fs;

use brokersmith_tests::{Broker, Message, Process, products};

use super::{Store, publish, resume, stop, subscribe_and_leave};

const PAYLOAD: &str = "a payload to be found in the file";

fn start_and_fill(store: &Store) -> Broker {
    let broker = store.start();
    subscribe_and_leave(&broker, "client", "a", 1);
    publish(&broker, Message::new("a", PAYLOAD).qos(1));
    broker
}

#[track_caller]
fn assert_refused_untouched(store: &Store, cause: &str) {
    let before = store.files();
    let outcome =
        Process::run(products::command("durable").args([Broker::ANY_PORT, &store.flag()]));
    assert_eq!(outcome.status, Some(1), "{outcome:?}");
    for words in [cause, store.0.to_str().unwrap()] {
        assert!(outcome.stderr.contains(words), "{outcome:?}");
    }
    assert!(store.files() == before, "the store was changed");
}

#[test]
fn one_that_another_broker_has_open() {
    let store = Store::new();
    let broker = start_and_fill(&store);
    assert_refused_untouched(&store, "another broker has it open");
    assert_eq!(resume(&broker, "client").take().text(), PAYLOAD);
}

#[test]
fn a_newer_one() {
    let store = Store::new();
    stop(start_and_fill(&store));
    fs::write(store.0.join("format"), "brokersmith store 3\n").unwrap();
    assert_refused_untouched(&store, "format version 3");
}

#[test]
fn a_damaged_one() {
    let store = Store::new();
    stop(start_and_fill(&store));
    for (name, part) in [("index.redb", 8192), ("00000000.log", 200)] {
        let (file, whole) = (store.0.join(name), &store.files()[name]);
        for damaged in [&whole[..part], &whole[..40], b"not a database"] {
            fs::write(&file, damaged).unwrap();
            assert_refused_untouched(&store, "it is damaged");
        }
        fs::write(&file, whole).unwrap();
    }
    store.damage(PAYLOAD);
    assert_refused_untouched(&store, "--salvage");
}

#[test]
fn a_damaged_one_of_format_1() {
    let store = super::format::unpack("store-v1.tar.gz");
    store.damage("unreleased");
    assert_refused_untouched(&store, "it is damaged");
}

#[test]
fn one_whose_newest_commit_is_damaged_after_a_crash() {
    let store = Store::new();
    let broker = start_and_fill(&store);
    publish(&broker, Message::new("a", "the newest").qos(1));
    drop(broker);
    store.damage("the newest");
    assert_refused_untouched(&store, "delete the file `synced`");

    fs::remove_file(store.0.join("synced")).unwrap();
    assert_eq!(resume(&store.start(), "client").take().text(), PAYLOAD);
}
