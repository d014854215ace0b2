//! Later features yield their names to extensions that had them first.

use std::collections::BTreeSet;

use super::{FeatureEntry, ModelFile};

impl ModelFile {
    /// Takes out the features that must yield, and those that cannot do without them.
    pub(super) fn give_way(&mut self, is_claimed: &dyn Fn(&str) -> bool) {
        let mut gone = BTreeSet::new();
        for dimension in &self.dimension {
            let is_late = dimension.feature.iter().all(|feature| feature.yields);
            for feature in dimension.feature.iter().filter(|feature| feature.yields) {
                let provided = feature.provides.values().flatten();
                let mut names = provided.chain(feature.setting.iter().map(|it| &it.name));
                if is_claimed(&feature.name)
                    || names.any(|name| is_claimed(name))
                    || (is_late && is_claimed(&dimension.name))
                {
                    gone.insert(feature.name.clone());
                }
            }
        }
        let mut is_settled = gone.is_empty();
        while !is_settled {
            is_settled = true;
            for dimension in &mut self.dimension {
                dimension.feature.retain(|feature| !gone.contains(&feature.name));
                for feature in &mut dimension.feature {
                    if !feature.do_without(&gone) {
                        gone.insert(feature.name.clone());
                        is_settled = false;
                    }
                }
            }
        }
        self.dimension.retain(|dimension| !dimension.feature.is_empty());
    }
}

impl FeatureEntry {
    /// Forgets the features that are `gone`, and says whether it can still be selected.
    fn do_without(&mut self, gone: &BTreeSet<String>) -> bool {
        let any_left = |of: &mut Vec<String>| {
            of.retain(|name| !gone.contains(name));
            !of.is_empty()
        };
        self.excludes.retain(|it| !gone.contains(&it.feature));
        self.expects_any.retain_mut(|it| any_left(&mut it.of));
        self.requires_any.iter_mut().all(|it| any_left(&mut it.of))
            && self.requires.iter().all(|it| !gone.contains(&it.feature))
    }
}
