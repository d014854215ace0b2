//! Keeps the packet ids of QoS 2 in step when one broker has lost a session that the other has kept.
//!
//! A receiver takes an event for a repeat while its id has yet to be released. So an id that its
//! sender has forgotten would swallow the next event that has it.

use std::collections::BTreeSet;

use crate::types::ids::PacketId;

/// What has become of the bridge's session at the other broker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Session {
    New,
    Resumed,
    /// MQTT 3.1 does not say.
    Unknown,
}

#[derive(Default)]
pub(super) struct PacketIds {
    /// Whether the ids that have come in are of a session that is no longer the one there.
    pub are_received_stale: bool,
    /// With `local-clean-session`: the unreleased ids that earlier sessions here had received.
    pub carried_over: BTreeSet<PacketId>,
    /// For so many more new events, the other broker may hold their ids for earlier ones.
    doubtful: u16,
    /// The id that the queue here has used last.
    latest: u16,
}

impl PacketIds {
    /// The other broker has accepted a connection. It `has_moved` if the last was to another address.
    pub fn accepted(&mut self, session: Session, has_moved: bool) {
        if session == Session::New || has_moved {
            self.are_received_stale = true;
            self.carried_over.clear();
            self.doubtful = if session == Session::New { 0 } else { u16::MAX };
        }
    }

    /// The queue here is a new one, and the session there may not be.
    pub fn begin_anew(&mut self) {
        self.doubtful = u16::MAX;
    }

    pub fn note_used(&mut self, id: PacketId) {
        self.latest = id.get();
    }

    /// Counts a new event, and says whether its id must be released there before QoS 2 can use it.
    pub fn next_is_doubtful(&mut self) -> bool {
        let is_doubtful = self.doubtful > 0;
        self.doubtful -= u16::from(is_doubtful);
        is_doubtful
    }

    /// An id as far as can be from those that the queue has under way, and above `taken`.
    pub fn spare(&self, taken: usize) -> PacketId {
        let taken = u16::try_from(taken).unwrap_or(u16::MAX);
        PacketId::MIN.saturating_add(self.latest.wrapping_add(u16::MAX / 2).max(taken))
    }
}

/// All that there are.
pub(super) fn all() -> impl Iterator<Item = PacketId> {
    (1..=u16::MAX).filter_map(PacketId::new)
}
