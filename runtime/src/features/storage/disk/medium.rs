//! What the database is opened on.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use redb::{BackendError, Builder, Database, DatabaseError, StorageBackend};

/// Bytes that a database can be opened on more than once: a file, or a test's stand-in for one.
pub type Medium = Arc<dyn StorageBackend>;

/// Opens the database, and repairs it if it was not closed.
pub(super) fn open(medium: &Medium, cache_size: usize) -> Result<Database, DatabaseError> {
    Builder::new().set_cache_size(cache_size).create_with_backend(Lent(Arc::clone(medium)))
}

/// Opens the database and checks each page of it, without changing a byte of `medium`.
pub(super) fn rehearse(medium: &Medium, cache_size: usize) -> Result<Database, DatabaseError> {
    let length = medium.len().map_err(std::io::Error::from)?;
    let changes = Mutex::new(Changes { length, intact: length, blocks: BTreeMap::new() });
    let overlay = Overlay { medium: Arc::clone(medium), changes };
    Builder::new()
        .set_cache_size(cache_size)
        .set_check_integrity_on_open(true)
        .create_with_backend(overlay)
}

/// A medium that stays open when its database closes, since redb must be reopened after an error.
#[derive(Debug)]
struct Lent(Medium);

impl StorageBackend for Lent {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.0.set_len(length)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.0.write(offset, data)
    }
}

const BLOCK: u64 = 4096;

/// A medium whose changes stay in memory.
#[derive(Debug)]
struct Overlay {
    medium: Medium,
    changes: Mutex<Changes>,
}

#[derive(Debug)]
struct Changes {
    length: u64,
    /// How much of the medium has never been cut off.
    intact: u64,
    /// By their offset.
    blocks: BTreeMap<u64, Vec<u8>>,
}

impl Overlay {
    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_unchanged(&self, intact: u64, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (stored, beyond) =
            out.split_at_mut(intact.saturating_sub(offset).min(out.len() as u64) as usize);
        beyond.fill(0);
        if stored.is_empty() { Ok(()) } else { self.medium.read(offset, stored) }
    }
}

/// What the block at `start` has in common with `length` bytes at `offset`: its place in each.
fn overlap(start: u64, offset: u64, length: usize) -> [std::ops::Range<usize>; 2] {
    let (from, to) = (start.max(offset), (start + BLOCK).min(offset + length as u64));
    [start, offset].map(|origin| (from - origin) as usize..(to - origin) as usize)
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.changes().length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let changes = self.changes();
        let end = offset.checked_add(out.len() as u64).filter(|end| *end <= changes.length);
        let end = end.ok_or_else(|| std::io::Error::from(std::io::ErrorKind::UnexpectedEof))?;
        self.read_unchanged(changes.intact, offset, out)?;
        for (start, block) in changes.blocks.range(offset / BLOCK * BLOCK..end) {
            let [in_block, in_out] = overlap(*start, offset, out.len());
            out[in_out].copy_from_slice(&block[in_block]);
        }
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut changes = self.changes();
        (changes.length, changes.intact) = (length, changes.intact.min(length));
        changes.blocks.split_off(&length);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let changes = &mut *self.changes();
        for start in (offset / BLOCK * BLOCK..offset + data.len() as u64).step_by(BLOCK as usize) {
            let mut block = vec![0; BLOCK as usize];
            self.read_unchanged(changes.intact, start, &mut block)?;
            let [in_block, in_data] = overlap(start, offset, data.len());
            changes.blocks.entry(start).or_insert(block)[in_block].copy_from_slice(&data[in_data]);
        }
        Ok(())
    }
}
