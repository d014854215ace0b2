//! How much may wait in one queue or mailbox, and the warnings on the way there.

use crate::storage::QUEUED_OVERHEAD;

/// The first warning comes when a queue is so many percent full.
const FIRST_WARNING: u64 = 10;
/// Events that have no publisher to refuse are taken until a queue is so many percent full.
pub(crate) const HARD_LIMIT: u64 = 300;

/// How many events wait, and their bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Length {
    pub count: u64,
    pub bytes: u64,
}

/// The length at which a queue is full.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueLimit {
    most: Length,
    /// What each event counts for beside its bytes.
    overhead: u64,
}

impl QueueLimit {
    /// A `count` of zero is no limit. With `bytes` of zero, the queue may take up `room`.
    pub fn new(count: usize, bytes: u64, room: u64) -> Self {
        let count = if count == 0 { u64::MAX } else { count as u64 };
        match bytes {
            0 => Self { most: Length { count, bytes: room }, overhead: QUEUED_OVERHEAD },
            _ => Self { most: Length { count, bytes }, overhead: 0 },
        }
    }

    #[inline]
    fn cost(&self, length: Length) -> u64 {
        length.bytes + length.count * self.overhead
    }

    /// Whether `length` is at least so many percent of the limit.
    #[inline]
    pub fn is_reached(&self, length: Length, percent: u64) -> bool {
        length.count * 100 >= self.most.count.saturating_mul(percent)
            || self.cost(length) * 100 >= self.most.bytes.saturating_mul(percent)
    }

    /// Whether `length` is past the limit. One event never is, however large.
    #[inline]
    pub fn is_exceeded(&self, length: Length) -> bool {
        length.count > 1 && (length.count > self.most.count || self.cost(length) > self.most.bytes)
    }

    /// How full a queue of `length` is, if that is enough for a warning.
    pub fn percent_of_note(&self, length: Length) -> Option<u64> {
        let by_bytes = self.cost(length) * 100 / self.most.bytes.max(1);
        Some(by_bytes.max(length.count * 100 / self.most.count)).filter(|it| *it >= FIRST_WARNING)
    }
}

/// Decides when a growing queue is worth another line in the log: each time that it has doubled.
#[derive(Debug)]
pub(crate) struct Warnings {
    next_percent: u64,
}

impl Default for Warnings {
    fn default() -> Self {
        Self { next_percent: FIRST_WARNING }
    }
}

impl Warnings {
    /// How many percent full the queue is, if a warning is due.
    #[inline]
    pub fn due(&mut self, length: Length, limit: &QueueLimit) -> Option<u64> {
        if self.next_percent > FIRST_WARNING && !limit.is_reached(length, FIRST_WARNING / 2) {
            self.next_percent = FIRST_WARNING;
        }
        if !limit.is_reached(length, self.next_percent) {
            return None;
        }
        limit.percent_of_note(length).inspect(|percent| self.next_percent = 2 * percent)
    }
}
