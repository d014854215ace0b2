//! How many commits have been synced, noted outside the database.
//!
//! After a crash, redb takes a newest commit that fails its checksums for one that was cut short,
//! and goes back to the one before. Only this count can tell that the commit had been synced, and
//! so acknowledged.

use std::fs::File;
use std::os::unix::fs::FileExt;

use redb::{Database, Error, ReadableDatabase, ReadableTable, WriteTransaction};

use super::tables::COUNTERS;

/// Its name in the store's folder.
pub(super) const FILE: &str = "synced";
const COMMITS: &str = "commits";

/// A file that holds the count, and then the count with its bits inverted.
///
/// It is written after the database's sync and is not waited for, so it may be behind, never ahead.
pub(super) struct Witness {
    file: File,
    is_synced: bool,
}

impl Witness {
    pub fn new(file: File) -> Self {
        Self { file, is_synced: true }
    }

    /// A file that is empty or torn knows of no commit.
    fn count(&self) -> u64 {
        let mut halves = [[0; 8]; 2];
        let read = self.file.read_exact_at(halves.as_flattened_mut(), 0);
        let [count, inverted] = halves.map(u64::from_be_bytes);
        if read.is_ok() && count == !inverted {
            return count;
        }
        if self.file.metadata().is_ok_and(|file| file.len() > 0) {
            log::warn!(
                "disk: `{FILE}` is damaged, so the loss of the newest commit would not show"
            );
        }
        0
    }

    /// Fails if `database` lacks a commit that was synced.
    pub fn check(&self, database: &Database) -> Result<(), Box<dyn std::error::Error>> {
        let counters = database.begin_read()?.open_table(COUNTERS)?;
        let (found, synced) = (counters.get(COMMITS)?.map_or(0, |it| it.value()), self.count());
        if found < synced {
            return Err(Box::from(format!(
                "it is damaged: {synced} commits were synced, and only the first {found} can be \
                 read. Put back a copy of the folder; or, to go on without what the rest held, \
                 delete the file `{FILE}` there"
            )));
        }
        Ok(())
    }

    pub fn note(&mut self, count: u64) {
        let halves = [count, !count].map(u64::to_be_bytes);
        // A failure only leaves it behind.
        _ = self.file.write_all_at(halves.as_flattened(), 0);
        self.is_synced = false;
    }

    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// Makes the count outlast a power loss too.
    pub fn sync(&mut self) {
        if !std::mem::replace(&mut self.is_synced, true) {
            _ = self.file.sync_data();
        }
    }
}

/// Counts a transaction that is to be synced, and gives the new count.
pub(super) fn count_commit(transaction: &WriteTransaction) -> Result<u64, Error> {
    let mut counters = transaction.open_table(COUNTERS)?;
    let count = counters.get(COMMITS)?.map_or(0, |count| count.value()) + 1;
    counters.insert(COMMITS, count)?;
    Ok(count)
}
