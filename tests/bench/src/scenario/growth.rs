//! What each broker costs as there are more of them, each with the same clients of its own.

use std::fs;
use std::time::Duration;

use super::Bench;
use crate::Result;
use crate::broker::{Broker, Running, free_address, nats_server};
use crate::load::{Driver, Pace, Publication, Until, Workload};
use crate::report::{Column, Outcome, Row, Sample, Table, Unit};
use crate::system::Scratch;
use crate::wire::{Protocol, Session};

const SIZES: [usize; 3] = [2, 8, 32];
const SUBSCRIPTIONS: usize = 1000;
/// By each broker's publisher.
const EVENTS: usize = 16_384;
const BATCH: usize = 256;
const MOST_ROUNDS: usize = 3;

const COLUMNS: &[Column] = &[
    Column { title: "CPU µs an event, of 2", unit: Unit::Decimal },
    Column { title: "Of 8", unit: Unit::Decimal },
    Column { title: "Of 32", unit: Unit::Decimal },
    Column { title: "Resident, of 2", unit: Unit::Kilobytes },
    Column { title: "Of 8", unit: Unit::Kilobytes },
    Column { title: "Of 32", unit: Unit::Kilobytes },
];

pub(super) fn run(bench: &Bench) -> Table {
    let row = |broker: &Broker| {
        if !["nats", "federation", "peers"].iter().any(|feature| broker.has(feature)) {
            return Row::new(broker, Outcome::NotApplicable("is not linked to its like".into()));
        }
        let samples = (0..bench.options.rounds.min(MOST_ROUNDS)).map(|_| sample(bench, broker));
        let samples = samples.collect::<Result<_>>();
        Row::new(
            broker,
            samples.map_or_else(|it| Outcome::Failed(it.to_string()), Outcome::Measured),
        )
    };
    let caption = format!(
        "The busiest of N brokers. Each has {SUBSCRIPTIONS} subscriptions, and a publisher whose \
         events at QoS 0 are for the next broker's subscriber. CPU time is for each event of its own."
    );
    Table::new(caption, COLUMNS, bench.brokers.iter().map(row).collect())
}

fn sample(bench: &Bench, broker: &Broker) -> Result<Sample> {
    let costs = SIZES.into_iter().map(|size| measure(bench, broker, size));
    let (cpu, memory): (Vec<_>, Vec<_>) = costs.collect::<Result<_>>()?;
    Ok([cpu, memory].concat())
}

fn measure(bench: &Bench, broker: &Broker, size: usize) -> Result<(f64, f64)> {
    let scratch = Scratch::new()?;
    let store = ["-js".to_owned(), format!("-sd={}", scratch.join("streams").display())];
    let server = || Running::start_with(&nats_server()?, Protocol::Nats, bench.cores.load, &store);
    let nats = broker.has("nats").then(server).transpose()?;
    let brokers = match &nats {
        Some(nats) => in_front_of(nats, bench, broker, size)?,
        None => linked(&scratch, bench, broker, size)?,
    };
    let endpoints = Vec::from_iter(brokers.iter().map(|it| it.endpoint));
    let pace = Pace { batch: BATCH, window: BATCH * size * 2 };
    let mut driver = Driver::spread(&endpoints, &ring(size), bench.options.payload, pace)?;
    let times =
        || brokers.iter().map(|it| it.process.cpu_time_at_rest()).collect::<Result<Vec<_>>>();
    let before = times()?;
    driver.run(Until::Published((EVENTS * size) as u64))?;
    let busiest = times()?.into_iter().zip(before).map(|(after, before)| after - before).max();
    let memory =
        brokers.iter().map(|it| it.process.resident_bytes()).collect::<Result<Vec<_>>>()?;
    let cpu = busiest.unwrap_or(Duration::ZERO).as_secs_f64() * 1e6 / EVENTS as f64;
    Ok((cpu, memory.into_iter().max().unwrap_or_default() as f64))
}

fn start(bench: &Bench, broker: &Broker, flags: &[String]) -> Result<Running> {
    Running::start_with(broker, bench.options.mqtt, bench.cores.broker, flags)
}

fn in_front_of(
    nats: &Running,
    bench: &Bench,
    broker: &Broker,
    size: usize,
) -> Result<Vec<Running>> {
    let flags = [format!("--nats.url={}", nats.endpoint.address)];
    (0..size).map(|_| start(bench, broker, &flags)).collect()
}

/// Peers, or a tree in which a broker has up to four children.
fn linked(scratch: &Scratch, bench: &Bench, broker: &Broker, size: usize) -> Result<Vec<Running>> {
    let (is_mesh, secret) = (broker.has("peers"), scratch.join("secret"));
    let (feature, dials) = if is_mesh { ("peers", "list") } else { ("federation", "parent") };
    let parent = |number: usize| number.checked_sub(1).map(|it| it / 4);
    fs::write(&secret, "only loopback can reach these brokers")?;
    let (mut doors, mut brokers) = (Vec::new(), Vec::new());
    for number in 0..size {
        doors.push(free_address()?);
        let mut flags = vec![
            "--log.level=info".to_owned(),
            format!("--{feature}.secret-file={}", secret.display()),
            format!("--{feature}.listen={}", doors[number]),
        ];
        flags.extend(parent(number).map(|it| format!("--{feature}.{dials}={}", doors[it])));
        brokers.push(start(bench, broker, &flags)?);
    }
    for (number, broker) in brokers.iter().enumerate() {
        let neighbours =
            (0..size).filter(|it| parent(*it) == Some(number) || parent(number) == Some(*it));
        broker.await_log("linked to", if is_mesh { size - 1 } else { neighbours.count() })?;
    }
    Ok(brokers)
}

fn ring(size: usize) -> Workload {
    let topic = |site: usize, device: usize| format!("site-{site:02}/device-{device:04}");
    let cycle = |site: usize| {
        let next = (site + 1) % size;
        Vec::from_iter(
            (0..BATCH).map(|it| Publication { topic: topic(next, it), receivers: vec![next] }),
        )
    };
    Workload {
        publishers: (0..size).map(cycle).collect(),
        subscribers: (0..size)
            .map(|site| (0..SUBSCRIPTIONS).map(|it| topic(site, it)).collect())
            .collect(),
        qos1: false,
        session: Session::Clean,
    }
}
