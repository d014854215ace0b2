//! The events that a sink has rejected, which are kept among its records.

use std::rc::Rc;

use crate::plugin::Context;
use crate::storage::record::{decode_event, encode_event};
use crate::types::event::SharedEvent;
use crate::types::refusal::Refusal;

const PREFIX: &str = "$rejected/";

/// Records are held in memory too. Past this many bytes, a rejected event holds up its queue.
const MAX_SIZE: usize = 64 << 20;

/// What one sink has set aside.
pub(super) struct Rejected {
    sink: &'static str,
    pub count: u64,
    size: usize,
}

impl Rejected {
    pub fn new(sink: &'static str) -> Self {
        Self { sink, count: 0, size: 0 }
    }

    /// Each with its key, from the oldest.
    pub fn all(&mut self, cx: &mut Context<'_>) -> Vec<(Box<str>, SharedEvent)> {
        let (records, mut publisher) = (cx.records_of(self.sink), Rc::default());
        let own = || records.iter().filter(|(key, _)| key.starts_with(PREFIX));
        (self.count, self.size) = (own().count() as u64, own().map(|(_, it)| it.len()).sum());
        own()
            .filter_map(|(key, it)| Some((key.into(), decode_event(it, &mut publisher)?)))
            .collect()
    }

    pub fn keep(&mut self, event: &SharedEvent, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let value = encode_event(&event.view());
        let size = self.size + value.len();
        if size > MAX_SIZE {
            return Err(Refusal::limit("64 MiB of its events have been set aside already"));
        }
        let key = format!("{PREFIX}{:020}", cx.new_serial());
        cx.records_of(self.sink).put(&key, value)?;
        (self.count, self.size) = (self.count + 1, size);
        Ok(())
    }

    pub fn forget(&mut self, key: &str, cx: &mut Context<'_>) {
        let mut records = cx.records_of(self.sink);
        self.size -= records.get(key).map_or(0, <[u8]>::len);
        self.count -= u64::from(records.remove(key));
    }
}
