//! Keeping a full store able to shrink.
//!
//! redb copies each page that it changes, so even deleting takes free pages. A store that had
//! given its last to events could never be drained, or opened again. So the file owns all of its
//! length, and events may not take the last of it.

use std::fs::File;
use std::io;

use redb::backends::FileBackend;
use redb::{BackendError, Error, StorageBackend, TableDefinition, WriteTransaction};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

/// With its header, a value of this size takes 512 KiB of pages.
const RESERVE: usize = 508 << 10;
/// The reserve is proved again after so many bytes of writes, which cannot have used it up.
pub(super) const PROOF_INTERVAL: u64 = 64 << 10;
/// It exists only within a transaction.
const PROBE: TableDefinition<(), &[u8]> = TableDefinition::new("probe");

/// Fails unless the reserve is free, or the file can grow to hold it. It writes none of it.
pub(super) fn prove_reserve(transaction: &WriteTransaction) -> Result<(), Error> {
    let mut probe = transaction.open_table(PROBE)?;
    probe.insert_reserve((), RESERVE)?;
    probe.remove(())?;
    drop(probe);
    transaction.delete_table(PROBE)?;
    Ok(())
}

/// A file without holes, so that a full disk fails its growth and not a later write.
#[derive(Debug)]
pub(super) struct SolidFile {
    backend: FileBackend,
    file: File,
}

impl SolidFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { backend: FileBackend::new(file.try_clone()?), file })
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        let before = self.file.metadata()?.len();
        // The length comes first, so that a crash leaves one that redb has chosen.
        self.file.set_len(length)?;
        if length <= before {
            return Ok(());
        }
        match fallocate(&self.file, FallocateFlags::empty(), before, length - before) {
            Ok(()) | Err(Errno::OPNOTSUPP | Errno::INVAL) => Ok(()),
            Err(error) => self.file.set_len(before).and(Err(error.into())),
        }
    }
}

impl StorageBackend for SolidFile {
    fn len(&self) -> Result<u64, BackendError> {
        self.backend.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.backend.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.resize(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.backend.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.backend.write(offset, data)
    }
}
