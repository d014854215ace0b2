//! The layout of a `mosquitto.db`: a header, and then chunks that each state their kind and length.
//!
//! | Version | Written by | Chunks |
//! |---|---|---|
//! | 3 | 1.4 to 1.5.5 | Field by field, each string after its length |
//! | 4 | 1.5.6 to 1.5.11 | A message also has its publisher's user name |
//! | 5 | 1.6 to 1.6.10 | A C struct with the lengths, and then the strings; MQTT 5 |
//! | 6 | 1.6.11 to 2.1 | A client also has its user name and its listener's port |
//!
//! Numbers are big-endian, but for 64-bit ones, which are as the machine had them. A struct ends in
//! as much padding as the machine needed, so its strings are found from the end of the chunk.

use std::fmt;

use crate::mqtt_codec::properties::{Allowed, Block, SUBSCRIPTION_ID};
use crate::mqtt_codec::{Decoded, MAX_VARINT, Reader, Version, Violation};
use crate::types::event::QoS;
use crate::types::ids::PacketId;
use crate::types::route::SubscribeOptions;

const MAGIC: &[u8] = b"\0\xB5\0mosquitto db";
/// The magic bytes, a checksum that is always zero, and the version.
pub(super) const HEADER_LENGTH: usize = MAGIC.len() + 8;
/// No struct has more padding.
const MAX_PADDING: usize = 7;
const INVALID: Violation = Violation::malformed("a field has an impossible value");

/// Why a file cannot be imported.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum BadFile {
    NoDatabase,
    Sqlite,
    Version(u32),
    /// It ends within what begins at this offset.
    CutShort(usize),
    /// The offset of a chunk, and what is wrong with it.
    Damaged(usize, &'static str),
    /// It has a retained message on this topic, and lacks the chunk that says so.
    LacksRetained(String),
}

impl fmt::Display for BadFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDatabase => write!(f, "it is not a database of Mosquitto"),
            Self::Sqlite => write!(
                f,
                "it is an SQLite database; only the file that `persistence true` writes can be read"
            ),
            Self::Version(version) => write!(
                f,
                "it has format version {version}; this broker reads 3 to 6, which Mosquitto 1.4 to \
                 2.1 write"
            ),
            Self::CutShort(at) => {
                write!(f, "it is cut short or damaged: what begins at byte {at} has no end")
            }
            Self::Damaged(at, why) => write!(f, "it is damaged: the chunk at byte {at} {why}"),
            Self::LacksRetained(topic) => write!(
                f,
                "it is cut short or damaged: its list of retained messages lacks {topic:?}. To go on \
                 with what is left, start and stop Mosquitto on it"
            ),
        }
    }
}

impl std::error::Error for BadFile {}

/// What chunks know a message by. Its byte order does not matter.
pub(super) type MessageId = [u8; 8];

pub(super) enum Chunk<'a> {
    Configuration,
    Message(MessageId, Message<'a>),
    Client(Client<'a>),
    /// The client id, the message, and how far it has come.
    Exchange(&'a [u8], MessageId, Exchange),
    Subscription(Subscription<'a>),
    Retained(MessageId),
}

/// Old releases did not check text, so it is bytes here.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Message<'a> {
    pub client: &'a [u8],
    pub user: &'a [u8],
    pub topic: &'a [u8],
    pub payload: &'a [u8],
    /// As MQTT 5 encodes them, without their length.
    pub properties: &'a [u8],
    pub qos: QoS,
    pub retain: bool,
    /// In seconds since the Unix epoch.
    pub expires: Option<u64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Client<'a> {
    pub id: &'a [u8],
    pub user: &'a [u8],
    /// That of the listener which it came by, or 0.
    pub port: u16,
    /// Its Session Expiry Interval. Versions before 5 have none.
    pub interval: Option<u32>,
    /// In seconds since the Unix epoch.
    pub expires: Option<u64>,
}

/// A message on its way to a client, or from one.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Exchange {
    pub stage: Stage,
    pub qos: QoS,
    pub retain: bool,
    /// The Subscription Identifier, or 0.
    pub identifier: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has not been sent.
    Waiting(Option<PacketId>),
    /// It may have been sent.
    Sent(PacketId),
    /// The client has answered it with PUBREC.
    Released(PacketId),
    /// The client has published it at QoS 2. Mosquitto routes it only at the PUBREL.
    Received(PacketId),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Subscription<'a> {
    pub client: &'a [u8],
    pub filter: &'a [u8],
    pub options: SubscribeOptions,
}

/// The version of the file that begins so, if that can be read.
pub(super) fn version(file: &[u8]) -> Result<u32, BadFile> {
    if file.starts_with(b"SQLite format 3") {
        return Err(BadFile::Sqlite);
    }
    if !file.starts_with(MAGIC) && !MAGIC.starts_with(file) {
        return Err(BadFile::NoDatabase);
    }
    let version = file.get(..HEADER_LENGTH).and_then(<[u8]>::last_chunk);
    match u32::from_be_bytes(*version.ok_or(BadFile::CutShort(0))?) {
        known @ 3..=6 => Ok(known),
        other => Err(BadFile::Version(other)),
    }
}

/// The chunks of a file.
pub(super) struct Chunks<'a> {
    version: u32,
    length: usize,
    rest: Reader<'a>,
}

