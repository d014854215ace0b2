//! An event on its way to a subscriber.

use std::num::NonZeroU64;
use std::rc::Rc;

use crate::types::event::{Event, QoS, SharedEvent};
use crate::types::ids::PacketId;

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

/// A delivery that can wait in a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueuedMessage {
    /// What is delivered.
    pub event: SharedEvent,
    /// The QoS of this hop. At 0, it waits only so that it overtakes no retained event.
    pub qos: QoS,
    /// Whether the client is to see it as retained.
    pub retain: bool,
    /// What few deliveries need.
    pub options: Option<Rc<DeliveryOptions>>,
}

impl QueuedMessage {
    /// The most QoS 2 deliveries under way to a receiver from before MQTT 5, which cannot state its
    /// own. Mosquitto acknowledges and discards more, and its bridge may look like any client.
    pub const OLD_QOS_2_WINDOW: u16 = 20;

    /// The bytes that it counts for in a queue's limits.
    #[inline]
    pub fn size(&self) -> u64 {
        self.event.size() + self.options_size()
    }

    /// The part of its [size](Self::size) that is not its event's.
    #[inline]
    pub fn options_size(&self) -> u64 {
        let size = |DeliveryOptions { prefix, identifiers, group }: &DeliveryOptions| {
            prefix.len() + size_of_val(&**identifiers) + group.as_deref().map_or(0, str::len)
        };
        self.options.as_deref().map_or(0, size) as u64
    }
}

/// The rarer parts of a [`QueuedMessage`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct DeliveryOptions {
    /// What goes in front of the topic.
    pub prefix: Box<str>,
    /// The client's own numbers for the subscriptions that matched.
    pub identifiers: Box<[u32]>,
    /// The shared subscription that chose this receiver, and could choose another. With
    /// boundaries, a NUL and the receiver's scope set follow.
    pub group: Option<Box<str>>,
}
