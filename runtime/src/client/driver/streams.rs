//! Routes deliveries to their streams, and keeps or discards those that have none.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::in_flight::InFlight;
use super::subscription_request::SubscriptionRequest;
use super::subscriptions::{NO_IDENTIFIER, Subscribed, Subscriptions};
use crate::client::inbox::Inbox;
use crate::client::{Error, Message, QoS};
use crate::mqtt_codec::Publish;
use crate::types::ids::PacketId;

/// How many events at QoS 0 may wait for the subscription of an earlier run to be made again.
const MAX_UNCLAIMED_QOS_0: usize = 1024;

pub struct Streams {
    pub subscriptions: Subscriptions,
    in_flight: InFlight,
    /// The most deliveries that the broker may have unacknowledged.
    receive_maximum: usize,
    /// What a resumed session brings at QoS 0 for subscriptions that this run has yet to make.
    pub unclaimed_qos_0: Option<Vec<(u32, Message)>>,
    reported: Report,
}

/// How much has been said of the events that no stream takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Report {
    Nothing,
    /// The log says that there are some.
    Waiting,
    /// The streams say that no others can come.
    Blocking,
}

impl Streams {
    pub fn new(receive_maximum: u16, resumed: bool) -> Self {
        Self {
            subscriptions: Subscriptions::default(),
            in_flight: InFlight::new(),
            receive_maximum: receive_maximum.into(),
            unclaimed_qos_0: resumed.then(Vec::new),
            reported: Report::Nothing,
        }
    }

    /// Adds a subscription, and gives its stream what has been waiting for it.
    pub fn subscribe(
        &mut self,
        request: &SubscriptionRequest,
        inbox: Arc<Inbox>,
    ) -> Arc<Subscribed> {
        // What a dropped stream left unread must go before what came after it.
        self.in_flight.settle_all(&self.subscriptions);
        let subscribed = self.subscriptions.subscribe(request, inbox);
        self.in_flight.dispatch_unclaimed(&self.subscriptions);
        let unclaimed_qos_0 = self.unclaimed_qos_0.as_mut().map(std::mem::take).unwrap_or_default();
        unclaimed_qos_0
            .into_iter()
            .for_each(|(identifier, message)| self.deliver_qos_0(identifier, message));
        self.reported = self.reported.min(Report::Waiting);
        subscribed
    }

    pub fn deliver(&mut self, packet: &Publish<'_>, is_duplicate: bool) -> Result<(), Error> {
        let message = Message::of(packet);
        let mut identifiers = SmallVec::<[u32; 2]>::from_iter(packet.subscription_ids());
        if identifiers.is_empty() {
            identifiers.push(NO_IDENTIFIER);
        }
        let subscribed =
            identifiers.iter().filter_map(|it| self.subscriptions.get(*it, message.topic()));
        subscribed.filter_map(|it| it.since.as_ref()).for_each(|since| since.advance(&message));
        match packet.id {
            Some(id) => {
                self.in_flight.receive(id, is_duplicate, message, &identifiers, &self.subscriptions)
            }
            None => identifiers.into_iter().for_each(|it| self.deliver_qos_0(it, message.clone())),
        }
        if self.in_flight.len() > self.receive_maximum {
            return Err(Error::protocol("it exceeds this client's Receive Maximum"));
        }
        Ok(())
    }

    /// Takes an event at QoS 0.
    fn deliver_qos_0(&mut self, identifier: u32, message: Message) {
        match (self.subscriptions.get(identifier, message.topic()), &mut self.unclaimed_qos_0) {
            (Some(subscribed), _) => subscribed.inbox.push_unless_full(message),
            (None, Some(events)) if events.len() < MAX_UNCLAIMED_QOS_0 => {
                events.push((identifier, message));
            }
            (None, _) => log::debug!("no stream wants an event on {:?}", message.topic()),
        }
    }

    pub fn drop_unclaimed_qos_0(&mut self) {
        let count = self.unclaimed_qos_0.take().map_or(0, |events| events.len());
        if count > 0 {
            log::warn!(
                "dropped {count} events at QoS 0 for subscriptions that were not made again"
            );
        }
    }

    pub fn release(&mut self, packet_id: PacketId) {
        self.in_flight.release(packet_id);
    }

    /// Waits until an acknowledgement may be due. Nothing is lost if it is cancelled.
    pub async fn settle_next(&mut self) {
        self.in_flight.settle_next(&self.subscriptions).await;
    }

    /// Appends the acknowledgements of all that the application has taken.
    pub fn acknowledge(&mut self, out: &mut Vec<u8>) {
        self.in_flight.settle_all(&self.subscriptions);
        self.in_flight.write(out);
    }

    /// Ends a connection.
    pub fn connection_lost(&mut self) {
        self.in_flight.connection_lost();
    }

    /// Forgets a session that the broker no longer has, and returns the subscriptions to make again.
    pub fn forget_session(&mut self) -> Vec<Arc<Subscribed>> {
        self.in_flight.forget_session();
        self.subscriptions.forget_session()
    }

    pub fn needs_review(&self) -> bool {
        self.in_flight.may_have_unclaimed
    }

