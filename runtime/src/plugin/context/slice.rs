//! Time slices, by which no connection and no feature keeps the loop from the others.
//!
//! Reading the clock costs a third of routing an event. So work is counted in steps, and the clock
//! is read only when enough of them have been made.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Context;

/// A bystander may wait for two slices of each busy connection.
const LENGTH: Duration = Duration::from_millis(10);
/// Once a turn has lasted this long, many connections are busy, and each gets a tenth of that.
const LONG_TURN: Duration = Duration::from_millis(20);
/// The clock is read once in this many steps.
const STEPS_PER_READING: usize = 64;

/// What slices are timed by. A kernel without one does all work at once.
pub type Stopwatch = fn() -> Instant;

#[derive(Default)]
pub(crate) struct Slice {
    stopwatch: Option<Stopwatch>,
    turn_began: Option<Instant>,
    ends: Option<Instant>,
    steps: Cell<usize>,
    next_reading: Cell<usize>,
}

impl Slice {
    pub fn new(stopwatch: Option<Stopwatch>) -> Self {
        Self { stopwatch, ..Self::default() }
    }

    pub fn begin_turn(&mut self) {
        self.turn_began = None;
    }

    pub fn begin(&mut self) {
        let Some(now) = self.stopwatch.map(|read| read()) else { return };
        let is_long = now > *self.turn_began.get_or_insert(now) + LONG_TURN;
        self.ends = Some(now + if is_long { LENGTH / 10 } else { LENGTH });
        self.next_reading.set(STEPS_PER_READING);
        self.steps.set(0);
    }

    #[inline(always)]
    pub fn is_reading_due(&self) -> bool {
        self.steps.get() >= self.next_reading.get()
    }

    #[inline(never)]
    fn has_ended(&self) -> bool {
        let has_ended = self.stopwatch.zip(self.ends).is_some_and(|(now, end)| now() >= end);
        if !has_ended {
            self.next_reading.set(self.steps.get().wrapping_add(STEPS_PER_READING));
        }
        has_ended
    }
}

impl Context<'_> {
    /// Counts work towards the time slice. A step is about as much as routing one small event.
    #[inline(always)]
    pub fn spend(&self, steps: usize) {
        self.slice.steps.set(self.slice.steps.get().wrapping_add(steps));
    }

    /// Counts a step, and says whether the time slice is over. Long work should then go on at a
    /// [deadline](crate::plugin::Service::deadline) of now, once other clients have had their turn.
    /// The slice may be over before the work begins, so do some of it before asking.
    #[inline(always)]
    pub fn is_out_of_time(&self) -> bool {
        self.spend(1);
        self.slice.is_reading_due() && self.slice.has_ended()
    }

    /// Has the clock read at the next chance, after work whose cost is not known.
    pub(crate) fn spend_unknown(&self) {
        self.spend(STEPS_PER_READING);
    }
}
