//! What the store's events take in memory.

use foldhash::HashMap;

use crate::types::event::SharedEvent;

/// What an event and a reference to it take, roughly, beyond the event's own bytes.
const EVENT_OVERHEAD: u64 = 160;
const REFERENCE_OVERHEAD: u64 = 48;
/// An event may be all that keeps its publisher's names. Those of a usual length are not counted.
const USUAL_NAMES: usize = 64;

/// Counts an event once, however many queues hold it.
#[derive(Default)]
pub(super) struct Usage {
    pub bytes: u64,
    references: HashMap<usize, u32>,
}

impl Usage {
    pub fn add(&mut self, event: &SharedEvent) {
        let references = self.references.entry(event.address()).or_default();
        self.bytes += cost(event, *references);
        *references += 1;
    }

    pub fn remove(&mut self, event: &SharedEvent) {
        let others = self.references.remove(&event.address()).map_or(0, |all| all - 1);
        self.bytes -= cost(event, others);
        if others > 0 {
            self.references.insert(event.address(), others);
        }
    }

    /// Gives up the room that a flood has left in its table.
    pub fn shrink(&mut self) {
        if self.references.capacity() > 8 * self.references.len().max(super::REMOVED_PER_TURN) {
            self.references.shrink_to(2 * self.references.len());
        }
    }
}

/// What one more reference to `event` takes.
pub(super) fn cost(event: &SharedEvent, other_references: u32) -> u64 {
    if other_references > 0 {
        return REFERENCE_OVERHEAD;
    }
    let publisher = event.view().publisher();
    let names = publisher.client().len() + publisher.user().map_or(0, str::len);
    REFERENCE_OVERHEAD + EVENT_OVERHEAD + event.size() + names.saturating_sub(USUAL_NAMES) as u64
}
