//! A tuple space, after JavaSpaces: events that stay until they are taken or their lease ends.
//!
//! All tuples are in memory, where they are searched. A persistent store has a record of each, which
//! is read only at the start.

mod commit;
mod records;
mod repeats;
mod request;
mod serve;
mod transactions;
mod tuples;
mod waiters;

use std::collections::{BTreeSet, VecDeque};

use self::commit::{Commit, Taker};
use self::repeats::Repeats;
use self::request::Request;
use self::transactions::{Owner, Transactions};
use self::tuples::{Audience, TupleId, Tuples};
use self::waiters::{WaiterId, Waiters};
use crate::plugin::{
    Commands, Context, Env, Feature, Gates, Lifecycle, Metric, Receipt, Reply, ReplyId, Resume,
    Resuming, SavedSession, Service, Ticket,
};
use crate::storage::{Batch, StoreError};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Space as Settings;
use crate::types::time::Time;

/// Answers the `space.*` commands.
pub type Space = Resuming<TupleSpace>;

/// The tuples, and the requests that are under way.
pub struct TupleSpace {
    settings: Settings,
    tuples: Tuples,
    waiters: Waiters,
    transactions: Transactions,
    /// Requests that wait for the gates, which come before the kernel returns.
    calls: VecDeque<Call>,
    /// Tuples that the waiters have yet to be offered.
    revealed: BTreeSet<TupleId>,
    /// In the order of their batches.
    commits: VecDeque<(Batch, Commit)>,
    /// The replies to stored writes, until their notifications are routed, and then until the batch
    /// that queues those.
    notifying: Vec<(Ticket, String)>,
    notified: VecDeque<(Batch, Ticket, String)>,
    /// Tuples in replies that their takers have yet to acknowledge. Nobody finds them.
    unacknowledged: BTreeSet<(SessionId, TupleId)>,
    repeats: Repeats,
    /// Tuples that a failing store has been given again. It keeps trying, so once is enough.
    rewritten: BTreeSet<TupleId>,
    /// The store is read only at the start, though a cluster has services recover again.
    is_recovered: bool,
}

struct Call {
    name: Box<str>,
    request: Request,
    caller: SessionId,
    ticket: Ticket,
}

impl Feature<Settings> for TupleSpace {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            tuples: Tuples::default(),
            waiters: Waiters::default(),
            transactions: Transactions::default(),
            calls: VecDeque::new(),
            revealed: BTreeSet::new(),
            commits: VecDeque::new(),
            notifying: Vec::new(),
            notified: VecDeque::new(),
            unacknowledged: BTreeSet::new(),
            repeats: Repeats::default(),
            rewritten: BTreeSet::new(),
            is_recovered: false,
        })
    }
}

impl TupleSpace {
    /// Answers the waits that end by `time`.
    fn end_waits(&mut self, time: Time, cx: &mut Context<'_>) {
        while let Some((_, id)) = self.waiters.next_deadline().filter(|(end, _)| *end <= time)
            && let Some((_, ticket)) = self.waiters.remove(id)
        {
            cx.reply(ticket, Ok(serve::found(None)));
        }
    }

    fn end_transactions(&mut self, cx: &mut Context<'_>) {
        while let Some((_, id)) = self.transactions.next_deadline().filter(|it| it.0 <= cx.now()) {
            let why = Refusal::limit("it ran out of time, and is rolled back");
            match self.transactions.owner(id) {
                Some(&Owner::Connection(owner)) => {
                    cx.log_refusal(owner, "go on with transaction", &id.0.to_string(), &why);
                }
                _ => log::warn!("transaction {}: {why}", id.0),
            }
            self.roll_back(id, cx);
        }
    }

    fn refuse_waiters(&mut self, meant: Vec<WaiterId>, why: &Refusal, cx: &mut Context<'_>) {
        for (_, ticket) in meant.into_iter().filter_map(|id| self.waiters.remove(id)) {
            cx.reply(ticket, Err(why.clone()));
        }
    }

