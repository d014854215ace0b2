//! Events and queued messages as records.

use std::rc::Rc;

use super::{RecordReader, RecordWriter};
use crate::types::delivery::{DeliveryOptions, QueuedMessage};
use crate::types::event::{
    Envelope, Event, Identity, Origin, OriginScopes, Properties, QoS, SharedEvent,
};
use crate::types::time::Time;

/// An event as `docs/storage.md` describes it.
pub fn encode_event(event: &Event<'_>) -> Vec<u8> {
    append_event(RecordWriter::default(), event).finish()
}

/// The same, as the last part of `record`.
pub fn append_event(record: RecordWriter, event: &Event<'_>) -> RecordWriter {
    let Envelope { qos, retain, expires, origin } = *event.envelope();
    let record = record
        .optional(expires.map(Time::as_millis), RecordWriter::number)
        .byte(qos as u8)
        .byte(retain.into())
        .byte((origin == Origin::Broker).into())
        .bytes(event.publisher().client())
        .optional(event.publisher().user(), RecordWriter::bytes)
        .bytes(event.topic())
        .bytes(event.properties().as_bytes())
        .bytes(event.payload());
    event
        .publisher()
        .origin_scopes
        .iter()
        .fold(record, |record, origin_scopes| record.bytes(&*origin_scopes.0))
}

/// Reads an event. `publisher` is that of the event before, which is mostly this one's too.
pub fn decode_event(bytes: &[u8], publisher: &mut Rc<Identity>) -> Option<SharedEvent> {
    let mut record = RecordReader(bytes);
    let envelope = Envelope {
        expires: record.optional(RecordReader::number)?.map(Time::from_millis),
        qos: QoS::from_level(record.byte()?)?,
        retain: record.byte()? != 0,
        origin: if record.byte()? == 0 { Origin::Client } else { Origin::Broker },
    };
    let (client, user) = (record.text()?, record.optional(RecordReader::text)?);
    let (topic, properties) = (record.text()?, Properties::from_checked(record.bytes()?));
    let payload = record.bytes()?;
    let origin_scopes = if record.0.is_empty() { None } else { Some(record.text()?) };
    let last_origin = publisher.origin_scopes.as_ref().map(|origin_scopes| &*origin_scopes.0);
    if (publisher.client(), publisher.user(), last_origin) != (client, user, origin_scopes) {
        let origin_scopes = origin_scopes.map(|origin_scopes| OriginScopes(origin_scopes.into()));
        *publisher = Rc::new(Identity { origin_scopes, ..Identity::new(client, user) });
    }
    Some(Event::new(topic, properties, payload, publisher, envelope).share())
}

/// All of a queued message but its event.
pub fn encode_wrapping(queued: &QueuedMessage) -> Vec<u8> {
    append_wrapping(RecordWriter::default(), queued).finish()
}

/// The same, as a part of `record`.
pub fn append_wrapping(record: RecordWriter, queued: &QueuedMessage) -> RecordWriter {
    let record = record.byte(queued.qos as u8).byte(queued.retain.into());
    record.optional(queued.options.as_deref(), |record, options| {
        let identifiers: Vec<_> =
            options.identifiers.iter().flat_map(|id| id.to_be_bytes()).collect();
        record
            .bytes(&*options.prefix)
            .bytes(identifiers)
            .optional(options.group.as_deref(), RecordWriter::bytes)
    })
}

/// Puts a queued message together again.
pub fn decode_message(wrapping: &[u8], event: SharedEvent) -> Option<QueuedMessage> {
    let mut record = RecordReader(wrapping);
    let (qos, retain) = (QoS::from_level(record.byte()?)?, record.byte()? != 0);
    let options = record.optional(|record| {
        Some(Rc::new(DeliveryOptions {
            prefix: record.text()?.into(),
            identifiers: record
                .bytes()?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u32::from_be_bytes)
                .collect(),
            group: record.optional(RecordReader::text)?.map(Box::from),
        }))
    })?;
    Some(QueuedMessage { event, qos, retain, options })
}
