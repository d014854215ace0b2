//! Storing the queue that a session had in another broker.
//!
//! Its client may know a delivery by that broker's packet id. So each message gets the next number
//! whose usual id is that one, and the queue's numbers may have gaps.

use std::rc::Rc;

use super::Qos;
use super::backlog::Backlog;
use super::in_flight::number_with;
use super::queue::Queue;
use super::records::Records;
use crate::plugin::{Context, QosHandler, QosState};
use crate::storage::{Change, Extent, QueueId};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Envelope, Event, Properties, QoS};
use crate::types::ids::{PacketId, SessionId};

impl Qos {
    pub(super) fn import(&mut self, session: SessionId, state: &QosState, cx: &mut Context<'_>) {
        let QosState { released, sent, waiting, received } = state;
        received.iter().for_each(|id| self.remember(session, *id, cx));
        if released.is_empty() && sent.is_empty() && waiting.is_empty() {
            return;
        }
        let serial = cx.session(session).serial();
        let (stored_as, mut extent) = (QueueId(serial), Extent::default());
        for &id in released {
            // A store counts a number as used only once a message has had it.
            let number = append(stored_as, &mut extent, Some(id), &placeholder(), cx);
            cx.write(Change::Remove(stored_as, number));
            Records::by_serial(serial).set_released(number, true, cx);
        }
        extent = Extent { next_number: extent.next_number, ..Extent::default() };
        for (id, queued) in sent {
            append(stored_as, &mut extent, Some(*id), queued, cx);
        }
        let sent_below = extent.next_number;
        for (id, queued) in waiting {
            append(stored_as, &mut extent, *id, queued, cx);
        }
        let backlog = Backlog::recovered(stored_as, extent);
        let mut queue = Queue::new(session, backlog, &self.settings, cx);
        queue.sent_below = sent_below;
        queue.save(cx);
        queue.warn_if_filling(cx);
        self.set_queue(session, queue);
    }
}

/// Adds a message to a stored queue, and gives its number.
fn append(
    queue: QueueId,
    extent: &mut Extent,
    id: Option<PacketId>,
    queued: &QueuedMessage,
    cx: &mut Context<'_>,
) -> u64 {
    let Extent { count, bytes, next_number } = *extent;
    let number = id.map_or(next_number, |id| number_with(id, next_number));
    cx.write(Change::Append(queue, number, queued.clone()));
    *extent = Extent { count: count + 1, bytes: bytes + queued.size(), next_number: number + 1 };
    number
}

fn placeholder() -> QueuedMessage {
    let nobody = Rc::default();
    let event = Event::new("-", Properties::default(), &[], &nobody, Envelope::default()).share();
    QueuedMessage { event, qos: QoS::ExactlyOnce, retain: false, options: None }
}
