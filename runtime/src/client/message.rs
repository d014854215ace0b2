//! Events as a client sends and receives them.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Error, QoS};
use crate::types::event::{Properties, PropertiesBuf, Property};

/// An event that has arrived. Clones share its bytes.
#[derive(Clone)]
pub struct Message(pub(super) Arc<Parts>);

pub(super) struct Parts {
    pub topic: String,
    pub properties: Vec<u8>,
    pub payload: Vec<u8>,
    pub qos: QoS,
    pub is_retained: bool,
    /// An operator that is late must find what a punctual one would have.
    pub arrived: std::time::Instant,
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
        serde_json::from_slice(self.payload().strip_prefix(BOM).unwrap_or(self.payload()))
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
        self.all_properties().find_map(|property| match property {
            Property::ContentType(content_type) => Some(content_type),
            _ => None,
        })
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

    /// Whether `other` could be this event, sent again.
    pub(super) fn is(&self, other: &Self) -> bool {
        let (own, other) = (&*self.0, &*other.0);
        (&own.topic, &own.properties, &own.payload, own.qos)
            == (&other.topic, &other.properties, &other.payload, other.qos)
    }

    pub(super) fn all_properties(&self) -> Properties<'_> {
        Properties::from_checked(&self.0.properties)
    }
}

/// The broker's `json` takes a payload that begins with it.
const BOM: &[u8] = "\u{feff}".as_bytes();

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
}
