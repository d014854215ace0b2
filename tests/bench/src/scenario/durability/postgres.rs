//! Rows a second into PostgreSQL, beside `psql`'s `\copy` of the same rows.

use std::fs;
use std::process::Command;
use std::time::Instant;

use super::series::Series;
use super::{MOST_ROUNDS, lone_publisher, needs};
use crate::Result;
use crate::broker::{Needs, Running};
use crate::report::{Column, Row, Sample, Table, Unit};
use crate::scenario::Bench;
use crate::system::{Scratch, output_of};

const COLUMNS: &[Column] = &[
    Column { title: "Rows a second", unit: Unit::Count },
    Column { title: "By `\\copy`", unit: Unit::Count },
    Column { title: "Ratio", unit: Unit::Ratio },
];

const ROWS: u64 = 500_000;
const TABLE: &str = "brokersmith_benchmark";
const READINGS: Series = Series {
    topic: "meters/press",
    payload: |number| format!(r#"{{"number":{number},"temp":{}.5,"unit":"C"}}"#, number % 100),
};

pub(super) fn run(bench: &Bench) -> Table {
    let count = ROWS / bench.options.shrink as u64;
    let caption = format!(
        "{count} events at QoS 1 become rows, timed from the first publish to the last commit."
    );
    let mut table = Table::new(caption, COLUMNS, Vec::new());
    match rows(bench, count) {
        Ok(rows) => table.rows = rows,
        Err(why) => table.notes.push(format!("Skipped: {why}.")),
    }
    table
}

fn rows(bench: &Bench, count: u64) -> Result<Vec<Row>> {
    let (url, scratch) =
        (bench.options.postgres.as_ref().ok_or("give `--postgres URL`")?, Scratch::new()?);
    fs::write(scratch.join("url"), url)?;
    let flags = [
        &format!("--postgres.db.url-file={}", scratch.join("url").display()),
        &format!("--postgres.db.table={TABLE}"),
        "--shutdown.timeout=30s",
    ];
    let (needs, rounds) =
        (Needs { flags: &flags, ..needs(&["postgres"]) }, bench.options.rounds.min(MOST_ROUNDS));
    Ok(bench.interleave(rounds, needs, |_, broker| sample(broker, url, count, &scratch)))
}

fn sample(broker: &mut Running, url: &str, count: u64, scratch: &Scratch) -> Result<Sample> {
    let psql = |sql: &str| output_of(Command::new("psql").args(["-XAtq", "-c", sql, url]));
    psql(&format!("DROP TABLE IF EXISTS {TABLE}"))?;
    let start = Instant::now();
    READINGS.publish(&mut lone_publisher(broker.endpoint)?, 0..count)?;
    // It ends when its sinks have written all.
    broker.process.stop()?;
    let ours = count as f64 / start.elapsed().as_secs_f64();
    broker.start_again()?;
    let found = psql(&format!("SELECT count(*), count(DISTINCT data->'number') FROM {TABLE}"))?;
    if found.trim() != format!("{count}|{count}") {
        return Err(format!("the rows and the different ones are {}", found.trim()).into());
    }

    let file = scratch.join("rows");
    psql(&format!("\\copy {TABLE} TO '{}'", file.display()))?;
    psql(&format!("TRUNCATE {TABLE}"))?;
    let start = Instant::now();
    psql(&format!("\\copy {TABLE} FROM '{}'", file.display()))?;
    let copied = count as f64 / start.elapsed().as_secs_f64();
    psql(&format!("DROP TABLE {TABLE}"))?;
    Ok(vec![ours, copied, ours / copied])
}
