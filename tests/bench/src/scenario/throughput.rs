//! The scenarios whose figure is deliveries per second of broker CPU.

use std::time::Instant;

use super::{Bench, workloads};
use crate::Result;
use crate::broker::Running;
use crate::load::{Driver, Pace, Until, Workload};
use crate::options::Options;
use crate::report::{Column, Outcome, Row, Sample, Table, Unit};
use crate::system::own_cpu_time;

const COLUMNS: &[Column] = &[
    Column { title: "Deliveries per CPU second", unit: Unit::Count },
    Column { title: "Per wall second", unit: Unit::Count },
    Column { title: "Broker busy", unit: Unit::Share },
    Column { title: "Load busy", unit: Unit::Share },
    Column { title: "Per CPU second of the main thread", unit: Unit::Count },
];

pub(super) const PIPE: Pace = Pace { batch: 4096, window: 16_384 };

/// The most memory to spend on encoded messages.
const LARGEST_SCRIPT: usize = 256 << 20;

pub(super) fn pipe(bench: &Bench) -> Table {
    let shape = "One publisher to one subscriber at QoS 0";
    run(bench, shape, &workloads::one_topic(1, false), PIPE)
}

pub(super) fn fanout(bench: &Bench) -> Table {
    let shape = "One publisher to 100 subscribers";
    run(bench, shape, &workloads::one_topic(100, false), Pace { batch: 256, window: 1024 })
}

pub(super) fn fanin(bench: &Bench) -> Table {
    let shape = "100 publishers to one wildcard subscriber";
    run(bench, shape, &workloads::one_wildcard(100), Pace { batch: 128, window: 16_384 })
}

pub(super) fn qos1(bench: &Bench) -> Table {
    let shape = "One publisher to one subscriber, acknowledged both ways";
    run(bench, shape, &workloads::one_topic(1, true), Pace { batch: 256, window: 1024 })
}

pub(super) fn topics(bench: &Bench) -> Table {
    let shape = "100,000 subscriptions on 100 connections, a tenth with `+`";
    run(bench, shape, &workloads::plant_floor(10_000, 100), Pace { batch: 1024, window: 16_384 })
}

pub(super) fn run(bench: &Bench, shape: &str, workload: &Workload, pace: Pace) -> Table {
    let options = &bench.options;
    let pace = pace.with_window(options.window.unwrap_or(pace.window));
    let pace = pace.fitted(options.payload, options.one_per_write);
    let rows = if workload.cycle_length() * options.payload > LARGEST_SCRIPT {
        let reason = "the payload is too large to encode for every topic";
        let row = |broker| Row::new(broker, Outcome::NotApplicable(reason.into()));
        bench.brokers.iter().map(row).collect()
    } else {
        let sample = |_: &_, running: &mut _| sample(running, workload, pace, options);
        bench.interleave(options.rounds, workload.needs(), sample)
    };
    let caption = format!("{shape}; {} messages in flight, {} a write.", pace.window, pace.batch);
    Table::new(caption, COLUMNS, rows)
}

pub(super) fn sample(
    broker: &Running,
    workload: &Workload,
    pace: Pace,
    options: &Options,
) -> Result<Sample> {
    let mut driver = Driver::connect(broker.endpoint, workload, options.payload, pace)?;
    // Every publisher has a turn, buffers grow and caches fill before the clocks start.
    driver.run(Until::Published((workload.publishers.len() * pace.batch) as u64))?;
    driver.run(Until::Elapsed(options.round_time / 4))?;

    let broker_before = broker.process.cpu_time_at_rest()?;
    let main_before = broker.process.main_thread_time()?;
    let (load_before, start) = (own_cpu_time()?, Instant::now());
    let deliveries = driver.run(Until::Elapsed(options.round_time))? as f64;
    let wall = start.elapsed().as_secs_f64();
    let load_cpu = (own_cpu_time()? - load_before).as_secs_f64();
    let broker_cpu = (broker.process.cpu_time_at_rest()? - broker_before).as_secs_f64();
    let main_cpu = (broker.process.main_thread_time()? - main_before).as_secs_f64();

    driver.check_silent()?;
    Ok(vec![
        deliveries / broker_cpu,
        deliveries / wall,
        broker_cpu / wall,
        load_cpu / wall,
        // A peer's first thread may only start the others.
        if main_cpu < broker_cpu / 100.0 { f64::NAN } else { deliveries / main_cpu },
    ])
}
