//! Events and parcels as records.

use std::rc::Rc;

use super::{RecordReader, RecordWriter};
use crate::plugin::{Label, Parcel};
use crate::types::event::{Envelope, Event, Home, Identity, Origin, Properties, QoS, SharedEvent};
use crate::types::time::Time;

/// An event as `docs/storage.md` describes it.
pub fn encode_event(event: &Event<'_>) -> Vec<u8> {
    let Envelope { qos, retain, expires, origin } = *event.envelope();
    let record = RecordWriter::default()
        .optional(expires.map(Time::as_millis), RecordWriter::number)
        .byte(qos as u8)
        .byte(retain.into())
        .byte((origin == Origin::Broker).into())
        .bytes(event.publisher().client())
        .optional(event.publisher().user(), RecordWriter::bytes)
        .bytes(event.topic())
        .bytes(event.properties().as_bytes())
        .bytes(event.payload());
    event.publisher().home.iter().fold(record, |record, home| record.bytes(&*home.0)).finish()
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
    let home = if record.0.is_empty() { None } else { Some(record.text()?) };
    let last_home = publisher.home.as_ref().map(|home| &*home.0);
    if (publisher.client(), publisher.user(), last_home) != (client, user, home) {
        let home = home.map(|home| Home(home.into()));
        *publisher = Rc::new(Identity { home, ..Identity::new(client, user) });
    }
    Some(Event::new(topic, properties, payload, publisher, envelope).share())
}

/// All of a parcel but its event.
pub fn encode_wrapping(parcel: &Parcel) -> Vec<u8> {
    let record = RecordWriter::default().byte(parcel.qos as u8).byte(parcel.retain.into());
    let labelled = record.optional(parcel.label.as_deref(), |record, label| {
        let identifiers: Vec<_> =
            label.identifiers.iter().flat_map(|id| id.to_be_bytes()).collect();
        record
            .bytes(&*label.prefix)
            .bytes(identifiers)
            .optional(label.group.as_deref(), RecordWriter::bytes)
    });
    labelled.finish()
}

/// Puts a parcel together again.
pub fn decode_parcel(wrapping: &[u8], event: SharedEvent) -> Option<Parcel> {
    let mut record = RecordReader(wrapping);
    let (qos, retain) = (QoS::from_level(record.byte()?)?, record.byte()? != 0);
    let label = record.optional(|record| {
        Some(Rc::new(Label {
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
    Some(Parcel { event, qos, retain, label })
}
