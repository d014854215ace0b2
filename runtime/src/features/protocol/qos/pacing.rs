//! Publishers' acknowledgements that are withheld, so that they go at a subscriber's pace.
//!
//! That is only worth it while the subscriber is taking events. One that has stopped is known by
//! a silence that is long beside its usual ones.

use std::collections::VecDeque;
use std::time::Duration;

use crate::plugin::{Context, Ticket};
use crate::types::time::Time;

/// The bounds of how long a subscriber may acknowledge nothing, and still be waited for.
const LEAST_PATIENCE: Duration = Duration::from_millis(75);
const MOST_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pacing {
    /// The holds, and when each has lasted too long.
    held: VecDeque<(Time, Ticket)>,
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

    fn patience_ends(&self) -> Time {
        self.last_progress + (3 * self.usual_silence).clamp(LEAST_PATIENCE, MOST_PATIENCE)
    }

    pub fn is_acknowledging(&self, now: Time) -> bool {
        now < self.patience_ends()
    }

    /// Holds the current request.
    pub fn hold(&mut self, at_most: Duration, cx: &mut Context<'_>) {
        self.held.push_back((cx.now() + at_most, cx.defer()));
    }

    #[inline]
    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn has_held_too_long(&self, now: Time) -> bool {
        self.held.front().is_some_and(|(until, _)| *until <= now)
    }

    /// Lifts the oldest holds.
    #[inline]
    pub fn release(&mut self, most: usize, cx: &mut Context<'_>) {
        for _ in 0..most.min(self.held.len()) {
            self.held.pop_front().into_iter().for_each(|(_, ticket)| cx.complete(ticket, Ok(())));
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.held.front().map(|(until, _)| self.patience_ends().min(*until))
    }
}
