//! Which client was the last to make each subscription of a mailbox, and what it so takes in memory.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use crate::types::ids::SessionId;

/// What a subscription takes here and in its mailbox, beside its text.
const ENTRY: u64 = 224;

/// A client id, the string of a subscription, and the mailbox session.
type Key = (Rc<str>, Rc<str>, SessionId);

#[derive(Default)]
pub(super) struct Holders {
    /// With what the subscription takes in the kernel.
    all: BTreeMap<Key, u64>,
    bytes_by_client: HashMap<Rc<str>, u64>,
    bytes: u64,
}

impl Holders {
    /// What this table takes.
    pub fn memory(&self) -> u64 {
        self.bytes
    }

    /// What a client's subscriptions take, in all mailboxes.
    pub fn memory_of(&self, client: &str) -> u64 {
        self.bytes_by_client.get(client).copied().unwrap_or(0)
    }

    /// Adds a subscription that it does not have.
    pub fn insert(&mut self, key: Key, in_kernel: u64) {
        self.bytes += cost(&key);
        *self.bytes_by_client.entry(Rc::clone(&key.0)).or_default() += cost(&key) + in_kernel;
        self.all.insert(key, in_kernel);
    }

    /// Says whether it was there.
    pub fn remove(&mut self, key: Key) -> bool {
        let Some(in_kernel) = self.all.remove(&key) else { return false };
        self.bytes -= cost(&key);
        match self.memory_of(&key.0) - cost(&key) - in_kernel {
            0 => self.bytes_by_client.remove(&key.0),
            left => self.bytes_by_client.insert(key.0, left),
        };
        true
    }

    /// The mailbox sessions in which `client` holds `subscription`.
    pub fn mailboxes(&self, client: &str, subscription: &str) -> impl Iterator<Item = SessionId> {
        let first = (client.into(), subscription.into(), SessionId::from_index(0));
        let keys = self.all.range::<Key, _>(first..).map(|(key, _)| key);
        keys.take_while(move |key| *key.0 == *client && *key.1 == *subscription).map(|key| key.2)
    }
}

fn cost((client, subscription, _): &Key) -> u64 {
    ENTRY + (client.len() + subscription.len()) as u64
}
