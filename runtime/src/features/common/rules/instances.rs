//! The operators of rules. A rule has one for each set of origin scopes, so that no result mixes
//! the events of publishers whom a boundary keeps apart.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;
use slab::Slab;

use super::stored::{StateStore, StoredState};
use crate::features::common::operator_memory::OperatorMemory;
use crate::query::filter::{Expr, Format, Mistake};
use crate::query::operator::{BuildContext, Operators};
use crate::query::stream::{Operator, Results, Selection, catch_up_within, offer_to};
use crate::types::event::{Event, OriginScopes};
use crate::types::registry::Registry;
use crate::types::time::{Time, Timers};

/// Past this, the instance that is oldest is evicted.
const MAX_PER_RULE: usize = 20_000;
/// The most ticks, keys and results of all rules in one turn.
const ROOM_PER_TURN: usize = 4096;

/// What it takes to make one more operator for a rule, and those that it has.
pub(super) struct Pattern {
    condition: Expr,
    /// What its stored state is found by.
    pub definition: u64,
    pub memory: OperatorMemory,
    by_origin: HashMap<Option<OriginScopes>, usize>,
    oldest_first: VecDeque<Option<OriginScopes>>,
}

pub(super) struct Instances {
    operators: Box<dyn Operators>,
    format: Rc<dyn Format>,
    registry: Registry,
    all: Slab<Instance>,
    timers: Timers,
    pub store: StateStore,
}

struct Instance {
    /// The position of its rule.
    rule: usize,
    operator: Box<dyn Operator>,
    state: StoredState,
}

impl Pattern {
    /// All its instances together may hold `memory` bytes.
    pub fn new(condition: Expr, memory: u64) -> Self {
        let (by_origin, oldest_first) = Default::default();
        Self {
            condition,
            definition: 0,
            memory: OperatorMemory::new(memory),
            by_origin,
            oldest_first,
        }
    }
}

impl Instances {
    pub fn new(operators: Box<dyn Operators>, format: Rc<dyn Format>, registry: Registry) -> Self {
        Self {
            operators,
            format,
            registry,
            all: Slab::new(),
            timers: Timers::default(),
            store: StateStore::new(),
        }
    }

    pub fn compile(
        &self,
        Pattern { condition, memory, .. }: &Pattern,
    ) -> Result<Selection, Mistake> {
        let Self { operators, format, registry, .. } = self;
        BuildContext { operators: &**operators, format, registry, budget: &memory.state }
            .compile(condition.clone())
    }

    /// Gives `event` to the instance of its origin scopes. It also says whether the event is lost,
    /// since the instance is too far behind.
    pub fn offer(
        &mut self,
        (rule, pattern): (usize, &mut Pattern),
        event: &Event<'_>,
        now: Time,
    ) -> (Results, bool) {
        let instance = self.find_or_make(rule, pattern, &event.publisher().origin_scopes);
        let (mut given, is_lost) = match instance {
            Some(id) => self.advance(id, |operator| offer_to(operator, event, now)),
            None => (Results::at(now), false),
        };
        if pattern.by_origin.len() > MAX_PER_RULE
            && let Some(id) =
                pattern.oldest_first.pop_front().and_then(|it| pattern.by_origin.remove(&it))
        {
            self.all.remove(id);
            self.timers.set(id, None);
            given.count_eviction();
        }
        (given, is_lost)
    }

    /// Hands an instance its stored `parts`, and returns how many it could not read.
    #[cfg(feature = "_durable")]
    pub fn restore(
        &mut self,
        (rule, pattern): (usize, &mut Pattern),
        origin_scopes: &Option<OriginScopes>,
        parts: Vec<crate::query::operator::StoredPart>,
        now: Time,
    ) -> u64 {
        let Some(id) = self.find_or_make(rule, pattern, origin_scopes) else { return 0 };
        let Instance { operator, state, .. } = &self.all[id];
        let lost = state.restore(parts, now);
        self.timers.set(id, operator.deadline());
        lost
    }

    fn find_or_make(
        &mut self,
        rule: usize,
        pattern: &mut Pattern,
        origin_scopes: &Option<OriginScopes>,
    ) -> Option<usize> {
        if let Some(id) = pattern.by_origin.get(origin_scopes) {
            return Some(*id);
        }
        let mut selection = self.compile(pattern).ok()?;
        pattern.memory.add_backlog(&mut selection);
        let operator = selection.operator.take()?;
        let state = self.store.keep(selection, pattern.definition, origin_scopes.as_ref())?;
        let id = self.all.insert(Instance { rule, operator, state });
        pattern.by_origin.insert(origin_scopes.clone(), id);
        pattern.oldest_first.push_back(origin_scopes.clone());
        Some(id)
    }

    /// Gives the instances the new positions of their rules, and ends those whose rule has none.
    pub fn renumber(&mut self, moves: &HashMap<usize, usize>) {
        self.all.retain(|id, instance| {
            let position = moves.get(&instance.rule).inspect(|it| instance.rule = **it);
            if position.is_none() {
                self.timers.set(id, None);
            }
            position.is_some()
        });
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    /// What the instances give whose deadlines have come, each with the position of its rule. If that
    /// is much, the rest stay due.
    pub fn tick(&mut self, now: Time) -> Vec<(usize, Results)> {
        let (mut given, mut room) = (Vec::new(), ROOM_PER_TURN);
        // An instance needs room for a tick and a key to get anywhere.
        while room > 1
            && let Some(id) = self.timers.pop_due(now)
        {
            let results = self.advance(id, |operator| catch_up_within(operator, now, room));
            room = results.room().min(room - 1);
            given.push((self.all[id].rule, results));
        }
        given
    }

    fn advance<T>(&mut self, id: usize, step: impl FnOnce(&mut dyn Operator) -> T) -> T {
        let operator = &mut *self.all[id].operator;
        let given = step(operator);
        self.timers.set(id, operator.deadline());
        given
    }
}
