//! Stands in for `counters.rs` in a product that reports nothing, and costs nothing.

use crate::plugin::{Filling, Metric};

/// Counts nothing.
#[derive(Debug, Default)]
pub struct Counters(());

#[allow(missing_docs, reason = "the real ones are documented")]
impl Counters {
    #[inline(always)]
    pub fn add(&mut self, _: Metric, _: u64) {}

    #[inline(always)]
    pub fn measure(&mut self, _: Metric, _: impl FnOnce() -> u64) {}

    #[inline(always)]
    pub fn note_filling(&mut self, _: Filling) {}

    #[inline(always)]
    pub fn count_drops(&mut self, _: &'static str, _: u64) {}

    pub(crate) fn count_own(&mut self, _: &'static str, _: &'static str, _: u64) {}

    #[inline(always)]
    pub fn count_disconnect(&mut self, _: &'static str) {}
}
