//! What each request does.

use std::mem;
use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;

use super::TupleSpace;
use super::commit::{Commit, Taker};
use super::repeats::TakeKey;
use super::request::{Operation, Request, Template};
use super::transactions::{Changes, Owner, TransactionId, not_open};
use super::tuples::{Audience, Tuple, TupleId};
use super::waiters::{Purpose, Search};
use crate::features::common::request::{Items, Serial, done, event_json, missing, to_json};
use crate::plugin::{Context, Gates, Reply, ReplyId, Ticket};
use crate::query::filter::Filter;
use crate::types::event::SharedEvent;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// A page of `space.contents` ends with the tuple that takes it past this.
const MAX_PAGE_SIZE: usize = 1 << 20;
const MAX_WAITING_TEXT: usize = 64 << 20;

#[derive(Serialize)]
struct Found {
    event: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct Contents {
    events: Items,
    cursor: Option<Serial>,
}

#[derive(Serialize)]
struct Begun {
    transaction: Serial,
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
    pub(super) fn serve(
        &mut self,
        Request { operation, transaction, id }: Request,
        (caller, ticket): (SessionId, &Ticket),
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Next, Refusal> {
        if let Some(id) = transaction
            && self.transactions.owner(id) != Some(&Owner::of(caller, cx))
        {
            return Err(not_open(id));
        }
        let key = || transaction.ok_or_else(|| missing("transaction"));
        match operation {
            Operation::Write { event, lease } => {
                let dropped = || Refusal::invalid("an input filter has dropped the tuple");
                let event = gates.admit(event, cx)?.ok_or_else(dropped)?;
                let tuple = Tuple { event, lease_end: lease.map(|lease| cx.now() + lease) };
                self.write(tuple, transaction, cx)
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
                            return Ok(next);
                        }
                        size += key.size();
                        Purpose::TakeRepeatably(key)
                    }
                };
                let until = cx.now() + wait;
                let (topic, wanted) = (cx.widen(topic).into(), template.topic);
                self.fetch(
                    Search { caller, transaction, wanted, topic, filter, purpose, until, size },
                    gates,
                    cx,
                )
            }
            Operation::Contents { template: Template { topic, keys }, after, max } => {
                let filter = gates.compile(&topic, &keys, caller, cx)?;
                let wider = cx.widen(&topic);
                let found =
                    self.tuples.candidates(&wider, after, transaction).filter_map(|(id, event)| {
                        Some((id, present(event, (&topic, filter.as_ref()), caller, gates, cx)?))
                    });
                Ok(Next::Reply(page(found, max)))
            }
            Operation::Begin { timeout } => self.begin(caller, timeout, cx).map(Next::Reply),
            Operation::Commit => Ok(Next::Commit(self.close(key()?, cx), done())),
            Operation::Rollback => {
                self.roll_back(key()?, cx);
                Ok(Next::Reply(done()))
            }
        }
    }

    pub(super) fn proceed(
        &mut self,
        next: Result<Next, Refusal>,
        ticket: Ticket,
        cx: &mut Context<'_>,
    ) {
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

    /// Offers a tuple to the waiters, oldest first, until one takes it.
    pub(super) fn offer(&mut self, id: TupleId, gates: &mut dyn Gates, cx: &mut Context<'_>) {
        let mut after = None;
        while let Some((tuple, audience)) = self.tuples.get(id)
            && audience != Audience::Nobody
            && let Some((waiter, search)) = self.waiters.next_on(tuple.event.topic(), after)
        {
            after = Some(waiter);
            if audience.includes(search.transaction)
                && let Some(event) = search.find_in(&tuple.event, gates, cx)
                && let Some((search, ticket)) = self.waiters.remove(waiter)
            {
                let next = self.hand_out(id, &event, &search);
                self.proceed(next, ticket, cx);
            }
        }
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

    fn fetch(
        &mut self,
        search: Search,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Next, Refusal> {
        let most = self.settings.max_waiters;
        let oldest =
            (self.tuples.candidates(&search.topic, TupleId::default(), search.transaction))
                .find_map(|(id, event)| Some((id, search.find_in(event, gates, cx)?)));
        match oldest {
            Some((id, event)) => self.hand_out(id, &event, &search),
            None if search.until <= cx.now() => Ok(Next::Reply(found(None))),
            None if self.waiters.len() >= most => {
                Err(too_many("waiting requests", "space.max-waiters", most))
            }
            None if self.waiters.bytes() + search.size > MAX_WAITING_TEXT => {
                Err(Refusal::limit("waiting requests may have 64 MiB of text in all"))
            }
            None => Ok(Next::Wait(search)),
        }
    }

    /// Gives a search the tuple `id`, which its client sees as `event`.
    fn hand_out(&mut self, id: TupleId, event: &SharedEvent, to: &Search) -> Result<Next, Refusal> {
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
    fn find_in(
        &self,
        tuple: &SharedEvent,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent> {
        let found = present(tuple, (&self.wanted, self.filter.as_ref()), self.caller, gates, cx)?;
        // Taking changes what others find there.
        if !matches!(self.purpose, Purpose::Read) {
            cx.authorize_publish(cx.session(self.caller).identity(), found.topic()).ok()?;
        }
        Some(found)
    }
}

fn present(
    tuple: &SharedEvent,
    (topic, filter): (&str, Option<&Filter>),
    to: SessionId,
    gates: &mut dyn Gates,
    cx: &mut Context<'_>,
) -> Option<SharedEvent> {
    let found = gates.present(tuple, filter, to, cx)?;
    (cx.partition.is_none() || topics::matches(topic, found.topic())).then_some(found)
}

/// The reply to a read or a take.
pub(super) fn found(event: Option<&SharedEvent>) -> String {
    to_json(&Found { event: event.map(|event| event_json(&event.view())) })
}

fn page(mut found: impl Iterator<Item = (TupleId, SharedEvent)>, max: usize) -> String {
    let mut events = Items::default();
    let cursor = found.find_map(|(TupleId(id), event)| {
        events.push(event_json(&event.view()));
        (events.len() == max || events.size() > MAX_PAGE_SIZE).then_some(Serial(id))
    });
    to_json(&Contents { events, cursor })
}

fn repeated() -> Refusal {
    Refusal::failed("a take with the same `id` has taken this one's place")
}

fn too_many(what: &str, setting: &str, limit: impl std::fmt::Display) -> Refusal {
    Refusal::limit(format!("too many {what}: `{setting}` is {limit}"))
}
