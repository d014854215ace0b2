//! The time that the kernel is handed, and timers on it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Add;
use std::time::Duration;

thread_local! {
    /// By how many milliseconds the wall clock is ahead of the broker's. It belongs to the thread,
    /// which runs one kernel, since filters and operators are given only a [`Time`].
    pub(crate) static WALL_OFFSET: Cell<i64> = const { Cell::new(0) };
}

/// A moment on the broker's clock, in milliseconds. That clock begins at the Unix epoch, and keeps
/// its pace when the system's clock is set, so the two may be apart from then on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    /// The moment so many milliseconds after the clock's beginning.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// What a broker's clock would show at `time`, had it never parted from the system's.
    #[cfg(feature = "_host")]
    pub(crate) fn of(time: std::time::SystemTime) -> Self {
        Self::default() + time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default()
    }

    /// Milliseconds since the clock's beginning.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// What the system's clock shows at this moment, in milliseconds since the Unix epoch.
    pub fn unix_millis(self) -> u64 {
        self.shifted(WALL_OFFSET.get()).0
    }

    /// The next moment that the clock can show.
    #[doc(hidden)]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// So many milliseconds later, or earlier.
    pub(crate) fn shifted(self, millis: i64) -> Self {
        Self(self.0.saturating_add_signed(millis))
    }

    /// By how many milliseconds it is later than `other`, or earlier.
    pub(crate) fn millis_since(self, other: Self) -> i64 {
        self.0.wrapping_sub(other.0).cast_signed()
    }

    /// How long from now until `later`; zero if that has passed.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(span.as_millis()).unwrap_or(u64::MAX)))
    }
}

/// The earlier of two deadlines, where `None` is never.
pub fn earliest(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

/// At most one deadline for each slot of a table.
#[derive(Debug, Default)]
pub struct Timers {
    due: BTreeSet<(Time, usize)>,
    by_slot: Vec<Option<Time>>,
}

impl Timers {
    /// Sets, moves or (with `None`) cancels the deadline of `slot`.
    pub fn set(&mut self, slot: usize, deadline: Option<Time>) {
        let old = self.get(slot);
        if old == deadline {
            return;
        }
        if slot >= self.by_slot.len() {
            self.by_slot.resize(slot + 1, None);
        }
        self.by_slot[slot] = deadline;
        if let Some(old) = old {
            self.due.remove(&(old, slot));
        }
        if let Some(new) = deadline {
            self.due.insert((new, slot));
        }
    }

    /// The deadline of `slot`.
    pub fn get(&self, slot: usize) -> Option<Time> {
        self.by_slot.get(slot).copied().flatten()
    }

    /// The nearest deadline.
    pub fn next(&self) -> Option<Time> {
        self.due.first().map(|&(time, _)| time)
    }

    /// Cancels and returns the slot whose deadline passed first.
    pub fn pop_due(&mut self, now: Time) -> Option<usize> {
        let &(_, slot) = self.due.first().filter(|(time, _)| *time <= now)?;
        self.set(slot, None);
        Some(slot)
    }
}
