//! The way of deliveries into their streams, and what becomes of those that have none.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::in_flight::InFlight;
use super::interest::Interest;
use super::postings::{NO_IDENTIFIER, Posting, Postings};
use crate::client::inbox::Inbox;
use crate::client::{Error, Message, QoS};
use crate::mqtt_codec::Publish;
use crate::plugin::PacketId;

/// How many events at QoS 0 may wait for the subscription of an earlier run to be made again.
const MAX_EARLY: usize = 1024;

pub struct Streams {
    pub postings: Postings,
    in_flight: InFlight,
    /// The most deliveries that the broker may have unacknowledged.
    window: usize,
    /// What a resumed session brings at QoS 0 for subscriptions that this run has yet to make.
    pub early: Option<Vec<(u32, Message)>>,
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
    pub fn new(window: u16, resumed: bool) -> Self {
        Self {
            postings: Postings::default(),
            in_flight: InFlight::new(),
            window: window.into(),
            early: resumed.then(Vec::new),
            reported: Report::Nothing,
        }
    }

    /// Adds a subscription, and gives its stream what has been waiting for it.
    pub fn add(&mut self, interest: &Interest, inbox: Arc<Inbox>) -> Arc<Posting> {
        // What a dropped stream left unread must go before what came after it.
        self.in_flight.settle_all(&self.postings);
        let posting = self.postings.add(interest, inbox);
        self.in_flight.dispatch_unclaimed(&self.postings);
        let early = self.early.as_mut().map(std::mem::take).unwrap_or_default();
        early.into_iter().for_each(|(identifier, message)| self.pass_on(identifier, message));
        self.reported = self.reported.min(Report::Waiting);
        posting
    }

    pub fn deliver(&mut self, packet: &Publish<'_>, is_duplicate: bool) -> Result<(), Error> {
        let message = Message::of(packet);
        let mut identifiers = SmallVec::<[u32; 2]>::from_iter(packet.subscription_ids());
        if identifiers.is_empty() {
            identifiers.push(NO_IDENTIFIER);
        }
        match packet.id {
            Some(id) => {
                self.in_flight.receive(id, is_duplicate, message, &identifiers, &self.postings)
            }
            None => identifiers.into_iter().for_each(|it| self.pass_on(it, message.clone())),
        }
        if self.in_flight.len() > self.window {
            return Err(Error::protocol("it exceeds this client's Receive Maximum"));
        }
        Ok(())
    }

    /// Takes an event at QoS 0.
    fn pass_on(&mut self, identifier: u32, message: Message) {
        match (self.postings.get(identifier, message.topic()), &mut self.early) {
            (Some(posting), _) => posting.inbox.push_unless_full(message),
            (None, Some(early)) if early.len() < MAX_EARLY => early.push((identifier, message)),
            (None, _) => log::debug!("no stream wants an event on {:?}", message.topic()),
        }
    }

    pub fn drop_early(&mut self) {
        let count = self.early.take().map_or(0, |early| early.len());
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
        self.in_flight.settle_next(&self.postings).await;
    }

    /// Appends the acknowledgements of all that the application has taken.
    pub fn acknowledge(&mut self, out: &mut Vec<u8>) {
        self.in_flight.settle_all(&self.postings);
        self.in_flight.write(out);
    }

    /// Ends a connection.
    pub fn interrupt(&mut self) {
        self.in_flight.interrupt();
    }

    /// Forgets a session that the broker no longer has, and returns the subscriptions to make again.
    pub fn forget_session(&mut self) -> Vec<Arc<Posting>> {
        self.in_flight.forget_session();
        self.postings.forget_session()
    }

    pub fn needs_review(&self) -> bool {
        self.in_flight.may_have_unclaimed
    }

    /// Sees to it that unclaimed events, which take up the window, stop no stream silently. They
    /// are reported once they have waited for longer than `patience`.
    pub fn review(&mut self, patience: Duration) {
        let count = self.in_flight.unclaimed().count();
        let is_overdue = |message: &&Message| message.0.arrived.elapsed() >= patience;
        let is_blocked =
            count >= self.window && self.in_flight.unclaimed().any(|it| is_overdue(&it));
        // The broker would redeliver a dropped stream's events, so acknowledging them loses them.
        // That is done only if the other streams could otherwise never get another event.
        if is_blocked && self.sharing_window().next().is_some() {
            for identifier in self.in_flight.unclaimed_identifiers() {
                self.postings.disown_dropped(identifier);
            }
            self.in_flight.dispatch_unclaimed(&self.postings);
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
            Some(_) if left < self.window => Report::Waiting,
            Some(_) => Report::Blocking,
        };
        if let Some(example) = overdue.filter(|_| report > self.reported) {
            log::warn!("{}; one is on {:?}", Error::Unclaimed(left), example.topic());
            if report == Report::Blocking {
                self.sharing_window().for_each(|it| it.inbox.report(Error::Unclaimed(left)));
            }
        }
        self.reported = report;
    }

    /// The subscriptions that get nothing while the window is full.
    fn sharing_window(&self) -> impl Iterator<Item = &Posting> {
        self.postings.iter().filter(|posting| posting.qos > QoS::AtMostOnce)
    }

    pub fn discard_unclaimed(&mut self) {
        self.in_flight.settle_all(&self.postings);
        self.postings.disown_all();
        self.in_flight.discard_unclaimed(&self.postings);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::client::driver::interest::identifier_of;
    use crate::client::driver::postings::Destination;
    use crate::client::inbox::Inboxes;
    use crate::client::message::Parts;

    const WINDOW: u16 = 4;

    /// Those of a persistent session, with one stream that stays.
    fn streams() -> Streams {
        let mut streams = Streams::new(WINDOW, false);
        streams.postings.is_persistent = true;
        subscribe(&mut streams, "other", 0..0);
        streams
    }

    /// Subscribes at QoS 1, and delivers an event with each of these packet ids.
    fn subscribe(streams: &mut Streams, topic: &str, ids: std::ops::Range<u16>) -> Arc<Inbox> {
        let (inbox, qos) = (Inboxes::default().open(1), QoS::AtLeastOnce);
        let interest = Interest { topic: topic.into(), qos, ..Interest::default() };
        let identifier = streams.add(&interest, Arc::clone(&inbox)).identifier;
        for id in ids.filter_map(PacketId::new) {
            let (topic, properties, payload) = (topic.into(), Vec::new(), Vec::new());
            let arrived = Instant::now();
            let parts = Parts { topic, properties, payload, qos, is_retained: false, arrived };
            let message = Message(Arc::new(parts));
            streams.in_flight.receive(id, false, message, &[identifier], &streams.postings);
        }
        inbox
    }

    fn drop_stream(streams: &mut Streams, inbox: &Arc<Inbox>) {
        inbox.abandon();
        streams.postings.retire(inbox);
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
        let dropped = subscribe(streams, "t", 1..WINDOW);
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
        let destination = streams.postings.destination(idle_identifier, "u");
        assert!(matches!(destination, Destination::Later));
    }
}
