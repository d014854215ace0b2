//! The store's folder: its lock, its version, and its files.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::medium::Medium;
use super::room::SolidFile;
use super::witness::{self, Witness};

/// The version of the stored format that this release writes.
const VERSION: u64 = 1;
const PUT_BACK: &str =
    "Put back a copy of the folder, or move it away to begin with an empty store";
const FORMAT: &str = "format";
/// Stands in the place of [`FORMAT`] until the database has been made.
const UNFINISHED: &str = "format.new";
const DATA: &str = "store.redb";
/// All that the folder may hold.
#[cfg(feature = "_import")]
pub(super) const FILES: [&str; 4] = [FORMAT, UNFINISHED, DATA, witness::FILE];
const HEADING: &str = "brokersmith store ";

/// A folder that no other broker can open while this exists.
pub(super) struct Folder {
    path: PathBuf,
    handle: File,
    pub is_new: bool,
}

impl Folder {
    /// Takes the folder, which is made if there is none. An existing store is not changed.
    pub fn take(path: &Path) -> io::Result<(Self, Medium)> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let handle = File::open(path)?;
        handle.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another broker has it open"),
            TryLockError::Error(error) => error,
        })?;
        let is_new = match fs::read(path.join(FORMAT)) {
            Ok(format) => check_version(&format).map(|()| false)?,
            Err(error) if error.kind() == ErrorKind::NotFound => begin(path).map(|()| true)?,
            Err(error) => return Err(error),
        };
        if !is_new && fs::metadata(path.join(DATA)).map_or(0, |data| data.len()) == 0 {
            return Err(io::Error::other(format!(
                "it is damaged: `{DATA}` is missing or empty. {PUT_BACK}"
            )));
        }
        let data = File::options()
            .read(true)
            .write(true)
            .create(is_new)
            .truncate(is_new)
            .open(path.join(DATA))?;
        Ok((Self { path: path.to_owned(), handle, is_new }, Arc::new(SolidFile::new(data)?)))
    }

    /// The witness as it is, if the store has one.
    pub fn witness(&self) -> io::Result<Option<Witness>> {
        match File::open(self.path.join(witness::FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(|file| Some(Witness::new(file))),
        }
    }

    /// The witness to write to, which is made if there is none.
    pub fn open_witness(&self) -> io::Result<Witness> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(self.is_new);
        options.open(self.path.join(witness::FILE)).map(Witness::new)
    }

    /// The bytes that the file system has free for it.
    pub fn free_space(&self) -> io::Result<u64> {
        let space = rustix::fs::fstatvfs(&self.handle)?;
        Ok(space.f_bavail.saturating_mul(space.f_frsize))
    }

    /// Says that the database exists. Until then, a crash leaves a folder that counts as new.
    pub fn finish(&self) -> io::Result<()> {
        if self.is_new {
            fs::rename(self.path.join(UNFINISHED), self.path.join(FORMAT))?;
            self.handle.sync_all()?;
            // The folder's own name may be new too. One who may not read its parent has not made it.
            File::open(self.path.join("..")).map_or(Ok(()), |parent| parent.sync_all())?;
        }
        Ok(())
    }
}

fn begin(path: &Path) -> io::Result<()> {
    if path.join(DATA).exists() && !path.join(UNFINISHED).exists() {
        return Err(io::Error::other(format!(
            "it is damaged: the file `{FORMAT}` is missing. {PUT_BACK}"
        )));
    }
    fs::write(path.join(UNFINISHED), format!("{HEADING}{VERSION}\n"))?;
    File::open(path.join(UNFINISHED))?.sync_all()
}

fn check_version(format: &[u8]) -> io::Result<()> {
    let version = str::from_utf8(format)
        .ok()
        .and_then(|text| text.trim().strip_prefix(HEADING)?.parse().ok());
    match version {
        Some(VERSION) => Ok(()),
        Some(newer @ VERSION..) => Err(io::Error::other(format!(
            "it has format version {newer}, from a newer Brokersmith; this broker reads version \
             {VERSION}. Run that release, or put back a copy of the folder"
        ))),
        _ => Err(io::Error::other(format!(
            "it is damaged: the file `{FORMAT}` names no version. {PUT_BACK}"
        ))),
    }
}
