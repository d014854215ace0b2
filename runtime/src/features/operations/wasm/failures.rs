//! A plug-in's failures and its own log lines, which must not hold up or flood the broker.

use std::cell::{Cell, RefCell};

use super::instance::Failure;
use crate::plugin::Context;

/// For one event or request, failures may take as long as so many calls that use up their fuel.
/// Otherwise an event with many receivers would fail for each of them in turn.
const FAILURES_AT_ONCE: u64 = 10;
const LINES_PER_REPORT: u64 = 100;

#[derive(Default)]
pub(super) struct Failures {
    pub total: Cell<u64>,
    pub last: RefCell<Option<Failure>>,
    unreported: Cell<u64>,
    /// The fuel that they have cost for the current event or request.
    wasted: Cell<u64>,
    /// What the plug-in has wanted to log since the last report.
    lines: Cell<u64>,
}

impl Failures {
    #[cold]
    pub fn note(&self, failure: &Failure, fuel: u64) {
        self.total.set(self.total.get() + 1);
        self.unreported.set(self.unreported.get() + 1);
        self.wasted.set(self.wasted.get() + fuel);
        if !matches!(failure, Failure::Skipped) {
            self.last.replace(Some(failure.clone()));
        }
    }

    /// Whether there has been one for the current event or request.
    pub fn are_recent(&self) -> bool {
        self.wasted.get() > 0
    }

    /// Whether the plug-in is to be skipped for the rest of it.
    pub fn are_too_costly(&self, fuel_per_call: u64) -> bool {
        self.wasted.get() >= FAILURES_AT_ONCE * fuel_per_call
    }

    /// Another event or request begins, which owes nothing to the last.
    pub fn begin_afresh(&self) {
        self.wasted.set(0);
    }

    pub fn may_log(&self) -> bool {
        self.lines.replace(self.lines.get() + 1) < LINES_PER_REPORT
    }

    pub fn need_report(&self) -> bool {
        self.unreported.get() + self.lines.get() > 0
    }

    /// Logs and counts what has happened since the last report.
    pub fn report(&self, plugin: &'static str, cx: &mut Context<'_>) {
        if let left_out @ 1.. = self.lines.take().saturating_sub(LINES_PER_REPORT) {
            log::warn!("{left_out} more lines of the plug-in `{plugin}` are left out");
        }
        if let (count @ 1.., Some(cause)) = (self.unreported.take(), &*self.last.borrow()) {
            let times = if count > 1 { format!(" {count} times") } else { String::new() };
            log::error!("the plug-in `{plugin}` has failed{times}: {cause}");
            cx.counters.count_own(plugin, "failures", count);
        }
    }
}
