//! Small sets of products that stand for all.

use std::collections::BTreeSet;

use crate::model::{Feature, FeatureId, Model, Selection};
use crate::resolve::resolve;
use crate::solver::Solver;

/// A feature, and whether a product has it.
type Wish = (FeatureId, bool);

fn grants(product: &Selection, (id, on): Wish) -> bool {
    product.contains(&id) == on
}

impl Model {
    /// Products among which each two features occur in each way that the model allows: both, either
    /// alone, and neither. They are always the same.
    #[doc(hidden)]
    pub fn pairwise_sample(&self) -> Vec<Vec<&Feature>> {
        let mut solver = Solver::new(self);
        let wishes = self.all_wishes();
        let pairs = wishes.iter().flat_map(|&a| wishes.iter().map(move |&b| [a, b]));
        let mut uncovered: BTreeSet<_> =
            pairs.filter(|pair @ [a, b]| a.0 < b.0 && solver.find(pair).is_some()).collect();
        let mut sample = Vec::new();
        while let Some(&first) = uncovered.first() {
            let product = self.extend(first, &uncovered, &mut solver);
            uncovered.retain(|pair| !pair.iter().all(|wish| grants(&product, *wish)));
            sample.push(self.features_in(&product));
        }
        sample
    }

    /// A product with the pair `first`. Each other feature is on or off, whichever covers more pairs.
    fn extend(
        &self,
        first: [Wish; 2],
        uncovered: &BTreeSet<[Wish; 2]>,
        solver: &mut Solver,
    ) -> Selection {
        let mut settled = first.to_vec();
        let mut open = self.all_wishes();
        loop {
            open.retain(|wish| settled.iter().all(|(id, _)| *id != wish.0));
            let meets = |a: Wish, others: &[Wish]| {
                others.iter().filter(|&&b| uncovered.contains(&[a.min(b), a.max(b)])).count()
            };
            // An open partner may yet be settled the other way, and so counts half.
            let gain = |wish: &&Wish| 2 * meets(**wish, &settled) + meets(**wish, &open);
            let Some(&(id, on)) = open.iter().max_by_key(gain) else { break };
            let is_allowed = solver.find(&[&settled[..], &[(id, on)]].concat()).is_some();
            settled.push((id, on == is_allowed));
        }
        settled.into_iter().filter(|(_, on)| *on).map(|(id, _)| id).collect()
    }

    /// A product of these features, what they require, and the first option of each open choice.
    #[doc(hidden)]
    pub fn least_product_with(&self, features: &[&Feature]) -> Vec<&Feature> {
        let mut wanted = Vec::from_iter(features.iter().map(|feature| feature.id));
        loop {
            let resolution = resolve(self, &wanted);
            match resolution.choices.iter().find_map(|choice| choice.options.first()) {
                Some(&option) => wanted.push(option),
                None => return self.features_in(&resolution.selected),
            }
        }
    }

    fn all_wishes(&self) -> Vec<Wish> {
        self.features.iter().flat_map(|it| [(it.id, true), (it.id, false)]).collect()
    }

    fn features_in(&self, product: &Selection) -> Vec<&Feature> {
        product.iter().map(|&id| self.get(id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::random_model;

    #[test]
    fn the_sample_is_valid_and_has_each_pair_that_any_product_has() {
        for seed in 0..200 {
            let model = random_model(&mut fastrand::Rng::with_seed(seed), 7, 8);
            let is_valid =
                |it: &Selection| !model.constraints.iter().any(|rule| rule.is_broken_by(it));
            let pairs_in = |it: Selection| {
                let wish = move |index| (index, it.contains(&FeatureId(index)));
                (0..49).map(move |both| (wish(both / 7), wish(both % 7)))
            };
            let all = (0..128)
                .map(|bits| (0..7).filter(|it| bits >> it & 1 == 1).map(FeatureId).collect());
            let sample = model.pairwise_sample();
            let sample =
                Vec::from_iter(sample.iter().map(|it| it.iter().map(|it| it.id).collect()));
            assert!(sample.iter().all(is_valid), "seed {seed}");
            let covered = BTreeSet::from_iter(sample.into_iter().flat_map(pairs_in));
            assert_eq!(covered, all.filter(is_valid).flat_map(pairs_in).collect(), "seed {seed}");
        }
    }
}
