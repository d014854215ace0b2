//! The packets that only a client writes or reads. PUBLISH and PUBACK are the same both ways.

use std::time::Duration;

use super::settings::{Protocol, Settings};
use crate::mqtt_codec::encode::Control;
use crate::mqtt_codec::properties::{self as id, Allowed, Block};
use crate::mqtt_codec::{Decoded, Reader, Version, code, kind};

/// What the other broker says of itself when it accepts the bridge.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub is_resumed: bool,
    pub window: u16,
    pub max_packet_size: usize,
    pub acknowledges: bool,
    pub retains: bool,
    pub keep_alive: Duration,
}

impl Settings {
    pub(super) fn version(&self) -> Version {
        if self.protocol == Protocol::Mqtt5 { Version::V5 } else { Version::V311 }
    }
}

/// Its length has been checked.
fn put_binary(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    out.extend((bytes.as_ref().len() as u16).to_be_bytes());
    out.extend(bytes.as_ref());
}

fn encode(packet: Control<'_>, version: Version) -> Vec<u8> {
    packet.encode(version, usize::MAX).expect("it is a few fields of at most 65,535 bytes")
}

/// It asks for the session of its last connection.
pub(super) fn connect(settings: &Settings, password: Option<&[u8]>, window: u16) -> Vec<u8> {
    let (version, user) =
        (settings.version(), Some(settings.user.as_bytes()).filter(|it| !it.is_empty()));
    let mut head = Vec::new();
    put_binary(&mut head, "MQTT");
    head.push(if version == Version::V5 { 5 } else { 4 });
    head.push(u8::from(user.is_some()) << 7 | u8::from(password.is_some()) << 6);
    // Twice the time between pings, so that one which stands behind events is not too late.
    head.extend(u16::try_from(2 * settings.keep_alive.as_secs()).unwrap_or(u16::MAX).to_be_bytes());

    let number = |number: u64| u32::try_from(number).unwrap_or(u32::MAX).to_be_bytes();
    let properties = [
        &[id::SESSION_EXPIRY][..],
        &number(settings.session_expiry.as_secs()),
        &[id::MAXIMUM_PACKET_SIZE],
        &number(settings.max_packet_size),
        &[id::RECEIVE_MAXIMUM],
        &window.to_be_bytes(),
    ];
    let mut tail = Vec::new();
    let texts = [Some(settings.client_id.as_bytes()), user, password];
    texts.into_iter().flatten().for_each(|text| put_binary(&mut tail, text));
    let properties = &properties.concat();
    encode(
        Control { first: kind::CONNECT, head: &head, properties, reason: "", tail: &tail },
        version,
    )
}

/// One packet for each filter, since some brokers take few in one.
pub(super) fn subscribe(settings: &Settings, packet_id: u16, filter: &str) -> Vec<u8> {
    const NO_LOCAL: u8 = 0x04;
    const RETAIN_AS_PUBLISHED: u8 = 0x08;
    const RETAINED_IF_NEW: u8 = 0x10;
    let options = match settings.version() {
        Version::V5 => NO_LOCAL | RETAIN_AS_PUBLISHED | RETAINED_IF_NEW,
        Version::V311 => 0,
    };
    let mut tail = Vec::new();
    put_binary(&mut tail, filter);
    tail.push(options | settings.qos as u8);
    let (first, head) = (kind::SUBSCRIBE, &packet_id.to_be_bytes());
    encode(Control { first, head, tail: &tail, ..Control::default() }, settings.version())
}

/// The other broker's terms, or why it refuses the bridge.
pub(super) fn read_connack(body: &[u8], settings: &Settings) -> Decoded<Result<Terms, String>> {
    let mut packet = Reader(body);
    let (flags, code) = (packet.u8()?, packet.u8()?);
    // A broker that has only 3.1.1 refuses MQTT 5 in that version.
    let mut properties = optional_block(&mut packet, settings.version())?;
    if code != code::SUCCESS {
        return Ok(Err(explain(code, properties)));
    }
    let mut terms = Terms {
        is_resumed: flags & 1 != 0,
        window: u16::MAX,
        max_packet_size: usize::MAX,
        acknowledges: true,
        retains: true,
        keep_alive: settings.keep_alive,
    };
    while let Some(property) = properties.next()? {
        match (property.id, property.number) {
            (id::RECEIVE_MAXIMUM, most) => terms.window = most as u16,
            (id::MAXIMUM_PACKET_SIZE, most) => terms.max_packet_size = most as usize,
            (id::MAXIMUM_QOS, most) => terms.acknowledges = most > 0,
            (id::RETAIN_AVAILABLE, flag) => terms.retains = flag > 0,
            (id::SERVER_KEEP_ALIVE, seconds @ 1..) => {
                terms.keep_alive = terms.keep_alive.min(Duration::from_secs(seconds.into()) / 2);
            }
            _ => {}
        }
    }
    Ok(Ok(terms))
}

/// The packet identifier, and why the filter is refused if it is.
pub(super) fn read_suback(body: &[u8], version: Version) -> Decoded<(u16, Option<String>)> {
    let mut packet = Reader(body);
    let (packet_id, properties) = (packet.u16()?, Block::take(&mut packet, version, Allowed::ANY)?);
    let code = packet.u8()?;
    Ok((packet_id, (code >= code::UNSPECIFIED_ERROR).then(|| explain(code, properties))))
}

/// The code that a PUBACK, after its identifier, or a DISCONNECT has, and the same in words.
pub(super) fn read_reason(body: &[u8], version: Version) -> Decoded<(u8, String)> {
    let mut packet = Reader(body);
    let code = packet.u8().unwrap_or(code::SUCCESS);
    Ok((code, explain(code, optional_block(&mut packet, version)?)))
}

fn optional_block<'a>(packet: &mut Reader<'a>, version: Version) -> Decoded<Block<'a>> {
    Block::take(packet, if packet.is_empty() { Version::V311 } else { version }, Allowed::ANY)
}

/// The other broker's own words stand in quotes, so that they cannot forge a line of the log.
fn explain(code: u8, mut properties: Block<'_>) -> String {
    const BAD_LOGIN: u8 = 0x86;
    let meaning = match code {
        1 | code::UNSUPPORTED_VERSION => "it does not speak this version of MQTT; see `protocol`",
        2 | code::CLIENT_ID_NOT_VALID => "it does not take this `client-id`",
        3 | code::SERVER_UNAVAILABLE | code::SERVER_BUSY => "it is not available",
        4 | BAD_LOGIN => "the user name or the password is wrong",
        5 | code::NOT_AUTHORIZED => "the bridge is not authorized",
        code::SERVER_SHUTTING_DOWN => "it is stopping",
        code::SESSION_TAKEN_OVER => "another client has the same `client-id`",
        code::QUOTA_EXCEEDED => "a limit is reached",
        _ => "it gives a code",
    };
    let mut all = std::iter::from_fn(|| properties.next().ok().flatten());
    let reason = all.find(|it| it.id == id::REASON_STRING).map(|it| {
        let text = String::from_utf8_lossy(&it.encoded[3..]);
        format!(": {:?}", String::from_iter(text.chars().take(200)))
    });
    format!("{meaning} (0x{code:02X}){}", reason.unwrap_or_default())
}
