//! Completes a selection of features: what it forces, what it leaves open, what it cannot have.

use crate::model::{Constraint, FeatureId, Model, Selection};
use crate::solver::{Proof, Solver};

/// What follows from some features. It is a product if there is no conflict and no choice.
#[derive(Debug, Default)]
pub(crate) struct Resolution<'m> {
    pub selected: Selection,
    pub additions: Vec<Addition<'m>>,
    pub conflicts: Vec<Proof<'m>>,
    pub choices: Vec<Choice<'m>>,
}

/// A feature that nobody asked for.
#[derive(Debug)]
pub(crate) struct Addition<'m> {
    pub feature: FeatureId,
    pub cause: Proof<'m>,
    /// Another feature would have done, but the model prefers this one.
    pub is_fallback: bool,
}

/// A constraint that several features would meet, of which only the user can pick one.
#[derive(Debug)]
pub(crate) struct Choice<'m> {
    pub constraint: &'m Constraint,
    pub options: Vec<FeatureId>,
}

impl Addition<'_> {
    /// The steps that lead to the feature.
    pub fn reasons(&self, model: &Model) -> Vec<String> {
        let name = &model.get(self.feature).name;
        let fallback = self.is_fallback.then(|| format!("`{name}` is taken when none is named"));
        self.cause.chain.iter().map(ToString::to_string).chain(fallback).collect()
    }
}

pub(crate) fn resolve<'m>(model: &'m Model, wanted: &[FeatureId]) -> Resolution<'m> {
    let mut solver = Solver::new(model);
    let mut resolution = Resolution {
        selected: wanted.iter().copied().collect(),
        conflicts: conflicts(&mut solver, wanted),
        ..Resolution::default()
    };
    let mut premises = wanted.to_vec();
    loop {
        for feature in model.features.iter().map(|feature| feature.id) {
            if !resolution.selected.contains(&feature)
                && let Some(cause) = solver.forces(&premises, feature)
            {
                resolution.add(Addition { feature, cause, is_fallback: false });
            }
        }
        resolution.choices = choices(model, &mut solver, &resolution.selected);
        let settle = |choice| fallback(model, choice, &resolution.selected);
        let Some(fallback) = resolution.choices.iter().find_map(settle) else { return resolution };
        premises.push(fallback.feature);
        resolution.add(fallback);
    }
}

impl<'m> Resolution<'m> {
    fn add(&mut self, addition: Addition<'m>) {
        self.selected.insert(addition.feature);
        self.additions.push(addition);
    }

    pub fn addition(&self, feature: FeatureId) -> Option<&Addition<'m>> {
        self.additions.iter().find(|addition| addition.feature == feature)
    }
}

/// Finds conflicts, and waives the exclusion behind each, until the solver allows `wanted`.
fn conflicts<'m>(solver: &mut Solver<'m>, wanted: &[FeatureId]) -> Vec<Proof<'m>> {
    let mut conflicts: Vec<Proof<'m>> = Vec::new();
    while let Some(conflict) = solver.conflict(wanted) {
        // Each has an exclusion, since selecting everything meets all other constraints.
        for exclusion in conflict.chain.iter().filter(|constraint| constraint.any_of.is_empty()) {
            solver.waive(exclusion);
        }
        if conflicts.iter().all(|known| known.features != conflict.features) {
            conflicts.push(conflict);
        }
    }
    conflicts
}

fn choices<'m>(model: &'m Model, solver: &mut Solver, selected: &Selection) -> Vec<Choice<'m>> {
    let open = (model.constraints.iter())
        .filter(|constraint| !constraint.any_of.is_empty() && constraint.is_broken_by(selected));
    let mut fits = |option: &FeatureId| {
        solver.allows(&Vec::from_iter(selected.iter().chain([option]).copied()))
    };
    open.map(|constraint| {
        let options = constraint.any_of.iter().copied().filter(&mut fits).collect();
        Choice { constraint, options }
    })
    .collect()
}

/// The option that a selected feature prefers, or else the one that its dimension falls back on.
fn fallback<'m>(
    model: &'m Model,
    choice: &Choice<'m>,
    selected: &Selection,
) -> Option<Addition<'m>> {
    let in_force = model.preferences.iter().filter(|it| it.is_broken_by(selected));
    let preferred = in_force.map(|it| (it.any_of[0], Some(it)));
    let usual = model.dimensions.iter().filter_map(|it| Some((it.fallback?, None)));
    let (feature, preference) = preferred.chain(usual).find(|it| choice.options.contains(&it.0))?;
    let chain = [choice.constraint].into_iter().chain(preference).collect();
    let cause = Proof { features: choice.constraint.when.clone(), chain };
    Some(Addition { feature, cause, is_fallback: true })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::random_model;

    const FEATURES: usize = 7;

    fn selections() -> impl Iterator<Item = Selection> {
        let members = |bits: u32| (0..FEATURES).filter(move |index| bits >> index & 1 == 1);
        (0..1 << FEATURES).map(move |bits| members(bits).map(FeatureId).collect())
    }

    /// By brute force, the selections that have `wanted` and break none of `constraints`.
    fn products(wanted: &[FeatureId], constraints: &[&Constraint]) -> Vec<Selection> {
        selections()
            .filter(|selection| wanted.iter().all(|id| selection.contains(id)))
            .filter(|selection| !constraints.iter().any(|rule| rule.is_broken_by(selection)))
            .collect()
    }

    #[test]
    fn agrees_with_brute_force_on_random_models() {
        let (mut conflicts, mut additions, mut choices) = (0, 0, 0);
        for seed in 0..400 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let model = random_model(&mut rng, FEATURES, 8);
            let all: Vec<_> = model.constraints.iter().collect();
            let wanted = rng.choose_multiple((0..FEATURES).map(FeatureId), 2);
            let resolution = resolve(&model, &wanted);
            let possible = products(&wanted, &all);
            assert_eq!(resolution.conflicts.is_empty(), !possible.is_empty(), "seed {seed}");

            if let Some(Proof { features, chain }) = resolution.conflicts.first() {
                conflicts += 1;
                assert!(products(features, chain).is_empty(), "seed {seed}: not a proof");
                let one_shorter = (0..1u32 << all.len())
                    .filter(|bits| bits.count_ones() as usize + 1 == chain.len());
                for bits in one_shorter {
                    let subset = (0..all.len()).filter(|index| bits >> index & 1 == 1);
                    let subset: Vec<_> = subset.map(|index| all[index]).collect();
                    assert!(!products(features, &subset).is_empty(), "seed {seed}: a detour");
                }
                continue;
            }
            let in_all = |id: &FeatureId| possible.iter().all(|product| product.contains(id));
            let forced: Selection = (0..FEATURES).map(FeatureId).filter(in_all).collect();
            assert_eq!(resolution.selected, forced, "seed {seed}");
            assert_eq!(resolution.choices.is_empty(), possible.contains(&forced), "seed {seed}");
            additions += resolution.additions.len();
            choices += resolution.choices.len();
        }
        assert!(conflicts > 40 && additions > 40 && choices > 40, "the models are too tame");
    }
}
