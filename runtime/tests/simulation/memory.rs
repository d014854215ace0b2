//! What the broker has allocated, apart from the simulation around it.

use std::cell::Cell;

/// The broker's own count and the allocator's may differ by this factor, beside the [`slack`].
const FACTOR: i64 = 2;

thread_local! {
    static ALLOCATED: Cell<i64> = const { Cell::new(0) };
}

/// Runs the broker's code.
pub fn counted<T>(work: impl FnOnce() -> T) -> T {
    let mut outcome = None;
    let change = allocation_counter::measure(|| outcome = Some(work())).bytes_current;
    ALLOCATED.set(allocated() + change);
    outcome.expect("the work is done")
}

/// Runs the simulation's code, where the broker has called it.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let mut outcome = None;
    allocation_counter::opt_out(|| outcome = Some(work()));
    outcome.expect("the work is done")
}

/// The bytes that [`counted`] code holds.
pub fn allocated() -> i64 {
    ALLOCATED.get()
}

/// Bytes in use, by the broker's count and by the allocator's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub reported: i64,
    pub allocated: i64,
}

impl Usage {
    pub fn beyond(self, start: Self) -> Self {
        Self {
            reported: self.reported - start.reported,
            allocated: self.allocated - start.allocated,
        }
    }

    /// `subscriptions` is the most that the broker can have had at once.
    pub fn assert_agrees(self, subscriptions: usize) {
        let Self { reported, allocated } = self;
        let slack = slack(subscriptions);
        assert!(allocated <= FACTOR * reported + slack, "memory is not accounted for: {self:?}");
        assert!(reported <= FACTOR * allocated + slack, "memory is counted twice: {self:?}");
    }

    pub fn assert_is_nothing(self, subscriptions: usize) {
        let is_nothing = self.reported <= slack(0) && self.allocated <= slack(subscriptions);
        assert!(is_nothing, "memory is left, though all is gone: {self:?}");
    }
}

/// Tables keep the capacity that they have once needed, which is not reported.
fn slack(subscriptions: usize) -> i64 {
    (64 << 10) + 320 * subscriptions as i64
}
