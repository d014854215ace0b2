//! The subscriptions of one session.

use hashbrown::HashTable;

use crate::types::ids::SubscriptionId;

/// Subscriptions by the hash of their names. Most devices have one, which needs no table.
#[derive(Debug, Default)]
pub(crate) struct SubscriptionSet {
    /// One subscription that is kept outside the table.
    inline: Option<SubscriptionId>,
    others: Option<Box<HashTable<SubscriptionId>>>,
}

impl SubscriptionSet {
    pub fn len(&self) -> usize {
        usize::from(self.inline.is_some()) + self.others.as_ref().map_or(0, |table| table.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &SubscriptionId> {
        self.inline.iter().chain(self.others.iter().flat_map(|table| table.iter()))
    }

    pub fn find(
        &self,
        hash: u64,
        is_it: impl Fn(&SubscriptionId) -> bool,
    ) -> Option<SubscriptionId> {
        self.inline.filter(&is_it).or_else(|| self.others.as_ref()?.find(hash, is_it).copied())
    }

    /// Adds a subscription that the set does not have.
    pub fn insert(&mut self, id: SubscriptionId, hash_of: impl Fn(&SubscriptionId) -> u64) {
        match self.inline {
            None => self.inline = Some(id),
            Some(_) => {
                _ = self.others.get_or_insert_default().insert_unique(hash_of(&id), id, hash_of)
            }
        }
    }

    pub fn remove(&mut self, hash: u64, id: SubscriptionId) {
        if self.inline.take_if(|it| *it == id).is_none()
            && let Some(table) = &mut self.others
            && let Ok(entry) = table.find_entry(hash, |it| *it == id)
        {
            entry.remove();
        }
    }
}
