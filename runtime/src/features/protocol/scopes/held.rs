//! Events that wait at a boundary, because its publishing policy says so.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};

use super::Settings;
use crate::plugin::Context;
use crate::plugin::derive::Timing;
use crate::storage::record::{RecordReader, RecordWriter, decode_event, encode_event};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::event::{Event, SharedEvent};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// By serial number.
const HELD: TableName = TableName("scope-held");

/// What an event takes beside its bytes while it waits.
const OVERHEAD: u64 = SharedEvent::OVERHEAD + 400;

/// Who has had an event by another way, or been passed over there, and must not get it later.
#[derive(Default)]
pub(super) struct Served {
    /// Their serial numbers.
    pub sessions: HashSet<u64>,
    pub groups: HashSet<Box<str>>,
}

pub(super) struct Held {
    serial: u64,
    due: Option<Time>,
    pub event: SharedEvent,
    /// The scopes that it has come through. It waits in the last.
    pub trail: Vec<Rc<str>>,
    pub served: Rc<RefCell<Served>>,
}

/// What waits in one scope, those that are released and have yet to go on included.
#[derive(Default)]
struct InScope {
    waiting: BTreeMap<u64, Held>,
    count: usize,
    bytes: u64,
    /// How many have each digest, by which a stored copy of one is known.
    digests: HashMap<u64, usize>,
}

#[derive(Default)]
pub(super) struct HeldEvents {
    by_scope: HashMap<Rc<str>, InScope>,
    due: BTreeSet<(Time, u64, Rc<str>)>,
    released: VecDeque<Held>,
    hasher: RandomState,
    memory: u64,
}

impl Held {
    fn scope(&self) -> Rc<str> {
        self.trail.last().cloned().unwrap_or_default()
    }

    fn key(&self) -> Vec<u8> {
        RecordWriter::default().number(self.serial).finish()
    }

    fn record(&self) -> Record {
        let value = RecordWriter::default()
            .optional(self.due.map(Time::as_millis), RecordWriter::number)
            .bytes(self.trail.join(","))
            .bytes(encode_event(&self.event.view()));
        Record { table: HELD, key: self.key(), value: value.finish() }
    }

    fn read(record: &Record) -> Option<Self> {
        let mut value = RecordReader(&record.value);
        Some(Self {
            serial: RecordReader(&record.key).number()?,
            due: value.optional(RecordReader::number)?.map(Time::from_millis),
            trail: value.text()?.split(',').map(Rc::from).collect(),
            event: decode_event(value.bytes()?, &mut Rc::default())?,
            served: Rc::default(),
        })
    }
}

impl HeldEvents {
    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        for record in cx.recover(HELD) {
            self.insert(Held::read(&record).ok_or_else(|| record.damage())?);
        }
        Ok(())
    }

    /// About how much memory all waiting events take.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// Says whether one more event may begin to wait in `scope`.
    pub fn check_room(
        &self,
        scope: &str,
        limits: &Settings,
        cx: &Context<'_>,
    ) -> Result<(), Refusal> {
        let (count, bytes) = self.by_scope.get(scope).map_or((0, 0), |it| (it.count, it.bytes));
        if self.memory >= cx.memory_limit() / 8 {
            return Err(Refusal::limit(
                "the events that wait to leave scopes take an eighth of `limits.memory`",
            ));
        }
        if count < limits.max_held && bytes < limits.max_held_size {
            cx.check_memory(bytes + count as u64 * OVERHEAD)?;
            return cx.check_store_health();
        }
        let setting =
            if count < limits.max_held { "scopes.max-held-size" } else { "scopes.max-held" };
        Err(Refusal::limit(format!("too much waits to leave a scope: `{setting}` is reached")))
    }

    pub fn hold(
        &mut self,
        (event, trail): (SharedEvent, Vec<Rc<str>>),
        timing: Timing,
        served: Rc<RefCell<Served>>,
        cx: &mut Context<'_>,
    ) {
        let due = if let Timing::At(due) = timing { Some(due) } else { None };
        let held = Held { serial: cx.new_serial(), due, event, trail, served };
        let scope = held.scope();
        // At QoS 0 too: a retained copy, or one in a history, stays behind only while this waits.
        if cx.store_is_persistent() {
            cx.write(Change::Note(held.record()));
        }
        self.insert(held);
        if timing == Timing::Release {
            self.release_all(&scope, cx);
        }
    }

    fn insert(&mut self, held: Held) {
        self.memory += OVERHEAD + held.event.size();
        let digest = self.digest(&held.event.view());
        let in_scope = self.by_scope.entry(held.scope()).or_default();
        (in_scope.count, in_scope.bytes) = (in_scope.count + 1, in_scope.bytes + held.event.size());
        *in_scope.digests.entry(digest).or_default() += 1;
        self.due.extend(held.due.map(|due| (due, held.serial, held.scope())));
        in_scope.waiting.insert(held.serial, held);
    }

    fn digest(&self, event: &Event<'_>) -> u64 {
        self.hasher.hash_one((event.topic(), event.payload(), event.publisher().client()))
    }

    /// Whether an event like this one waits in `scope`.
    pub fn holds(&self, scope: &str, event: &Event<'_>) -> bool {
        self.by_scope.get(scope).is_some_and(|it| it.digests.contains_key(&self.digest(event)))
    }

    pub fn count(&self, scope: &str) -> usize {
        self.by_scope.get(scope).map_or(0, |it| it.count)
    }

    /// The scopes in which something waits.
    pub fn scopes(&self) -> Vec<Rc<str>> {
        self.by_scope.keys().cloned().collect()
    }

    pub fn release_all(&mut self, scope: &str, cx: &mut Context<'_>) {
        let Some(in_scope) = self.by_scope.get_mut(scope) else { return };
        for mut held in std::mem::take(&mut in_scope.waiting).into_values() {
            held.due.inspect(|due| _ = self.due.remove(&(*due, held.serial, held.scope())));
            // Its release has been acknowledged, so it must not wait for another after a crash.
            held.due = Some(Time::default());
            if cx.store_is_persistent() {
                cx.write(Change::Note(held.record()));
            }
            self.released.push_back(held);
        }
        cx.ask_for_crossing();
    }

    /// At once, while released events have yet to go on.
    pub fn deadline(&self) -> Option<Time> {
        let due = self.due.first().map(|(due, ..)| *due);
        if self.released.is_empty() { due } else { Some(Time::default()) }
    }

    /// Takes out the next event that is to go on. Its record goes only if the batch that queues it
    /// for its receivers succeeds.
    pub fn pop(&mut self, cx: &mut Context<'_>) -> Option<Held> {
        let held = self.released.pop_front().or_else(|| {
            self.due.first().filter(|(due, ..)| *due <= cx.now())?;
            let (_, serial, scope) = self.due.pop_first()?;
            self.by_scope.get_mut(&scope)?.waiting.remove(&serial)
        })?;
        self.memory -= OVERHEAD + held.event.size();
        if cx.store_is_persistent() {
            cx.write(Change::Strike(HELD, held.key()));
        }
        let digest = self.digest(&held.event.view());
        let in_scope = self.by_scope.get_mut(&held.scope())?;
        (in_scope.count, in_scope.bytes) = (in_scope.count - 1, in_scope.bytes - held.event.size());
        if *in_scope.digests.entry(digest).and_modify(|count| *count -= 1).or_default() == 0 {
            in_scope.digests.remove(&digest);
        }
        if in_scope.count == 0 {
            self.by_scope.remove(&held.scope());
        }
        Some(held)
    }
}
