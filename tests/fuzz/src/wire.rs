//! As much of MQTT's encoding as the targets need. It shares no code with the broker's.

/// The first byte of a PUBLISH at QoS 0.
pub const PUBLISH: u8 = 0x30;
/// The first byte of a SUBACK.
pub const SUBACK: u8 = 0x90;
const CONNACK: u8 = 0x20;
const DISCONNECT: u8 = 0xe0;

/// `bytes` after their length in two bytes.
pub fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// `bytes` after their length as a variable byte integer.
pub fn block(bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut length) = (Vec::new(), bytes.len());
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&out, &[length as u8][..], bytes].concat()
}

/// An MQTT 5 CONNECT with a clean start and no keep-alive.
pub fn connect(client: &str) -> Vec<u8> {
    packet(0x10, &[&string(b"MQTT"), &[5, 2, 0, 0, 0], &string(client.as_bytes())])
}

/// An MQTT 5 SUBSCRIBE at QoS 0, with one of the keys of a subscription.
pub fn subscribe(filter: &str, key: &str, value: &str) -> Vec<u8> {
    let property = [vec![0x26], string(key.as_bytes()), string(value.as_bytes())].concat();
    packet(0x82, &[&[0, 1], &block(&property), &string(filter.as_bytes()), &[0]])
}

/// An MQTT 5 PUBLISH at QoS 0.
pub fn publish(topic: &str, payload: &[u8]) -> Vec<u8> {
    packet(PUBLISH, &[&string(topic.as_bytes()), &[0], payload])
}

/// A packet of any kind, from the parts of its body.
pub fn packet(first: u8, body: &[&[u8]]) -> Vec<u8> {
    [vec![first], block(&body.concat())].concat()
}

/// A packet from the broker.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// Its type and flags.
    pub first: u8,
    /// What follows its length.
    pub body: &'a [u8],
}

/// Splits bytes into packets, and panics if the last is cut short.
pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = Packet<'_>> {
    std::iter::from_fn(move || {
        let first = *bytes.split_off_first()?;
        Some(Packet { first, body: take_block(&mut bytes).expect("a whole packet") })
    })
}

/// Splits all that a connection was sent into packets, and panics if no broker may send that.
pub fn packets(output: &[u8]) -> Vec<Packet<'_>> {
    let mut packets = Vec::<Packet<'_>>::new();
    for packet in split(output) {
        assert_eq!(
            packet.first == CONNACK,
            packets.is_empty(),
            "CONNACK comes first, and only then"
        );
        assert!(packets.last().is_none_or(|last| !last.is_farewell()), "{packet:x?} came too late");
        assert!(packet.is_allowed(), "{packet:x?}");
        packets.push(packet);
    }
    packets
}

impl Packet<'_> {
    fn is_farewell(self) -> bool {
        self.first == DISCONNECT || self.first == CONNACK && self.body[1] != 0
    }

    fn is_allowed(self) -> bool {
        let is_identifier = |bytes: &[u8]| bytes.first_chunk().is_some_and(|id| *id != [0, 0]);
        match self.first {
            CONNACK => matches!(self.body, [0, _, ..] | [1, 0, ..]),
            0x30 | 0x31 => after_topic(self.body).is_some(),
            0x32..=0x35 | 0x3a..=0x3d => after_topic(self.body).is_some_and(is_identifier),
            0x40 | 0x50 | 0x62 | 0x70 | SUBACK | 0xb0 => is_identifier(self.body),
            0xd0 => self.body.is_empty(),
            first => first == DISCONNECT,
        }
    }
}

/// The rest of a PUBLISH, if it begins with a valid topic name.
fn after_topic(body: &[u8]) -> Option<&[u8]> {
    let (length, rest) = body.split_first_chunk()?;
    let (topic, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
    let topic = str::from_utf8(topic).ok()?;
    (!topic.is_empty() && !topic.contains(['+', '#', '\0'])).then_some(rest)
}

fn take_block<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let digits = bytes.split_off(..=bytes.iter().take(4).position(|digit| *digit < 0x80)?)?;
    bytes.split_off(..digits.iter().rfold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f)))
}
