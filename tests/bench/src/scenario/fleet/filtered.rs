//! What a content filter on every subscriber adds.

use super::readings::Trial;
use super::{MOST_ROUNDS, needs};
use crate::broker::Needs;
use crate::fleet::{Fleet, Team};
use crate::report::{Column, Table, Unit, quantile};
use crate::scenario::Bench;

const COLUMNS: &[Column] = &[
    Column { title: "CPU a delivery", unit: Unit::Microseconds },
    Column { title: "Median", unit: Unit::Microseconds },
    Column { title: "99th", unit: Unit::Microseconds },
    Column { title: "CPU ÷ without a filter", unit: Unit::Ratio },
];

const PAIRS: usize = 4000;
const RATE: u32 = 10_000;
/// The difference is smaller than the machine's drift, so two fleets on one broker take many short turns.
const TURNS: usize = 10;

pub(super) fn run(bench: &Bench) -> Table {
    let (pairs, rate) = (PAIRS / bench.options.shrink, RATE / bench.options.shrink as u32);
    let fleets =
        [[Fleet::p2p(0, pairs).prefixed("$sub/where=temp > 20/")], [Fleet::p2p(pairs, pairs)]];
    let (needs, time) =
        (Needs { features: &["sql", "json"], ..needs() }, bench.options.round_time * 2);
    let rows = bench.interleave(bench.options.rounds.min(MOST_ROUNDS), needs, |_, broker| {
        let connect = |fleets| Team::connect(fleets, &bench.cores.for_fleets, broker.endpoint);
        let (mut filtered, mut plain, mut turns) =
            (connect(&fleets[0])?, connect(&fleets[1])?, Vec::new());
        for _ in 0..=TURNS {
            let with = Trial::run(broker, &mut filtered, rate, time)?;
            let without = Trial::run(broker, &mut plain, rate, time)?;
            turns.push([with.cpu, with.median, with.tail, with.cpu / without.cpu]);
        }
        Ok((0..COLUMNS.len())
            .filter_map(|at| quantile(turns[1..].iter().map(|it| it[at]), 0.5))
            .collect())
    });
    let caption = format!(
        "As `p2p` with {pairs} devices, whose subscribers each have a filter on a JSON field."
    );
    Table::new(caption, COLUMNS, rows)
}
