//! Decoding the pages that have been read. An event that many read is in memory once.

use std::rc::Rc;

use foldhash::HashMap;

use super::job::StoredPage;
use super::segments::{Events, Location, Position};
use crate::storage::Page;
use crate::storage::record::{decode_event, decode_message};
use crate::types::event::{Identity, SharedEvent, WeakEvent};

/// A smaller event is worth looking for only if several queues have it.
const LEAST_SOUGHT: u32 = 1 << 10;

#[derive(Default)]
pub(super) struct Decoder {
    known: HashMap<Position, WeakEvent>,
    /// When it has so many, those that are gone are forgotten.
    prune_at: usize,
    publisher: Rc<Identity>,
}

impl Decoder {
    /// Gives `None` for a page that is damaged.
    pub fn decode(&mut self, page: StoredPage) -> Option<Page> {
        Some(match page {
            StoredPage::Queue { entries, events, next } => {
                let mut messages = Vec::with_capacity(entries.len());
                for (entry, bytes) in entries.iter().zip(each(&events)) {
                    let event = self.event(entry.event, bytes)?;
                    messages.push((entry.number, decode_message(&entry.wrapping, event)?));
                }
                Page::Queue { messages, next }
            }
            StoredPage::Retained { versions, events, next } => {
                let all = versions.iter().zip(each(&events));
                let all =
                    all.map(|(&(version, at), bytes)| Some((version, self.event(at, bytes)?)));
                Page::Retained { events: all.collect::<Option<_>>()?, next }
            }
            StoredPage::Sizes(sizes) => Page::Sizes(sizes),
            StoredPage::Backup { path, bytes } => Page::Backup { path, bytes },
        })
    }

    /// The event as somebody holds it already, or else as `bytes` have it.
    fn event(&mut self, at: Location, bytes: &[u8]) -> Option<SharedEvent> {
        if at.sharers <= 1 && at.length < LEAST_SOUGHT {
            return decode_event(bytes, &mut self.publisher);
        }
        if self.known.len() >= self.prune_at {
            self.known.retain(|_, known| known.upgrade().is_some());
            self.prune_at = 2 * self.known.len() + 1024;
        }
        let known = self.known.entry(at.start).or_default();
        known.upgrade().or_else(|| {
            decode_event(bytes, &mut self.publisher).inspect(|event| *known = event.downgrade())
        })
    }
}

fn each(events: &Events) -> impl Iterator<Item = &[u8]> {
    events.ranges.iter().map(|range| &events.bytes[range.clone()])
}
