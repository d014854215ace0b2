//! The notification policy that lets urgent events overtake those that wait.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use brokersmith_macros::Plugin;
use foldhash::HashMap;

use crate::plugin::derive::{AsHolding, Holding, HoldingLimits, Policy};
use crate::plugin::{Env, Feature};
use crate::query::operator::Extractor;
use crate::query::stream::{Item, Results};
use crate::types::event::{Event, SharedEvent};
use crate::types::refusal::StartError;
use crate::types::settings;

/// Provides `notify=priority(…)`.
pub type Priority = AsHolding<HighestFirst>;

impl Feature<settings::Priority> for Priority {
    fn new(settings: &settings::Priority, env: &mut Env) -> Result<Self, StartError> {
        let settings::Priority { max_events, max_size } = *settings;
        Ok(Self::with_limits(HoldingLimits { max_events, max_size }, env))
    }
}

/// Of the events that have to wait, delivers the one with the highest value first.
#[derive(Plugin)]
#[plugin(policy, name = "priority")]
pub struct HighestFirst {
    #[plugin(key)]
    by: Extractor,
    waiting: BTreeMap<Place, SharedEvent>,
    /// By the event's address.
    places: HashMap<usize, Place>,
    arrivals: u64,
}

/// The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    rank: Reverse<Option<i64>>,
    arrival: u64,
}

/// An integer that sorts as `number` does.
fn rank_of(number: f64) -> Option<i64> {
    let magnitude = number.abs().to_bits() as i64;
    (!number.is_nan()).then_some(if number < 0.0 { -magnitude } else { magnitude })
}

impl Policy for HighestFirst {
    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        let item = Item::from(event.share());
        let rank = self.by.read(&item, out.now(), |value| value.as_f64().and_then(rank_of));
        self.arrivals += 1;
        let place = Place { rank: Reverse(rank), arrival: self.arrivals };
        self.places.insert(item.event.address(), place);
        self.waiting.insert(place, item.event);
    }
}

impl Holding for HighestFirst {
    const WAITS_FOR_ROOM: bool = true;

    fn give_next(&mut self, out: &mut Results) {
        if let Some((_, event)) = self.waiting.pop_first() {
            self.places.remove(&event.address());
            out.let_go(&event);
            out.emit(event);
        }
    }

    fn forget(&mut self, event: &SharedEvent) {
        if let Some(place) = self.places.remove(&event.address()) {
            self.waiting.remove(&place);
        }
    }
}
