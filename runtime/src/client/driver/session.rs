//! A client's requests, from its handles to the broker's answers. It does no I/O.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;

use super::handle::{Answer, Order};
use super::postings::Posting;
use super::streams::Streams;
use crate::client::message::Outgoing;
use crate::client::packet::{self, Ack, Offer, Packet, code, kind};
use crate::client::{Error, Message, QoS};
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
    waiting: VecDeque<(Option<u16>, Request)>,
    /// Sent, with their packet ids, the oldest first.
    flights: VecDeque<(u16, Request)>,
    last_packet_id: u16,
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
            last_packet_id: 0,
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
    pub fn write(&mut self, offer: &Offer, out: &mut Vec<u8>) {
        self.streams.acknowledge(out);
        while out.len() < SEND_BUFFER
            && self.flights.len() < offer.receive_maximum.min(MAX_FLIGHTS)
            && let Some((earlier_id, request)) = self.waiting.pop_front()
        {
            let packet_id = earlier_id.unwrap_or_else(|| self.next_packet_id());
            let mut packet = match encode(&request, packet_id, self.last_call + 1, offer) {
                Ok(packet) => packet,
                Err(error) => {
                    self.finish(request, Err(error));
                    continue;
                }
            };
            if earlier_id.is_some() && matches!(request, Request::Publish(..)) {
                packet[0] |= packet::DUPLICATE;
            }
            match request {
                Request::Call(_, answer) if !answer.is_wanted() => continue,
                Request::Call(request, answer) => {
                    if qos_of_call(&request, offer) > QoS::AtMostOnce {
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
    pub fn read(&mut self, packet: Packet, out: &mut Vec<u8>) -> Result<(), Error> {
        match packet {
            // Nobody can publish under `$reply/`, so only the broker answers commands.
            Packet::Publish(reply)
                if reply.identifiers.is_empty() && reply.message.topic().starts_with("$reply/") =>
            {
                let call = reply.message.correlation_data().and_then(|data| data.try_into().ok());
                let answer = call.and_then(|call| self.calls.remove(&u64::from_be_bytes(call)));
                let answer = answer.filter(Answer::is_wanted);
                match (reply.packet_id, &answer) {
                    (0, _) => {}
                    (id, Some(_)) => out.extend(packet::ack(kind::PUBACK, id)),
                    // Its caller has given up, and the broker puts the tuple back.
                    (id, None) => out.extend(packet::refusal(id)),
                }
                if let Some(answer) = answer {
                    answer.give(Ok(reply.message));
                }
            }
            Packet::Publish(delivery) => self.streams.deliver(delivery)?,
            Packet::Ack(Ack { first: kind::PUBREL, packet_id, .. }) => {
                self.streams.release(packet_id);
                out.extend(packet::ack(kind::PUBCOMP, packet_id));
            }
            Packet::Ack(ack) => self.land(ack, out)?,
            Packet::PingResp => {}
            Packet::ConnAck(_) => return Err(Error::protocol("it sent a second CONNACK")),
            Packet::Disconnect(why) => return Err(why),
        }
        Ok(())
    }

    fn land(&mut self, ack: Ack, out: &mut Vec<u8>) -> Result<(), Error> {
        let Ack { first, packet_id, verdict } = ack;
        let position = self
            .flights
            .iter()
            .position(|(id, request)| *id == packet_id && awaited_by(request) == first);
        let Some((_, request)) = position.and_then(|position| self.flights.remove(position)) else {
            return Err(Error::protocol("it answered a packet that was not sent"));
        };
        match request {
            Request::Publish(_, answer) if first == kind::PUBREC && verdict.is_ok() => {
                out.extend(packet::ack(kind::PUBREL, packet_id));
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
    fn next_packet_id(&mut self) -> u16 {
        loop {
            self.last_packet_id = self.last_packet_id.checked_add(1).unwrap_or(1);
            if self.flights.iter().all(|(id, _)| *id != self.last_packet_id) {
                return self.last_packet_id;
            }
        }
    }
}

/// A take goes at QoS 1 where it can, so that its tuple is not lost with the reply.
fn qos_of_call(request: &Outgoing, offer: &Offer) -> QoS {
    if request.topic == "$cmd/space.take" && offer.max_qos > 0 {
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
fn encode(request: &Request, packet_id: u16, call: u64, offer: &Offer) -> Result<Vec<u8>, Error> {
    let lacks = |code, what, feature| {
        let reason =
            format!("this broker has no {what}: add the feature `{feature}` to its product file");
        Err(Error::Refused { code, reason })
    };
    let packet = match request {
        Request::Publish(event, _) if event.qos as u8 > offer.max_qos => {
            return lacks(code::QOS_NOT_SUPPORTED, "acknowledgements", "qos");
        }
        Request::Publish(event, _) if event.retain && !offer.retains => {
            return lacks(code::RETAIN_NOT_SUPPORTED, "retained messages", "retained");
        }
        Request::Publish(event, _) => packet::publish(event, packet_id),
        Request::Release(_) => Some(packet::ack(kind::PUBREL, packet_id).into()),
        Request::Call(request, _) => {
            let mut request = Outgoing { qos: qos_of_call(request, offer), ..request.clone() };
            request.properties.push(Property::CorrelationData(&call.to_be_bytes()));
            packet::publish(&request, packet_id)
        }
        Request::Called => Some(Vec::new()),
        Request::Subscribe(posting, _) => {
            let Posting { ref name, identifier, qos, replay, .. } = **posting;
            Some(packet::subscribe(packet_id, name, identifier, qos, replay))
        }
        Request::Unsubscribe(posting, _) => Some(packet::unsubscribe(packet_id, &posting.name)),
    };
    packet.filter(|packet| packet.len() <= offer.max_packet_size).ok_or_else(|| {
        let limit = offer.max_packet_size;
        let reason = format!("the packet is too large: `mqtt.max-packet-size` is {limit} bytes");
        Error::Refused { code: code::PACKET_TOO_LARGE, reason }
    })
}
