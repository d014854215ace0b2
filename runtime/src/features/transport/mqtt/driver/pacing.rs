//! Pauses between turns under a fast trickle of packets, as a network card moderates interrupts.
//!
//! A broker that keeps up with each packet pays three system calls for it, and makes its
//! subscribers pay one. A short pause lets dozens share them. Clients that wait for answers would
//! be slowed by it, so the pauses last only while input comes as fast as it did without them.

use std::time::{Duration, Instant};

/// The system's timers make about twice this of it.
const PAUSE: Duration = Duration::from_micros(50);
/// Turns are a trickle if so many follow each other this closely, on average.
const TRICKLE: (u32, Duration) = (2048, Duration::from_micros(40));
/// A turn that brings this much shares its system calls well enough.
const LARGE_TURN: usize = 16 << 10;
/// Pauses get so many turns to show their effect, and end after so many, to be judged anew.
const TRIAL_TURNS: u32 = 4;
const MOST_PAUSES: u32 = 4096;

/// Counts the turns that bring input, since it last began or ceased to pause.
#[derive(Debug)]
pub(super) struct Pacing {
    since: Instant,
    turns: u32,
    bytes: u64,
    /// While it pauses: the least bytes a second that justify that.
    floor: Option<u64>,
}

impl Pacing {
    pub fn new(now: Instant) -> Self {
        Self { since: now, turns: 0, bytes: 0, floor: None }
    }

    /// How long to pause after a turn that ends `now`, and has brought `bytes`.
    pub fn after_turn(&mut self, now: Instant, bytes: usize) -> Option<Duration> {
        if bytes == 0 {
            return None;
        }
        self.turns += 1;
        self.bytes += bytes as u64;
        let elapsed = now - self.since;
        let rate = || self.bytes * 1_000_000 / (elapsed.as_micros() as u64).max(1);
        let (turns, spacing) = TRICKLE;
        match self.floor {
            None if self.turns == turns => {
                let is_trickle = elapsed < spacing * turns;
                self.begin(now, is_trickle.then(|| rate() / 10 * 9));
            }
            Some(floor)
                if self.turns == MOST_PAUSES || self.turns >= TRIAL_TURNS && rate() < floor =>
            {
                self.begin(now, None);
            }
            _ => {}
        }
        (self.floor.is_some() && bytes < LARGE_TURN).then_some(PAUSE)
    }

    fn begin(&mut self, now: Instant, floor: Option<u64>) {
        *self = Self { floor, ..Self::new(now) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of turns that pause, where a packet is sent each `every` microseconds unless
    /// `window` are unanswered.
    fn share_of_pauses(every: u32, window: u32, size: usize) -> f64 {
        const TURNS: u32 = 100_000;
        let mut now = Instant::now();
        let (mut pacing, mut gap) = (Pacing::new(now), every);
        let paused = (0..TURNS).filter(|_| {
            now += Duration::from_micros(gap.into());
            let pause = pacing.after_turn(now, (gap / every).min(window) as usize * size);
            gap = pause.map_or(every, |it| every.max(2 * it.as_micros() as u32));
            pause.is_some()
        });
        paused.count() as f64 / f64::from(TURNS)
    }

    #[test]
    fn only_a_fast_trickle_that_does_not_wait_for_answers_is_paced() {
        assert!(share_of_pauses(5, u32::MAX, 80) > 0.6);
        assert!(share_of_pauses(5, 1, 80) < 0.002);
        assert!(share_of_pauses(5, 10, 80) < 0.002);
        assert_eq!(share_of_pauses(50, u32::MAX, 80), 0.0);
        assert_eq!(share_of_pauses(5, u32::MAX, LARGE_TURN), 0.0);
    }
}
