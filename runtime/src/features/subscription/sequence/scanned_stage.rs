//! Stands in for the index of partial matches where operators run only in a client.

use std::collections::VecDeque;

use super::partials::Partial;
use crate::query::filter::{Expr, Values};

pub(super) type Queue = VecDeque<Partial>;
pub(super) enum Rank {}
pub(super) enum Probe {}

impl Probe {
    pub fn of(_: &Expr, _: u8) -> Option<Self> {
        None
    }

    pub fn max_ranks(&self) -> usize {
        0
    }

    pub fn ranks(&self, _: &dyn Values, _: &mut Vec<Rank>) {}
}

#[derive(Default)]
pub(super) struct Stage {
    pub queue: Queue,
}

impl Stage {
    pub fn add(&mut self, mut arrivals: Queue) {
        let ends = self.queue.back().zip(arrivals.front());
        let were_overtaken = ends.is_some_and(|(last, first)| last.age() > first.age());
        self.queue.append(&mut arrivals);
        if were_overtaken {
            self.queue.make_contiguous().sort_by_key(Partial::age);
        }
    }

    pub fn pop(&mut self) -> Option<Partial> {
        self.queue.pop_front()
    }

    pub fn take_if(
        &mut self,
        _: Option<&Probe>,
        _: &dyn Values,
        fit: impl Fn(&Partial) -> bool,
    ) -> Queue {
        let (taken, left) = std::mem::take(&mut self.queue).into_iter().partition(fit);
        self.queue = left;
        taken
    }
}
