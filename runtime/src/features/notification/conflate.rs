//! The notification policy that sends only the latest event of each key.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use brokersmith_macros::Plugin;
use foldhash::HashMap;

use crate::plugin::derive::{AsHolding, Holding, HoldingLimits, Policy};
use crate::plugin::{Env, Feature};
use crate::query::operator::{By, Key};
use crate::query::stream::{Item, Results};
use crate::types::event::{Event, SharedEvent};
use crate::types::refusal::StartError;
use crate::types::settings;
use crate::types::time::Time;

/// The most events that one tick gives. The rest follow in the next turns.
const GIVEN_AT_ONCE: usize = 4096;

/// Provides `notify=conflate(…)`.
pub type Conflate = AsHolding<Latest>;

impl Feature<settings::Conflate> for Conflate {
    fn new(settings: &settings::Conflate, env: &mut Env) -> Result<Self, StartError> {
        let settings::Conflate { max_events, max_size } = *settings;
        Ok(Self::with_limits(HoldingLimits { max_events, max_size }, env))
    }
}

/// Delivers the latest event of each key, once in an interval.
#[derive(Plugin)]
#[plugin(policy, name = "conflate")]
pub struct Latest {
    #[plugin(key)]
    by: By,
    #[plugin(key)]
    every: Duration,
    /// By their place in the order of arrival.
    events: BTreeMap<u64, SharedEvent>,
    places: HashMap<Key, u64>,
    arrivals: u64,
    due: Option<Time>,
    /// Those of an interval that has ended.
    leaving: VecDeque<SharedEvent>,
}

impl Policy for Latest {
    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        let item = Item::from(event.share());
        self.arrivals += 1;
        if let Some(key) = self.by.key(&item, out.now())
            && let Some(earlier) = self.places.insert(key, self.arrivals)
            && let Some(outdated) = self.events.remove(&earlier)
        {
            out.let_go(&outdated);
        }
        self.events.insert(self.arrivals, item.event);
        self.due.get_or_insert(out.now() + self.every);
    }

    fn deadline(&self) -> Option<Time> {
        if self.leaving.is_empty() { self.due } else { Some(Time::default()) }
    }

    fn tick(&mut self, out: &mut Results) {
        if self.leaving.is_empty() {
            (self.places, self.due) = (HashMap::default(), None);
            self.leaving = std::mem::take(&mut self.events).into_values().collect();
        }
        for event in self.leaving.drain(..GIVEN_AT_ONCE.min(self.leaving.len())) {
            out.let_go(&event);
            out.emit(event);
        }
        if self.leaving.is_empty() {
            self.leaving.shrink_to_fit();
        }
    }
}

impl Holding for Latest {}
