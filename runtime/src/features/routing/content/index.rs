//! The index: filters by topic filter, each distinct one held once.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::RandomState;
use slab::Slab;

use super::bucket::{Bucket, Crowded};
use super::entry::{ENTRIES_PER_SAMPLE, Nominee, Nominees};
use super::filing::Filing;
use super::footprint;
use super::payers::Payers;
use super::plan::{Plan, Test};
use crate::query::filter::{Expr, FieldId, Filter, Format, Reader, Row, Value, report_unreadable};
use crate::query::index::{Positions, RouteSet, Table, TopicIndex};
use crate::query::work::{self, Work};
use crate::types::event::Event;
use crate::types::route::Route;
use crate::types::time::Time;

/// The [weight](Filed::weight) of a short filter that is evaluated for each event.
pub(super) const SCANNED: usize = 16;
/// Beyond this many fields, each new one has a weight. Their tables grow in one step.
const FREE_FIELDS: usize = 1024;

/// Finds the routes whose topic filter and filter an event meets.
pub struct Index<F> {
    format: F,
    reader: Reader,
    partitions: TopicIndex<Partition>,
    partitions_made: u32,
    /// How often the filters of each partition name each field that may be in a payload.
    payload_fields: BTreeMap<(u32, FieldId), u32>,
    filters: Slab<Shared>,
    /// By filter, its route if it has just one. Most matches end here, in a table that is a quarter
    /// of the size of `filters`, and so more often in the cache.
    sole_routes: Vec<Option<Route>>,
    /// Places in `filters`, with enough of their hash that growing reads no tree.
    by_tree: Table<(u32, u32)>,
    hasher: RandomState,
    positions: Positions,
    /// Those of the last event.
    nominees: Vec<Nominee>,
    /// A bit for each filter, all clear between events.
    marks: Vec<u64>,
    samples: Vec<Nominee>,
}

/// What has come of an [`Index::insert`].
pub struct Filed {
    /// About how many steps the filter may cost each event, since the index cannot tell it from many
    /// others. It is zero for a filter that is only found by the events that come near it.
    pub weight: usize,
    /// The route that its subscription had.
    pub replaced: Option<Route>,
}

/// What is subscribed with one topic filter.
#[derive(Default)]
struct Partition {
    /// Tells equal filters in different partitions apart. It is given with the first.
    id: u32,
    filters: u32,
    unfiltered: RouteSet,
    root: Bucket,
}

/// One filter, and all who have subscribed with it in one partition.
struct Shared {
    filter: Filter,
    routes: RouteSet,
    partition: u32,
    lead: Option<FieldId>,
    weight: u32,
}

