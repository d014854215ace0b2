//! What a store must do, and how records are encoded for it.

pub mod record;
mod store;

pub use self::store::{
    Batch, Change, Completion, Extent, FencingToken, Opened, Page, Query, QueueId, ReadId, Record,
    Store, StoreError, TableName, Written,
};
#[cfg(feature = "_shared_store")]
pub use self::store::{HistoryPage, HistoryStart};

/// What a store in memory spends on a queued event beyond the event's own bytes, roughly.
pub(crate) const QUEUED_OVERHEAD: u64 = 208;
