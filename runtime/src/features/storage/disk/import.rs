//! Filling an empty store in one frame, so that a failure or a crash leaves it empty.

use std::path::Path;
use std::time::Duration;

use super::failure::{Failure, Result};
use super::job::Report;
use super::recovery::Recovered;
use super::store::{DiskStore, FILE_BYTES_PER_BYTE};
use crate::storage::StoreError;

/// The tables of records that a broker writes though it has never had a client.
const OWN_TABLES: [&str; 2] = ["clock", "link-name"];
/// A frame's header has four bytes for each of its lengths.
const MAX_FRAME: u64 = u32::MAX as u64;

impl DiskStore {
    /// Its folder.
    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.settings.path)
    }

    /// Has it open only if it is empty, and write nothing until [`commit_import`](Self::commit_import).
    pub(crate) fn begin_import(&mut self) {
        self.is_importing = true;
        self.max_unwritten = u64::MAX;
        self.settings.sync = Duration::ZERO;
    }

    /// Commits all writes or none, and closes the store.
    pub(crate) fn commit_import(&mut self) -> Result<(), StoreError> {
        if self.job.load.bytes > self.capacity {
            let on_disk = |bytes: u64| bytes.saturating_mul(FILE_BYTES_PER_BYTE).div_ceil(1 << 10);
            let (needed, room) = (on_disk(self.job.load.bytes), on_disk(self.capacity));
            return Err(StoreError::Full(format!(
                "the disk is too small: the store needs about {needed} KiB, and has room for {room} KiB"
            )));
        } else if self.job.load.bytes > MAX_FRAME {
            return Err(StoreError::Full("an import may have at most 4 GiB".to_owned()));
        }
        self.job.reads.clear();
        (self.is_importing, self.job.needs_sync) = (false, true);
        let is_empty = self.job.batch.is_none();
        self.hand_over();
        let report = || self.running.as_ref().and_then(|running| running.reports.recv().ok());
        let outcome = match (!is_empty).then(report) {
            None => Ok(()),
            Some(Some(Report::Batch { result, .. })) => result,
            Some(_) => Err(StoreError::Failed("the disk's thread has failed".to_owned())),
        };
        self.close();
        outcome
    }
}

pub(super) fn check_empty(Recovered { contents, has_retained, .. }: &Recovered) -> Result<()> {
    let tables = contents.records.keys().filter(|table| !OWN_TABLES.contains(&table.as_str()));
    let held = if *has_retained {
        "retained messages".to_owned()
    } else if contents.extents.values().any(|extent| extent.count > 0) {
        "queued messages".to_owned()
    } else if let Some(table) = tables.max() {
        format!("records of `{table}`")
    } else {
        return Ok(());
    };
    Err(Failure::Refused(format!(
        "it is not empty: it has {held}. Move its files away, or name another `disk.path`"
    )))
}
