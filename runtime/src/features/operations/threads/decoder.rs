//! Finds and checks the PUBLISH packets in a client's bytes. Whatever is unusual, cut in two or wrong
//! is left to the kernel's thread, which so remains the one judge of the protocol.

use crate::host::decoded::{Located, Predecoded};
use crate::mqtt_codec::{Connect, Frame, Publish, Split, Version, kind};

/// Follows one connection.
#[derive(Default)]
pub(super) struct Decoder {
    position: Position,
    /// Known if CONNECT has come in one read.
    version: Option<Version>,
}

#[derive(Clone, Copy, Default)]
enum Position {
    #[default]
    Between,
    /// Within a packet's length, of which so many bits say this.
    Length(u32, usize),
    /// So many bytes before a packet's end.
    Body(usize),
    Lost,
}

impl Decoder {
    pub fn decode(&mut self, bytes: Vec<u8>) -> Predecoded {
        let (mut found, mut at) = (Predecoded::default(), 0);
        while let Some(&byte) = bytes.get(at) {
            let step;
            (step, self.position) = match self.position {
                Position::Between => match Frame::split(&bytes[at..], usize::MAX) {
                    Ok(Split::Whole(frame, rest)) => {
                        let end = bytes.len() - rest.len();
                        self.take(frame, at..end, &mut found);
                        (end - at, Position::Between)
                    }
                    Ok(Split::Short(_)) => (1, Position::Length(0, 0)),
                    Err(_) => (0, Position::Lost),
                },
                Position::Length(28.., _) | Position::Lost => break,
                Position::Length(bits, length) => {
                    let length = length | usize::from(byte & 0x7f) << bits;
                    (
                        1,
                        if byte < 0x80 {
                            Position::Body(length)
                        } else {
                            Position::Length(bits + 7, length)
                        },
                    )
                }
                Position::Body(left) => match left.checked_sub(bytes.len() - at) {
                    Some(left) => (bytes.len() - at, Position::Body(left)),
                    None => (left, Position::Between),
                },
            };
            at += step;
        }
        Predecoded { bytes, ..found }
    }

    #[inline]
    fn take(&mut self, frame: Frame<'_>, packet: std::ops::Range<usize>, found: &mut Predecoded) {
        match (frame.first, self.version) {
            (kind::CONNECT, None) => {
                self.version = Connect::level(frame.body).ok().map(|it| it.0.version)
            }
            (0x30..0x40, Some(version)) if !frame.is_padded => {
                let Ok(Publish {
                    topic,
                    qos,
                    retain,
                    id,
                    properties,
                    expiry: None,
                    alias: None,
                    payload,
                }) = Publish::decode(frame, version)
                else {
                    return;
                };
                let (start, end) = (found.topics.len(), packet.end - payload.len());
                found.topics.push_str(topic);
                let (topic, properties) =
                    (start..found.topics.len(), end - properties.as_bytes().len()..end);
                found.publishes.push(Located { packet, topic, properties, qos, retain, id });
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Decoder;

    /// Each payload looks like a packet, and must never be taken for one.
    #[test]
    fn the_packets_that_lie_whole_in_a_read_are_found_wherever_the_reads_are_cut() {
        let mut input = b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0".to_vec();
        let (greeting, mut packets) = (input.len(), Vec::new());
        for repeats in [0, 1, 25, 26, 40, 0, 3] {
            let body = [&b"\0\x01t"[..], &b"\x30\x03\0\x01x".repeat(repeats)].concat();
            let (start, length) = (input.len(), body.len() as u8);
            input.extend(if length < 0x80 { vec![0x30, length] } else { vec![0x30, length, 1] });
            input.extend(body);
            packets.push(start..input.len());
            input.extend([0xc0, 0]);
        }
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let (mut decoder, mut start) = (Decoder::default(), 0);
            while start < input.len() {
                let end =
                    (start.max(greeting) + 1 + rng.usize(..200) * rng.usize(..2)).min(input.len());
                let found = decoder.decode(input[start..end].to_vec());
                let whole = packets.iter().filter(|it| start <= it.start && it.end <= end);
                let whole = Vec::from_iter(whole.map(|it| it.start - start..it.end - start));
                assert_eq!(found.topics, "t".repeat(whole.len()));
                assert_eq!(Vec::from_iter(found.publishes.into_iter().map(|it| it.packet)), whole);
                start = end;
            }
        }
    }
}
