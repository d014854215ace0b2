//! The subscriptions of one session.

use hashbrown::HashTable;

use crate::types::ids::SubscriptionId;

/// Subscriptions by the hash of their names. Most devices have one, which needs no table.
#[derive(Debug, Default)]
pub(crate) struct SubscriptionSet {
    /// One subscription that is kept outside the table.
    inline: Option<SubscriptionId>,
    /// Each has its hash beside it, so that a large table grows without reading the names.
    others: Option<Box<HashTable<(SubscriptionId, u32)>>>,
}

/// `hashbrown` takes the bucket from the low bits of a hash, and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl SubscriptionSet {
    pub fn len(&self) -> usize {
        usize::from(self.inline.is_some()) + self.others.as_ref().map_or(0, |table| table.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &SubscriptionId> {
        let others = self.others.iter().flat_map(|table| table.iter());
        self.inline.iter().chain(others.map(|(id, _)| id))
    }

    pub fn find(
        &self,
        hash: u32,
        is_it: impl Fn(&SubscriptionId) -> bool,
    ) -> Option<SubscriptionId> {
        let in_table = || self.others.as_ref()?.find(widen(hash), |(id, _)| is_it(id));
        self.inline.filter(&is_it).or_else(|| in_table().map(|(id, _)| *id))
    }

    /// Adds a subscription that the set does not have.
    pub fn insert(&mut self, hash: u32, id: SubscriptionId) {
        if self.inline.is_none() {
            return self.inline = Some(id);
        }
        let table = self.others.get_or_insert_default();
        table.insert_unique(widen(hash), (id, hash), |(_, hash)| widen(*hash));
    }

    pub fn remove(&mut self, hash: u32, id: SubscriptionId) {
        if self.inline.take_if(|it| *it == id).is_none()
            && let Some(table) = &mut self.others
            && let Ok(entry) = table.find_entry(widen(hash), |(it, _)| *it == id)
        {
            entry.remove();
        }
        self.others.take_if(|table| table.is_empty());
    }
}
