//! Events: borrowed on the message path, shared where they have to wait.

#[cfg(any(feature = "_foreign", feature = "_wasm_interface"))]
mod checking;
mod identity;
#[cfg(any(feature = "_access", feature = "_requests"))]
mod listener;
#[cfg(feature = "listeners")]
mod mount_point;
mod properties;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

use compact_str::CompactString;

pub use self::identity::{Claims, Identity, OriginScopes};
#[cfg(feature = "listeners")]
pub use self::listener::Provenance;
#[cfg(feature = "listeners")]
pub use self::mount_point::MountPoint;
pub use self::properties::{Properties, PropertiesBuf, Property};
use crate::types::time::Time;

/// How hard the broker tries to deliver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum QoS {
    /// Sent once, and dropped if the subscriber has fallen behind.
    #[default]
    AtMostOnce = 0,
    /// Queued, and sent until it is acknowledged.
    AtLeastOnce = 1,
    /// Queued, and handed over in two steps so that it cannot arrive twice.
    ExactlyOnce = 2,
}

impl QoS {
    /// The QoS that people call 0, 1 or 2.
    #[inline]
    #[doc(hidden)]
    pub fn from_level(level: u8) -> Option<Self> {
        [Self::AtMostOnce, Self::AtLeastOnce, Self::ExactlyOnce].get(usize::from(level)).copied()
    }
}

/// Where an event entered the broker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A client published it, or left it as its will.
    #[default]
    Client,
    /// The broker made it.
    Broker,
}

/// How an event travels, as opposed to what it says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    /// The QoS at which it was published.
    pub qos: QoS,
    /// Whether it is to be kept for later subscribers.
    pub retain: bool,
    /// The last moment at which its delivery may begin.
    pub expires: Option<Time>,
    /// Where it entered.
    pub origin: Origin,
}

impl Envelope {
    /// Whether it is too late to begin a delivery.
    #[inline]
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.is_some_and(|last| last < now)
    }
}

/// A topic, properties and payload, borrowed from wherever they were read.
#[derive(Debug)]
pub struct Event<'a> {
    topic: &'a str,
    properties: Properties<'a>,
    payload: &'a [u8],
    publisher: &'a Rc<Identity>,
    envelope: Envelope,
    /// However many queues want the event, it is copied once.
    shared: OnceCell<SharedEvent>,
}

impl<'a> Event<'a> {
    /// An event on `topic`, which must be a valid topic name.
    #[inline]
    #[doc(hidden)]
    pub fn new(
        topic: &'a str,
        properties: Properties<'a>,
        payload: &'a [u8],
        publisher: &'a Rc<Identity>,
        envelope: Envelope,
    ) -> Self {
        Self { topic, properties, payload, publisher, envelope, shared: OnceCell::new() }
    }

    /// The topic on which it was published.
    #[inline]
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Its properties, in the publisher's order.
    #[inline]
    #[doc(hidden)]
    pub fn properties(&self) -> Properties<'a> {
        self.properties
    }

    /// The first value of the property `name`.
    pub fn property(&self, name: &str) -> Option<&'a str> {
        self.properties.named(name)
    }

    /// Its payload, unaltered.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        self.payload
    }

    /// Who published it.
    #[inline]
    pub fn publisher(&self) -> &'a Rc<Identity> {
        self.publisher
    }

    /// Its QoS, retain flag, expiry and origin.
    #[inline]
    #[doc(hidden)]
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    /// The bytes that it counts for in limits: its topic, properties and payload.
    #[inline]
    pub(crate) fn size(&self) -> u64 {
        (self.topic.len() + self.properties.as_bytes().len() + self.payload.len()) as u64
    }

    /// Whether it is retained and empty, and so deletes its topic's retained message.
    #[cfg(any(feature = "_requests", feature = "cloudevents", feature = "typed"))]
    #[inline]
    pub(crate) fn clears_retained(&self) -> bool {
        self.envelope.retain && self.payload.is_empty()
    }

    /// The same event from another publisher.
    #[inline]
    pub(crate) fn attributed_to<'b>(&'b self, publisher: &'b Rc<Identity>) -> Event<'b> {
        Event::new(self.topic, self.properties, self.payload, publisher, self.envelope)
    }

    /// Whether [`share`](Self::share) would copy nothing.
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.get().is_some()
    }

    /// The event in a form that can be kept. Only the first call copies it.
    pub fn share(&self) -> SharedEvent {
        let copy = || {
            let properties = self.properties.as_bytes();
            SharedEvent(Rc::new(Parts {
                topic: self.topic.into(),
                body: [properties, self.payload].concat().into(),
                payload_start: properties.len(),
                publisher: Rc::clone(self.publisher),
                envelope: self.envelope,
            }))
        };
        self.shared.get_or_init(copy).clone()
    }
}

/// An event that owns its bytes. Clones share them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedEvent(Rc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    topic: CompactString,
    /// The properties, then the payload.
    body: Box<[u8]>,
    payload_start: usize,
    publisher: Rc<Identity>,
    envelope: Envelope,
}

impl SharedEvent {
    /// The memory that one takes beside its [bytes](Self::size).
    pub(crate) const OVERHEAD: u64 = size_of::<Parts>() as u64 + 48;

    /// Borrows the event.
    #[inline]
    pub fn view(&self) -> Event<'_> {
        let Parts { topic, body, payload_start, publisher, envelope } = &*self.0;
        let (properties, payload) = body.split_at(*payload_start);
        let properties = Properties::from_checked(properties);
        let shared = OnceCell::from(self.clone());
        Event { topic, properties, payload, publisher, envelope: *envelope, shared }
    }

    /// A way to find it again for as long as anybody holds it.
    #[cfg(feature = "disk")]
    pub(crate) fn downgrade(&self) -> WeakEvent {
        WeakEvent(Rc::downgrade(&self.0))
    }

    /// How many clones of it there are, itself included.
    pub(crate) fn holders(&self) -> usize {
        Rc::strong_count(&self.0)
    }

    /// The topic on which it was published.
    pub fn topic(&self) -> &str {
        &self.0.topic
    }

    /// Its QoS, retain flag, expiry and origin.
    #[inline]
    #[doc(hidden)]
    pub fn envelope(&self) -> &Envelope {
        &self.0.envelope
    }

    /// The bytes that it counts for in limits: its topic, properties and payload.
    #[inline]
    pub fn size(&self) -> u64 {
        (self.0.topic.len() + self.0.body.len()) as u64
    }

    /// Its key in the retained store, which has one event for each topic and set of origin scopes.
    #[doc(hidden)]
    pub fn retained_key(&self) -> Cow<'_, str> {
        match &self.0.publisher.origin_scopes {
            Some(OriginScopes(origin_scopes)) if !origin_scopes.is_empty() => {
                [self.topic(), "\0", origin_scopes].concat().into()
            }
            _ => self.topic().into(),
        }
    }

    /// A number that its clones have too, and no other event alive.
    #[doc(hidden)]
    pub fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }
}

/// A [`SharedEvent`] that may be gone.
#[cfg(feature = "disk")]
#[derive(Default)]
pub(crate) struct WeakEvent(std::rc::Weak<Parts>);

#[cfg(feature = "disk")]
impl WeakEvent {
    pub fn upgrade(&self) -> Option<SharedEvent> {
        self.0.upgrade().map(SharedEvent)
    }
}
