//! Sending a queue's messages and replies, as far as its window allows.

use std::mem;

use super::{BEHIND, Queue, WaitingReply};
use crate::features::qos::Settings;
use crate::features::qos::in_flight::{Stage, Unacknowledged};
use crate::plugin::{Context, ReplyId, Sent, Transport, Unreadable};
use crate::types::delivery::{Delivery, QueuedMessage};
use crate::types::event::QoS;
use crate::types::ids::{ConnectionId, PacketId, SessionId};
use crate::types::refusal::Refusal;

/// The bytes in flight from a stored queue while memory is tight.
const TIGHT_WINDOW: u64 = 64 << 10;

impl Queue {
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
        if let Some(number) = self.backlog.next_if_skippable()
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

    pub(super) fn wake_reply(&mut self, window: usize, cx: &mut Context<'_>) {
        if self.in_flight.open() < window
            && let WaitingReply::Held(ticket) = mem::replace(&mut self.reply, WaitingReply::Woken)
        {
            cx.complete(ticket, Ok(()));
        }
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
    match cx.check_still_readable(session, &queued.event) {
        Ok(()) => {}
        Err(why @ Unreadable::Revoked) => return Attempt::Never(why.cause()),
        Err(Unreadable::Undecided) => {
            cx.close(on, Refusal::failed(Unreadable::KEPT));
            return Attempt::Later;
        }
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
            cx.count_sent(session, delivery.event);
            Attempt::Sent
        }
        Sent::Full => Attempt::Later,
        Sent::TooLarge => Attempt::Never(Sent::TOO_LARGE),
    }
}
