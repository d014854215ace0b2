//! One subscriber's queue: what it takes, what it drops, and whom it makes wait.

mod send;

use super::Settings;
use super::backlog::Backlog;
use super::in_flight::{InFlight, Unacknowledged};
use super::pacing::Pacing;
use super::records::Records;
use crate::features::common::queue_limit::{HARD_LIMIT, QueueLimit, Warnings};
use crate::plugin::{Context, Filling, Ticket};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Kind;
use crate::types::settings::Overflow;
use crate::types::time::{Time, earliest};

/// The bytes that a queue which is not in the store may take, unless the settings say otherwise.
const IN_MEMORY: u64 = 128 << 20;
/// So many of its events tell how much of a queue others share.
const SAMPLES: usize = 64;
/// From so many percent full, a connected subscriber is behind, and publishers may go at its pace.
pub(super) const BEHIND: u64 = 25;

pub(super) struct Queue {
    session: SessionId,
    limit: QueueLimit,
    warnings: Warnings,
    pub in_flight: InFlight,
    pub backlog: Backlog,
    pub pacing: Pacing,
    /// The most bytes that may be in flight.
    window_size: u64,
    reply: WaitingReply,
    /// Bytes to drop, because they were added while the store was full.
    excess: u64,
    /// When to try a failed read again.
    pub retry_at: Option<Time>,
    /// Whether any message came from a shared group.
    pub has_shared: bool,
    /// Messages with a lower number may have been sent, before a restart too.
    pub sent_below: u64,
}

/// A reply at QoS 1 that has found the window full. It comes before any message.
enum WaitingReply {
    None,
    Held(Ticket),
    /// It has been told that there is room.
    Woken,
}

impl Queue {
    pub fn new(session: SessionId, backlog: Backlog, limits: &Settings, cx: &Context<'_>) -> Self {
        let room = match backlog.queue() {
            Some(_) => cx.store_capacity() / 2,
            None => IN_MEMORY.min(cx.memory_limit() / 4),
        };
        let limit = QueueLimit::new(limits.queue_length, limits.queue_size, room);
        let size = if limits.queue_size == 0 { IN_MEMORY } else { limits.queue_size };
        Self {
            session,
            limit,
            warnings: Warnings::default(),
            in_flight: InFlight::default(),
            backlog,
            pacing: Pacing::default(),
            window_size: size.min(cx.memory_limit() / 4) / 4,
            reply: WaitingReply::None,
            excess: 0,
            retry_at: None,
            has_shared: false,
            sent_below: 0,
        }
    }

    /// Whether the backlog has reached so many percent of its limit.
    #[inline]
    pub fn has_reached(&self, percent: u64) -> bool {
        self.limit.is_reached(self.backlog.length(), percent)
    }

    #[inline]
    fn overflows(&self) -> bool {
        self.limit.is_exceeded(self.backlog.length()) || self.excess > 0 && self.backlog.count() > 1
    }

    /// Stores which queue the session has, and how far it has been sent. While the session has a
    /// connection, that may be any distance.
    pub fn save(&self, cx: &mut Context<'_>) {
        if let Some((records, stored_as)) = Records::of(self.session, cx).zip(self.backlog.queue())
        {
            let is_taken = cx.session(self.session).is_taken();
            let sent_below = if is_taken { u64::MAX } else { self.sent_below };
            records.save_queue(stored_as, sent_below, &self.in_flight.substitutes, cx);
        }
    }

    #[inline]
    pub fn push(&mut self, queued: QueuedMessage, cx: &mut Context<'_>) {
        let session = cx.session(self.session);
        let is_connected = session.outlet().is_some();
        match session.kept() {
            // It only waits so as not to overtake a retained event, and may cost nobody else.
            _ if queued.qos == QoS::AtMostOnce && self.has_reached(100) => {
                return cx.count_drop_of(
                    self.session,
                    queued.event.topic(),
                    "it came at QoS 0 while its queue was full",
                );
            }
            // Publishers were asked first. This stops what has no publisher to refuse.
            Some(overflow)
                if (is_connected || overflow == Overflow::Reject)
                    && self.has_reached(HARD_LIMIT) =>
            {
                return cx.count_drop_of(self.session, queued.event.topic(), "its queue is full");
            }
            Some(Overflow::DropOldest) if !is_connected && cx.check_store().is_err() => {
                self.excess += queued.size();
            }
            _ => {}
        }
        self.has_shared |= queued.options.as_ref().is_some_and(|options| options.group.is_some());
        self.backlog.push(queued, is_connected, cx);
    }

    /// Logs a queue that is filling up.
    #[inline]
    pub fn warn_if_filling(&mut self, cx: &Context<'_>) {
        let Some(percent) = self.warnings.due(self.backlog.length(), &self.limit) else { return };
        let (session, count) = (cx.session(self.session), self.backlog.count());
        let client = session.name();
        match session.kept() {
            Some(overflow) => log::warn!(
                "client {client:?}: its queue is {percent}% full, with {count} events; {}. To end \
                 it, {}",
                overflow.consequence(),
                way_to_end(client, cx),
            ),
            None => log::warn!(
                "client {client:?}: is falling behind: its queue is {percent}% full, with {count} \
                 events; when it is full, the client is disconnected"
            ),
        }
    }

    /// What the metrics say of a stored queue that is filling up.
    pub fn filling(&self, cx: &Context<'_>) -> Option<Filling> {
        let percent =
            self.backlog.queue().and(self.limit.percent_of_note(self.backlog.length()))?;
        let client = cx.session(self.session).name();
        Some(Filling {
            kind: "session",
            name: client.into(),
            percent,
            way_to_end: way_to_end(client, cx),
        })
    }

