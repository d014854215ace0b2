//! Events as NATS messages, and back. The payload is the same, and two headers carry the rest.

use std::rc::Rc;

use async_nats::{HeaderMap, HeaderName, HeaderValue, Message};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::subject;
use crate::features::common::foreign::read_event;
use crate::storage::record::encode_event;
use crate::types::event::{Envelope, Event, Identity, PropertiesBuf, Property};

/// `BROKER.STAMP`, in hex. A broker's stamps rise, with the microseconds of its clock.
const ID: HeaderName = HeaderName::from_static("Brokersmith-Id");
/// The event as it is stored, in base64, without its topic and payload.
const EVENT: HeaderName = HeaderName::from_static("Brokersmith-Event");
const CONTENT_TYPE: &str = "Content-Type";
/// The client id of whoever publishes on NATS itself.
pub(super) const NATIVE: &str = "$nats";

/// No less than the size of its message.
pub(super) fn size_of(event: &Event<'_>) -> usize {
    let publisher = event.publisher().client().len() + event.publisher().user().map_or(0, str::len);
    event.payload().len()
        + event.topic().len()
        + 3 * (event.properties().as_bytes().len() + publisher)
        + 256
}

pub(super) fn headers_of(event: &Event<'_>, broker: u64, stamp: u64) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for property in event.properties() {
        let (name, value) = match property {
            Property::Named(name, value) => (name, value),
            Property::ContentType(media_type) => (CONTENT_TYPE, media_type),
            _ => continue,
        };
        // Such headers would be orders to a stream, or pass for the broker's own.
        let begins =
            |start: &str| name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
        if let (Ok(key), Ok(value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
            && !(name.is_empty() || begins("Nats-") || begins("Brokersmith-"))
        {
            headers.append(key, value);
        }
    }
    let rest = Event::new("-", event.properties(), &[], event.publisher(), *event.envelope());
    headers.insert(ID, HeaderValue::from_lossy(&format!("{broker:x}.{stamp:x}")));
    headers.insert(EVENT, HeaderValue::from_lossy(&BASE64.encode(encode_event(&rest))));
    headers
}

/// The broker that has sent it and its stamp, unless a native client has.
pub(super) fn id_of(message: &Message) -> Option<(u64, u64)> {
    let (broker, stamp) = message.headers.as_ref()?.get(ID)?.as_str().split_once('.')?;
    u64::from_str_radix(broker, 16).ok().zip(u64::from_str_radix(stamp, 16).ok())
}

/// Hands `take` the event of a message, and gives `None` if it is none.
pub(super) fn read(
    message: &Message,
    native: &Rc<Identity>,
    take: impl FnOnce(&Event<'_>),
) -> Option<()> {
    let topic = subject::to_topic(&message.subject)?;
    if id_of(message).is_some() {
        let rest = BASE64.decode(message.headers.as_ref()?.get(EVENT)?.as_str()).ok()?;
        let rest = read_event(&rest)?;
        let rest = rest.view();
        take(&Event::new(
            &topic,
            rest.properties(),
            &message.payload,
            rest.publisher(),
            *rest.envelope(),
        ));
        return Some(());
    }
    let mut headers = Vec::from_iter(message.headers.iter().flat_map(HeaderMap::iter));
    headers.sort_by(|(a, _), (b, _)| AsRef::<str>::as_ref(a).cmp(b.as_ref()));
    let mut has_type = false;
    let values =
        headers.iter().flat_map(|(name, all)| all.iter().map(|it| (name.as_ref(), it.as_str())));
    let named = values.map(|(name, value): (&str, _)| {
        let is_type =
            name.eq_ignore_ascii_case(CONTENT_TYPE) && !std::mem::replace(&mut has_type, true);
        if is_type { Property::ContentType(value) } else { Property::Named(name, value) }
    });
    let reply = message.reply.as_deref().and_then(subject::to_topic);
    let mut properties = PropertiesBuf::default();
    for property in named.chain(reply.as_deref().map(Property::ResponseTopic)) {
        (property.is_valid() && properties.push(property)).then_some(())?;
    }
    take(&Event::new(&topic, properties.view(), &message.payload, native, Envelope::default()));
    Some(())
}
