//! The encoding of what is stored. Integers are big-endian, so that keys sort as numbers do.

use std::rc::Rc;

use crate::event::{Envelope, Event, Home, Identity, Origin, Properties, QoS, SharedEvent};
use crate::plugin::{Label, Parcel};
use crate::time::Time;

/// A key or a value being written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RecordWriter(Vec<u8>);

impl RecordWriter {
    /// Appends a byte.
    pub fn byte(mut self, byte: u8) -> Self {
        self.0.push(byte);
        self
    }

    /// Appends eight bytes.
    pub fn number(self, number: u64) -> Self {
        self.rest(&number.to_be_bytes())
    }

    /// Appends four bytes of length, and then `bytes`.
    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        self.rest(&(bytes.len() as u32).to_be_bytes()).rest(bytes)
    }

    /// Appends a byte that says whether there is a value, and then the value.
    pub fn optional<T>(self, value: Option<T>, write: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => write(self.byte(1), value),
            None => self.byte(0),
        }
    }

    /// Appends `bytes` without their length, as the last part.
    pub fn rest(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// The record.
    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}

/// Reads what a [`RecordWriter`] wrote. Each method gives `None` if the record is damaged. Bytes
/// left over are no damage, so a later release may add to the end of a record.
#[derive(Clone, Copy, Debug)]
pub struct RecordReader<'a>(pub &'a [u8]);

impl<'a> RecordReader<'a> {
    /// Reads a byte.
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Reads a number.
    pub fn number(&mut self) -> Option<u64> {
        self.0.split_off(..8)?.try_into().ok().map(u64::from_be_bytes)
    }

    /// Reads bytes that have their length before them.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.0.split_off(..4)?.try_into().ok()?);
        self.0.split_off(..length as usize)
    }

    /// Reads such bytes as text.
    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// Reads a value that may be left out.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.byte()? == 0 { Some(None) } else { read(self).map(Some) }
    }
}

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
