//! The project's targets for speed and size, each marked as met or missed.

use super::{Outcome, Table, Unit, grid};
use crate::options::Options;
use crate::scenario::Bench;

/// A bound on one figure of one product.
struct Target {
    product: &'static str,
    scenario: &'static str,
    column: usize,
    bound: Bound,
}

#[derive(Clone, Copy)]
enum Bound {
    AtMost(f64),
    AtLeast(f64),
    AtMostTimes(f64, &'static str),
    AtLeastTimes(f64, &'static str),
    NoSlowerThanAnyPeer,
    AtMostTimesLowestPeer(f64),
}

/// The targets of the products and scenarios that were run; nothing if there are none.
pub fn targets(bench: &Bench, tables: &[(&str, Table)]) -> String {
    let mut lines =
        vec![["Product", "Scenario", "Target", "Measured", "Verdict"].map(String::from).to_vec()];
    for target in all(&bench.options) {
        let table = tables.iter().find(|(scenario, _)| *scenario == target.scenario);
        lines.extend(table.and_then(|(_, table)| target.judge(table)));
    }
    if lines.len() == 1 { String::new() } else { format!("\n## Targets\n\n{}", grid(&lines)) }
}

fn all(options: &Options) -> Vec<Target> {
    let target = |product, scenario, column, bound| Target { product, scenario, column, bound };
    let throughput =
        [("pipe", 3.0), ("fanout", 3.0), ("fanin", 3.0), ("qos1", 2.0), ("topics", 2.0)];
    let throughput =
        throughput.into_iter().filter(|_| !options.one_per_write).map(|(scenario, times)| {
            let bound = if !options.is_standard_load() {
                Bound::NoSlowerThanAnyPeer
            } else {
                Bound::AtLeastTimes(times, "flashmq")
            };
            target("mqtt", scenario, 0, bound)
        });
    let others = [
        target("mqtt", "latency", 0, Bound::AtMostTimesLowestPeer(1.15)),
        target("mqtt", "idle", 0, Bound::AtMost(1000.0)),
        target("mqtt", "footprint", 0, Bound::AtMost(950_000.0)),
        target("minimal", "footprint", 0, Bound::AtMost(550_000.0)),
        target("minimal", "footprint", 1, Bound::AtMost(2.7 * 1024.0 * 1024.0)),
        target("minimal", "footprint", 2, Bound::AtMost(0.0)),
        target("minimal", "footprint", 4, Bound::AtMost(0.0)),
        target("content-router", "pipe", 0, Bound::AtLeastTimes(0.9, "mqtt")),
        target("scoped", "pipe", 0, Bound::AtLeastTimes(0.8, "mqtt")),
        target("durable", "durable", 0, Bound::AtLeastTimes(1.0, "nats-server")),
        target("durable", "backlog", 0, Bound::AtMost(64.0 * 1024.0 * 1024.0)),
        target("durable", "backlog", 1, Bound::AtMost(2.0)),
    ];
    let quotes = [
        target("index", "quotes", 0, Bound::AtLeastTimes(10.0, "quamina")),
        target("index", "quotes", 0, Bound::AtLeastTimes(10.0, "a-tree")),
        target("index-10x", "quotes", 0, Bound::AtLeastTimes(0.85, "index")),
        target("index", "quotes", 5, Bound::AtMost(300.0)),
        target("index-10x", "quotes", 5, Bound::AtMost(300.0)),
    ];
    let quotes = quotes.into_iter().filter(|_| options.is_standard_market());
    let minimal = target("minimal", "pipe", 0, Bound::AtLeastTimes(4.0, "flashmq"));
    let minimal = options.is_standard_load().then_some(minimal);
    let replay = [
        target("gateway", "replay", 0, Bound::AtLeast(1e6)),
        // A hundredth of the time that a scan may take.
        target("gateway", "replay", 2, Bound::AtMost(0.02)),
        target("factory", "postgres", 2, Bound::AtLeast(0.5)),
    ];
    let disk =
        DURABILITY.map(|(scenario, column, bound)| target("durable", scenario, column, bound));
    let durability = disk.into_iter().chain(replay).filter(|_| options.shrink == 1);
    let fleet =
        FLEET.map(|(product, scenario, column, bound)| target(product, scenario, column, bound));
    let fleet = fleet.into_iter().filter(|_| options.shrink == 1 && options.cores == 1);
    fleet.chain(throughput).chain(minimal).chain(others).chain(quotes).chain(durability).collect()
}

/// The targets of `fleet`, as product, scenario, column and bound.
const FLEET: [(&str, &str, usize, Bound); 11] = [
    ("mqtt", "quiet", 0, Bound::AtMostTimes(1.15, "bare")),
    ("mqtt", "p2p", 0, Bound::AtMostTimes(1.15, "bare")),
    ("mqtt", "busy", 0, Bound::AtMostTimes(1.15, "bare")),
    ("mqtt", "quiet", 1, Bound::AtMostTimesLowestPeer(1.15)),
    ("mqtt", "p2p", 1, Bound::AtMostTimesLowestPeer(1.15)),
    ("mqtt", "busy", 1, Bound::AtMostTimesLowestPeer(1.15)),
    // The best peer takes 1.3 times as much.
    ("one-thread", "secure", 0, Bound::AtMostTimesLowestPeer(0.77)),
    ("workers", "p2p", 0, Bound::AtMostTimes(1.15, "one-thread")),
    ("workers", "p2p", 4, Bound::AtMostTimes(1.25, "one-thread")),
    ("workers", "p2p", 5, Bound::AtMost(1.0 / 12.0)),
    ("gateway", "filtered", 3, Bound::AtMost(1.05)),
];

/// The targets of `durability`, as scenario, column and bound.
const DURABILITY: [(&str, usize, Bound); 10] = [
    ("retained-writes", 0, Bound::AtMost(1000.0)),
    ("retained-writes", 1, Bound::AtMost(9000.0)),
    ("persistent-fleet", 0, Bound::AtMostTimes(1.4, "mqtt")),
    ("persistent-fleet", 5, Bound::AtMost(5.0)),
    ("persistent-fleet", 6, Bound::AtMost(15.0)),
    ("absent-sessions", 0, Bound::AtMost(0.1)),
    // A few pages of an index, and so none of the large message.
    ("new-filters", 0, Bound::AtMost(50_000.0)),
    ("new-filters", 1, Bound::AtMost(50_000.0)),
    ("crash", 2, Bound::AtMost(0.1)),
    ("crash", 3, Bound::AtMost(64.0 * 1024.0 * 1024.0)),
];

impl Target {
    /// Its line in the report, if its product took part.
    fn judge(&self, table: &Table) -> Option<Vec<String>> {
        let row = table.row(self.product)?;
        let column = &table.columns[self.column];
        let peers = table.rows.iter().filter(|row| row.is_peer);
        let ratios = peers.filter_map(|peer| row.ratio_to(peer, self.column));
        let (wording, unit, figure, allowed) = match self.bound {
            Bound::AtMost(most) => {
                let wording = format!("at most {}", column.unit.show(most));
                (wording, column.unit, row.median(self.column), f64::MIN..=most)
            }
            Bound::AtLeast(least) => {
                let wording = format!("at least {}", column.unit.show(least));
                (wording, column.unit, row.median(self.column), least..=f64::MAX)
            }
            Bound::AtMostTimes(times, other) => {
                let ratio = table.row(other).and_then(|other| row.ratio_to(other, self.column));
                (format!("at most {times}x {other}"), Unit::Ratio, ratio, 0.0..=times)
            }
            Bound::AtLeastTimes(times, peer) => {
                let ratio = table.row(peer).and_then(|peer| row.ratio_to(peer, self.column));
                (format!("at least {times}x {peer}"), Unit::Ratio, ratio, times..=f64::MAX)
            }
            Bound::NoSlowerThanAnyPeer => {
                let worst = ratios.reduce(f64::min);
                ("at least 1x the best peer".into(), Unit::Ratio, worst, 1.0..=f64::MAX)
            }
            Bound::AtMostTimesLowestPeer(times) => {
                let worst = ratios.reduce(f64::max);
                (format!("at most {times}x the best peer"), Unit::Ratio, worst, 0.0..=times)
            }
        };
        let verdict = match (figure, &row.outcome) {
            (Some(figure), _) if allowed.contains(&figure) => "met",
            (Some(_), _) => "**missed**",
            (None, Outcome::Failed(_)) => "**missed**: the run failed",
            (None, _) => "not measured",
        };
        Some(vec![
            self.product.into(),
            self.scenario.into(),
            format!("{}: {wording}", column.title),
            figure.map(|figure| unit.show(figure)).unwrap_or_default(),
            verdict.into(),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Column, Row};

    fn verdict(bound: Bound, ours: Outcome) -> String {
        let row =
            |name: &str, outcome| Row { broker: name.into(), is_peer: name != "mqtt", outcome };
        let rows = vec![row("mqtt", ours), row("slow", measured(1.0)), row("fast", measured(4.0))];
        let table = Table::new(String::new(), &[Column { title: "", unit: Unit::Count }], rows);
        let target = Target { product: "mqtt", scenario: "", column: 0, bound };
        target.judge(&table).unwrap().pop().unwrap()
    }

    fn measured(figure: f64) -> Outcome {
        Outcome::Measured(vec![vec![figure]])
    }

    #[test]
    fn a_target_is_met_only_by_a_figure_within_its_bound() {
        for (bound, met, missed) in [
            (Bound::AtMost(3.0), 3.0, 3.1),
            (Bound::AtLeast(3.0), 3.0, 2.9),
            (Bound::AtMostTimes(1.5, "fast"), 6.0, 6.1),
            (Bound::AtLeastTimes(2.0, "fast"), 8.0, 7.9),
            (Bound::NoSlowerThanAnyPeer, 4.0, 3.9),
            (Bound::AtMostTimesLowestPeer(1.5), 1.5, 1.6),
        ] {
            assert_eq!(verdict(bound, measured(met)), "met");
            assert_eq!(verdict(bound, measured(missed)), "**missed**");
            assert!(verdict(bound, Outcome::Failed(String::new())).contains("missed"));
        }
        assert_eq!(verdict(Bound::AtLeastTimes(2.0, "absent"), measured(9.0)), "not measured");
    }
}
