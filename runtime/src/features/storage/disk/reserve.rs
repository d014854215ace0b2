//! Keeping a full store able to shrink.
//!
//! Even removing an event is a write to the log, and then to the index. A store that had given its
//! last byte to events could never be drained, or opened again. So an empty file holds some room.
//! That is given up bit by bit, just as a write needs it, since whatever has filled the disk may
//! still be writing. No event is taken until all of it is back.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use super::volume::{File, Volume, VolumeFile};
use crate::types::sync::lock;

pub(super) const FILE: &str = "reserve";
const STEP: u64 = 256 << 10;
/// What a write may take beyond its bytes, in parts of blocks and in the file system's own records.
const SLACK: u64 = 16 << 10;

pub(super) struct Reserve {
    volume: Arc<dyn Volume>,
    size: Mutex<Size>,
}

#[derive(Default)]
struct Size {
    wanted: u64,
    /// Whether the file is known to have all of that.
    is_whole: bool,
    is_lent: bool,
}

impl Reserve {
    pub fn new(volume: Arc<dyn Volume>) -> Self {
        Self { volume, size: Mutex::default() }
    }

    /// Makes it at least so large, and takes back what it has given up.
    pub fn hold(&self, bytes: u64) -> io::Result<()> {
        let mut size = lock(&self.size);
        if size.is_lent {
            return Err(ErrorKind::StorageFull.into());
        } else if size.wanted < bytes || !size.is_whole {
            (size.wanted, size.is_whole) = (size.wanted.max(bytes.next_multiple_of(STEP)), false);
            let file = self.volume.open(FILE).or_else(|_| self.volume.create(FILE))?;
            file.allocate(size.wanted.max(STEP))?;
            size.is_whole = true;
        }
        Ok(())
    }

    /// Gives up room for a write of so many bytes, and says whether it had any.
    pub fn release(&self, bytes: u64) -> bool {
        let mut size = lock(&self.size);
        size.is_whole = false;
        let cut = self.volume.open(FILE).and_then(|file| {
            let length = file.size()?;
            file.resize(length.saturating_sub(bytes.saturating_add(SLACK))).map(|()| length > 0)
        });
        // If it cannot be cut, the write that needed it fails, and says why.
        cut.unwrap_or(false)
    }

    /// Gives up so much room for `work`. No event takes that meanwhile.
    pub fn lend<T>(&self, bytes: u64, work: impl FnOnce() -> T) -> T {
        lock(&self.size).is_lent = true;
        self.release(bytes.saturating_sub(self.volume.free_space().unwrap_or(0)));
        let outcome = work();
        lock(&self.size).is_lent = false;
        outcome
    }

    /// Lets the writes to `file` use it.
    pub fn back(self: &Arc<Self>, file: File) -> File {
        Arc::new(Backed { file, reserve: Arc::clone(self) })
    }
}

struct Backed {
    file: File,
    reserve: Arc<Reserve>,
}

impl Backed {
    fn with_room(&self, bytes: u64, work: impl Fn() -> io::Result<()>) -> io::Result<()> {
        const FULL: [ErrorKind; 2] = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded];
        loop {
            match work() {
                Err(error) if FULL.contains(&error.kind()) && self.reserve.release(bytes) => {}
                outcome => return outcome,
            }
        }
    }
}

impl VolumeFile for Backed {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.file.read(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.with_room(data.len() as u64, || self.file.write(offset, data))
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        self.with_room(0, || self.file.resize(length))
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        self.file.allocate(length)
    }

    /// A sync that has failed may have dropped pages, so only its caller can try again.
    fn sync(&self) -> io::Result<()> {
        self.file.sync().inspect_err(|_| _ = self.reserve.release(STEP))
    }
}

impl fmt::Debug for Backed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(f)
    }
}
