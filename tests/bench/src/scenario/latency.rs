//! The time from a publisher's write to a subscriber's read, with one message in flight.

use std::time::{Duration, Instant};

use super::{Bench, workloads};
use crate::Result;
use crate::load::{Connection, Ledger, Workload};
use crate::report::{Column, Sample, Table, Unit, quantile};
use crate::wire::{Endpoint, Frame};

const COLUMNS: &[Column] = &[
    Column { title: "Median", unit: Unit::Microseconds },
    Column { title: "99th percentile", unit: Unit::Microseconds },
];

/// Wake-up times drift more than brokers differ, so rounds are many and short.
const ROUNDS_FACTOR: usize = 5;
const WARM_UP_MESSAGES: usize = 200;
const TIMED_MESSAGES: usize = 1000;
const LONGEST_ROUND: Duration = Duration::from_secs(30);

pub(super) fn run(bench: &Bench) -> Table {
    let workload = workloads::one_topic(1, false);
    let rounds = bench.options.rounds * ROUNDS_FACTOR;
    let rows = bench.interleave(rounds, workload.needs(), |_, running| {
        sample(running.endpoint, &workload, bench.options.payload)
    });
    let caption = format!("One message in flight; {rounds} rounds of {TIMED_MESSAGES}.");
    Table::new(caption, COLUMNS, rows)
}

/// Blocking sockets keep the load's own share to one write and one read.
fn sample(endpoint: Endpoint, workload: &Workload, payload: usize) -> Result<Sample> {
    let mut publisher = Connection::open(endpoint, "publisher", &[], false)?;
    let mut subscriber = Connection::open(endpoint, "subscriber", &workload.subscribers[0], false)?;
    let mut ledger = Ledger::new(workload, endpoint.protocol, payload, 1);
    let deadline = Instant::now() + LONGEST_ROUND;
    let mut times = Vec::with_capacity(WARM_UP_MESSAGES + TIMED_MESSAGES);
    for _ in 0..WARM_UP_MESSAGES + TIMED_MESSAGES {
        let batch = ledger.publish(0);
        let start = Instant::now();
        if start > deadline || publisher.send(ledger.bytes(&batch))? < batch.unsent.len() {
            return Err("the broker is too slow to finish a round".into());
        }
        subscriber.wait_for(|frame| match frame {
            Frame::Message(message) => ledger.verify(0, &message).map(|_| true),
            _ => Ok(false),
        })?;
        times.push(start.elapsed().as_secs_f64());
    }
    let timed = || times[WARM_UP_MESSAGES..].iter().copied();
    Ok([0.5, 0.99].into_iter().filter_map(|fraction| quantile(timed(), fraction)).collect())
}
