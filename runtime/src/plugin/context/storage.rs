//! The store as plug-ins see it: a write holds the current request until it is safe.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use super::{Action, Context, Ticket};
use crate::storage::{
    Batch, Change, Completion, Extent, FencingToken, Opened, Query, QueueId, ReadId, Record, Store,
    StoreError, TableName, Written,
};
use crate::types::ids::ConnectionId;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

pub(crate) struct Storage {
    store: Box<dyn Store>,
    opened: Opened,
    last_serial: u64,
    /// Whether the last batch failed, so that a disk which stays full is logged once.
    is_failing: bool,
    reads: u64,
    /// How many writes have found the store behind.
    writes_while_behind: u64,
    /// The newest batch, until it completes.
    unfinished: Option<Batch>,
    /// The requests that wait for a write, in the order of their batches.
    waiters: VecDeque<Waiter>,
    /// The tables that had records at the start.
    #[cfg(feature = "usage")]
    recovered: Vec<TableName>,
}

struct Waiter {
    batch: Batch,
    request: u64,
    ticket: Ticket,
    /// Whether the request fails with the batch.
    wrote: bool,
}

impl Storage {
    pub fn new(store: Box<dyn Store>) -> Self {
        Self {
            store,
            opened: Opened::default(),
            last_serial: 0,
            is_failing: false,
            reads: 0,
            writes_while_behind: 0,
            unfinished: None,
            waiters: VecDeque::new(),
            #[cfg(feature = "usage")]
            recovered: Vec::new(),
        }
    }

    pub fn wake_with(&mut self, waker: &Waker) {
        self.store.wake_with(waker);
    }

    pub fn poll(&mut self, now: Time) -> Option<Completion> {
        self.store.poll(now)
    }

    pub fn end_turn(&mut self, now: Time) {
        self.store.end_turn(now);
    }

    #[cfg(feature = "_mailboxes")]
    pub fn name_mailbox(&mut self, serial: u64, name: &str) {
        self.store.name_mailbox(serial, name);
    }

    pub fn clock_lead(&self) -> i64 {
        self.store.clock_lead()
    }

    pub fn memory(&self) -> u64 {
        self.store.memory()
    }

    /// The store, if it is an `S`.
    #[cfg(feature = "_import")]
    pub fn downcast<S: Store>(&mut self) -> Option<&mut S> {
        (&mut *self.store as &mut dyn std::any::Any).downcast_mut()
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.is_none()
    }
}

