//! `limits.memory`: what is in use, who holds it, and who may have more.
//!
//! The allocator knows what is in use. Who holds it is only asked when that is over half the limit,
//! so nothing is counted on the message path. *Buffers* are what closing a connection frees. All
//! else is *state*, which cannot be taken back, and is therefore refused well before the limit.

use super::Context;
use crate::query::stored_filters;
use crate::types::ids::ConnectionId;
use crate::types::refusal::Refusal;

/// A holder of less than this is served from a reserve, which larger ones cannot use up.
const SMALL_HOLDER: u64 = 64 << 10;

/// The bound on a broker's memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit {
    /// The most bytes that may be in use.
    pub bytes: u64,
    /// Reads how many are. Without it, the kernel adds up what the features report.
    pub in_use: Option<fn() -> u64>,
}

impl MemoryLimit {
    /// No bound at all.
    pub const NONE: Self = Self { bytes: u64::MAX, in_use: None };

    #[inline]
    pub(crate) fn at(&self, mark: Mark) -> u64 {
        self.bytes / 16 * mark as u64
    }
}

/// The levels at which the broker acts, in sixteenths of the limit.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// From this much in use, holders are counted, and caches are given up.
    Tight = 8,
    /// State stops here. The more that a holder has, the sooner it is refused.
    State = 10,
    /// Small holders go on up to here.
    SmallState = 11,
    /// From this much state, no client is let in.
    Clients = 13,
    /// From this much in use, the largest holders are disconnected.
    Disconnect = 14,
}

pub(crate) struct Memory {
    pub limit: MemoryLimit,
    pub is_tight: bool,
    /// The sums of the last count.
    pub buffers: u64,
    pub state: u64,
    /// During a count, what closing each connection would free.
    pub by_connection: Vec<u64>,
}

impl Memory {
    pub fn new(limit: MemoryLimit) -> Self {
        Self { limit, is_tight: false, buffers: 0, state: 0, by_connection: Vec::new() }
    }

    pub fn in_use(&self) -> u64 {
        self.limit.in_use.map_or(self.buffers + self.state, |read| read())
    }

    /// Refuses unless the state, and `extra` bytes, stay under `mark`.
    pub fn check(&self, mark: Mark, extra: u64) -> Result<(), Refusal> {
        // What fitted before a restart must fit again, though the store's records are in memory too.
        let leeway = if stored_filters::is_restoring() { self.limit.bytes / 8 } else { 0 };
        let state = self.in_use().saturating_sub(self.buffers + leeway);
        if state.saturating_add(extra) < self.limit.at(mark) {
            return Ok(());
        }
        let remedy = "; raise that, or end the persistent sessions that are no longer used";
        Err(Refusal::limit("the broker is short of memory: it is near `limits.memory`")
            .with_log_note(remedy.to_owned()))
    }

    pub fn attribute(&mut self, to: ConnectionId, bytes: u64) {
        if let Some(held) = self.by_connection.get_mut(to.index()) {
            *held += bytes;
        }
    }
}

impl Context<'_> {
    /// The value of `limits.memory`, in bytes.
    pub fn memory_limit(&self) -> u64 {
        self.memory.limit.bytes
    }

    /// Whether over half of `limits.memory` is in use.
    #[inline]
    pub fn is_memory_tight(&self) -> bool {
        self.memory.is_tight
    }

    /// Says whether a client for which a plug-in keeps `held` bytes may have more kept.
    ///
    /// # Errors
    ///
    /// Memory is short, and those who hold most are refused first.
    pub fn check_memory(&self, held: u64) -> Result<(), Refusal> {
        match held {
            ..SMALL_HOLDER => self.memory.check(Mark::SmallState, 0),
            _ => self.memory.check(Mark::State, held / 2),
        }
    }

    /// At [`CountMemory`](crate::plugin::Lifecycle::CountMemory), reports bytes that are freed when
    /// `connection` is closed.
    pub fn count_buffers(&mut self, connection: ConnectionId, bytes: u64) {
        self.memory.buffers += bytes;
        self.memory.attribute(connection, bytes);
    }

    /// At [`CountMemory`](crate::plugin::Lifecycle::CountMemory), reports bytes that closing no
    /// connection would free.
    pub fn count_state(&mut self, bytes: u64) {
        self.memory.state += bytes;
    }
}
