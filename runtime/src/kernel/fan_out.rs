//! Holding back the publishers whose events fan out into much output, while such output waits.
//!
//! Writing megabytes to each of hundreds of subscribers takes the system most of a second. Drivers
//! spread that over many turns, in which other clients are served. The publishers must wait
//! meanwhile, or they would outrun healthy subscribers.

use std::mem;
use std::time::Duration;

use super::{Kernel, Product};
use crate::types::time::Time;

/// A driver writes about this much in a turn.
pub const WRITE_PER_TURN: usize = 16 << 20;
/// Output that never ends holds publishers back for this long, and then lets them have a turn.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct FanOut {
    /// Of this turn: the bytes of each event that has several receivers, times their number.
    pub bytes: u64,
    is_late: bool,
    late_since: Option<Time>,
}

impl FanOut {
    fn is_late(&self) -> bool {
        self.is_late || self.bytes > WRITE_PER_TURN as u64
    }

    pub fn end_turn(&mut self, now: Time) {
        let last = mem::take(self);
        let since = last.late_since.unwrap_or(now);
        self.late_since = (last.is_late() && now < since + LONGEST_HOLD).then_some(since);
    }
}

impl<P: Product> Kernel<P> {
    /// How many bytes events have fanned out into during this turn.
    pub fn fanned_out(&self) -> u64 {
        self.fan_out.bytes
    }

    /// Notes that a driver has left output for a later turn.
    pub fn note_late_output(&mut self) {
        self.fan_out.is_late = true;
    }

    /// Whether publishers that cause much output should wait for a later turn.
    pub fn has_late_output(&self) -> bool {
        self.fan_out.late_since.is_some() || self.fan_out.is_late()
    }
}
