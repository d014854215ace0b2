//! A queue in which owners take turns, so that one with many items delays no other by much.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashMap;

/// Items by their owner `K`. Those of one owner keep their order.
pub(crate) struct RoundRobin<K, T> {
    /// None is empty.
    queues: HashMap<K, VecDeque<T>>,
    turns: VecDeque<K>,
}

impl<K, T> Default for RoundRobin<K, T> {
    fn default() -> Self {
        Self { queues: HashMap::default(), turns: VecDeque::new() }
    }
}

impl<K: Copy + Eq + Hash, T> RoundRobin<K, T> {
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub fn push(&mut self, owner: K, item: T) {
        self.queue_of(owner).push_back(item);
    }

    /// Takes the first item of the owner whose turn it is.
    pub fn pop(&mut self) -> Option<T> {
        let owner = self.turns.pop_front()?;
        let queue = self.queues.get_mut(&owner)?;
        let item = queue.pop_front();
        if queue.is_empty() {
            self.queues.remove(&owner);
        } else {
            self.turns.push_back(owner);
        }
        item
    }

    fn queue_of(&mut self, owner: K) -> &mut VecDeque<T> {
        self.queues.entry(owner).or_insert_with(|| {
            self.turns.push_back(owner);
            VecDeque::with_capacity(1)
        })
    }

    pub fn has(&self, owner: K) -> bool {
        self.queues.contains_key(&owner)
    }

    /// Puts back an item that is not finished, for its owner's next turn.
    pub fn put_back(&mut self, owner: K, item: T) {
        self.queue_of(owner).push_front(item);
    }

    /// Takes all of an owner's items.
    pub fn remove(&mut self, owner: K) -> VecDeque<T> {
        let items = self.queues.remove(&owner);
        items.inspect(|_| self.turns.retain(|other| *other != owner)).unwrap_or_default()
    }
}
