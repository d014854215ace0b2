//! What has come from NATS, until the kernel has taken it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_nats::{Message, Subject};
use foldhash::HashMap;

use super::worker::{PROBES, UpstreamId};
use crate::types::topics;

/// The messages of one upstream subscription that may wait.
const MAX_MESSAGES: usize = 1 << 16;
/// About what a message takes beside its bytes, most of it for the table of its headers.
const OVERHEAD: usize = 768;

/// Messages that are handed to the kernel together.
pub(super) struct Burst {
    pub messages: VecDeque<(UpstreamId, Message)>,
    /// For each upstream subscription that had no room: one of the subjects, and how many it lost.
    pub dropped: HashMap<UpstreamId, (Subject, u64)>,
    /// The messages and bytes of each.
    shares: HashMap<UpstreamId, (usize, usize)>,
    bytes: usize,
    max_bytes: usize,
    /// The bytes of all bursts.
    unread: Arc<AtomicUsize>,
}

impl Burst {
    /// One upstream subscription may take half of `max_bytes`, so that its flood spares the others.
    pub fn new(max_bytes: usize, unread: &Arc<AtomicUsize>) -> Self {
        let (messages, dropped, shares, bytes) = Default::default();
        Self { messages, dropped, shares, bytes, max_bytes, unread: Arc::clone(unread) }
    }

    pub fn add(&mut self, upstream: UpstreamId, message: Message) {
        let is_event = upstream > PROBES;
        // Those of NATS and of the brokers themselves, which `#` takes along.
        if is_event && topics::is_system(&message.subject) {
            return;
        }
        let (count, bytes) = self.shares.entry(upstream).or_default();
        let is_full =
            *count >= MAX_MESSAGES || *bytes >= self.max_bytes / 2 || self.bytes >= self.max_bytes;
        if is_event && is_full {
            self.dropped.entry(upstream).or_insert((message.subject, 0)).1 += 1;
            return;
        }
        let size = message.length + OVERHEAD;
        (*count, *bytes, self.bytes) = (*count + 1, *bytes + size, self.bytes + size);
        self.unread.fetch_add(size, Ordering::Relaxed);
        self.messages.push_back((upstream, message));
    }
}

impl Drop for Burst {
    fn drop(&mut self) {
        self.unread.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(subject: &str) -> Message {
        let (reply, payload, headers, status, description) = Default::default();
        let (subject, length) = (subject.into(), 1000 - OVERHEAD);
        Message { subject, reply, payload, headers, status, description, length }
    }

    #[test]
    fn a_flood_takes_half_of_the_room_and_its_losses_are_counted() {
        let (unread, [flood, quiet]) = (Arc::default(), [2, 3].map(UpstreamId));
        let mut burst = Burst::new(10_000, &unread);
        (0..100).for_each(|_| burst.add(flood, message("flood")));
        burst.add(quiet, message("quiet"));
        burst.add(quiet, message("$JS.API.INFO"));
        (0..10).for_each(|_| burst.add(PROBES, message("$BROKERSMITH.probe.1")));
        let count = |id| burst.messages.iter().filter(|(upstream, _)| *upstream == id).count();
        assert_eq!([flood, quiet, PROBES].map(count), [5, 1, 10]);
        assert_eq!(Vec::from_iter(burst.dropped.values()), [&("flood".into(), 95)]);
        assert_eq!(unread.load(Ordering::Relaxed), 16_000);
        drop(burst);
        assert_eq!(unread.load(Ordering::Relaxed), 0);
    }
}
