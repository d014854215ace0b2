//! Open transactions. They are never stored, so a restart rolls them back.

use std::collections::{BTreeMap, BTreeSet};

use super::tuples::TupleId;
use crate::plugin::Context;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TransactionId(pub u64);

/// Writes and takes that happen together or not at all.
#[derive(Default)]
pub(super) struct Changes {
    pub writes: BTreeSet<TupleId>,
    pub takes: Vec<TupleId>,
}

/// A transaction is known only to its owner.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    /// It is rolled back when the connection ends.
    Connection(SessionId),
    /// Where each request has a session of its own, the requests of this user on this listener.
    User(Option<Box<str>>, Option<Box<str>>),
}

impl Owner {
    pub fn of(caller: SessionId, cx: &Context<'_>) -> Self {
        match cx.session(caller) {
            session if session.is_per_request() => {
                let client = session.identity();
                Self::User(client.user().map(Box::from), client.listener().map(Box::from))
            }
            _ => Self::Connection(caller),
        }
    }
}

#[derive(Default)]
pub(super) struct Transactions {
    all: BTreeMap<TransactionId, (Owner, Time, Changes)>,
    by_owner: BTreeSet<(Owner, TransactionId)>,
    by_deadline: BTreeSet<(Time, TransactionId)>,
}

impl Transactions {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn begin(&mut self, id: TransactionId, owner: Owner, until: Time) {
        self.by_owner.insert((owner.clone(), id));
        self.by_deadline.insert((until, id));
        self.all.insert(id, (owner, until, Changes::default()));
    }

    pub fn owner(&self, id: TransactionId) -> Option<&Owner> {
        self.all.get(&id).map(|(owner, ..)| owner)
    }

    pub fn changes(&mut self, id: TransactionId) -> Result<&mut Changes, Refusal> {
        self.all.get_mut(&id).map(|(.., changes)| changes).ok_or_else(|| not_open(id))
    }

    pub fn end(&mut self, id: TransactionId) -> Changes {
        let Some((owner, until, changes)) = self.all.remove(&id) else { return Changes::default() };
        self.by_owner.remove(&(owner, id));
        self.by_deadline.remove(&(until, id));
        changes
    }

    pub fn first_of(&self, owner: &Owner) -> Option<TransactionId> {
        let first = self.by_owner.range((owner.clone(), TransactionId(0))..).next();
        first.filter(|(other, _)| other == owner).map(|(_, id)| *id)
    }

    /// The transaction whose time is up first.
    pub fn next_deadline(&self) -> Option<(Time, TransactionId)> {
        self.by_deadline.first().copied()
    }
}

pub(super) fn not_open(TransactionId(id): TransactionId) -> Refusal {
    Refusal::invalid(format!(
        "transaction {id} is not open on this connection: it has ended, run out of time, or is \
         another's"
    ))
}
