//! A bridge as a client of the other broker: what it makes of that one's packets.

use std::rc::Rc;
use std::time::Duration;

use crate::kernel::{Acknowledge, Kernel, Product};
use crate::mqtt_codec::{Frame, Publish, Reader, Split, Version, Violation, code, kind};
use crate::plugin::{Receipt, Tag};
use crate::types::event::{Envelope, Event, Origin, Properties, QoS};
use crate::types::ids::ConnectionId;
use crate::types::registry::Capability;
use crate::types::topics;
use super::link::Far;
use super::local::{self, Local, link};
use super::packets;
use super::settings::{Settings, moved};

/// The reasons of a DISCONNECT that no one event can have given: busy, stopping, keep-alive, takeover,
/// and those of rates, quotas, administration and other servers.
const UNRELATED_TO_EVENTS: [u8; 12] =
    [0x89, 0x8B, 0x8D, 0x8E, 0x93, 0x96, 0x97, 0x98, 0x9C, 0x9D, 0x9F, 0xA0];

/// Why the link is to end.
struct End(String);

impl From<Violation> for End {
    fn from(Violation { code, why }: Violation) -> Self {
        Self(match code {
            code::PACKET_TOO_LARGE => "it sent more than the bridge's `max-packet-size`".to_owned(),
            _ => format!("it breaks the protocol: {why}"),
        })
    }
}

/// Begins a connection.
pub(super) fn greet<P: Product>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    password: Option<&[u8]>,
) {
    let window = kernel.inbound_window();
    let link = link(kernel, position);
    (link.far, link.output) = (Far::Greeted, packets::connect(settings, password, window));
}

/// Whether the link can take input now. It cannot while this broker has yet to answer it.
pub(super) fn is_listening<P: Product>(kernel: &mut Kernel<P>, position: usize) -> bool {
    let link = link(kernel, position);
    link.ending.is_none()
        && matches!((link.far, link.local), (Far::Greeted, _) | (_, Local::Subscribed(..)))
}

/// Takes the whole packets that `input` begins with, and says how many bytes they were.
pub(super) fn receive<P: Product>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    input: &[u8],
) -> usize {
    let mut rest = input;
    while !rest.is_empty() && is_listening(kernel, position) {
        let taken = match Frame::split(rest, settings.max_packet_size as usize) {
            Ok(Split::Short(_)) => break,
            Ok(Split::Whole(frame, after)) => {
                rest = after;
                take(kernel, position, settings, frame)
            }
            Err(violation) => Err(violation.into()),
        };
        match taken {
            Ok(()) => local::advance(kernel, position),
            Err(End(why)) => link(kernel, position).end(why),
        }
    }
    input.len() - rest.len()
}

fn take<P: Product>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    frame: Frame<'_>,
) -> Result<(), End> {
    let (version, now) = (settings.version(), kernel.now());
    let link = link(kernel, position);
    match (frame.first, link.far, link.local.connection()) {
        (kind::CONNACK, Far::Greeted, _) => {
            let terms = packets::read_connack(frame.body, settings)?;
            let terms = terms.map_err(|why| End(format!("it refuses the bridge: {why}")))?;
            link.was_up &= terms.is_resumed;
            // In 3.1.1, subscribing again would bring all retained events again.
            let is_due = |position: &usize| !link.was_up || link.refused.contains(position);
            let due = Vec::from_iter((0..link.wanted.len()).filter(is_due));
            for &position in &due {
                let (id, filter) = (position as u16 + 1, &link.wanted[position]);
                link.output.extend(packets::subscribe(settings, id, filter));
            }
            link.far = Far::Accepted(terms, due.len());
            link.echoes.renew(now);
        }
        (_, Far::Greeted, _) => return Err(End("it does not answer as an MQTT broker".to_owned())),
        (kind::SUBACK, Far::Accepted(terms, unanswered @ 1..), _) => {
            let (id, refusal) = packets::read_suback(frame.body, version)?;
            let position = usize::from(id).wrapping_sub(1);
            link.refused.remove(&position);
            if let Some((why, filter)) = refusal.zip(link.wanted.get(position)) {
                link.refused.insert(position);
                log::error!("bridge {:?}: nothing comes in on {filter:?}: {why}", link.name);
            }
            link.far = Far::Accepted(terms, unanswered - 1);
        }
        (0x30..0x40, _, Some(on)) => {
            publish(kernel, (position, on), settings, &Publish::decode_relayed(frame, version)?)?
        }
        (kind::PUBACK, _, Some(on)) => acknowledge(kernel, (position, on), frame.body, version)?,
        // A session that another client left there may be in the middle of a QoS 2 delivery.
        (kind::PUBREL, ..) => {
            link.output.extend([kind::PUBCOMP, 2].iter().chain(Reader(frame.body).take(2)?))
        }
        (kind::PINGRESP, ..) => {}
        (kind::DISCONNECT, ..) => {
            let (code, why) = packets::read_reason(frame.body, version)?;
            if !UNRELATED_TO_EVENTS.contains(&code) {
                link.attempts.note_hang_up();
            }
            return Err(End(format!("it ends the connection: {why}")));
        }
        _ => return Err(Violation::protocol("it sent a packet that no client expects").into()),
    }
    Ok(())
}

