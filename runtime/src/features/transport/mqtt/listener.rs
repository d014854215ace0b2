//! What a named listener asks of its MQTT clients, and its mount point.

use std::borrow::Cow;
use std::rc::Rc;

use super::Mqtt;
use super::link::Link;
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::{Connect, Decoded, Level, Violation, code, properties as id};
use crate::plugin::Sent;
use crate::types::delivery::Delivery;
use crate::types::event::QoS;
use crate::types::ids::ConnectionId;
use crate::types::registry::Capability;
use crate::types::settings::Listener as Settings;
use crate::types::time::Time;

/// What a connection's packets are held to. The default is that of a listener without a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Terms {
    pub is_mounted: bool,
    /// If it is below the broker's.
    max_qos: Option<QoS>,
    user_is_client_id: bool,
}

/// Holds a CONNECT to its listener's settings, and mounts its will.
pub(super) fn admit<'a, P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    level: Level,
    mut connect: Connect<'a>,
) -> Decoded<Connect<'a>> {
    let (listeners, has_qos) =
        (kernel.listeners().clone(), kernel.has(Capability::Acknowledgements));
    let link = &mut kernel.feature::<Mqtt>().links[on];
    let Some(listener) = listeners.of(&link.identity) else { return Ok(connect) };
    let settings = &listener.settings;
    let mut is_certified = false;
    if let Some(rare) = &mut link.rare {
        rare.certified.take_if(|_| !settings.cert_is_user);
        is_certified = rare.certified.is_some();
    }
    link.terms = Terms {
        is_mounted: !settings.mount_point.is_empty(),
        max_qos: QoS::from_level(settings.max_qos as u8)
            .filter(|it| has_qos && *it < QoS::ExactlyOnce),
        user_is_client_id: settings.user_is_client_id,
    };
    check(settings, level, &connect, is_certified)?;
    if let Some(will) = &mut connect.will
        && let Some(mounted) = link.admit_publish(will.qos, &will.topic)?
    {
        will.topic = mounted.into();
    }
    Ok(connect)
}

fn check(
    settings: &Settings,
    level: Level,
    connect: &Connect<'_>,
    is_certified: bool,
) -> Decoded<()> {
    let Settings { versions, client_id_prefixes: prefixes, .. } = settings;
    let may_be_user = is_certified
        || connect.authentication.is_some()
        || connect.user.is_some_and(|user| !user.is_empty());
    let (code, why) = if !versions.is_empty() && !versions.iter().any(|it| it == level.name()) {
        (code::UNSUPPORTED_VERSION, "its version of MQTT is not among its listener's `versions`")
    } else if connect.client.is_empty() && !settings.allow_empty_client_id {
        (code::CLIENT_ID_NOT_VALID, "it has no client id, which its listener requires")
    } else if !prefixes.is_empty() && !prefixes.iter().any(|it| connect.client.starts_with(it)) {
        (code::NOT_AUTHORIZED, "its client id has none of its listener's `client-id-prefixes`")
    } else if settings.user_is_client_id && !may_be_user {
        (code::NOT_AUTHORIZED, "it has no user name, and its listener has `user-is-client-id`")
    } else {
        return Ok(());
    };
    Err(Violation { code, why })
}

/// The QoS that a subscriber is granted for one that it asks for.
pub(super) fn grant<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, qos: QoS) -> QoS {
    kernel.feature::<Mqtt>().links[on].terms.max_qos.map_or(qos, |most| qos.min(most))
}

/// The broker's name for one of a client's subscriptions.
pub(super) fn mount<'a, P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    name: &'a str,
) -> Cow<'a, str> {
    let client = &kernel.feature::<Mqtt>().links[on].identity;
    client.mount_point().map_or(name.into(), |it| it.subscription(name).into())
}

impl Link {
    /// Makes its user name its client id, if its listener says so. The kernel does that again once
    /// the name is verified.
    pub fn name_after_user(&mut self) {
        if self.terms.user_is_client_id {
            let identity = Rc::make_mut(&mut self.identity);
            if let Some(user) = identity.user().filter(|user| !user.is_empty()) {
                identity.client = user.into();
            }
        }
    }

    /// Adds what its CONNACK says beyond that of other listeners.
    pub fn add_offer(&self, properties: &mut Vec<u8>) {
        properties
            .extend(self.terms.max_qos.into_iter().flat_map(|qos| [id::MAXIMUM_QOS, qos as u8]));
    }

    /// Judges the QoS of a publish, and gives its topic if the mount point changes that.
    #[inline(always)]
    pub fn admit_publish(&self, qos: QoS, topic: &str) -> Decoded<Option<String>> {
        #[cold]
        fn mounted(link: &Link, topic: &str) -> Option<String> {
            link.identity.mount_point().map(|it| it.topic(topic))
        }

        if self.terms.max_qos.is_some_and(|most| qos > most) {
            let why = "a publish or its will is above its listener's `max-qos`";
            return Err(Violation { code: code::QOS_NOT_SUPPORTED, why });
        }
        Ok(if self.terms.is_mounted { mounted(self, topic) } else { None })
    }
}

impl Mqtt {
    /// Sends a delivery without its client's mount point. Its bytes are then no other client's.
    #[cold]
    #[inline(never)]
    pub(super) fn send_unmounted(
        &mut self,
        on: ConnectionId,
        delivery: Delivery<'_>,
        now: Time,
    ) -> Sent {
        let client = Rc::clone(&self.links[on].identity);
        let unmounted = client.mount_point().map(|it| it.event(delivery.event));
        let event = unmounted.as_ref().unwrap_or(delivery.event);
        let delivery = Delivery { event, broadcast: None, ..delivery };
        self.send_up_to(self.settings.send_buffer, on, &delivery, now)
    }
}
