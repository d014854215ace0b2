//! Lets filters read the data of an event whose payload is a whole CloudEvent.

use super::document::Document;
use super::media_type::{self, STRUCTURED};
use crate::query::filter::{Format, Sink};
use crate::types::event::{Event, PropertiesBuf, Property};

/// The payload formats `F`, which are shown a structured event's data in place of its payload.
pub(super) struct Unwrapping<F>(pub F);

impl<F: Format> Format for Unwrapping<F> {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        if !media_type::is(event.properties(), STRUCTURED) {
            return self.0.read(event, sink);
        }
        let read = with_data(event, |data| {
            if !self.0.read(data, sink) {
                sink.put_unreadable(data.payload());
            }
        });
        read.is_some()
    }

    #[cfg(feature = "_builtins")]
    fn to_json(&self, event: &Event<'_>) -> Option<Vec<u8>> {
        if !media_type::is(event.properties(), STRUCTURED) {
            return self.0.to_json(event);
        }
        with_data(event, |data| self.0.to_json(data).unwrap_or_else(|| data.payload().into()))
    }
}

/// Shows `read` a structured event as it would be in binary mode, unless it is malformed.
fn with_data<T>(event: &Event<'_>, read: impl FnOnce(&Event<'_>) -> T) -> Option<T> {
    let mut repaired = String::new();
    let data = Document::parse_flawed(event.payload(), &mut repaired).ok()?.data().ok()?;
    let mut properties = PropertiesBuf::default();
    if let Some(media_type) = &data.media_type {
        properties.push(Property::ContentType(media_type));
    }
    let (topic, publisher, envelope) = (event.topic(), event.publisher(), *event.envelope());
    Some(read(&Event::new(topic, properties.view(), &data.bytes, publisher, envelope)))
}
