//! A client's requests, from its handles to the broker's answers. It does no I/O.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;

use super::handle::{Answer, Order};
use super::postings::Posting;
use super::streams::Streams;
use crate::client::message::Outgoing;
use crate::client::{Error, Message, QoS};
use crate::kernel::{RetainHandling, SubscribeOptions};
use crate::mqtt_codec::Version::V5;
use crate::mqtt_codec::client::{Limits, Reason, ServerAck, encode};
use crate::mqtt_codec::{DUP, Frame, Publish, code, kind};
use crate::plugin::PacketId;
use crate::types::event::Property;

/// No more requests are written while so many bytes are unsent.
const SEND_BUFFER: usize = 64 << 10;
/// The most requests in flight, whatever the broker would take.
const MAX_FLIGHTS: usize = 1024;

enum Request {
    Publish(Outgoing, Answer<()>),
    /// The second step of a publish at QoS 2.
    Release(Answer<()>),
    Call(Outgoing, Answer<Message>),
    /// A command that has gone at QoS 1.
    Called,
    Subscribe(Arc<Posting>, Answer<()>),
    Unsubscribe(Arc<Posting>, Answer<()>),
}

pub struct Session {
    pub streams: Streams,
    /// Not yet sent on this connection. One that an earlier connection sent has its packet id.
    waiting: VecDeque<(Option<PacketId>, Request)>,
    /// Sent, with their packet ids, the oldest first.
    flights: VecDeque<(PacketId, Request)>,
    last_packet_id: PacketId,
    /// Commands that await their replies, by their correlation data.
    calls: HashMap<u64, Answer<Message>>,
    last_call: u64,
    /// Once it is set, no more is asked.
    pub goodbye: Option<Answer<()>>,
}

impl Session {
    pub fn new(streams: Streams) -> Self {
        Self {
            streams,
            waiting: VecDeque::new(),
            flights: VecDeque::new(),
            last_packet_id: PacketId::MAX,
            calls: HashMap::default(),
            last_call: 0,
            goodbye: None,
        }
    }

    /// Takes an order, or `None` when the last handle is gone.
    pub fn take(&mut self, order: Option<Order>) {
        let request = match order.unwrap_or_else(|| Order::Disconnect(Answer::unwanted())) {
            Order::Publish(event, answer) => Request::Publish(event, answer),
            Order::Call(request, answer) => Request::Call(request, answer),
            Order::Subscribe(interest, _, answer)
                if self.streams.postings.has_joined(&interest) =>
            {
                return answer.give(Err(Error::invalid("this client is in that group already")));
            }
            Order::Subscribe(interest, inbox, answer) => {
                Request::Subscribe(self.streams.add(&interest, inbox), answer)
            }
            Order::Unsubscribe(inbox, answer) => match self.streams.postings.retire(&inbox) {
                Some(posting) => Request::Unsubscribe(posting, answer),
                None => return answer.give(Ok(())),
            },
            Order::DiscardUnclaimed => return self.streams.discard_unclaimed(),
            Order::Disconnect(answer) => return self.goodbye = Some(answer),
        };
        self.waiting.push_back((None, request));
    }

    /// Whether all that was asked has been answered.
    pub fn is_idle(&self) -> bool {
        let is_awaited = self.calls.values().any(Answer::is_wanted);
        self.waiting.is_empty() && self.flights.is_empty() && !is_awaited
    }

    /// Ends a connection. Whether a command has run is not known, so none is sent again.
    pub fn interrupt(&mut self) {
        self.streams.interrupt();
        self.calls.drain().for_each(|(_, answer)| answer.give(Err(Error::Interrupted)));
        self.flights.retain(|(_, request)| !matches!(request, Request::Called));
        for (packet_id, request) in self.flights.drain(..).rev() {
            self.waiting.push_front((Some(packet_id), request));
        }
    }

    /// Begins a connection on which the broker has a new session. Subscriptions go first, so that
    /// they hear what is published again.
    pub fn restart(&mut self) {
        let forgotten = self.streams.forget_session();
        let earlier = mem::take(&mut self.waiting);
        let renew = |posting| (None, Request::Subscribe(posting, Answer::unwanted()));
        self.waiting.extend(forgotten.into_iter().map(renew));
        for (packet_id, request) in earlier {
            match (packet_id, request) {
                (_, Request::Release(answer)) => answer.give(Ok(())),
                // The broker can no longer tell a second copy from the first.
                (Some(_), Request::Publish(event, answer)) if event.qos == QoS::ExactlyOnce => {
                    answer.give(Err(Error::Interrupted));
                }
                (_, request) => self.waiting.push_back((None, request)),
            }
        }
    }

