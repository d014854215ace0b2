//! Acknowledging an event, which frees the broker of it.

use std::ops::{Deref, DerefMut};

use tokio::sync::mpsc::UnboundedSender;

use super::Message;
use crate::types::ids::PacketId;

/// An event from a stream with [`manual_ack`](super::Subscribe::manual_ack). It dereferences to
/// the event.
///
/// If it is dropped instead of acknowledged, the event stays in its session, and comes again on
/// the next connection.
#[derive(Debug)]
#[must_use = "the broker keeps the event until it is acknowledged"]
pub struct Delivery<T = Message> {
    pub(super) event: T,
    pub(super) receipt: Receipt,
}

impl<T> Delivery<T> {
    /// Acknowledges the event, and gives it up to the caller.
    pub fn ack(self) -> T {
        self.receipt.ack();
        self.event
    }

    /// The event, and the means to acknowledge it later.
    pub fn into_parts(self) -> (T, Receipt) {
        (self.event, self.receipt)
    }
}

impl<T> Deref for Delivery<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.event
    }
}

impl<T> DerefMut for Delivery<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.event
    }
}

/// The means to acknowledge one event of one stream, from any thread and in any order.
#[derive(Debug)]
#[must_use = "the broker keeps the event until it is acknowledged"]
pub struct Receipt(Option<(UnboundedSender<Settlement>, Settlement)>);

/// What has become of one stream's copy of a delivery.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settlement {
    pub packet_id: PacketId,
    /// Tells the delivery from others that have had its packet id.
    pub serial: u64,
    /// The subscription identifier that the copy came for.
    pub identifier: u32,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// Its stream ended before the application saw it.
    Unread,
    /// The application had it, and dropped its receipt.
    Dropped,
    Acknowledged,
}

impl Receipt {
    /// That of an event at QoS 0, which needs no acknowledgement.
    pub(super) const NONE: Self = Self(None);

    pub(super) fn new(to: &UnboundedSender<Settlement>, settlement: Settlement) -> Self {
        Self(Some((to.clone(), settlement)))
    }

    /// Acknowledges the event. That is sent in the background, and before the DISCONNECT of a later
    /// [`disconnect`](super::Client::disconnect).
    pub fn ack(mut self) {
        self.set(Outcome::Acknowledged);
    }

    /// Whether the broker waits for it.
    pub(super) fn is_awaited(&self) -> bool {
        self.0.is_some()
    }

    /// Moves it out, for the application to have.
    pub(super) fn hand_over(&mut self) -> Self {
        self.set(Outcome::Dropped);
        Self(self.0.take())
    }

    fn set(&mut self, outcome: Outcome) {
        if let Some((_, settlement)) = &mut self.0 {
            settlement.outcome = outcome;
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let Some((to, settlement)) = &self.0 {
            // If the client has closed, the event is still in its session.
            _ = to.send(*settlement);
        }
    }
}
