//! The partial matches of one key that wait for the same step.

mod probe;
mod threshold;

use std::collections::{BTreeSet, VecDeque};
use std::mem;

pub(super) use self::probe::{Probe, Rank};
use super::partials::Partial;
use crate::query::filter::Values;
use crate::query::work::{self, Work};

/// Up to this many matches are tested one by one, and put in or taken out one by one.
const FEW: usize = 8;
/// Moving so many matches along the queue is a step of work.
const MOVES_PER_STEP: usize = 32;
/// Testing a match waits for its events to come from memory.
const PER_TEST: Work = Work::steps(8);

/// Partial matches, the oldest first.
pub(super) type Queue = VecDeque<Partial>;

#[derive(Default)]
pub(super) struct Stage {
    /// Only this module adds to it or removes from it.
    pub queue: Queue,
    /// The ranks of each match, with its age. It is made when more than a few are searched.
    index: Option<BTreeSet<(Rank, u64)>>,
}

fn entries(partial: &Partial) -> impl Iterator<Item = (Rank, u64)> {
    partial.ranks.iter().map(|rank| (*rank, partial.age()))
}

fn position(queue: &Queue, age: u64) -> usize {
    queue.partition_point(|partial| partial.age() < age)
}

impl Stage {
    pub fn add(&mut self, mut arrivals: Queue) {
        self.index.iter_mut().for_each(|index| index.extend(arrivals.iter().flat_map(entries)));
        // Only a step that reads earlier ones lets one match overtake another.
        let ends = self.queue.back().zip(arrivals.front());
        if self.queue.is_empty() {
            self.queue = arrivals;
        } else if ends.is_none_or(|(last, first)| last.age() < first.age()) {
            self.queue.append(&mut arrivals);
        } else if arrivals.len() <= FEW {
            for partial in arrivals {
                let position = position(&self.queue, partial.age());
                self.count_moves(position);
                self.queue.insert(position, partial);
            }
        } else {
            work::spend(Work::steps(self.queue.len() / FEW));
            self.queue.append(&mut arrivals);
            self.queue.make_contiguous().sort_by_key(Partial::age);
        }
    }

    /// Removes the oldest match.
    pub fn pop(&mut self) -> Option<Partial> {
        let oldest = self.queue.pop_front()?;
        self.forget([&oldest]);
        Some(oldest)
    }

    /// Removes the matches that `fit` the `event`. A `probe` spares testing most of the others.
    pub fn take_if(
        &mut self,
        probe: Option<&Probe>,
        event: &dyn Values,
        fit: impl Fn(&Partial) -> bool,
    ) -> Queue {
        let fit = |partial: &Partial| {
            work::spend(PER_TEST);
            work::ask().is_some() && fit(partial)
        };
        let positions: Vec<_> = match probe.filter(|_| self.queue.len() > FEW) {
            None => (0..self.queue.len()).filter(|at| fit(&self.queue[*at])).collect(),
            Some(probe) => {
                let queue = &self.queue;
                let index =
                    &*self.index.get_or_insert_with(|| queue.iter().flat_map(entries).collect());
                let ranges = probe.ranges(event).map(|it| (*it.start(), 0)..=(*it.end(), u64::MAX));
                let nominees = ranges.flat_map(|range| index.range(range));
                let mut ages = Vec::from_iter(nominees.map(|(_, age)| *age));
                let nominations = ages.len();
                ages.sort_unstable();
                ages.dedup();
                work::spend(Work::steps(nominations - ages.len()));
                let positions = ages.into_iter().map(|age| position(queue, age));
                positions.filter(|at| fit(&queue[*at])).collect()
            }
        };
        let taken = self.remove(&positions);
        self.forget(&taken);
        taken
    }

    /// Takes the matches at these ascending positions out of the queue.
    fn remove(&mut self, positions: &[usize]) -> Queue {
        let mut taken = Queue::with_capacity(positions.len());
        if positions.len() <= FEW {
            for (gone, position) in positions.iter().enumerate() {
                self.count_moves(position - gone);
                taken.extend(self.queue.remove(position - gone));
            }
            return taken;
        }
        work::spend(Work::steps(self.queue.len() / FEW));
        for (position, partial) in mem::take(&mut self.queue).into_iter().enumerate() {
            let is_taken = positions.get(taken.len()) == Some(&position);
            if is_taken { &mut taken } else { &mut self.queue }.push_back(partial);
        }
        taken
    }

    /// Gives back what matches that have left the queue took.
    fn forget<'a>(&mut self, gone: impl IntoIterator<Item = &'a Partial>) {
        if let Some(index) = &mut self.index {
            gone.into_iter().flat_map(entries).for_each(|entry| _ = index.remove(&entry));
        }
        if self.queue.capacity() > 4 * self.queue.len() {
            self.queue.shrink_to_fit();
        }
    }

    fn count_moves(&self, position: usize) {
        work::spend(Work::steps(position.min(self.queue.len() - position) / MOVES_PER_STEP));
    }
}
