//! A client's requests, from its handles to the broker's answers. It does no I/O.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;

use super::handle::{Request, Responder};
use super::streams::Streams;
use super::subscriptions::Subscribed;
use crate::client::message::Outgoing;
use crate::client::{Error, Message, QoS};
use crate::mqtt_codec::Version::V5;
use crate::mqtt_codec::client::{Limits, Reason, ServerAck, encode};
use crate::mqtt_codec::{DUP, Frame, Publish, code, kind};
use crate::types::event::{PropertiesBuf, Property};
use crate::types::ids::PacketId;
use crate::types::route::{RetainHandling, SubscribeOptions};

/// No more requests are written while so many bytes are unsent.
const SEND_BUFFER: usize = 64 << 10;
/// The most requests in flight, whatever the broker would take.
const MAX_IN_FLIGHT: usize = 1024;

enum Outbound {
    Publish(Outgoing, Responder<()>),
    /// The second step of a publish at QoS 2.
    PubRel(Responder<()>),
    Call(Outgoing, Responder<Message>),
    /// A command that has gone at QoS 1.
    CallSent,
    Subscribe(Arc<Subscribed>, Responder<()>),
    Unsubscribe(Arc<Subscribed>, Responder<()>),
}

pub struct Session {
    pub streams: Streams,
    /// Not yet sent on this connection. One that an earlier connection sent has its packet id.
    queued: VecDeque<(Option<PacketId>, Outbound)>,
    /// Sent, with their packet ids, the oldest first.
    in_flight: VecDeque<(PacketId, Outbound)>,
    last_packet_id: PacketId,
    /// Commands that await their replies, by their correlation data.
    calls: HashMap<u64, Responder<Message>>,
    last_call: u64,
    /// Set by a request to disconnect. No request is taken after it.
    pub disconnecting: Option<Responder<()>>,
}

impl Session {
    pub fn new(streams: Streams) -> Self {
        Self {
            streams,
            queued: VecDeque::new(),
            in_flight: VecDeque::new(),
            last_packet_id: PacketId::MAX,
            calls: HashMap::default(),
            last_call: 0,
            disconnecting: None,
        }
    }

    /// Takes a request, or `None` when the last handle is gone.
    pub fn take(&mut self, request: Option<Request>) {
        let outbound = match request.unwrap_or_else(|| Request::Disconnect(Responder::detached())) {
            Request::Publish(event, responder) => Outbound::Publish(event, responder),
            Request::Call(command, responder) => Outbound::Call(command, responder),
            Request::Subscribe(request, _, responder)
                if self.streams.subscriptions.has_joined(&request) =>
            {
                return responder.send(Err(Error::invalid("this client is in that group already")));
            }
            Request::Subscribe(request, inbox, responder) => {
                Outbound::Subscribe(self.streams.subscribe(&request, inbox), responder)
            }
            Request::Unsubscribe(inbox, responder) => {
                match self.streams.subscriptions.unsubscribe(&inbox) {
                    Some(subscribed) => Outbound::Unsubscribe(subscribed, responder),
                    None => return responder.send(Ok(())),
                }
            }
            Request::DiscardUnclaimed => return self.streams.discard_unclaimed(),
            Request::Disconnect(responder) => return self.disconnecting = Some(responder),
        };
        self.queued.push_back((None, outbound));
    }

    /// Whether all that was asked has been answered.
    pub fn is_idle(&self) -> bool {
        let is_awaited = self.calls.values().any(Responder::is_awaited);
        self.queued.is_empty() && self.in_flight.is_empty() && !is_awaited
    }

    /// Ends a connection. Whether a command has run is not known, so none is sent again.
    pub fn connection_lost(&mut self) {
        self.streams.connection_lost();
        self.calls.drain().for_each(|(_, responder)| responder.send(Err(Error::Interrupted)));
        self.in_flight.retain(|(_, outbound)| !matches!(outbound, Outbound::CallSent));
        for (packet_id, outbound) in self.in_flight.drain(..).rev() {
            self.queued.push_front((Some(packet_id), outbound));
        }
    }

