//! The decoder of WebSocket frames. The first byte says how large the reads are.

#![no_main]

use brokersmith_runtime::wiring::websocket::{Decoded, Decoder, End};

/// The longest payload of a control frame.
const MAX_PING: usize = 125;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&cut, wire)) = input.split_first() else { return };
    let whole = decode(wire, wire.len().max(1));
    assert_eq!(decode(wire, usize::from(cut).max(1)), whole);

    let (bytes, ping, end) = whole;
    assert!(ping.is_none_or(|payload| payload.len() <= MAX_PING));
    if !matches!(end, Some(End::Refused(..))) {
        assert_eq!(bytes, carried_by(wire));
    }
});

/// The bytes for MQTT, the last ping and the end.
fn decode(wire: &[u8], cut: usize) -> (Vec<u8>, Option<Vec<u8>>, Option<End>) {
    let (mut decoder, mut bytes, mut last_ping) = (Decoder::default(), Vec::new(), None);
    for read in wire.to_vec().chunks_mut(cut) {
        let Decoded { size, ping, end } = decoder.decode(read, 0);
        bytes.extend_from_slice(&read[..size]);
        last_ping = ping.or(last_ping);
        if end.is_some() {
            return (bytes, last_ping, end);
        }
    }
    (bytes, last_ping, None)
}

/// The payloads of the data frames, read plainly from frames that keep the rules.
fn carried_by(mut wire: &[u8]) -> Vec<u8> {
    const CLOSE: u8 = 8;
    let mut bytes = Vec::new();
    while let Some((opcode, payload)) = next_frame(&mut wire) {
        match opcode {
            ..CLOSE => bytes.extend(payload),
            CLOSE => break,
            _ => {}
        }
    }
    bytes
}

fn next_frame(wire: &mut &[u8]) -> Option<(u8, Vec<u8>)> {
    let head = wire.split_off(..2)?;
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
    let length = match head[1] & 0x7f {
        126 => number(wire.split_off(..2)?),
        127 => number(wire.split_off(..8)?),
        short => short.into(),
    };
    let mask = wire.split_off(..4)?;
    let masked = wire.split_off(..length.min(wire.len()))?;
    Some((head[0] & 0x0f, masked.iter().zip(mask.iter().cycle()).map(|(a, b)| a ^ b).collect()))
}