    /// Gives up on a subscriber that has no store to keep what it is too slow for.
    #[inline]
    pub fn close_if_overflowing(&self, cx: &mut Context<'_>) {
        let session = cx.session(self.session);
        // What its publishers had under way when they were first held may well overfill it.
        let is_excused = self.pacing.may_set_pace(cx.now()) && !self.has_reached(HARD_LIMIT);
        let must_go = session.kept().is_none() && self.overflows() && !is_excused;
        if let Some(on) = session.outlet().filter(|_| must_go) {
            let why = "it is too slow: its queue is full; see `qos.queue-size`, `qos.queue-length` \
                       and `limits.memory`";
            cx.close(on, Refusal::new(Cause::Limit, why));
        }
    }

    /// Whether it has half the bytes for which its subscriber would be disconnected, and lose them.
    pub fn is_near_overflow(&self) -> bool {
        self.backlog.queue().is_none() && self.backlog.length().bytes >= 2 * self.window_size
    }

    /// Whether its subscriber is connected, and far behind.
    #[inline]
    pub fn is_behind(&self, cx: &Context<'_>) -> bool {
        self.has_reached(BEHIND) && cx.session(self.session).outlet().is_some()
    }

    /// About how much memory the events at hand take, which other queues may share.
    pub fn event_memory(&self) -> u64 {
        let (mut length, waiting) = (self.in_flight.length(), self.backlog.at_hand());
        (length.count, length.bytes) = (length.count + waiting.count, length.bytes + waiting.bytes);
        let every = (length.count as usize).div_ceil(SAMPLES).max(1);
        let (mut whole, mut own) = (1, 1);
        for queued in self.in_flight.sample(every).chain(self.backlog.sample(every)) {
            let size = queued.size() + SharedEvent::OVERHEAD;
            whole += size;
            own += size / queued.event.holders() as u64;
        }
        let events =
            (length.bytes + length.count * SharedEvent::OVERHEAD) * (own * 1024 / whole) / 1024;
        events + length.count * size_of::<Unacknowledged>() as u64
    }

    /// The memory of its lists that no event uses.
    pub fn list_memory(&self) -> u64 {
        ((self.in_flight.spare_slots() + self.backlog.spare_slots()) * size_of::<Unacknowledged>())
            as u64
    }

    /// Forgets the events at hand of an absent client, to read them again as after a restart. It
    /// says whether there were any.
    pub fn page_out(&mut self) -> bool {
        let has_any = !self.in_flight.is_empty() || self.backlog.first().is_some();
        if has_any {
            let (sent, first) = self.in_flight.forget_sent();
            self.backlog.page_out(sent, first);
        }
        has_any
    }

    /// Drops what has expired at the front, and what an absent client's queue has no room for.
    #[inline]
    pub fn trim(&mut self, cx: &mut Context<'_>) {
        while let Some((_, first)) = self.backlog.first() {
            let why = if first.event.envelope().has_expired(cx.now()) {
                "it expired in the queue"
            } else if self.overflows()
                && cx.session(self.session).kept() == Some(Overflow::DropOldest)
                && cx.session(self.session).outlet().is_none()
            {
                if self.excess > 0 { "the store is full" } else { "its queue is full" }
            } else {
                break;
            };
            self.drop_first(why, cx);
        }
        if self.backlog.count() <= 1 {
            self.excess = 0;
        }
    }

    /// Whether the first messages must be at hand though nobody is there to take them.
    #[inline]
    pub fn needs_trimming(&self) -> bool {
        self.excess > 0 || self.has_reached(100)
    }

    fn drop_first(&mut self, why: &'static str, cx: &mut Context<'_>) {
        if let Some((number, queued)) = self.backlog.pop() {
            self.excess = self.excess.saturating_sub(queued.size());
            self.backlog.erase(number, cx);
            self.in_flight.forget_substitute(number);
            cx.count_drop_of(self.session, queued.event.topic(), why);
        }
    }

    /// The connection is gone, so nobody need wait for it.
    pub fn detach(&mut self, cx: &mut Context<'_>) {
        self.in_flight.rewind();
        self.wake_reply(usize::MAX, cx);
        self.reply = WaitingReply::None;
        self.pacing.end(cx);
    }

    pub fn deadline(&self, limits: &Settings) -> Option<Time> {
        earliest(self.pacing.deadline(limits.hold_timeout), self.retry_at)
    }

    pub fn tick(&mut self, limits: &Settings, cx: &mut Context<'_>) {
        if self.retry_at.take_if(|due| *due <= cx.now()).is_some() {
            self.backlog.forget_read();
            cx.wake(self.session);
        }
        if !self.pacing.is_acknowledging(cx.now()) {
            self.pacing.release(usize::MAX, cx);
        }
        if self.pacing.stalled_since().is_some_and(|it| it + limits.hold_timeout <= cx.now()) {
            self.pacing.end(cx);
            if let Some(on) = cx.session(self.session).outlet() {
                let why = "it is too slow: it has been waited for during `qos.hold-timeout`";
                cx.close(on, Refusal::new(Cause::Limit, why));
            }
        }
    }
}

/// What an operator can do about a session whose client will not come back.
fn way_to_end(client: &str, cx: &Context<'_>) -> &'static str {
    match client.split_once('/') {
        Some(("$bridge", _)) => {
            "bring its link back up, or raise `qos.queue-length` or `qos.queue-size` to give it more time"
        }
        Some(("$sink", _)) => "mend what the sink writes to, or take it out of the product",
        Some(("$link", _)) => "restart with a shorter `federation.expiry` or `peers.expiry`",
        _ if cx.registry().provides(Kind::Command, "auth.end-session") => {
            "connect with that client id and a clean start, or run the command `auth.end-session`"
        }
        _ => "connect with that client id and a clean start",
    }
}
