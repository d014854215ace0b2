//! Whether memory, and the time to start after a crash, grow with the backlog.

use std::time::Instant;

use super::needs;
use super::series::{Series, padded};
use crate::Result;
use crate::broker::Running;
use crate::load::Connection;
use crate::report::{Column, Table, Unit};
use crate::scenario::Bench;

const COLUMNS: &[Column] = &[
    Column { title: "Start, long backlog", unit: Unit::Milliseconds },
    Column { title: "Start, short", unit: Unit::Milliseconds },
    Column { title: "Growth of the start", unit: Unit::Milliseconds },
    Column { title: "Peak resident, long", unit: Unit::Mebibytes },
    Column { title: "Peak resident, short", unit: Unit::Mebibytes },
    Column { title: "Stored per second", unit: Unit::Count },
    Column { title: "Drained per second", unit: Unit::Count },
];

const BACKLOGS: [usize; 2] = [10_000_000, 100_000];
const EVENTS: Series = Series { topic: "readings", payload: padded::<16> };
const SUBSCRIBER: &str = "absent";

/// Times are in seconds, and rates in events a second.
struct Figures {
    start: f64,
    peak_resident: f64,
    stored: f64,
    drained: f64,
}

pub(super) fn run(bench: &Bench) -> Table {
    let [long, short] = BACKLOGS.map(|events| (events / bench.options.shrink) as u64);
    let rows = bench.interleave(1, needs(&["sessions", "disk"]), |broker, running| {
        let short = Running::start(broker, running.endpoint.protocol, bench.cores.broker)?
            .measure(|other| crash_with(short, other))?;
        let long = crash_with(long, running)?;
        Ok(vec![
            long.start,
            short.start,
            long.start - short.start,
            long.peak_resident,
            short.peak_resident,
            long.stored,
            long.drained,
        ])
    });
    let caption = format!(
        "{long} events of 16 bytes, or {short}, wait for an absent session when the broker is \
         killed. A start lasts until the first CONNACK."
    );
    Table::new(caption, COLUMNS, rows)
}

fn crash_with(backlog: u64, broker: &mut Running) -> Result<Figures> {
    let endpoint = broker.endpoint;
    EVENTS.leave_session(endpoint, SUBSCRIBER)?;
    let began = Instant::now();
    EVENTS.publish(&mut Connection::open(endpoint, "publisher", &[], true)?, 0..backlog)?;
    let stored = backlog as f64 / began.elapsed().as_secs_f64();
    let peak_before = broker.process.peak_resident_bytes()?;
    broker.process.kill();

    let began = Instant::now();
    broker.start_again()?;
    Connection::open(endpoint, "first", &[], true)?;
    let start = began.elapsed().as_secs_f64();

    let began = Instant::now();
    let mut subscriber = Connection::resume(endpoint, SUBSCRIBER)?;
    EVENTS.receive(&mut subscriber, 0..backlog)?;
    let drained = backlog as f64 / began.elapsed().as_secs_f64();
    let peak_resident = peak_before.max(broker.process.peak_resident_bytes()?) as f64;
    Ok(Figures { start, peak_resident, stored, drained })
}
