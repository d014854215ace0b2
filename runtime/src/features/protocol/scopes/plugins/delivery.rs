//! The built-in delivery policies.

use std::hash::BuildHasher;

use brokersmith_macros::Plugin;
use foldhash::quality::FixedState;

use crate::plugin::derive::{DeliveryPolicy, Destination};
use crate::query::operator::Extractor;
use crate::types::event::Event;
use crate::types::time::Time;

/// Each member and subscope that wants an event gets it.
#[derive(Plugin)]
#[plugin(delivery_policy)]
pub struct All {}

impl DeliveryPolicy for All {
    fn choose(&mut self, _: &Event<'_>, _: &mut Vec<Destination<'_>>, _: Time) {}
}

/// One of them gets it: each in turn, or with `by:`, the same for the same key.
#[derive(Plugin)]
#[plugin(delivery_policy)]
pub struct One {
    #[plugin(key)]
    by: Option<Extractor>,
    /// Counts its choices.
    turn: u64,
    /// When each name was last chosen. Turns by position would starve some, as the set of those who
    /// want an event differs from one to the next.
    chosen_in: foldhash::HashMap<Box<str>, u64>,
}

/// Past this many names, all begin anew.
const MAX_REMEMBERED: usize = 100_000;

impl DeliveryPolicy for One {
    fn choose(&mut self, event: &Event<'_>, destinations: &mut Vec<Destination<'_>>, now: Time) {
        if destinations.iter().any(Destination::is_present) {
            destinations.retain(Destination::is_present);
        }
        if let Some(key) = self.by.as_mut().map(|by| by.evaluate(event, now)) {
            // Each destination draws a lot for the key, so one that comes or goes moves only its own.
            destinations.sort_by_key(|it| FixedState::default().hash_one((&key, it.name())));
            return destinations.truncate(1);
        }
        destinations.sort_by_key(|it| self.chosen_in.get(it.name()).copied());
        destinations.truncate(1);
        if self.chosen_in.len() >= MAX_REMEMBERED {
            self.chosen_in.clear();
        }
        self.turn += 1;
        self.chosen_in.extend(destinations.iter().map(|it| (it.name().into(), self.turn)));
    }
}
