//! What an idle connection costs while it pings, among few and among many.

use std::collections::VecDeque;
use std::thread::sleep;
use std::time::Instant;

use super::needs;
use crate::Result;
use crate::broker::{Needs, Running};
use crate::load::Connection;
use crate::report::{Column, Sample, Table, Unit, quantile};
use crate::scenario::Bench;
use crate::wire::{SHORT_KEEP_ALIVE, Session};

const COLUMNS: &[Column] = &[
    Column { title: "Memory each", unit: Unit::Kilobytes },
    Column { title: "CPU a ping", unit: Unit::Microseconds },
    Column { title: "99th", unit: Unit::Microseconds },
    Column { title: "Longest", unit: Unit::Microseconds },
    Column { title: "Among many: memory each", unit: Unit::Kilobytes },
    Column { title: "CPU a ping", unit: Unit::Microseconds },
    Column { title: "99th", unit: Unit::Microseconds },
    Column { title: "Longest", unit: Unit::Microseconds },
];

const COUNTS: [usize; 2] = [2000, 19_000];

pub(super) fn run(bench: &Bench) -> Table {
    let counts = COUNTS.map(|count| count / bench.options.shrink);
    let rows =
        bench.interleave(1, Needs { is_fleet: false, ..needs() }, |_, it| sample(it, counts));
    let caption =
        format!("{counts:?} subscribed connections each ping every {SHORT_KEEP_ALIVE:?}.");
    Table::new(caption, COLUMNS, rows)
}

/// Connections, in the order of their next pings.
struct Pinging(VecDeque<(Instant, Connection)>);

impl Pinging {
    /// Has the first one ping at `time`, and gives the seconds that its answer took.
    fn ping(&mut self, time: Instant) -> Result<f64> {
        let (_, mut connection) = self.0.pop_front().ok_or("nobody is connected")?;
        sleep(time.saturating_duration_since(Instant::now()));
        let start = Instant::now();
        connection.ping()?;
        self.0.push_back((start + SHORT_KEEP_ALIVE, connection));
        Ok(start.elapsed().as_secs_f64())
    }
}

fn sample(broker: &Running, counts: [usize; 2]) -> Result<Sample> {
    let (empty, mut all, mut sample) =
        (broker.process.resident_bytes()?, Pinging(VecDeque::new()), Vec::new());
    for count in counts {
        for index in all.0.len()..count {
            while let Some(&(due, _)) = all.0.front().filter(|(due, _)| *due <= Instant::now()) {
                all.ping(due)?;
            }
            let (client, topics) = (format!("device-{index}"), [format!("commands/{index}")]);
            let connection =
                Connection::open_as(Session::Pinging, broker.endpoint, &client, &topics, true)?;
            all.0.push_back((Instant::now() + SHORT_KEEP_ALIVE, connection));
        }
        // Two periods are longer than a broker's timer for each connection, so all of those run out.
        let (before, start, gap) =
            (broker.process.cpu_time_at_rest()?, Instant::now(), SHORT_KEEP_ALIVE / count as u32);
        let mut ping = |number| {
            let due = all.0.front().map_or(start, |it| it.0);
            all.ping(due.min(start + gap * number))
        };
        let waits = (0..2 * count as u32).map(&mut ping).collect::<Result<Vec<_>>>()?;
        let cpu = (broker.process.cpu_time_at_rest()? - before).as_secs_f64() / waits.len() as f64;
        sample.extend([(broker.process.resident_bytes()? - empty) as f64 / count as f64, cpu]);
        sample.extend([0.99, 1.0].into_iter().filter_map(|it| quantile(waits.iter().copied(), it)));
    }
    Ok(sample)
}
