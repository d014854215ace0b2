//! The ends of transactions, which take several turns if they are large.
//!
//! Meanwhile no request is served and no waiter is offered a tuple, so nobody sees a part of one.

use std::collections::VecDeque;
use std::ops::Bound::{Excluded, Unbounded};

use super::TupleSpace;
use super::commit::{Answer, Commit};
use super::records;
use super::transactions::Changes;
use super::tuples::{Audience, TupleId};
use crate::plugin::Context;
use crate::storage::Record;

/// The most tuples in one part of an ending. The kernel routes them only afterwards, so the clock
/// cannot tell. A large one counts once more for so many bytes.
const TUPLES_AT_ONCE: u64 = 16;
const BYTES_PER_TUPLE: u64 = 16 << 10;

/// What is left to do for some changes.
pub(super) enum Ending {
    /// Its writes are encoded, up to this one. Then the store is given all of it at once.
    Encode(Commit, TupleId, Vec<Record>),
    /// It is safe, and takes effect.
    Apply(Commit, Answer),
    Undo(Changes),
}

#[derive(Default)]
pub(super) struct Endings {
    queue: VecDeque<Ending>,
    /// Whether they are left for the next turn.
    pub are_paused: bool,
}

impl Endings {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Has an ending wait behind the others.
    pub fn push(&mut self, ending: Ending, cx: &mut Context<'_>) {
        self.queue.push_back(ending);
        cx.ask_for_gates();
    }
}

impl TupleSpace {
    /// Does a part of the first ending.
    pub(super) fn go_on_ending(&mut self, cx: &mut Context<'_>) {
        let Some(ending) = self.endings.queue.pop_front() else { return };
        self.end_now(ending, cx);
        cx.spend_unknown();
        self.endings.are_paused = !self.endings.is_empty() && cx.is_out_of_time();
    }

    /// Does a part of an ending, ahead of any others. That is all of it if it has one tuple.
    pub(super) fn end_now(&mut self, mut ending: Ending, cx: &mut Context<'_>) {
        let mut done = 0;
        while let Some(bytes) = self.end_tuple(&mut ending, cx) {
            if done >= TUPLES_AT_ONCE {
                self.endings.queue.push_front(ending);
                return cx.ask_for_gates();
            }
            done += 1 + bytes / BYTES_PER_TUPLE;
        }
        match ending {
            Ending::Encode(commit, _, records) => self.store(commit, records, cx),
            Ending::Apply(commit, when) => self.answer(commit, when, cx),
            Ending::Undo(_) => {}
        }
    }

    /// Deals with the next tuple, if there is one, and gives its size.
    fn end_tuple(&mut self, ending: &mut Ending, cx: &mut Context<'_>) -> Option<u64> {
        let id = match ending {
            Ending::Encode(commit, last, records) => {
                *last = *commit.changes.writes.range((Excluded(*last), Unbounded)).next()?;
                self.tuples.show_to(*last, Audience::Nobody);
                records.extend(self.tuples.get(*last).map(|it| records::encode(*last, it.0)));
                *last
            }
            Ending::Apply(Commit { changes, key, reply, .. }, _) => {
                if let Some(id) = changes.takes.pop() {
                    if let Some(key) = key {
                        self.repeats.remember(key.clone(), id, reply.clone(), cx.now());
                        self.repeats.trim(&self.settings, cx);
                    }
                    return Some(self.discard(id));
                }
                let id = changes.writes.pop_first()?;
                self.reveal(id, Audience::Everybody, cx);
                if let Some((tuple, _)) = self.tuples.get(id) {
                    cx.route(tuple.event.clone());
                }
                id
            }
            Ending::Undo(changes) => {
                if let Some(id) = changes.writes.pop_first() {
                    return Some(self.discard(id));
                }
                let id = changes.takes.pop()?;
                self.reveal(id, Audience::Everybody, cx);
                id
            }
        };
        Some(self.tuples.get(id).map_or(0, |(tuple, _)| tuple.event.size()))
    }

    fn discard(&mut self, id: TupleId) -> u64 {
        self.tuples.remove(id).map_or(0, |tuple| tuple.event.size())
    }
}
