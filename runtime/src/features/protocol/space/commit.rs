//! How changes take effect, or are undone. A write or take outside a transaction is a commit of
//! its own.

use super::TupleSpace;
use super::endings::Ending;
use super::records::{self, TUPLES};
use super::repeats::{TAKEN, TakeKey};
use super::transactions::{Changes, TransactionId, not_open};
use super::tuples::{Audience, TupleId};
use crate::features::common::request::connection_gone;
use crate::plugin::{Context, Ticket};
use crate::storage::{Batch, Change, Record, StoreError, Written};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// The most leases that end at a stretch.
const LEASES_AT_ONCE: usize = 1024;
/// With so many tuples revealed, further endings go by the time slice.
const FEW: usize = 256;

/// Changes on their way to the store. Until they are there, nobody finds their tuples.
pub(super) struct Commit {
    pub changes: Changes,
    pub ticket: Ticket,
    pub reply: String,
    pub taker: Taker,
    /// Set for a take whose reply is kept for a repeat.
    pub key: Option<TakeKey>,
}

/// Who is to get the tuple in a commit's reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Taker {
    /// The reply holds none.
    Nobody,
    Waiting(SessionId),
    Gone,
}

/// When a commit that has taken effect is answered.
#[derive(Clone, Copy)]
pub(super) enum Answer {
    AtOnce,
    /// Once its notifications are stored too.
    OnceNotified,
}

impl TupleSpace {
    pub(super) fn commit(&mut self, commit: Commit, cx: &mut Context<'_>) {
        // The store's word on earlier trouble spares it work that would fail.
        if let Err(refusal) = cx.check_store_health() {
            return self.refuse(commit, refusal, cx);
        }
        if !cx.store_is_persistent() {
            return self.succeed(commit, cx);
        }
        // A transaction has hidden its takes already.
        if commit.taker != Taker::Nobody {
            commit.changes.takes.iter().for_each(|id| self.tuples.show_to(*id, Audience::Nobody));
        }
        self.end(commit.taker, Ending::Encode(commit, TupleId::default(), Vec::new()), cx);
    }

    /// Gives the store a commit, whose writes are these `records`. All that is written in one turn
    /// is one batch, which makes it atomic.
    pub(super) fn store(&mut self, commit: Commit, records: Vec<Record>, cx: &mut Context<'_>) {
        let mut written = Written::Now;
        for record in records {
            written = cx.write(Change::Note(record));
        }
        for &id in &commit.changes.takes {
            written = cx.write(Change::Strike(TUPLES, records::key(id)));
            if let Some(key) = &commit.key {
                cx.write(Change::Note(key.record(id, &commit.reply, cx.now())));
            }
        }
        match written {
            Written::Now => self.succeed(commit, cx),
            Written::With(batch) => self.commits.push_back((batch, commit)),
        }
    }

    /// Begins an ending, or has it wait for earlier ones. A single take never waits, since its
    /// taker might go meanwhile.
    fn end(&mut self, taker: Taker, ending: Ending, cx: &mut Context<'_>) {
        if taker != Taker::Nobody || self.endings.is_empty() && self.revealed.len() < FEW {
            self.end_now(ending, cx);
        } else {
            self.endings.push(ending, cx);
        }
    }

    pub(super) fn finish_commits(
        &mut self,
        batch: Batch,
        result: &Result<(), StoreError>,
        cx: &mut Context<'_>,
    ) {
        if result.is_ok() {
            self.rewritten.clear();
        }
        let done = self.notified.partition_point(|(own, ..)| *own <= batch);
        self.notified.drain(..done).for_each(|(_, ticket, reply)| cx.reply(ticket, Ok(reply)));
        while self.commits.front().is_some_and(|(own, _)| *own <= batch)
            && let Some((_, commit)) = self.commits.pop_front()
        {
            match result {
                Ok(()) if commit.taker != Taker::Gone => self.succeed(commit, cx),
                Ok(()) => self.fail(commit, connection_gone(), cx),
                Err(error) => self.fail(commit, error.into(), cx),
            }
        }
    }

