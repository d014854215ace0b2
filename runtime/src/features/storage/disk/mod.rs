//! The store on disk: a log of segments, and an index of it.
//!
//! Each event is appended to the log once. Queues, mailboxes, histories and retained messages are
//! places in it. The kernel's thread only encodes ([`store`]), and never waits for the disk.
//!
//! - The [`writer`]'s thread appends [frames](frame) and syncs them. It keeps the changes since the
//!   last checkpoint in memory, as a [`delta`], and [`reads`] pages.
//! - The [`indexer`]'s thread takes each delta into the [`index`], and frees space by [`compaction`].
//! - At the start, [`recovery`] reads only what the log has after the last checkpoint.

mod backup;
mod checkpoints;
mod command;
mod compaction;
mod delta;
mod entry;
mod failure;
mod folder;
mod frame;
#[cfg(feature = "_import")]
mod import;
mod index;
mod indexer;
mod job;
mod migrate;
mod moved;
mod overlay;
#[cfg(feature = "_import")]
mod owner;
mod pages;
mod reads;
mod recovery;
mod reserve;
#[cfg(feature = "_host")]
mod salvage;
mod scan;
mod segments;
mod shared;
mod store;
mod tail;
mod unread;
mod version;
mod volume;
mod witness;
mod writer;

#[cfg(feature = "_import")]
pub(crate) use self::owner::Owner;
pub use self::store::DiskStore;
pub use self::volume::{Volume, VolumeFile};
use crate::plugin::{Env, Feature, Ticket};
use crate::storage::ReadId;
use crate::types::refusal::StartError;
pub use crate::types::settings::Disk as Settings;

/// About how long a segment gets, unless the disk is small.
const SEGMENT_SIZE: u64 = 8 << 20;

/// Gives the broker its store, and answers `store.backup`.
pub struct Disk {
    has_backup_path: bool,
    /// The request whose backup is under way.
    backup: Option<(ReadId, Ticket)>,
}

impl Feature<Settings> for Disk {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.add_store("disk", DiskStore::new(settings, env.memory.bytes));
        Ok(Self { has_backup_path: !settings.backup_path.is_empty(), backup: None })
    }
}
