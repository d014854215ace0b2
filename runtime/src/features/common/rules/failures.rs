//! What rules fail to do. The first of a kind is logged at once; the rest are counted, and
//! reported now and then.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crate::plugin::{Counters, Metric};
use crate::types::time::Time;

const REPORT_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Failure {
    MissingValue,
    InvalidTopic,
    Behind,
    Eviction,
    ShortOfMemory,
}

impl Failure {
    fn text(self) -> &'static str {
        match self {
            Self::MissingValue => {
                "dropped an event: a field in `publish` or `payload` is missing, or is no text, number or boolean"
            }
            Self::InvalidTopic => "dropped an event: its topic would be empty or over 65535 bytes",
            Self::Behind => {
                "dropped an event: its operator gives more results than the broker can make"
            }
            Self::ShortOfMemory => {
                "evicted an operator's state: the broker is near `limits.memory`"
            }
            Self::Eviction => "evicted an operator's state: `content.operator-memory` is used up",
        }
    }
}

#[derive(Default)]
pub(super) struct Failures {
    /// These three are since the metrics were last measured.
    unmetered_evictions: u64,
    unmetered_drops: u64,
    unmetered_losses: u64,
    /// By the label of the rule: how many there were after the one that was logged.
    unreported: BTreeMap<(Rc<str>, Failure), u64>,
    next_report: Option<Time>,
}

impl Failures {
    /// Counts one or more.
    #[cold]
    pub fn count(&mut self, rule: &Rc<str>, failure: Failure, times: u64, now: Time) {
        match failure {
            Failure::Behind => self.unmetered_losses += times,
            Failure::Eviction | Failure::ShortOfMemory => self.unmetered_evictions += times,
            Failure::MissingValue | Failure::InvalidTopic => self.unmetered_drops += times,
        }
        self.next_report.get_or_insert(now + REPORT_EVERY);
        self.unreported
            .entry((Rc::clone(rule), failure))
            .and_modify(|count| *count += times)
            .or_insert_with(|| {
                log::warn!("{rule}: {}", failure.text());
                times - 1
            });
    }

    /// Adds what has happened since the last call to the broker's metrics.
    pub fn meter(&mut self, counters: &mut Counters) {
        counters.add(Metric::Evictions, std::mem::take(&mut self.unmetered_evictions));
        if let count @ 1.. = std::mem::take(&mut self.unmetered_drops) {
            counters.count_drops("a rule could make no topic for it", count);
        }
        if let count @ 1.. = std::mem::take(&mut self.unmetered_losses) {
            counters.count_drops("a rule's operator was too far behind", count);
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.next_report
    }

    pub fn report(&mut self) {
        self.next_report = None;
        for ((rule, failure), count) in std::mem::take(&mut self.unreported) {
            if count > 0 {
                log::warn!("{rule}: {count} more times: {}", failure.text());
            }
        }
    }
}
