//! What the store needs of a file system. Tests put one in its place that loses power or fills up.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

/// A folder of files.
pub trait Volume: Send + Sync {
    /// Opens a file that exists.
    fn open(&self, name: &str) -> io::Result<Arc<dyn VolumeFile>>;

    /// Makes an empty file, in place of any with that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn VolumeFile>>;

    /// Renames a file, in place of any with the new name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a file, if it is there.
    fn remove(&self, name: &str) -> io::Result<()>;

    /// The name and length of each file.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;

    /// Makes the names of its files outlast a power loss.
    fn sync(&self) -> io::Result<()>;

    /// The bytes that its files may still grow by.
    fn free_space(&self) -> io::Result<u64>;
}

/// A file of a [`Volume`].
pub trait VolumeFile: Debug + Send + Sync {
    /// Its length.
    fn size(&self) -> io::Result<u64>;

    /// Fills all of `out`.
    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()>;

    /// Writes all of `data`, which may make the file longer.
    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()>;

    /// Cuts it, or lengthens it by zeros that need take no room.
    fn resize(&self, length: u64) -> io::Result<()>;

    /// Lengthens it by zeros that take their room now.
    fn allocate(&self, length: u64) -> io::Result<()>;

    /// Makes its bytes and its length outlast a power loss.
    fn sync(&self) -> io::Result<()>;
}

pub(super) type File = Arc<dyn VolumeFile>;

/// Copies the first `length` bytes of a file, unless `check` fails between two pieces.
pub(super) fn copy(
    from: &File,
    to: &File,
    length: u64,
    check: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    const PIECE: usize = 1 << 20;
    let mut buffer = vec![0; PIECE];
    for offset in (0..length).step_by(PIECE) {
        check()?;
        let piece = &mut buffer[..(length - offset).min(PIECE as u64) as usize];
        from.read(offset, piece)?;
        to.write(offset, piece)?;
        // One large sync at the end would hold up those of the log.
        to.sync()?;
    }
    Ok(())
}
