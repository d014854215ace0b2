//! The index of one topic filter: a tree of buckets.
//!
//! A bucket holds a few entries, which are checked one after the other. An alternative that would
//! crowd it goes on, by its next test, to a bucket below. So a value that many filters share costs
//! one more look-up, and nothing ever has to be moved.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::{mem, slice};

use compact_str::CompactString;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use prefetch_index::prefetch_index;
use smallvec::SmallVec;

use super::entry::{self, Entry, Nominees};
use super::filing::{Filing, Slot};
use super::key::{Key, Shape, number_in, ordered_bits};
use crate::query::filter::{FieldId, Row};
use crate::query::index::Table;

/// A bucket with this many entries takes only those that can go no further.
const CROWDED: usize = 16;
/// An event reaches half the bounds of open ranges, so this many of them are a crowd too.
const CROWDED_BOUNDS: usize = 1024;

#[derive(Default)]
pub(super) struct Bucket {
    entries: Vec<Entry>,
    /// Never empty. Most buckets have no more than their entries, and pay one pointer for that.
    more: Option<Box<More>>,
}

#[derive(Default)]
struct More {
    branches: HashMap<FieldId, Branch>,
    /// Entries that found the bucket crowded and could go no further. They are kept by
    /// [`crowd_of`] their filter, so that removing one does not search them all.
    crowds: BTreeMap<usize, Vec<Entry>>,
}

/// What a filter has in crowds, which an event goes through from end to end.
#[derive(Clone, Copy, Default)]
pub(super) struct Crowded {
    pub entries: usize,
    /// Whether the evaluator is asked for any of them.
    pub is_scanned: bool,
}

impl Crowded {
    pub fn and(self, other: Self) -> Self {
        Self {
            entries: self.entries + other.entries,
            is_scanned: self.is_scanned | other.is_scanned,
        }
    }
}

fn crowd_of(filter: usize) -> usize {
    filter / 256
}

/// The buckets below one, by the value of one field.
#[derive(Default)]
struct Branch {
    keyed: Table<Keyed>,
    /// The shapes among those keys, and how many there are of each.
    shapes: Vec<(Shape, usize)>,
    at_most: BTreeMap<u64, Bucket>,
    at_least: BTreeMap<u64, Bucket>,
    hasher: RandomState,
}

/// It fills one cache line, and is aligned so that it touches no second.
#[repr(align(64))]
struct Keyed(Key<CompactString>, Bucket);

impl Bucket {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.more.is_none()
    }

    /// How many values of `field` lead on from here. The more, the better the field tells apart.
    pub fn variety_of(&self, field: FieldId) -> usize {
        self.more.as_ref().and_then(|more| more.branches.get(&field)).map_or(0, |it| it.keyed.len())
    }

    /// Files an alternative that has come here by `taken` steps. Says how many of its entries have
    /// ended up in a crowd.
    pub fn insert(&mut self, filing: &Filing<'_>, taken: usize, is_in_crowd: bool) -> Crowded {
        let (entry, is_complete) = filing.entry(taken);
        let is_crowded = self.entries.len() >= CROWDED;
        // A few filters are not worth the tables below. Once those exist, an entry here would only
        // be one more for each event to check on its way to them.
        let may_stay = self.is_empty() || is_complete && !is_crowded && self.more.is_none();
        let Some((field, slots)) = filing.step(taken).filter(|_| !may_stay) else {
            let entries = match is_crowded {
                true => self
                    .more
                    .get_or_insert_default()
                    .crowds
                    .entry(crowd_of(filing.filter))
                    .or_default(),
                false => &mut self.entries,
            };
            if entries.len() == entries.capacity() {
                entries.reserve_exact(1 + entries.len() / 4);
            }
            entries.push(entry);
            let is_in_crowd = is_crowded || is_in_crowd;
            let is_scanned = is_in_crowd && !entry.nominee.is_certain();
            return Crowded { entries: is_in_crowd.into(), is_scanned };
        };
        slots.iter().fold(Crowded::default(), |crowded, slot| {
            let branch = self.more.get_or_insert_default().branches.entry(field).or_default();
            let bounds = if matches!(slot, Slot::Keyed(_)) {
                0
            } else {
                branch.at_most.len() + branch.at_least.len()
            };
            let is_in_crowd = is_in_crowd || bounds >= CROWDED_BOUNDS;
            branch.make_bucket(*slot).insert(filing, taken + 1, is_in_crowd).and(crowded)
        })
    }

    /// Removes all entries of the filter from the buckets that this alternative could be in.
    pub fn remove(&mut self, filing: &Filing<'_>, taken: usize) {
        let stays = |entry: &Entry| entry.nominee.filter() != filing.filter;
        self.entries.retain(stays);
        if self.entries.len() < self.entries.capacity() / 4 || self.entries.is_empty() {
            self.entries.shrink_to_fit();
        }
        let Some(More { branches, crowds }) = self.more.as_deref_mut() else { return };
        if let Some(crowd) = crowds.get_mut(&crowd_of(filing.filter)) {
            crowd.retain(stays);
            if crowd.is_empty() {
                crowds.remove(&crowd_of(filing.filter));
            }
        }
        if let Some((field, slots)) = filing.step(taken)
            && let Some(branch) = branches.get_mut(&field)
        {
            slots.iter().for_each(|slot| branch.remove(*slot, filing, taken + 1));
            if branch.keyed.is_empty() && branch.at_most.is_empty() && branch.at_least.is_empty() {
                branches.remove(&field);
            }
        }
        self.more.take_if(|more| more.branches.is_empty() && more.crowds.is_empty());
    }

    /// Appends each filter here and below that the event could match. One may come more than once.
    #[inline(always)]
    pub fn nominate(&self, row: Row<'_>, nominees: &mut Nominees<'_>) {
        entry::scan(&self.entries, row, nominees);
        if let Some(more) = &self.more {
            more.nominate(row, nominees);
        }
    }
}

