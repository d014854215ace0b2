//! The fields of messages. Numbers are little-endian, as in a module's memory.

use std::borrow::Cow;
use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::query::filter::Value;
use crate::query::stream::Item;
use crate::types::event::{
    Envelope, Event, Identity, Origin, OriginScopes, Properties, QoS, SharedEvent,
};
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::{Time, WALL_OFFSET};
use crate::types::topics;

/// By their codes. Any other cause travels as the first.
const CAUSES: [Cause; 4] = [Cause::Failed, Cause::Invalid, Cause::NotAuthorized, Cause::Limit];

/// The first events that have crossed in one call of an operator. They cross again as a number.
#[derive(Default)]
pub struct KnownEvents(RefCell<SmallVec<[SharedEvent; 2]>>);

impl KnownEvents {
    const MOST: usize = 16;

    fn add(&self, event: &SharedEvent) {
        let mut known = self.0.borrow_mut();
        if known.len() < Self::MOST {
            known.push(event.clone());
        }
    }
}

/// A message that is being written.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    #[inline]
    pub fn byte(&mut self, byte: impl Into<u8>) -> &mut Self {
        self.0.push(byte.into());
        self
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub fn count(&mut self, count: usize) -> &mut Self {
        self.raw(&(count as u32).to_le_bytes())
    }

    #[inline]
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    #[inline]
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.count(bytes.as_ref().len()).raw(bytes.as_ref())
    }

    #[inline]
    pub fn optional<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        match value {
            Some(value) => write(self.byte(true), value),
            None => self.byte(false),
        }
    }

    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let start = self.0.len();
        self.count(0);
        let count = items.into_iter().map(|item| _ = write(self, item)).count() as u32;
        self.0[start..start + 4].copy_from_slice(&count.to_le_bytes());
        self
    }

    #[inline]
    pub fn time(&mut self, time: Time) -> &mut Self {
        self.number(time.as_millis())
    }

    /// The broker's time, and how far the wall clock is ahead of it.
    pub fn clock(&mut self, now: Time) -> &mut Self {
        self.time(now).number(WALL_OFFSET.get().cast_unsigned())
    }

    #[inline]
    pub fn value(&mut self, value: &Value<'_>) -> &mut Self {
        match value {
            Value::Null => self.byte(0),
            Value::Bool(truth) => self.byte(1).byte(*truth),
            Value::Int(int) => match i64::try_from(*int) {
                Ok(int) => self.byte(2).raw(&int.to_le_bytes()),
                Err(_) => self.byte(7).raw(&int.to_le_bytes()),
            },
            Value::Float(real) => self.byte(3).raw(&real.to_le_bytes()),
            Value::Text(text) => self.byte(4).bytes(&**text),
            Value::Untyped(text) => self.byte(5).bytes(text),
            Value::List(_) | Value::Opaque => self.byte(6),
        }
    }

    pub fn identity(&mut self, identity: &Identity) -> &mut Self {
        self.bytes(identity.client()).optional(identity.user(), Self::bytes);
        match identity.address {
            None => self.bytes([]),
            Some(IpAddr::V4(address)) => self.bytes(address.octets()),
            Some(IpAddr::V6(address)) => self.bytes(address.octets()),
        };
        let claims = identity.claims.iter().flat_map(|claims| claims.iter());
        self.list(claims, |out, (name, value)| out.bytes(name).bytes(value));
        self.optional(identity.origin_scopes.as_ref().map(|it| &*it.0), Self::bytes)
    }

    pub fn event(&mut self, event: &Event<'_>) -> &mut Self {
        let Envelope { qos, retain, expires, origin } = *event.envelope();
        self.bytes(event.topic()).bytes(event.payload()).bytes(event.properties().as_bytes());
        self.byte(qos as u8).byte(retain).byte(origin == Origin::Broker);
        self.optional(expires, Self::time).identity(event.publisher())
    }

    /// Its number among the `known`, counted from 1, or else 0 and the event.
    pub fn shared(&mut self, event: &SharedEvent, known: &KnownEvents) -> &mut Self {
        let position = known.0.borrow().iter().position(|it| it.address() == event.address());
        if let Some(position) = position {
            return self.byte(position as u8 + 1);
        }
        known.add(event);
        self.byte(0).event(&event.view())
    }

    pub fn item(&mut self, item: &Item, known: &KnownEvents) -> &mut Self {
        self.shared(&item.event, known);
        self.optional(item.behind.as_ref(), |out, event| out.shared(event, known))
    }

    pub fn refusal(&mut self, refusal: &Refusal) -> &mut Self {
        let code = CAUSES.iter().position(|it| *it == refusal.cause()).unwrap_or_default();
        self.byte(code as u8).bytes(refusal.message())
    }
}

