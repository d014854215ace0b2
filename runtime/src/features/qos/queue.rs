//! One subscriber's queue: what it sends, what it drops, and whom it makes wait.

use std::collections::VecDeque;

use super::Settings;
use super::backlog::Backlog;
use super::flights::{Flights, Stage, id_of};
use crate::kernel::{ConnectionId, Context, Overflow, SessionId, Ticket};
use crate::plugin::{Delivery, Parcel, Sent, Transport};
use crate::refusal::{Cause, Refusal};
use crate::time::{Time, earliest};

pub(super) struct Queue {
    session: SessionId,
    pub flights: Flights,
    pub backlog: Backlog,
    /// Publishers' acknowledgements that are withheld, and until when at the latest.
    held: VecDeque<(Time, Ticket)>,
    /// Bytes to drop, because they were added while the store was full.
    excess: u64,
    /// When to try a failed read again.
    pub retry_at: Option<Time>,
    /// Whether any parcel came from a shared group.
    pub has_shared: bool,
    /// Parcels with a lower number may have been sent, before a restart too.
    pub sent_below: u64,
}

impl Queue {
    pub fn new(session: SessionId, backlog: Backlog) -> Self {
        Self {
            session,
            flights: Flights::default(),
            backlog,
            held: VecDeque::new(),
            excess: 0,
            retry_at: None,
            has_shared: false,
            sent_below: 0,
        }
    }

    /// Whether the backlog has reached so many quarters of its limits.
    #[inline]
    pub fn has_reached(&self, quarters: u64, limits: &Settings) -> bool {
        self.backlog.count() as u64 * 4 >= limits.queue_length as u64 * quarters
            || self.backlog.bytes() * 4 >= limits.queue_size.saturating_mul(quarters)
    }

    /// One parcel never overflows a queue, however large it is.
    #[inline]
    fn overflows(&self, limits: &Settings) -> bool {
        let (count, bytes) = (self.backlog.count(), self.backlog.bytes());
        count > 1 && (count > limits.queue_length || bytes > limits.queue_size || self.excess > 0)
    }

    #[inline]
    pub fn push(&mut self, parcel: Parcel, limits: &Settings, cx: &mut Context) {
        let session = cx.session(self.session);
        let is_connected = session.outlet().is_some();
        match session.kept() {
            // Publishers were asked first. This stops what has no publisher to refuse.
            Some(overflow)
                if (is_connected || overflow == Overflow::Reject)
                    && self.has_reached(12, limits) =>
            {
                return cx.count_drop(self.session, "its queue is full");
            }
            Some(Overflow::DropOldest) if !is_connected && cx.check_store().is_err() => {
                self.excess += parcel.size();
            }
            _ => {}
        }
        self.has_shared |= parcel.label.as_ref().is_some_and(|label| label.group.is_some());
        self.backlog.push(parcel, is_connected, cx);
    }

    /// Makes the publisher wait for a connected subscriber that is far behind, and gives up on
    /// one that has fallen behind all the same. Says whether there is a new deadline.
    #[inline]
    pub fn push_back_on_publisher(&mut self, limits: &Settings, cx: &mut Context) -> bool {
        let session = cx.session(self.session);
        let Some(on) = session.outlet().filter(|_| self.has_reached(1, limits)) else {
            return false;
        };
        if session.kept().is_none() && self.overflows(limits) {
            let why = "it is too slow: its queue is past `qos.queue-length` or `qos.queue-size`";
            cx.close(on, Refusal::new(Cause::Limit, why));
        }
        self.held.push_back((cx.now() + limits.hold_timeout, cx.defer()));
        self.held.len() == 1
    }