impl More {
    fn nominate(&self, row: Row<'_>, nominees: &mut Nominees<'_>) {
        let Self { branches, crowds } = self;
        crowds.values().for_each(|crowd| entry::scan(crowd, row, nominees));
        let mut probes = Probes::new();
        for field in row.present() {
            let Some(branch) = branches.get(field) else { continue };
            let value = row.value(*field);
            for key in branch.shapes.iter().filter_map(|(shape, _)| Key::of(&value, *shape)) {
                if probes.len() == probes.inline_size() {
                    follow(&mem::take(&mut probes), row, nominees);
                }
                let hash = branch.hasher.hash_one(key);
                probes.push(Probe { table: &branch.keyed, hash, key });
            }
            if !(branch.at_most.is_empty() && branch.at_least.is_empty())
                && let Some(bits) = number_in(&value).map(ordered_bits)
            {
                let bounded = branch.at_most.range(bits..).chain(branch.at_least.range(..=bits));
                bounded.for_each(|(_, bucket)| bucket.nominate(row, nominees));
            }
        }
        follow(&probes, row, nominees);
    }
}

/// A look-up that is yet to be made.
struct Probe<'a> {
    table: &'a Table<Keyed>,
    hash: u64,
    key: Key<&'a str>,
}

type Probes<'a> = SmallVec<[Probe<'a>; 8]>;

/// Makes look-ups, and reads the buckets that they find.
///
/// Nearly all the time goes on three cache misses for each: the table's tags, its slot, and the
/// bucket's entries. So each stage is begun for all look-ups before any is waited for.
fn follow(probes: &[Probe<'_>], row: Row<'_>, nominees: &mut Nominees<'_>) {
    let mut found = [None; 8];
    for (slot, probe) in found.iter_mut().zip(probes) {
        *slot = probe.table.find(probe.hash, |_| true);
        slot.inspect(|likely| prefetch_index(slice::from_ref(*likely), 0));
    }
    for Keyed(_, Bucket { entries, .. }) in found.iter().flatten() {
        // As many times for each, since the end of a loop would be mispredicted.
        (0..=CROWDED / 2).for_each(|line| prefetch_index(entries, entries.len().min(2 * line)));
    }
    for (slot, probe) in found.iter_mut().zip(probes) {
        if slot.is_some_and(|likely| !likely.0.is(&probe.key)) {
            *slot = probe.table.find(probe.hash, |it| it.0.is(&probe.key));
        }
    }
    found.iter().flatten().for_each(|it| it.1.nominate(row, nominees));
}

impl Branch {
    fn make_bucket(&mut self, slot: Slot<'_>) -> &mut Bucket {
        let key = match slot {
            Slot::AtMost(bound) => return self.at_most.entry(bound).or_default(),
            Slot::AtLeast(bound) => return self.at_least.entry(bound).or_default(),
            Slot::Keyed(key) => key,
        };
        let make = || {
            match self.shapes.iter_mut().find(|(shape, _)| *shape == key.shape()) {
                Some((_, count)) => *count += 1,
                None => self.shapes.push((key.shape(), 1)),
            }
            Keyed(key.stored(), Bucket::default())
        };
        let hash = |key: Key<&str>| self.hasher.hash_one(key);
        let is_it = |it: &Keyed| it.0.borrowed() == key;
        &mut self.keyed.find_or_insert(hash(key), is_it, |it| hash(it.0.borrowed()), make).1
    }

    fn remove(&mut self, slot: Slot<'_>, filing: &Filing<'_>, taken: usize) {
        let empties = |bucket: &mut Bucket| {
            bucket.remove(filing, taken);
            bucket.is_empty()
        };
        let (bounded, bound) = match slot {
            Slot::AtMost(bound) => (&mut self.at_most, bound),
            Slot::AtLeast(bound) => (&mut self.at_least, bound),
            Slot::Keyed(key) => {
                let hash = self.hasher.hash_one(key);
                let is_it = |it: &Keyed| it.0.borrowed() == key;
                if self.keyed.find_mut(hash, is_it).is_some_and(|it| empties(&mut it.1)) {
                    self.keyed.remove(hash, is_it);
                    self.shapes.retain_mut(|(shape, count)| {
                        *count -= usize::from(*shape == key.shape());
                        *count > 0
                    });
                }
                return;
            }
        };
        if bounded.get_mut(&bound).is_some_and(empties) {
            bounded.remove(&bound);
        }
    }
}
