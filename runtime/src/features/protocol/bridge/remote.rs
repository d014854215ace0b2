//! A bridge as a client of the other broker: what it makes of that one's packets.

use std::rc::Rc;
use std::time::Duration;

use super::Bridge;
use super::link::{Far, Terms};
use super::local::{self, Local, link};
use super::settings::{Settings, moved};
use crate::kernel::{Acknowledge, Has, Kernel};
use crate::mqtt_codec::client::{ConnAck, Reason, ServerAck, encode};
use crate::mqtt_codec::{Connect, Frame, Publish, Split, Version, Violation, code, kind};
use crate::plugin::{Receipt, Tag};
use crate::types::event::{Envelope, Event, Origin, Properties, QoS};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::registry::Capability;
use crate::types::route::{RetainHandling, SubscribeOptions};
use crate::types::topics;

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

/// Begins a connection, and asks for the session of the last one.
pub(super) fn greet<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    password: Option<&[u8]>,
) {
    let saturated = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
    let connect = Connect {
        client: &settings.client_id,
        user: Some(&*settings.user).filter(|user| !user.is_empty()),
        password,
        // Twice the time between pings, so that one which stands behind events is not too late.
        keep_alive: (2 * settings.keep_alive.as_secs()).try_into().unwrap_or(u16::MAX),
        session_expiry: saturated(settings.session_expiry.as_secs()),
        receive_maximum: Some(kernel.inbound_window()),
        max_packet_size: Some(saturated(settings.max_packet_size)),
        ..Connect::default()
    };
    let link = link(kernel, position);
    link.far = Far::Greeted;
    link.output = encode::connect(&connect, settings.version()).expect("its settings are checked");
}

/// The SUBSCRIBE for the filter at `position`. Each has a packet of its own, since some brokers
/// take few in one.
fn subscribe(settings: &Settings, position: usize, filter: &str) -> Result<Vec<u8>, End> {
    let options = SubscribeOptions {
        qos: if settings.qos == 0 { QoS::AtMostOnce } else { QoS::AtLeastOnce },
        no_local: true,
        retain_as_published: true,
        retain_handling: RetainHandling::IfNew,
        identifier: 0,
    };
    let id = u16::try_from(position + 1).ok().and_then(PacketId::new);
    id.and_then(|id| encode::subscribe(id, filter, options, settings.version()))
        .ok_or_else(|| End("`in` has too many filters, or one that is too long".to_owned()))
}

/// Whether the link can take input now. It cannot while this broker has yet to answer it.
pub(super) fn is_listening<P: Has<Bridge>>(kernel: &mut Kernel<P>, position: usize) -> bool {
    let link = link(kernel, position);
    link.ending.is_none()
        && matches!((link.far, link.local), (Far::Greeted, _) | (_, Local::Subscribed(..)))
}

/// Takes the whole packets that `input` begins with, and says how many bytes they were. It stops at
/// the end of the time slice.
pub(super) fn receive<P: Has<Bridge>>(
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
        if kernel.must_yield() {
            break;
        }
    }
    input.len() - rest.len()
}

fn take<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    position: usize,
    settings: &Settings,
    frame: Frame<'_>,
) -> Result<(), End> {
    let (version, now) = (settings.version(), kernel.now());
    let link = link(kernel, position);
    match (frame.first, link.far, link.local.connection()) {
        (kind::CONNACK, Far::Greeted, _) => {
            let terms = read_terms(frame.body, settings)?;
            link.was_up &= terms.session_present;
            // In 3.1.1, subscribing again would bring all retained events again.
            let is_due = |position: &usize| !link.was_up || link.refused.contains(position);
            let due = Vec::from_iter((0..link.wanted.len()).filter(is_due));
            for &position in &due {
                link.output.extend(subscribe(settings, position, &link.wanted[position])?);
            }
            link.far = Far::Accepted(terms, due.len());
            link.echoes.renew(now);
        }
        (_, Far::Greeted, _) => return Err(End("it does not answer as an MQTT broker".to_owned())),
        (kind::SUBACK, Far::Accepted(terms, unanswered @ 1..), _) => {
            let ServerAck { id, reason } = ServerAck::decode(frame, version)?;
            let position = usize::from(id.get() - 1);
            link.refused.remove(&position);
            if let Some(filter) = link.wanted.get(position).filter(|_| reason.is_failure()) {
                let why = explain(reason);
                link.refused.insert(position);
                log::error!("bridge {:?}: nothing comes in on {filter:?}: {why}", link.name);
            }
            link.far = Far::Accepted(terms, unanswered - 1);
        }
        (0x30..0x40, _, Some(on)) => {
            publish(kernel, (position, on), settings, &Publish::decode_relayed(frame, version)?)?
        }
        (kind::PUBACK, _, Some(on)) => {
            acknowledge(kernel, (position, on), ServerAck::decode(frame, version)?)
        }
        // A session that another client left there may be in the middle of a QoS 2 delivery.
        (kind::PUBREL, ..) => {
            let id = ServerAck::decode(frame, version)?.id;
            encode::ack(&mut link.output, kind::PUBCOMP, id, code::SUCCESS);
        }
        (kind::PINGRESP, ..) => {}
        (kind::DISCONNECT, ..) => {
            let reason = Reason::decode(frame.body, version)?;
            if !UNRELATED_TO_EVENTS.contains(&reason.code) {
                link.attempts.note_hang_up();
            }
            return Err(End(format!("it ends the connection: {}", explain(reason))));
        }
        _ => return Err(Violation::protocol("it sent a packet that no client expects").into()),
    }
    Ok(())
}

