//! The transport of a simulation: it writes down what its one client is sent.

use crate::plugin::{Answer, Lifecycle, Sent, Tag, Transport};
use crate::types::delivery::Delivery;
use crate::types::event::SharedEvent;
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

#[derive(Default)]
pub(super) struct Recorder {
    pub events: Vec<SharedEvent>,
    /// The last answer, or why the connection was closed.
    pub answer: Option<Answer>,
}

impl Service for Recorder {}

impl Transport for Recorder {
    fn owns(&self, _: ConnectionId) -> bool {
        true
    }

    fn send(&mut self, _: ConnectionId, delivery: &Delivery<'_>, _: Time) -> Sent {
        self.events.push(delivery.event.share());
        Sent::Yes
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, _: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        self.answer = Some(answer);
        Ok(())
    }

    fn has_room(&self, _: ConnectionId) -> bool {
        true
    }

    fn close(&mut self, _: ConnectionId, reason: &Refusal, _: Time) {
        self.answer = Some(Err(reason.clone()));
    }
}
