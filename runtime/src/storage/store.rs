//! Where events wait that may be too many for the kernel to hold.

use std::any::Any;
use std::fmt;
use std::task::Waker;

use crate::types::delivery::QueuedMessage;
use crate::types::event::{Event, SharedEvent};
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::Time;

/// Names a queue in the store. No name is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

impl QueueId {
    /// The queue of the feature `history`. A shared store gives its events numbers of its own.
    pub const HISTORY: Self = Self(u64::MAX);
}

/// Ties a [`Page`] to the read that asked for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ReadId(pub(crate) u64);

/// Writes that succeed or fail together. Batches are numbered upwards, and complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Batch(pub u64);

/// Names a table of records. It is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableName(pub &'static str);

/// A piece of a feature's own state, which it also holds in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Where it is kept.
    pub table: TableName,
    /// Its place there.
    pub key: Vec<u8>,
    /// What it says.
    pub value: Vec<u8>,
}

impl Record {
    /// The error for one that cannot be read.
    pub fn damage(&self) -> StoreError {
        StoreError::Failed(format!("the store has a damaged record in `{}`", self.table.0))
    }
}

/// How much a queue holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Its queued messages.
    pub count: u64,
    /// The sizes of their events.
    pub bytes: u64,
    /// One more than the highest number that it has had.
    pub next_number: u64,
}

/// What a store says of itself when it has been opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Opened {
    /// Whether it outlives the broker. If not, it need not be given records.
    pub is_persistent: bool,
    /// This broker's number among those that share the store.
    pub owner: u64,
    /// Higher than at any earlier opening, by any broker.
    pub generation: u64,
}

impl Opened {
    /// The serial numbers of a start are its generation, and then so many bits. That is room for a
    /// million starts, of 17 million million numbers each.
    pub const SERIAL_BITS: u32 = 44;
}

/// Which broker has a session, and since when. It is stored with the session, so that a store
/// which several brokers share can tell the writes of one that has lost it by their lower epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FencingToken {
    /// See [`Opened::owner`].
    pub owner: u64,
    /// It rises each time that the session gains or loses a connection.
    pub epoch: u64,
}

/// A write. The store has queues of numbered messages, a retained store of one event for each
/// [key](SharedEvent::retained_key), and tables of records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Change {
    /// Adds a queued message under a number higher than any that the queue has had.
    Append(QueueId, u64, QueuedMessage),
    /// Removes the queued message of this number, if it is there.
    Remove(QueueId, u64),
    /// Removes the queued messages with a lower number than this.
    RemoveBelow(QueueId, u64),
    /// Removes a queue and all that is in it.
    DeleteQueue(QueueId),
    /// Puts an event in the retained store, with a version, in place of the last with its key.
    Retain(u64, SharedEvent),
    /// Clears a key's place in the retained store.
    ClearRetained(Box<str>),
    /// Writes a record of something that has happened, whether the store fails or not.
    Put(Record),
    /// Writes a record of something that is to happen only if its batch succeeds.
    Note(Record),
    /// Removes the record with this key.
    Delete(TableName, Vec<u8>),
    /// Removes a record only if its batch succeeds: the counterpart of [`Note`](Self::Note).
    Strike(TableName, Vec<u8>),
    /// Removes each record whose key begins so.
    DeleteAll(TableName, Vec<u8>),
}

impl Change {
    /// Whether it is lost if its batch fails, and so fails its request. The store keeps trying any
    /// other, so that clients can still connect and drain their queues while it is full.
    pub fn fails_with_batch(&self) -> bool {
        matches!(self, Self::Append(..) | Self::Retain(..) | Self::Note(_) | Self::Strike(..))
    }
}

/// A read. It completes after every write before it, and sees them. It may see later ones.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Query {
    /// A page of a queue.
    Queue {
        /// Which one.
        queue: QueueId,
        /// The lowest number wanted.
        from: u64,
    },
    /// The numbers and sizes of a page of a queue, without the cost of reading its events.
    Sizes {
        /// Which one.
        queue: QueueId,
        /// The lowest number wanted.
        from: u64,
    },
    /// A page of the retained store, in the order of keys. All events of one topic are on one page.
    Retained {
        /// The topic filter that events must match.
        filter: Box<str>,
        /// The lowest key wanted.
        from: String,
    },
    /// A page of a shared store's history. Other stores keep theirs as an ordinary queue.
    #[cfg(feature = "_shared_store")]
    History {
        /// A topic filter. Events that it does not match may be left out.
        filter: Box<str>,
        /// Where the page begins.
        from: HistoryStart,
        /// Whether an answer without events may wait a few seconds for one to come.
        may_wait: bool,
    },
    /// A copy of the whole store, under this name. Later reads may complete before it.
    #[cfg(feature = "disk")]
    Backup(String),
}

impl Query {
    /// The answer of a store that has no such thing.
    pub fn unsupported(&self) -> StoreError {
        StoreError::Failed("this store cannot do that".to_owned())
    }
}

/// A place in a shared store's history.
#[cfg(feature = "_shared_store")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HistoryStart {
    /// At the first event that came at this time or later.
    Time(Time),
    /// At the first event with this offset or a higher one.
    Offset(u64),
}