fn read_terms(connack: &[u8], settings: &Settings) -> Result<Terms, End> {
    let ConnAck { session_present, reason, limits, .. } =
        ConnAck::decode(connack, settings.version())?;
    if reason.code != code::SUCCESS {
        return Err(End(format!("it refuses the bridge: {}", explain(reason))));
    }
    let keep_alive = match limits.keep_alive {
        Some(seconds @ 1..) => settings.keep_alive.min(Duration::from_secs(seconds.into()) / 2),
        _ => settings.keep_alive,
    };
    Ok(Terms { session_present, limits, keep_alive })
}

fn acknowledge<P: Has<Bridge>>(
    kernel: &mut Kernel<P>,
    (position, on): (usize, ConnectionId),
    ServerAck { id, reason }: ServerAck<'_>,
) {
    let now = kernel.now();
    match reason.code {
        ..code::UNSPECIFIED_ERROR => {}
        // These may pass, so the event stays in the queue.
        code::UNSPECIFIED_ERROR | code::QUOTA_EXCEEDED => {
            let link = link(kernel, position);
            if link.attempts.refused(now) {
                let why = explain(reason);
                log::warn!("bridge {:?}: waits, as the other broker has no room: {why}", link.name);
            }
            return;
        }
        code::NOT_AUTHORIZED => {
            kernel.count_drop(on, "the other broker does not let the bridge publish it")
        }
        _ => kernel.count_drop(on, "the other broker refuses it as invalid"),
    }
    link(kernel, position).attempts.taken(id, now);
    kernel.acknowledge(on, id, Receipt::Acknowledged);
}

/// A reason in the words of the bridge's settings. The codes below 6 are those of a 3.1.1 CONNACK.
fn explain(reason: Reason<'_>) -> String {
    let meaning = match reason.code {
        1 | code::UNSUPPORTED_VERSION => "it does not speak this version of MQTT; see `protocol`",
        2 | code::CLIENT_ID_NOT_VALID => "it does not take this `client-id`",
        3 | code::SERVER_UNAVAILABLE | code::SERVER_BUSY => "it is not available",
        4 | code::BAD_USER_NAME_OR_PASSWORD => "the user name or the password is wrong",
        5 | code::NOT_AUTHORIZED => "the bridge is not authorized",
        code::SERVER_SHUTTING_DOWN => "it is stopping",
        code::SESSION_TAKEN_OVER => "another client has the same `client-id`",
        code::QUOTA_EXCEEDED => "a limit is reached",
        _ => "it gives a code",
    };
    match reason.text() {
        "" => format!("{meaning} (0x{:02X})", reason.code),
        _ => format!("{meaning} (0x{:02X}): {}", reason.code, reason.quoted()),
    }
}

fn publish<P: Has<Bridge>>(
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
        && matches!(link.far, Far::Accepted(terms, _) if terms.session_present);
    let goes_out =
        |topic: &String| settings.local_filters().iter().any(|it| topics::matches(it, topic));
    let is_echo = (is_replay && topic.as_ref().is_some_and(goes_out))
        || link.echoes.take(packet.topic, packet.payload, now);
    let is_fit = topics::is_publishable(packet.topic);
    let Some(topic) = topic.filter(|_| is_fit && !is_echo && link.wants(packet.topic)) else {
        packet.id.into_iter().for_each(|id| link.acknowledge(id));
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
