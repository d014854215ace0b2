//! Decoding the pages that have been read. An event that many queues read is in memory once.

use std::rc::Rc;

use foldhash::HashMap;

use super::codec;
use super::job::StoredPage;
use crate::storage::Page;
use crate::types::event::{SharedEvent, WeakEvent};

/// A smaller retained event is not worth looking for.
const LEAST_RETAINED: usize = 1 << 10;

/// What the store knows an event by. That may have been another's before.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Queued { shared_as: u64 },
    Retained { version: u64 },
}

#[derive(Default)]
pub(super) struct Decoder {
    known: HashMap<Key, WeakEvent>,
    /// When it has so many, those that are gone are forgotten.
    prune_at: usize,
}

impl Decoder {
    /// Gives `None` for a page that is damaged.
    pub fn decode(&mut self, page: StoredPage) -> Option<Page> {
        let mut publisher = Rc::default();
        let mut event = |bytes: &[u8], key: Option<Key>| {
            let event = codec::decode_event(bytes, &mut publisher)?;
            Some(match key {
                Some(key) => self.share(key, event),
                None => event,
            })
        };
        Some(match page {
            StoredPage::Queue(rows, next) => {
                let messages = rows.iter().map(|row| {
                    let key =
                        (row.shared_as != 0).then_some(Key::Queued { shared_as: row.shared_as });
                    Some((
                        row.number,
                        codec::decode_message(&row.wrapping, event(&row.event, key)?)?,
                    ))
                });
                Page::Queue { messages: messages.collect::<Option<_>>()?, next }
            }
            StoredPage::Sizes(sizes) => Page::Sizes(sizes),
            StoredPage::Retained(rows, next) => {
                let events = rows.iter().map(|&(version, ref bytes)| {
                    let key = (bytes.len() >= LEAST_RETAINED).then_some(Key::Retained { version });
                    Some((version, event(bytes, key)?))
                });
                Page::Retained { events: events.collect::<Option<_>>()?, next }
            }
        })
    }

    /// The same event as somebody holds it already, or else this one.
    fn share(&mut self, key: Key, event: SharedEvent) -> SharedEvent {
        if self.known.len() >= self.prune_at {
            self.known.retain(|_, known| known.upgrade().is_some());
            self.prune_at = 2 * self.known.len() + 1024;
        }
        let known = self.known.entry(key).or_default();
        known.upgrade().filter(|held| *held == event).unwrap_or_else(|| {
            *known = event.downgrade();
            event
        })
    }
}