fn acknowledge<P: Product>(
    kernel: &mut Kernel<P>,
    (position, on): (usize, ConnectionId),
    body: &[u8],
    version: Version,
) -> Result<(), End> {
    let mut packet = Reader(body);
    let (id, now) = (packet.packet_id()?, kernel.now());
    match packet.0.first().copied().unwrap_or(code::SUCCESS) {
        ..code::UNSPECIFIED_ERROR => {}
        // These may pass, so the event stays in the queue.
        code::UNSPECIFIED_ERROR | code::QUOTA_EXCEEDED => {
            let (_, why) = packets::read_reason(packet.0, version)?;
            let link = link(kernel, position);
            if link.attempts.refused(now) {
                log::warn!("bridge {:?}: waits, as the other broker has no room: {why}", link.name);
            }
            return Ok(());
        }
        code::NOT_AUTHORIZED => {
            kernel.count_drop(on, "the other broker does not let the bridge publish it")
        }
        _ => kernel.count_drop(on, "the other broker refuses it as invalid"),
    }
    link(kernel, position).attempts.taken(id, now);
    kernel.acknowledge(on, id, Receipt::Acknowledged);
    Ok(())
}

fn publish<P: Product>(
    kernel: &mut Kernel<P>,
    (position, on): (usize, ConnectionId),
    settings: &Settings,
    packet: &Publish<'_>,
) -> Result<(), End> {
    if packet.qos == QoS::ExactlyOnce || packet.alias.is_some() {
        return Err(
            Violation::protocol("it sent QoS 2 or a topic alias, which nobody asked for").into()
        );
    }
    let (now, retains) = (kernel.now(), kernel.has(Capability::RetainedMessages));
    let link = link(kernel, position);
    let topic = moved(packet.topic, &settings.remote_prefix, &settings.local_prefix);
    // In 3.1.1 the flag marks a replay. It may be older than what waits to go out on its topic, and a
    // session that has lasted has had all the changes.
    let is_replay = packet.retain
        && settings.version() == Version::V311
        && matches!(link.far, Far::Accepted(terms, _) if terms.is_resumed);
    let goes_out =
        |topic: &String| settings.local_filters().iter().any(|it| topics::matches(it, topic));
    let is_echo = (is_replay && topic.as_ref().is_some_and(goes_out))
        || link.echoes.take(packet.topic, packet.payload, now);
    let is_fit = topics::is_publishable(packet.topic);
    let Some(topic) = topic.filter(|_| is_fit && !is_echo && link.wants(packet.topic)) else {
        packet.id.into_iter().for_each(|id| link.acknowledge(id.get()));
        if !is_fit {
            kernel.count_drop(on, "the other broker sent it on a topic with a control character");
        } else if !is_echo {
            kernel.count_drop(on, "the other broker sent it on a topic that is not to come in");
        }
        return Ok(());
    };
    let (publisher, mut properties) = (Rc::clone(&link.identity), Vec::new());
    packet.properties.copy_forwarded(&mut properties);
    let envelope = Envelope {
        qos: packet.qos,
        retain: packet.retain && retains,
        expires: packet.expiry.map(|seconds| now + Duration::from_secs(seconds.into())),
        origin: Origin::Client,
    };
    let event = Event::new(
        &topic,
        Properties::from_checked(&properties),
        packet.payload,
        &publisher,
        envelope,
    );
    let ack = packet.id.map(|id| Acknowledge { tag: Tag(id.get().into()), unique: None });
    if !link.inbound.push(&event, ack) {
        kernel.publish(on, &event);
    }
    Ok(())
}
