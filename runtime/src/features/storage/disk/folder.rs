//! A real folder as a [`Volume`].

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use super::volume::{Volume, VolumeFile};

/// A folder that no other broker can open while this exists.
pub(super) struct Folder {
    path: PathBuf,
    handle: File,
    is_writable: bool,
}

impl Folder {
    /// Takes the folder, which is made if there is none.
    pub fn take(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            // One who may not read the folder above cannot sync it.
            File::open(path.join("..")).map_or(Ok(()), |parent| parent.sync_all())?;
        }
        Ok(Self { is_writable: true, ..Self::take_to_read(path)? })
    }

    /// Takes a folder that exists, and whose files are only to be read.
    pub fn take_to_read(path: &Path) -> io::Result<Self> {
        let handle = File::open(path)?;
        handle.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another broker has it open"),
            TryLockError::Error(error) => error,
        })?;
        Ok(Self { path: path.to_owned(), handle, is_writable: false })
    }

    fn open_file(&self, name: &str, is_new: bool) -> io::Result<Arc<dyn VolumeFile>> {
        let mut options = File::options();
        options.read(true).write(self.is_writable).create(is_new).truncate(is_new);
        let file = options.open(self.path.join(name))?;
        // Reading ahead would bring the log's end into large pages, each dirtied whole by an append.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Random);
        Ok(Arc::new(file))
    }
}

impl Volume for Folder {
    fn open(&self, name: &str) -> io::Result<Arc<dyn VolumeFile>> {
        self.open_file(name, false)
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn VolumeFile>> {
        self.open_file(name, true)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            match (entry.file_name().into_string(), fs::metadata(entry.path())) {
                (Ok(name), Ok(file)) if file.is_file() => files.push((name, file.len())),
                (_, Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(files)
    }

    fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    fn free_space(&self) -> io::Result<u64> {
        let space = rustix::fs::fstatvfs(&self.handle)?;
        Ok(space.f_bavail.saturating_mul(space.f_frsize))
    }
}

impl VolumeFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(out, offset)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.write_all_at(data, offset)
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        match fallocate(self, FallocateFlags::empty(), 0, length) {
            Err(Errno::OPNOTSUPP | Errno::INVAL) => {
                let start = self.size()?;
                self.write_all_at(&vec![0; length.saturating_sub(start) as usize], start)
            }
            other => Ok(other?),
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
