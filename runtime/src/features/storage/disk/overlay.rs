//! What a redb database is opened on: a file, or a view of one whose changes stay in memory.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use redb::{BackendError, Builder, Database, StorageBackend};

use super::failure::Result;
use super::volume::File;
use crate::types::sync::lock;

#[derive(Debug)]
pub(super) struct Backend(pub File);

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.size()?)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read(offset, out)?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.0.resize(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write(offset, data)?)
    }
}

const BLOCK: u64 = 4096;

/// A file whose changes stay in memory.
#[derive(Debug)]
pub(super) struct Overlay {
    file: File,
    changes: Mutex<Changes>,
}

#[derive(Debug)]
struct Changes {
    length: u64,
    /// How much of the file has never been cut off.
    intact: u64,
    /// By their offset.
    blocks: BTreeMap<u64, Vec<u8>>,
}

impl Overlay {
    /// Opens the database in `file` without changing a byte of it. With `verifies`, each page is
    /// checked first.
    pub fn open(file: File, cache_size: usize, verifies: bool) -> Result<Database> {
        let length = file.size()?;
        let changes = Mutex::new(Changes { length, intact: length, blocks: BTreeMap::new() });
        let mut builder = Builder::new();
        builder.set_cache_size(cache_size).set_check_integrity_on_open(verifies);
        Ok(builder.create_with_backend(Self { file, changes })?)
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        lock(&self.changes)
    }

    fn read_unchanged(&self, intact: u64, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (stored, beyond) =
            out.split_at_mut(intact.saturating_sub(offset).min(out.len() as u64) as usize);
        beyond.fill(0);
        if stored.is_empty() { Ok(()) } else { Ok(self.file.read(offset, stored)?) }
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
