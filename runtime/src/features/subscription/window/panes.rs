//! A queue of summaries that knows their total.
//!
//! It is two stacks. Nothing is ever subtracted, so extremes are right and reals do not drift, and
//! each pane is merged a fixed number of times however many windows it is in.

use super::aggregate::Summary;
use crate::query::operator::{Budget, Charge};

/// The events that leave the windows together.
pub(super) struct Pane {
    /// The end of the last window that they are in.
    pub until: u64,
    pub summary: Summary,
    #[cfg_attr(not(feature = "_durable"), expect(dead_code, reason = "it is only held"))]
    pub charge: Charge,
}

#[derive(Default)]
pub(super) struct Panes {
    /// The oldest is on top, and each summary includes those below it.
    leaving: Vec<Pane>,
    /// The newest is on top.
    entering: Vec<Pane>,
    /// The total of `entering`.
    entered: Option<Summary>,
}

impl Panes {
    /// Adds an event whose last window ends at `until`, which is no earlier than for any before it.
    pub fn add(&mut self, until: u64, summary: Summary, budget: &Budget) {
        match self.entering.last_mut().filter(|pane| pane.until == until) {
            Some(newest) => {
                newest.summary.merge(&summary);
                self.entered.iter_mut().for_each(|total| total.merge(&summary));
            }
            None => self.push(until, summary, |bytes| budget.overdraw(bytes)),
        }
    }

    /// Adds a pane. `charge` is told how many bytes it takes.
    pub fn push(&mut self, until: u64, summary: Summary, charge: impl FnOnce(u64) -> Charge) {
        match &mut self.entered {
            Some(total) => total.merge(&summary),
            None => self.entered = Some(summary.clone()),
        }
        // A stack may be half empty.
        let charge = charge(2 * size_of::<Pane>() as u64 + summary.size());
        // A tumbling window never has a second pane.
        self.entering.reserve_exact(self.entering.is_empty().into());
        self.entering.push(Pane { until, summary, charge });
    }

    /// The pane that was last added to, until a window closes. Its summary is of its own events only.
    #[cfg(feature = "_durable")]
    pub fn newest(&self) -> Option<&Pane> {
        self.entering.last()
    }

    /// The summary of all its events.
    pub fn total(&self) -> Option<Summary> {
        let mut parts =
            self.leaving.last().map(|pane| &pane.summary).into_iter().chain(&self.entered);
        let mut total = parts.next()?.clone();
        parts.for_each(|part| total.merge(part));
        Some(total)
    }

    /// Drops the events that are in no window after the one that ends at `end`.
    pub fn drop_until(&mut self, end: u64) {
        while self.leaving.last().or(self.entering.first()).is_some_and(|pane| pane.until <= end) {
            if self.leaving.is_empty() {
                self.turn_over();
            }
            self.leaving.pop();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.leaving.is_empty() && self.entering.is_empty()
    }

    fn turn_over(&mut self) {
        self.entered = None;
        self.leaving = Vec::with_capacity(self.entering.len());
        for mut pane in std::mem::take(&mut self.entering).into_iter().rev() {
            if let Some(newer) = self.leaving.last() {
                pane.summary.merge(&newer.summary);
            }
            self.leaving.push(pane);
        }
    }
}