    /// Drops what has expired at the front, and what an absent client's queue has no room for.
    #[inline]
    pub fn trim(&mut self, limits: &Settings, cx: &mut Context) {
        while let Some((_, first)) = self.backlog.first() {
            let why = if first.event.envelope().has_expired(cx.now()) {
                "it expired in the queue"
            } else if self.overflows(limits)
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

    /// Whether the first parcels must be at hand though nobody is there to take them.
    #[inline]
    pub fn needs_trimming(&self, limits: &Settings) -> bool {
        self.excess > 0 || self.has_reached(4, limits)
    }

    fn drop_first(&mut self, why: &'static str, cx: &mut Context) {
        if let Some((number, parcel)) = self.backlog.pop() {
            self.excess = self.excess.saturating_sub(parcel.size());
            self.backlog.erase(number, cx);
            cx.count_drop(self.session, why);
        }
    }

    /// Sends what the connection has room for: first whatever an earlier one left unacknowledged.
    #[inline]
    pub fn send(&mut self, limits: &Settings, out: &mut impl Transport, cx: &mut Context) {
        let session = cx.session(self.session);
        let Some(on) = session.outlet() else { return };
        let (to, window) = ((self.session, on), limits.max_in_flight.min(session.window().into()));
        while let Some((number, stage)) = self.flights.next_repeat(window) {
            let sent = match stage {
                Stage::Sent(parcel) => send_parcel(out, to, number, parcel, true, cx),
                Stage::Released | Stage::Done => {
                    out.release(on, id_of(number));
                    Attempt::Sent
                }
            };
            match sent {
                Attempt::Sent => self.flights.repeat(),
                Attempt::Later => return,
                Attempt::Never(why) => {
                    self.flights.abandon_repeat();
                    self.backlog.erase(number, cx);
                    cx.count_drop(self.session, why);
                }
            }
        }
        while let Some((number, parcel)) = self.backlog.first()
            && self.flights.has_room_for(number, window, limits.queue_size / 4)
        {
            if parcel.event.envelope().has_expired(cx.now()) {
                self.drop_first("it expired in the queue", cx);
                continue;
            }
            match send_parcel(out, to, number, parcel, number < self.sent_below, cx) {
                Attempt::Sent => {
                    self.backlog.pop().into_iter().for_each(|(n, p)| self.flights.push(n, p))
                }
                Attempt::Later => break,
                Attempt::Never(why) => self.drop_first(why, cx),
            }
            self.sent_below = self.sent_below.max(number + 1);
            // One out, one in: publishers go at the subscriber's pace.
            self.release_publishers(1, cx);
        }
        if !self.held.is_empty() && !self.has_reached(1, limits) {
            self.release_publishers(usize::MAX, cx);
        }
    }

    #[inline]
    pub fn release_publishers(&mut self, most: usize, cx: &mut Context) {
        for _ in 0..most.min(self.held.len()) {
            self.held.pop_front().into_iter().for_each(|(_, ticket)| cx.complete(ticket, Ok(())));
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        earliest(self.held.front().map(|(until, _)| *until), self.retry_at)
    }

    pub fn tick(&mut self, cx: &mut Context) {
        if self.retry_at.take_if(|due| *due <= cx.now()).is_some() {
            self.backlog.forget_read();
            cx.wake(self.session);
        }
        if self.held.front().is_some_and(|(until, _)| *until <= cx.now()) {
            self.release_publishers(usize::MAX, cx);
            if let Some(on) = cx.session(self.session).outlet() {
                let why = "it is too slow: publishers have waited for it for `qos.hold-timeout`";
                cx.close(on, Refusal::new(Cause::Limit, why));
            }
        }
    }
}

enum Attempt {
    Sent,
    Later,
    Never(&'static str),
}

#[inline]
fn send_parcel(
    out: &mut impl Transport,
    (session, on): (SessionId, ConnectionId),
    number: u64,
    parcel: &Parcel,
    duplicate: bool,
    cx: &mut Context,
) -> Attempt {
    if !cx.may_read(session, parcel.event.topic()) {
        return Attempt::Never(Context::REVOKED);
    }
    let label = parcel.label.as_deref();
    let delivery = Delivery {
        event: &parcel.event.view(),
        prefix: label.map_or("", |label| &label.prefix),
        identifiers: label.map_or(&[], |label| &label.identifiers),
        qos: parcel.qos,
        retain: parcel.retain,
        id: Some(id_of(number)),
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
