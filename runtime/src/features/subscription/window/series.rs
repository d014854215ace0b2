//! The open windows of one key.

use super::aggregate::Summary;
use super::panes::Panes;
use crate::query::operator::{Budget, Charge, State};
use crate::query::stream::Item;
use crate::types::time::{Time, WALL_OFFSET};

/// What an event's position is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    /// Since the Unix epoch.
    Milliseconds,
    /// Since the first of its key.
    Events,
}

/// A window begins at each multiple of `slide`, and is `size` long without its end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub measure: Measure,
    pub size: u64,
    /// Above zero, and at most `size`.
    pub slide: u64,
}

impl Shape {
    /// The end of the last window that holds `position`.
    fn last_end(self, position: u64) -> u64 {
        (position - position % self.slide).saturating_add(self.size)
    }

    /// The end of the first window that holds an event which has come to an idle key at `millis`.
    fn first_end(self, millis: u64) -> u64 {
        if self.measure == Measure::Events {
            return self.size;
        }
        let last = self.last_end(millis);
        last - (last - millis).saturating_sub(1) / self.slide * self.slide
    }
}

/// It holds just the events of the next window to close, of which there is at least one.
pub(super) struct Series {
    pub shape: Shape,
    pub panes: Panes,
    /// Where the next window to close ends.
    pub end: u64,
    /// How far the wall clock was ahead when it began. Windows begin on that clock's multiples, and
    /// a later step must not close one early.
    pub offset: i64,
    pub seen: u64,
    pub last: Item,
    /// It is renewed with each event, so that idle keys are the first to be evicted.
    pub charge: Charge,
}

impl Series {
    /// A key's series with one more event.
    pub fn add(
        series: Option<Self>,
        shape: Shape,
        last: Item,
        summary: Summary,
        now: Time,
        budget: &Budget,
    ) -> Self {
        let (mut panes, end, offset, seen) = match series {
            Some(Self { panes, end, offset, seen, .. }) => (panes, end, offset, seen),
            None => (Panes::default(), shape.first_end(now.unix_millis()), WALL_OFFSET.get(), 0),
        };
        let position = match shape.measure {
            Measure::Milliseconds => now.shifted(offset).as_millis(),
            Measure::Events => seen,
        };
        let charge = budget.overdraw(Self::size(&last, &summary));
        panes.add(shape.last_end(position), summary, budget);
        Self { shape, panes, end, offset, seen: seen + 1, last, charge }
    }

    /// The bytes that it holds beside its panes, each of which has a summary like this.
    pub fn size(last: &Item, summary: &Summary) -> u64 {
        last.size() + summary.size()
    }

    /// Whether a window by count has all its events.
    pub fn is_full(&self) -> bool {
        self.shape.measure == Measure::Events && self.seen == self.end
    }

    /// Closes the next window, and has `give` report its total and last event. It returns what
    /// is left for later windows.
    pub fn close(mut self, give: impl FnOnce(&Summary, &Item)) -> Option<Self> {
        give(&self.panes.total()?, &self.last);
        self.panes.drop_until(self.end);
        self.end = self.end.saturating_add(self.shape.slide);
        (!self.panes.is_empty()).then_some(self)
    }
}

impl State for Option<Series> {
    fn oldest(&self) -> Option<&Charge> {
        self.as_ref().map(|series| &series.charge)
    }

    fn deadline(&self) -> Option<Time> {
        let timed = self.as_ref().filter(|series| series.shape.measure == Measure::Milliseconds);
        timed.map(|series| Time::from_millis(series.end).shifted(-series.offset))
    }
}
