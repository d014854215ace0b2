//! Operators, which turn a subscription's stream of events into another.

use super::filter::Filter;
use crate::types::event::{Event, SharedEvent};
use crate::types::time::Time;

/// Turns a subscription's stream of events into another. It is built when the client
/// subscribes, and is the only dynamic part of the message path.
pub trait Operator {
    /// Takes an event. Every deadline up to the time of its arrival has had its tick.
    fn push(&mut self, event: &Event<'_>, out: &mut Results);

    /// When it next needs a [`tick`](Self::tick). After one, that must be later than it was.
    fn deadline(&self) -> Option<Time> {
        None
    }

    /// Does what is due, its inputs' ticks included.
    fn tick(&mut self, _out: &mut Results) {}
}

/// What passes from one operator to another: a published event, or a result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Item {
    /// The event or result.
    pub event: SharedEvent,
    /// For a result, the last of the published events that it was made of.
    #[doc(hidden)]
    pub behind: Option<SharedEvent>,
}

impl From<SharedEvent> for Item {
    fn from(event: SharedEvent) -> Self {
        Self { event, behind: None }
    }
}

/// The time, and what an [`Operator`] gives in one step.
#[derive(Debug, Default)]
pub struct Results {
    now: Time,
    items: Vec<Item>,
    evicted: u64,
    /// The events that a policy no longer holds.
    spent: Vec<SharedEvent>,
}

impl Results {
    /// No results yet.
    #[doc(hidden)]
    pub fn at(now: Time) -> Self {
        Self { now, ..Self::default() }
    }

    /// When the event arrived, or the deadline that a tick is for.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Gives a result.
    pub fn emit(&mut self, result: impl Into<Item>) {
        self.items.push(result.into());
    }

    /// Reports that the operator has given up a piece of state for want of room.
    pub fn count_eviction(&mut self) {
        self.evicted += 1;
    }

    /// Runs a step of an inner operator, and returns its results in place of giving them.
    #[doc(hidden)]
    pub fn intercept(&mut self, step: impl FnOnce(&mut Self)) -> Vec<Item> {
        let own = self.items.len();
        step(self);
        self.items.split_off(own)
    }

    /// The results, and how many evictions there were.
    #[doc(hidden)]
    pub fn finish(self) -> (Vec<SharedEvent>, u64) {
        (self.items.into_iter().map(|item| item.event).collect(), self.evicted)
    }
}

#[cfg(feature = "_holding")]
impl Results {
    /// Reports that a policy no longer holds an event: it is in a result, or is not to be sent.
    pub(crate) fn let_go(&mut self, event: &SharedEvent) {
        self.spent.push(event.clone());
    }

    pub(crate) fn take_spent(&mut self) -> Vec<SharedEvent> {
        std::mem::take(&mut self.spent)
    }
}

/// Gives an operator a tick at each of its deadlines up to `now`, so that a broker which is late
/// finds what a punctual one would have.
pub fn catch_up(operator: &mut dyn Operator, now: Time) -> Results {
    catch_up_within(operator, now, usize::MAX).0
}

/// As [`catch_up`], but stops once it has had so many ticks and results, and says whether it did.
pub(crate) fn catch_up_within(
    operator: &mut dyn Operator,
    now: Time,
    most: usize,
) -> (Results, bool) {
    let (mut results, mut last, mut ticks) = (Results::default(), None, 0);
    while let Some(due) = operator.deadline().filter(|due| *due <= now && Some(*due) > last) {
        if ticks + results.items.len() >= most {
            return (results, true);
        }
        (results.now, last, ticks) = (due, Some(due), ticks + 1);
        operator.tick(&mut results);
    }
    results.now = now;
    (results, false)
}

/// A compiled `where`.
#[derive(Default)]
pub struct Selection {
    /// What an event must meet to be routed to the subscription.
    pub filter: Option<Filter>,
    /// The whole `where`, if it is an operator.
    pub written: Option<Filter>,
    /// What those events then pass through.
    pub operator: Option<Box<dyn Operator>>,
    /// The call of a notification policy, if the language has named one.
    pub notify: Option<Box<str>>,
    /// What its writer should be told, if it is valid and probably not what was meant.
    pub warning: Option<Box<str>>,
}

/// An argument that a plug-in takes.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its key, or what messages call it.
    pub name: &'static str,
    /// Whether it is written `name: value`.
    pub has_key: bool,
}
