//! What the broker counts of itself. A product that reports nothing has `no_meters.rs` instead.

use std::collections::BTreeMap;

use crate::kernel::{Filling, Metric};

/// So many of the queues that are filling up are named.
const MAX_FILLING: usize = 20;

/// Totals since the start, and levels as of the last census.
#[derive(Debug, Default)]
pub struct Counters {
    values: [u64; Metric::COUNT],
    drops: BTreeMap<&'static str, u64>,
    disconnects: BTreeMap<&'static str, u64>,
    /// The fullest first.
    filling: Vec<Filling>,
}

impl Counters {
    /// Whether anything is counted at all.
    pub const ARE_KEPT: bool = true;

    /// Adds to a total.
    #[inline]
    pub fn add(&mut self, meter: Metric, amount: u64) {
        self.values[meter as usize] += amount;
    }

    /// Sets a level.
    pub fn measure(&mut self, meter: Metric, level: impl FnOnce() -> u64) {
        self.values[meter as usize] = level();
    }

    /// Notes a queue that the census finds to be filling up.
    pub fn note_filling(&mut self, queue: Filling) {
        let place = self.filling.partition_point(|other| other.percent >= queue.percent);
        self.filling.insert(place, queue);
        self.filling.truncate(MAX_FILLING);
    }

    /// Forgets those of the last census.
    pub fn clear_filling(&mut self) {
        self.filling.clear();
    }

    /// The fullest queues, as of the last census.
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

    /// A total or a level.
    pub fn get(&self, meter: Metric) -> u64 {
        self.values[meter as usize]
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
