//! The tuples, by topic and by age.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::transactions::TransactionId;
use crate::types::event::SharedEvent;
use crate::types::time::Time;
use crate::types::topics;

/// What a tuple takes beside its bytes, if it has its topic to itself.
const OVERHEAD: u64 = SharedEvent::OVERHEAD + 320;
/// A wildcard that would take more steps than this through the topics is tried on each tuple.
const MAX_STEPS: usize = 4096;
/// So many bytes of a topic are one more step.
const BYTES_PER_STEP: usize = 64;

/// A serial number: the older tuple has the lower one, and none has zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TupleId(pub u64);

pub(super) struct Tuple {
    pub event: SharedEvent,
    pub lease_end: Option<Time>,
}

impl Tuple {
    /// Leases end a part in each turn, so one that has may still be there.
    pub fn has_expired(&self, now: Time) -> bool {
        self.lease_end.is_some_and(|end| end <= now)
    }

    /// About how much memory it takes.
    pub fn memory(&self) -> u64 {
        OVERHEAD + self.event.size() + self.event.topic().len() as u64
    }
}

/// Who can find a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Audience {
    Everybody,
    /// The transaction that has written it.
    Only(TransactionId),
    /// An open transaction has taken it, or the store is busy with it. Its lease cannot end it
    /// until that is settled.
    Nobody,
}

#[derive(Default)]
pub(super) struct Tuples {
    all: BTreeMap<TupleId, (Tuple, Audience)>,
    bytes: u64,
    memory: u64,
    /// This and `leases` hold the tuples that somebody can find.
    by_topic: BTreeMap<Box<str>, BTreeSet<TupleId>>,
    leases: BTreeSet<(Time, TupleId)>,
}

impl Tuples {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn memory(&self) -> u64 {
        self.memory
    }

    pub fn get(&self, id: TupleId) -> Option<(&Tuple, Audience)> {
        self.all.get(&id).map(|(tuple, audience)| (tuple, *audience))
    }

    pub fn insert(&mut self, id: TupleId, tuple: Tuple, audience: Audience) {
        if audience != Audience::Nobody {
            self.by_topic.entry(tuple.event.topic().into()).or_default().insert(id);
            self.leases.extend(tuple.lease_end.map(|end| (end, id)));
        }
        self.bytes += tuple.event.size();
        self.memory += tuple.memory();
        self.all.insert(id, (tuple, audience));
    }

    pub fn remove(&mut self, id: TupleId) -> Option<Tuple> {
        let (tuple, _) = self.all.remove(&id)?;
        self.bytes -= tuple.event.size();
        self.memory -= tuple.memory();
        if let Some(end) = tuple.lease_end {
            self.leases.remove(&(end, id));
        }
        if let Some(ids) = self.by_topic.get_mut(tuple.event.topic()) {
            ids.remove(&id);
            if ids.is_empty() {
                self.by_topic.remove(tuple.event.topic());
            }
        }
        Some(tuple)
    }

    pub fn show_to(&mut self, id: TupleId, audience: Audience) {
        if let Some(tuple) = self.remove(id) {
            self.insert(id, tuple, audience);
        }
    }

    /// The lease that ends first.
    pub fn next_lease(&self) -> Option<(Time, TupleId)> {
        self.leases.first().copied()
    }

    /// The tuples younger than `after` that can be found under a topic filter, oldest first. There
    /// may be others among them.
    pub fn candidates<'a>(
        &'a self,
        filter: &str,
        after: TupleId,
        within: Option<TransactionId>,
    ) -> impl Iterator<Item = (TupleId, &'a Tuple)> + use<'a> {
        let younger = (Excluded(after), Unbounded);
        let under = self.under(filter);
        let all = under.is_none().then(|| self.all.range(younger)).into_iter().flatten();
        let mut topics: Vec<_> = under.iter().flatten().map(|ids| ids.range(younger)).collect();
        let firsts = topics.iter_mut().enumerate();
        let mut heads: BinaryHeap<_> =
            firsts.filter_map(|(topic, ids)| Some(Reverse((*ids.next()?, topic)))).collect();
        let merged = std::iter::from_fn(move || {
            let Reverse((id, topic)) = heads.pop()?;
            heads.extend(topics[topic].next().map(|next| Reverse((*next, topic))));
            self.all.get_key_value(&id)
        });
        let found = merged.chain(all).filter(move |(_, (_, audience))| audience.includes(within));
        found.map(|(id, (tuple, _))| (*id, tuple))
    }

    /// The tuples of each topic under a filter, unless finding those would take long.
    fn under(&self, filter: &str) -> Option<Vec<&BTreeSet<TupleId>>> {
        if !topics::has_wildcards(filter) {
            return Some(Vec::from_iter(self.by_topic.get(filter)));
        }
        let (mut found, mut rest) = (Vec::new(), self.by_topic.range::<str, _>(..));
        let mut steps_left = MAX_STEPS;
        while let Some((topic, ids)) = rest.next() {
            steps_left = steps_left.checked_sub(1 + topic.len() / BYTES_PER_STEP)?;
            if topics::matches(filter, topic) {
                found.push(ids);
            } else if let Some(next) = topics::seek_past(filter, topic) {
                rest = self.by_topic.range::<str, _>((Included(&*next), Unbounded));
            } else {
                break;
            }
        }
        Some(found)
    }
}

impl Audience {
    /// Whether it includes a request that is made in this transaction, or in none.
    pub fn includes(self, within: Option<TransactionId>) -> bool {
        self == Self::Everybody || Some(self) == within.map(Self::Only)
    }
}
