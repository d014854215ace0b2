//! Publishers' acknowledgements that are withheld, so that they go at a subscriber's pace.
//!
//! That is only worth it while the subscriber is taking events. One that has stopped is known by
//! a silence that is long beside its usual ones.

use std::collections::VecDeque;
use std::time::Duration;

use crate::plugin::{Context, Ticket};
use crate::types::time::{Time, earliest};

/// The bounds of how long a subscriber may acknowledge nothing, and still be waited for.
const LEAST_PATIENCE: Duration = Duration::from_millis(75);
const MOST_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pacing {
    /// The holds, and when each began.
    held: VecDeque<(Time, Ticket)>,
    /// Since when the subscriber has been connected and behind.
    behind_since: Option<Time>,
    /// Whether a publisher has waited for it since then.
    has_held: bool,
    /// When the subscriber last acknowledged a delivery, or was sent the only one that it owes.
    last_progress: Time,
    /// The longest of its recent silences.
    usual_silence: Duration,
}

impl Pacing {
    #[inline]
    pub fn note_first_delivery(&mut self, now: Time) {
        self.last_progress = now;
    }

    #[inline]
    pub fn note_acknowledgement(&mut self, now: Time) {
        if now > self.last_progress {
            let silence = self.last_progress.until(now);
            // It takes a thousand short silences to forget most of a long one.
            self.usual_silence = silence.max(self.usual_silence - self.usual_silence / 512);
            self.last_progress = now;
        }
    }

    /// Waits as long as can be. Large events fill a queue before a first acknowledgement can come.
    pub fn be_patient(&mut self) {
        self.usual_silence = self.usual_silence.max(MOST_PATIENCE / 3);
    }

    fn patience_ends(&self) -> Time {
        self.last_progress + (3 * self.usual_silence).clamp(LEAST_PATIENCE, MOST_PATIENCE)
    }

    pub fn is_acknowledging(&self, now: Time) -> bool {
        now < self.patience_ends()
    }

    /// Whether publishers go at the subscriber's pace, or will if it proves slow and not asleep.
    pub fn may_set_pace(&self, now: Time) -> bool {
        self.has_held && now < self.last_progress + MOST_PATIENCE
    }

    /// Notes that the subscriber is behind, and says whether that is news.
    pub fn fall_behind(&mut self, now: Time) -> bool {
        let is_news = self.behind_since.is_none();
        self.behind_since.get_or_insert(now);
        is_news
    }

    #[inline]
    pub fn is_behind(&self) -> bool {
        self.behind_since.is_some()
    }

    /// The subscriber has caught up, or is gone.
    pub fn end(&mut self, cx: &mut Context<'_>) {
        (self.behind_since, self.has_held) = (None, false);
        self.release(usize::MAX, cx);
    }

    /// Holds the current request, and says whether it is the only one.
    pub fn hold(&mut self, cx: &mut Context<'_>) -> bool {
        self.has_held = true;
        self.held.push_back((cx.now(), cx.defer()));
        self.held.len() == 1
    }

    /// Since when a publisher has been held, or the subscriber has been behind and silent.
    pub fn stalled_since(&self) -> Option<Time> {
        let silent_since = self.behind_since.map(|since| since.max(self.last_progress));
        earliest(self.held.front().map(|(since, _)| *since), silent_since)
    }

    /// Lifts the oldest holds.
    #[inline]
    pub fn release(&mut self, most: usize, cx: &mut Context<'_>) {
        for _ in 0..most.min(self.held.len()) {
            self.held.pop_front().into_iter().for_each(|(_, ticket)| cx.complete(ticket, Ok(())));
        }
    }

    pub fn deadline(&self, timeout: Duration) -> Option<Time> {
        let release = self.held.front().map(|_| self.patience_ends());
        earliest(release, self.stalled_since().map(|since| since + timeout))
    }
}
