//! The events that a sink has rejected, which are kept among its records.

use std::rc::Rc;

use crate::plugin::Context;
use crate::plugin::derive::Plugin;
use crate::storage::record::{decode_event, encode_event};
use crate::types::event::SharedEvent;
use crate::types::refusal::Refusal;

const PREFIX: &str = "$rejected/";

/// Records are held in memory too. Past this many bytes, a rejected event holds up its queue.
const MAX_SIZE: usize = 64 << 20;

/// A sink's count of what it has set aside.
#[derive(Default)]
pub(super) struct Rejected {
    size: usize,
}

impl Rejected {
    /// Those of earlier runs, each with its key, from the oldest.
    pub fn recover<P: Plugin>(&mut self, cx: &mut Context<'_>) -> Vec<(Box<str>, SharedEvent)> {
        let (records, mut publisher) = (cx.records::<P>(), Rc::default());
        let own = records.iter().filter(|(key, _)| key.starts_with(PREFIX));
        own.inspect(|(_, value)| self.size += value.len())
            .filter_map(|(key, value)| Some((key.into(), decode_event(value, &mut publisher)?)))
            .collect()
    }

    pub fn keep<P: Plugin>(
        &mut self,
        event: &SharedEvent,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let value = encode_event(&event.view());
        let size = self.size + value.len();
        if size > MAX_SIZE {
            return Err(Refusal::limit("64 MiB of its events have been set aside already"));
        }
        let key = format!("{PREFIX}{:020}", cx.new_serial());
        cx.records::<P>().put(&key, value).map(|()| self.size = size)
    }

    pub fn forget<P: Plugin>(&mut self, key: &str, cx: &mut Context<'_>) {
        let mut records = cx.records::<P>();
        self.size -= records.get(key).map_or(0, <[u8]>::len);
        records.remove(key);
    }
}