#[doc(hidden)]
impl Context<'_> {
    pub(crate) fn open_store(&mut self) -> Result<(), StoreError> {
        self.storage.opened = self.storage.store.open()?;
        self.storage.last_serial = self.storage.opened.generation << Opened::SERIAL_BITS;
        Ok(())
    }

    /// Whether the store outlives the broker. If not, there is no point in writing records.
    #[inline]
    pub fn store_is_persistent(&self) -> bool {
        // So that a product without such a store has none of the code for records.
        cfg!(feature = "_durable") && self.storage.opened.is_persistent
    }

    /// Whether other brokers use the store too, so that a session may be with one of them.
    #[inline]
    pub fn store_is_shared(&self) -> bool {
        // So that a product without such a store has none of the code for moving sessions.
        cfg!(feature = "_shared_store") && self.storage.store.is_shared()
    }

    /// A serial number higher than any before it, in earlier runs too.
    pub fn new_serial(&mut self) -> u64 {
        self.storage.last_serial += 1;
        self.storage.last_serial
    }

    /// This broker's claim to a session, later than any other.
    pub fn new_fencing_token(&mut self) -> FencingToken {
        FencingToken { owner: self.storage.opened.owner, epoch: self.new_serial() }
    }

    /// The records that a table had when the broker started. They are given once.
    pub fn recover(&mut self, table: TableName) -> Vec<Record> {
        let records = self.storage.store.recover(table);
        #[cfg(feature = "usage")]
        if !records.is_empty() && !self.had_records(table) {
            self.storage.recovered.push(table);
        }
        records
    }

    /// Whether a table that has been [recovered](Self::recover) had any records.
    #[cfg(feature = "usage")]
    pub(crate) fn had_records(&self, table: TableName) -> bool {
        self.storage.recovered.contains(&table)
    }

    /// What a queue held when the broker started. It is given once.
    pub fn recover_queue(&mut self, queue: QueueId) -> Extent {
        self.storage.store.recover_queue(queue)
    }

    /// Says whether a write is likely to succeed. If not, what needs one should be refused.
    pub fn check_store_health(&self) -> Result<(), Refusal> {
        self.storage.store.check_health(self.now)
    }

    /// Roughly how many bytes of events the store can hold.
    pub fn store_capacity(&self) -> u64 {
        self.storage.store.capacity()
    }

    /// Says whether the store has room for more events.
    pub fn check_store(&self) -> Result<(), Refusal> {
        self.storage.store.check_room()
    }

    /// Says whether the store has room for one more retained event.
    #[cfg(feature = "retained")]
    pub(crate) fn check_store_to_retain(
        &self,
        event: &crate::types::event::Event<'_>,
    ) -> Result<(), Refusal> {
        self.storage.store.check_room_to_retain(event)
    }

    /// Changes the store. The current request is answered once that is safe, or refused if it
    /// [fails](Change::fails_with_batch).
    pub fn write(&mut self, change: Change) -> Written {
        let fails = change.fails_with_batch();
        let written = self.storage.store.write(change);
        self.note_write(written, fails)
    }

    /// As [`write`](Self::write). But unless a request waits for it, a power loss may take the
    /// change back for a few seconds, which spares a disk the sync.
    pub fn write_lazily(&mut self, change: Change) -> Written {
        if self.answers.current().is_some() {
            return self.write(change);
        }
        let fails = change.fails_with_batch();
        let written = self.storage.store.write_lazily(change);
        self.note_write(written, fails)
    }

    #[inline]
    fn note_write(&mut self, written: Written, fails: bool) -> Written {
        if let Written::With(batch) = written {
            self.storage.unfinished = Some(batch);
            self.storage.writes_while_behind += u64::from(fails && self.storage.store.is_behind());
            self.wait_for(batch, fails);
        }
        written
    }

    /// Forgets the writes so far, which are not those of the next publisher.
    #[inline(always)]
    pub(crate) fn begin_pacing(&mut self) {
        if cfg!(feature = "_durable") {
            self.storage.writes_while_behind = 0;
        }
    }

    /// Pauses a publisher whose event of `size` bytes has found the store behind. It would
    /// otherwise go on until the store refuses everybody.
    #[inline(always)]
    pub(crate) fn pace_for_store(&mut self, publisher: ConnectionId, size: u64) {
        /// What a slow disk writes.
        const BYTES_PER_MILLISECOND: u64 = 16 << 10;
        const WRITES_PER_MILLISECOND: u64 = 256;

        if cfg!(feature = "_durable") && self.storage.writes_while_behind > 0 {
            let writes = std::mem::take(&mut self.storage.writes_while_behind);
            let millis = 1 + size / BYTES_PER_MILLISECOND + writes / WRITES_PER_MILLISECOND;
            let pause = Duration::from_millis(millis);
            self.act(Action::Pause(publisher, self.now + pause));
        }
    }

    /// Begins a read, whose page comes as a `Lifecycle::Read`.
    pub fn read(&mut self, query: Query) -> ReadId {
        self.storage.reads += 1;
        let id = ReadId(self.storage.reads);
        self.storage.store.read(id, query);
        self.attention = true;
        id
    }

    /// The newest batch, unless it has completed.
    pub fn unfinished_batch(&self) -> Option<Batch> {
        self.storage.unfinished
    }

    /// Whether the current request has made a write with which it may still fail.
    pub fn request_may_fail(&self) -> bool {
        let last = self.storage.waiters.back();
        last.is_some_and(|last| last.wrote && Some(last.request) == self.answers.current())
    }

    /// Holds the current request until all earlier writes have succeeded or failed.
    pub(crate) fn wait_for_store(&mut self) {
        if let Some(batch) = self.storage.unfinished {
            self.wait_for(batch, false);
        }
    }

    fn wait_for(&mut self, batch: Batch, wrote: bool) {
        let Some(request) = self.answers.current() else { return };
        match self.storage.waiters.back_mut() {
            Some(last) if (last.batch, last.request) == (batch, request) => last.wrote |= wrote,
            _ => {
                let ticket = self.answers.hold();
                self.storage.waiters.push_back(Waiter { batch, request, ticket, wrote });
            }
        }
    }

    pub(crate) fn complete_batch(&mut self, batch: Batch, result: &Result<(), StoreError>) {
        match (result, std::mem::replace(&mut self.storage.is_failing, result.is_err())) {
            (Err(error), false) => {
                log::error!("{error}; publishes that need the store are refused")
            }
            (Ok(()), true) => log::info!("the store takes writes again"),
            _ => {}
        }
        let failure = result.as_ref().err().map(Refusal::from);
        self.storage.unfinished.take_if(|newest| *newest <= batch);
        let count = self.storage.waiters.partition_point(|waiter| waiter.batch <= batch);
        for waiter in self.storage.waiters.drain(..count) {
            let failure = failure.clone().filter(|_| waiter.wrote);
            self.answers.complete(waiter.ticket, failure.map_or(Ok(()), Err));
        }
    }
}
