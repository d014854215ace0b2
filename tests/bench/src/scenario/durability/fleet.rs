//! A fleet whose subscribers are persistent, so that every reading goes through the store.

use std::time::Duration;

use super::bare::BareSync;
use super::{MOST_ROUNDS, needs};
use crate::Result;
use crate::broker::Running;
use crate::fleet::{Fleet, Generator};
use crate::report::{Column, Sample, Table, Unit, quantile};
use crate::scenario::Bench;
use crate::system::own_cpu_time;
use crate::wire::Session;

const COLUMNS: &[Column] = &[
    Column { title: "CPU a delivery", unit: Unit::Microseconds },
    Column { title: "Median", unit: Unit::Microseconds },
    Column { title: "99th", unit: Unit::Microseconds },
    Column { title: "Bare median", unit: Unit::Microseconds },
    Column { title: "Bare 99th", unit: Unit::Microseconds },
    Column { title: "Median ÷ bare", unit: Unit::Ratio },
    Column { title: "99th ÷ bare", unit: Unit::Ratio },
    Column { title: "Written a delivery", unit: Unit::Bytes },
    Column { title: "Load late, 99th", unit: Unit::Microseconds },
    Column { title: "Load busy", unit: Unit::Share },
];

const DEVICES: usize = 5000;
const READINGS_PER_DEVICE_SECOND: u32 = 2;
const WARM_UP: Duration = Duration::from_secs(1);
/// Long enough to include what a store does only every few seconds.
const MEASURED: Duration = Duration::from_secs(10);

pub(super) fn run(bench: &Bench) -> Table {
    let devices = DEVICES / bench.options.shrink;
    let fleet = Fleet { session: Session::Lasting, ..Fleet::p2p(0, devices) };
    let rate = devices as u32 * READINGS_PER_DEVICE_SECOND;
    let rounds = bench.options.rounds.min(MOST_ROUNDS);
    let rows =
        bench.interleave(rounds, needs(&["sessions"]), |_, broker| sample(broker, &fleet, rate));
    let caption = format!(
        "{devices} devices send {rate} readings a second at QoS 1, each to a persistent subscriber of \
         its own. Latency counts from the scheduled moment, and stands beside a bare append and sync."
    );
    Table::new(caption, COLUMNS, rows)
}

fn sample(broker: &Running, fleet: &Fleet, rate: u32) -> Result<Sample> {
    let bare = BareSync::measure()?;
    let mut generator = Generator::connect(fleet, broker.endpoint)?;
    generator.run(rate, WARM_UP)?;

    let (cpu_before, io_before) = (broker.process.cpu_time_at_rest()?, broker.process.io()?);
    let load_before = own_cpu_time()?;
    let timings = generator.run(rate, MEASURED)?;
    let load = own_cpu_time()? - load_before;
    let cpu = broker.process.cpu_time_at_rest()? - cpu_before;
    let written = broker.process.io()?.written - io_before.written;

    let deliveries = timings.latencies.len() as f64;
    let (median, tail) = (timings.latency(0.5), timings.latency(0.99));
    Ok(vec![
        cpu.as_secs_f64() / deliveries,
        median,
        tail,
        bare.median,
        bare.tail,
        median / bare.median,
        tail / bare.tail,
        written as f64 / deliveries,
        quantile(timings.lateness, 0.99).unwrap_or(f64::NAN),
        load.div_duration_f64(MEASURED),
    ])
}
