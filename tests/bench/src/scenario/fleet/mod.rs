//! What real brokers see: many devices that each send one reading at a time.

mod filtered;
mod keep_alive;
mod readings;
mod storm;

use super::Scenario;
use crate::broker::Needs;

/// The parts of `fleet`. Each can also be run by its own name.
pub const PARTS: &[Scenario] = &[
    Scenario { name: "quiet", run: readings::quiet },
    Scenario { name: "p2p", run: readings::p2p },
    Scenario { name: "busy", run: readings::busy },
    Scenario { name: "secure", run: readings::secure },
    Scenario { name: "stored", run: readings::stored },
    Scenario { name: "shared", run: readings::shared },
    Scenario { name: "collect", run: readings::collect },
    Scenario { name: "broadcast", run: readings::broadcast },
    Scenario { name: "filtered", run: filtered::run },
    Scenario { name: "storm", run: storm::run },
    Scenario { name: "keep-alive", run: keep_alive::run },
];

/// These rounds are long.
const MOST_ROUNDS: usize = 5;

fn needs() -> Needs<'static> {
    Needs { wildcards: true, acknowledgements: true, is_fleet: true, ..Needs::default() }
}
