//! The id and the time of an event in a sink's queue. They are stored with it, so a repeat keeps them.

use std::time::{Duration, UNIX_EPOCH};

use uuid::{Builder, Uuid};

use super::SinkError;
use crate::types::event::{Envelope, Event, SharedEvent};
use crate::types::json_text::write_string;
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// Gives out UUIDs of version 7: the time, and a count from a random start. So they are in order,
/// and brokers that write to one table do not take each other's rows for repeats.
pub struct Ids(u64);

impl Ids {
    pub fn new() -> Result<Self, StartError> {
        let start =
            getrandom::u64().map_err(|it| StartError(format!("no random numbers: {it}")))?;
        Ok(Self(start >> 3))
    }

    /// A copy of `event` with the next id. It does not expire, since a sink is to write it however late.
    pub fn stamp(&mut self, event: &Event<'_>, now: Time) -> SharedEvent {
        self.0 += 1;
        let mut rest = [0; 10];
        rest[2..].copy_from_slice(&self.0.to_be_bytes());
        let id = Builder::from_unix_timestamp_millis(now.unix_millis(), &rest).into_uuid();
        let lasting = Envelope { expires: None, ..*event.envelope() };
        let event = Event::new(
            event.topic(),
            event.properties(),
            event.payload(),
            event.publisher(),
            lasting,
        );
        event.with_property(Record::ID_PROPERTY, &id.to_string()).unwrap_or_else(|_| event.share())
    }
}

/// An event as a sink writes it.
pub struct Record<'a> {
    pub event: Event<'a>,
    id: Uuid,
}

impl<'a> Record<'a> {
    /// The property that carries the id through the queue.
    pub const ID_PROPERTY: &'static str = "$sink-id";

    /// Rejects an event that has lost its [stamp](Ids::stamp).
    pub fn of(event: &'a SharedEvent) -> Result<Self, SinkError> {
        let event = event.view();
        let id = event.property(Self::ID_PROPERTY).and_then(|id| id.parse().ok());
        let id = id
            .ok_or_else(|| SinkError::Rejected("an output filter has removed its id".to_owned()))?;
        Ok(Self { id, event })
    }

    /// Appends the member `id`.
    pub fn write_id(&self, out: &mut String) {
        let mut buffer = Uuid::encode_buffer();
        out.extend([r#""id":""#, self.id.hyphenated().encode_lower(&mut buffer), "\""]);
    }

    /// Appends the member `time`, which is when the broker got the event.
    pub fn write_time(&self, out: &mut String) {
        let time = UNIX_EPOCH + Duration::from_millis((self.id.as_u128() >> 80) as u64);
        out.extend([r#""time":""#, &humantime::format_rfc3339_millis(time).to_string(), "\""]);
    }

    /// Appends the member `topic`.
    pub fn write_topic(&self, out: &mut String) {
        out.push_str(r#""topic":"#);
        write_string(out, self.event.topic());
    }
}
