//! A built-in feature that a product does not select gives its names up to the product's plug-ins.

use std::collections::BTreeSet;

use super::{DimensionEntry, FeatureEntry, ModelFile};

/// What decides which built-in features a product's model goes without.
#[derive(Clone, Copy)]
pub(crate) struct Shadowing<'a> {
    /// Whether a plug-in, or a setting of one, has this name.
    pub is_claimed: &'a dyn Fn(&str) -> bool,
    /// The built-in features that the product selects.
    pub selected: &'a BTreeSet<String>,
}

impl ModelFile {
    /// Takes out the features that are shadowed, and those that cannot do without them.
    pub(super) fn remove_shadowed(&mut self, shadowing: Shadowing<'_>) {
        let Shadowing { is_claimed, selected } = shadowing;
        let stays =
            |feature: &FeatureEntry| feature.origin.is_some() || selected.contains(&feature.name);
        let mut count = self.features().count();
        for dimension in &mut self.dimension {
            let is_shadowed = is_claimed(&dimension.name) && !dimension.feature.iter().any(stays);
            dimension
                .feature
                .retain(|it| stays(it) || !(is_shadowed || it.names().any(is_claimed)));
        }
        // Each round may leave other features without one that they require.
        while std::mem::replace(&mut count, self.features().count()) != count {
            self.dimension.retain(|dimension| !dimension.feature.is_empty());
            let left = self.names_for_constraints();
            self.dimension.iter_mut().for_each(|dimension| dimension.keep_to(&left));
        }
    }

    fn features(&self) -> impl Iterator<Item = &FeatureEntry> {
        self.dimension.iter().flat_map(|dimension| &dimension.feature)
    }

    /// What a built-in constraint can still name: dimensions, roles and built-in features.
    fn names_for_constraints(&self) -> BTreeSet<String> {
        let built_in = self.features().filter(|it| it.origin.is_none()).map(|it| &it.name);
        let roles = self.features().flat_map(|feature| &feature.roles);
        self.dimension.iter().map(|it| &it.name).chain(roles).chain(built_in).cloned().collect()
    }
}

impl DimensionEntry {
    fn keep_to(&mut self, left: &BTreeSet<String>) {
        self.default.retain(|name| left.contains(name));
        self.fallback.take_if(|name| !left.contains(name));
        self.feature.retain_mut(|feature| feature.origin.is_some() || feature.keep_to(left));
    }
}

impl FeatureEntry {
    /// Its own name, those that it provides to clients, and those of its settings.
    fn names(&self) -> impl Iterator<Item = &str> {
        let provided = self.provides.iter().filter(|(kind, _)| *kind != "capability");
        let settings = self.setting.iter().map(|setting| &setting.name);
        provided
            .flat_map(|(_, names)| names)
            .chain(settings)
            .chain([&self.name])
            .map(String::as_str)
    }

    /// Forgets the names that are not `left`, and says whether it can still be selected.
    fn keep_to(&mut self, left: &BTreeSet<String>) -> bool {
        let any_left = |of: &mut Vec<String>| {
            of.retain(|name| left.contains(name));
            !of.is_empty()
        };
        self.excludes.retain(|it| left.contains(&it.feature));
        self.expects_any.retain_mut(|it| any_left(&mut it.of));
        self.requires_any.iter_mut().all(|it| any_left(&mut it.of))
            && self.requires.iter().all(|it| left.contains(&it.feature))
    }
}
