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
        let mut repaired = String::new();
        let document = Document::parse_flawed(event.payload(), &mut repaired);
        let Ok(data) = document.and_then(|it| it.data()) else { return false };
        let mut properties = PropertiesBuf::default();
        if let Some(media_type) = &data.media_type {
            properties.push(Property::ContentType(media_type));
        }
        let (topic, publisher, envelope) = (event.topic(), event.publisher(), *event.envelope());
        let inner = Event::new(topic, properties.view(), &data.bytes, publisher, envelope);
        if !self.0.read(&inner, sink) {
            sink.put_unreadable(&data.bytes);
        }
        true
    }
}
