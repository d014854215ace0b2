//! Events from another broker, from their arrival until this one has taken them.
//!
//! When a queue here is full, they wait unacknowledged and in order, and are offered again. The
//! other broker stops at its window, and the connection goes on carrying everything else.

use std::collections::VecDeque;
use std::time::Duration;

use crate::host::net::dial::Backoff;
use crate::kernel::Acknowledge;
use crate::types::event::{Event, SharedEvent};
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::Time;

/// More than a broker has in flight that keeps to a window.
const MAX_BYTES: u64 = 128 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// An event, and at QoS 1 or 2 how it is to be answered.
pub(crate) type Arrival = (SharedEvent, Option<Acknowledge>);

pub(crate) struct InboundQueue {
    /// In order: those that were refused for now, those that the kernel has yet to answer, and
    /// those that it has not been offered.
    refused: VecDeque<Arrival>,
    offered: VecDeque<Arrival>,
    waiting: VecDeque<Arrival>,
    bytes: u64,
    max_bytes: u64,
    /// Whether a refusal is among the answers to come.
    is_blocked: bool,
    retry_at: Option<Time>,
    backoff: Backoff,
}

impl InboundQueue {
    /// It is full at an eighth of `memory_limit`, if not before.
    pub fn new(memory_limit: u64) -> Self {
        let (refused, offered, waiting, bytes, is_blocked, retry_at, backoff) = Default::default();
        let max_bytes = MAX_BYTES.min(memory_limit / 8);
        Self { refused, offered, waiting, bytes, max_bytes, is_blocked, retry_at, backoff }
    }

    /// Says whether it has queued the event. One at QoS 0 skips the queue, unless it is retained and
    /// could overtake the value that it replaces.
    pub fn push(&mut self, event: &Event<'_>, ack: Option<Acknowledge>) -> bool {
        let is_stalled = !(self.waiting.is_empty() && self.refused.is_empty()) || self.is_blocked;
        let must_queue = ack.is_some() || event.envelope().retain && is_stalled && !self.is_full();
        if must_queue {
            self.bytes += event.size();
            self.waiting.push_back((event.share(), ack));
        }
        must_queue
    }

    /// Whether no more should be read.
    pub fn is_full(&self) -> bool {
        self.bytes >= self.max_bytes
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> u64 {
        let slots = self.refused.capacity() + self.offered.capacity() + self.waiting.capacity();
        self.bytes + (slots * size_of::<Arrival>()) as u64
    }

    /// Whether events wait for nothing but a time slice.
    pub fn has_next(&self) -> bool {
        !self.is_blocked && !self.waiting.is_empty()
    }

    /// The next event to offer to the kernel, if one may be now.
    pub fn next(&mut self, now: Time) -> Option<Arrival> {
        if self.is_blocked {
            self.unblock(now)?;
        }
        let arrival = self.waiting.pop_front()?;
        match arrival.1 {
            Some(_) => self.offered.push_back(arrival.clone()),
            None => self.bytes -= arrival.0.size(),
        }
        Some(arrival)
    }

    fn unblock(&mut self, now: Time) -> Option<()> {
        self.offered.is_empty().then_some(())?;
        if !self.refused.is_empty() {
            let pause = || now + self.backoff.next(Duration::ZERO, LONGEST_PAUSE);
            self.retry_at.get_or_insert_with(pause);
            self.retry_at.take_if(|due| *due <= now)?;
            self.refused.drain(..).rev().for_each(|arrival| self.waiting.push_front(arrival));
        }
        self.is_blocked = false;
        Some(())
    }

    /// The kernel has refused the last event, though that answer may wait behind others.
    pub fn block(&mut self) {
        self.is_blocked |= !self.offered.is_empty();
    }

    /// Takes the answer to the oldest event offered, and says whether it is final.
    pub fn take_answer(&mut self, refusal: Option<&Refusal>) -> bool {
        let Some(arrival) = self.offered.pop_front() else { return true };
        if refusal.is_some_and(is_transient) {
            self.refused.push_back(arrival);
            self.is_blocked = true;
            return false;
        }
        (self.bytes, self.backoff) = (self.bytes - arrival.0.size(), Backoff::default());
        true
    }

    /// When [`next`](Self::next) must be asked again.
    pub fn deadline(&self) -> Option<Time> {
        self.retry_at
    }
}

/// Whether the same request may succeed later.
pub(crate) fn is_transient(refusal: &Refusal) -> bool {
    matches!(refusal.cause(), Cause::Limit | Cause::Failed | Cause::Stopping)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::Tag;

    #[test]
    fn it_is_full_at_an_eighth_of_the_memory_limit() {
        let (mut queue, event) =
            (InboundQueue::new(16 << 20), SharedEvent::new("t", vec![0; 1 << 20]));
        let (event, ack) = (event.unwrap(), Acknowledge { tag: Tag(1), unique: None });
        let is_full_after_push = |()| queue.push(&event.view(), Some(ack)) && queue.is_full();
        assert_eq!([(); 2].map(is_full_after_push), [false, true]);
        assert!(queue.memory() >= 2 << 20 && queue.has_next());
        queue.next(Time::default());
        assert!(queue.take_answer(None) && !queue.is_full());
    }
}
