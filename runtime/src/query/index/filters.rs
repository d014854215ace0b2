//! An index of topic filters, with or without wildcards.

use super::Exact;
use super::trie::Trie;
use crate::types::topics;

/// A value for each topic filter. Filters without wildcards are hashed, so that the trie, which
/// costs a look-up for each level, holds only those that need it.
#[derive(Default)]
pub struct TopicIndex<V> {
    exact: Exact<V>,
    wild: Trie<V>,
}

impl<V: Default> TopicIndex<V> {
    /// The value of `filter`, which is added if it is new.
    pub fn entry(&mut self, filter: &str) -> &mut V {
        if topics::has_wildcards(filter) {
            self.wild.entry(filter)
        } else {
            self.exact.entry(filter)
        }
    }

    /// Removes `filter` and its value.
    pub fn remove(&mut self, filter: &str) {
        if topics::has_wildcards(filter) {
            self.wild.remove(filter)
        } else {
            self.exact.remove(filter)
        }
    }

    /// Visits the value of each filter that matches `topic`, once. It gives the number of nodes
    /// that the trie has taken it through.
    #[inline]
    pub fn visit(&self, topic: &str, mut visit: impl FnMut(&V)) -> usize {
        if let Some(value) = self.exact.get(topic) {
            visit(value);
        }
        self.wild.visit(topic, &mut visit)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::types::topics::tests::{random_filter, random_topic};

    #[test]
    fn finds_exactly_the_filters_that_match_as_they_come_and_go() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut index = TopicIndex::<String>::default();
        let mut present = BTreeSet::new();
        for _ in 0..3000 {
            let filter = random_filter(&mut rng);
            if present.remove(&filter) {
                index.remove(&filter);
            } else {
                index.entry(&filter).clone_from(&filter);
                present.insert(filter);
            }
            let topic = random_topic(&mut rng);
            let mut found = Vec::new();
            index.visit(&topic, |filter| found.push(filter.clone()));
            found.sort();
            let expected = present.iter().filter(|filter| topics::matches(filter, &topic));
            assert_eq!(found, expected.cloned().collect::<Vec<_>>(), "on {topic}");
        }
        present.iter().for_each(|filter| index.remove(filter));
        assert!(index.wild.is_empty(), "nodes outlive their filters");
    }
}
