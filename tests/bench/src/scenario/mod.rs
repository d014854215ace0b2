//! The scenarios, and the interleaved rounds in which they are measured.

mod durability;
mod fleet;
mod footprint;
mod growth;
mod idle;
mod isolation;
mod latency;
mod plugins;
mod quotes;
mod scale;
mod storage;
mod tailoring;
mod throughput;
mod workloads;

use std::path::PathBuf;

pub use durability::PARTS as DURABILITY_PARTS;
pub use fleet::PARTS as FLEET_PARTS;
pub use isolation::{LOADS, Load};

use crate::Result;
use crate::broker::{Broker, Library, Limits, Needs, Running, free_address};
use crate::options::Options;
use crate::report::{Outcome, Row, Sample, Table};
use crate::system::Cores;
use crate::wire::{Endpoint, Protocol};

/// Something to measure.
pub struct Scenario {
    /// What `--scenarios` and the report call it.
    pub name: &'static str,
    /// Measures every broker.
    pub run: fn(&Bench) -> Table,
}

impl Scenario {
    /// Whether it is one of [`DURABILITY_PARTS`].
    pub fn is_of_durability(&self) -> bool {
        DURABILITY_PARTS.iter().any(|part| part.name == self.name)
    }

    /// Whether it is one of [`FLEET_PARTS`].
    pub fn is_of_fleet(&self) -> bool {
        FLEET_PARTS.iter().any(|part| part.name == self.name)
    }
}

/// The name for all of [`FLEET_PARTS`].
pub const FLEET: &str = "fleet";

/// The name for all of [`DURABILITY_PARTS`]. They take long, and so run only when they are named.
pub const DURABILITY: &str = "durability";

/// The scenario that builds every shipped product, and so runs only when it is named.
pub const TAILORING: &str = "tailoring";

/// The scenario that has products of its own, and so runs only when it is named.
pub const ISOLATION: &str = "isolation";

/// The scenario that needs Rust's target for WebAssembly, and so runs only when it is named.
pub const PLUGINS: &str = "plugins";

/// Every scenario but the parts of `fleet` and `durability`, in the default order.
pub const ALL: &[Scenario] = &[
    Scenario { name: "pipe", run: throughput::pipe },
    Scenario { name: "fanout", run: throughput::fanout },
    Scenario { name: "fanin", run: throughput::fanin },
    Scenario { name: "qos1", run: throughput::qos1 },
    Scenario { name: "topics", run: throughput::topics },
    Scenario { name: "durable", run: storage::durable },
    Scenario { name: "backlog", run: storage::backlog },
    Scenario { name: "quotes", run: quotes::run },
    Scenario { name: "latency", run: latency::run },
    Scenario { name: "idle", run: idle::run },
    Scenario { name: "footprint", run: footprint::run },
    Scenario { name: "growth", run: growth::run },
    Scenario { name: "scale", run: scale::run },
    Scenario { name: PLUGINS, run: plugins::run },
    Scenario { name: ISOLATION, run: isolation::run },
    Scenario { name: TAILORING, run: tailoring::run },
];

/// Begins the error of a broker that works, but is far from a scenario's rate.
const TOO_SLOW: &str = "it cannot keep up";

/// What the scenarios of a run share.
pub struct Bench {
    /// The command line.
    pub options: Options,
    /// The CPUs in use.
    pub cores: Cores,
    /// The brokers to measure.
    pub brokers: Vec<Broker>,
    /// The libraries to measure in `quotes`, each with its program.
    pub libraries: Vec<(&'static Library, PathBuf)>,
}

impl Bench {
    /// Takes one sample of each broker in turn, `rounds` times, so that the machine's drift falls
    /// on all alike. Each sample gets a new process, since the layout of its memory sways a broker's
    /// speed for as long as it runs. A broker that fails once is out.
    pub fn interleave(
        &self,
        rounds: usize,
        needs: Needs,
        mut sample: impl FnMut(&Broker, &mut Running) -> Result<Sample>,
    ) -> Vec<Row> {
        let mut rows: Vec<_> =
            self.brokers.iter().map(|broker| Row::new(broker, Outcome::Measured(vec![]))).collect();
        for round in 0..rounds {
            // Each round starts one broker further on, so that none is always first.
            for index in (round..round + rows.len()).map(|turn| turn % self.brokers.len()) {
                let (broker, outcome) = (&self.brokers[index], &mut rows[index].outcome);
                let Outcome::Measured(samples) = outcome else { continue };
                match broker.protocol_for(needs, self.options.mqtt) {
                    _ if self.options.tls && !broker.has_tls() => {
                        *outcome = Outcome::NotApplicable("runs without TLS".into());
                    }
                    Err(reason) => *outcome = Outcome::NotApplicable(reason),
                    Ok(protocol) => match self.sample_once(broker, protocol, needs, &mut sample) {
                        Ok(figures) => samples.push(figures),
                        Err(error) if error.to_string().starts_with(TOO_SLOW) => {
                            *outcome = Outcome::NotApplicable(error.to_string());
                        }
                        Err(error) => {
                            *outcome = Outcome::Failed(format!("round {}: {error}", round + 1));
                        }
                    },
                }
            }
        }
        rows
    }

    fn sample_once(
        &self,
        broker: &Broker,
        protocol: Protocol,
        needs: Needs,
        sample: impl FnOnce(&Broker, &mut Running) -> Result<Sample>,
    ) -> Result<Sample> {
        let own = needs.if_it_has.iter().filter(|it| broker.has(it.0)).map(|it| &it.1);
        let flags = Vec::from_iter(needs.flags.iter().chain(own).map(|&flag| flag.to_owned()));
        let (is_tls, has_logins) = (self.options.tls || needs.is_secure, needs.is_secure);
        let endpoint = Endpoint { address: free_address()?, protocol, is_tls, has_logins };
        let cpus =
            if needs.is_fleet { &self.cores.against_fleets[..] } else { &[self.cores.broker] };
        let limits = Limits { threads: cpus.len(), ..Limits::RAISED };
        let mut running = Running::launch(broker, endpoint, self.cores.broker, limits, &flags)?;
        running.process.allow(cpus)?;
        running.measure(|running| sample(broker, running))
    }
}
