//! How a connection to the other broker begins: CONNECT, what its answer settles, and the requests
//! that go before any event.

use std::mem;
use std::time::Duration;

use super::link::{Far, Link, Terms};
use super::packet_ids::Session;
use super::remote::{End, explain};
use super::settings::{Notifications, Protocol, Settings};
use super::state;
use super::topic_map::{Wanted, shared_filter};
use crate::mqtt_codec::client::{ConnAck, encode};
use crate::mqtt_codec::{self, Connect, Level, Version, Will, code};
use crate::types::delivery::Delivery;
use crate::types::event::QoS;
use crate::types::ids::PacketId;
use crate::types::route::{RetainHandling, SubscribeOptions};
use crate::types::time::Time;

/// How MQTT 3.1 and 3.1.1 refuse a protocol level.
const UNACCEPTABLE_VERSION: u8 = 1;

/// What the other broker has refused in a CONNECT, and the bridge does without from then on.
#[derive(Clone, Copy, Default)]
pub(super) struct Declined {
    bridge_flag: bool,
    retained_will: bool,
    will_qos: bool,
}

impl Link {
    /// Begins a connection. `window` is this broker's Receive Maximum.
    pub fn greet(&mut self, settings: &Settings, password: Option<&[u8]>, window: u16) {
        let saturated = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        let will = (settings.notifications == Notifications::Both).then(|| Will {
            topic: settings.notification_topic.as_str().into(),
            payload: state::payload(false).into(),
            qos: if self.declined.will_qos { QoS::AtMostOnce } else { QoS::AtLeastOnce },
            retain: settings.outgoing_retain && !self.declined.retained_will,
            ..Will::default()
        });
        let expiry = if settings.clean_session { Duration::ZERO } else { settings.session_expiry };
        let connect = Connect {
            client: &settings.client_id,
            user: Some(&*settings.user).filter(|user| !user.is_empty()),
            password,
            clean_start: settings.clean_session,
            // Twice the time between pings, so that one which stands behind events is not too late.
            keep_alive: (2 * settings.keep_alive.as_secs()).try_into().unwrap_or(u16::MAX),
            session_expiry: saturated(expiry.as_secs()),
            receive_maximum: Some(window),
            max_packet_size: Some(saturated(settings.max_packet_size)),
            will: will.map(Box::new),
            ..Connect::default()
        };
        self.far = Far::Greeted;
        self.output =
            encode::connect_at(&connect, self.level(settings)).expect("its settings are checked");
    }

    fn level(&self, settings: &Settings) -> Level {
        let version = settings.version();
        Level {
            version,
            is_mqtt31: settings.protocol == Protocol::Mqtt31,
            is_bridge: version != Version::V5 && settings.try_private && !self.declined.bridge_flag,
        }
    }

    pub fn take_connack(&mut self, body: &[u8], settings: &Settings, now: Time) -> Result<(), End> {
        let terms = self.read_terms(body, settings)?;
        let has_moved =
            self.last_address.replace(self.address).is_some_and(|it| it != self.address);
        self.ids.accepted(terms.session, has_moved);
        self.was_up &= terms.session == Session::Resumed && !has_moved;

        let (mut opening, mut unanswered) = (Vec::new(), 0);
        let tells_state = settings.notifications == Notifications::Both;
        unanswered += usize::from(tells_state && terms.limits.max_qos > QoS::AtMostOnce);
        for (position, wanted) in self.wanted.iter().enumerate() {
            // In 3.1.1, subscribing again brings all retained events again.
            if !self.was_up || settings.resend_retained || self.refused.contains(&position) {
                opening.extend(subscribe(settings, position, wanted, terms.limits.max_qos)?);
                unanswered += 1;
            }
        }
        (self.far, self.opening) = (Far::Accepted(terms, unanswered), Some(opening));
        self.echoes.renew(now);
        Ok(())
    }

    fn read_terms(&mut self, connack: &[u8], settings: &Settings) -> Result<Terms, End> {
        let level = self.level(settings);
        let ConnAck { session_present, reason, limits, .. } =
            ConnAck::decode(connack, level.version)?;
        if reason.code != code::SUCCESS {
            let has_will = settings.notifications == Notifications::Both;
            let Declined { bridge_flag, retained_will, will_qos } = &mut self.declined;
            let declined = match reason.code {
                UNACCEPTABLE_VERSION if level.is_bridge => Some((bridge_flag, "the bridge flag")),
                code::RETAIN_NOT_SUPPORTED if has_will => Some((retained_will, "a retained will")),
                code::QOS_NOT_SUPPORTED if has_will => Some((will_qos, "a will at QoS 1")),
                _ => None,
            };
            if let Some((is_declined, what)) = declined
                && !mem::replace(is_declined, true)
            {
                self.is_conceding = true;
                return Err(End(format!("it refuses {what}, so the next attempt does without")));
            }
            return Err(End(format!("it refuses the bridge: {}", explain(reason))));
        }
        let keep_alive = match limits.keep_alive {
            Some(seconds @ 1..) => settings.keep_alive.min(Duration::from_secs(seconds.into()) / 2),
            _ => settings.keep_alive,
        };
        let session = match (level.is_mqtt31, session_present) {
            (true, _) if !settings.clean_session => Session::Unknown,
            (false, true) => Session::Resumed,
            _ => Session::New,
        };
        let echoes = level.version != Version::V5 && !level.is_bridge;
        Ok(Terms { session, limits, keep_alive, echoes })
    }

    /// Sends the requests that have waited for the session here, which has by now forgotten what
    /// it had to. Says whether they were still waiting.
    pub fn open(&mut self, terms: Terms, now: Time) -> bool {
        let Some((subscribes, settings)) = self.opening.take().zip(self.settings.as_deref()) else {
            return false;
        };
        self.ids.are_received_stale = false;
        if settings.notifications == Notifications::Both {
            let event = state::event(&settings.notification_topic, true, false, &self.identity);
            let qos = terms.limits.max_qos.min(QoS::AtLeastOnce);
            let delivery = Delivery {
                event: &event.view(),
                prefix: "",
                identifiers: &[],
                qos,
                retain: settings.outgoing_retain && terms.limits.retain_available,
                id: (qos > QoS::AtMostOnce).then(|| self.ids.spare(self.wanted.len())),
                duplicate: false,
                broadcast: None,
            };
            let packet = mqtt_codec::encode::Publish::measure(&delivery, settings.version());
            packet.expect("its topic is checked").write(&mut self.output, now);
        }
        self.output.extend(subscribes);
        true
    }
}

/// The SUBSCRIBE for the filter at `position`. Each has a packet of its own, since some brokers
/// take few in one.
fn subscribe(
    settings: &Settings,
    position: usize,
    (filter, qos): &Wanted,
    max_qos: QoS,
) -> Result<Vec<u8>, End> {
    let options = SubscribeOptions {
        qos: max_qos.min(*qos),
        no_local: shared_filter(filter).is_none(),
        retain_as_published: true,
        retain_handling: match settings.resend_retained {
            true => RetainHandling::Always,
            false => RetainHandling::IfNew,
        },
        identifier: 0,
    };
    let id = u16::try_from(position + 1).ok().and_then(PacketId::new);
    id.and_then(|id| encode::subscribe(id, filter, Default::default(), options, settings.version()))
        .ok_or_else(|| End("the bridge has too many topic filters for what comes in".to_owned()))
}
