//! From CONNECT to CONNACK.

use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::Duration;

use compact_str::CompactString;

use super::link::{Link, Phase};
use super::{Mqtt, Settings, listener};
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::encode::{Control, put_text_property};
use crate::mqtt_codec::{
    Connect, Decoded, Frame, Level, Version, Violation, Will, code, kind, properties as id,
};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::event::{Identity, QoS};
use crate::types::ids::ConnectionId;
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Capability;
use crate::types::topics;

/// A refusal without its reason string.
const BARE_CONNACK_SIZE: u32 = 5;

#[derive(Default)]
pub(super) struct Handshake {
    /// The CONNACK properties that every client gets, made for the first.
    offer: Vec<u8>,
    /// Keyed at random, so that nobody can guess an assigned id and take its session.
    id_maker: RandomState,
    ids_made: u64,
}

impl Handshake {
    fn make_client_id(&mut self) -> CompactString {
        self.ids_made += 1;
        format!("auto{:016x}", self.id_maker.hash_one(self.ids_made)).into()
    }
}

/// The lifetime that an MQTT 5 Session Expiry Interval asks for.
pub(super) fn lifetime_of(seconds: u32) -> Lifetime {
    match seconds {
        0 => Lifetime::Connection,
        u32::MAX => Lifetime::Forever,
        _ => Lifetime::For(Duration::from_secs(seconds.into())),
    }
}

/// Takes a client's first packet, which is CONNECT.
pub(super) fn greet<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    frame: Frame<'_>,
) -> Decoded<()> {
    let (level @ Level { version, is_mqtt31, is_bridge }, rest) = Connect::level(frame.body)?;
    if frame.first != kind::CONNECT && !is_mqtt31 {
        return Err(Violation::malformed("the fixed header of CONNECT has flags"));
    }
    let link = &mut kernel.feature::<Mqtt>().links[on];
    (link.version, link.is_mqtt31, link.is_bridge) = (version, is_mqtt31, is_bridge);
    link.max_packet_size = Connect::max_packet_size(rest, version).unwrap_or(BARE_CONNACK_SIZE);
    let connect = Connect::decode(rest, level)?;
    let connect = listener::admit(kernel, on, level, connect)?;
    if !cfg!(feature = "_access") && connect.authentication.is_some() {
        let why = "this broker has no method of extended authentication";
        return Err(Violation { code: code::BAD_AUTHENTICATION_METHOD, why });
    }
    let lifetime = match version {
        Version::V5 => lifetime_of(connect.session_expiry),
        Version::V311 if connect.clean_start => Lifetime::Connection,
        Version::V311 => Lifetime::Unstated,
    };
    if connect.client.is_empty() && lifetime == Lifetime::Unstated {
        let why = "it wants a persistent session, and has no client id";
        return Err(Violation { code: code::CLIENT_ID_NOT_VALID, why });
    }
    if connect.client.is_empty() && is_mqtt31 {
        let why = "it has no client id, which MQTT 3.1 requires";
        return Err(Violation { code: code::CLIENT_ID_NOT_VALID, why });
    }
    if kernel.feature::<Mqtt>().handshake.offer.is_empty() {
        let settings = kernel.feature::<Mqtt>().settings.clone();
        kernel.feature::<Mqtt>().handshake.offer = offer(kernel, &settings);
    }

    let will_verdict = connect.will.as_ref().map_or(Ok(()), |it| check_will(kernel, it, version));
    let lacks_sessions = (lifetime != Lifetime::Connection)
        .then(|| kernel.require(Capability::PersistentSessions).err())
        .flatten();
    let mqtt = kernel.feature::<Mqtt>();
    let verdict = mqtt.check_vacancy().and(will_verdict);
    let connect_request = mqtt.introduce(on, connect, lifetime);
    if let Some(refusal) = lacks_sessions {
        log::warn!("mqtt: the session of {} ends with its connection: {refusal}", mqtt.links[on]);
    }
    if mqtt.links[on].has_server_keep_alive && version != Version::V5 {
        // Only MQTT 5 can be told another, and the code is the one that Mosquitto gives.
        let why = "its keep-alive is zero, or above `mqtt.max-keep-alive`";
        return Err(Violation { code: code::CLIENT_ID_NOT_VALID, why });
    }
    match verdict {
        Ok(()) => kernel.connect(on, connect_request),
        Err(refusal) => kernel.close(on, &refusal),
    }
    Ok(())
}

/// Says whether a will could ever be published.
fn check_will<P: Has<Mqtt>>(
    kernel: &Kernel<P>,
    will: &Will,
    version: Version,
) -> Result<(), Refusal> {
    // Before MQTT 5 a client cannot be told of a maximum QoS, and a will at any goes out at QoS 0.
    let needs_qos = will.qos > QoS::AtMostOnce && version == Version::V5;
    let has_qos = if needs_qos { kernel.require(Capability::Acknowledgements) } else { Ok(()) };
    has_qos.and_then(|()| kernel.check_publish(&will.topic, will.retain)).map_err(|why| {
        let message = format!("its will on {:?} is refused: {why}", topics::shown(&will.topic));
        Refusal::new(why.cause(), message)
    })
}

