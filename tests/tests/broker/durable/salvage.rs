//! `--salvage`.

use std::fs;

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Outcome, Process, products};

use super::{Store, resume, stop, subscribe_and_leave};
use crate::support::event;

/// Enough for the index to have the first, and for the log alone to have the last.
const COUNT: usize = 200;

fn payload(number: usize) -> String {
    format!("{:<60000}", format!("number {number};"))
}

fn filled(site: &Store) -> Store {
    let store = site.within("old");
    let broker = store.start();
    subscribe_and_leave(&broker, "away", "n", 1);
    let mut publisher = broker.connect(V5, "publisher");
    publisher.publish(event("state/a", "the first state").retained());
    publisher.publish(event("state/b", "the second state").retained());
    (0..COUNT).for_each(|number| publisher.publish(event("n", payload(number))));
    stop(broker);
    store
}

fn salvage(from: &Store, to: &Store) -> Outcome {
    let before = from.files();
    let flags = [from.flag(), format!("--salvage={}", to.0.display())];
    let outcome = Process::run(products::command("durable").args(flags));
    assert!(from.files() == before, "the old store was changed");
    outcome
}

#[track_caller]
fn expect_all_but(store: &Store, lost: &[usize], retained: &[&str]) {
    let broker = store.start();
    let mut client = resume(&broker, "away");
    for number in (0..COUNT).filter(|number| !lost.contains(number)) {
        assert_eq!(client.take().text().trim(), payload(number).trim());
    }
    client.expect_silence();
    let mut late = broker.subscriber(V5, "late", "state/#", 1);
    assert_eq!(late.take_texts(retained.len()), retained);
    late.expect_silence();
}

#[test]
fn damaged_events_are_listed_and_cost_nothing_else() {
    let site = Store::new();
    let (old, new) = (filled(&site), site.within("new"));
    ["number 5;", "number 195;", "the first state"].into_iter().for_each(|text| old.damage(text));
    let outcome = salvage(&old, &new);
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    for words in ["198  queued", r#"2 messages of client "away""#, r#"message on "state/a""#] {
        assert!(outcome.stdout.contains(words), "{outcome:?}");
    }
    expect_all_but(&new, &[5, 195], &["the second state"]);
}

#[test]
fn a_whole_log_stands_in_for_the_index() {
    let site = Store::new();
    let old = filled(&site);
    let index = &old.files()["index.redb"];
    let garbled = Vec::from_iter(index.iter().enumerate().map(|(at, it)| it ^ u8::from(at > 4096)));
    for (name, damaged) in [("garbled", &garbled[..]), ("empty", &[])] {
        fs::write(old.0.join("index.redb"), damaged).unwrap();
        let new = site.within(name);
        let outcome = salvage(&old, &new);
        assert!(outcome.stdout.contains("Nothing was lost"), "{outcome:?}");
        expect_all_but(&new, &[], &["the first state", "the second state"]);
    }
}

#[test]
fn it_writes_over_nothing() {
    let site = Store::new();
    let (old, other) = (site.within("old"), site.within("other"));
    let running = old.start();
    stop(other.start());
    assert!(salvage(&old, &site.within("new")).stderr.contains("another broker has it open"));
    stop(running);
    let outcome = salvage(&old, &other);
    assert!(outcome.status == Some(1) && outcome.stderr.contains("not empty"), "{outcome:?}");
}

#[test]
fn without_the_index_it_names_a_missing_end_and_keeps_nothing_that_nobody_can_get() {
    for (file, words) in
        [("00000000.log", "which are left out"), ("00000001.log", "`00000001.log`")]
    {
        let site = Store::new();
        let old = filled(&site);
        ["index.redb", file].iter().for_each(|it| fs::remove_file(old.0.join(it)).unwrap());
        let outcome = salvage(&old, &site.within("new"));
        assert!(outcome.stdout.contains(words), "{outcome:?}");
    }
}
