//! Filling an empty store in one transaction, so that a failure or a crash leaves it empty.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use redb::{Database, ReadableDatabase, ReadableTable};

use super::job::Report;
use super::reads::Contents;
use super::tables::{MESSAGES, RETAINED};
use super::{Disk, FILE_BYTES_PER_BYTE};
use crate::storage::StoreError;

/// The tables of records that a broker writes though it has never had a client.
const OWN_TABLES: [&str; 2] = ["clock", "link-name"];

impl Disk {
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

    /// Commits all writes or none, and waits for the sync.
    pub(crate) fn commit_import(&mut self) -> Result<(), StoreError> {
        if self.job.bytes > self.capacity {
            let on_disk = |bytes: u64| bytes.saturating_mul(FILE_BYTES_PER_BYTE).div_ceil(1 << 10);
            let (needed, room) = (on_disk(self.job.bytes), on_disk(self.capacity));
            return Err(StoreError::Full(format!(
                "the disk is too small: the store needs about {needed} KiB, and has room for {room} KiB"
            )));
        }
        if self.job.batch.is_none() {
            return Ok(());
        }
        // Otherwise the records would be tried again after a failure, without the events.
        self.job.writes.iter_mut().for_each(|(_, fails_with_batch)| *fails_with_batch = true);
        self.job.reads.clear();
        self.is_importing = false;
        self.hand_over();
        match self.running.as_ref().and_then(|running| running.reports.recv().ok()) {
            Some(Report::Batch { result, .. }) => result,
            _ => Err(StoreError::Failed("the disk's thread has failed".to_owned())),
        }
    }
}

pub(super) fn check_empty(database: &Database, contents: &Contents) -> Result<(), Box<dyn Error>> {
    let transaction = database.begin_read()?;
    let tables = contents.records.keys().filter(|table| !OWN_TABLES.contains(&table.as_str()));
    let held = if transaction.open_table(RETAINED)?.first()?.is_some() {
        "retained messages".to_owned()
    } else if transaction.open_table(MESSAGES)?.first()?.is_some() {
        "queued messages".to_owned()
    } else if let Some(table) = tables.max() {
        format!("records of `{table}`")
    } else {
        return Ok(());
    };
    Err(format!("it is not empty: it has {held}. Move its files away, or name another `disk.path`")
        .into())
}
