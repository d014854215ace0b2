//! The tuples, by topic and by age.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::transactions::TransactionId;
use crate::types::event::SharedEvent;
use crate::types::time::Time;
use crate::types::topics;

/// A serial number: the older tuple has the lower one, and none has zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TupleId(pub u64);

pub(super) struct Tuple {
    pub event: SharedEvent,
    pub lease_end: Option<Time>,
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

    pub fn get(&self, id: TupleId) -> Option<(&Tuple, Audience)> {
        self.all.get(&id).map(|(tuple, audience)| (tuple, *audience))
    }

    pub fn insert(&mut self, id: TupleId, tuple: Tuple, audience: Audience) {
        if audience != Audience::Nobody {
            self.by_topic.entry(tuple.event.topic().into()).or_default().insert(id);
            self.leases.extend(tuple.lease_end.map(|end| (end, id)));
        }
        self.bytes += tuple.event.size();
        self.all.insert(id, (tuple, audience));
    }

    pub fn remove(&mut self, id: TupleId) -> Option<Tuple> {
        let (tuple, _) = self.all.remove(&id)?;
        self.bytes -= tuple.event.size();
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

    /// The tuples younger than `after` that can be found under a topic filter, oldest first.
    pub fn candidates(
        &self,
        filter: &str,
        after: TupleId,
        within: Option<TransactionId>,
    ) -> impl Iterator<Item = (TupleId, &SharedEvent)> {
        let younger = (Excluded(after), Unbounded);
        let mut topics: Vec<_> = self.under(filter).iter().map(|ids| ids.range(younger)).collect();
        let firsts = topics.iter_mut().enumerate();
        let mut heads: BinaryHeap<_> =
            firsts.filter_map(|(topic, ids)| Some(Reverse((*ids.next()?, topic)))).collect();
        let merged = std::iter::from_fn(move || {
            let Reverse((id, topic)) = heads.pop()?;
            heads.extend(topics[topic].next().map(|next| Reverse((*next, topic))));
            Some(id)
        });
        merged.filter_map(move |id| {
            let (tuple, audience) = self.get(id)?;
            audience.includes(within).then_some((id, &tuple.event))
        })
    }

    fn under(&self, filter: &str) -> Vec<&BTreeSet<TupleId>> {
        if !topics::has_wildcards(filter) {
            return Vec::from_iter(self.by_topic.get(filter));
        }
        let (mut found, mut rest) = (Vec::new(), self.by_topic.range::<str, _>(..));
        while let Some((topic, ids)) = rest.next() {
            if topics::matches(filter, topic) {
                found.push(ids);
            } else if let Some(next) = topics::seek_past(filter, topic) {
                rest = self.by_topic.range::<str, _>((Included(&*next), Unbounded));
            } else {
                break;
            }
        }
        found
    }
}

impl Audience {
    /// Whether it includes a request that is made in this transaction, or in none.
    pub fn includes(self, within: Option<TransactionId>) -> bool {
        self == Self::Everybody || Some(self) == within.map(Self::Only)
    }
}
