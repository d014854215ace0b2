//! Which Cargo features and optional dependencies follow from a choice of features.

use std::collections::BTreeSet;

use toml::{Table, Value};

/// The features of one package that a build may have, and all that they turn on.
pub(crate) struct Features(BTreeSet<String>);

impl Features {
    /// `chosen`, and what they imply by the `[features]` of `manifest`.
    pub fn of<'a>(manifest: &'a Table, chosen: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut entries, mut pending) = (BTreeSet::new(), Vec::from_iter(chosen));
        while let Some(entry) = pending.pop() {
            if entries.insert(entry.to_owned()) {
                let implied = manifest.get("features").and_then(|all| all.get(entry)?.as_array());
                pending.extend(implied.into_iter().flatten().filter_map(Value::as_str));
            }
        }
        Self(entries)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.0.contains(feature)
    }

    /// The features that they turn on in a dependency.
    pub fn passed_to(&self, dependency: &str) -> impl Iterator<Item = &str> {
        let passed = self.0.iter().filter_map(|entry| entry.split_once('/'));
        passed.filter(move |(to, _)| to.trim_end_matches('?') == dependency).map(|(_, it)| it)
    }

    /// Whether they name an optional dependency.
    pub fn mention(&self, dependency: &str) -> bool {
        self.has(&format!("dep:{dependency}")) || self.passed_to(dependency).next().is_some()
    }
}

impl IntoIterator for Features {
    type Item = String;
    type IntoIter = std::collections::btree_set::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
