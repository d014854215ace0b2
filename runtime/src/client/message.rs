//! Events as a client sends and receives them.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Error, QoS};
use crate::mqtt_codec::{self, Version, encode};
use crate::types::delivery::Delivery;
use crate::types::event::{Envelope, Event, Properties, PropertiesBuf, Property};
use crate::types::ids::PacketId;
use crate::types::json_text::without_bom;
use crate::types::keys::Keys;
use crate::types::time::Time;
use crate::types::topics;

/// An event that has arrived. Clones share its bytes.
#[derive(Clone)]
pub struct Message(pub(super) Arc<Parts>);

pub(super) struct Parts {
    pub topic: String,
    pub properties: Vec<u8>,
    pub payload: Vec<u8>,
    pub qos: QoS,
    pub is_retained: bool,
    /// A local operator goes by this, so that its results do not depend on when it runs.
    pub arrived: Instant,
}

impl Message {
    /// The topic on which it was published.
    pub fn topic(&self) -> &str {
        &self.0.topic
    }

    /// Its payload, unaltered.
    pub fn payload(&self) -> &[u8] {
        &self.0.payload
    }

    /// Reads its payload as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(without_bom(self.payload()))
            .map_err(|error| Error::Payload { message: self.clone(), reason: error.to_string() })
    }

    /// The QoS at which it was delivered.
    pub fn qos(&self) -> QoS {
        self.0.qos
    }

    /// Whether it was kept from before the subscription.
    pub fn is_retained(&self) -> bool {
        self.0.is_retained
    }

    /// Its offset in the broker's history, if it has come for a subscription with
    /// [`since`](super::Subscribe::since). On any other, this is only what its publisher says.
    pub fn offset(&self) -> Option<u64> {
        self.property(Keys::OFFSET)?.parse().ok()
    }

    /// The first value of the property `name`.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.all_properties().named(name)
    }

    /// The names and values of its properties, in the publisher's order.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all_properties().filter_map(|property| match property {
            Property::Named(name, value) => Some((name, value)),
            _ => None,
        })
    }

    /// Its payload's media type.
    pub fn content_type(&self) -> Option<&str> {
        self.all_properties().content_type()
    }

    /// Where its publisher wants a reply.
    pub fn response_topic(&self) -> Option<&str> {
        self.all_properties().find_map(|property| match property {
            Property::ResponseTopic(topic) => Some(topic),
            _ => None,
        })
    }

    /// What a reply should carry back.
    pub fn correlation_data(&self) -> Option<&[u8]> {
        self.all_properties().find_map(|property| match property {
            Property::CorrelationData(bytes) => Some(bytes),
            _ => None,
        })
    }

    /// Copies a PUBLISH out of the read buffer.
    pub(super) fn of(packet: &mqtt_codec::Publish<'_>) -> Self {
        // Nobody can publish under `$sub/`, so this is the prefix of a subscription with keys.
        let topic = packet.topic.strip_prefix("$sub/").and_then(|it| topics::first_level(it).1);
        let mut properties = Vec::new();
        packet.properties.copy_forwarded(&mut properties);
        Self(Arc::new(Parts {
            topic: topic.unwrap_or(packet.topic).into(),
            properties,
            payload: packet.payload.into(),
            qos: packet.qos,
            is_retained: packet.retain,
            arrived: Instant::now(),
        }))
    }

    /// Whether `other` could be this event, sent again.
    pub(super) fn is_same_event(&self, other: &Self) -> bool {
        let (own, other) = (&*self.0, &*other.0);
        (&own.topic, &own.properties, &own.payload, own.qos)
            == (&other.topic, &other.properties, &other.payload, other.qos)
    }

    pub(super) fn all_properties(&self) -> Properties<'_> {
        Properties::from_checked(&self.0.properties)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("topic", &self.topic())
            .field("payload", &String::from_utf8_lossy(self.payload()))
            .finish_non_exhaustive()
    }
}

/// An event to be sent.
#[derive(Clone, Debug, Default)]
pub(super) struct Outgoing {
    pub topic: String,
    pub properties: PropertiesBuf,
    pub payload: Vec<u8>,
    pub qos: QoS,
    pub retain: bool,
    /// In seconds.
    pub expiry: Option<u32>,
}

impl Outgoing {
    pub fn new(topic: String, payload: Vec<u8>) -> Self {
        Self { topic, payload, ..Self::default() }
    }

    /// Its PUBLISH, or `None` if no packet can hold it. At QoS 0, `packet_id` is not used.
    pub fn encode(&self, packet_id: PacketId, duplicate: bool) -> Option<Vec<u8>> {
        let (now, publisher) = (Time::default(), Rc::default());
        let expires = self.expiry.map(|seconds| now + Duration::from_secs(seconds.into()));
        let (properties, envelope) =
            (self.properties.view(), Envelope { expires, ..<_>::default() });
        let delivery = Delivery {
            event: &Event::new(&self.topic, properties, &self.payload, &publisher, envelope),
            prefix: "",
            identifiers: &[],
            qos: self.qos,
            retain: self.retain,
            id: (self.qos > QoS::AtMostOnce).then_some(packet_id),
            duplicate,
            broadcast: None,
        };
        let measured = encode::Publish::measure(&delivery, Version::V5)?;
        let mut packet = Vec::with_capacity(measured.size);
        measured.write(&mut packet, now);
        Some(packet)
    }
}
