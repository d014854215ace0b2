//! What ten times a load costs in memory and time.

use std::collections::HashSet;

use super::{Bench, storage, workloads};
use crate::Result;
use crate::broker::{Broker, Running};
use crate::load::{Connection, Driver, Pace, Until, Workload};
use crate::report::{Column, Outcome, Row, Sample, Table, Unit};
use crate::wire::{Endpoint, Frame};

const COLUMNS: &[Column] = &[
    Column { title: "Times the CPU time", unit: Unit::Ratio },
    Column { title: "Times the peak memory", unit: Unit::Ratio },
    Column { title: "CPU time at ten times", unit: Unit::Seconds },
    Column { title: "Peak memory at ten times", unit: Unit::Mebibytes },
];

const MOST_ROUNDS: usize = 3;
const PAYLOAD: usize = 64;

struct Load {
    name: &'static str,
    usual: usize,
    needs: &'static [&'static str],
    /// Builds up so many, and verifies a message through each.
    run: fn(Endpoint, usize) -> Result<()>,
}

const LOADS: [Load; 4] = [
    // Ten times as many fit the ports of one address, and a limit of 20,000 descriptors.
    Load {
        name: "connections",
        usual: 1900,
        needs: &[],
        run: |endpoint, count| once_through(endpoint, &workloads::topic_each(count)),
    },
    Load {
        name: "subscriptions",
        usual: 100_000,
        needs: &["topic"],
        run: |endpoint, count| once_through(endpoint, &workloads::plant_floor(count / 10, 100)),
    },
    Load { name: "retained topics", usual: 100_000, needs: &["topic", "retained"], run: retained },
    Load {
        name: "queued",
        usual: 100_000,
        needs: &["qos", "sessions"],
        run: storage::pass_backlog,
    },
];

pub(super) fn run(bench: &Bench) -> Table {
    let mut rows = Vec::new();
    for broker in bench.brokers.iter().filter(|it| it.has("mqtt") && !it.has("nats")) {
        for load in LOADS.iter().filter(|load| load.needs.iter().all(|it| broker.has(it))) {
            let rounds = 0..bench.options.rounds.min(MOST_ROUNDS);
            let samples: Result<_> = rounds.map(|_| sample(bench, broker, load)).collect();
            let outcome = samples
                .map_or_else(|why| Outcome::Failed(format!("a round: {why}")), Outcome::Measured);
            let name =
                format!("{}, {} {}", broker.name, Unit::Count.show(load.usual as f64), load.name);
            rows.push(Row { broker: name, is_peer: false, outcome });
        }
    }
    Table::new("Each load, and then ten times that in a new process.".into(), COLUMNS, rows)
}

fn sample(bench: &Bench, broker: &Broker, load: &Load) -> Result<Sample> {
    let limits = ["--qos.queue-length=1000000", "--qos.queue-size=1GiB"];
    let flags = Vec::from_iter(limits.into_iter().filter(|_| broker.has("qos")).map(String::from));
    let cost = |count| {
        let (protocol, cpu) = (bench.options.mqtt, bench.cores.broker);
        Running::start_with(broker, protocol, cpu, &flags)?.measure(|running| {
            let before = running.process.cpu_time_at_rest()?;
            (load.run)(running.endpoint, count)?;
            let time = (running.process.cpu_time_at_rest()? - before).as_secs_f64();
            Ok((time, running.process.peak_resident_bytes()? as f64))
        })
    };
    let (usual, (time, memory)) = (cost(load.usual)?, cost(load.usual * 10)?);
    Ok(vec![time / usual.0, memory / usual.1, time, memory])
}

fn once_through(endpoint: Endpoint, workload: &Workload) -> Result<()> {
    let mut driver =
        Driver::connect(endpoint, workload, PAYLOAD, Pace { batch: 256, window: 4096 })?;
    driver.run(Until::Published(workload.cycle_length() as u64)).map(drop)
}

fn retained(endpoint: Endpoint, count: usize) -> Result<()> {
    let mut client = Connection::open(endpoint, "keeper", &[], false)?;
    let topic = |number: usize| format!("state/{}/{number}", number % 100);
    let mut packets = Vec::new();
    for number in 0..count {
        let start = packets.len();
        endpoint.protocol.publish(
            &topic(number),
            format!("{number:PAYLOAD$}").as_bytes(),
            false,
            &mut packets,
        );
        // The RETAIN flag.
        packets[start] |= 1;
    }
    endpoint.protocol.subscribe(&["state/#".into()], 0, false, &mut packets);
    client.send_all(&packets)?;

    let mut seen = HashSet::new();
    while seen.len() < count {
        client.wait_for(|frame| {
            if let Frame::Retained(message) = frame {
                let number = str::from_utf8(message.payload)?.trim().parse()?;
                if message.topic != topic(number).as_bytes() || !seen.insert(number) {
                    return Err("a retained message came altered, or twice".into());
                }
            }
            Ok(true)
        })?;
    }
    Ok(())
}
