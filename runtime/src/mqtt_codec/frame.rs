//! Finding where one packet ends and the next begins.

use super::{Decoded, Violation, code};

/// One whole packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub first: u8,
    pub body: &'a [u8],
    /// Whether its length took more bytes than it needed, which only MQTT 5 forbids.
    pub is_padded: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Split<'a> {
    /// A packet, and what follows it.
    Whole(Frame<'a>, &'a [u8]),
    /// At least this many more bytes belong to the packet.
    Short(usize),
}

impl<'a> Frame<'a> {
    /// Splits off the first packet. One of more than `max_size` bytes is refused by its header.
    #[inline(always)]
    pub fn split(input: &'a [u8], max_size: usize) -> Decoded<Split<'a>> {
        let mut length = 0;
        for position in 1..5 {
            let Some(&byte) = input.get(position) else { return Ok(Split::Short(1)) };
            length |= usize::from(byte & 0x7f) << (7 * (position - 1));
            if byte >= 0x80 {
                continue;
            }
            if position + 1 + length > max_size {
                let why = "a packet is larger than `mqtt.max-packet-size` allows";
                return Err(Violation { code: code::PACKET_TOO_LARGE, why });
            }
            let rest = &input[position + 1..];
            let is_padded = byte == 0 && position > 1;
            return Ok(match rest.split_at_checked(length) {
                Some((body, rest)) => Split::Whole(Self { first: input[0], body, is_padded }, rest),
                None => Split::Short(length - rest.len()),
            });
        }
        Err(Violation::malformed("a packet's length takes more than four bytes"))
    }
}
