//! Topics that match only themselves.

use std::hash::BuildHasher;

use compact_str::CompactString;
use foldhash::fast::RandomState;

use super::Table;

/// A value for each topic. Short topics sit in the table itself, which saves a cache miss.
#[derive(Default)]
pub struct Exact<V> {
    table: Table<(CompactString, V)>,
    hasher: RandomState,
}

impl<V: Default> Exact<V> {
    /// The value of `topic`, which is added if it is new.
    pub fn entry(&mut self, topic: &str) -> &mut V {
        let hash = |topic: &str| self.hasher.hash_one(topic);
        let make = || (topic.into(), V::default());
        &mut self.table.find_or_insert(hash(topic), |it| it.0 == topic, |it| hash(&it.0), make).1
    }

    /// The value of `topic`.
    #[inline]
    pub fn get(&self, topic: &str) -> Option<&V> {
        if self.table.is_empty() {
            return None;
        }
        self.table.find(self.hasher.hash_one(topic), |it| it.0 == topic).map(|(_, value)| value)
    }

    /// Removes `topic` and its value.
    pub fn remove(&mut self, topic: &str) {
        self.table.remove(self.hasher.hash_one(topic), |it| it.0 == topic);
    }
}
