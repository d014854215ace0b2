//! Asks a SAT solver what the constraints allow, and finds the shortest proof when they do not.

use std::collections::BTreeSet;

use batsat::{BasicSolver, Lit, SolverInterface, lbool};

use crate::model::{Constraint, FeatureId, Model, Selection};

/// How many sets of constraints to try in search of a proof shorter than a minimal one.
const SEARCH_BUDGET: usize = 20_000;

/// Why some features cannot be had together. Nothing in it can be left out.
#[derive(Debug)]
pub(crate) struct Proof<'m> {
    pub features: Vec<FeatureId>,
    /// In reading order, starting from the first feature.
    pub chain: Vec<&'m Constraint>,
}

/// Something that a query takes to be true, and that can so turn up in an unsatisfiable core.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    With(FeatureId),
    Without(FeatureId),
    Holds(usize),
}

pub(crate) struct Solver<'m> {
    model: &'m Model,
    sat: BasicSolver,
    features: Vec<Lit>,
    /// For each constraint, a literal that switches it on.
    switches: Vec<Lit>,
    in_force: Vec<usize>,
}

impl<'m> Solver<'m> {
    pub fn new(model: &'m Model) -> Self {
        let mut sat = BasicSolver::default();
        // Trying "off" first gives small solutions, which keep the search for proofs narrow.
        let mut literal = || Lit::new(sat.new_var(lbool::FALSE, true), true);
        let features: Vec<_> = model.features.iter().map(|_| literal()).collect();
        let switches: Vec<_> = model.constraints.iter().map(|_| literal()).collect();
        for (constraint, &switch) in model.constraints.iter().zip(&switches) {
            let mut clause = vec![!switch];
            clause.extend(constraint.when.iter().map(|id| !features[id.0]));
            clause.extend(constraint.any_of.iter().map(|id| features[id.0]));
            sat.add_clause_reuse(&mut clause);
        }
        Self { model, sat, features, in_force: (0..switches.len()).collect(), switches }
    }

    /// Whether some product has all of `features`.
    pub fn allows(&mut self, features: &[FeatureId]) -> bool {
        self.satisfiable(&self.facts(features, None))
    }

    /// A small product that has or lacks each of these features, if there is one.
    pub fn find(&mut self, wishes: &[(FeatureId, bool)]) -> Option<Selection> {
        let wishes =
            wishes.iter().map(|&(id, on)| if on { Fact::With(id) } else { Fact::Without(id) });
        let facts = Vec::from_iter(wishes.chain(self.facts(&[], None)));
        self.satisfiable(&facts).then(|| self.solution())
    }

    /// Why no product has all of `features`, if none does.
    pub fn conflict(&mut self, features: &[FeatureId]) -> Option<Proof<'m>> {
        self.refute(self.facts(features, None))
    }

    /// Why every product with `features` has `forced` too, if it does.
    pub fn forces(&mut self, features: &[FeatureId], forced: FeatureId) -> Option<Proof<'m>> {
        self.refute(self.facts(features, Some(forced)))
    }

    /// Ignores a constraint from now on, to see what else is wrong.
    pub fn waive(&mut self, constraint: &Constraint) {
        self.in_force.retain(|&index| !std::ptr::eq(&self.model.constraints[index], constraint));
    }

    fn facts(&self, with: &[FeatureId], without: Option<FeatureId>) -> Vec<Fact> {
        let with = with.iter().copied().map(Fact::With);
        let constraints = self.in_force.iter().copied().map(Fact::Holds);
        without.map(Fact::Without).into_iter().chain(with).chain(constraints).collect()
    }

    fn literal(&self, fact: Fact) -> Lit {
        match fact {
            Fact::With(id) => self.features[id.0],
            Fact::Without(id) => !self.features[id.0],
            Fact::Holds(index) => self.switches[index],
        }
    }

    fn satisfiable(&mut self, facts: &[Fact]) -> bool {
        let assumptions: Vec<_> = facts.iter().map(|&fact| self.literal(fact)).collect();
        self.sat.solve_limited(&assumptions) == lbool::TRUE
    }

    fn refute(&mut self, mut facts: Vec<Fact>) -> Option<Proof<'m>> {
        if self.satisfiable(&facts) {
            return None;
        }
        facts.retain(|&fact| self.sat.unsat_core_contains_var(self.literal(fact).var()));
        let (constraints, premises): (Vec<_>, Vec<_>) =
            self.minimize(facts).into_iter().partition(|fact| matches!(fact, Fact::Holds(_)));
        let constraints = self.shorter(&premises, constraints.len()).unwrap_or(constraints);

        let (mut features, mut chain) = (Vec::new(), Vec::new());
        for fact in self.minimize([premises, constraints].concat()) {
            match fact {
                Fact::With(id) => features.push(id),
                Fact::Holds(index) => chain.push(&self.model.constraints[index]),
                Fact::Without(_) => {}
            }
        }
        Some(Proof { chain: in_reading_order(features.first().copied(), chain), features })
    }

    /// Drops each fact that the contradiction can do without.
    fn minimize(&mut self, mut core: Vec<Fact>) -> Vec<Fact> {
        for index in (0..core.len()).rev() {
            let fact = core.remove(index);
            if self.satisfiable(&core) {
                core.insert(index, fact);
            }
        }
        core
    }

    /// The fewest constraints that contradict `premises`, if fewer than `known` do.
    ///
    /// A minimal core may still be a detour. This searches by size: a set of constraints that has
    /// a solution can only become a proof by gaining a constraint that this solution breaks.
    fn shorter(&mut self, premises: &[Fact], known: usize) -> Option<Vec<Fact>> {
        let mut candidates = BTreeSet::from([Vec::new()]);
        let mut budget = SEARCH_BUDGET;
        for _size in 0..known {
            for candidate in std::mem::take(&mut candidates) {
                budget = budget.checked_sub(1)?;
                if !self.satisfiable(&[premises, &candidate].concat()) {
                    return Some(candidate);
                }
                let solution = self.solution();
                for &index in &self.in_force {
                    if self.model.constraints[index].is_broken_by(&solution) {
                        let mut larger = [&candidate[..], &[Fact::Holds(index)]].concat();
                        larger.sort_unstable();
                        candidates.insert(larger);
                    }
                }
            }
        }
        None
    }

    fn solution(&self) -> Selection {
        let all = (0..self.features.len()).map(FeatureId);
        all.filter(|id| self.sat.value_lit(self.features[id.0]) == lbool::TRUE).collect()
    }
}

/// Orders constraints so that each speaks of a feature that was mentioned as lately as possible.
fn in_reading_order(start: Option<FeatureId>, mut rest: Vec<&Constraint>) -> Vec<&Constraint> {
    let mut mentioned = Vec::from_iter(start);
    let mut chain = Vec::new();
    while !rest.is_empty() {
        let speaks_of = |&id: &FeatureId| {
            rest.iter().position(|constraint| constraint.features().any(|other| other == id))
        };
        let next = rest.remove(mentioned.iter().rev().find_map(speaks_of).unwrap_or(0));
        mentioned.extend(next.features());
        chain.push(next);
    }
    chain
}
