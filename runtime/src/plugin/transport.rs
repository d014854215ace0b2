//! The way out to clients.

use std::ops::DerefMut;

use super::Context;
use crate::types::delivery::Delivery;
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// A transport's own note on a request. The kernel hands it back with the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u32);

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
        /// Whether the session is persistent.
        kept: bool,
    },
    /// The client is to be sent this Authentication Data, and its reply is awaited.
    Challenged(Box<[u8]>),
    /// The exchange is over, and `Connected` or a refusal follows. The CONNACK is to bear this data.
    Authenticated(Box<[u8]>),
    /// The event is the broker's responsibility.
    Published {
        /// Whether any subscription matched.
        heard: bool,
    },
    /// The subscription stands, and delivers at no more than this QoS. It may come with a warning.
    Subscribed(QoS, Option<Box<str>>),
    /// The subscription, or the packet id of a QoS 2 event, is gone.
    Removed {
        /// Whether there was one.
        existed: bool,
    },
    /// A command's reply, error or not.
    Replied(SharedEvent),
    /// A command's reply that goes at QoS 1, with this packet id.
    RepliedWithId(SharedEvent, PacketId),
}

/// What a transport did with a [`Delivery`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Sent {
    /// It is in the connection's buffer.
    Yes,
    /// The buffer is full. The transport tells the kernel as that drains.
    Full,
    /// This client can never take it.
    TooLarge,
}

impl Sent {
    /// How the log explains [`Sent::TooLarge`].
    pub const TOO_LARGE: &str = "it is larger than the client's maximum packet size";
}

/// The outgoing half of a wire protocol: it encodes into buffers, and does no I/O. The incoming
/// half is a driver, which calls the kernel.
pub trait Transport {
    /// Whether `connection` is one of its own.
    fn owns(&self, connection: ConnectionId) -> bool;

    /// Sends an event.
    fn send(&mut self, connection: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent;

    /// Sends PUBREL, the second step of a QoS 2 delivery.
    fn release(&mut self, connection: ConnectionId, id: PacketId);

    /// Answers a request. Answers come in the order of their requests, and so do replies to
    /// commands among themselves. If the transport cannot pass one on, it returns the reason for
    /// which the connection is to be closed.
    fn answer(&mut self, connection: ConnectionId, tag: Tag, answer: Answer)
    -> Result<(), Refusal>;

    /// Whether the connection can take a backlog and still have room for live events.
    fn has_room(&self, connection: ConnectionId) -> bool;

    /// Whether a delivery is small enough for the client.
    #[cfg(feature = "admin")]
    fn fits(&self, _connection: ConnectionId, _delivery: &Delivery<'_>) -> bool {
        true
    }

    /// Takes no request from the connection until the given time.
    fn pause(&mut self, _connection: ConnectionId, _until: Time) {}

    /// Another connection is about to take over the session of `connection`. The transport may
    /// [hold](Context::defer) that CONNECT until the kernel has all that the old client has sent.
    fn finish_reading(&mut self, _connection: ConnectionId, _cx: &mut Context<'_>) {}

    /// Tells the client why its connection ends, and ends it.
    fn close(&mut self, connection: ConnectionId, reason: &Refusal, now: Time);

    /// Gives up what a closed connection has yet to be sent, because memory is short.
    fn discard_output(&mut self, _connection: ConnectionId) {}
}

/// The end of a chain, which is never asked for more than whether it owns a connection.
impl Transport for () {
    fn owns(&self, _: ConnectionId) -> bool {
        false
    }

    fn send(&mut self, _: ConnectionId, _: &Delivery<'_>, _: Time) -> Sent {
        Sent::Full
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, _: ConnectionId, _: Tag, _: Answer) -> Result<(), Refusal> {
        Ok(())
    }

    fn has_room(&self, _: ConnectionId) -> bool {
        false
    }

    fn close(&mut self, _: ConnectionId, _: &Refusal, _: Time) {}
}

/// Calls the transport that owns the connection. The last of a chain need not be asked.
macro_rules! on_owner {
    ($pair:ident.$method:ident($connection:ident $(, $argument:ident)*)) => {
        if super::is_empty(&*$pair.1) || $pair.0.owns($connection) {
            $pair.0.$method($connection $(, $argument)*)
        } else {
            $pair.1.$method($connection $(, $argument)*)
        }
    };
}

impl<A: DerefMut<Target: Transport>, B: DerefMut<Target: Transport>> Transport for (A, B) {
    #[inline(always)]
    fn owns(&self, connection: ConnectionId) -> bool {
        self.0.owns(connection) || self.1.owns(connection)
    }

    #[inline(always)]
    fn send(&mut self, connection: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent {
        on_owner!(self.send(connection, delivery, now))
    }

    #[cfg(feature = "admin")]
    fn fits(&self, connection: ConnectionId, delivery: &Delivery<'_>) -> bool {
        on_owner!(self.fits(connection, delivery))
    }

    #[inline(always)]
    fn release(&mut self, connection: ConnectionId, id: PacketId) {
        on_owner!(self.release(connection, id));
    }

    #[inline(always)]
    fn answer(
        &mut self,
        connection: ConnectionId,
        tag: Tag,
        answer: Answer,
    ) -> Result<(), Refusal> {
        on_owner!(self.answer(connection, tag, answer))
    }

    #[inline(always)]
    fn has_room(&self, connection: ConnectionId) -> bool {
        on_owner!(self.has_room(connection))
    }

    #[inline(always)]
    fn pause(&mut self, connection: ConnectionId, until: Time) {
        on_owner!(self.pause(connection, until));
    }

    #[inline(always)]
    fn finish_reading(&mut self, connection: ConnectionId, cx: &mut Context<'_>) {
        on_owner!(self.finish_reading(connection, cx));
    }

    #[inline(always)]
    fn close(&mut self, connection: ConnectionId, reason: &Refusal, now: Time) {
        on_owner!(self.close(connection, reason, now));
    }

    #[inline(always)]
    fn discard_output(&mut self, connection: ConnectionId) {
        on_owner!(self.discard_output(connection));
    }
}
