//! What the broker counts of itself. A product that reports nothing has `no_meters.rs` instead.

use std::collections::BTreeMap;

use crate::kernel::Meter;

/// Totals since the start, and levels as of the last census.
#[derive(Debug, Default)]
pub struct Meters {
    values: [u64; Meter::COUNT],
    drops: BTreeMap<&'static str, u64>,
    disconnects: BTreeMap<&'static str, u64>,
}

impl Meters {
    /// Whether anything is counted at all.
    pub const ARE_KEPT: bool = true;

    /// Adds to a total.
    #[inline]
    pub fn add(&mut self, meter: Meter, amount: u64) {
        self.values[meter as usize] += amount;
    }

    /// Sets a level.
    pub fn measure(&mut self, meter: Meter, level: impl FnOnce() -> u64) {
        self.values[meter as usize] = level();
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
    pub fn get(&self, meter: Meter) -> u64 {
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