    /// Appends what can be sent now.
    pub fn write(&mut self, limits: &Limits, out: &mut Vec<u8>) {
        self.streams.acknowledge(out);
        while out.len() < SEND_BUFFER
            && self.flights.len() < usize::from(limits.receive_maximum).min(MAX_FLIGHTS)
            && let Some((earlier_id, request)) = self.waiting.pop_front()
        {
            let packet_id = earlier_id.unwrap_or_else(|| self.next_packet_id());
            let (is_duplicate, call) = (earlier_id.is_some(), self.last_call + 1);
            let mut packet = match packet_of(&request, packet_id, is_duplicate, call, limits) {
                Ok(packet) => packet,
                Err(error) => {
                    self.finish(request, Err(error));
                    continue;
                }
            };
            match request {
                Request::Call(_, answer) if !answer.is_wanted() => continue,
                Request::Call(request, answer) => {
                    if qos_of_call(&request, limits) > QoS::AtMostOnce {
                        self.flights.push_back((packet_id, Request::Called));
                    }
                    self.last_call += 1;
                    self.calls.insert(self.last_call, answer);
                }
                Request::Publish(event, answer) if event.qos == QoS::AtMostOnce => {
                    answer.give(Ok(()));
                }
                request => self.flights.push_back((packet_id, request)),
            }
            out.append(&mut packet);
        }
    }

    /// Takes a packet. An error ends the connection.
    pub fn read(&mut self, frame: Frame<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        let ack = || ServerAck::decode(frame, V5).map_err(Error::violation);
        match frame.first {
            first if first & 0xf0 == kind::PUBLISH => {
                let packet = Publish::decode_delivered(frame, V5).map_err(Error::violation)?;
                if packet.alias.is_some() {
                    return Err(Error::protocol("it sent a topic alias, and none was allowed"));
                }
                // Nobody can publish under `$reply/`, so only the broker answers commands.
                if packet.topic.starts_with("$reply/") && packet.subscription_ids().count() == 0 {
                    self.take_reply(&packet, out);
                } else {
                    self.streams.deliver(&packet, first & DUP != 0)?;
                }
            }
            kind::PUBREL => {
                let packet_id = ack()?.id;
                self.streams.release(packet_id);
                encode::ack(out, kind::PUBCOMP, packet_id, code::SUCCESS);
            }
            kind::PUBACK | kind::PUBREC | kind::PUBCOMP | kind::SUBACK | kind::UNSUBACK => {
                self.land(frame.first, ack()?, out)?;
            }
            kind::PINGRESP => {}
            kind::DISCONNECT => {
                return Err(match Reason::decode(frame.body, V5).map_err(Error::violation)? {
                    Reason { code: code::SESSION_TAKEN_OVER, .. } => Error::TakenOver,
                    reason => Error::refused(reason),
                });
            }
            _ => return Err(Error::protocol("it sent a packet that no client expects")),
        }
        Ok(())
    }

    fn take_reply(&mut self, packet: &Publish<'_>, out: &mut Vec<u8>) {
        let reply = Message::of(packet);
        let call = reply.correlation_data().and_then(|data| data.try_into().ok());
        let answer = call.and_then(|call| self.calls.remove(&u64::from_be_bytes(call)));
        let answer = answer.filter(Answer::is_wanted);
        if let Some(packet_id) = packet.id {
            // If the caller of `space.take` has given up, a refusal has the tuple put back.
            let code = if answer.is_some() { code::SUCCESS } else { code::UNSPECIFIED_ERROR };
            encode::ack(out, kind::PUBACK, packet_id, code);
        }
        if let Some(answer) = answer {
            answer.give(Ok(reply));
        }
    }

    fn land(&mut self, first: u8, ack: ServerAck<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        let ServerAck { id: packet_id, reason } = ack;
        let verdict = if reason.is_failure() { Err(Error::refused(reason)) } else { Ok(()) };
        let position = self
            .flights
            .iter()
            .position(|(id, request)| *id == packet_id && awaited_by(request) == first);
        let Some((_, request)) = position.and_then(|position| self.flights.remove(position)) else {
            return Err(Error::protocol("it answered a packet that was not sent"));
        };
        match request {
            Request::Publish(_, answer) if first == kind::PUBREC && verdict.is_ok() => {
                encode::ack(out, kind::PUBREL, packet_id, code::SUCCESS);
                self.flights.push_back((packet_id, Request::Release(answer)));
            }
            // After a reconnection, the broker may have released it already.
            Request::Release(answer) => answer.give(Ok(())),
            request => self.finish(request, verdict),
        }
        Ok(())
    }

