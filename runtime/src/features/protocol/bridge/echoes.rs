//! MQTT 3.1.1 sends a client its own events back. These are the ones that a bridge waits for.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use foldhash::HashMap;

use crate::types::time::Time;

/// After this, an equal event is taken for another client's.
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_AWAITED: usize = 100_000;

#[derive(Default)]
pub(super) struct Echoes {
    /// The digest of each event that was sent, and when it is forgotten.
    sent: VecDeque<(Time, u64)>,
    /// By digest: how many are in `sent`, and how many of those have yet to come back.
    counts: HashMap<u64, (usize, usize)>,
    hasher: RandomState,
}

impl Echoes {
    pub fn expect(&mut self, topic: &str, payload: &[u8], now: Time) {
        self.forget_old(now);
        let digest = self.hasher.hash_one((topic, payload));
        self.sent.push_back((now + TIMEOUT, digest));
        let (sent, awaited) = self.counts.entry(digest).or_default();
        (*sent, *awaited) = (*sent + 1, *awaited + 1);
    }

    /// Whether this is one of them, which is then no longer awaited.
    pub fn take(&mut self, topic: &str, payload: &[u8], now: Time) -> bool {
        self.forget_old(now);
        // That is always so in MQTT 5, and spares hashing each payload that comes in.
        if self.counts.is_empty() {
            return false;
        }
        let counts = self.counts.get_mut(&self.hasher.hash_one((topic, payload)));
        counts.filter(|(_, awaited)| *awaited > 0).map(|(_, awaited)| *awaited -= 1).is_some()
    }

    /// What was on its way when the link broke may come back when that is up again.
    pub fn renew(&mut self, now: Time) {
        self.sent.iter_mut().for_each(|(until, _)| *until = now + TIMEOUT);
    }

    pub fn memory(&self) -> usize {
        self.sent.capacity() * size_of::<(Time, u64)>()
            + self.counts.capacity() * size_of::<(u64, (usize, usize))>()
    }

    fn forget_old(&mut self, now: Time) {
        while let Some(&(until, digest)) = self.sent.front()
            && (until <= now || self.sent.len() > MAX_AWAITED)
        {
            self.sent.pop_front();
            match self.counts.get_mut(&digest) {
                Some((sent @ 2.., awaited)) => {
                    (*sent, *awaited) = (*sent - 1, (*sent - 1).min(*awaited))
                }
                _ => _ = self.counts.remove(&digest),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_event_hides_one_equal_one_for_a_while() {
        let (mut echoes, start) = (Echoes::default(), Time::default());
        (0..3).for_each(|_| echoes.expect("t", b"1", start));
        assert!(!echoes.take("t", b"2", start) && !echoes.take("u", b"1", start));
        assert!(echoes.take("t", b"1", start));
        echoes.expect("t", b"1", start + TIMEOUT / 2);
        assert_eq!([(); 2].map(|()| echoes.take("t", b"1", start + TIMEOUT)), [true, false]);
        assert!(!echoes.take("t", b"1", start + TIMEOUT * 2) && echoes.counts.is_empty());
    }
}
