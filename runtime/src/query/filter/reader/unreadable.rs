//! Counts and logs the payloads in which a filter wanted a field, and that no format could read.
//!
//! Payloads are read deep inside operators, policies and mappings, which are given no kernel. So
//! the tally belongs to the thread, which runs one kernel, and that collects it with its gauges.

use std::cell::RefCell;
use std::time::Duration;

use crate::types::event::{Event, SharedEvent};
use crate::types::json_text::{Damage, repair, without_bom};
use crate::types::time::Time;

const PERIOD: Duration = Duration::from_secs(60);
/// In each period, the first event on each of so many topics is logged.
const TOPICS_LOGGED: usize = 10;

thread_local! {
    static TALLY: RefCell<Tally> = RefCell::default();
}

#[derive(Default)]
struct Tally {
    /// Since the gauges were last measured.
    count: u64,
    /// The event that was counted last, which other filters may still be given.
    last: Option<SharedEvent>,
    period_end: Time,
    topics_logged: Vec<Box<str>>,
    /// Since the last line.
    unlogged: u64,
}

impl Tally {
    /// Counts `event`. If it is to be logged, this says how many before it were not.
    fn count(&mut self, event: SharedEvent, now: Time) -> Option<u64> {
        if self.last.as_ref().is_some_and(|last| last.address() == event.address()) {
            return None;
        }
        let topic = self.last.insert(event).topic();
        self.count += 1;
        if self.period_end <= now {
            self.period_end = now + PERIOD;
            self.topics_logged.clear();
        }
        let logged = &mut self.topics_logged;
        if logged.len() == TOPICS_LOGGED || logged.iter().any(|it| **it == *topic) {
            self.unlogged += 1;
            return None;
        }
        logged.push(topic.into());
        Some(std::mem::take(&mut self.unlogged))
    }
}

/// Counts `event` once, however many filters fail on it in a row, and logs it if few have been.
#[cold]
pub(crate) fn report_unreadable(event: &Event<'_>, now: Time) {
    let Some(unlogged) = TALLY.with_borrow_mut(|tally| tally.count(event.share(), now)) else {
        return;
    };
    let why = match repair(event.payload(), &mut String::new()) {
        Ok(()) | Err(Damage::NotJson) => "it is in none of this broker's formats".to_owned(),
        Err(damage) => damage.to_string(),
    };
    let others = match unlogged {
        0 => String::new(),
        _ => format!(" ({unlogged} more were unreadable since the last such line)"),
    };
    let (client, topic) = (&event.publisher().client, event.topic());
    log::warn!(
        "client {client:?}: a filter cannot read its payload on `{topic:.200}`: {why}{others}"
    );
}

/// How many payloads have been reported on this thread since the last call.
pub(crate) fn take_unreadable() -> u64 {
    TALLY.with_borrow_mut(|tally| std::mem::take(&mut tally.count))
}

/// Whether `payload` is empty, or one number or short word such as `21.5` or `ON`. Such a payload
/// is known to hide no field.
#[cfg(feature = "scopes")]
pub(crate) fn is_bare_value(payload: &[u8]) -> bool {
    const LONGEST: usize = 32;
    str::from_utf8(payload).is_ok_and(|text| {
        let text = without_bom(text).trim_end_matches('\0').trim_ascii();
        let word = text.trim_matches('"');
        word.len() <= LONGEST && word.chars().all(|c| c.is_alphanumeric() || "+-._".contains(c))
    })
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::types::event::Envelope;

    fn on(topic: &str) -> SharedEvent {
        Event::new(topic, <_>::default(), b"{", &Rc::default(), Envelope::default()).share()
    }

    #[test]
    fn each_event_counts_once_and_few_are_logged() {
        let (mut tally, start, first) = (Tally::default(), Time::default(), on("a"));
        assert_eq!(tally.count(first.clone(), start), Some(0));
        assert_eq!(tally.count(first, start), None);
        assert_eq!(tally.count(on("a"), start), None);
        let logged = (0..100).filter_map(|n| tally.count(on(&n.to_string()), start));
        assert_eq!(Vec::from_iter(logged), [1, 0, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(tally.count(on("a"), start + PERIOD), Some(91));
        assert_eq!(tally.count, 103);
    }
}