    /// Reports unclaimed events that have waited for `timeout`. They count against the Receive
    /// Maximum, and so can hold up every stream.
    pub fn review(&mut self, timeout: Duration) {
        let count = self.in_flight.unclaimed().count();
        let is_overdue = |message: &&Message| message.0.arrived.elapsed() >= timeout;
        let is_blocked =
            count >= self.receive_maximum && self.in_flight.unclaimed().any(|it| is_overdue(&it));
        // The broker would redeliver a dropped stream's events, so acknowledging them loses them.
        // That is done only if the other streams could otherwise never get another event.
        if is_blocked && self.above_qos_0().next().is_some() {
            for identifier in self.in_flight.unclaimed_identifiers() {
                self.subscriptions.discard_if_dropped(identifier);
            }
            self.in_flight.dispatch_unclaimed(&self.subscriptions);
        }
        let left = self.in_flight.unclaimed().count();
        if left < count {
            log::warn!(
                "discarding the unread events of dropped streams: they fill `receive_maximum`"
            );
        }
        self.in_flight.may_have_unclaimed = left > 0;

        let overdue = self.in_flight.unclaimed().find(is_overdue);
        let report = match overdue {
            None => Report::Nothing,
            Some(_) if left < self.receive_maximum => Report::Waiting,
            Some(_) => Report::Blocking,
        };
        if let Some(example) = overdue.filter(|_| report > self.reported) {
            log::warn!("{}; one is on {:?}", Error::Unclaimed(left), example.topic());
            if report == Report::Blocking {
                self.above_qos_0().for_each(|it| it.inbox.report(Error::Unclaimed(left)));
            }
        }
        self.reported = report;
    }

    /// The subscriptions that get nothing while the window is full.
    fn above_qos_0(&self) -> impl Iterator<Item = &Subscribed> {
        self.subscriptions.iter().filter(|subscribed| subscribed.qos > QoS::AtMostOnce)
    }

    pub fn discard_unclaimed(&mut self) {
        self.in_flight.settle_all(&self.subscriptions);
        self.subscriptions.discard_streamless();
        self.in_flight.discard_unclaimed(&self.subscriptions);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::client::driver::subscription_request::identifier_of;
    use crate::client::driver::subscriptions::Destination;
    use crate::client::inbox::Inboxes;
    use crate::client::message::Parts;

    const RECEIVE_MAXIMUM: u16 = 4;

    /// Those of a persistent session, with one stream that stays.
    fn streams() -> Streams {
        let mut streams = Streams::new(RECEIVE_MAXIMUM, false);
        streams.subscriptions.is_persistent = true;
        subscribe(&mut streams, "other", 0..0);
        streams
    }

    /// Subscribes at QoS 1, and delivers an event with each of these packet ids.
    fn subscribe(streams: &mut Streams, topic: &str, ids: std::ops::Range<u16>) -> Arc<Inbox> {
        let (inbox, qos) = (Inboxes::default().open(1), QoS::AtLeastOnce);
        let request =
            SubscriptionRequest { topic: topic.into(), qos, ..SubscriptionRequest::default() };
        let identifier = streams.subscribe(&request, Arc::clone(&inbox)).identifier;
        for id in ids.filter_map(PacketId::new) {
            let (topic, properties, payload) = (topic.into(), Vec::new(), Vec::new());
            let arrived = Instant::now();
            let parts = Parts { topic, properties, payload, qos, is_retained: false, arrived };
            let message = Message(Arc::new(parts));
            streams.in_flight.receive(id, false, message, &[identifier], &streams.subscriptions);
        }
        inbox
    }

    fn drop_stream(streams: &mut Streams, inbox: &Arc<Inbox>) {
        inbox.abandon();
        streams.subscriptions.unsubscribe(inbox);
    }

    /// The packet ids that are acknowledged by the end of a review.
    fn acknowledged(streams: &mut Streams, timeout: Duration) -> Vec<u8> {
        let mut packets = Vec::new();
        streams.acknowledge(&mut packets);
        streams.review(timeout);
        streams.acknowledge(&mut packets);
        packets.chunks(4).map(|puback| puback[3]).collect()
    }

    #[test]
    fn a_dropped_streams_events_stay_unacknowledged_while_others_can_come() {
        let streams = &mut streams();
        let dropped = subscribe(streams, "t", 1..RECEIVE_MAXIMUM);
        drop_stream(streams, &dropped);
        assert!(acknowledged(streams, Duration::ZERO).is_empty());
    }

    #[test]
    fn a_full_window_is_cleared_only_after_the_timeout_and_only_of_what_fills_it() {
        let streams = &mut streams();
        let (dropped, idle) = (subscribe(streams, "t", 1..5), subscribe(streams, "u", 0..0));
        let idle_identifier = identifier_of("u");
        [dropped, idle].iter().for_each(|inbox| drop_stream(streams, inbox));
        assert!(acknowledged(streams, Duration::MAX).is_empty());
        assert_eq!(acknowledged(streams, Duration::ZERO), [1, 2, 3, 4]);
        let destination = streams.subscriptions.destination(idle_identifier, "u");
        assert!(matches!(destination, Destination::Unclaimed));
    }
}
