//! The unsent bytes of a stream, as server-sent events.
//!
//! A client's text only ever stands in JSON of one line, so it cannot forge a field.

use std::mem;

use bytes::Bytes;

use super::WriteEvent;
use super::encoder::{Encoder, Json};
use super::unsent::{CHUNK, Unsent};
use crate::types::delivery::Delivery;
use crate::types::json_text::write_string;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;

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
    /// If so, the broker alone gives its events the property that becomes their id.
    pub has_since: bool,
    unsent: Unsent,
    /// Events that found no room, and of which the client has not been told.
    dropped: u64,
    /// The length below which the kernel, which has found too little room, wants to hear.
    awaited_length: Option<usize>,
}

impl Feed {
    pub fn len(&self) -> usize {
        self.unsent.len()
    }

    pub fn backlog(&self) -> usize {
        self.unsent.backlog()
    }

    pub fn memory(&self) -> usize {
        self.unsent.memory()
    }

    /// Gives up what is unsent. The stream cannot go on after that.
    pub fn discard(&mut self) {
        self.unsent = Unsent::default();
    }

    /// Whether no more is left than hyper takes at a time.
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

    pub fn deliver(&mut self, delivery: &Delivery<'_>, encoder: &mut Encoder) {
        self.report_drops();
        let special = if let Style::CloudEvents(write) = self.style { Some(write) } else { None };
        let (json, is_refused) = encoder.encode(delivery.event, special);
        if is_refused {
            self.field("event", "plain");
        }
        if self.has_since
            && let Some(offset) = delivery.event.property(Keys::OFFSET)
            && offset.parse::<u64>().is_ok()
        {
            self.field("id", offset);
        }
        self.unsent.append(b"data: ");
        // The positions go before the object's closing brace.
        let is_numbered = matches!(self.style, Style::Numbered);
        let cut = usize::from(is_numbered);
        match json {
            Json::Small(json) => self.unsent.append(&json.as_bytes()[..json.len() - cut]),
            Json::Large(json) => self.unsent.append_shared(json, json.len() - cut),
        }
        if is_numbered {
            self.unsent.append(closing_with_positions(delivery.identifiers).as_bytes());
        }
        self.unsent.append(b"\n\n");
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

    /// Passes on what the broker has said in granting a subscription.
    pub fn report_warning(&mut self, warning: &str) {
        let mut json = r#"{"message":"#.to_owned();
        write_string(&mut json, warning);
        self.field("event", "warning");
        self.data(&(json + "}"));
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
        self.unsent.take()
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
        self.unsent.append(b"\n");
    }

    fn field(&mut self, name: &str, value: &str) {
        debug_assert!(!value.contains(['\r', '\n']));
        for part in [name, ": ", value, "\n"] {
            self.unsent.append(part.as_bytes());
        }
    }
}

/// Ends a JSON object with `"subscriptions": [..]`. Identifiers count from 1, and positions from 0.
fn closing_with_positions(identifiers: &[u32]) -> String {
    let mut positions: Vec<_> = identifiers.iter().map(|identifier| identifier - 1).collect();
    positions.sort_unstable();
    format!(r#","subscriptions":{positions:?}}}"#)
}