/// Spreads 32 bits of a hash over all that a table looks at.
fn widened(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<F: Format> Index<F> {
    /// An empty index that reads payloads with `format`.
    pub fn new(format: F) -> Self {
        Self {
            format,
            reader: Reader::default(),
            partitions: TopicIndex::default(),
            partitions_made: 0,
            payload_fields: BTreeMap::new(),
            filters: Slab::new(),
            sole_routes: Vec::new(),
            by_tree: Table::default(),
            hasher: RandomState::default(),
            positions: Positions::default(),
            nominees: Vec::new(),
            marks: Vec::new(),
            samples: Vec::new(),
        }
    }

    /// Adds a route, in place of any that its subscription has with the same topic and filter.
    pub fn insert(&mut self, topic: &str, filter: &Filter, route: Route) -> Filed {
        let partition = self.partitions.entry(topic);
        if partition.filters == 0 {
            self.partitions_made = self.partitions_made.wrapping_add(1);
            partition.id = self.partitions_made;
        }
        let (hash, vacant) =
            (self.hasher.hash_one((topic, filter)) as u32, self.filters.vacant_key());
        let is_it =
            |it: &(u32, u32)| it.0 == hash && self.filters[it.1 as usize].is(partition.id, filter);
        let make = || (hash, vacant as u32);
        let id =
            self.by_tree.find_or_insert(widened(hash), is_it, |it| widened(it.0), make).1 as usize;
        if id == vacant {
            let free_fields = self.reader.len().max(FREE_FIELDS);
            self.reader.add_all(filter);
            for field in payload_fields(filter, &self.reader) {
                *self.payload_fields.entry((partition.id, field)).or_default() += 1;
            }
            let plan = Plan::of(filter, &self.reader);
            let lead = most_telling_field(&plan, &partition.root);
            let crowded = filings(id, plan, lead).map(|it| partition.root.insert(&it, 0, false));
            let Crowded { entries, is_scanned } = crowded.fold(Crowded::default(), Crowded::and);
            let steps = if is_scanned { steps_of(filter).max(SCANNED) } else { 0 };
            let weight =
                (steps.max(entries) + self.reader.len().saturating_sub(free_fields)) as u32;
            partition.filters += 1;
            let (filter, routes, partition) =
                (Rc::clone(filter), RouteSet::default(), partition.id);
            self.filters.insert(Shared { filter, routes, partition, lead, weight });
            if id == self.sole_routes.len() {
                self.sole_routes.push(None);
                self.marks.resize(id / 64 + 1, 0);
            }
        }
        let replaced = self.positions.put(&mut self.filters[id].routes, route);
        self.sole_routes[id] = self.filters[id].routes.sole();
        Filed { weight: self.filters[id].weight as usize, replaced }
    }

    /// About how many bytes `filter` would take here, with its tree.
    pub(super) fn footprint(&self, filter: &Filter) -> usize {
        let is_known = filter.fields().all(|field| self.reader.id_of(field).is_some());
        let own = (!is_known).then(|| Reader::of(filter));
        let plan = Plan::of(filter, own.as_ref().unwrap_or(&self.reader));
        let entries = filings(0, plan, None).map(|filing| filing.copies()).sum();
        footprint::of_filter(filter, entries, &self.reader)
    }

    /// Takes back an [`insert`](Self::insert), and gives the weight that that gave.
    pub fn remove(&mut self, topic: &str, filter: &Filter, route: Route) -> usize {
        let partition = self.partitions.entry(topic);
        let hash = self.hasher.hash_one((topic, filter)) as u32;
        let is_it =
            |it: &(u32, u32)| it.0 == hash && self.filters[it.1 as usize].is(partition.id, filter);
        let Some(&(_, id)) = self.by_tree.find(widened(hash), is_it) else { return 0 };
        let Shared { routes, lead, weight, .. } = &mut self.filters[id as usize];
        let weight = *weight as usize;
        let is_unused = self.positions.remove(routes, route.subscription());
        self.sole_routes[id as usize] = routes.sole();
        if is_unused {
            let plan = Plan::of(filter, &self.reader);
            filings(id as usize, plan, *lead).for_each(|filing| partition.root.remove(&filing, 0));
            partition.filters -= 1;
            for key in payload_fields(filter, &self.reader).map(|field| (partition.id, field)) {
                if let Some(count) = self.payload_fields.remove(&key).filter(|count| *count > 1) {
                    self.payload_fields.insert(key, count - 1);
                }
            }
            self.reader.remove_all(filter);
            self.filters.remove(id as usize);
            self.by_tree.remove(widened(hash), |it| it.1 == id);
            self.drop_if_unused(topic);
        }
        weight
    }

    pub(super) fn insert_unfiltered(&mut self, topic: &str, route: Route) -> Filed {
        let replaced = self.positions.put(&mut self.partitions.entry(topic).unfiltered, route);
        Filed { weight: 0, replaced }
    }

    pub(super) fn remove_unfiltered(&mut self, topic: &str, route: Route) {
        self.positions.remove(&mut self.partitions.entry(topic).unfiltered, route.subscription());
        self.drop_if_unused(topic);
    }

    fn drop_if_unused(&mut self, topic: &str) {
        let partition = self.partitions.entry(topic);
        if partition.filters == 0 && partition.unfiltered.as_slice().is_empty() {
            self.partitions.remove(topic);
        }
    }

    /// Appends each route that matches `event`, once. The event's fields are read only if a
    /// filter's topic matches.
    #[inline]
    pub fn route(&mut self, event: &Event<'_>, now: Time, found: &mut Vec<Route>) {
        self.route_for(&mut (), event, now, found);
    }

    /// As [`route`](Self::route), at the cost of the routes' clients.
    #[inline]
    pub(super) fn route_for(
        &mut self,
        payers: &mut impl Payers,
        event: &Event<'_>,
        now: Time,
        found: &mut Vec<Route>,
    ) {
        let mut is_filtered = false;
        let walked = self.partitions.visit(event.topic(), |partition| {
            partition.unfiltered.append_to(found);
            is_filtered |= partition.filters > 0;
        });
        payers.share(Work::steps(walked));
        if is_filtered {
            self.route_by_content(payers, event, now, found);
        }
    }

    #[inline(never)]
    fn route_by_content(
        &mut self,
        payers: &mut impl Payers,
        event: &Event<'_>,
        now: Time,
        found: &mut Vec<Route>,
    ) {
        let row = self.reader.read(event, &self.format, now);
        self.nominees.clear();
        let nominees = &mut Nominees {
            list: &mut self.nominees,
            sole_routes: &self.sole_routes,
            checked: 0,
            samples: &mut self.samples,
        };
        self.partitions.visit(event.topic(), |partition| {
            if row.is_unreadable() && partition.misses_field(row, &self.payload_fields) {
                report_unreadable(event, now);
            }
            partition.root.nominate(row, nominees);
        });
        payers.share(Work { steps: nominees.checked as i64, text: event.size() as i64 });
        for sample in self.samples.drain(..) {
            let route = self.sole_routes[sample.filter()];
            let route = route.unwrap_or_else(|| self.filters[sample.filter()].routes.as_slice()[0]);
            payers.charge(route.payer(), Work::steps(ENTRIES_PER_SAMPLE));
        }
        drop_repeats(&mut self.nominees, &mut self.marks);
        for nominee in &self.nominees {
            if let Some(route) = self.sole_routes[nominee.filter()].filter(|_| nominee.is_certain())
            {
                found.push(route);
                continue;
            }
            let shared = &self.filters[nominee.filter()];
            if nominee.is_certain() || shared.test(row, payers) {
                shared.routes.append_to(found);
            }
        }
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.filters.is_empty()
            && self.by_tree.is_empty()
            && self.reader.is_empty()
            && self.payload_fields.is_empty()
    }

    /// How many filters the last event was nominated to.
    #[cfg(test)]
    pub(super) fn nominated(&self) -> usize {
        self.nominees.len()
    }
}

impl Partition {
    /// Whether its filters name a payload field that `row` lacks. The reader cannot tell, since it
    /// has the fields of all partitions.
    #[cold]
    fn misses_field(&self, row: Row<'_>, fields: &BTreeMap<(u32, FieldId), u32>) -> bool {
        let named = fields.range((self.id, FieldId::FIRST)..).map(|(key, _)| *key);
        let mut own = named.take_while(|(partition, _)| self.filters > 0 && *partition == self.id);
        own.any(|(_, field)| row.value(field) == Value::Null)
    }
}

impl Shared {
    /// Evaluates it at the cost of the first who has it, or else of the one with the most work left.
    /// If that is too little, all miss the event.
    fn test(&self, row: Row<'_>, payers: &mut impl Payers) -> bool {
        let routes = self.routes.as_slice();
        let mut payer = routes[0].payer();
        let mut left = payers.work_left(payer);
        for is_last_try in [routes.len() == 1, true] {
            let tested = work::within(left, || self.filter.matches(&row));
            payers.charge(payer, tested.spent);
            if !tested.has_given_up {
                return tested.value;
            }
            if is_last_try {
                break;
            }
            for other in routes[1..].iter().map(|route| route.payer()) {
                payers.charge(other, Work::steps(1));
                let theirs = payers.work_left(other);
                if !theirs.is_used_up() && (left.is_used_up() || theirs.text > left.text) {
                    (payer, left) = (other, theirs);
                }
            }
            left = payers.work_left(payer);
        }
        routes.iter().for_each(|route| payers.count_miss(route.payer()));
        false
    }

    fn is(&self, partition: u32, filter: &Filter) -> bool {
        self.partition == partition && self.filter == *filter
    }
}

/// The most steps that evaluating `filter` takes.
fn steps_of(filter: &Filter) -> usize {
    let listed = |node: &Expr| if let Expr::In(.., all) = node { all.len() / 2 } else { 0 };
    filter.nodes().map(|node| 1 + listed(node)).sum()
}

fn payload_fields(filter: &Filter, reader: &Reader) -> impl Iterator<Item = FieldId> {
    filter.fields().filter(|field| field.may_need_format()).filter_map(|field| reader.id_of(field))
}

/// Keeps the first nomination of each filter.
fn drop_repeats(nominees: &mut Vec<Nominee>, marks: &mut [u64]) {
    nominees.retain(|it| {
        let (word, bit) = (&mut marks[it.filter() / 64], 1 << (it.filter() % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    });
    nominees.iter().for_each(|it| marks[it.filter() / 64] = 0);
}

/// Of the fields that `plan` tests for equality, the one that has the most values in the index.
fn most_telling_field(plan: &Plan<'_>, root: &Bucket) -> Option<FieldId> {
    let tests = plan.alternatives.iter().flatten();
    let fields = tests.filter(|(_, test)| matches!(test, Test::OneOf(_))).map(|(field, _)| *field);
    fields.filter(|field| root.variety_of(*field) > 0).max_by_key(|field| root.variety_of(*field))
}

fn filings(id: usize, plan: Plan<'_>, lead: Option<FieldId>) -> impl Iterator<Item = Filing<'_>> {
    let is_exact = plan.is_exact;
    plan.alternatives.into_iter().map(move |tests| Filing::new(id, tests, is_exact, lead))
}
