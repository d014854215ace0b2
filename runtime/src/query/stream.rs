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

    /// Takes up the state that it had stored before a restart, ahead of any event or tick. Its inputs
    /// are given their own. What it does not take is deleted.
    #[cfg(all(feature = "_filter", feature = "_saved"))]
    fn restore(&mut self, _saved: super::operator::Saved) {}

    /// Keeps an event that has come while ticks are overdue, to take it after them, if it can.
    #[doc(hidden)]
    #[cfg(any(feature = "_allowance", feature = "_rules"))]
    fn defer(&mut self, _event: &Event<'_>, _now: Time) -> bool {
        false
    }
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
    /// How many more ticks, keys and results there is time for, if that is limited.
    room: Option<usize>,
    is_cut_short: bool,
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
        let item = result.into();
        self.room =
            self.room.map(|room| room.saturating_sub(1 + item.event.size() as usize / 4096));
        self.items.push(item);
    }

    /// Says whether there is time for one more thing that is due. If not, the step is cut short.
    pub(crate) fn take_room(&mut self) -> bool {
        self.is_cut_short |= self.room == Some(0);
        self.room = self.room.map(|room| room.saturating_sub(1));
        !self.is_cut_short
    }

    #[cfg(feature = "_filter")]
    pub(crate) fn room(&self) -> usize {
        self.room.unwrap_or(usize::MAX)
    }

    /// Whether something that is due has been left for a later step.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.is_cut_short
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
    catch_up_within(operator, now, usize::MAX)
}

/// As [`catch_up`], but it is cut short after so many ticks, keys and results.
pub fn catch_up_within(operator: &mut dyn Operator, now: Time, room: usize) -> Results {
    let (mut results, mut last) = (Results { room: Some(room), ..Results::default() }, None);
    while let Some(due) = operator.deadline().filter(|due| *due <= now && Some(*due) > last)
        && results.take_room()
    {
        (results.now, last) = (due, Some(due));
        operator.tick(&mut results);
    }
    results.now = now;
    results
}

/// Gives an operator an event, after a few overdue ticks. If more are overdue, the operator keeps
/// the event for later. It also says whether the event is lost, since the operator could not.
#[cfg(any(feature = "_allowance", feature = "_rules"))]
pub fn offer_to(operator: &mut dyn Operator, event: &Event<'_>, now: Time) -> (Results, bool) {
    /// Each event does enough that a backlog shrinks however fast they come.
    const ROOM: usize = 32;
    let mut results = catch_up_within(operator, now, ROOM);
    if results.is_cut_short() {
        return (results, !operator.defer(event, now));
    }
    operator.push(event, &mut results);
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
    /// The calls in that operator, through which its state is stored.
    #[cfg(all(feature = "_durable", feature = "_filter"))]
    pub tree: Option<Box<super::operator::Tree>>,
    /// The call of a notification policy, if the language has named one.
    pub notify: Option<Box<str>>,
    /// What its writer should be told, if it is valid and probably not what was meant.
    pub warning: Option<Box<str>>,
    /// About how many bytes all this takes, with its filter's entries in an index.
    pub memory: usize,
}

/// An argument that a plug-in takes.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its key, or what messages call it.
    pub name: &'static str,
    /// Whether it is written `name: value`.
    pub has_key: bool,
    /// Whether a function's call may leave it out.
    pub is_optional: bool,
}
