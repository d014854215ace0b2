//! `sequence(step, step, within: 5s, by: key)`.

use std::cmp::Reverse;
use std::rc::Rc;
use std::time::Duration;

use brokersmith_macros::Plugin;

use super::partials::{Partial, Partials};
use super::stage::Queue;
use super::steps::{self, Step};
use super::stored;
use crate::query::filter::Argument;
#[cfg(feature = "_durable")]
use crate::query::operator::Saved;
use crate::query::operator::{Arguments, Budget, Built, By, Input, Items, Key, Keyed, State};
use crate::query::stream::{Item, Operator, Results};
use crate::types::event::Event;
use crate::types::time::{Time, earliest};

/// The most partial matches of one key, if a step reads earlier ones and so may have to test each.
const MAX_CORRELATED: usize = 10_000;

/// Events that follow one another, or fail to, within a time.
#[derive(Plugin)]
#[plugin(operator, name = "sequence", build = Matcher::build)]
pub(super) struct Parameters {
    #[plugin(argument)]
    steps: Vec<Argument>,
    #[plugin(key)]
    within: Duration,
    #[plugin(key)]
    by: By,
}

/// Finds the events that fill its steps.
struct Matcher {
    /// The last stage comes first, so that what has advanced a match does not meet it again. In a
    /// stage, `absent` comes last: an event that fills the next step is not between the two.
    steps: Vec<Step>,
    rules: Rules,
    by: By,
    keys: Keyed<Partials>,
    /// The keys that have delivered for this event or tick. What has completed a match does not also
    /// fill an earlier step of the next.
    cleared: foldhash::HashSet<Key>,
}

/// What follows from the arguments as a whole.
#[derive(Clone, Copy)]
struct Rules {
    within: Duration,
    /// How many events a whole match has.
    length: usize,
    /// Whether the last step is `absent`, so that a match is whole only when its time is up.
    ends_in_absence: bool,
    max_partials: usize,
    /// The most places in which one match is filed.
    ranks: usize,
}

impl Matcher {
    fn build(parameters: Parameters, arguments: &mut Arguments<'_, '_>) -> Built {
        let Parameters { steps, within, by } = parameters;
        let mut steps = steps::bind(steps, arguments)?;
        let is_correlated = steps.iter().any(|step| step.correlation.is_some());
        let ranks = |step: &Step| step.correlation.as_ref().map_or(0, |it| it.max_ranks());
        let stages = steps.chunk_by(|a, b| a.stage == b.stage);
        let rules = Rules {
            ranks: stages.map(|stage| stage.iter().map(ranks).sum()).max().unwrap_or(0),
            within,
            length: steps.iter().filter(|step| !step.is_absent).count(),
            ends_in_absence: steps.last().is_some_and(|step| step.is_absent),
            max_partials: if is_correlated { MAX_CORRELATED } else { usize::MAX },
        };
        steps.sort_by_key(|step| (Reverse(step.stage), step.is_absent));
        let keys = Keyed::new(arguments.budget());
        Ok(Box::new(Self { steps, rules, by, keys, cleared: <_>::default() }))
    }

    /// Takes what one event or one tick brings through each step's input.
    fn advance(&mut self, out: &mut Results, pull: impl Fn(&mut Input, &mut Results) -> Items) {
        for position in 0..self.steps.len() {
            let (later, [step, ..]) = self.steps.split_at_mut(position) else { break };
            for item in pull(&mut step.input, out) {
                let Some(key) = self.by.key(&item, out.now()) else { continue };
                if self.rules.length > 1 && self.cleared.contains(&key) {
                    continue;
                }
                let has_delivered = self.keys.update(&key, out, |partials, budget, out| {
                    self.rules.apply((step, later), (&key, &item), partials, budget, out)
                });
                if has_delivered {
                    self.cleared.insert(key);
                }
            }
        }
        if !out.is_cut_short() {
            self.cleared = <_>::default();
        }
    }
}

impl Rules {
    /// Applies an item that has come through a step's input, and says whether it completed a match.
    /// `later` has the steps of all later stages.
    fn apply(
        self,
        (step, later): (&mut Step, &[Step]),
        (key, item): (&Key, &Item),
        partials: &mut Partials,
        budget: &Budget,
        out: &mut Results,
    ) -> bool {
        let now = out.now();
        let mut concerned = match (step.stage, &mut step.correlation) {
            (0, _) => {
                let charge = |bytes| budget.overdraw(bytes);
                Queue::from([Partial::new(self.length, self.ranks, now + self.within, charge)])
            }
            (stage, None) => partials.take(stage),
            (stage, Some(correlation)) => {
                partials.take_from(stage, |waiting| correlation.take_fitting(waiting, item, now))
            }
        };
        if step.is_absent || concerned.is_empty() {
            return false;
        }
        let filled = step.fill(item, now, budget);
        if step.stage + 1 == self.length && !self.ends_in_absence {
            concerned[0].events.push(filled);
            concerned[0].deliver(out);
            partials.clear();
            return true;
        }
        for partial in &mut concerned {
            partial.events.push(Rc::clone(&filled));
            self.rank(partial, later, now);
        }
        stored::save(key, &filled, concerned.iter());
        partials.add(step.stage + 1, concerned);
        if partials.len() > self.max_partials {
            partials.evict();
            out.count_eviction();
        }
        false
    }

    /// Works out where a match is filed for those of `steps` that it waits for.
    fn rank(self, Partial { events, ranks, .. }: &mut Partial, steps: &[Step], now: Time) {
        if self.ranks > 0 {
            let next = steps.iter().filter(|it| it.stage == events.len());
            let mut all = Vec::with_capacity(self.ranks);
            next.filter_map(|it| it.correlation.as_ref())
                .for_each(|it| it.ranks(events, now, &mut all));
            *ranks = all.into();
        }
    }
}

impl Operator for Matcher {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        self.advance(out, |input, out| input.push(event, out));
    }

    fn deadline(&self) -> Option<Time> {
        self.steps.iter().map(|step| step.input.deadline()).fold(self.keys.deadline(), earliest)
    }

    fn tick(&mut self, out: &mut Results) {
        // `within` excludes its end, so matches end before the results of this moment reach them.
        self.keys.tick(out, |_, partials, out| {
            while partials.deadline().is_some_and(|ends| ends <= out.now()) {
                if let Some(whole) =
                    partials.pop().filter(|it| it.events.len() == self.rules.length)
                {
                    whole.deliver(out);
                    partials.clear();
                }
            }
        });
        self.advance(out, Input::tick);
    }

    #[cfg(feature = "_durable")]
    fn restore(&mut self, saved: Saved) {
        let (now, Self { steps, rules, keys, .. }) = (saved.now(), self);
        for stored::StoredMatch { key, ends, events, part } in stored::load(saved) {
            let mut filled = events.iter().enumerate();
            if events.is_empty()
                || !filled.all(|(stage, it)| steps.iter().any(|step| step.could_hold(stage, it)))
            {
                continue;
            }
            let mut partial =
                Partial::new(rules.length, rules.ranks, ends, |bytes| part.adopt(bytes));
            partial.events.extend(events);
            rules.rank(&mut partial, steps, now);
            keys.restore(&key, |partials| {
                partials.add(partial.events.len(), Queue::from([partial]))
            });
        }
    }
}
