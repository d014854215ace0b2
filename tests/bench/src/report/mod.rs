//! The report, in Markdown.

mod chart;
mod figures;
mod table;
mod targets;

pub use chart::chart;
pub use figures::{Unit, quantile};
pub use table::{Case, Column, Outcome, Row, Sample, Table};
pub use targets::targets;

use crate::broker::Lineup;
use crate::options::Options;
use crate::scenario::ISOLATION;
use crate::system::{Cores, describe_machine};

/// The top of the report: the machine, the brokers and the load.
pub fn heading(options: &Options, cores: &Cores, lineup: &Lineup) -> String {
    let brokers = lineup.brokers.iter().map(|broker| format!("{} {}", broker.name, broker.version));
    let libraries = lineup.libraries.iter().map(|(library, _)| library.name.to_owned());
    let measured: Vec<_> = brokers.chain(libraries).collect();
    let mut lines = vec![
        format!("Machine: {}", describe_machine()),
        format!("Broker on CPU {}, load on CPU {}", cores.broker, cores.load),
        format!("Measured: {}", measured.join(", ")),
    ];
    let rounds = [
        format!("Load: {}, payloads of {} bytes", options.mqtt, options.payload),
        format!(
            "Figures: medians of interleaved rounds ({} of {:?} for throughput), \
             with the lowest and highest in brackets",
            options.rounds, options.round_time
        ),
        "Ratios (÷): of a table's first figure, the median of the rounds' ratios".into(),
    ];
    if options.scenarios.iter().any(|it| it.name != ISOLATION && !it.is_of_durability()) {
        lines.extend(rounds);
    }
    lines.extend(lineup.skipped.iter().map(|peer| format!("Skipped: {peer}")));
    format!("# Benchmark\n\n{}", bullets(&lines))
}

fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {line}\n")).collect()
}

/// A table whose first line is its heading, padded so that it also reads well in a terminal.
fn grid(lines: &[Vec<String>]) -> String {
    let width = |column: usize| {
        lines.iter().filter_map(|cells| Some(cells.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    let mut text = String::new();
    for cells in [&lines[0], &rule].into_iter().chain(&lines[1..]) {
        for (column, width) in widths.iter().enumerate() {
            text += &format!("| {:width$} ", cells.get(column).map_or("", String::as_str));
        }
        text += "|\n";
    }
    text
}
