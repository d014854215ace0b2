//! Where each feature stands in a product file, valid or not: what an editor shows beside it.

use crate::model::{Feature, Model};
use crate::product_file;
use crate::resolve::resolve;
use crate::solver::Solver;
use crate::source::Source;

/// Why a product has a feature or lacks it. Each list has the steps that lead there.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// The file names it, or leaves its dimension at the default.
    Chosen,
    /// Something that the file has needs it.
    Forced(Vec<String>),
    /// It conflicts with what the file has.
    Excluded(Vec<String>),
    /// It can be added.
    Free,
}

impl Model {
    /// The standing of each feature, in the order of the model.
    #[doc(hidden)]
    pub fn outlook(&self, source: &Source) -> Vec<(&Feature, Standing)> {
        let (file, _) = product_file::read(self, source);
        let (wanted, mut solver) = (file.wanted(), Solver::new(self));
        let resolution = resolve(self, &wanted);
        // A conflict among the chosen must not make all others look excluded.
        let exclusions = resolution.conflicts.iter().flat_map(|proof| &proof.chain);
        exclusions.filter(|it| it.any_of.is_empty()).for_each(|it| solver.waive(it));
        let mut standing = |feature: &Feature| {
            let id = feature.id;
            if let Some(addition) = resolution.addition(id) {
                Standing::Forced(addition.reasons(self))
            } else if let Some(need) = file.needs.iter().find(|need| need.feature == id) {
                Standing::Forced(need.reasons.clone())
            } else if wanted.contains(&id) {
                Standing::Chosen
            } else if let Some(reasons) = file.exclusions.iter().find_map(|it| {
                let barred = self.feature(it.feature).ok()?.id;
                let chain =
                    if barred == id { Vec::new() } else { solver.forces(&[id], barred)?.chain };
                let last = format!("rule {} excludes `{}`: {}", it.rule, it.feature, it.reason);
                Some(chain.iter().map(ToString::to_string).chain([last]).collect())
            }) {
                Standing::Excluded(reasons)
            } else if let Some(proof) = solver.conflict(&[&[id], &wanted[..]].concat()) {
                Standing::Excluded(proof.chain.iter().map(ToString::to_string).collect())
            } else {
                Standing::Free
            }
        };
        self.features.iter().map(|feature| (feature, standing(feature))).collect()
    }
}
