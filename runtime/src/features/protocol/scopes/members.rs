//! Which scopes a name is a member of.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::graph::{ScopeId, ScopeIds};

/// Patterns by what stands before their first `*`, so that a name is held against few of them.
#[derive(Default)]
pub(super) struct MemberIndex {
    by_prefix: HashMap<Box<str>, Vec<(Box<str>, ScopeId)>>,
    prefix_lengths: BTreeSet<usize>,
}

impl MemberIndex {
    pub fn add(&mut self, pattern: &str, scope: ScopeId) {
        let prefix = pattern.split('*').next().unwrap_or_default();
        self.prefix_lengths.insert(prefix.len());
        self.by_prefix.entry(prefix.into()).or_default().push((pattern.into(), scope));
    }

    /// In the order of their names.
    pub fn scopes_of(&self, name: &str) -> ScopeIds {
        let prefixes = self.prefix_lengths.iter().filter_map(|length| name.get(..*length));
        let patterns = prefixes.filter_map(|prefix| self.by_prefix.get(prefix)).flatten();
        let mut scopes: ScopeIds =
            patterns.filter(|(pattern, _)| fits(name, pattern)).map(|(_, scope)| *scope).collect();
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }
}

/// Whether `name` is `pattern` with some text for each `*`.
pub(super) fn fits(name: &str, pattern: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return name == pattern };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let skip_past = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    between.is_some_and(|between| {
        middle
            .split('*')
            .try_fold(0, |at, part| Some(at + skip_past(&between[at..], part)?))
            .is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for (name, pattern, expected) in [
            ("line1-a", "line1-*", true),
            ("line1-", "line1-*", true),
            ("line10-a", "line1-*", false),
            ("line1", "line", false),
            ("aba", "ab*ba", false),
            ("x-é-y-z", "*-é-*-*", true),
            ("x-y", "*-*-*", false),
            ("", "*", true),
        ] {
            assert_eq!(fits(name, pattern), expected, "{name} and {pattern}");
        }
    }
}
