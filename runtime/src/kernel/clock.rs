//! The broker's time and the wall clock.
//!
//! Every time that the kernel holds or stores is the broker's: it runs with the monotonic clock,
//! and never steps. The wall clock is that plus an offset, which changes when somebody sets it.

use super::{Kernel, Product};
use crate::types::time::{Time, WALL_OFFSET};

/// A smaller difference may only be a delay between reading the two clocks.
pub(super) const LEAST_STEP_MILLIS: u64 = 1000;

impl<P: Product> Kernel<P> {
    /// Whether the store has a record of the clock, and so should soon hear of any step.
    #[inline]
    pub fn stores_clock(&self) -> bool {
        self.cx.store_is_persistent() && !self.cx.store_is_shared()
    }

    /// Tells the kernel what the wall clock shows [now](Self::now).
    pub fn set_wall_clock(&mut self, wall: Time) {
        let offset = wall.millis_since(self.cx.now);
        let step = offset - WALL_OFFSET.get();
        if step.unsigned_abs() < LEAST_STEP_MILLIS {
            return;
        }
        log::info!("the system's clock has stepped by {} s; nothing expires for that", step / 1000);
        WALL_OFFSET.set(offset);
        #[cfg(feature = "_durable")]
        self.store_step(offset);
    }
}
