//! What the broker counts of itself. A product that reports nothing has `no_counters.rs` instead.

use std::collections::BTreeMap;

use crate::plugin::{Filling, Metric};
use crate::types::ids::SessionId;

/// The most queues that are named as filling up.
const MAX_FILLING: usize = 20;

/// Counters since the start, and gauges as they were last measured.
#[derive(Debug, Default)]
pub struct Counters {
    values: [u64; Metric::COUNT],
    drops: BTreeMap<&'static str, u64>,
    disconnects: BTreeMap<&'static str, u64>,
    /// By plug-in and name.
    of_plugins: BTreeMap<(&'static str, &'static str), u64>,
    /// The fullest first.
    filling: Vec<Filling>,
    pub(crate) bridges: Vec<BridgeGauges>,
    pub(crate) sinks: Vec<SinkGauges>,
}

/// One sink, as it was last measured.
#[derive(Debug)]
pub struct SinkGauges {
    pub(crate) name: &'static str,
    pub(crate) is_up: bool,
    /// Its queue, from which the kernel fills in the backlog.
    pub(crate) session: Option<SessionId>,
    pub(crate) backlog: u64,
    pub(crate) set_aside: u64,
}

/// One bridge, as it was last measured.
#[derive(Debug)]
pub struct BridgeGauges {
    pub(crate) name: Box<str>,
    pub(crate) is_up: bool,
    /// Its session in this broker, from which the kernel fills in the backlog.
    pub(crate) session: Option<SessionId>,
    /// The events that the other broker has yet to acknowledge.
    pub(crate) backlog: u64,
}

impl Counters {
    /// Adds to a counter.
    #[inline]
    pub fn add(&mut self, metric: Metric, amount: u64) {
        self.values[metric as usize] += amount;
    }

    /// Sets a gauge.
    pub fn measure(&mut self, metric: Metric, level: impl FnOnce() -> u64) {
        self.values[metric as usize] = level();
    }

    /// Notes a queue that is filling up.
    pub fn note_filling(&mut self, queue: Filling) {
        let place = self.filling.partition_point(|other| other.percent >= queue.percent);
        self.filling.insert(place, queue);
        self.filling.truncate(MAX_FILLING);
    }

    /// Forgets the queues that were noted last time.
    pub fn clear_filling(&mut self) {
        self.filling.clear();
    }

    /// The fullest queues, as they were last measured.
    pub fn filling(&self) -> &[Filling] {
        &self.filling
    }

    /// Counts events that a receiver will not get.
    pub fn count_drops(&mut self, why: &'static str, count: u64) {
        *self.drops.entry(why).or_default() += count;
    }

    /// Counts a client that has gone.
    pub fn count_disconnect(&mut self, cause: &'static str) {
        *self.disconnects.entry(cause).or_default() += 1;
    }

    /// A counter or a gauge.
    pub fn get(&self, metric: Metric) -> u64 {
        self.values[metric as usize]
    }

    pub(crate) fn count_own(&mut self, plugin: &'static str, name: &'static str, amount: u64) {
        let count = self.of_plugins.entry((plugin, name)).or_default();
        *count = count.saturating_add(amount);
    }

    /// What plug-ins have [counted](super::Context::count), by plug-in and name.
    pub fn of_plugins(&self) -> &BTreeMap<(&'static str, &'static str), u64> {
        &self.of_plugins
    }

    /// Dropped events, by reason.
    pub fn drops(&self) -> &BTreeMap<&'static str, u64> {
        &self.drops
    }

    /// Clients that have gone, by cause.
    pub fn disconnects(&self) -> &BTreeMap<&'static str, u64> {
        &self.disconnects
    }
}
