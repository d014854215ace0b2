//! How far the store has been synced, noted outside it.
//!
//! After a crash, a last frame that fails its checksums looks like one that was cut short. Only this
//! note can tell that it had been synced, and so acknowledged.

use std::io::{self, ErrorKind};

use super::failure::Failure;
use super::segments::Position;
use super::volume::{File, Volume};

/// Its name in the store's folder.
pub(super) const FILE: &str = "synced";

/// A file that holds a number, and then the number with its bits inverted.
///
/// It is written after the log's sync and is not waited for, so it may be behind, never ahead.
pub(super) struct Witness {
    file: File,
    pub is_synced: bool,
}

impl Witness {
    pub fn open(volume: &dyn Volume) -> io::Result<Self> {
        let file = match volume.open(FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => volume.create(FILE)?,
            opened => opened?,
        };
        Ok(Self { file, is_synced: true })
    }

    pub fn note(&mut self, synced: Position) {
        let halves = [synced.0, !synced.0].map(u64::to_be_bytes);
        // A failure only leaves it behind.
        _ = self.file.write(0, halves.as_flattened());
        self.is_synced = false;
    }

    /// Makes the note outlast a power loss too.
    pub fn sync(&mut self) {
        if !std::mem::replace(&mut self.is_synced, true) {
            _ = self.file.sync();
        }
    }
}

/// The number in the file. One that is missing, empty or torn gives zero.
pub(super) fn read(volume: &dyn Volume) -> io::Result<u64> {
    let file = match volume.open(FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        opened => opened?,
    };
    let mut halves = [[0; 8]; 2];
    let read = file.read(0, halves.as_flattened_mut());
    let [number, inverted] = halves.map(u64::from_be_bytes);
    if read.is_ok() && number == !inverted {
        return Ok(number);
    }
    if file.size()? > 0 {
        log::warn!("disk: `{FILE}` is damaged, so the loss of the newest commit would not show");
    }
    Ok(0)
}

/// The failure of a store that has less than was synced.
pub(super) fn contradiction(what: std::fmt::Arguments<'_>) -> Failure {
    Failure::Damage(format!(
        "{what}. To go on without what the rest held, delete the file `{FILE}` there"
    ))
}
