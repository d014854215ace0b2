//! Sinks: plug-ins that take events out of the broker.
//!
//! A sink's queue is the persistent session of the client `$sink/NAME`, which the broker itself
//! connects. So it is stored, bounded and reported as any other session's is.

mod feed;
#[cfg(feature = "_sinks")]
mod named;
#[cfg(feature = "_sinks")]
mod record;
mod rejected;

use std::error::Error;

pub use self::feed::{Feed, is_own};
#[cfg(feature = "_sinks")]
pub use self::{
    named::{NamedSink, Sinks},
    record::Record,
};
use crate::plugin::{Context, Later};
use crate::types::event::SharedEvent;

/// Takes the events that its settings `topics` and `where` select, in their order, from a queue of
/// its own in the store.
///
/// An event stays in the queue until the sink is done with it. After a crash, the sink may thus get
/// its last batch again.
pub trait Sink {
    /// Writes a batch. The next comes when this one has its answer.
    ///
    /// # Errors
    ///
    /// A [`SinkError`] says what becomes of the batch.
    fn write(
        &mut self,
        events: &[SharedEvent],
        cx: &mut Context<'_>,
    ) -> Later<Result<(), SinkError>>;
}

/// Why a [`Sink`] is not done with a batch. `?` makes [`TryAgain`](Self::TryAgain) of any error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SinkError {
    /// The batch comes again after a pause, which doubles from 0.1 s to 30 s.
    TryAgain(String),
    /// The batch holds an event that will never be taken. Its events come again one by one, and each
    /// that is rejected then is counted, and kept aside in the store to be offered again.
    Rejected(String),
}

impl<E: Error> From<E> for SinkError {
    fn from(error: E) -> Self {
        Self::TryAgain(error.to_string())
    }
}

/// The settings that every sink has.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The topic filters.
    pub topics: Vec<String>,
    /// A filter on their events, or nothing.
    pub condition: String,
    /// The most events in a batch.
    pub batch_size: usize,
}
