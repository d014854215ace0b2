//! The `window` feature: aggregates over spans of time, or over so many events.

mod aggregate;
mod panes;
mod parameters;
mod report;
mod series;
#[cfg_attr(not(feature = "_durable"), path = "no_stored.rs")]
mod stored;

use self::parameters::Parameters;
use self::report::Report;
use self::series::{Series, Shape};
use crate::plugin::derive::AsOperator;
use crate::query::operator::{Arguments, Built, By, Input, Items, Keyed};
use crate::query::stream::{Operator, Results};
use crate::types::event::Event;
use crate::types::time::{Time, earliest};

/// Provides the operator `window`.
pub type Window = AsOperator<Parameters>;

/// The windows of each key.
struct Windows {
    input: Input,
    by: By,
    shape: Shape,
    report: Report,
    keys: Keyed<Option<Series>>,
}

impl Windows {
    fn build(parameters: Parameters, arguments: &mut Arguments<'_, '_>) -> Built {
        let Parameters { filter, size, count, slide, by, sum, min, max, avg, having } = parameters;
        Ok(Box::new(Self {
            input: filter,
            by,
            shape: parameters::shape(size, count, slide, arguments)?,
            report: Report::new(parameters::aggregates([sum, min, max, avg], arguments)?, having)?,
            keys: Keyed::new(arguments.budget()),
        }))
    }

    fn add(&mut self, items: Items, out: &mut Results) {
        let now = out.now();
        for item in items {
            let Some(key) = self.by.key(&item, now) else { continue };
            let summary = self.report.summarize(&item, now);
            self.keys.update(&key, out, |series, budget, out| {
                let grown = Series::add(series.take(), self.shape, item, summary, now, budget);
                grown.save_pane(&key);
                *series = match grown.is_full() {
                    true => grown.close(|total, last| self.report.give(&key, total, last, out)),
                    false => Some(grown),
                };
                series.iter().for_each(|series| series.save_head(&key));
            });
        }
    }
}

impl Operator for Windows {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let items = self.input.push(event, out);
        self.add(items, out);
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.keys.deadline(), self.input.deadline())
    }

    fn tick(&mut self, out: &mut Results) {
        // A window excludes its end, so it closes before the results of this moment are added.
        self.keys.tick(out, |key, series, out| {
            let give = |total: &_, last: &_| self.report.give(key, total, last, out);
            *series = series.take().and_then(|due| due.close(give));
            series.iter().for_each(|series| series.save_head(key));
        });
        let items = self.input.tick(out);
        self.add(items, out);
    }

    #[cfg(feature = "_durable")]
    fn restore(&mut self, saved: crate::query::operator::Saved) {
        self.load(saved);
    }
}
