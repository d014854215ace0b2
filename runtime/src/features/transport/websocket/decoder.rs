//! From a client's frames, cut anywhere, to the bytes that they carry. Nothing is kept between
//! reads but a header or a control frame that was cut, so a frame of any size costs no memory.

use std::io::Cursor;
use std::mem;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

const MAX_HEADER: usize = 14;
const MAX_CONTROL_PAYLOAD: u64 = 125;

/// Where a client's frames have got to.
#[derive(Default)]
pub struct Decoder {
    /// The frame whose payload comes next. Without one, a header does.
    frame: Option<Frame>,
    /// What has come of a header, or of a control frame's payload.
    partial: Vec<u8>,
    /// Whether a message has begun, and its final frame has not.
    is_in_message: bool,
}

struct Frame {
    opcode: OpCode,
    /// Turned so that it begins at the next byte.
    mask: [u8; 4],
    left: u64,
}

/// What some input came to.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    /// How many bytes for MQTT now stand at the start of the buffer.
    pub size: usize,
    /// The payload of the last ping. Earlier ones need no answer (RFC 6455, 5.5.3).
    pub ping: Option<Vec<u8>>,
    /// Why nothing that follows counts.
    pub end: Option<End>,
}

/// How a client's frames end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// With a close frame.
    Closed,
    /// With one that is refused, by this code and for this reason.
    Refused(CloseCode, &'static str),
}

impl Decoder {
    /// Decodes `buffer[from..]` in place.
    pub fn decode(&mut self, buffer: &mut [u8], from: usize) -> Decoded {
        let mut decoded = Decoded::default();
        decoded.end = self.take_frames(buffer, from, &mut decoded).err();
        decoded
    }

    fn take_frames(
        &mut self,
        buffer: &mut [u8],
        mut at: usize,
        decoded: &mut Decoded,
    ) -> Result<(), End> {
        loop {
            if self.frame.is_none() {
                at += self.take_header(&buffer[at..])?;
            }
            let Some(frame) = &mut self.frame else { return Ok(()) };
            let count = frame.unmask(&mut buffer[at..]);
            let payload = at..at + count;
            at += count;
            if let OpCode::Data(_) = frame.opcode {
                buffer.copy_within(payload, decoded.size);
                decoded.size += count;
            } else {
                self.partial.extend_from_slice(&buffer[payload]);
            }
            let Some(whole) = self.frame.take_if(|frame| frame.left == 0) else { return Ok(()) };
            match whole.opcode {
                OpCode::Control(Control::Close) => return Err(End::Closed),
                OpCode::Control(Control::Ping) => decoded.ping = Some(mem::take(&mut self.partial)),
                _ => self.partial.clear(),
            }
        }
    }

    /// Begins a frame if its header is whole, and returns how much of `input` it took.
    fn take_header(&mut self, input: &[u8]) -> Result<usize, End> {
        let earlier = self.partial.len();
        self.partial.extend_from_slice(&input[..input.len().min(MAX_HEADER - earlier)]);
        let mut cursor = Cursor::new(&self.partial);
        let parsed = FrameHeader::parse(&mut cursor);
        let size = cursor.position() as usize;
        let Some((header, length)) = parsed.or(violation("a frame has an unknown opcode"))? else {
            return Ok(self.partial.len() - earlier);
        };
        self.partial.clear();
        self.frame = Some(self.admit(&header, length)?);
        Ok(size - earlier)
    }

    fn admit(&mut self, header: &FrameHeader, length: u64) -> Result<Frame, End> {
        let Some(mask) = header.mask else { return violation("a frame is not masked") };
        if header.rsv1 || header.rsv2 || header.rsv3 || length >> 63 != 0 {
            return violation("a frame sets a reserved bit");
        }
        match header.opcode {
            OpCode::Control(_) if header.is_final && length <= MAX_CONTROL_PAYLOAD => {}
            OpCode::Control(_) => return violation("a control frame is fragmented or too long"),
            OpCode::Data(Data::Text) => {
                let why = "MQTT travels in binary frames, and a text frame came";
                return Err(End::Refused(CloseCode::Unsupported, why));
            }
            OpCode::Data(kind) if (kind == Data::Continue) == self.is_in_message => {
                self.is_in_message = !header.is_final;
            }
            OpCode::Data(_) => return violation("a message's frames are out of order"),
        }
        Ok(Frame { opcode: header.opcode, mask, left: length })
    }
}