/// Reads what a [`Writer`] wrote. Each method gives `None` if its field is missing or invalid.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes;
        (bytes, self.0) = self.0.split_first_chunk()?;
        Some(*bytes)
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn truth(&mut self) -> Option<bool> {
        self.byte().filter(|byte| *byte < 2).map(|byte| byte == 1)
    }

    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        self.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        match self.bytes()? {
            [] => Some(""),
            bytes => str::from_utf8(bytes).ok(),
        }
    }

    /// Text for a log or a refusal: at most a line of 1,000 characters.
    pub fn line(&mut self) -> Option<String> {
        let letters = self.text()?.chars().take(1000);
        Some(letters.map(|letter| if letter.is_control() { ' ' } else { letter }).collect())
    }

    #[inline]
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.truth()? { read(self).map(Some) } else { Some(None) }
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.count()?).map(|_| read(self)).collect()
    }

    #[inline]
    pub fn time(&mut self) -> Option<Time> {
        self.number().map(Time::from_millis)
    }

    /// Gives the broker's time, and sets the module's wall clock.
    #[cfg(feature = "_guest")]
    pub fn clock(&mut self) -> Option<Time> {
        let now = self.time()?;
        WALL_OFFSET.set(self.number()?.cast_signed());
        Some(now)
    }

    #[inline]
    pub fn value(&mut self) -> Option<Value<'a>> {
        Some(match self.byte()? {
            0 => Value::Null,
            1 => Value::Bool(self.truth()?),
            2 => Value::Int(i64::from_le_bytes(self.array()?).into()),
            3 => Value::Float(f64::from_le_bytes(self.array()?)),
            4 => Value::Text(Cow::Borrowed(self.text()?)),
            5 => Value::Untyped(self.text()?),
            6 => Value::Opaque,
            7 => Value::Int(i128::from_le_bytes(self.array()?)),
            _ => return None,
        })
    }

    pub fn identity(&mut self) -> Option<Identity> {
        let mut identity = Identity::new(self.text()?, self.optional(Self::text)?);
        identity.address = match self.bytes()? {
            [] => None,
            &[a, b, c, d] => Some([a, b, c, d].into()),
            octets => Some(<[u8; 16]>::try_from(octets).ok()?.into()),
        };
        let claims = self.list(|it| Some((it.text()?.to_owned(), it.text()?.to_owned())))?;
        identity.claims = (!claims.is_empty()).then(|| Rc::new(claims));
        identity.origin_scopes = self.optional(Self::text)?.map(|it| OriginScopes(it.into()));
        Some(identity)
    }

    /// Lends an event to `take`, with the rest of the message.
    pub fn with_event<T>(
        &mut self,
        take: impl FnOnce(&Event<'_>, &mut Self) -> Option<T>,
    ) -> Option<T> {
        let (topic, payload, properties) = (self.text()?, self.bytes()?, self.bytes()?);
        let properties = Properties::from_checked(properties);
        // A module trusts its broker, but not the other way round.
        if !cfg!(feature = "_guest") && !is_fit_to_send(topic, properties) {
            return None;
        }
        let envelope = Envelope {
            qos: QoS::from_level(self.byte()?)?,
            retain: self.truth()?,
            origin: if self.truth()? { Origin::Broker } else { Origin::Client },
            expires: self.optional(Self::time)?,
        };
        let publisher = Rc::new(self.identity()?);
        take(&Event::new(topic, properties, payload, &publisher, envelope), self)
    }

    pub fn event(&mut self) -> Option<SharedEvent> {
        self.with_event(|event, _| Some(event.share()))
    }

    pub fn shared(&mut self, known: &KnownEvents) -> Option<SharedEvent> {
        match self.byte()? {
            0 => self.event().inspect(|event| known.add(event)),
            number => known.0.borrow().get(usize::from(number) - 1).cloned(),
        }
    }

    pub fn item(&mut self, known: &KnownEvents) -> Option<Item> {
        Some(Item { event: self.shared(known)?, behind: self.optional(|it| it.shared(known))? })
    }

    pub fn refusal(&mut self) -> Option<Refusal> {
        Some(Refusal::new(*CAUSES.get(usize::from(self.byte()?))?, self.line()?))
    }
}

/// Whether clients could parse a PUBLISH with these.
fn is_fit_to_send(topic: &str, properties: Properties<'_>) -> bool {
    topics::is_publishable(topic) && topic.len() <= usize::from(u16::MAX) && properties.are_valid()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::event::{PropertiesBuf, Property};

    fn sample(topic: &str) -> SharedEvent {
        let mut publisher = Identity::new("truck", Some("fleet"));
        publisher.address = Some([10, 0, 0, 7].into());
        publisher.claims = Some(Rc::new(vec![("role".to_owned(), "driver".to_owned())]));
        publisher.origin_scopes = Some(OriginScopes("depot".into()));
        let mut properties = PropertiesBuf::default();
        properties.push(Property::Named("unit", "km"));
        let expires = Some(Time::from_millis(9));
        let envelope = Envelope { qos: QoS::AtLeastOnce, expires, ..Envelope::default() };
        Event::new(topic, properties.view(), b"\xff", &Rc::new(publisher), envelope).share()
    }

    #[test]
    fn an_event_crosses_whole_and_then_as_a_number() {
        let (event, mut message) = (sample("trucks/7"), Writer::default());
        let (sent, received) = (KnownEvents::default(), KnownEvents::default());
        let whole = message.shared(&event, &sent).0.len();
        assert_eq!(message.shared(&event, &sent).0.len(), whole + 1);

        let mut message = Reader(&message.0);
        let [first, second] = [(); 2].map(|()| message.shared(&received).unwrap());
        assert_eq!(format!("{first:?}"), format!("{event:?}"));
        assert_eq!(first.address(), second.address());
    }

    #[test]
    fn an_event_with_two_content_types_is_not_read() {
        let (mut properties, publisher) = (PropertiesBuf::default(), Rc::default());
        properties.push(Property::ContentType("a"));
        properties.push(Property::ContentType("b"));
        let event = Event::new("t", properties.view(), b"", &publisher, Envelope::default());
        assert!(Reader(&Writer::default().event(&event).0).event().is_none());
    }

    #[test]
    fn an_event_that_is_cut_short_or_has_no_topic_name_is_not_read() {
        let mut message = Writer::default();
        let whole = &message.event(&sample("trucks/7").view()).0;
        assert!((0..whole.len()).all(|length| Reader(&whole[..length]).event().is_none()));
        assert!(Reader(&Writer::default().event(&sample("trucks/#").view()).0).event().is_none());
    }
}
