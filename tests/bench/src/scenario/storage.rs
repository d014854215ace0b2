//! The scenarios in which every message goes through a store on disk.

use std::time::Instant;

use super::{Bench, idle, throughput, workloads};
use crate::Result;
use crate::broker::{Needs, Running};
use crate::load::{Connection, Ledger, Pace, Workload};
use crate::report::{Column, Sample, Table, Unit};
use crate::wire::{Endpoint, Frame, Session};

const DURABLE_COLUMNS: &[Column] = &[
    Column { title: "Deliveries per wall second", unit: Unit::Count },
    Column { title: "Per CPU second", unit: Unit::Count },
    Column { title: "Broker busy", unit: Unit::Share },
    Column { title: "Load busy", unit: Unit::Share },
];

const BACKLOG_COLUMNS: &[Column] = &[
    Column { title: "Peak resident", unit: Unit::Mebibytes },
    Column { title: "Start to CONNACK", unit: Unit::Seconds },
    Column { title: "Stored per second", unit: Unit::Count },
    Column { title: "Drained per second", unit: Unit::Count },
];

const BACKLOG: u64 = 1_000_000;
const BACKLOG_PAYLOAD: usize = 256;
const BACKLOG_BATCH: usize = 1000;
const SUBSCRIBER: &str = "absent";

fn workload() -> Workload {
    Workload { session: Session::Lasting, ..workloads::one_topic(1, true) }
}

pub(super) fn durable(bench: &Bench) -> Table {
    let shape = "One publisher to one lasting subscriber at QoS 1, through the store";
    let mut table = throughput::run(bench, shape, &workload(), Pace { batch: 256, window: 1024 });
    // Waiting for the disk takes no CPU time, so the wall clock comes first.
    table.rows.iter_mut().for_each(|row| row.swap_columns(0, 1));
    Table { columns: DURABLE_COLUMNS, ..table }
}

pub(super) fn backlog(bench: &Bench) -> Table {
    let workload = workload();
    let needs = Needs { restart: true, ..workload.needs() };
    let rounds = bench.options.rounds.min(idle::MOST_ROUNDS);
    let rows = bench.interleave(rounds, needs, |_, running| sample_backlog(running, &workload));
    let caption = "A million messages of 256 bytes wait for a subscriber, over a clean restart.";
    Table::new(caption.into(), BACKLOG_COLUMNS, rows)
}

fn sample_backlog(broker: &mut Running, workload: &Workload) -> Result<Sample> {
    let endpoint = broker.endpoint;
    let mut ledger = Ledger::new(workload, endpoint.protocol, BACKLOG_PAYLOAD, BACKLOG_BATCH);
    let filters = &workload.subscribers[0];
    Connection::open_as(Session::Lasting, endpoint, SUBSCRIBER, filters, true)?.leave()?;

    let start = Instant::now();
    fill(endpoint, &mut ledger, BACKLOG)?;
    let filling = start.elapsed().as_secs_f64();
    let peak_before = broker.process.peak_resident_bytes()?;
    broker.process.stop()?;

    let start = Instant::now();
    broker.start_again()?;
    // Not the subscriber, whose backlog would come in the same read as its CONNACK.
    Connection::open(endpoint, "first", &[], true)?;
    let starting = start.elapsed().as_secs_f64();

    let start = Instant::now();
    drain(Connection::resume(endpoint, SUBSCRIBER)?, &mut ledger, BACKLOG)?;
    let draining = start.elapsed().as_secs_f64();
    let peak = peak_before.max(broker.process.peak_resident_bytes()?);
    Ok(vec![peak as f64, starting, BACKLOG as f64 / filling, BACKLOG as f64 / draining])
}

/// Queues `count` messages for a subscriber that is away, which then returns for them.
pub(super) fn pass_backlog(endpoint: Endpoint, count: usize) -> Result<()> {
    let workload = workload();
    let mut ledger = Ledger::new(&workload, endpoint.protocol, BACKLOG_PAYLOAD, BACKLOG_BATCH);
    let filters = &workload.subscribers[0];
    Connection::open_as(Session::Lasting, endpoint, SUBSCRIBER, filters, true)?.leave()?;
    fill(endpoint, &mut ledger, count as u64)?;
    drain(Connection::resume(endpoint, SUBSCRIBER)?, &mut ledger, count as u64)
}

/// Publishes the backlog, each batch once the last has been acknowledged.
fn fill(endpoint: Endpoint, ledger: &mut Ledger, count: u64) -> Result<()> {
    let mut publisher = Connection::open(endpoint, "publisher", &[], true)?;
    for last in (1..=count / BACKLOG_BATCH as u64).map(|n| n * BACKLOG_BATCH as u64 - 1) {
        let batch = ledger.publish(0);
        publisher.send_all(ledger.bytes(&batch))?;
        publisher.wait_for(|frame| match frame {
            Frame::Acknowledgement(id) => Ok(ledger.verify_acknowledgement(0, id)? == last),
            _ => Err("the publisher got a frame out of turn".into()),
        })?;
    }
    Ok(())
}

fn drain(mut subscriber: Connection, ledger: &mut Ledger, count: u64) -> Result<()> {
    let mut verified = 0;
    while verified < count {
        subscriber.wait_for(|frame| {
            if let Frame::Message(message) = frame {
                ledger.verify(0, &message)?;
                verified += 1;
            }
            Ok(true)
        })?;
        subscriber.flush()?;
    }
    Ok(())
}
