//! How fast `history` searches its events, and finds where a replay starts.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::series::Series;
use super::{MOST_ROUNDS, lone_publisher, needs};
use crate::Result;
use crate::broker::{Needs, Running};
use crate::load::Connection;
use crate::report::{Column, Sample, Table, Unit};
use crate::scenario::Bench;

const COLUMNS: &[Column] = &[
    Column { title: "Scanned per CPU second", unit: Unit::Count },
    Column { title: "Per wall second", unit: Unit::Count },
    Column { title: "First event, near the end", unit: Unit::Milliseconds },
    Column { title: "Peak resident", unit: Unit::Mebibytes },
];

const FLAGS: &[&str] = &["--history.topics=plant/#", "--history.max-size=2GiB"];
const EVENTS: usize = 2_000_000;
const MATCHES_ONE_IN: u64 = 1000;
const READINGS: Series = Series { topic: "plant/line-3/readings", payload: reading };
/// The time on either side of the moment near the end, in which nothing is published.
const GAP: Duration = Duration::from_secs(1);

pub(super) fn run(bench: &Bench) -> Table {
    let events = (EVENTS / bench.options.shrink) as u64;
    let needs = Needs { flags: FLAGS, ..needs(&["history", "json", "sql"]) };
    let rounds = bench.options.rounds.min(MOST_ROUNDS);
    let rows = bench.interleave(rounds, needs, |_, broker| sample(broker, events));
    let caption = format!(
        "A replay of {events} JSON events with a filter that passes one in {MATCHES_ONE_IN}, and \
         a replay of only the last."
    );
    Table::new(caption, COLUMNS, rows)
}

fn sample(broker: &Running, events: u64) -> Result<Sample> {
    // The last event matches, so its delivery shows that the scan is over.
    let last = events - events % MATCHES_ONE_IN;
    let mut publisher = lone_publisher(broker.endpoint)?;
    READINGS.publish(&mut publisher, 0..last)?;
    let near_the_end = Instant::now() + GAP;
    sleep(GAP * 2);
    READINGS.publish(&mut publisher, last..last + 1)?;

    let keys = format!("since={}ms", near_the_end.elapsed().as_millis());
    let first_event = replay(broker, "seeker", &keys, last..last + 1)?;

    let cpu_before = broker.process.cpu_time_at_rest()?;
    let matches = (0..=last).step_by(MATCHES_ONE_IN as usize);
    let scan = replay(broker, "scanner", "since=1h&where=temp > 90", matches)?;
    let cpu = broker.process.cpu_time_at_rest()? - cpu_before;
    Ok(vec![
        last as f64 / cpu.as_secs_f64(),
        last as f64 / scan.as_secs_f64(),
        first_event.as_secs_f64(),
        broker.process.peak_resident_bytes()? as f64,
    ])
}

/// The time from a subscription with `keys` until the `expected` events have come.
fn replay(
    broker: &Running,
    client: &str,
    keys: &str,
    expected: impl Iterator<Item = u64>,
) -> Result<Duration> {
    let mut subscriber = Connection::open(broker.endpoint, client, &[], true)?;
    let start = Instant::now();
    subscriber.subscribe(&format!("$sub/{keys}/plant/#"))?;
    READINGS.receive(&mut subscriber, expected)?;
    Ok(start.elapsed())
}

/// About 100 bytes, with the field that the filter tests in their middle.
fn reading(number: u64) -> String {
    let degrees = if number.is_multiple_of(MATCHES_ONE_IN) { 95 } else { 20 + number % 61 };
    let (device, tenths, humidity) = (number % 5000, number % 10, 30 + number % 47);
    format!(
        r#"{{"device":"sensor-{device:04}","seq":{number},"temp":{degrees}.{tenths},"humidity":{humidity},"unit":"celsius","status":"ok"}}"#
    )
}
