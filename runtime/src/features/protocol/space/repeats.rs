//! The replies to recent takes that nobody could acknowledge, for clients that ask again.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use super::Settings;
use super::request::Template;
use super::tuples::TupleId;
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::ids::SessionId;
use crate::types::time::Time;

/// By the tuple that was taken.
pub(super) const TAKEN: TableName = TableName("taken");
/// Long enough for a client to notice that its connection has broken.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);

/// What a reply takes beside its text and its key.
const OVERHEAD: usize = 160;

/// What a take and its repeat have in common: who asks, the request's `id`, and what is wanted.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TakeKey(Rc<[u8]>);

impl TakeKey {
    pub fn new(caller: SessionId, id: &str, template: &Template, cx: &Context<'_>) -> Self {
        let identity = cx.session(caller).identity();
        let key = RecordWriter::default()
            .optional(identity.user(), RecordWriter::bytes)
            .bytes(identity.client())
            .bytes(id)
            .bytes(&*template.topic)
            .optional(template.keys.expression(), RecordWriter::bytes);
        // Another listener may give the same user other rights.
        Self(identity.listener().into_iter().fold(key, RecordWriter::bytes).finish().into())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The record of a take that happens now.
    pub fn record(&self, tuple: TupleId, reply: &str, now: Time) -> Record {
        let value = RecordWriter::default().number((now + KEPT_FOR).as_millis());
        let value = value.bytes(&self.0).bytes(reply).finish();
        Record { table: TAKEN, key: super::records::key(tuple), value }
    }
}

#[derive(Default)]
pub(super) struct Repeats {
    replies: HashMap<TakeKey, String>,
    /// Oldest first, each with when it is forgotten.
    order: VecDeque<(Time, TupleId, TakeKey)>,
    bytes: usize,
}

impl Repeats {
    pub fn memory(&self) -> u64 {
        (self.bytes + self.order.len() * OVERHEAD) as u64
    }

    pub fn reply_to(&self, key: &TakeKey) -> Option<&str> {
        self.replies.get(key).map(String::as_str)
    }

    pub fn remember(&mut self, key: TakeKey, tuple: TupleId, reply: String, now: Time) {
        self.insert((now + KEPT_FOR, tuple, key), reply);
    }

    fn insert(&mut self, take: (Time, TupleId, TakeKey), reply: String) {
        self.bytes += take.2.size() + reply.len();
        self.replies.insert(take.2.clone(), reply);
        self.order.push_back(take);
    }

    /// Forgets the old ones, and any beyond what the space itself may hold or a thirty-second of
    /// `limits.memory`.
    pub fn trim(&mut self, limits: &Settings, cx: &mut Context<'_>) {
        while let Some((until, tuple, key)) = self.order.front()
            && (*until <= cx.now()
                || self.order.len() > limits.max_tuples
                || self.order.len() > 1
                    && (self.bytes as u64 > limits.max_size
                        || self.memory() > cx.memory_limit() / 32))
        {
            self.bytes -= key.size() + self.replies.remove(key).map_or(0, |reply| reply.len());
            if cx.store_is_persistent() {
                cx.write(Change::Delete(TAKEN, super::records::key(*tuple)));
            }
            self.order.pop_front();
            if self.deadline().is_some_and(|next| next <= cx.now()) && cx.is_out_of_time() {
                break;
            }
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.order.front().map(|(until, ..)| *until)
    }

    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        for record in cx.recover(TAKEN) {
            let read = |mut value: RecordReader<'_>| {
                let tuple = TupleId(RecordReader(&record.key).number()?);
                let until = Time::from_millis(value.number()?);
                Some(((until, tuple, TakeKey(value.bytes()?.into())), value.text()?.to_owned()))
            };
            let (take, reply) = read(RecordReader(&record.value)).ok_or_else(|| record.damage())?;
            self.insert(take, reply);
        }
        self.order.make_contiguous().sort_by_key(|(until, ..)| *until);
        Ok(())
    }
}
