//! The clients whose operators hold memory.

use foldhash::HashMap;

use crate::features::common::operator_memory::{self, OperatorMemory};
use crate::plugin::{Context, Metric};
use crate::types::ids::SessionId;

const EVICTED: &str = "its operators hold the most, and the broker is near `limits.memory`";

#[derive(Default)]
pub(super) struct Holders {
    by_client: HashMap<SessionId, OperatorMemory>,
    /// Of clients that have gone, and whose shared groups go on.
    left_behind: Vec<OperatorMemory>,
    /// Whether any may have been stopped from growing.
    are_restricted: bool,
}

impl Holders {
    pub fn get(&self, client: SessionId) -> Option<&OperatorMemory> {
        self.by_client.get(&client)
    }

    pub fn insert(&mut self, client: SessionId, memory: OperatorMemory) {
        self.by_client.insert(client, memory);
    }

    /// The session has ended.
    pub fn forget(&mut self, client: SessionId) {
        if let Some(memory) = self.by_client.remove(&client).filter(OperatorMemory::is_in_use) {
            if self.left_behind.len() == self.left_behind.capacity() {
                self.left_behind.retain(OperatorMemory::is_in_use);
            }
            self.left_behind.push(memory);
        }
    }

    /// Serves a count of memory.
    pub fn count(&mut self, cx: &mut Context<'_>) {
        self.are_restricted = true;
        let Some((holder, evictions)) = operator_memory::count(self.all(), cx) else { return };
        cx.counters.add(Metric::Evictions, evictions);
        match holder {
            Some(client) => (0..evictions).for_each(|_| cx.count_drop(client, EVICTED)),
            None => {
                cx.counters.count_drops(EVICTED, evictions);
                log::warn!("a shared group lost {evictions} parts of its state: {EVICTED}");
            }
        }
    }

    /// Lets all grow again once there is memory, since that is then no longer counted.
    #[inline]
    pub fn relax(&mut self, cx: &Context<'_>) {
        if self.are_restricted && !cx.is_memory_tight() {
            self.are_restricted = false;
            self.all().for_each(|(_, memory)| memory.allow_growth());
        }
    }

    fn all(&self) -> impl Iterator<Item = (Option<SessionId>, &OperatorMemory)> + Clone {
        let of_clients = self.by_client.iter().map(|(client, memory)| (Some(*client), memory));
        of_clients.chain(self.left_behind.iter().map(|memory| (None, memory)))
    }
}
