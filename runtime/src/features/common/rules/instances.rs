//! The operators of rules. A rule has one for each set of origin scopes, so that no result mixes
//! the events of publishers whom a boundary keeps apart.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;
use slab::Slab;

use crate::query::filter::{Expr, Format, Mistake};
use crate::query::operator::{Budget, BuildContext, Operators};
use crate::query::stream::{Operator, Results, Selection, catch_up};
use crate::types::event::OriginScopes;
use crate::types::registry::Registry;
use crate::types::time::{Time, Timers};

/// Past this, the instance that is oldest is evicted.
const MAX_PER_RULE: usize = 20_000;

/// What it takes to make one more operator for a rule, and those that it has.
pub(super) struct Pattern {
    condition: Expr,
    budget: Budget,
    by_origin: HashMap<Option<OriginScopes>, usize>,
    oldest_first: VecDeque<Option<OriginScopes>>,
}

pub(super) struct Instances {
    operators: Box<dyn Operators>,
    format: Rc<dyn Format>,
    registry: Registry,
    /// Each with the position of its rule.
    all: Slab<(usize, Box<dyn Operator>)>,
    timers: Timers,
}

impl Pattern {
    /// All its instances together may hold `memory` bytes.
    pub fn new(condition: Expr, memory: u64) -> Self {
        let (by_origin, oldest_first) = Default::default();
        Self { condition, budget: Budget::new(memory), by_origin, oldest_first }
    }
}

impl Instances {
    pub fn new(operators: Box<dyn Operators>, format: Rc<dyn Format>, registry: Registry) -> Self {
        Self { operators, format, registry, all: Slab::new(), timers: Timers::default() }
    }

    pub fn compile(
        &self,
        Pattern { condition, budget, .. }: &Pattern,
    ) -> Result<Selection, Mistake> {
        let Self { operators, format, registry, .. } = self;
        BuildContext { operators: &**operators, format, registry, budget }
            .compile(condition.clone())
    }

    /// Brings the instance of `origin_scopes` up to `now`, and has `step` done to it.
    pub fn run(
        &mut self,
        (rule, pattern): (usize, &mut Pattern),
        origin_scopes: &Option<OriginScopes>,
        now: Time,
        step: impl FnOnce(&mut dyn Operator, &mut Results),
    ) -> Results {
        let is_new = !pattern.by_origin.contains_key(origin_scopes);
        if is_new && let Ok(Selection { operator: Some(operator), .. }) = self.compile(pattern) {
            pattern.by_origin.insert(origin_scopes.clone(), self.all.insert((rule, operator)));
            pattern.oldest_first.push_back(origin_scopes.clone());
        }
        let mut given = match pattern.by_origin.get(origin_scopes) {
            Some(&id) => self.advance(id, now, step),
            None => Results::at(now),
        };
        if pattern.by_origin.len() > MAX_PER_RULE
            && let Some(id) =
                pattern.oldest_first.pop_front().and_then(|it| pattern.by_origin.remove(&it))
        {
            self.all.remove(id);
            self.timers.set(id, None);
            given.count_eviction();
        }
        given
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    /// What the instances give whose deadlines have come, each with the position of its rule.
    pub fn tick(&mut self, now: Time) -> Vec<(usize, Results)> {
        let due: Vec<_> = std::iter::from_fn(|| self.timers.pop_due(now)).collect();
        due.into_iter().map(|id| (self.all[id].0, self.advance(id, now, |_, _| {}))).collect()
    }

    fn advance(
        &mut self,
        id: usize,
        now: Time,
        step: impl FnOnce(&mut dyn Operator, &mut Results),
    ) -> Results {
        let operator = &mut *self.all[id].1;
        let mut given = catch_up(operator, now);
        step(operator, &mut given);
        self.timers.set(id, operator.deadline());
        given
    }
}
