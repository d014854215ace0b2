//! Wills in a store that brokers share. Only the broker that holds a session may publish its will.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{OwnedWill, Wills, publish};
use crate::plugin::{Context, Custody};
use crate::storage::Batch;
use crate::types::ids::SessionId;
use crate::types::time::Time;

/// What the store has said of this broker's sessions, and the wills that depend on it.
#[derive(Debug, Default)]
pub(super) struct Shared {
    /// Until when no session is taken from this broker unasked.
    lease: Time,
    /// Until when the client of the session that is being restored may come back.
    grace: Time,
    /// The serial number of the last session that was lost.
    lost: Option<u64>,
    /// The sessions whose will waits because their broker is gone, not their client.
    pub orphans: HashSet<SessionId>,
    /// The wills that are due if their batch finds their session, by its serial number, still here.
    unconfirmed: VecDeque<(Batch, u64, OwnedWill)>,
}

impl Shared {
    /// Whether the will of `session` is another broker's by now.
    pub fn has_lost(&self, session: SessionId, cx: &Context<'_>) -> bool {
        self.lost == Some(cx.session(session).serial())
    }

    /// Notes a will whose client was connected to the end, and gives the time when it is due.
    pub fn adopt(&mut self, session: SessionId, due: Time, cx: &Context<'_>) -> Time {
        if !cx.store_is_shared() {
            return due;
        }
        self.orphans.insert(session);
        match cx.session(session).kept() {
            Some(_) => due.max(self.grace),
            // As ever, a delay ends with the session.
            None => self.grace,
        }
    }
}

impl Wills {
    pub fn follow_custody(&mut self, news: Custody<'_>, cx: &mut Context<'_>) {
        match news {
            Custody::Lease(until) => self.shared.lease = until,
            Custody::Grace(until) => self.shared.grace = until,
            Custody::Lost(serial) => {
                self.shared.lost = Some(serial);
                self.shared.unconfirmed.retain(|(_, other, _)| *other != serial);
            }
            Custody::Claimed(session, _) if !self.shared.orphans.contains(&session) => {}
            Custody::Claimed(session, by) if by.user() == cx.session(session).identity().user() => {
                self.withdraw(session, cx);
            }
            Custody::Claimed(session, _) => self.execute(session, cx),
        }
    }

    /// Gives back a will that has just been taken out of the store, unless another broker may have
    /// published it. Then that write must succeed first.
    pub(super) fn confirm(
        &mut self,
        session: SessionId,
        will: OwnedWill,
        cx: &Context<'_>,
    ) -> Option<OwnedWill> {
        let is_in_doubt = cx.store_is_shared() && self.shared.lease < cx.now() && !self.is_stopping;
        let Some(batch) = cx.unfinished_batch().filter(|_| is_in_doubt) else { return Some(will) };
        self.shared.unconfirmed.push_back((batch, cx.session(session).serial(), will));
        None
    }

    /// Publishes the wills that have waited for the batches up to this one.
    pub fn publish_confirmed(&mut self, written: Batch, cx: &mut Context<'_>) {
        let count = self.shared.unconfirmed.partition_point(|(batch, ..)| *batch <= written);
        for (.., (will, client)) in self.shared.unconfirmed.drain(..count) {
            publish(&will, &client, cx);
        }
    }

    /// Ends a session that was restored only for its will, once that is gone.
    pub(super) fn end_if_done(&self, id: SessionId, cx: &mut Context<'_>) {
        let session = cx.session(id);
        let lasts = session.kept().is_some() || session.is_mailbox() || session.is_taken();
        if cx.store_is_shared() && !lasts && !self.waiting.contains_key(&id) {
            cx.end_session(id);
        }
    }
}
