//! What a product's features cost: each beside the others and the peers.

use std::time::Instant;

use super::{Bench, idle, throughput, workloads};
use crate::Result;
use crate::broker::{Broker, Needs};
use crate::load::Connection;
use crate::report::{Column, Outcome, Sample, Table, Unit};

const COLUMNS: &[Column] = &[
    Column { title: "Binary", unit: Unit::Kilobytes },
    Column { title: "Crates", unit: Unit::Count },
    Column { title: "Build, CPU time", unit: Unit::Seconds },
    Column { title: "Idle memory", unit: Unit::Mebibytes },
    Column { title: "Start-up", unit: Unit::Milliseconds },
    Column { title: "Deliveries per CPU second", unit: Unit::Count },
];

pub(super) fn run(bench: &Bench) -> Table {
    let (options, workload) = (&bench.options, workloads::one_topic(1, false));
    let pace = throughput::PIPE.fitted(options.payload, options.one_per_write);
    let mut rows = bench.interleave(options.rounds, Needs::default(), |_, running| {
        let asked = Instant::now();
        Connection::open(running.endpoint, "first", &[], false)?;
        let start_up = (running.start_time + asked.elapsed()).as_secs_f64();
        let memory = idle::settled_memory(running)?;
        Ok(vec![memory, start_up, throughput::sample(running, &workload, pace, options)?[0]])
    });
    for (row, broker) in rows.iter_mut().zip(&bench.brokers) {
        row.outcome = match (of_binary(broker), &row.outcome) {
            (_, Outcome::Failed(_)) => continue,
            (Err(error), _) => Outcome::Failed(format!("reading its binary: {error}")),
            (Ok(fixed), Outcome::NotApplicable(_)) => Outcome::Measured(vec![fixed]),
            (Ok(fixed), Outcome::Measured(samples)) => {
                Outcome::Measured(samples.iter().map(|it| [&fixed[..], it].concat()).collect())
            }
        };
    }
    rows.sort_by_key(|row| (row.is_peer, row.median(0).map(|size| size as u64)));
    let caption = "Start-up ends with the first CONNACK, and deliveries are those of `pipe`. \
                   A product that needs NATS or an application around it is not started.";
    Table::new(caption.into(), COLUMNS, rows)
}

fn of_binary(broker: &Broker) -> Result<Sample> {
    let crates = broker.linked_crates()?.map_or(f64::NAN, |all| all.len() as f64);
    Ok(vec![broker.stripped_size()? as f64, crates, broker.build_time().unwrap_or(f64::NAN)])
}