    /// Gives up all that a client's connection had under way.
    fn abandon(&mut self, client: SessionId, cx: &mut Context<'_>) {
        for call in std::mem::take(&mut self.calls) {
            if call.caller == client {
                cx.reply(call.ticket, Err(connection_gone()));
            } else {
                self.calls.push_back(call);
            }
        }
        self.refuse_waiters(self.waiters.of(client), &connection_gone(), cx);
        while let Some(id) = self.transactions.first_of(&Owner::Connection(client)) {
            self.roll_back(id, cx);
        }
        let own = (client, TupleId(0))..=(client, TupleId(u64::MAX));
        while let Some(&(_, id)) = self.unacknowledged.range(own.clone()).next() {
            self.unacknowledged.remove(&(client, id));
            self.reveal(id, Audience::Everybody, cx);
        }
        for (_, commit) in self.commits.iter_mut().filter(|it| it.1.taker == Taker::Waiting(client))
        {
            commit.taker = Taker::Gone;
        }
    }

    /// Those who wait come before any new request.
    fn offer_revealed(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        self.end_leases(cx);
        while let Some(id) = self.revealed.pop_first() {
            self.offer(id, gates, cx);
            // A take that the store has refused reveals it again, to those who have been asked.
            self.revealed.remove(&id);
        }
    }
}

fn connection_gone() -> Refusal {
    Refusal::failed("the connection has gone")
}

impl Service for TupleSpace {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Tick => {
                self.end_waits(cx.now(), cx);
                self.end_transactions(cx);
                self.end_leases(cx);
                self.repeats.trim(&self.settings, cx);
            }
            Lifecycle::ReplySettled(taker, ReplyId(id), receipt)
                if self.unacknowledged.remove(&(taker, TupleId(id))) =>
            {
                match receipt {
                    Receipt::Acknowledged => self.remove(TupleId(id), cx),
                    _ => self.reveal(TupleId(id), Audience::Everybody, cx),
                }
            }
            Lifecycle::Disconnected(session, _) => self.abandon(session, cx),
            Lifecycle::Crossed(topic) if self.waiters.len() > 0 => {
                let wider = cx.widen(topic);
                let found = self.tuples.candidates(&wider, TupleId::default(), None);
                self.revealed.extend(found.map(|(id, _)| id));
                cx.ask_for_gates();
            }
            Lifecycle::Measure => cx.counters.measure(Metric::Tuples, || self.tuples.len() as u64),
            Lifecycle::Written(batch, result) => self.finish_commits(batch, result, cx),
            // What is rolled back as connections close must not go to one that closes next.
            Lifecycle::Stopping => self.end_waits(Time::from_millis(u64::MAX), cx),
            _ => {}
        }
    }

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        if std::mem::replace(&mut self.is_recovered, true) {
            return Ok(Vec::new());
        }
        for record in cx.recover(records::TUPLES) {
            let (id, tuple) = records::decode(&record).ok_or_else(|| record.damage())?;
            self.tuples.insert(id, tuple, Audience::Everybody);
        }
        self.repeats.recover(cx).map(|()| Vec::new())
    }

    fn deadline(&self) -> Option<Time> {
        let lease = self.tuples.next_lease().map(|(end, _)| end);
        let wait = self.waiters.next_deadline().map(|(end, _)| end);
        let transaction = self.transactions.next_deadline().map(|(end, _)| end);
        [lease, wait, transaction, self.repeats.deadline()].into_iter().flatten().min()
    }
}

impl Commands for TupleSpace {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let request = Request::parse(name, request, cx.session(caller).identity(), &self.settings)?;
        Some(request.map(|request| {
            self.calls.push_back(Call { name: name.into(), request, caller, ticket: cx.defer() });
            cx.ask_for_gates();
            String::new()
        }))
    }
}

impl Resume for TupleSpace {
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        self.await_notifications(cx);
        self.offer_revealed(gates, cx);
        while let Some(Call { name, request, caller, ticket }) = self.calls.pop_front() {
            let next = self.serve(request, (caller, &ticket), gates, cx);
            let next = next.inspect_err(|refusal| cx.log_refusal(caller, "run", &name, refusal));
            self.proceed(next, ticket, cx);
            // A new tuple is routed first, since a boundary may then hold it back.
            if !self.revealed.is_empty() {
                return cx.ask_for_gates();
            }
        }
    }
}
