//! The transport of a simulation: it writes down what its clients are sent.

use std::collections::BTreeMap;

use crate::plugin::{Answer, Sent, Tag, Transport};
use crate::types::delivery::Delivery;
use crate::types::event::SharedEvent;
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

#[derive(Default)]
pub(super) struct Recorder(pub BTreeMap<ConnectionId, Inbox>);

#[derive(Default)]
pub(super) struct Inbox {
    pub events: Vec<SharedEvent>,
    pub answer: Option<Answer>,
    /// Why the broker has closed the connection.
    pub closed: Option<Refusal>,
}

impl Recorder {
    pub fn inbox(&mut self, on: ConnectionId) -> &mut Inbox {
        self.0.entry(on).or_default()
    }
}

impl Transport for Recorder {
    fn owns(&self, on: ConnectionId) -> bool {
        self.0.contains_key(&on)
    }

    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, _: Time) -> Sent {
        self.inbox(on).events.push(delivery.event.share());
        Sent::Yes
    }

    fn release(&mut self, _: ConnectionId, _: PacketId) {}

    fn answer(&mut self, on: ConnectionId, _: Tag, answer: Answer) -> Result<(), Refusal> {
        self.inbox(on).answer = Some(answer);
        Ok(())
    }

    fn has_room(&self, _: ConnectionId) -> bool {
        true
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, _: Time) {
        self.inbox(on).closed = Some(reason.clone());
    }
}
