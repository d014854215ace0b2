//! The unsent bytes of a stream, as server-sent events.
//!
//! A client's text only ever stands in JSON of one line, so it cannot forge a field.

use std::collections::VecDeque;
use std::fmt::Write;
use std::mem;

use bytes::Bytes;

use super::WriteEvent;
use crate::query::operator::json::write_event;
use crate::types::delivery::Delivery;
use crate::types::json_text::write_string;
use crate::types::refusal::Refusal;

/// Hyper takes so much at a time, which leaves a backlog here, where it is counted.
const CHUNK: usize = 64 << 10;

/// How a stream writes its events.
#[derive(Clone, Copy, Default)]
pub(super) enum Style {
    #[default]
    Plain,
    /// With the positions of the subscriptions that matched.
    Numbered,
    CloudEvents(WriteEvent),
}

#[derive(Default)]
pub(super) struct Feed {
    pub style: Style,
    /// Each is allocated by itself, and so is freed once it is sent.
    full_chunks: VecDeque<Bytes>,
    last_chunk: Vec<u8>,
    /// Events that found no room, and of which the client has not been told.
    dropped: u64,
    /// The length below which the kernel, which has found too little room, wants to hear.
    awaited_length: Option<usize>,
}

impl Feed {
    pub fn len(&self) -> usize {
        self.full_chunks.len() * CHUNK + self.last_chunk.len()
    }

    /// Gives up what is unsent. The stream cannot go on after that.
    pub fn discard(&mut self) {
        (self.full_chunks, self.last_chunk) = Default::default();
    }

    /// Whether the next [`take`](Self::take) leaves nothing.
    pub fn is_short(&self) -> bool {
        self.len() <= CHUNK
    }

    /// Whether less than `limit` is unsent. If not, [`take_room`](Self::take_room) says when.
    pub fn check_room(&mut self, limit: usize) -> bool {
        let has_room = self.len() < limit;
        if !has_room {
            self.awaited_length = Some(limit);
        }
        has_room
    }

    /// Whether there is now the room that the kernel waits for.
    pub fn take_room(&mut self) -> bool {
        let length = self.len();
        self.awaited_length.take_if(|limit| length < *limit).is_some()
    }

    pub fn count_drop(&mut self) {
        self.dropped += 1;
    }

    pub fn deliver(&mut self, delivery: &Delivery<'_>, json: &mut String) {
        self.report_drops();
        match self.style {
            Style::Plain => write_event(json, delivery.event),
            Style::Numbered => {
                write_event(json, delivery.event);
                add_positions(json, delivery.identifiers);
            }
            Style::CloudEvents(write) => {
                if !write(json, delivery.event) {
                    self.field("event", "plain");
                    write_event(json, delivery.event);
                }
            }
        }
        self.data(json);
        json.clear();
        json.shrink_to(CHUNK);
    }

    /// Adds an event from a mailbox.
    pub fn deliver_kept(&mut self, cursor: &str, json: &str) {
        self.field("id", cursor);
        self.data(json);
    }

    pub fn report_lost(&mut self, count: u64) {
        self.field("event", "lost");
        self.data(&format!(r#"{{"lost":{count}}}"#));
    }

    /// Says that the client's last id means nothing here, and has it forget that id.
    pub fn report_reset(&mut self, why: &Refusal) {
        self.field("id", "");
        self.report("reset", why);
    }

    pub fn report_end(&mut self, why: &Refusal) {
        self.report_drops();
        self.report("end", why);
    }

    /// The next bytes to send.
    pub fn take(&mut self) -> Option<Bytes> {
        if self.len() == 0 {
            self.report_drops();
        }
        // The allocation goes along, so that an idle stream has none.
        let chunk =
            self.full_chunks.pop_front().unwrap_or_else(|| mem::take(&mut self.last_chunk).into());
        Some(chunk).filter(|chunk| !chunk.is_empty())
    }

    fn report_drops(&mut self) {
        let count = mem::take(&mut self.dropped);
        if count > 0 {
            self.report_lost(count);
        }
    }

    fn report(&mut self, kind: &str, why: &Refusal) {
        let mut json = format!(r#"{{"code":"{}","message":"#, why.cause().code());
        write_string(&mut json, why.message());
        self.field("event", kind);
        self.data(&(json + "}"));
    }

    /// Adds the last field of an event.
    fn data(&mut self, json: &str) {
        self.field("data", json);
        self.append(b"\n");
    }

    fn field(&mut self, name: &str, value: &str) {
        debug_assert!(!value.contains(['\r', '\n']));
        self.last_chunk.reserve(
            (name.len() + value.len() + ": \n\n".len()).min(CHUNK - self.last_chunk.len()),
        );
        for part in [name, ": ", value, "\n"] {
            self.append(part.as_bytes());
        }
    }

    fn append(&mut self, mut bytes: &[u8]) {
        while let Some((end, rest)) = bytes.split_at_checked(CHUNK - self.last_chunk.len()) {
            self.last_chunk.extend_from_slice(end);
            self.full_chunks.push_back(mem::take(&mut self.last_chunk).into_boxed_slice().into());
            bytes = rest;
        }
        self.last_chunk.extend_from_slice(bytes);
    }
}

/// Adds `"subscriptions": [..]` to a JSON object. Identifiers count from 1, and positions from 0.
fn add_positions(json: &mut String, identifiers: &[u32]) {
    let mut positions: Vec<_> = identifiers.iter().map(|identifier| identifier - 1).collect();
    positions.sort_unstable();
    json.pop();
    _ = write!(json, r#","subscriptions":{positions:?}}}"#);
}
