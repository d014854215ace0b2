//! Lets filters read the data of an event whose payload is a whole CloudEvent.

use super::document::Document;
use super::media_type::{self, STRUCTURED};
use crate::event::{Event, PropertiesBuf, Property};
use crate::filter::{Format, Place, Sink, Value};

/// The payload formats `F`, which are shown a structured event's data in place of its payload.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unwrapping<F>(pub F);

impl<F: Format> Format for Unwrapping<F> {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        if !media_type::is(event.properties(), STRUCTURED) {
            return self.0.read(event, sink);
        }
        let Ok(data) = Document::parse(event.payload()).and_then(|it| it.data()) else {
            return false;
        };
        let mut properties = PropertiesBuf::default();
        if let Some(media_type) = &data.media_type {
            properties.push(Property::ContentType(media_type));
        }
        let (topic, publisher, envelope) = (event.topic(), event.publisher(), *event.envelope());
        let inner = Event::new(topic, properties.view(), &data.bytes, publisher, envelope);
        (Borrowed(&self.0), Unparsed).read(&inner, sink)
    }
}

struct Borrowed<'a, F>(&'a F);

impl<F: Format> Format for Borrowed<'_, F> {
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        self.0.read(event, sink)
    }
}

/// Data that no format reads is still `$data`, as a payload would be.
struct Unparsed;

impl Format for Unparsed {
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        if sink.wants_value(Place::ROOT) {
            let text = str::from_utf8(event.payload());
            sink.put(Place::ROOT, &text.map_or(Value::Opaque, Value::Untyped));
        }
        true
    }
}
