//! The partial matches of one key.

use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;

use super::steps::Filled;
use crate::query::operator::{Budget, Charge, Draft, State};
use crate::query::stream::Results;
use crate::types::time::Time;

/// A match that has begun.
pub(super) struct Partial {
    pub events: SmallVec<[Rc<Filled>; 2]>,
    /// The end of its `within`.
    pub ends: Time,
    charge: Charge,
}

impl Partial {
    /// A match without events yet, and with room for one of each of so many steps.
    pub fn new(steps: usize, ends: Time, budget: &Budget) -> Self {
        // A queue may be half empty.
        let bytes = 2 * size_of::<Self>() + steps * size_of::<Rc<Filled>>();
        Self { events: SmallVec::new(), ends, charge: budget.overdraw(bytes as u64) }
    }

    /// Gives it as a result.
    pub fn deliver(&self, out: &mut Results) {
        let items = self.events.iter().map(|filled| &filled.item);
        if let Some(last) = items.clone().next_back() {
            Draft::default().events_as_read(items).emit(last, out);
        }
    }

    fn age(&self) -> u64 {
        self.charge.serial()
    }
}

/// Partial matches, the oldest first.
pub(super) type Queue = VecDeque<Partial>;

/// A queue for each stage that has matches, a stage being the number of events that they hold. So
/// an event touches only the matches that wait for it.
#[derive(Default)]
pub(super) struct Partials(SmallVec<[(usize, Queue); 1]>);

impl Partials {
    pub fn len(&self) -> usize {
        self.0.iter().map(|(_, queue)| queue.len()).sum()
    }

    /// Removes all the matches at `stage`.
    pub fn take(&mut self, stage: usize) -> Queue {
        let position = self.0.iter().position(|(of, _)| *of == stage);
        position.map(|position| self.0.swap_remove(position).1).unwrap_or_default()
    }

    /// Removes the matches at `stage` that `fit`.
    pub fn take_if(&mut self, stage: usize, fit: impl Fn(&[Rc<Filled>]) -> bool) -> Queue {
        let (taken, left) = self.take(stage).into_iter().partition(|partial| fit(&partial.events));
        self.add(stage, left);
        taken
    }

    /// Adds matches to those at `stage`.
    pub fn add(&mut self, stage: usize, mut arrivals: Queue) {
        let Some(first) = arrivals.front().map(Partial::age) else { return };
        let Some((_, queue)) = self.0.iter_mut().find(|(of, _)| *of == stage) else {
            return self.0.push((stage, arrivals));
        };
        // Only a step that reads earlier ones lets one match overtake another.
        let were_overtaken = queue.back().is_some_and(|last| last.age() > first);
        queue.append(&mut arrivals);
        if were_overtaken {
            queue.make_contiguous().sort_by_key(Partial::age);
        }
    }

    /// Removes the oldest match.
    pub fn pop(&mut self) -> Option<Partial> {
        let (position, _) = self.first()?;
        let queue = &mut self.0[position].1;
        let oldest = queue.pop_front();
        if queue.is_empty() {
            self.0.swap_remove(position);
        } else if queue.capacity() > 4 * queue.len() {
            queue.shrink_to_fit();
        }
        oldest
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The oldest match, and the position of its queue.
    fn first(&self) -> Option<(usize, &Partial)> {
        let fronts = self.0.iter().enumerate();
        let fronts = fronts.filter_map(|(position, (_, queue))| Some((position, queue.front()?)));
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
