//! What one client's worst does to the others, and to the broker's memory.

mod admission;
mod bystander;
mod client;
mod failover;
mod fate;
mod memory;
mod requests;
mod subscribers;
mod watch;

use std::time::Duration;

use self::fate::Fate;
use self::watch::{AFTERMATH, Findings, Scene, Watch};
use super::Bench;
use crate::Result;
use crate::broker::{Broker, Kind, Limits, Running};
use crate::report::{Case, Column, Outcome, Row, Table, Unit};

const COLUMNS: &[Column] = &[
    Column { title: "Ping", unit: Unit::Milliseconds },
    Column { title: "Event", unit: Unit::Milliseconds },
    Column { title: "Connect", unit: Unit::Milliseconds },
    Column { title: "Peak", unit: Unit::Mebibytes },
    Column { title: "After", unit: Unit::Mebibytes },
    Column { title: "Took", unit: Unit::Seconds },
];

/// What every load asks of a product, and all that is asked of a peer.
const BASICS: [&str; 3] = ["mqtt", "topic", "qos"];

/// Something that clients may do, and that must not hurt the others.
pub struct Load {
    /// What `--loads` and the report call it.
    pub name: &'static str,
    /// Features beyond the basics.
    needs: &'static [&'static str],
    target: Target,
    run: Run,
}

/// The bounds that our brokers must keep under a load.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Time,
    /// The broker runs with a memory limit.
    Memory,
    Failover,
}

enum Run {
    /// Clients of a broker that is started as usual.
    Clients(fn(&Scene) -> Fate),
    /// A load that starts its own.
    Whole(fn(&Trial) -> Result<Findings>),
}

/// Every load, in the default order.
pub const LOADS: &[Load] = {
    use Run::{Clients, Whole};
    use Target::{Failover, Memory, Time};
    const OPERATORS: &[&str] = &["json", "sql", "sequence"];
    const fn load(name: &'static str, needs: &'static [&str], target: Target, run: Run) -> Load {
        Load { name, needs, target, run }
    }
    &[
        load("quiet", &[], Time, Clients(requests::quiet)),
        load("sequences", OPERATORS, Time, Clients(requests::sequences)),
        load("correlation", OPERATORS, Time, Clients(requests::correlation)),
        load("long-filters", &["json", "sql"], Time, Clients(requests::long_filters)),
        load("million-filters", &[], Time, Clients(requests::million_filters)),
        load("million-leave", &[], Time, Clients(requests::million_leave)),
        load("scan", &["json", "sql", "space"], Time, Clients(requests::scan)),
        load("slow-subscriber", &[], Time, Whole(subscribers::slow)),
        load("sleeping-subscriber", &[], Time, Whole(subscribers::sleeping)),
        load("logins", &["auth"], Time, Whole(admission::logins)),
        load("silent-sockets", &[], Time, Whole(admission::silent_sockets)),
        load("deep-filters-5", &[], Memory, Clients(memory::deep_filters::<5>)),
        load("deep-filters-16", &[], Memory, Clients(memory::deep_filters::<16>)),
        load("deep-restart", &["sessions", "disk"], Memory, Whole(memory::deep_restart)),
        load("stuck-subscribers", &[], Memory, Clients(memory::stuck_subscribers)),
        load("unfinished-connects", &[], Memory, Clients(memory::unfinished_connects)),
        load("flood", &[], Memory, Clients(memory::flood)),
        load("mix", &[], Memory, Clients(memory::mix)),
        load("failover", &["sessions", "jetstream"], Failover, Whole(failover::run)),
    ]
};

/// One broker's turn at a load.
struct Trial<'a> {
    bench: &'a Bench,
    broker: &'a Broker,
}

impl Trial<'_> {
    fn start(&self, flags: &[String]) -> Result<Running> {
        self.start_within(Limits::DEFAULT, flags)
    }

    fn start_within(&self, limits: Limits, flags: &[String]) -> Result<Running> {
        Running::start_within(self.broker, self.bench.cores.broker, limits, flags)
    }
}