    /// Begins a connection on which the broker has a new session. Subscriptions go first, so that
    /// they hear what is published again.
    pub fn restart(&mut self) {
        let forgotten = self.streams.forget_session();
        let earlier = mem::take(&mut self.queued);
        let renew = |subscribed| (None, Outbound::Subscribe(subscribed, Responder::detached()));
        self.queued.extend(forgotten.into_iter().map(renew));
        for (packet_id, outbound) in earlier {
            match (packet_id, outbound) {
                (_, Outbound::PubRel(responder)) => responder.send(Ok(())),
                // The broker can no longer tell a second copy from the first.
                (Some(_), Outbound::Publish(event, responder)) if event.qos == QoS::ExactlyOnce => {
                    responder.send(Err(Error::Interrupted));
                }
                (_, outbound) => self.queued.push_back((None, outbound)),
            }
        }
    }

    /// Appends what can be sent now.
    pub fn write(&mut self, limits: &Limits, out: &mut Vec<u8>) {
        self.streams.acknowledge(out);
        while out.len() < SEND_BUFFER
            && self.in_flight.len() < usize::from(limits.receive_maximum).min(MAX_IN_FLIGHT)
            && let Some((earlier_id, outbound)) = self.queued.pop_front()
        {
            let packet_id = earlier_id.unwrap_or_else(|| self.next_packet_id());
            let (is_duplicate, call) = (earlier_id.is_some(), self.last_call + 1);
            let mut packet = match packet_of(&outbound, packet_id, is_duplicate, call, limits) {
                Ok(packet) => packet,
                Err(error) => {
                    self.finish(outbound, Err(error));
                    continue;
                }
            };
            match outbound {
                Outbound::Call(_, responder) if !responder.is_awaited() => continue,
                Outbound::Call(command, responder) => {
                    if qos_of_call(&command, limits) > QoS::AtMostOnce {
                        self.in_flight.push_back((packet_id, Outbound::CallSent));
                    }
                    self.last_call += 1;
                    self.calls.insert(self.last_call, responder);
                }
                Outbound::Publish(event, responder) if event.qos == QoS::AtMostOnce => {
                    responder.send(Ok(()));
                }
                outbound => self.in_flight.push_back((packet_id, outbound)),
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
                self.take_ack(frame.first, ack()?, out)?;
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
        let responder = call.and_then(|call| self.calls.remove(&u64::from_be_bytes(call)));
        let responder = responder.filter(Responder::is_awaited);
        if let Some(packet_id) = packet.id {
            // If the caller of `space.take` has given up, a refusal has the tuple put back.
            let code = if responder.is_some() { code::SUCCESS } else { code::UNSPECIFIED_ERROR };
            encode::ack(out, kind::PUBACK, packet_id, code);
        }
        if let Some(responder) = responder {
            responder.send(Ok(reply));
        }
    }

    fn take_ack(&mut self, first: u8, ack: ServerAck<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        let ServerAck { id: packet_id, reason } = ack;
        let result = if reason.is_failure() { Err(Error::refused(reason)) } else { Ok(()) };
        let position = self
            .in_flight
            .iter()
            .position(|(id, outbound)| *id == packet_id && expected_ack(outbound) == first);
        let Some((_, outbound)) = position.and_then(|position| self.in_flight.remove(position))
        else {
            return Err(Error::protocol("it answered a packet that was not sent"));
        };
        if let (Outbound::Subscribe(subscribed, _), Ok(())) = (&outbound, &result) {
            subscribed.since.iter().for_each(|since| since.take_reason(reason.text()));
        }
        match outbound {
            Outbound::Publish(_, responder) if first == kind::PUBREC && result.is_ok() => {
                encode::ack(out, kind::PUBREL, packet_id, code::SUCCESS);
                self.in_flight.push_back((packet_id, Outbound::PubRel(responder)));
            }
            // After a reconnection, the broker may have released it already.
            Outbound::PubRel(responder) => responder.send(Ok(())),
            outbound => self.finish(outbound, result),
        }
        Ok(())
    }

    fn finish(&mut self, outbound: Outbound, result: Result<(), Error>) {
        match outbound {
            Outbound::Publish(_, responder)
            | Outbound::PubRel(responder)
            | Outbound::Unsubscribe(_, responder) => responder.send(result),
            Outbound::Call(_, responder) => responder.send(result.and(Err(Error::Interrupted))),
            Outbound::CallSent => {}
            Outbound::Subscribe(subscribed, responder) => {
                let is_active = self.streams.subscriptions.take_suback(&subscribed, result.is_ok());
                match result {
                    Err(why) if is_active && !responder.is_awaited() => subscribed.inbox.end(why),
                    result => responder.send(result),
                }
            }
        }
    }

    /// Queued packets that have an id are sent first, so only those in flight can clash.
    fn next_packet_id(&mut self) -> PacketId {
        loop {
            self.last_packet_id = self.last_packet_id.checked_add(1).unwrap_or(PacketId::MIN);
            if self.in_flight.iter().all(|(id, _)| *id != self.last_packet_id) {
                return self.last_packet_id;
            }
        }
    }
}

/// `space.take` goes at QoS 1 where it can, so that its tuple is not lost with the reply.
fn qos_of_call(command: &Outgoing, limits: &Limits) -> QoS {
    if command.topic == "$cmd/space.take" && limits.max_qos > QoS::AtMostOnce {
        QoS::AtLeastOnce
    } else {
        QoS::AtMostOnce
    }
}

fn expected_ack(outbound: &Outbound) -> u8 {
    match outbound {
        Outbound::Publish(event, _) if event.qos == QoS::ExactlyOnce => kind::PUBREC,
        Outbound::Publish(..) | Outbound::Call(..) | Outbound::CallSent => kind::PUBACK,
        Outbound::PubRel(_) => kind::PUBCOMP,
        Outbound::Subscribe(..) => kind::SUBACK,
        Outbound::Unsubscribe(..) => kind::UNSUBACK,
    }
}

/// Encodes a request. It refuses one beyond the broker's limits, which would end the connection and
/// be sent again on each new one.
fn packet_of(
    outbound: &Outbound,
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
    let packet = match outbound {
        Outbound::Publish(event, _) if event.qos > limits.max_qos => {
            return lacks(code::QOS_NOT_SUPPORTED, "acknowledgements", "qos");
        }
        Outbound::Publish(event, _) if event.retain && !limits.retain_available => {
            return lacks(code::RETAIN_NOT_SUPPORTED, "retained messages", "retained");
        }
        Outbound::Publish(event, _) => event.encode(packet_id, is_duplicate),
        Outbound::PubRel(_) => {
            let mut packet = Vec::new();
            encode::ack(&mut packet, kind::PUBREL, packet_id, code::SUCCESS);
            Some(packet)
        }
        Outbound::Call(command, _) => {
            let mut command = Outgoing { qos: qos_of_call(command, limits), ..command.clone() };
            command.properties.push(Property::CorrelationData(&call.to_be_bytes()));
            command.encode(packet_id, false)
        }
        Outbound::CallSent => Some(Vec::new()),
        Outbound::Subscribe(subscribed, _) => {
            let Subscribed { ref filter, identifier, qos, wants_retained, .. } = **subscribed;
            let retain_handling =
                if wants_retained { RetainHandling::Always } else { RetainHandling::Never };
            let options = SubscribeOptions { qos, retain_handling, identifier, ..<_>::default() };
            let mut keys = PropertiesBuf::default();
            if let Some(since) = &subscribed.since {
                keys.push(Property::Named("since", &since.value()));
            }
            encode::subscribe(packet_id, filter, keys.view(), options, V5)
        }
        Outbound::Unsubscribe(subscribed, _) => {
            encode::unsubscribe(packet_id, &subscribed.filter, V5)
        }
    };
    packet.filter(|packet| packet.len() <= limits.max_packet_size).ok_or_else(|| {
        let limit = limits.max_packet_size;
        let reason = format!("the packet is too large: `mqtt.max-packet-size` is {limit} bytes");
        Error::Refused { code: code::PACKET_TOO_LARGE, reason }
    })
}
