//! Another broker's state, as features are handed it to store.

use crate::types::delivery::QueuedMessage;
use crate::types::event::Event;
use crate::types::ids::{PacketId, SessionId};

/// A part of another broker's state.
#[derive(Clone, Copy, Debug)]
pub enum Imported<'a> {
    /// A new session that is to be persistent. It has no connection.
    Session(SessionId),
    /// What QoS 1 and 2 have under way for such a session. It comes before any subscription.
    Qos(SessionId, &'a QosState),
    /// A retained message, which is not routed.
    Retained(&'a Event<'a>),
}

/// A session's queue, and its unfinished exchanges. Its client knows them by their packet ids.
#[derive(Debug, Default)]
pub struct QosState {
    /// The QoS 2 deliveries that the client has, and whose PUBREL it may await.
    pub released: Vec<PacketId>,
    /// The deliveries that may have reached the client, in order.
    pub sent: Vec<(PacketId, QueuedMessage)>,
    /// The messages that wait behind those. At QoS 0 they have no packet id.
    pub waiting: Vec<(Option<PacketId>, QueuedMessage)>,
    /// The QoS 2 events that the client has published, and not released.
    pub received: Vec<PacketId>,
}