impl<'a> Chunks<'a> {
    pub fn of(file: &'a [u8]) -> Result<Self, BadFile> {
        let version = version(file)?;
        Ok(Self { version, length: file.len(), rest: Reader(&file[HEADER_LENGTH..]) })
    }

    /// The next chunk, and its offset.
    pub fn next(&mut self) -> Result<Option<(usize, Chunk<'a>)>, BadFile> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let at = self.length - self.rest.0.len();
        let (kind, mut body) = self.take_chunk().map_err(|_| BadFile::CutShort(at))?;
        let (body, version) = (&mut body, self.version);
        let chunk = match (kind, version) {
            (1, _) => configuration(body, version),
            (2, ..5) => old_message(body, version),
            (2, _) => message(body),
            (3, ..5) => old_exchange(body),
            (3, _) => exchange(body),
            (4, _) => eight_bytes(body).map(Chunk::Retained),
            (5, ..5) => old_subscription(body),
            (5, _) => subscription(body),
            (6, ..5) => old_client(body),
            (6, _) => client(body, version),
            _ => return Err(BadFile::Damaged(at, "is of no known kind")),
        };
        match chunk {
            Ok(chunk) if body.is_empty() => Ok(Some((at, chunk))),
            Err(INVALID) => Err(BadFile::Damaged(at, "has an impossible value")),
            _ => Err(BadFile::Damaged(at, "has lengths that do not add up")),
        }
    }

    fn take_chunk(&mut self) -> Decoded<(u32, Reader<'a>)> {
        let kind = if self.version < 5 { self.rest.u16()?.into() } else { self.rest.u32()? };
        let length = self.rest.u32()?;
        Ok((kind, Reader(self.rest.take(length as usize)?)))
    }
}

fn configuration<'a>(body: &mut Reader<'a>, version: u32) -> Decoded<Chunk<'a>> {
    // The size of a message's id follows a flag, and from version 5 on the last id too.
    body.take(if version < 5 { 1 } else { 9 })?;
    if usize::from(body.u8()?) != size_of::<MessageId>() {
        return Err(INVALID);
    }
    strings(body, [if version < 5 { 8 } else { 0 }])?;
    Ok(Chunk::Configuration)
}

fn old_message<'a>(body: &mut Reader<'a>, version: u32) -> Decoded<Chunk<'a>> {
    let (id, client) = (eight_bytes(body)?, body.binary()?);
    let (user, _port) = if version < 4 { (&[][..], 0) } else { (body.binary()?, body.u16()?) };
    let _packet_ids = body.u32()?;
    let (topic, qos, retain) = (body.binary()?, qos(body)?, flag(body.u8()?)?);
    let length = body.u32()?;
    let payload = body.take(length as usize)?;
    let message = Message { client, user, topic, payload, qos, retain, ..Message::default() };
    Ok(Chunk::Message(id, message))
}

fn message<'a>(body: &mut Reader<'a>) -> Decoded<Chunk<'a>> {
    let (id, expires, payload_length) = (eight_bytes(body)?, time(body)?, body.u32()?);
    let _packet_id = body.u16()?;
    let lengths = [body.u16()?, body.u16()?, body.u16()?];
    let (_port, qos, retain) = (body.u16()?, qos(body)?, flag(body.u8()?)?);
    let [client, user, topic] = lengths.map(|length| body.take(length.into()));
    let (client, user, topic) = (client?, user?, topic?);
    let payload = body.take(payload_length as usize)?;
    let properties = properties(body)?.as_bytes();
    let message = Message { client, user, topic, payload, properties, qos, retain, expires };
    Ok(Chunk::Message(id, message))
}

fn old_client<'a>(body: &mut Reader<'a>) -> Decoded<Chunk<'a>> {
    let (id, _last_packet_id) = (body.binary()?, body.u16()?);
    // When it left, as a `time_t` of either size.
    body.take(if body.0.len() == 4 { 4 } else { 8 })?;
    Ok(Chunk::Client(Client { id, ..Client::default() }))
}

fn client<'a>(body: &mut Reader<'a>, version: u32) -> Decoded<Chunk<'a>> {
    let (expires, interval) = (time(body)?, Some(body.u32()?));
    let (_last_packet_id, id_length) = (body.u16()?, body.u16()?);
    let (port, user_length) = if version < 6 { (0, 0) } else { (body.u16()?, body.u16()?) };
    let [id, user] = strings(body, [id_length, user_length])?;
    Ok(Chunk::Client(Client { id, user, port, interval, expires }))
}

fn old_exchange<'a>(body: &mut Reader<'a>) -> Decoded<Chunk<'a>> {
    let (client, message, id) = (body.binary()?, eight_bytes(body)?, body.u16()?);
    let (qos, retain) = (qos(body)?, flag(body.u8()?)?);
    let (is_outgoing, state, is_repeat) = (flag(body.u8()?)?, body.u8()?, body.u8()? != 0);
    let stage = stage(id, qos, is_outgoing, state, is_repeat)?;
    Ok(Chunk::Exchange(client, message, Exchange { stage, qos, retain, identifier: 0 }))
}

