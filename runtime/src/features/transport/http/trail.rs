//! The events of a mailbox that a stream has sent, and that may not have arrived.
//!
//! Only a reconnect acknowledges, and a page may go for weeks without one. So the stream
//! acknowledges for it, but only what cannot be on its way any more.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// TCP gives up on a peer that acknowledges nothing after about 15 minutes.
const LONGEST_FLIGHT: Duration = Duration::from_secs(20 * 60);
/// More than a socket's buffer and the broker's own hold of one stream.
const MOST_IN_FLIGHT: usize = 6 << 20;
/// It lets so much more gather, because each acknowledgement costs the store a sync.
const SLACK: (Duration, usize) = (Duration::from_secs(60), 256 << 10);

#[derive(Default)]
pub(super) struct Trail {
    sent: VecDeque<Sent>,
    bytes: usize,
    /// The mailbox's count of all its losses, as of the last poll.
    losses: Option<u64>,
    /// Events that the mailbox dropped after they were sent, and that are no loss to the client.
    excused: u64,
}

struct Sent {
    cursor: Box<str>,
    size: usize,
    at: Instant,
}

impl Trail {
    pub fn push(&mut self, cursor: &str, size: usize, at: Instant) {
        self.sent.push_back(Sent { cursor: cursor.into(), size, at });
        self.bytes += size;
    }

    /// Forgets the events that must have arrived, and gives the cursor that acknowledges them.
    pub fn take_arrived(&mut self, now: Instant) -> Option<Box<str>> {
        if !self.is_oldest_beyond(LONGEST_FLIGHT + SLACK.0, MOST_IN_FLIGHT + SLACK.1, now) {
            return None;
        }
        let mut cursor = None;
        while self.is_oldest_beyond(LONGEST_FLIGHT, MOST_IN_FLIGHT, now) {
            cursor = self.pop();
        }
        cursor
    }

    /// Whether the losses that a poll's `cursor` tells of could be of events that were sent.
    pub fn may_have_shrunk(&self, cursor: &str) -> bool {
        !self.sent.is_empty() && self.losses.is_some_and(|known| split(cursor).1 > known)
    }

    /// Notes that the mailbox has dropped all before the event whose cursor is `oldest`.
    pub fn shrink_to(&mut self, oldest: Option<&str>) {
        let place = oldest.map(|cursor| split(cursor).0);
        while self.sent.front().is_some_and(|first| Some(split(&first.cursor).0) != place) {
            self.pop();
            self.excused += 1;
        }
    }

    /// How many events the client has missed and not been told of, given a poll's reply.
    pub fn count_news(&mut self, cursor: &str, unacknowledged: u64) -> u64 {
        let total = split(cursor).1;
        let new = self.losses.replace(total).map_or(unacknowledged, |it| total.saturating_sub(it));
        let excused = self.excused.min(new);
        self.excused -= excused;
        new - excused
    }

    fn is_oldest_beyond(&self, age: Duration, bytes_since: usize, now: Instant) -> bool {
        self.sent.front().is_some_and(|it| now - it.at > age || self.bytes - it.size > bytes_since)
    }

    fn pop(&mut self) -> Option<Box<str>> {
        let Sent { cursor, size, .. } = self.sent.pop_front()?;
        self.bytes -= size;
        Some(cursor)
    }
}

/// A cursor is a place in its mailbox, and then the count of all losses at the time it was given.
fn split(cursor: &str) -> (&str, u64) {
    let (place, losses) = cursor.rsplit_once('-').unwrap_or((cursor, ""));
    (place, u64::from_str_radix(losses, 16).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_has_arrived_once_tcp_would_have_given_up() {
        let (mut trail, start) = (Trail::default(), Instant::now());
        let after = |minutes: u64| start + Duration::from_secs(60 * minutes);
        [("a-0", 0), ("b-0", 1), ("c-0", 5)].iter().for_each(|it| trail.push(it.0, 9, after(it.1)));
        assert_eq!(trail.take_arrived(after(20)), None);
        assert_eq!(trail.take_arrived(after(22)).as_deref(), Some("b-0"));
        assert_eq!(trail.take_arrived(after(22)), None);
    }

    #[test]
    fn an_event_has_arrived_once_no_buffer_could_hold_what_followed() {
        let (mut trail, now) = (Trail::default(), Instant::now());
        trail.push("a-0", 2 * MOST_IN_FLIGHT, now);
        assert_eq!(trail.take_arrived(now), None);
        trail.push("b-0", 2 * MOST_IN_FLIGHT, now);
        assert_eq!(trail.take_arrived(now).as_deref(), Some("a-0"));
    }

    #[test]
    fn only_events_that_were_not_sent_count_as_lost() {
        let (mut trail, now) = (Trail::default(), Instant::now());
        assert_eq!(trail.count_news("c-a", 2), 2);
        ["a-a", "b-a", "c-a"].iter().for_each(|cursor| trail.push(cursor, 9, now));
        assert!(!trail.may_have_shrunk("c-a") && trail.may_have_shrunk("d-f"));
        trail.shrink_to(Some("c-f"));
        assert_eq!(trail.count_news("d-f", 7), 3);
    }
}
