//! Where an event format such as CloudEvents joins HTTP.

use bytes::Bytes;

use crate::types::event::{Event, PropertiesBuf};
use crate::types::refusal::Refusal;

/// What a request says of an event, beside its topic.
#[derive(Debug)]
pub struct Message {
    /// Its content type and named properties.
    pub properties: PropertiesBuf,
    /// Its payload.
    pub payload: Bytes,
}

/// Appends an event as one line of JSON, or else appends nothing and returns `false`.
pub type WriteEvent = fn(&mut String, &Event<'_>) -> bool;

/// How the body of a request becomes events, and how a stream writes them. Without one, each
/// request is one event, whatever it holds.
#[derive(Clone, Copy)]
pub struct Binding {
    /// The events that a request holds. If it is refused, none of them is published.
    pub unpack: fn(Message) -> Result<Vec<Message>, Refusal>,
    /// What writes the events of a stream with `format=cloudevents`.
    pub write: WriteEvent,
}
