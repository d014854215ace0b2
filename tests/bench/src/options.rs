//! The command line.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use lexopt::{Arg, Parser, ValueExt};

use crate::Result;
use crate::load::STAMP_LENGTH;
use crate::scenario::{
    self, DURABILITY, DURABILITY_PARTS, FLEET, FLEET_PARTS, ISOLATION, LOADS, Load, Scenario,
    TAILORING,
};
use crate::wire::Protocol;

/// The text of `--help`.
pub const USAGE: &str = "\
Measures generated brokers beside Mosquitto, nats-server and FlashMQ, and prints Markdown.

Usage: cargo benchmark [OPTIONS]

  --scenarios A,B     fleet, pipe, fanout, fanin, qos1, topics, durable, backlog, quotes, latency,
                      idle, footprint, growth, scale, plugins, isolation, tailoring, durability
                      [default: all but the last four];
                      parts of fleet: quiet, p2p, busy, secure, stored,
                      shared, collect, broadcast, filtered, storm, keep-alive; parts of durability:
                      retained-writes, persistent-fleet, absent-sessions, new-filters, crash,
                      replay, postgres
  --loads A,B         The loads of isolation, such as sequences, flood or failover [default: all]
  --only A,B          Brokers to measure: mosquitto, nats-server, flashmq, bare, a name given to
                      --broker, or one of products/; in quotes also index, index-10x, quamina
                      and a-tree [default: all, with the products that the scenarios need]
  --broker NAME=PATH  A generated broker that is already built, in place of the default
                      products; may be repeated
  --flashmq PATH      FlashMQ's binary
  --postgres URL      A database in which postgres may make and drop brokersmith_benchmark
  --cores N           CPUs for the broker in fleet, and as many for its load [default: 1]
  --rounds N          Rounds of each scenario; latency takes five times as many [default: 7]
  --millis N          Measured time of a throughput round [default: 250]
  --mqtt 3.1.1|5      The MQTT version [default: 3.1.1]
  --payload SIZE      Bytes in a payload, such as 64, 16KiB or 1MiB [default: 64]
  --window N          Messages in flight, a power of two [default: the scenario's own]
  --one-per-write     Publish one message per write, not batches
  --tls               Connect with TLS, to the brokers that can take it
  --subscriptions N   Subscriptions in quotes; index-10x takes ten times as many [default: 100000]
  --shrink N          Divides the devices, sessions and events of fleet and durability [default: 1]
  --chart FILE        Also draw the last scenario's table, as SVG
  -h, --help          Print this
";

const DEFAULT_PAYLOAD: usize = 64;
const DEFAULT_SUBSCRIPTIONS: usize = 100_000;
const LARGEST_PAYLOAD: usize = 1 << 20;

/// What to measure, and how.
pub struct Options {
    /// The scenarios, in the order to run them.
    pub scenarios: Vec<&'static Scenario>,
    /// The loads of `isolation`, in the order to run them.
    pub loads: Vec<&'static Load>,
    /// The names of the brokers to measure; empty for the default ones.
    pub only: Vec<String>,
    /// Generated brokers that are already built, by name.
    pub ready_brokers: Vec<(String, PathBuf)>,
    /// Where to draw the last table.
    pub chart: Option<PathBuf>,
    /// FlashMQ's binary.
    pub flashmq: Option<PathBuf>,
    /// The URL of a database for `postgres`.
    pub postgres: Option<String>,
    /// The CPUs of each side in `fleet`.
    pub cores: usize,
    /// How often each broker runs each scenario.
    pub rounds: usize,
    /// The measured time of a throughput round.
    pub round_time: Duration,
    /// The version spoken to MQTT brokers.
    pub mqtt: Protocol,
    /// Bytes in a payload.
    pub payload: usize,
    /// Messages in flight, in place of each scenario's own number.
    pub window: Option<usize>,
    /// Whether each message gets a system call of its own.
    pub one_per_write: bool,
    /// Whether clients connect with TLS.
    pub tls: bool,
    /// The size of the market in `quotes`.
    pub subscriptions: usize,
    /// What the sizes in `fleet` and `durability` are divided by.
    pub shrink: usize,
}

impl Options {
    /// Reads the arguments that follow the program's name. `None` asks for help.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Option<Self>> {
        let mut options = Self {
            scenarios: FLEET_PARTS
                .iter()
                .chain(scenario::ALL)
                .filter(|it| ![ISOLATION, scenario::PLUGINS, TAILORING].contains(&it.name))
                .collect(),
            loads: LOADS.iter().collect(),
            chart: None,
            only: Vec::new(),
            ready_brokers: Vec::new(),
            flashmq: None,
            postgres: None,
            cores: 1,
            rounds: 7,
            round_time: Duration::from_millis(250),
            mqtt: Protocol::Mqtt311,
            payload: DEFAULT_PAYLOAD,
            window: None,
            one_per_write: false,
            tls: false,
            subscriptions: DEFAULT_SUBSCRIPTIONS,
            shrink: 1,
        };
        let mut parser = Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Arg::Long("scenarios") => {
                    let names = parser.value()?.string()?;
                    options.scenarios = Vec::new();
                    for name in names.split(',') {
                        options.scenarios.extend(scenarios(name)?);
                    }
                }
                Arg::Long("loads") => {
                    let names = parser.value()?.string()?;
                    options.loads = names.split(',').map(load).collect::<Result<_>>()?;
                }
                Arg::Long("only") => {
                    options.only.extend(parser.value()?.string()?.split(',').map(String::from));
                }
                Arg::Long("broker") => {
                    let value = parser.value()?.string()?;
                    let (name, path) = value.split_once('=').ok_or("--broker takes NAME=PATH")?;
                    options.ready_brokers.push((name.into(), path.into()));
                }
                Arg::Long("chart") => options.chart = Some(parser.value()?.into()),
                Arg::Long("flashmq") => options.flashmq = Some(parser.value()?.into()),
                Arg::Long("postgres") => options.postgres = Some(parser.value()?.string()?),
                Arg::Long("cores") => {
                    options.cores = within("--cores", parser.value()?.parse()?, 1..=64)?
                }
                Arg::Long("rounds") => {
                    options.rounds = within("--rounds", parser.value()?.parse()?, 1..=1000)?;
                }
                Arg::Long("millis") => {
                    let millis = within("--millis", parser.value()?.parse()?, 10..=60_000)?;
                    options.round_time = Duration::from_millis(millis as u64);
                }
                Arg::Long("mqtt") => {
                    options.mqtt = match parser.value()?.string()?.as_str() {
                        "3.1.1" => Protocol::Mqtt311,
                        "5" => Protocol::Mqtt5,
                        _ => return Err("--mqtt takes 3.1.1 or 5".into()),
                    };
                }
                Arg::Long("payload") => {
                    let size = parser.value()?.parse_with(size)?;
                    options.payload = within("--payload", size, STAMP_LENGTH..=LARGEST_PAYLOAD)?;
                }
                Arg::Long("window") => {
                    let window = within("--window", parser.value()?.parse()?, 1..=16_384)?;
                    if !window.is_power_of_two() {
                        return Err("--window takes a power of two".into());
                    }
                    options.window = Some(window);
                }
                Arg::Long("one-per-write") => options.one_per_write = true,
                Arg::Long("tls") => options.tls = true,
                Arg::Long("subscriptions") => {
                    let count = parser.value()?.parse()?;
                    options.subscriptions = within("--subscriptions", count, 1000..=400_000)?;
                }
                Arg::Long("shrink") => {
                    options.shrink = within("--shrink", parser.value()?.parse()?, 1..=1000)?;
                }
                Arg::Long("help") | Arg::Short('h') => return Ok(None),
                other => return Err(other.unexpected().into()),
            }
        }
        Ok(Some(options))
    }

    /// Whether the load is the one that the throughput targets are stated for.
    pub fn is_standard_load(&self) -> bool {
        self.payload == DEFAULT_PAYLOAD && !self.one_per_write && !self.tls
    }

    /// Whether `quotes` has the size that its targets are stated for.
    pub fn is_standard_market(&self) -> bool {
        self.subscriptions == DEFAULT_SUBSCRIPTIONS
    }
}

