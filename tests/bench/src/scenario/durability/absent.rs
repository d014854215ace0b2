//! What a burst of events for many absent sessions does to another publisher.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::series::{Series, padded};
use super::{MOST_ROUNDS, needs};
use crate::Result;
use crate::broker::Running;
use crate::load::Connection;
use crate::report::{Column, Sample, Table, Unit};
use crate::scenario::Bench;

const COLUMNS: &[Column] = &[
    Column { title: "Bystander's worst acknowledgement", unit: Unit::Milliseconds },
    Column { title: "Burst acknowledged", unit: Unit::Seconds },
    Column { title: "CPU", unit: Unit::Seconds },
    Column { title: "Written", unit: Unit::Mebibytes },
    Column { title: "Peak resident", unit: Unit::Mebibytes },
];

const SESSIONS: usize = 2000;
const EVENTS: u64 = 1000;
/// The queue of one session in so many is verified.
const VERIFIED_ONE_IN: usize = 100;
const BURST: Series = Series { topic: "announcements", payload: padded::<100> };
const BYSTANDER: Series = Series { topic: "bystander", payload: padded::<100> };
const WITNESS: &str = "witness";
const BYSTANDER_PAUSE: Duration = Duration::from_millis(2);
/// The bystander goes on for so long, to meet the work that the broker has put off.
const AFTERMATH: Duration = Duration::from_secs(3);

pub(super) fn run(bench: &Bench) -> Table {
    let sessions = SESSIONS / bench.options.shrink;
    let rounds = bench.options.rounds.min(MOST_ROUNDS);
    let rows = bench
        .interleave(rounds, needs(&["sessions", "disk"]), |_, broker| sample(broker, sessions));
    let caption = format!(
        "{EVENTS} events go to {sessions} absent sessions, while a bystander publishes to another."
    );
    Table::new(caption, COLUMNS, rows)
}

fn sample(broker: &Running, sessions: usize) -> Result<Sample> {
    let Running { endpoint, ref process, .. } = *broker;
    let clients = Vec::from_iter((0..sessions).map(|index| format!("absent-{index}")));
    clients.iter().try_for_each(|client| BURST.leave_session(endpoint, client))?;
    BYSTANDER.leave_session(endpoint, WITNESS)?;
    let mut publisher = Connection::open(endpoint, "publisher", &[], true)?;
    let mut bystander = Connection::open(endpoint, "bystander", &[], true)?;

    let (cpu_before, io_before) = (process.cpu_time_at_rest()?, process.io()?);
    let burst = thread::spawn(move || {
        let start = Instant::now();
        BURST.publish(&mut publisher, 0..EVENTS).map_err(|error| error.to_string())?;
        let took = start.elapsed();
        sleep(AFTERMATH);
        Ok::<_, String>(took)
    });
    let (mut sent, mut worst) = (0, Duration::ZERO);
    while !burst.is_finished() {
        let start = Instant::now();
        BYSTANDER.publish(&mut bystander, sent..sent + 1)?;
        worst = worst.max(start.elapsed());
        sent += 1;
        sleep(BYSTANDER_PAUSE);
    }
    let took = burst.join().map_err(|_| "the publisher's thread panicked")??;
    let figures = vec![
        worst.as_secs_f64(),
        took.as_secs_f64(),
        (process.cpu_time_at_rest()? - cpu_before).as_secs_f64(),
        (process.io()?.written - io_before.written) as f64,
        process.peak_resident_bytes()? as f64,
    ];

    BYSTANDER.receive(&mut Connection::resume(endpoint, WITNESS)?, 0..sent)?;
    for client in clients.iter().rev().step_by(VERIFIED_ONE_IN) {
        BURST.receive(&mut Connection::resume(endpoint, client)?, 0..EVENTS)?;
    }
    Ok(figures)
}
