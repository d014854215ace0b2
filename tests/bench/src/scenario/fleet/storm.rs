//! A whole site connects at once, with TLS and passwords.

use std::thread;
use std::time::Instant;

use super::{MOST_ROUNDS, needs};
use crate::Result;
use crate::broker::{Needs, Running};
use crate::load::Connection;
use crate::report::{Column, Sample, Table, Unit};
use crate::scenario::Bench;

const COLUMNS: &[Column] = &[
    Column { title: "CPU a connection", unit: Unit::Microseconds },
    Column { title: "On its first thread", unit: Unit::Share },
    Column { title: "Until all are in", unit: Unit::Seconds },
];

const DEVICES: usize = 10_000;
const AT_ONCE: usize = 250;

pub(super) fn run(bench: &Bench) -> Table {
    let (devices, needs) = (DEVICES / bench.options.shrink, Needs { is_secure: true, ..needs() });
    let rows =
        bench.interleave(bench.options.rounds.min(MOST_ROUNDS), needs, |_, it| sample(it, devices));
    let caption = format!("{devices} devices connect with TLS and log in, {AT_ONCE} at a time.");
    Table::new(caption, COLUMNS, rows)
}

fn sample(broker: &Running, devices: usize) -> Result<Sample> {
    let clocks = || -> Result<_> {
        Ok([broker.process.cpu_time_at_rest()?, broker.process.main_thread_time()?])
    };
    let (before, endpoint, start) = (clocks()?, broker.endpoint, Instant::now());
    let connect = |first| -> Result<Vec<_>, String> {
        let open = |it| Connection::open(endpoint, &format!("device-{it}"), &[], true);
        (first..devices)
            .step_by(AT_ONCE)
            .map(|it| open(it).map_err(|error| error.to_string()))
            .collect()
    };
    let _connected = thread::scope(|scope| {
        let threads = Vec::from_iter((0..AT_ONCE).map(|first| scope.spawn(move || connect(first))));
        let outcomes =
            threads.into_iter().map(|it| it.join().unwrap_or(Err("a thread has failed".into())));
        outcomes.collect::<Result<Vec<_>, _>>()
    })?;
    let (took, after) = (start.elapsed(), clocks()?);
    let [cpu, first_thread] = [0, 1].map(|it| (after[it] - before[it]).as_secs_f64());
    Ok(vec![cpu / devices as f64, first_thread / cpu, took.as_secs_f64()])
}