    fn finish(&mut self, request: Request, verdict: Result<(), Error>) {
        match request {
            Request::Publish(_, answer)
            | Request::Release(answer)
            | Request::Unsubscribe(_, answer) => answer.give(verdict),
            Request::Call(_, answer) => answer.give(verdict.and(Err(Error::Interrupted))),
            Request::Called => {}
            Request::Subscribe(posting, answer) => {
                let is_wanted = self.streams.postings.settle(&posting, verdict.is_ok());
                match verdict {
                    Err(why) if is_wanted && !answer.is_wanted() => posting.inbox.end(why),
                    verdict => answer.give(verdict),
                }
            }
        }
    }

    /// Those that wait with an id of their own are sent first, so only flights can clash.
    fn next_packet_id(&mut self) -> PacketId {
        loop {
            self.last_packet_id = self.last_packet_id.checked_add(1).unwrap_or(PacketId::MIN);
            if self.flights.iter().all(|(id, _)| *id != self.last_packet_id) {
                return self.last_packet_id;
            }
        }
    }
}

/// A take goes at QoS 1 where it can, so that its tuple is not lost with the reply.
fn qos_of_call(request: &Outgoing, limits: &Limits) -> QoS {
    if request.topic == "$cmd/space.take" && limits.max_qos > QoS::AtMostOnce {
        QoS::AtLeastOnce
    } else {
        QoS::AtMostOnce
    }
}

fn awaited_by(request: &Request) -> u8 {
    match request {
        Request::Publish(event, _) if event.qos == QoS::ExactlyOnce => kind::PUBREC,
        Request::Publish(..) | Request::Call(..) | Request::Called => kind::PUBACK,
        Request::Release(_) => kind::PUBCOMP,
        Request::Subscribe(..) => kind::SUBACK,
        Request::Unsubscribe(..) => kind::UNSUBACK,
    }
}

/// Refuses what the broker has said it would hang up on, since that would be sent for ever.
fn packet_of(
    request: &Request,
    packet_id: PacketId,
    is_duplicate: bool,
    call: u64,
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let lacks = |code, what, feature| {
        let reason =
            format!("this broker has no {what}: add the feature `{feature}` to its product file");
        Err(Error::Refused { code, reason })
    };
    let packet = match request {
        Request::Publish(event, _) if event.qos > limits.max_qos => {
            return lacks(code::QOS_NOT_SUPPORTED, "acknowledgements", "qos");
        }
        Request::Publish(event, _) if event.retain && !limits.retain_available => {
            return lacks(code::RETAIN_NOT_SUPPORTED, "retained messages", "retained");
        }
        Request::Publish(event, _) => event.encode(packet_id, is_duplicate),
        Request::Release(_) => {
            let mut packet = Vec::new();
            encode::ack(&mut packet, kind::PUBREL, packet_id, code::SUCCESS);
            Some(packet)
        }
        Request::Call(request, _) => {
            let mut request = Outgoing { qos: qos_of_call(request, limits), ..request.clone() };
            request.properties.push(Property::CorrelationData(&call.to_be_bytes()));
            request.encode(packet_id, false)
        }
        Request::Called => Some(Vec::new()),
        Request::Subscribe(posting, _) => {
            let Posting { ref name, identifier, qos, replay, .. } = **posting;
            let retain_handling =
                if replay { RetainHandling::Always } else { RetainHandling::Never };
            let options = SubscribeOptions { qos, retain_handling, identifier, ..<_>::default() };
            encode::subscribe(packet_id, name, options, V5)
        }
        Request::Unsubscribe(posting, _) => encode::unsubscribe(packet_id, &posting.name, V5),
    };
    packet.filter(|packet| packet.len() <= limits.max_packet_size).ok_or_else(|| {
        let limit = limits.max_packet_size;
        let reason = format!("the packet is too large: `mqtt.max-packet-size` is {limit} bytes");
        Error::Refused { code: code::PACKET_TOO_LARGE, reason }
    })
}