/// Tells MQTT 5 clients the broker's limits, and what the product lacks.
fn offer<P: Has<Mqtt>>(kernel: &mut Kernel<P>, settings: &Settings) -> Vec<u8> {
    let mut offer = vec![id::MAXIMUM_PACKET_SIZE];
    offer.extend((settings.max_packet_size as u32).to_be_bytes());
    offer.push(id::TOPIC_ALIAS_MAXIMUM);
    offer.extend((settings.topic_aliases as u16).to_be_bytes());
    offer.push(id::RECEIVE_MAXIMUM);
    offer.extend(kernel.inbound_window().to_be_bytes());
    for (capability, property) in [
        (Capability::Acknowledgements, id::MAXIMUM_QOS),
        (Capability::RetainedMessages, id::RETAIN_AVAILABLE),
        (Capability::Wildcards, id::WILDCARDS_AVAILABLE),
        (Capability::SharedSubscriptions, id::SHARED_AVAILABLE),
    ] {
        if !kernel.has(capability) {
            offer.extend([property, 0]);
        }
    }
    offer
}

impl Mqtt {
    fn check_vacancy(&self) -> Result<(), Refusal> {
        let limit = self.settings.max_connections;
        if self.is_draining {
            Err(Refusal::new(Cause::Stopping, "the broker is stopping"))
        } else if self.clients >= limit {
            let message = format!("too many clients: `mqtt.max-connections` is {limit}");
            Err(Refusal::new(Cause::Limit, message))
        } else {
            Ok(())
        }
    }

    fn introduce(
        &mut self,
        on: ConnectionId,
        connect: Connect<'_>,
        lifetime: Lifetime,
    ) -> ConnectRequest {
        let link = &mut self.links[on];
        link.has_assigned_id = connect.client.is_empty();
        let client = match connect.client {
            "" => self.handshake.make_client_id(),
            own => own.into(),
        };
        let listener = link.rare.as_ref().and_then(|rare| rare.listener).unwrap_or("mqtt");
        let (user, credentials) = match link.rare.take().and_then(|rare| rare.certified) {
            Some(user) => (Some(user), Credentials::Certificate),
            None => (
                connect.user.map(Box::from),
                connect.password.map_or(Credentials::None, |it| Credentials::Password(it.into())),
            ),
        };
        let claims = link.identity.claims.clone().filter(|_| cfg!(feature = "listeners"));
        link.identity = Rc::new(Identity { client, user, claims, ..Identity::default() });
        link.name_after_user();
        let most = self.settings.max_keep_alive.as_millis().div_ceil(1000) as u16;
        link.has_server_keep_alive = most > 0 && !(1..=most).contains(&connect.keep_alive);
        link.keep_alive = if link.has_server_keep_alive { most } else { connect.keep_alive };
        link.alias_maximum =
            self.settings.server_topic_aliases.min(connect.topic_alias_maximum.into()) as u8;
        link.declines_reasons = connect.declines_reasons;
        link.wants_persistent = lifetime != Lifetime::Connection;
        link.had_will = connect.will.is_some();
        if link.had_will {
            link.rare().will = connect.will;
        }
        let connect_request = ConnectRequest {
            identity: Rc::clone(&link.identity),
            credentials,
            peer: link.peer.map(|peer| peer.ip()),
            clean_start: connect.clean_start,
            lifetime,
            window: connect.receive_maximum.unwrap_or(u16::MAX),
            is_per_request: false,
            listener,
            #[cfg(not(feature = "_access"))]
            exchange: None,
            #[cfg(feature = "_access")]
            exchange: connect.authentication.map(|it| super::authentication::begin(link, it)),
            issuer: "",
            takes_properties: link.version == Version::V5,
            #[cfg(feature = "_shared_store")]
            has_will: link.had_will,
        };
        let deadline = link.last_heard + self.settings.connect_timeout;
        self.enter(on, Phase::Connecting, Some(deadline));
        connect_request
    }

    pub(super) fn welcome(
        &mut self,
        on: ConnectionId,
        resumed: bool,
        kept: bool,
    ) -> Result<(), Refusal> {
        let mut properties = self.handshake.offer.clone();
        #[cfg(feature = "_access")]
        if let Some(exchange) = self.links[on].rare.as_mut().and_then(|it| it.exchange.take()) {
            properties.extend(exchange.connack_properties);
        }
        let link = &self.links[on];
        link.add_offer(&mut properties);
        if link.wants_persistent && !kept {
            properties.extend([id::SESSION_EXPIRY, 0, 0, 0, 0]);
        }
        if link.has_assigned_id {
            put_text_property(&mut properties, id::ASSIGNED_CLIENT_ID, &link.identity.client);
        }
        if link.has_server_keep_alive {
            properties.push(id::SERVER_KEEP_ALIVE);
            properties.extend(link.keep_alive.to_be_bytes());
        }
        let head = &[u8::from(resumed && !link.is_mqtt31), code::SUCCESS];
        let connack =
            Control { first: kind::CONNACK, head, properties: &properties, ..<_>::default() };
        self.send_control(on, connack)?;
        let link = &self.links[on];
        let Link { version, is_mqtt31, is_bridge, .. } = *link;
        let version = Level { version, is_mqtt31, is_bridge }.name();
        let role = if is_bridge { " as a bridge" } else { "" };
        let session = if resumed { "resumed its session" } else { "has a new session" };
        log::info!("mqtt: {link} connected with MQTT {version}{role}, and {session}");
        match link.rare.as_ref().and_then(|rare| rare.paused_until) {
            Some(until) => self.enter(on, Phase::Paused, Some(until)),
            None => self.enter(on, Phase::Open, link.silence_deadline()),
        }
        Ok(())
    }
}
