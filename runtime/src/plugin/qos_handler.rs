//! Delivery at QoS 1 and 2.

use super::{Context, ReplyId, Transport};
use crate::types::delivery::QueuedMessage;
use crate::types::event::QoS;
use crate::types::ids::{PacketId, SessionId};
use crate::types::refusal::Refusal;

/// A subscriber's answer to a delivery: PUBACK, PUBREC or PUBCOMP, and whether it succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// PUBACK: the subscriber has a QoS 1 event.
    Acknowledged,
    /// PUBACK with an error code. The event is not sent again.
    Refused,
    /// PUBREC: the subscriber has a QoS 2 event, and waits for PUBREL.
    Received,
    /// PUBREC with an error code.
    Declined,
    /// PUBCOMP.
    Completed,
}

/// Carries events at QoS 1 and 2. The defaults are those of a product that has only QoS 0.
pub trait QosHandler {
    /// The highest QoS that it serves.
    const MAX_QOS: QoS;

    /// The broker's Receive Maximum: the most unacknowledged publishes that a client may have.
    fn inbound_window(&self) -> u16 {
        u16::MAX
    }

    /// Whether a QoS 2 event with this packet id has come from `publisher`, and awaits PUBREL.
    fn has_received(&self, _publisher: SessionId, _id: PacketId) -> bool {
        false
    }

    /// Records that a QoS 2 event with this packet id has come.
    fn remember(&mut self, _publisher: SessionId, _id: PacketId, _cx: &mut Context<'_>) {}

    /// Frees `id` for another event, and says whether it was in use.
    fn forget(&mut self, _publisher: SessionId, _id: PacketId, _cx: &mut Context<'_>) -> bool {
        false
    }

    /// Says whether an event for `receiver` must be refused, before anybody gets it.
    fn admit(&mut self, _receiver: SessionId, _cx: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// Queues a message, and sends what it can.
    fn enqueue(
        &mut self,
        _to: SessionId,
        _: QueuedMessage,
        _out: &mut impl Transport,
        _: &mut Context<'_>,
    ) {
    }

    /// A client's publish is about to be routed.
    fn begin_publish(&mut self) {}

    /// That publish has gone to so many `receivers`. If all of them are behind, and still
    /// acknowledge, this [holds](Context::defer) its answer.
    fn pace_publisher(&mut self, _receivers: usize, _cx: &mut Context<'_>) {}

    /// Sends what waits for `receiver`, as far as its connection allows.
    fn pump(&mut self, _receiver: SessionId, _out: &mut impl Transport, _cx: &mut Context<'_>) {}

    /// Takes a subscriber's answer for the packet `id`, and says whether it was expected.
    fn settle(
        &mut self,
        _from: SessionId,
        _id: PacketId,
        _: Receipt,
        _cx: &mut Context<'_>,
    ) -> bool {
        false
    }

    /// Has the next [`pump`](Self::pump) begin again with the first unacknowledged delivery.
    fn resend(&mut self, _receiver: SessionId) {}

    /// Gives the packet id for a reply at QoS 1, whose acknowledgement it then
    /// [passes on](Context::settle_reply). Until there is one, it [holds](Context::defer) the
    /// current request.
    fn begin_reply(
        &mut self,
        _to: SessionId,
        _: ReplyId,
        _cx: &mut Context<'_>,
    ) -> Option<PacketId> {
        None
    }

    /// Whether a retained event may be waiting for `receiver`, to be sent or sent again.
    fn may_hold_retained(&self, _receiver: SessionId) -> bool {
        false
    }

    /// Whether the queue of `receiver` is short enough to add a backlog, such as retained messages.
    fn has_room(&self, _receiver: SessionId) -> bool {
        true
    }

    /// Whether one more queued message for `receiver` would not have to wait for an acknowledgement.
    fn has_window(&self, _receiver: SessionId, _cx: &Context<'_>) -> bool {
        true
    }

    /// How many queued messages `receiver` has yet to acknowledge, sent or not.
    fn outstanding(&self, _receiver: SessionId) -> u64 {
        0
    }

    /// Whether `receiver` has acknowledged everything.
    fn is_drained(&self, _receiver: SessionId) -> bool {
        true
    }
}

impl QosHandler for () {
    const MAX_QOS: QoS = QoS::AtMostOnce;
}
