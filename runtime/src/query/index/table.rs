//! A hash table that grows without a long pause.

use hashbrown::HashTable;

/// A table of this many entries is split, once, into [`SHARDS`]. Each then grows by itself, so
/// that among a million entries a step moves a few thousand.
const SPLIT_AT: usize = 28_000;
const SHARDS: usize = 256;

/// Entries by a hash that the caller computes.
#[derive(Debug)]
pub struct Table<T> {
    /// Until it is split.
    whole: HashTable<T>,
    shards: Option<Box<[HashTable<T>; SHARDS]>>,
    len: usize,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { whole: HashTable::new(), shards: None, len: 0 }
    }
}

/// A shard's own table uses the lowest bits of the hash, and the highest.
#[inline]
fn shard_of(hash: u64) -> usize {
    (hash >> 40) as usize % SHARDS
}

impl<T> Table<T> {
    /// How many entries it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The entry that has this hash and `is_it`.
    #[inline]
    pub fn find(&self, hash: u64, is_it: impl FnMut(&T) -> bool) -> Option<&T> {
        self.shards.as_ref().map_or(&self.whole, |all| &all[shard_of(hash)]).find(hash, is_it)
    }

    /// As [`find`](Self::find), to change it.
    pub fn find_mut(&mut self, hash: u64, is_it: impl FnMut(&T) -> bool) -> Option<&mut T> {
        self.shard_mut(hash).find_mut(hash, is_it)
    }

    /// The entry that has this hash and `is_it`, which is made if there is none. `hash_of` gives
    /// the hash of any entry.
    pub fn find_or_insert(
        &mut self,
        hash: u64,
        is_it: impl FnMut(&T) -> bool,
        hash_of: impl Fn(&T) -> u64,
        make: impl FnOnce() -> T,
    ) -> &mut T {
        if self.whole.len() == SPLIT_AT {
            let shards = self.shards.insert(Box::new([const { HashTable::new() }; SHARDS]));
            for entry in std::mem::take(&mut self.whole) {
                let hash = hash_of(&entry);
                shards[shard_of(hash)].insert_unique(hash, entry, &hash_of);
            }
        }
        let shard = self.shards.as_mut().map_or(&mut self.whole, |all| &mut all[shard_of(hash)]);
        let entry = shard.entry(hash, is_it, &hash_of).or_insert_with(|| {
            self.len += 1;
            make()
        });
        entry.into_mut()
    }

    /// Removes the entry that has this hash and `is_it`.
    pub fn remove(&mut self, hash: u64, is_it: impl FnMut(&T) -> bool) {
        if let Ok(entry) = self.shard_mut(hash).find_entry(hash, is_it) {
            entry.remove();
            self.len -= 1;
        }
        if self.is_empty() {
            *self = Self::default();
        }
    }

    fn shard_mut(&mut self, hash: u64) -> &mut HashTable<T> {
        self.shards.as_mut().map_or(&mut self.whole, |all| &mut all[shard_of(hash)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_its_entries_across_the_split() {
        let hash = |number: &u64| number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut table = Table::default();
        for number in (0..30_000).chain(0..30_000) {
            table.find_or_insert(hash(&number), |it| *it == number, hash, || number);
        }
        assert!(table.len() == 30_000 && table.shards.is_some());
        for number in 0..30_000 {
            assert_eq!(table.find(hash(&number), |it| *it == number), Some(&number));
            table.remove(hash(&number), |it| *it == number);
        }
        assert!(table.is_empty() && table.shards.is_none());
    }
}