/// A stretch of a shared store's history.
#[cfg(feature = "_shared_store")]
#[derive(Clone, Debug)]
pub struct HistoryPage {
    /// Events in order, each with its offset and the time at which it came.
    pub events: Vec<(u64, Time, SharedEvent)>,
    /// The offset at which the next page begins.
    pub next: u64,
    /// Whether no later event was stored when it was read.
    pub is_last: bool,
    /// The offset and time of the oldest event that the history has, on any topic.
    pub oldest: Option<(u64, Time)>,
    /// Events with a lower offset are gone.
    pub floor: u64,
}

/// As much of a read's result as the store cares to give at once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Page {
    /// The answer to [`Query::Queue`].
    Queue {
        /// Queued messages and their numbers, in order.
        messages: Vec<(u64, QueuedMessage)>,
        /// Where the next page begins, if there is one.
        next: Option<u64>,
    },
    /// The answer to [`Query::Sizes`]. It is empty only if the queue has no such message.
    Sizes(Vec<(u64, u64)>),
    /// The answer to [`Query::Retained`]. It may be empty and still not the last.
    Retained {
        /// Events and their versions.
        events: Vec<(u64, SharedEvent)>,
        /// Where the next page begins, if there is one.
        next: Option<String>,
    },
    /// The answer to [`Query::History`].
    #[cfg(feature = "_shared_store")]
    History(HistoryPage),
    /// The answer to [`Query::Backup`].
    #[cfg(feature = "disk")]
    Backup {
        /// The copy's folder.
        path: String,
        /// What its files hold.
        bytes: u64,
    },
}

/// When a write is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    /// Already.
    Now,
    /// When this batch completes.
    With(Batch),
}

/// Work that the store has finished.
#[derive(Debug)]
pub enum Completion {
    /// A batch is safe, or none of it was written.
    Batch(Batch, Result<(), StoreError>),
    /// A read has its answer.
    Read(ReadId, Result<Page, StoreError>),
}

/// Why the store could not do something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreError {
    /// It has no room.
    Full(String),
    /// Anything else.
    Failed(String),
}

impl From<&StoreError> for Refusal {
    fn from(error: &StoreError) -> Self {
        match error {
            StoreError::Full(why) => Self::limit(why.clone()),
            StoreError::Failed(why) => Self::failed(why.clone()),
        }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Full(why) | Self::Failed(why)) = self;
        f.write_str(why)
    }
}

impl std::error::Error for StoreError {}

/// Takes writes and reads without ever blocking, and reports on them later.
///
/// Plug-ins reach it through their `Context`, which holds back the answer to
/// the current request until its writes are safe.
pub trait Store: Any {
    /// Whether several brokers use it, so that a session may be with another.
    fn is_shared(&self) -> bool {
        false
    }

    /// Notes that the session with this serial number is the mailbox session `name`.
    fn name_mailbox(&mut self, _serial: u64, _name: &str) {}

    /// Opens it. This alone may block.
    fn open(&mut self) -> Result<Opened, StoreError> {
        Ok(Opened::default())
    }

    /// For a shared store: by how many milliseconds this machine's clock was ahead of the store's
    /// when that was opened. All its brokers keep the store's time.
    fn clock_lead(&self) -> i64 {
        0
    }

    /// Has `waker` woken whenever there is something new to [`poll`](Self::poll).
    fn wake_with(&mut self, _waker: &Waker) {}

    /// Hands over the records that `table` had when the store was opened, in the order of keys.
    fn recover(&mut self, _table: TableName) -> Vec<Record> {
        Vec::new()
    }

    /// Hands over what `queue` held when the store was opened.
    fn recover_queue(&mut self, _queue: QueueId) -> Extent {
        Extent::default()
    }

    /// Roughly how many bytes of events it can hold, once it is open.
    fn capacity(&self) -> u64;

    /// Says whether it is within its size. If not, queues overflow. Writes are taken all the same.
    fn check_room(&self) -> Result<(), Refusal>;

    /// Says whether the retained store has room for `event`, which must leave some for the queues.
    fn check_room_to_retain(&self, _event: &Event<'_>) -> Result<(), Refusal> {
        self.check_room()
    }

    /// About how many bytes of the broker's memory it holds.
    fn memory(&self) -> u64 {
        0
    }

    /// Says whether a write is likely to succeed. If not, publishes that need one are refused.
    fn check_health(&self, _now: Time) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether so much waits to be written that those who add to it should slow down.
    fn is_behind(&self) -> bool {
        false
    }

    /// Makes a change.
    fn write(&mut self, change: Change) -> Written;

    /// Makes a change that nobody was promised. Its batch may complete before it would outlast a
    /// power loss, which it does within seconds. No change outlasts one that came before it.
    fn write_lazily(&mut self, change: Change) -> Written {
        self.write(change)
    }

    /// Begins a read.
    fn read(&mut self, id: ReadId, query: Query);

    /// The next piece of finished work.
    fn poll(&mut self, now: Time) -> Option<Completion>;

    /// Ends a turn of the broker's loop: the moment to commit a batch, and for housekeeping.
    fn end_turn(&mut self, _now: Time) {}
}

/// No feature that needs a store can be selected without one, so this is never asked for more.
impl Store for () {
    fn capacity(&self) -> u64 {
        0
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Err(Refusal::new(Cause::Unavailable, "this broker has no store"))
    }

    fn write(&mut self, _: Change) -> Written {
        Written::Now
    }

    fn read(&mut self, _: ReadId, _: Query) {}

    fn poll(&mut self, _: Time) -> Option<Completion> {
        None
    }
}
