//! Reads and takes that wait for a tuple.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::repeats::TakeKey;
use super::transactions::TransactionId;
use crate::plugin::Ticket;
use crate::query::filter::Filter;
use crate::types::ids::SessionId;
use crate::types::time::Time;
use crate::types::topics;

/// What a waiter takes in all the indexes, and for each byte of its text.
const OVERHEAD: usize = 2 * size_of::<Search>() + 256;
const BYTES_PER_TOPIC_BYTE: usize = 3;
const BYTES_PER_COMPILED_BYTE: usize = 16;

/// The one that has waited longer has the lower number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaiterId(u64);

/// What a search does with its tuple.
pub(super) enum Purpose {
    Read,
    /// It takes it for good, or into its transaction.
    Take,
    /// It takes it once its reply is acknowledged.
    TakeOnReceipt,
    /// It takes it for good, and a repeat gets the same reply.
    TakeRepeatably(TakeKey),
}

/// A read or a take.
pub(super) struct Search {
    pub caller: SessionId,
    pub transaction: Option<TransactionId>,
    /// The topic filter that its client gave.
    pub wanted: Box<str>,
    /// Where tuples are looked for, which is wider if a boundary changes their topics.
    pub topic: Box<str>,
    pub filter: Option<Filter>,
    pub purpose: Purpose,
    pub until: Time,
    /// The bytes of its topic and its `where`.
    pub size: usize,
}

impl Search {
    /// About how much memory it takes while it waits.
    pub fn memory(&self) -> u64 {
        let per_byte =
            if self.filter.is_some() { BYTES_PER_COMPILED_BYTE } else { BYTES_PER_TOPIC_BYTE };
        (OVERHEAD + self.size * per_byte) as u64
    }
}

#[derive(Default)]
pub(super) struct Waiters {
    last: u64,
    all: BTreeMap<WaiterId, (Search, Ticket)>,
    bytes: usize,
    memory: u64,
    /// Those with a wildcard stand under [`WILDCARD`].
    by_topic: HashMap<Box<str>, BTreeSet<WaiterId>>,
    by_caller: BTreeSet<(SessionId, WaiterId)>,
    by_transaction: BTreeSet<(TransactionId, WaiterId)>,
    by_deadline: BTreeSet<(Time, WaiterId)>,
    by_key: HashMap<TakeKey, WaiterId>,
}

const WILDCARD: &str = "#";

fn heading(topic: &str) -> &str {
    if topics::has_wildcards(topic) { WILDCARD } else { topic }
}

fn filed_under<K: Copy + Ord>(index: &BTreeSet<(K, WaiterId)>, key: K) -> Vec<WaiterId> {
    index.range((key, WaiterId(0))..=(key, WaiterId(u64::MAX))).map(|(_, id)| *id).collect()
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn memory(&self) -> u64 {
        self.memory
    }

    pub fn insert(&mut self, search: Search, ticket: Ticket) {
        self.last += 1;
        let id = WaiterId(self.last);
        self.bytes += search.size;
        self.memory += search.memory();
        self.by_topic.entry(heading(&search.topic).into()).or_default().insert(id);
        self.by_caller.insert((search.caller, id));
        self.by_transaction.extend(search.transaction.map(|within| (within, id)));
        self.by_deadline.insert((search.until, id));
        if let Purpose::TakeRepeatably(key) = &search.purpose {
            self.by_key.insert(key.clone(), id);
        }
        self.all.insert(id, (search, ticket));
    }

    pub fn remove(&mut self, id: WaiterId) -> Option<(Search, Ticket)> {
        let (search, ticket) = self.all.remove(&id)?;
        self.bytes -= search.size;
        self.memory -= search.memory();
        self.by_caller.remove(&(search.caller, id));
        search.transaction.inspect(|within| _ = self.by_transaction.remove(&(*within, id)));
        self.by_deadline.remove(&(search.until, id));
        if let Purpose::TakeRepeatably(key) = &search.purpose {
            self.by_key.remove(key);
        }
        let heading = heading(&search.topic);
        if let Some(ids) = self.by_topic.get_mut(heading) {
            ids.remove(&id);
            if ids.is_empty() {
                self.by_topic.remove(heading);
            }
        }
        Some((search, ticket))
    }

    /// The oldest waiter after `after` whose topic filter is `topic` or has a wildcard.
    pub fn next_on(&self, topic: &str, after: Option<WaiterId>) -> Option<(WaiterId, &Search)> {
        let from = WaiterId(after.map_or(0, |id| id.0 + 1));
        let first_under = |heading| self.by_topic.get(heading)?.range(from..).next();
        let id = [topic, WILDCARD].into_iter().filter_map(first_under).min()?;
        Some((*id, &self.all[id].0))
    }

    pub fn of(&self, caller: SessionId) -> Vec<WaiterId> {
        filed_under(&self.by_caller, caller)
    }

    pub fn with_key(&self, key: &TakeKey) -> Option<WaiterId> {
        self.by_key.get(key).copied()
    }

    pub fn within(&self, transaction: TransactionId) -> Vec<WaiterId> {
        filed_under(&self.by_transaction, transaction)
    }

    /// The wait that ends first.
    pub fn next_deadline(&self) -> Option<(Time, WaiterId)> {
        self.by_deadline.first().copied()
    }
}
