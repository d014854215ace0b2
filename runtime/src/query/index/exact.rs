//! Topics that match only themselves.

use std::hash::{BuildHasher, Hasher};

use compact_str::CompactString;
use foldhash::fast::RandomState;

use super::Table;

/// A value for each topic. Short topics sit in the table itself, which saves a cache miss.
#[derive(Default)]
pub struct Exact<V> {
    table: Table<(CompactString, V)>,
    hasher: RandomState,
}

/// A topic is hashed alone, so it needs no terminator as `Hash for str` adds.
#[inline(always)]
fn hash_topic(hasher: &RandomState, topic: &str) -> u64 {
    let mut state = hasher.build_hasher();
    state.write(topic.as_bytes());
    state.finish()
}

impl<V: Default> Exact<V> {
    /// The value of `topic`, which is added if it is new.
    pub fn entry(&mut self, topic: &str) -> &mut V {
        let hash = |topic: &str| hash_topic(&self.hasher, topic);
        let make = || (topic.into(), V::default());
        &mut self.table.find_or_insert(hash(topic), |it| it.0 == topic, |it| hash(&it.0), make).1
    }

    /// The value of `topic`.
    #[inline]
    pub fn get(&self, topic: &str) -> Option<&V> {
        if self.table.is_empty() {
            return None;
        }
        self.table.find(hash_topic(&self.hasher, topic), |it| it.0 == topic).map(|(_, value)| value)
    }

    /// Removes `topic` and its value.
    pub fn remove(&mut self, topic: &str) {
        self.table.remove(hash_topic(&self.hasher, topic), |it| it.0 == topic);
    }
}
