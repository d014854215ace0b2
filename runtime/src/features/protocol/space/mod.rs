//! A tuple space, after JavaSpaces: events that stay until they are taken or their lease ends.
//!
//! All tuples are in memory, where they are searched. A persistent store has a record of each, which
//! is read only at the start.

mod calls;
mod commit;
mod endings;
mod records;
mod repeats;
mod request;
mod scan;
mod serve;
mod transactions;
mod tuples;
mod waiters;

use std::collections::{BTreeSet, VecDeque};
use std::mem;

use foldhash::HashMap;

use self::calls::{Call, Calls, Work};
use self::commit::{Commit, Taker};
use self::endings::Endings;
use self::repeats::Repeats;
use self::request::Request;
use self::scan::Missed;
use self::transactions::{Owner, Transactions};
use self::tuples::{Audience, TupleId, Tuples};
use self::waiters::{WaiterId, Waiters};
use crate::features::common::request::connection_gone;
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

/// What a request takes while it waits its turn, beside its text.
const CALL_OVERHEAD: usize = 512;

/// Answers the `space.*` commands.
pub type Space = Resuming<TupleSpace>;

/// The tuples, and the requests that are under way.
pub struct TupleSpace {
    settings: Settings,
    tuples: Tuples,
    waiters: Waiters,
    transactions: Transactions,
    calls: Calls,
    endings: Endings,
    /// Whether what was left in earlier turns may go on. That is only from a tick until its time slice
    /// is over, so that it takes no connection's.
    is_catching_up: bool,
    /// By the client whose search is unfinished.
    missed: HashMap<SessionId, Missed>,
    /// Tuples that the waiters have yet to be offered.
    revealed: BTreeSet<TupleId>,
    /// Set while offering them is left for the next turn: the first, and the last waiter that it has
    /// been offered to.
    unfinished_offer: Option<(TupleId, Option<WaiterId>)>,
    /// Topics on which an event has stopped waiting at a boundary.
    crossed: BTreeSet<Box<str>>,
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

impl Feature<Settings> for TupleSpace {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            tuples: Tuples::default(),
            waiters: Waiters::default(),
            transactions: Transactions::default(),
            calls: Calls::default(),
            endings: Endings::default(),
            is_catching_up: false,
            missed: HashMap::default(),
            unfinished_offer: None,
            crossed: BTreeSet::new(),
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
        for call in self.calls.remove(client) {
            cx.reply(call.ticket, Err(connection_gone()));
        }
        self.missed.remove(&client);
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
        let mut next = self.unfinished_offer.take().or_else(|| self.next_offer());
        while let Some((id, after)) = next {
            // If it has been revealed again, some who have been asked may now see it.
            let after = after.filter(|_| !self.revealed.contains(&id));
            let stopped_after = self.offer(id, after, gates, cx);
            // A take that the store has refused reveals it again, to those who have been asked.
            self.revealed.remove(&id);
            next = stopped_after.map(|waiter| (id, Some(waiter))).or_else(|| self.next_offer());
            if next.is_some() && cx.is_out_of_time() {
                self.unfinished_offer = next;
                return;
            }
        }
    }

    fn next_offer(&mut self) -> Option<(TupleId, Option<WaiterId>)> {
        self.revealed.pop_first().map(|id| (id, None))
    }

    fn announce_crossed(&mut self, cx: &Context<'_>) {
        for topic in mem::take(&mut self.crossed) {
            let found = self.tuples.candidates(&cx.widen(&topic), TupleId::default(), None);
            Vec::from_iter(found.map(|(id, _)| id)).into_iter().for_each(|id| self.announce(id));
        }
    }

    fn has_work_left(&self) -> bool {
        self.is_busy() || self.calls.has_backlog()
    }

    /// Whether there is work that must be finished before any request is served.
    fn is_busy(&self) -> bool {
        self.unfinished_offer.is_some() || !self.endings.is_empty()
    }

    /// Serves the requests that have just come, unless earlier work stands before them.
    fn serve_new(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        while let Some(call) = self.calls.pop_new() {
            if self.is_busy() || self.calls.is_behind(call.caller) {
                // Or a client that sends fast would soon have too many requests waiting.
                cx.pause(call.caller, cx.now().next());
                self.calls.put_off(call);
                continue;
            }
            self.work_on(call, gates, cx);
            if !self.revealed.is_empty() || !self.endings.is_empty() {
                return;
            }
        }
    }

    fn catch_up(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        while self.is_catching_up
            && !self.is_busy()
            && self.revealed.is_empty()
            && let Some(call) = self.calls.pop_backlog()
        {
            self.work_on(call, gates, cx);
            self.is_catching_up = !cx.is_out_of_time();
        }
    }

    fn memory(&self) -> u64 {
        let transactions = (self.transactions.len() * CALL_OVERHEAD) as u64;
        self.tuples.memory()
            + self.waiters.memory()
            + self.repeats.memory()
            + self.calls.memory()
            + transactions
    }
}

impl Service for TupleSpace {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Tick => {
                self.end_waits(cx.now(), cx);
                self.end_transactions(cx);
                self.end_leases(cx);
                self.repeats.trim(&self.settings, cx);
                if self.has_work_left() {
                    (self.is_catching_up, self.endings.are_paused) = (true, false);
                    cx.ask_for_gates();
                }
            }
            Lifecycle::CountMemory => cx.count_state(self.memory()),
            Lifecycle::ReplySettled(taker, ReplyId(id), receipt)
                if self.unacknowledged.remove(&(taker, TupleId(id))) =>
            {
                match receipt {
                    Receipt::Acknowledged => self.remove(TupleId(id), cx),
                    _ => self.reveal(TupleId(id), Audience::Everybody, cx),
                }
            }
            Lifecycle::Disconnected(session, _) => self.abandon(session, cx),
            Lifecycle::Crossed(topic) if self.waiters.len() > 0 || !self.missed.is_empty() => {
                self.crossed.insert(topic.into());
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
        if self.has_work_left() {
            return Some(Time::default());
        }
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
        let parsed = Request::parse(name, request, cx.session(caller).identity(), &self.settings)?;
        let size =
            (CALL_OVERHEAD + request.members().map(|(_, json)| json.len()).sum::<usize>()) as u64;
        Some(parsed.and_then(|request| {
            if self.calls.is_behind(caller) {
                cx.check_memory(self.calls.memory_of(caller))?;
            }
            let (name, work) = (name.into(), Work::New(request));
            self.calls.push(Call { name, work, caller, ticket: cx.defer(), size });
            cx.ask_for_gates();
            Ok(String::new())
        }))
    }
}

impl Resume for TupleSpace {
    fn resume(&mut self, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        self.await_notifications(cx);
        self.end_leases(cx);
        if self.endings.are_paused {
            self.is_catching_up = false;
            return self.serve_new(gates, cx);
        }
        if !self.endings.is_empty() {
            self.go_on_ending(cx);
            return cx.ask_for_gates();
        }
        self.announce_crossed(cx);
        if self.unfinished_offer.is_none() || self.is_catching_up {
            self.offer_revealed(gates, cx);
        }
        self.serve_new(gates, cx);
        self.catch_up(gates, cx);
        if !self.endings.is_empty() || self.unfinished_offer.is_none() && !self.revealed.is_empty()
        {
            // A new tuple is routed first, since a boundary may then hold it back.
            cx.ask_for_gates();
        } else {
            self.is_catching_up = false;
        }
    }
}
