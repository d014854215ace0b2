//! Counts the work of filters and operators, and stops them when they have had their share.
//!
//! They are given no kernel, so the count belongs to the thread, which runs one.

use std::cell::Cell;

thread_local! {
    static LEFT: Cell<Work> = const { Cell::new(Work::UNLIMITED) };
    static HAS_GIVEN_UP: Cell<bool> = const { Cell::new(false) };
}

/// An amount of work. It is counted and never timed, so it is the same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// A step is about as much as evaluating one node of a filter: 30 ns.
    pub steps: i64,
    /// Bytes that are read, searched or made. This part grows with the event.
    pub text: i64,
}

impl Work {
    /// More than anything takes.
    pub const UNLIMITED: Self = Self { steps: i64::MAX, text: i64::MAX };
    /// So many bytes take as long as a step.
    #[cfg(any(feature = "_allowance", feature = "_rules"))]
    pub const TEXT_PER_STEP: i64 = 32;

    /// So many steps, and no text.
    pub const fn steps(steps: usize) -> Self {
        Self { steps: steps as i64, text: 0 }
    }

    /// What is left of it after `spent`.
    pub fn less(self, spent: Self) -> Self {
        Self { steps: self.steps - spent.steps, text: self.text - spent.text }
    }

    /// Whether, as what is left, it allows nothing more.
    pub fn is_used_up(self) -> bool {
        self.steps <= 0 || self.text <= 0
    }

    /// What it counts for in a time slice, whose steps are larger.
    #[cfg(any(feature = "_allowance", feature = "_rules"))]
    pub fn in_slice(self) -> usize {
        ((self.steps + self.text / Self::TEXT_PER_STEP) / 4) as usize
    }
}

/// The outcome of [`within`].
pub struct Metered<T> {
    /// What was returned.
    pub value: T,
    /// It may be a little more than was allowed, since a step that has begun is finished.
    pub spent: Work,
    /// Whether anything was left undone for want of more.
    pub has_given_up: bool,
}

/// Runs `run`, whose filters and operators give up once they have done the work `allowed`.
#[inline]
pub fn within<T>(allowed: Work, run: impl FnOnce() -> T) -> Metered<T> {
    let outer = (LEFT.replace(allowed), HAS_GIVEN_UP.replace(false));
    let value = run();
    let spent = allowed.less(LEFT.replace(outer.0));
    Metered { value, spent, has_given_up: HAS_GIVEN_UP.replace(outer.1) }
}

/// Counts work that has been done.
#[inline]
pub fn spend(work: Work) {
    LEFT.set(LEFT.get().less(work));
}

/// The work that may still be done.
#[cfg(feature = "wasm")]
pub fn left() -> Work {
    LEFT.get()
}

/// The work that may still be done. If there is none, the caller is taken to give up.
#[inline]
pub fn ask() -> Option<Work> {
    let left = Some(LEFT.get()).filter(|left| !left.is_used_up());
    if left.is_none() {
        give_up();
    }
    left
}

/// Notes that something is left undone, since it would take more than is left.
pub fn give_up() {
    HAS_GIVEN_UP.set(true);
}
