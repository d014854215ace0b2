//! The partial matches of one key.

use std::rc::Rc;

use smallvec::SmallVec;

use super::stage::{Queue, Rank, Stage};
use super::steps::Filled;
use crate::query::operator::{Charge, Draft, State};
use crate::query::stream::Results;
use crate::types::time::Time;

/// A match that has begun.
pub(super) struct Partial {
    pub events: SmallVec<[Rc<Filled>; 2]>,
    /// Where it is filed, for each branch of the steps that it waits for.
    pub ranks: Box<[Rank]>,
    /// The end of its `within`.
    pub ends: Time,
    pub charge: Charge,
}

impl Partial {
    /// A match without events yet, and with room for one of each of so many steps, and for so
    /// many ranks. `charge` is told how many bytes that takes.
    pub fn new(steps: usize, ranks: usize, ends: Time, charge: impl FnOnce(u64) -> Charge) -> Self {
        // A queue may be half empty, and so may the nodes of an index.
        let filed = ranks * (size_of::<Rank>() + 2 * size_of::<(Rank, u64)>());
        let bytes = 2 * size_of::<Self>() + steps * size_of::<Rc<Filled>>() + filed;
        let charge = charge(bytes as u64);
        Self { events: SmallVec::new(), ranks: Box::default(), ends, charge }
    }

    /// Gives it as a result.
    pub fn deliver(&self, out: &mut Results) {
        let items = self.events.iter().map(|filled| &filled.item);
        if let Some(last) = items.clone().next_back() {
            Draft::default().events_as_read(items).emit(last, out);
        }
    }

    pub fn age(&self) -> u64 {
        self.charge.serial()
    }
}

/// Each stage that has matches, by the number of events that they hold. So an event touches only
/// the matches that wait for it.
#[derive(Default)]
pub(super) struct Partials(SmallVec<[(usize, Stage); 1]>);

impl Partials {
    pub fn len(&self) -> usize {
        self.0.iter().map(|(_, stage)| stage.queue.len()).sum()
    }

    /// Removes all the matches at `stage`.
    pub fn take(&mut self, stage: usize) -> Queue {
        self.position(stage).map(|at| self.0.swap_remove(at).1.queue).unwrap_or_default()
    }

    /// Has `take` remove matches from `stage`, if that has any.
    pub fn take_from<T: Default>(&mut self, stage: usize, take: impl FnOnce(&mut Stage) -> T) -> T {
        let Some(position) = self.position(stage) else { return T::default() };
        let taken = take(&mut self.0[position].1);
        if self.0[position].1.queue.is_empty() {
            self.0.swap_remove(position);
        }
        taken
    }

    /// Adds one or more matches to those at `stage`.
    pub fn add(&mut self, stage: usize, arrivals: Queue) {
        let position = self.position(stage).unwrap_or_else(|| {
            self.0.push((stage, Stage::default()));
            self.0.len() - 1
        });
        self.0[position].1.add(arrivals);
    }

    /// Removes the oldest match.
    pub fn pop(&mut self) -> Option<Partial> {
        let (stage, _) = self.first()?;
        self.take_from(stage, Stage::pop)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn position(&self, stage: usize) -> Option<usize> {
        self.0.iter().position(|(of, _)| *of == stage)
    }

    /// The oldest match, and its stage.
    fn first(&self) -> Option<(usize, &Partial)> {
        let fronts = self.0.iter().filter_map(|(of, stage)| Some((*of, stage.queue.front()?)));
        fronts.min_by_key(|(_, partial)| partial.age())
    }
}

impl State for Partials {
    fn oldest(&self) -> Option<&Charge> {
        self.first().map(|(_, partial)| &partial.charge)
    }

    fn deadline(&self) -> Option<Time> {
        self.first().map(|(_, partial)| partial.ends)
    }

    fn evict(&mut self) {
        self.pop();
    }
}
