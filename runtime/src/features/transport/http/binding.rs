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

/// How the body of a request becomes events.
pub trait Binding {
    /// What writes the events of a stream with `format=cloudevents`.
    const CLOUD_EVENTS: Option<WriteEvent>;

    /// The events that a request holds. If it is refused, none of them is published.
    fn unpack(request: Message) -> Result<Vec<Message>, Refusal>;
}

/// Each request is one event, whatever it holds.
pub struct Verbatim;

impl Binding for Verbatim {
    const CLOUD_EVENTS: Option<WriteEvent> = None;

    fn unpack(request: Message) -> Result<Vec<Message>, Refusal> {
        Ok(vec![request])
    }
}
