//! What each request does.

use std::mem;
use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;

use super::TupleSpace;
use super::calls::{Call, Work};
use super::commit::{Commit, Taker};
use super::repeats::TakeKey;
use super::request::{Operation, Request, Template};
use super::scan::{Page, Scan};
use super::transactions::{Changes, Owner, TransactionId, not_open};
use super::tuples::{Audience, Tuple, TupleId};
use super::waiters::{Purpose, Search, WaiterId};
use crate::features::common::request::{Items, Serial, done, event_json, missing, to_json};
use crate::plugin::{Context, Gates, Reply, ReplyId, Ticket};
use crate::types::event::SharedEvent;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::topics;

const MAX_WAITING_TEXT: usize = 64 << 20;

#[derive(Serialize)]
struct Found {
    event: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct Begun {
    transaction: Serial,
}

/// What has come of working on a request.
pub(super) enum Step {
    Done(Next),
    /// It goes on in a later turn.
    Unfinished(Box<Scan>),
}

/// What stands between a request and its reply.
pub(super) enum Next {
    Reply(String),
    Commit(Changes, String),
    /// A take outside a transaction, for good.
    Take(TupleId, String, SessionId, Option<TakeKey>),
    /// One that stands only if its client acknowledges the reply.
    Receipt(TupleId, String, SessionId),
    /// The repeat of a take that is on its way to the store, at this position among the commits.
    Repeat(usize, SessionId),
    Wait(Search),
}

impl TupleSpace {
    fn serve(
        &mut self,
        Request { operation, transaction, id }: Request,
        (caller, ticket): (SessionId, &Ticket),
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Step, Refusal> {
        self.check_open(transaction, caller, cx)?;
        let required = || transaction.ok_or_else(|| missing("transaction"));
        match operation {
            Operation::Write { event, lease } => {
                let dropped = || Refusal::invalid("an input filter has dropped the tuple");
                let event = gates.admit(event, cx)?.ok_or_else(dropped)?;
                let tuple = Tuple { event, lease_end: lease.map(|lease| cx.now() + lease) };
                self.write(tuple, transaction, cx).map(Step::Done)
            }
            Operation::Fetch { template, takes, wait } => {
                let Template { topic, keys } = &template;
                if takes && topics::is_name(topic) {
                    cx.authorize_publish(cx.session(caller).identity(), topic)?;
                }
                let filter = gates.compile(topic, keys, caller, cx)?;
                let mut size = topic.len() + keys.expression().map_or(0, str::len);
                let purpose = match id {
                    _ if !takes => Purpose::Read,
                    _ if transaction.is_some() => Purpose::Take,
                    _ if cx.takes_receipt(ticket) => Purpose::TakeOnReceipt,
                    None => Purpose::Take,
                    Some(id) => {
                        let key = TakeKey::new(caller, &id, &template, cx);
                        if let Some(next) = self.repeat(&key, caller, cx) {
                            return Ok(Step::Done(next));
                        }
                        size += key.size();
                        Purpose::TakeRepeatably(key)
                    }
                };
                let until = cx.now() + wait;
                let (topic, wanted) = (cx.widen(topic).into(), template.topic);
                let search =
                    Search { caller, transaction, wanted, topic, filter, purpose, until, size };
                self.scan(Scan { search, after: TupleId::default(), page: None }, gates, cx)
            }
            Operation::Contents { template: Template { topic: wanted, keys }, after, max } => {
                let filter = gates.compile(&wanted, &keys, caller, cx)?;
                let (topic, purpose, until) = (cx.widen(&wanted).into(), Purpose::Read, cx.now());
                let search =
                    Search { caller, transaction, wanted, topic, filter, purpose, until, size: 0 };
                let page = Some(Page { events: Items::default(), max });
                self.scan(Scan { search, after, page }, gates, cx)
            }
            Operation::Begin { timeout } => {
                Ok(Step::Done(Next::Reply(self.begin(caller, timeout, cx)?)))
            }
            Operation::Commit => Ok(Step::Done(Next::Commit(self.close(required()?, cx), done()))),
            Operation::Rollback => {
                self.roll_back(required()?, cx);
                Ok(Step::Done(Next::Reply(done())))
            }
        }
    }

    fn check_open(
        &self,
        transaction: Option<TransactionId>,
        caller: SessionId,
        cx: &Context<'_>,
    ) -> Result<(), Refusal> {
        let foreign =
            transaction.filter(|id| self.transactions.owner(*id) != Some(&Owner::of(caller, cx)));
        foreign.map_or(Ok(()), |id| Err(not_open(id)))
    }

    /// Serves a call, or goes on with it.
    pub(super) fn work_on(&mut self, call: Call, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        let Call { name, work, caller, ticket, size } = call;
        cx.spend_unknown();
        let next = match work {
            Work::New(request) => self.serve(request, (caller, &ticket), gates, cx),
            Work::Begun(scan) => self.resume_scan(*scan, gates, cx),
        };
        match next {
            Ok(Step::Unfinished(scan)) => {
                self.calls.put_back(Call { name, work: Work::Begun(scan), caller, ticket, size });
            }
            Err(refusal) => {
                self.missed.remove(&caller);
                cx.log_refusal(caller, "run", &name, &refusal);
                cx.reply(ticket, Err(refusal));
            }
            Ok(Step::Done(next)) => self.proceed(Ok(next), ticket, cx),
        }
    }

    fn resume_scan(
        &mut self,
        scan: Scan,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Step, Refusal> {
        let Search { transaction, caller, purpose, .. } = &scan.search;
        self.check_open(*transaction, *caller, cx)?;
        // Its repeat may have come on another connection meanwhile, and have got a tuple.
        if let Purpose::TakeRepeatably(key) = purpose
            && let Some(next) = self.repeat(key, *caller, cx)
        {
            self.missed.remove(caller);
            return Ok(Step::Done(next));
        }
        self.scan(scan, gates, cx)
    }

    fn proceed(&mut self, next: Result<Next, Refusal>, ticket: Ticket, cx: &mut Context<'_>) {
        match next {
            Ok(Next::Reply(reply)) => cx.reply(ticket, Ok(reply)),
            Ok(Next::Commit(changes, reply)) => {
                self.commit(Commit { changes, ticket, reply, taker: Taker::Nobody, key: None }, cx);
            }
            Ok(Next::Take(id, reply, caller, key)) => {
                let changes = Changes { takes: vec![id], ..Changes::default() };
                let taker = Taker::Waiting(caller);
                self.commit(Commit { changes, ticket, reply, taker, key }, cx);
            }
            Ok(Next::Receipt(id, reply, caller)) => {
                self.tuples.show_to(id, Audience::Nobody);
                self.unacknowledged.insert((caller, id));
                cx.await_receipt(&ticket, ReplyId(id.0));
                cx.reply(ticket, Ok(reply));
            }
            Ok(Next::Repeat(position, caller)) => {
                let (_, commit) = &mut self.commits[position];
                commit.taker = Taker::Waiting(caller);
                cx.reply(mem::replace(&mut commit.ticket, ticket), Err(repeated()));
            }
            Ok(Next::Wait(search)) => self.waiters.insert(search, ticket),
            Err(refusal) => cx.reply(ticket, Err(refusal)),
        }
    }

    /// Serves a take that has been made before. One that still waits makes way for it.
    fn repeat(&mut self, key: &TakeKey, caller: SessionId, cx: &mut Context<'_>) -> Option<Next> {
        if let Some(reply) = self.repeats.reply_to(key) {
            return Some(Next::Reply(reply.to_owned()));
        }
        self.refuse_waiters(Vec::from_iter(self.waiters.with_key(key)), &repeated(), cx);
        let position = self.commits.iter().position(|(_, it)| it.key.as_ref() == Some(key))?;
        Some(Next::Repeat(position, caller))
    }

    /// Offers a tuple to the waiters that follow `after`, oldest first, until one takes it. If it runs
    /// out of time, it gives the last that it has asked.
    pub(super) fn offer(
        &mut self,
        id: TupleId,
        mut after: Option<WaiterId>,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<WaiterId> {
        let resumed_after = after;
        while let Some((tuple, audience)) = self.tuples.get(id)
            && audience != Audience::Nobody
            && !tuple.has_expired(cx.now())
            && let Some((waiter, search)) = self.waiters.next_on(tuple.event.topic(), after)
        {
            if after != resumed_after && cx.is_out_of_time() {
                return after;
            }
            after = Some(waiter);
            if audience.includes(search.transaction)
                && topics::matches(&search.topic, tuple.event.topic())
                && let Some(event) = search.find_in(&tuple.event, gates, cx)
                && let Some((search, ticket)) = self.waiters.remove(waiter)
            {
                cx.spend_unknown();
                let next = self.hand_out(id, &event, &search);
                self.proceed(next, ticket, cx);
            }
        }
        None
    }

    fn write(
        &mut self,
        tuple: Tuple,
        within: Option<TransactionId>,
        cx: &mut Context<'_>,
    ) -> Result<Next, Refusal> {
        let limits = &self.settings;
        if self.tuples.len() >= limits.max_tuples {
            return Err(too_many("tuples", "space.max-tuples", limits.max_tuples));
        }
        if self.tuples.bytes() + tuple.event.size() > limits.max_size {
            return Err(too_many("bytes of tuples", "space.max-size", limits.max_size));
        }
        if self.tuples.memory() + tuple.memory() > cx.memory_limit() / 8 {
            return Err(Refusal::limit("tuples may take an eighth of `limits.memory`"));
        }
        cx.check_memory(self.tuples.memory())?;
        let id = TupleId(cx.new_serial());
        let Some(transaction) = within else {
            self.tuples.insert(id, tuple, Audience::Nobody);
            let changes = Changes { writes: [id].into(), ..Changes::default() };
            return Ok(Next::Commit(changes, done()));
        };
        self.transactions.changes(transaction)?.writes.insert(id);
        self.tuples.insert(id, tuple, Audience::Nobody);
        self.reveal(id, Audience::Only(transaction), cx);
        Ok(Next::Reply(done()))
    }

    /// Has a search that has found nothing wait, if it wants to and may.
    pub(super) fn wait(&mut self, search: Search, cx: &Context<'_>) -> Result<Next, Refusal> {
        let most = self.settings.max_waiters;
        if search.until <= cx.now() {
            Ok(Next::Reply(found(None)))
        } else if self.waiters.len() >= most {
            Err(too_many("waiting requests", "space.max-waiters", most))
        } else if self.waiters.bytes() + search.size > MAX_WAITING_TEXT {
            Err(Refusal::limit("waiting requests may have 64 MiB of text in all"))
        } else if self.waiters.memory() + search.memory() > cx.memory_limit() / 16 {
            Err(Refusal::limit("waiting requests may take a sixteenth of `limits.memory`"))
        } else {
            cx.check_memory(search.memory()).map(|()| Next::Wait(search))
        }
    }

    /// Gives a search the tuple `id`, which its client sees as `event`.
    pub(super) fn hand_out(
        &mut self,
        id: TupleId,
        event: &SharedEvent,
        to: &Search,
    ) -> Result<Next, Refusal> {
        let reply = found(Some(event));
        let transaction = match (&to.purpose, to.transaction) {
            (Purpose::Read, _) => return Ok(Next::Reply(reply)),
            (_, Some(transaction)) => transaction,
            (Purpose::TakeOnReceipt, None) => return Ok(Next::Receipt(id, reply, to.caller)),
            (Purpose::Take, None) => return Ok(Next::Take(id, reply, to.caller, None)),
            (Purpose::TakeRepeatably(key), None) => {
                return Ok(Next::Take(id, reply, to.caller, Some(key.clone())));
            }
        };
        let changes = self.transactions.changes(transaction)?;
        if changes.writes.remove(&id) {
            self.tuples.remove(id);
        } else {
            changes.takes.push(id);
            self.tuples.show_to(id, Audience::Nobody);
        }
        Ok(Next::Reply(reply))
    }

    fn begin(&mut self, owner: SessionId, timeout: Duration, cx: &mut Context<'_>) -> Reply {
        let most = self.settings.max_transactions;
        if self.transactions.len() >= most {
            return Err(too_many("open transactions", "space.max-transactions", most));
        }
        let id = cx.new_serial();
        self.transactions.begin(TransactionId(id), Owner::of(owner, cx), cx.now() + timeout);
        Ok(to_json(&Begun { transaction: Serial(id) }))
    }
}

impl Search {
    /// What its client gets of a tuple, if that is one which it wants and may have.
    pub fn find_in(
        &self,
        tuple: &SharedEvent,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent> {
        let found = gates.present(tuple, self.filter.as_ref(), self.caller, cx)?;
        if cx.partition.is_some() && !topics::matches(&self.wanted, found.topic()) {
            return None;
        }
        // Taking changes what others find there.
        if !matches!(self.purpose, Purpose::Read) {
            cx.authorize_publish(cx.session(self.caller).identity(), found.topic()).ok()?;
        }
        Some(found)
    }
}

/// The reply to a read or a take.
pub(super) fn found(event: Option<&SharedEvent>) -> String {
    to_json(&Found { event: event.map(|event| event_json(&event.view())) })
}

fn repeated() -> Refusal {
    Refusal::failed("a take with the same `id` has taken this one's place")
}

fn too_many(what: &str, setting: &str, limit: impl std::fmt::Display) -> Refusal {
    Refusal::limit(format!("too many {what}: `{setting}` is {limit}"))
}
