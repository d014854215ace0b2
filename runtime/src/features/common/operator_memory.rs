//! What the operators of one client or one rule hold, and how that yields to `limits.memory`.

use std::collections::VecDeque;

use crate::plugin::Context;
#[cfg(feature = "_durable")]
use crate::query::operator::Saved;
use crate::query::operator::{Budget, Charge};
use crate::query::stream::{Item, Operator, Results, Selection};
use crate::types::event::Event;
use crate::types::time::{Time, earliest};

/// The most that is evicted at one count of memory, so that it takes a few milliseconds.
const EVICTED_AT_ONCE: u64 = 2 << 20;
/// State of this size is refused once the reserve for small holders is in use.
const MODEST: u64 = 64 << 10;

/// The memory of the operators that share one `content.operator-memory`.
#[derive(Clone)]
pub struct OperatorMemory {
    pub state: Budget,
    /// For events that wait while an operator catches up with its timers.
    backlog: Budget,
    limit: u64,
}

impl OperatorMemory {
    pub fn new(limit: u64) -> Self {
        Self { state: Budget::new(limit), backlog: Budget::new(limit / 4), limit }
    }

    /// Lets the operator of `selection` keep the events that come while it is behind.
    pub fn add_backlog(&self, selection: &mut Selection) {
        let Some(operator) = selection.operator.take() else { return };
        let budget = &self.backlog;
        #[cfg(feature = "_durable")]
        let budget = &selection.tree.get_or_insert_default().begin_call(budget);
        let operator =
            Box::new(Backlogged { operator, events: VecDeque::new(), budget: budget.clone() });
        #[cfg(feature = "_durable")]
        let operator = selection.tree.get_or_insert_default().end_call(budget, operator);
        selection.operator = Some(operator);
    }

    /// Whether any operator still draws on it.
    #[cfg(feature = "content")]
    pub fn is_in_use(&self) -> bool {
        self.backlog.is_shared()
    }

    /// Lets it grow to its own limit again.
    pub fn allow_growth(&self) {
        self.state.set_limit(self.limit);
        self.backlog.set_limit(self.limit / 4);
    }

    fn used(&self) -> u64 {
        self.state.used() + self.backlog.used()
    }
}

/// Handles `Lifecycle::CountMemory`. A holder that may not grow is capped at its present size. If
/// even [`MODEST`] state is refused, the largest evicts its oldest, and is returned with the number
/// of evictions.
pub fn count<'a, H>(
    holders: impl Iterator<Item = (H, &'a OperatorMemory)> + Clone,
    cx: &mut Context<'_>,
) -> Option<(H, u64)> {
    cx.count_state(holders.clone().map(|(_, memory)| memory.used()).sum());
    for (_, memory) in holders.clone() {
        if cx.check_memory(memory.used()).is_ok() {
            memory.allow_growth();
        } else {
            memory.state.set_limit(memory.state.used());
            memory.backlog.set_limit(memory.backlog.used());
        }
    }
    let (holder, OperatorMemory { state, .. }) = holders.max_by_key(|(_, it)| it.state.used())?;
    if state.used() <= MODEST || cx.check_memory(MODEST).is_ok() {
        return None;
    }
    state.set_limit(state.used().saturating_sub(EVICTED_AT_ONCE).max(MODEST));
    let mut results = Results::default();
    state.make_room(&mut results);
    Some((holder, results.finish().1))
}

/// An operator that gets each event at the time of its arrival, however late it is given it.
struct Backlogged {
    operator: Box<dyn Operator>,
    events: VecDeque<(Time, Item, Charge)>,
    budget: Budget,
}

impl Backlogged {
    /// A shared event's own fields, and its place in a queue that may be half empty.
    const OVERHEAD: u64 = 96 + 2 * size_of::<(Time, Item, Charge)>() as u64;

    fn next_arrival(&self) -> Option<Time> {
        self.events.front().map(|(at, ..)| *at)
    }
}

impl Operator for Backlogged {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        self.operator.push(event, out);
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.operator.deadline(), self.next_arrival())
    }

    fn tick(&mut self, out: &mut Results) {
        if self.operator.deadline().is_some_and(|due| due <= out.now()) {
            self.operator.tick(out);
        }
        while self.next_arrival().is_some_and(|at| at <= out.now())
            && out.take_room()
            && let Some((_, item, _)) = self.events.pop_front()
        {
            self.operator.push(&item.event.view(), out);
        }
        if self.events.is_empty() {
            self.events.shrink_to_fit();
        }
    }

    fn defer(&mut self, event: &Event<'_>, now: Time) -> bool {
        let Some(charge) = self.budget.charge(Self::OVERHEAD + event.size()) else { return false };
        let item = Item::from(event.share());
        #[cfg(feature = "_durable")]
        charge.save(|fields| _ = fields.put(&now).put(&item));
        self.events.push_back((now, item, charge));
        true
    }

    #[cfg(feature = "_durable")]
    fn restore(&mut self, saved: Saved) {
        self.events.extend(saved.filter_map(|part| {
            let (at, item) = part.fields().get::<(Time, Item)>()?;
            let charge = part.adopt(Self::OVERHEAD + item.event.size());
            Some((at, item, charge))
        }));
    }
}
