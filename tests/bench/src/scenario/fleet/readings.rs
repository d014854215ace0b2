//! Readings at a fixed rate, and the highest rate that a broker keeps up with.

use std::time::Duration;

use super::{MOST_ROUNDS, needs};
use crate::Result;
use crate::broker::{Needs, Running};
use crate::fleet::{Fleet, Team};
use crate::report::{Column, Sample, Table, Unit};
use crate::scenario::{Bench, TOO_SLOW};
use crate::system::own_cpu_time;
use crate::wire::Session;

const COLUMNS: &[Column] = &[
    Column { title: "CPU a delivery", unit: Unit::Microseconds },
    Column { title: "Median", unit: Unit::Microseconds },
    Column { title: "99th", unit: Unit::Microseconds },
    Column { title: "Highest rate", unit: Unit::Count },
    Column { title: "CPU a delivery there", unit: Unit::Microseconds },
    Column { title: "On its first thread", unit: Unit::Share },
    Column { title: "Load busy", unit: Unit::Share },
];

/// At the highest rate, the 99th percentile is still below this many seconds.
const TAIL: f64 = 0.01;
/// The search goes up by this factor, and then halves the last step twice.
const STEP: f64 = 1.5;

#[derive(Clone, Copy)]
struct Load {
    caption: &'static str,
    /// The connections on its larger side.
    size: usize,
    /// Makes a fleet from the number of its first device, and its share of `size`.
    shape: fn(usize, usize) -> Fleet,
    rate: u32,
    seeks_highest: bool,
}

const P2P: Load = Load {
    caption: "Each device has a subscriber of its own",
    size: 5000,
    shape: Fleet::p2p,
    rate: 10_000,
    seeks_highest: true,
};

pub(super) fn quiet(bench: &Bench) -> Table {
    run(bench, needs(), Load { size: 1000, rate: 1000, seeks_highest: false, ..P2P })
}

pub(super) fn p2p(bench: &Bench) -> Table {
    run(bench, needs(), P2P)
}

pub(super) fn busy(bench: &Bench) -> Table {
    run(bench, needs(), Load { rate: 20_000, seeks_highest: false, ..P2P })
}

pub(super) fn secure(bench: &Bench) -> Table {
    let caption = "As `p2p`, with TLS, a password for each device, and an ACL";
    run(bench, Needs { is_secure: true, ..needs() }, Load { caption, ..P2P })
}

pub(super) fn stored(bench: &Bench) -> Table {
    let shape = |first, size| Fleet { session: Session::Lasting, ..Fleet::p2p(first, size) };
    let caption = "As `p2p`, to persistent sessions on disk";
    run(bench, Needs { storage: true, ..needs() }, Load { caption, shape, ..P2P })
}

pub(super) fn shared(bench: &Bench) -> Table {
    let shape = |first, size| Fleet::to_all(first, size, 5).prefixed("$share/g/");
    let caption = "A group of five shares all readings";
    let load = Load { caption, size: 10_000, shape, rate: 30_000, seeks_highest: false };
    run(bench, Needs { sharing: true, ..needs() }, load)
}

pub(super) fn collect(bench: &Bench) -> Table {
    let (caption, shape) =
        ("One subscriber gets all readings", |first, size| Fleet::to_all(first, size, 1));
    run(bench, needs(), Load { caption, size: 10_000, shape, seeks_highest: false, ..P2P })
}

pub(super) fn broadcast(bench: &Bench) -> Table {
    let (caption, shape) =
        ("All get the readings of one device", |first, size| Fleet::to_all(first, 1, size));
    run(bench, needs(), Load { caption, size: 1000, shape, rate: 50, seeks_highest: false })
}

fn run(bench: &Bench, needs: Needs, load: Load) -> Table {
    let (shrink, threads) = (bench.options.shrink, bench.cores.for_fleets.len());
    let (size, rate) = (load.size / shrink, (load.rate / shrink as u32).max(10));
    let share = size.div_ceil(threads);
    let fleets = Vec::from_iter((0..threads).map(|index| (load.shape)(index * share, share)));
    let time = bench.options.round_time * 8;
    let rows = bench.interleave(bench.options.rounds.min(MOST_ROUNDS), needs, |_, broker| {
        let mut team = Team::connect(&fleets, &bench.cores.for_fleets, broker.endpoint)?;
        // With a backlog of minutes a broker would only time out, and that tells less.
        let cpu = Trial::run(broker, &mut team, (rate / 20).max(10), time / 8)?.cpu;
        if cpu * f64::from(rate) > 4.0 * threads as f64 {
            return Err(
                format!("{TOO_SLOW}, at {} a delivery", Unit::Microseconds.show(cpu)).into()
            );
        }
        team.run(rate, time / 4)?;
        let at_rate = Trial::run(broker, &mut team, rate, time)?;
        let mut sample = vec![at_rate.cpu, at_rate.median, at_rate.tail];
        if load.seeks_highest {
            sample.extend(highest(broker, &mut team, at_rate, time / 4, threads)?);
        }
        Ok(sample)
    });
    let caption =
        format!("{}: {size} of them, and {rate} readings a second at QoS 1.", load.caption);
    Table::new(caption, if load.seeks_highest { COLUMNS } else { &COLUMNS[..3] }, rows)
}

/// A run at one rate. Times are in seconds, and those of the CPU are for each delivery.
pub(super) struct Trial {
    rate: u32,
    pub cpu: f64,
    pub median: f64,
    pub tail: f64,
    first_thread: f64,
    load_busy: f64,
}

impl Trial {
    pub fn run(broker: &Running, team: &mut Team, rate: u32, time: Duration) -> Result<Self> {
        let clocks = || -> Result<_> {
            Ok([
                broker.process.cpu_time_at_rest()?,
                broker.process.main_thread_time()?,
                own_cpu_time()?,
            ])
        };
        let (before, timings, after) = (clocks()?, team.run(rate, time)?, clocks()?);
        let [cpu, first_thread, load] = [0, 1, 2].map(|it| (after[it] - before[it]).as_secs_f64());
        let deliveries = timings.latencies.len() as f64;
        Ok(Self {
            rate,
            cpu: cpu / deliveries,
            median: timings.latency(0.5),
            tail: timings.latency(0.99),
            first_thread: first_thread / deliveries,
            load_busy: load / time.as_secs_f64(),
        })
    }
}

fn highest(
    broker: &Running,
    team: &mut Team,
    first: Trial,
    time: Duration,
    threads: usize,
) -> Result<Sample> {
    // One stall of the machine would spoil a short run, so each rate gets a second try.
    let mut attempt = |rate| -> Result<Option<Trial>> {
        let trial = Trial::run(broker, team, rate, time)?;
        let trial = if trial.tail < TAIL { trial } else { Trial::run(broker, team, rate, time)? };
        Ok((trial.tail < TAIL).then_some(trial))
    };
    let mut best = if first.tail < TAIL { Some(first) } else { attempt(first.rate / 4)? };
    let (mut step, mut failures) = (STEP, 0);
    while let Some(last) = best.as_ref().filter(|_| failures < 3) {
        let better = attempt((f64::from(last.rate) * step) as u32)?;
        if better.is_none() || failures > 0 {
            (step, failures) = (step.sqrt(), failures + 1);
        }
        best = better.or(best);
    }
    Ok(best.map_or(vec![0.0; 4], |it| {
        vec![it.rate.into(), it.cpu, it.first_thread / it.cpu, it.load_busy / threads as f64]
    }))
}
