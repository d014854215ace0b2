//! The events that a plug-in may make.

use std::rc::Rc;

use crate::types::event::{
    Envelope, Event, Origin, Properties, PropertiesBuf, Property, QoS, SharedEvent,
};
use crate::types::refusal::Refusal;
use crate::types::topics;

fn checked(topic: &str) -> Result<&str, Refusal> {
    if topics::is_publishable(topic) && topic.len() <= usize::from(u16::MAX) {
        return Ok(topic);
    }
    Err(Refusal::invalid(format!(
        "`{topic:.100}` is no topic: it is empty or too long, or has a wildcard or a control character"
    )))
}

impl SharedEvent {
    /// An event of the broker's own, at QoS 0.
    ///
    /// # Errors
    ///
    /// If `topic` is not a topic name.
    pub fn new(topic: &str, payload: impl AsRef<[u8]>) -> Result<Self, Refusal> {
        let envelope = Envelope { origin: Origin::Broker, ..Envelope::default() };
        Ok(Event::new(
            checked(topic)?,
            Properties::default(),
            payload.as_ref(),
            &Rc::default(),
            envelope,
        )
        .share())
    }
}

/// Each of these makes a changed copy.
impl Event<'_> {
    /// The event with another payload.
    pub fn with_payload(&self, payload: impl AsRef<[u8]>) -> SharedEvent {
        self.with_content(self.topic(), self.properties(), payload.as_ref())
    }

    /// The event on another topic.
    ///
    /// # Errors
    ///
    /// If `topic` is not a topic name.
    pub fn with_topic(&self, topic: &str) -> Result<SharedEvent, Refusal> {
        Ok(self.with_content(checked(topic)?, self.properties(), self.payload()))
    }

    /// The event with a property, in place of any of that name.
    ///
    /// # Errors
    ///
    /// If the name or the value is longer than 65,535 bytes, or holds NUL.
    pub fn with_property(&self, name: &str, value: &str) -> Result<SharedEvent, Refusal> {
        let mut properties = PropertiesBuf::default();
        let others =
            self.properties().filter(|it| !matches!(it, Property::Named(key, _) if *key == name));
        let fits = others.chain([Property::Named(name, value)]).all(|it| properties.push(it));
        if !fits || name.contains('\0') || value.contains('\0') {
            return Err(Refusal::invalid("a property is too long, or holds NUL"));
        }
        Ok(self.with_content(self.topic(), properties.view(), self.payload()))
    }

    /// The event at another QoS.
    pub fn with_qos(&self, qos: QoS) -> SharedEvent {
        self.in_envelope(Envelope { qos, ..*self.envelope() })
    }

    /// The event, to be retained or not.
    pub fn with_retain(&self, retain: bool) -> SharedEvent {
        self.in_envelope(Envelope { retain, ..*self.envelope() })
    }

    /// The QoS that it was published at.
    pub fn qos(&self) -> QoS {
        self.envelope().qos
    }

    /// Whether its publisher asked for it to be retained.
    pub fn is_retained(&self) -> bool {
        self.envelope().retain
    }

    /// The payload's media type, if the publisher gave one.
    pub fn content_type(&self) -> Option<&str> {
        self.properties().content_type()
    }

    fn with_content(&self, topic: &str, properties: Properties<'_>, payload: &[u8]) -> SharedEvent {
        Event::new(topic, properties, payload, self.publisher(), *self.envelope()).share()
    }

    fn in_envelope(&self, envelope: Envelope) -> SharedEvent {
        Event::new(self.topic(), self.properties(), self.payload(), self.publisher(), envelope)
            .share()
    }
}
