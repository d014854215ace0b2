//! Messages that wait for their turn. A persistent session's are in the store, and only the first
//! few in memory.

use std::collections::VecDeque;

use crate::features::common::queue_limit::Length;
use crate::plugin::Context;
use crate::storage::{Change, Extent, Query, QueueId, Written};
use crate::types::delivery::QueuedMessage;

/// Of a stored backlog, about this many messages are held in memory.
const HEAD: usize = 256;
/// No further page is read while the head has this many bytes.
const HEAD_BYTES: u64 = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// The first messages and their numbers.
    head: VecDeque<(u64, QueuedMessage)>,
    /// So many at the end of the head are not safe yet. They are not sent, so that no subscriber
    /// ever has what the store could still lose.
    writing: usize,
    /// Of all messages, in the head or not.
    count: usize,
    bytes: u64,
    next_number: u64,
    /// No message from this number on is of a retained event.
    retained_below: u64,
    queue: Option<QueueId>,
    /// The lowest number that may be in the store and not in the head.
    unread: Option<u64>,
    /// While a page is awaited, what `next_number` was when it was asked for.
    reading_up_to: Option<u64>,
}

impl Backlog {
    pub fn new(queue: Option<QueueId>) -> Self {
        Self { queue, ..Self::default() }
    }

    /// The backlog that `queue` held when the broker started.
    pub fn recovered(queue: QueueId, Extent { count, bytes, next_number }: Extent) -> Self {
        let unread = (count > 0).then_some(0);
        Self {
            queue: Some(queue),
            count: count as usize,
            bytes,
            next_number,
            retained_below: next_number,
            unread,
            ..Self::default()
        }
    }

    pub fn queue(&self) -> Option<QueueId> {
        self.queue
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn length(&self) -> Length {
        Length { count: self.count as u64, bytes: self.bytes }
    }

    /// The length of what is in memory.
    pub fn at_hand(&self) -> Length {
        let bytes = match self.unread {
            Some(_) => self.head.iter().map(|(_, queued)| queued.size()).sum(),
            None => self.bytes,
        };
        Length { count: self.head.len() as u64, bytes }
    }

    pub fn spare_slots(&self) -> usize {
        self.head.capacity() - self.head.len()
    }

    /// One in `every` of the messages that are at hand.
    pub fn sample(&self, every: usize) -> impl Iterator<Item = &QueuedMessage> {
        self.head.iter().step_by(every).map(|(_, queued)| queued)
    }

    /// Leaves every message to be read again, with those that were `sent` from the number `first` on.
    pub fn page_out(&mut self, sent: Length, first: Option<u64>) {
        self.unread = first.or(self.head.front().map(|(number, _)| *number)).or(self.unread);
        (self.head, self.writing, self.reading_up_to) = (VecDeque::new(), 0, None);
        self.count += sent.count as usize;
        self.bytes += sent.bytes;
        self.retained_below = self.next_number;
    }

    /// Whether a retained event may be among the messages.
    #[inline]
    pub fn may_hold_retained(&self) -> bool {
        self.count > 0 && self.retained_below + self.count as u64 > self.next_number
    }

    /// Adds a message. It goes into a stored backlog's head only if it is `wanted_soon`.
    #[inline]
    pub fn push(&mut self, queued: QueuedMessage, wanted_soon: bool, cx: &mut Context<'_>) {
        let number = self.next_number;
        self.next_number += 1;
        self.count += 1;
        self.bytes += queued.size();
        if queued.event.envelope().retain {
            self.retained_below = self.next_number;
        }
        if let Some(queue) = self.queue {
            let is_safe = cx.write(Change::Append(queue, number, queued.clone())) == Written::Now;
            let has_room = self.head.len() < HEAD && (is_safe || self.bytes <= HEAD_BYTES);
            if !(wanted_soon && self.unread.is_none() && has_room) {
                self.unread.get_or_insert(number);
                return;
            }
            self.writing += usize::from(!is_safe);
        }
        self.head.push_back((number, queued));
    }

    /// The number of the next message, if that need neither wait nor be stored.
    #[inline]
    pub fn next_if_skippable(&self) -> Option<u64> {
        (self.count == 0 && self.queue.is_none()).then_some(self.next_number)
    }

    /// The next message has been sent without being added.
    #[inline]
    pub fn skip(&mut self) {
        self.next_number += 1;
    }

    /// The first message, if it is at hand and safe.
    #[inline]
    pub fn first(&self) -> Option<(u64, &QueuedMessage)> {
        let first = self.head.front().filter(|_| self.head.len() > self.writing);
        first.map(|(number, queued)| (*number, queued))
    }

    /// Takes the first message. It stays in the store until it is [erased](Self::erase).
    #[inline]
    pub fn pop(&mut self) -> Option<(u64, QueuedMessage)> {
        let (number, queued) = self.head.pop_front()?;
        self.count -= 1;
        self.bytes -= queued.size();
        if self.count == 0 && self.head.capacity() > 4 * HEAD {
            self.head = VecDeque::new();
        }
        Some((number, queued))
    }

    #[inline]
    pub fn erase(&self, number: u64, cx: &mut Context<'_>) {
        if let Some(queue) = self.queue {
            cx.write_lazily(Change::Remove(queue, number));
        }
    }

    /// The read that would refill the head, if it runs low and none is under way.
    #[inline]
    pub fn next_page(&mut self) -> Option<Query> {
        let from =
            self.unread.filter(|_| self.reading_up_to.is_none() && self.head.len() < HEAD / 2)?;
        if self.head.iter().map(|(_, queued)| queued.size()).sum::<u64>() >= HEAD_BYTES {
            return None;
        }
        self.reading_up_to = Some(self.next_number);
        Some(Query::Queue { queue: self.queue?, from })
    }

    pub fn take_page(&mut self, messages: &[(u64, QueuedMessage)], next: Option<u64>) {
        self.head.extend(messages.iter().cloned());
        // The page may hold messages that were added after it was asked for.
        let read_up_to =
            self.reading_up_to.take().max(messages.last().map(|(number, _)| number + 1));
        let added_since = read_up_to.filter(|&end| end < self.next_number);
        self.unread = next.or(added_since);
        if self.unread.is_none() {
            // Messages whose write failed were counted, and never came back.
            self.count = self.head.len();
            self.bytes = self.head.iter().map(|(_, queued)| queued.size()).sum();
        }
    }

    /// The number of the message that was added last.
    pub fn last_number(&self) -> u64 {
        self.next_number - 1
    }

    /// Notes that the store has taken a message, and says whether that has waited in the head.
    pub fn confirm(&mut self, number: u64) -> bool {
        let next = self.head.get(self.head.len() - self.writing);
        let is_next = next.is_some_and(|(own, _)| *own == number);
        self.writing -= usize::from(is_next);
        is_next
    }

    /// A message of this size has not reached the store after all.
    pub fn lose(&mut self, number: u64, size: u64) {
        if self.confirm(number) {
            self.head.remove(self.head.len() - self.writing - 1);
        }
        if self.count > self.head.len() {
            (self.count, self.bytes) = (self.count - 1, self.bytes.saturating_sub(size));
        }
    }

    /// The read under way has failed, and may be tried again.
    pub fn forget_read(&mut self) {
        self.reading_up_to = None;
    }

    /// The messages at hand, and where in the store any others begin.
    pub fn into_rest(self) -> (impl Iterator<Item = QueuedMessage>, Option<QueueId>, Option<u64>) {
        (self.head.into_iter().map(|(_, queued)| queued), self.queue, self.unread)
    }
}