/// The scenario of this name, or its parts.
fn scenarios(name: &str) -> Result<&'static [Scenario]> {
    match name {
        DURABILITY => return Ok(DURABILITY_PARTS),
        FLEET => return Ok(FLEET_PARTS),
        _ => {}
    }
    let found =
        scenario::ALL.iter().chain(DURABILITY_PARTS).chain(FLEET_PARTS).find(|it| it.name == name);
    Ok(found.map(std::slice::from_ref).ok_or_else(|| format!("there is no scenario `{name}`"))?)
}

fn load(name: &str) -> Result<&'static Load> {
    LOADS.iter().find(|load| load.name == name).ok_or_else(|| {
        let names = Vec::from_iter(LOADS.iter().map(|load| load.name)).join(", ");
        format!("there is no load `{name}`, only {names}").into()
    })
}

fn size(text: &str) -> Result<usize, std::num::ParseIntError> {
    let (digits, unit) = [("KiB", 1 << 10), ("MiB", 1 << 20)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    Ok(digits.parse::<usize>()?.saturating_mul(unit))
}

fn within(flag: &str, value: usize, range: RangeInclusive<usize>) -> Result<usize> {
    if !range.contains(&value) {
        return Err(format!("{flag} takes {} to {}", range.start(), range.end()).into());
    }
    Ok(value)
}
