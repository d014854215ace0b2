//! Making an operator's result.

use super::budget::kept_size;
use super::json;
use crate::query::filter::Value;
use crate::query::stream::{Item, Results};
use crate::query::work::{self, Work};
use crate::types::event::{Envelope, Event, Origin, PropertiesBuf, Property, QoS};
use crate::types::json_text::write_string;

/// The most bytes in a result's payload. Results hold events, which may be results themselves.
pub const MAX_RESULT: usize = 64 << 20;

/// A result whose payload, a JSON object, is being written.
#[derive(Debug, Default)]
#[must_use]
pub struct Draft {
    json: String,
    qos: QoS,
}

impl Draft {
    /// Adds a member.
    pub fn value(mut self, name: &str, value: &Value<'_>) -> Self {
        self.begin_member(name);
        json::write_value(&mut self.json, value);
        self
    }

    /// Adds the member `events`. The result will have at least the QoS of each.
    pub fn events<'a>(self, items: impl IntoIterator<Item = &'a Item>) -> Self {
        self.write_events(items, json::write_event)
    }

    /// As [`events`](Self::events), with flawed JSON repaired. So a rule or an outer operator finds
    /// the fields in the result that a filter found in the events.
    pub fn events_as_read<'a>(self, items: impl IntoIterator<Item = &'a Item>) -> Self {
        self.write_events(items, json::write_event_as_read)
    }

    fn write_events<'a>(
        mut self,
        items: impl IntoIterator<Item = &'a Item>,
        write: fn(&mut String, &Event<'_>),
    ) -> Self {
        self.begin_member("events");
        self.json.push('[');
        for (position, Item { event, .. }) in items.into_iter().enumerate() {
            if self.json.len() > MAX_RESULT {
                break;
            }
            self.json.push_str(if position == 0 { "" } else { "," });
            write(&mut self.json, &event.view());
            self = self.at_least(event.envelope().qos);
        }
        self.json.push(']');
        self
    }

    /// Raises the result's QoS to that of an event which it is made of.
    pub fn at_least(self, qos: QoS) -> Self {
        Self { qos: self.qos.max(qos), ..self }
    }

    /// Gives the result, with the topic and publisher of its `last` event. One that is larger than
    /// [`MAX_RESULT`] counts as an eviction instead.
    pub fn emit(mut self, last: &Item, out: &mut Results) {
        self.json.push_str(if self.json.is_empty() { "{}" } else { "}" });
        work::spend(Work { steps: 32, text: 2 * self.json.len() as i64 });
        if self.json.len() > MAX_RESULT {
            return out.count_eviction();
        }
        let mut properties = PropertiesBuf::default();
        properties.push(Property::PayloadIsText(true));
        properties.push(Property::ContentType("application/json"));
        let qos = self.qos.max(last.event.envelope().qos);
        let envelope = Envelope { qos, origin: Origin::Broker, ..Envelope::default() };
        let (like, payload) = (last.event.view(), self.json.as_bytes());
        let event =
            Event::new(like.topic(), properties.view(), payload, like.publisher(), envelope);
        let behind = last.behind.as_ref().unwrap_or(&last.event);
        out.emit(Item { event: event.share(), behind: Some(behind.clone()) });
    }

    fn begin_member(&mut self, name: &str) {
        self.json.push(if self.json.is_empty() { '{' } else { ',' });
        write_string(&mut self.json, name);
        self.json.push(':');
    }
}

impl Item {
    /// About how many bytes it takes to keep it.
    pub fn size(&self) -> u64 {
        kept_size(&self.event) + self.behind.as_ref().map_or(0, kept_size)
    }
}