pub(super) fn run(bench: &Bench) -> Table {
    let caption = format!(
        "The bystanders' worst waits, and resident memory at its peak and {AFTERMATH:?} after the \
         load has gone. Each load runs once, with MQTT 5, on each broker that has its features."
    );
    let mut table = Table::new(caption, COLUMNS, Vec::new());
    for load in &bench.options.loads {
        let brokers = Vec::from_iter(bench.brokers.iter().filter(|it| load.suits(it)));
        if brokers.is_empty() {
            table.notes.push(format!("{}: no broker has its features.", load.name));
        }
        for broker in brokers {
            eprintln!("  {} on {}", load.name, broker.name);
            let (outcome, case) = match load.measure(&Trial { bench, broker }) {
                Ok(findings) => load.report(broker, findings),
                Err(error) => {
                    let case = Case { load: load.name, is_met: None, remark: String::new() };
                    (Outcome::Failed(format!("{}: {error}", load.name)), case)
                }
            };
            table.rows.push(Row::new(broker, outcome));
            table.cases.push(case);
        }
    }
    table
}

impl Load {
    fn suits(&self, broker: &Broker) -> bool {
        match broker.kind {
            Kind::Mosquitto | Kind::FlashMq => self.needs.is_empty(),
            Kind::Nats | Kind::Bare => false,
            Kind::Generated { .. } => {
                // The `content` core serves wildcards too.
                let has = |it: &&str| broker.has(it) || (*it == "topic" && broker.has("content"));
                BASICS.iter().chain(self.needs).all(has)
                    && broker.has("nats") == (self.target == Target::Failover)
            }
        }
    }

    fn measure(&self, trial: &Trial) -> Result<Findings> {
        let limits = if self.target == Target::Memory { memory::LIMITS } else { Limits::DEFAULT };
        match self.run {
            Run::Clients(load) => Watch::default().run(&mut trial.start_within(limits, &[])?, load),
            Run::Whole(run) => run(trial),
        }
    }

    fn report(&self, broker: &Broker, findings: Findings) -> (Outcome, Case) {
        let is_met = (!broker.is_peer()).then(|| self.target.is_met_by(&findings));
        let mut figures = findings.waits.map(|waits| waits.worst.as_secs_f64()).to_vec();
        figures.extend([
            findings.peak_resident as f64,
            findings.resident_after.map_or(f64::NAN, |bytes| bytes as f64),
            findings.load_time.as_secs_f64(),
        ]);
        let faults = findings.faults.iter().map(|fault| format!("**{fault}**"));
        let remark = Vec::from_iter(faults.chain(findings.remarks)).join("; ");
        (Outcome::Measured(vec![figures]), Case { load: self.name, is_met, remark })
    }
}

impl Target {
    fn is_met_by(self, findings: &Findings) -> bool {
        const SECOND: Duration = Duration::from_secs(1);
        let longest = if self == Self::Failover { SECOND } else { SECOND / 10 };
        let [ping, event, connect] = findings.waits.map(|waits| waits.worst);
        findings.faults.is_empty()
            && ping.max(event) <= longest
            && connect <= SECOND
            && (self != Self::Memory || findings.peak_resident <= 320 << 20)
    }
}

#[cfg(test)]
mod tests {
    use super::bystander::Waits;
    use super::*;

    fn findings(millis: [u64; 3], mebibytes: u64) -> Findings {
        let waits = millis.map(|millis| {
            let mut waits = Waits::default();
            waits.worst = Duration::from_millis(millis);
            waits
        });
        Findings {
            waits,
            peak_resident: mebibytes << 20,
            resident_after: None,
            load_time: Duration::ZERO,
            remarks: Vec::new(),
            faults: Vec::new(),
        }
    }

    #[test]
    fn a_target_is_met_only_within_all_its_bounds_and_without_a_fault() {
        for (target, millis, mebibytes, is_met) in [
            (Target::Time, [100, 100, 1000], 999, true),
            (Target::Time, [101, 0, 0], 0, false),
            (Target::Time, [0, 101, 0], 0, false),
            (Target::Time, [0, 0, 1001], 0, false),
            (Target::Memory, [100, 100, 1000], 320, true),
            (Target::Memory, [0, 0, 0], 321, false),
            (Target::Failover, [1000, 1000, 1000], 999, true),
            (Target::Failover, [0, 1001, 0], 0, false),
        ] {
            let mut findings = findings(millis, mebibytes);
            assert_eq!(target.is_met_by(&findings), is_met, "{millis:?}, {mebibytes}");
            findings.faults.push("the broker ended".into());
            assert!(!target.is_met_by(&findings));
        }
    }
}
