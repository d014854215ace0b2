//! Requests that are within the limits, and cost much time.

use std::thread::sleep;
use std::time::Duration;

use super::fate::Fate;
use super::watch::Scene;

/// Events and commands in one write. It is within the limits on what a connection may wait for.
const BATCH: usize = 1000;

/// No load at all, which shows what the machine adds to each wait.
pub(super) fn quiet(_: &Scene) -> Fate {
    sleep(Duration::from_secs(1));
    Ok(())
}

/// Each event opens a partial match in each of 100 sequences, and completes none.
pub(super) fn sequences(scene: &Scene) -> Fate {
    // Equal strings would be one subscription.
    let sequence = |it| format!("sequence(a >= 0, b = $1.a, within: {}s)", 3600 + it);
    let events = (0..1500).map(|it| format!(r#"{{"a":{it},"b":-1}}"#));
    filter_events(scene, (0..100).map(sequence), events)
}

/// The guide's example, on temperatures that never rise by enough.
pub(super) fn correlation(scene: &Scene) -> Fate {
    let sequence = "sequence(temp > 0, temp > $1.temp %2B 10, within: 1m)".to_owned();
    let events = (0..12_000).map(|it| format!(r#"{{"temp":2{}.{:02}}}"#, it % 7, it % 97));
    filter_events(scene, [sequence], events)
}

/// 300 filters of nearly 64 KiB, which no index narrows down.
pub(super) fn long_filters(scene: &Scene) -> Fate {
    const TERMS: usize = 3000;
    let events = (0..100).map(|it| format!(r#"{{"a":{it},"b":-1}}"#));
    filter_events(scene, (0..300).map(|it| long_or(it * TERMS, TERMS)), events)
}

/// A condition that holds for no event whose `a` is at least 0 and whose `b` is negative.
fn long_or(first: usize, terms: usize) -> String {
    Vec::from_iter((1..=terms).map(|it| format!("a * b = {}", first + it))).join(" OR ")
}

/// One client subscribes with each of `conditions`, and another publishes to it.
fn filter_events(
    scene: &Scene,
    conditions: impl IntoIterator<Item = String>,
    events: impl Iterator<Item = String>,
) -> Fate {
    let (mut subscriber, mut publisher) = (scene.connect("filters")?, scene.connect("events")?);
    let filters = conditions.into_iter().map(|it| format!("$sub/where={it}/readings"));
    scene.tally("subscriptions", filters.map(|it| subscriber.subscribe_to(&it, false)));
    let events = Vec::from_iter(events);
    scene.tally("events", events.chunks(BATCH).flat_map(|it| publisher.publish("readings", it)));
    scene.tally("subscriber", [subscriber.ping()]);
    Ok(())
}

/// One SUBSCRIBE of a million filters. The client then leaves, as in every load.
pub(super) fn million_filters(scene: &Scene) -> Fate {
    let filters = million();
    scene.begin();
    scene.tally("filters", scene.connect("million")?.subscribe(&filters, false));
    Ok(())
}

/// Only the leaving of a client that has a million filters.
pub(super) fn million_leave(scene: &Scene) -> Fate {
    let mut client = scene.connect("million")?;
    scene.tally("filters", million().chunks(BATCH).flat_map(|it| client.subscribe(it, false)));
    scene.begin();
    Ok(())
}

fn million() -> Vec<String> {
    (0..1_000_000).map(|it| format!("f/{it}")).collect()
}

/// Commands that try a condition on each tuple of a full space, and find none.
pub(super) fn scan(scene: &Scene) -> Fate {
    let mut client = scene.connect("scanner")?;
    client.subscribe_to("$reply/#", false)?;
    let write = |it| format!(r#"{{"topic":"jobs","data":{{"a":{it},"b":-1}}}}"#);
    let writes = Vec::from_iter((0..100_000).map(write));
    scene.tally("writes", writes.chunks(BATCH).flat_map(|it| client.command("space.write", it)));
    scene.begin();
    let read = format!(r#"{{"topic":"jobs","where":"{}"}}"#, long_or(0, 100));
    scene.tally("reads", client.command("space.read", &vec![read; 5]));
    Ok(())
}
