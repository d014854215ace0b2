//! The notification policy that sends several events as one.

use std::num::NonZeroU64;
use std::time::Duration;

use brokersmith_macros::Plugin;

use crate::plugin::derive::{AsHolding, Holding, HoldingLimits, Policy};
use crate::plugin::{Env, Feature};
use crate::query::operator::Draft;
use crate::query::stream::{Item, Results};
use crate::types::event::Event;
use crate::types::refusal::StartError;
use crate::types::settings;
use crate::types::time::Time;

/// The most bytes of events in a batch, unless it has only one.
const MAX_BYTES: u64 = 1 << 20;

/// Provides `notify=batch(…)`.
pub type Batch = AsHolding<Together>;

impl Feature<settings::Batch> for Batch {
    fn new(settings: &settings::Batch, env: &mut Env) -> Result<Self, StartError> {
        let settings::Batch { max_events, max_size } = *settings;
        Ok(Self::with_limits(HoldingLimits { max_events, max_size }, env))
    }
}

/// Delivers events together, when there are enough or the first has waited long enough.
#[derive(Plugin)]
#[plugin(policy, name = "batch", check = Together::check)]
pub struct Together {
    #[plugin(key)]
    size: Option<NonZeroU64>,
    #[plugin(key)]
    every: Option<Duration>,
    items: Vec<Item>,
    bytes: u64,
    due: Option<Time>,
}

impl Together {
    fn check(&self) -> Result<(), &'static str> {
        match (self.size, self.every) {
            (None, None) => Err("needs `size:`, `every:` or both"),
            _ => Ok(()),
        }
    }
}

impl Policy for Together {
    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        let event = event.share();
        if self.bytes + event.size() > MAX_BYTES {
            self.tick(out);
        }
        self.due = self.due.or(self.every.map(|every| out.now() + every));
        self.bytes += event.size();
        self.items.push(event.into());
        if self.size.is_some_and(|size| self.items.len() as u64 >= size.get()) {
            self.tick(out);
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.due
    }

    fn tick(&mut self, out: &mut Results) {
        let mut items = std::mem::take(&mut self.items);
        (self.bytes, self.due) = (0, None);
        items.retain(|Item { event, .. }| {
            out.let_go(event);
            let has_expired = event.envelope().has_expired(out.now());
            if has_expired {
                out.count_eviction();
            }
            !has_expired
        });
        if let Some(last) = items.last() {
            Draft::default().events(&items).emit(last, out);
        }
    }
}

impl Holding for Together {}
