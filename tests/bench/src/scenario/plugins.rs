//! What a call of a plug-in costs, compiled in and loaded as a module.

use super::{Bench, throughput};
use crate::broker::{Broker, Needs, Running, build_module};
use crate::load::{Pace, Publication, Workload};
use crate::report::{Column, Outcome, Row, Table, Unit};
use crate::wire::Session;

const COLUMNS: &[Column] = &[
    Column { title: "CPU an event, with `near`", unit: Unit::Microseconds },
    Column { title: "With `moved`", unit: Unit::Microseconds },
    Column { title: "With neither", unit: Unit::Microseconds },
];

/// Every event passes each. The payload is for verifying, so a position is in the topic, and the
/// broker makes numbers of it as it would of JSON.
const CONDITIONS: [&str; 3] = [
    "near(CAST($topic[1] AS REAL), CAST($topic[2] AS REAL), 52.5, 13.4, km: 50)",
    "moved(CAST($topic[1] AS REAL), CAST($topic[2] AS REAL), km: 1)",
    "CAST($topic[1] AS REAL) > CAST($topic[2] AS REAL)",
];

pub(super) fn run(bench: &Bench) -> Table {
    let caption =
        "One publisher to one subscriber whose `where` calls a plug-in of `products/geo`.";
    let rows = match build_module("products/geo") {
        Ok(module) => {
            let flag = format!("--wasm.path={}", module.with_file_name("").display());
            let needs =
                Needs { features: &["content"], if_it_has: &[("wasm", &flag)], ..Needs::default() };
            bench.interleave(bench.options.rounds, needs, |_: &Broker, broker: &mut Running| {
                let seconds = |condition| {
                    let pace = Pace { batch: 256, window: 1024 };
                    Ok(1.0
                        / throughput::sample(broker, &workload(condition), pace, &bench.options)?
                            [0])
                };
                CONDITIONS.into_iter().map(seconds).collect()
            })
        }
        Err(why) => {
            bench.brokers.iter().map(|it| Row::new(it, Outcome::Failed(why.to_string()))).collect()
        }
    };
    Table::new(caption.to_owned(), COLUMNS, rows)
}

fn workload(condition: &str) -> Workload {
    let at = |topic: &str| Publication { topic: topic.to_owned(), receivers: vec![0] };
    Workload {
        publishers: vec![vec![at("truck/52.52/13.41"), at("truck/52.39/13.06")]],
        subscribers: vec![vec![format!("$sub/where={condition}/truck/#")]],
        qos1: false,
        session: Session::Clean,
    }
}