impl Frame {
    /// Unmasks as much of `input` as is this frame's, and returns how much that is.
    fn unmask(&mut self, input: &mut [u8]) -> usize {
        let count = usize::try_from(self.left).map_or(input.len(), |left| left.min(input.len()));
        let (words, rest) = input[..count].as_chunks_mut();
        for word in words {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(self.mask)).to_ne_bytes();
        }
        for (byte, mask) in rest.iter_mut().zip(self.mask) {
            *byte ^= mask;
        }
        self.mask.rotate_left(rest.len());
        self.left -= count as u64;
        count
    }
}

fn violation<T>(why: &'static str) -> Result<T, End> {
    Err(End::Refused(CloseCode::Protocol, why))
}

#[cfg(test)]
mod tests {
    use tungstenite::protocol::frame::Frame;

    use super::*;

    fn masked(frames: impl IntoIterator<Item = Frame>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for mut frame in frames {
            frame.header_mut().mask = Some([1, 22, 133, 244]);
            frame.format(&mut bytes).unwrap();
        }
        bytes
    }

    fn data(kind: Data, payload: &[u8], is_final: bool) -> Frame {
        Frame::message(payload.to_vec(), OpCode::Data(kind), is_final)
    }

    #[test]
    fn frames_give_the_same_bytes_wherever_they_are_cut() {
        let payload: Vec<u8> = (0..=250).cycle().take(70_000).collect();
        let wire = masked([
            data(Data::Binary, &payload[..3], false),
            Frame::ping(b"there?".to_vec()),
            data(Data::Continue, &[], false),
            Frame::pong(b"unasked".to_vec()),
            data(Data::Continue, &payload[3..300], true),
            data(Data::Binary, &payload[300..], true),
            Frame::close(None),
        ]);
        for cut in (1..=20).chain([wire.len()]) {
            let mut decoder = Decoder::default();
            let (mut bytes, mut pings, mut ends) = (Vec::new(), Vec::new(), Vec::new());
            for read in wire.clone().chunks_mut(cut) {
                let Decoded { size, ping, end } = decoder.decode(read, 0);
                bytes.extend_from_slice(&read[..size]);
                pings.extend(ping);
                ends.extend(end);
            }
            assert!(bytes == payload, "cut every {cut}");
            assert_eq!((pings, ends), (vec![b"there?".to_vec()], vec![End::Closed]));
        }
    }

    #[test]
    fn a_frame_against_the_rules_ends_the_input_after_what_came_before_it() {
        let unfinished = || data(Data::Binary, b"", false);
        for (bad, word) in [
            (b"\x82\x00".to_vec(), "masked"),
            (b"\xC2\x80mask".to_vec(), "reserved"),
            (b"\x82\xFF\x80\0\0\0\0\0\0\0mask".to_vec(), "reserved"),
            (b"\x83\x80mask".to_vec(), "opcode"),
            (b"\x09\x80mask".to_vec(), "fragmented"),
            (masked([Frame::ping(vec![0; 126])]), "too long"),
            (masked([data(Data::Text, b"a", true)]), "text"),
            (masked([data(Data::Continue, b"a", true)]), "order"),
            (masked([unfinished(), unfinished()]), "order"),
        ] {
            let mut wire = [masked([data(Data::Binary, b"good", true)]), bad].concat();
            let Decoded { size, end, .. } = Decoder::default().decode(&mut wire, 0);
            assert_eq!(&wire[..size], b"good");
            assert!(matches!(end, Some(End::Refused(_, why)) if why.contains(word)), "{end:?}");
        }
    }
}
