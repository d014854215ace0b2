//! One subscriber's queue: what it sends, what it drops, and whom it makes wait.

use std::mem;

use super::Settings;
use super::backlog::Backlog;
use super::in_flight::{InFlight, Stage, Unacknowledged};
use super::pacing::Pacing;
use super::records::Records;
use crate::features::common::queue_limit::{HARD_LIMIT, QueueLimit, Warnings};
use crate::plugin::{Context, Filling, ReplyId, Sent, Ticket, Transport};
use crate::types::delivery::{Delivery, QueuedMessage};
use crate::types::event::QoS;
use crate::types::event::SharedEvent;
use crate::types::ids::{ConnectionId, PacketId, SessionId};
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Kind;
use crate::types::settings::Overflow;
use crate::types::time::{Time, earliest};

/// The bytes that a queue which is not in the store may take, unless the settings say otherwise.
const IN_MEMORY: u64 = 128 << 20;
/// The bytes in flight from a stored queue while memory is tight.
const TIGHT_WINDOW: u64 = 64 << 10;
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
    /// Whether any queued message came from a shared group.
    pub has_shared: bool,
    /// Queued messages with a lower number may have been sent, before a restart too.
    pub sent_below: u64,
}

/// A reply at QoS 1 that has found the window full. It comes before any queued message.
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
                return cx.count_drop(self.session, "it came at QoS 0 while its queue was full");
            }
            // Publishers were asked first. This stops what has no publisher to refuse.
            Some(overflow)
                if (is_connected || overflow == Overflow::Reject)
                    && self.has_reached(HARD_LIMIT) =>
            {
                return cx.count_drop(self.session, "its queue is full");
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

    /// Whether the first queued messages must be at hand though nobody is there to take them.
    #[inline]
    pub fn needs_trimming(&self) -> bool {
        self.excess > 0 || self.has_reached(100)
    }

    fn drop_first(&mut self, why: &'static str, cx: &mut Context<'_>) {
        if let Some((number, queued)) = self.backlog.pop() {
            self.excess = self.excess.saturating_sub(queued.size());
            self.backlog.erase(number, cx);
            self.in_flight.forget_substitute(number);
            cx.count_drop(self.session, why);
        }
    }

    /// How many deliveries may be under way on the session's connection.
    #[inline]
    pub fn window(&self, limits: &Settings, cx: &Context<'_>) -> usize {
        limits.max_in_flight.min(cx.session(self.session).window().into())
    }

    /// The part of the `window` that `queued` may use.
    #[inline]
    fn narrow(&self, window: usize, queued: &QueuedMessage, cx: &Context<'_>) -> usize {
        if queued.qos == QoS::ExactlyOnce && !cx.session(self.session).takes_properties() {
            return window.min(QueuedMessage::OLD_QOS_2_WINDOW.into());
        }
        window
    }

    /// Whether [`send`](Self::send) has nothing to do, as after most acknowledgements.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.backlog.count() == 0
            && self.in_flight.next_repeat(usize::MAX).is_none()
            && matches!(self.reply, WaitingReply::None)
            && !self.pacing.is_behind()
    }

    /// Sends a new message past the backlog, as can be done with most, or else gives it back.
    #[inline]
    pub fn send_at_once(
        &mut self,
        queued: QueuedMessage,
        limits: &Settings,
        out: &mut impl Transport,
        cx: &mut Context<'_>,
    ) -> Option<QueuedMessage> {
        if let Some(number) = self.backlog.next_if_unneeded()
            && let Some(on) = cx.session(self.session).outlet()
            && queued.qos > QoS::AtMostOnce
            && queued.event.envelope().expires.is_none()
            && matches!(self.reply, WaitingReply::None)
            && self
                .in_flight
                .has_room(self.narrow(self.window(limits, cx), &queued, cx), self.window_size)
            && let id = self.in_flight.id_for(number)
            && let Attempt::Sent =
                send_queued(out, (self.session, on), Some(id), &queued, false, cx)
        {
            self.backlog.skip();
            self.sent_below = number + 1;
            self.add_in_flight(number, id, queued, cx);
            return None;
        }
        Some(queued)
    }

    /// Sends what the connection has room for: first whatever an earlier one left unacknowledged.
    #[inline]
    pub fn send(&mut self, limits: &Settings, out: &mut impl Transport, cx: &mut Context<'_>) {
        let Some(on) = cx.session(self.session).outlet() else { return };
        let (to, window) = ((self.session, on), self.window(limits, cx));
        if !matches!(self.reply, WaitingReply::None) {
            return self.wake_reply(window, cx);
        }
        while let Some(&Unacknowledged { number, id, ref stage }) =
            self.in_flight.next_repeat(window)
        {
            let sent = match stage {
                Stage::Sent(queued) => send_queued(out, to, Some(id), queued, true, cx),
                Stage::Released => {
                    out.release(on, id);
                    Attempt::Sent
                }
            };
            match sent {
                Attempt::Sent => self.in_flight.repeat(),
                Attempt::Later => return,
                Attempt::Never(why) => {
                    self.in_flight.abandon_repeat();
                    self.backlog.erase(number, cx);
                    cx.count_drop(self.session, why);
                }
            }
        }
        let is_tight = cx.is_memory_tight() && self.backlog.queue().is_some();
        let window_size = if is_tight { TIGHT_WINDOW } else { self.window_size };
        while let Some((number, queued)) = self.backlog.first()
            && self.in_flight.has_room(self.narrow(window, queued, cx), window_size)
        {
            if queued.event.envelope().has_expired(cx.now()) {
                self.drop_first("it expired in the queue", cx);
                continue;
            }
            // It may have gone out before its removal was stored, and must not come twice.
            if queued.qos == QoS::AtMostOnce && number < self.sent_below {
                self.drop_first("it came at QoS 0, and may have been sent before a crash", cx);
                continue;
            }
            let id = (queued.qos > QoS::AtMostOnce).then(|| self.in_flight.id_for(number));
            match send_queued(out, to, id, queued, id.is_some() && number < self.sent_below, cx) {
                Attempt::Sent => self.mark_sent(id, cx),
                Attempt::Later => break,
                Attempt::Never(why) => self.drop_first(why, cx),
            }
            self.sent_below = self.sent_below.max(number + 1);
            // One out, one in: publishers go at the subscriber's pace.
            self.pacing.release(1, cx);
        }
        if self.pacing.is_behind() && !self.has_reached(BEHIND) {
            self.pacing.end(cx);
        }
    }

    /// The first queued message has been sent, with this packet id or else at QoS 0.
    #[inline]
    fn mark_sent(&mut self, id: Option<PacketId>, cx: &mut Context<'_>) {
        let Some((number, queued)) = self.backlog.pop() else { return };
        match id {
            Some(id) => self.add_in_flight(number, id, queued, cx),
            None => self.backlog.erase(number, cx),
        }
    }

    #[inline(always)]
    fn add_in_flight(
        &mut self,
        number: u64,
        id: PacketId,
        queued: QueuedMessage,
        cx: &mut Context<'_>,
    ) {
        if self.in_flight.is_empty() {
            self.pacing.note_first_delivery(cx.now());
        }
        let substitutes = self.in_flight.substitutes.len();
        if let Some(overdue) = self.in_flight.push(number, id, queued)
            && substitutes == 0
        {
            let (client, id) = (cx.session(self.session).name(), overdue.id);
            log::warn!(
                "client {client:?}: has not acknowledged the delivery with packet id {id}, though \
                 it has had 65,534 more; that one is sent again when it reconnects"
            );
        }
        if self.in_flight.substitutes.len() > substitutes {
            self.save(cx);
        }
    }

    /// Gives a reply its packet id, or else holds the current request until the window has room.
    pub fn begin_reply(
        &mut self,
        reply: ReplyId,
        limits: &Settings,
        cx: &mut Context<'_>,
    ) -> Option<PacketId> {
        if self.in_flight.open() >= self.window(limits, cx) {
            self.reply = WaitingReply::Held(cx.defer());
            return None;
        }
        self.reply = WaitingReply::None;
        cx.wake(self.session);
        Some(self.in_flight.push_reply(reply, self.sent_below))
    }

    fn wake_reply(&mut self, window: usize, cx: &mut Context<'_>) {
        if self.in_flight.open() < window
            && let WaitingReply::Held(ticket) = mem::replace(&mut self.reply, WaitingReply::Woken)
        {
            cx.complete(ticket, Ok(()));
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

enum Attempt {
    Sent,
    Later,
    Never(&'static str),
}

#[inline]
fn send_queued(
    out: &mut impl Transport,
    (session, on): (SessionId, ConnectionId),
    id: Option<PacketId>,
    queued: &QueuedMessage,
    duplicate: bool,
    cx: &mut Context<'_>,
) -> Attempt {
    if !cx.may_still_read(session, &queued.event) {
        return Attempt::Never(Context::REVOKED);
    }
    let options = queued.options.as_deref();
    let delivery = Delivery {
        event: &queued.event.view(),
        prefix: options.map_or("", |options| &options.prefix),
        identifiers: options.map_or(&[], |options| &options.identifiers),
        qos: queued.qos,
        retain: queued.retain,
        id,
        duplicate,
        broadcast: None,
    };
    match out.send(on, &delivery, cx.now()) {
        Sent::Yes => {
            cx.count_sent(delivery.event);
            Attempt::Sent
        }
        Sent::Full => Attempt::Later,
        Sent::TooLarge => Attempt::Never(Sent::TOO_LARGE),
    }
}