    fn succeed(&mut self, commit: Commit, cx: &mut Context<'_>) {
        let is_stored_write = !commit.changes.writes.is_empty() && cx.store_is_persistent();
        let when = if is_stored_write { Answer::OnceNotified } else { Answer::AtOnce };
        self.end(commit.taker, Ending::Apply(commit, when), cx);
    }

    /// Replies to a commit that has taken effect.
    pub(super) fn answer(&mut self, commit: Commit, when: Answer, cx: &mut Context<'_>) {
        match when {
            Answer::AtOnce => cx.reply(commit.ticket, Ok(commit.reply)),
            Answer::OnceNotified => self.notifying.push((commit.ticket, commit.reply)),
        }
    }

    fn refuse(&mut self, commit: Commit, refusal: Refusal, cx: &mut Context<'_>) {
        self.end(commit.taker, Ending::Undo(commit.changes), cx);
        cx.reply(commit.ticket, Err(refusal));
    }

    /// Has the replies to writes wait for the queues that their notifications have just entered. A
    /// crash before those are synced loses them, but then the writer has had no reply.
    pub(super) fn await_notifications(&mut self, cx: &mut Context<'_>) {
        for (ticket, reply) in std::mem::take(&mut self.notifying) {
            match cx.unfinished_batch() {
                Some(batch) => self.notified.push_back((batch, ticket, reply)),
                None => cx.reply(ticket, Ok(reply)),
            }
        }
    }

    /// A batch whose sync has failed may have reached the disk even so. It is reversed there too.
    fn fail(&mut self, commit: Commit, refusal: Refusal, cx: &mut Context<'_>) {
        for &id in &commit.changes.writes {
            cx.write(Change::Delete(TUPLES, records::key(id)));
        }
        for &id in commit.changes.takes.iter().filter(|id| self.rewritten.insert(**id)) {
            if let Some((tuple, _)) = self.tuples.get(id) {
                cx.write(Change::Put(records::encode(id, tuple)));
            }
            cx.write(Change::Delete(TAKEN, records::key(id)));
        }
        self.refuse(commit, refusal, cx);
    }

    /// Ends a transaction, and the waits within it.
    pub(super) fn close(&mut self, id: TransactionId, cx: &mut Context<'_>) -> Changes {
        self.refuse_waiters(self.waiters.within(id), &not_open(id), cx);
        self.transactions.end(id)
    }

    pub(super) fn roll_back(&mut self, id: TransactionId, cx: &mut Context<'_>) {
        let changes = self.close(id, cx);
        self.endings.push(Ending::Undo(changes), cx);
    }

    /// Lets a tuple be found, by those who wait first.
    pub(super) fn reveal(&mut self, id: TupleId, to: Audience, cx: &mut Context<'_>) {
        self.tuples.show_to(id, to);
        self.announce(id);
        cx.ask_for_gates();
    }

    /// Has a tuple offered to those who wait, and to those whose search has passed it.
    pub(super) fn announce(&mut self, id: TupleId) {
        self.revealed.insert(id);
        self.missed.values_mut().for_each(|missed| missed.note(id));
    }

    pub(super) fn end_leases(&mut self, cx: &mut Context<'_>) {
        for _ in 0..LEASES_AT_ONCE {
            let Some((_, id)) = self.tuples.next_lease().filter(|(end, _)| *end <= cx.now()) else {
                return;
            };
            self.remove(id, cx);
        }
    }

    /// Removes a tuple without waiting for the store.
    pub(super) fn remove(&mut self, id: TupleId, cx: &mut Context<'_>) {
        self.tuples.remove(id);
        if cx.store_is_persistent() {
            cx.write(Change::Delete(TUPLES, records::key(id)));
        }
    }
}
