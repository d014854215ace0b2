//! The way out to clients.

use std::any::Any;
use std::num::{NonZeroU16, NonZeroU64};

use super::Lifecycle;
use crate::kernel::{ConnectionId, Context};
use crate::types::event::{Event, QoS, SharedEvent};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// A transport's own note on a request. The kernel hands it back with the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u32);

/// Names one unacknowledged event among those that travel one way in one session.
pub type PacketId = NonZeroU16;

/// What came of a request.
pub type Answer = Result<Outcome, Refusal>;

/// What came of a request that was served.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The connection has its session.
    Connected {
        /// Whether the session is an earlier one.
        resumed: bool,
        /// Whether it will outlive the connection.
        kept: bool,
    },
    /// The event is the broker's responsibility.
    Published {
        /// Whether any subscription matched.
        heard: bool,
    },
    /// The subscription stands, and delivers at no more than this QoS. It may come with a warning.
    Subscribed(QoS, Option<Box<str>>),
    /// The subscription, or the id of an exactly-once event, is gone.
    Removed {
        /// Whether there was one.
        existed: bool,
    },
    /// A command's reply, error or not.
    Replied(SharedEvent),
    /// A command's reply that goes at QoS 1, with this packet id.
    RepliedWithId(SharedEvent, PacketId),
}

/// An event on its way to one connection.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    /// The event as it was published.
    pub event: &'a Event<'a>,
    /// What goes in front of its topic, so that the client recognises its subscription.
    pub prefix: &'a str,
    /// The client's own numbers for the subscriptions that matched.
    pub identifiers: &'a [u32],
    /// The QoS of this hop.
    pub qos: QoS,
    /// Whether the client is to see it as retained.
    pub retain: bool,
    /// What the client acknowledges it by. At QoS 0 there is none.
    pub id: Option<PacketId>,
    /// Whether it may have been sent before.
    pub duplicate: bool,
    /// Deliveries with the same number are of one event that goes to many, and follow one another.
    pub broadcast: Option<NonZeroU64>,
}

/// What a transport did with a [`Delivery`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Sent {
    /// It is in the connection's buffer.
    Yes,
    /// The buffer is full. The transport calls [`writable`](crate::kernel::Kernel::writable) as
    /// that drains.
    Full,
    /// This client can never take it.
    TooLarge,
}

impl Sent {
    /// How the log explains [`Sent::TooLarge`].
    pub const TOO_LARGE: &str = "it is larger than the client's maximum packet size";
}

/// The outgoing half of a wire protocol: it encodes into buffers, and does no I/O. The incoming
/// half calls the [`Kernel`](crate::kernel::Kernel).
pub trait Transport: Lifecycle + Any {
    /// Whether `connection` is one of its own.
    fn owns(&self, connection: ConnectionId) -> bool;

    /// Sends an event.
    fn send(&mut self, connection: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent;

    /// Takes the second step of an exactly-once delivery.
    fn release(&mut self, connection: ConnectionId, id: PacketId);

    /// Answers a request. Answers come in the order of their requests, and so do replies to
    /// commands among themselves. If the transport cannot pass one on, it returns the reason for
    /// which the connection is to be closed.
    fn answer(&mut self, connection: ConnectionId, tag: Tag, answer: Answer)
    -> Result<(), Refusal>;

    /// Whether the connection can take a backlog and still have room for live events.
    fn has_room(&self, connection: ConnectionId) -> bool;

    /// Takes no request from the connection until the given time.
    fn pause(&mut self, _connection: ConnectionId, _until: Time) {}

    /// Another connection is about to take this one's session. It may [hold](Context::defer) that
    /// one until it has handed the kernel what this one's client has sent.
    fn finish_reading(&mut self, _connection: ConnectionId, _cx: &mut Context) {}

    /// Tells the client why its connection ends, and ends it.
    fn close(&mut self, connection: ConnectionId, reason: &Refusal, now: Time);

    /// Finds a transport in a chain. The comparison of types is folded away when it is inlined.
    #[inline(always)]
    fn find<T: Any>(&mut self) -> Option<&mut T>
    where
        Self: Sized,
    {
        (self as &mut dyn Any).downcast_mut()
    }
}

/// Calls whichever half of a pair owns the connection.
macro_rules! on_owner {
    ($pair:ident.$method:ident($connection:ident $(, $argument:ident)*)) => {
        if $pair.0.owns($connection) {
            $pair.0.$method($connection $(, $argument)*)
        } else {
            $pair.1.$method($connection $(, $argument)*)
        }
    };
}

impl<A: Transport, B: Transport> Transport for (A, B) {
    fn owns(&self, connection: ConnectionId) -> bool {
        self.0.owns(connection) || self.1.owns(connection)
    }

    #[inline]
    fn send(&mut self, connection: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent {
        on_owner!(self.send(connection, delivery, now))
    }

    fn release(&mut self, connection: ConnectionId, id: PacketId) {
        on_owner!(self.release(connection, id));
    }

    fn answer(
        &mut self,
        connection: ConnectionId,
        tag: Tag,
        answer: Answer,
    ) -> Result<(), Refusal> {
        on_owner!(self.answer(connection, tag, answer))
    }

    fn has_room(&self, connection: ConnectionId) -> bool {
        on_owner!(self.has_room(connection))
    }

    fn pause(&mut self, connection: ConnectionId, until: Time) {
        on_owner!(self.pause(connection, until));
    }

    fn finish_reading(&mut self, connection: ConnectionId, cx: &mut Context) {
        on_owner!(self.finish_reading(connection, cx));
    }

    fn close(&mut self, connection: ConnectionId, reason: &Refusal, now: Time) {
        on_owner!(self.close(connection, reason, now));
    }

    #[inline(always)]
    fn find<T: Any>(&mut self) -> Option<&mut T> {
        self.0.find().or_else(|| self.1.find())
    }
}