fn exchange<'a>(body: &mut Reader<'a>) -> Decoded<Chunk<'a>> {
    let (message, id, client_length) = (eight_bytes(body)?, body.u16()?, body.u16()?);
    let (qos, state, flags, is_outgoing) = (qos(body)?, body.u8()?, body.u8()?, flag(body.u8()?)?);
    let (retain, is_repeat) = (flag(flags >> 4)?, flags & 0x0F != 0);
    let stage = stage(id, qos, is_outgoing, state, is_repeat)?;
    let (client, mut identifier) = (body.take(client_length.into())?, 0);
    let mut properties = properties(body)?;
    while let Some(property) = properties.next().map_err(|_| INVALID)? {
        if property.id == SUBSCRIPTION_ID {
            identifier = property.number;
        }
    }
    Ok(Chunk::Exchange(client, message, Exchange { stage, qos, retain, identifier }))
}

fn stage(id: u16, qos: QoS, is_outgoing: bool, state: u8, is_repeat: bool) -> Decoded<Stage> {
    const RESEND_PUBREL: u8 = 6;
    const AWAIT_PUBCOMP: u8 = 9;
    const QUEUED: u8 = 11;

    let id = PacketId::new(id).ok_or(INVALID);
    match (is_outgoing, qos, state) {
        (_, _, 12..) => Err(INVALID),
        (false, QoS::ExactlyOnce, _) => id.map(Stage::Received),
        (false, ..) => Err(INVALID),
        (true, QoS::AtMostOnce, _) => Ok(Stage::Waiting(None)),
        (true, QoS::ExactlyOnce, RESEND_PUBREL | AWAIT_PUBCOMP) => id.map(Stage::Released),
        (true, _, QUEUED) if !is_repeat => id.map(Some).map(Stage::Waiting),
        (true, ..) => id.map(Stage::Sent),
    }
}

fn old_subscription<'a>(body: &mut Reader<'a>) -> Decoded<Chunk<'a>> {
    let (client, filter) = (body.binary()?, body.binary()?);
    let options = SubscribeOptions { qos: qos(body)?, ..SubscribeOptions::default() };
    Ok(Chunk::Subscription(Subscription { client, filter, options }))
}

fn subscription<'a>(body: &mut Reader<'a>) -> Decoded<Chunk<'a>> {
    const NO_LOCAL: u8 = 0x04;
    const RETAIN_AS_PUBLISHED: u8 = 0x08;

    let identifier = Some(body.u32()?).filter(|it| *it <= MAX_VARINT).ok_or(INVALID)?;
    let (lengths, qos, flags) = ([body.u16()?, body.u16()?], qos(body)?, body.u8()?);
    let [client, filter] = strings(body, lengths)?;
    let options = SubscribeOptions {
        qos,
        no_local: flags & NO_LOCAL != 0,
        retain_as_published: flags & RETAIN_AS_PUBLISHED != 0,
        identifier,
        ..SubscribeOptions::default()
    };
    Ok(Chunk::Subscription(Subscription { client, filter, options }))
}

/// Skips a struct's padding, and takes the strings with which the chunk ends.
fn strings<'a, const N: usize>(body: &mut Reader<'a>, lengths: [u16; N]) -> Decoded<[&'a [u8]; N]> {
    let (lengths, mut all) = (lengths.map(usize::from), [&[][..]; N]);
    body.take(body.0.len().saturating_sub(lengths.iter().sum()).min(MAX_PADDING))?;
    for (string, length) in all.iter_mut().zip(lengths) {
        *string = body.take(length)?;
    }
    Ok(all)
}

/// Takes the properties with which a chunk may end.
fn properties<'a>(body: &mut Reader<'a>) -> Decoded<Block<'a>> {
    let version = if body.is_empty() { Version::V311 } else { Version::V5 };
    Block::take(body, version, Allowed::ANY)
}

fn eight_bytes(body: &mut Reader<'_>) -> Decoded<[u8; 8]> {
    body.take(8)?.try_into().map_err(|_| INVALID)
}

/// The file does not state its byte order, but a time read in the wrong one is far larger. One that
/// overflowed a 32-bit `time_t` is negative, and is as good as none.
fn time(body: &mut Reader<'_>) -> Decoded<Option<u64>> {
    const LATEST: u64 = 1 << 40;

    let bytes = eight_bytes(body)?;
    let seconds = u64::from_le_bytes(bytes).min(u64::from_be_bytes(bytes));
    Ok(Some(seconds).filter(|it| (1..LATEST).contains(it)))
}

fn qos(body: &mut Reader<'_>) -> Decoded<QoS> {
    QoS::from_level(body.u8()?).ok_or(INVALID)
}

fn flag(byte: u8) -> Decoded<bool> {
    if byte > 1 { Err(INVALID) } else { Ok(byte == 1) }
}
