//! Keeping a full store able to shrink.
//!
//! Even removing an event is a write to the log, and then to the index. A store that had given its
//! last byte to events could never be drained, or opened again. So an empty file holds some room,
//! which is given up when the disk is full. No event is taken until it is back.

use std::io;
use std::sync::{Arc, Mutex};

use super::lock;
use super::volume::Volume;

pub(super) const FILE: &str = "reserve";
const STEP: u64 = 256 << 10;

pub(super) struct Reserve {
    volume: Arc<dyn Volume>,
    held: Mutex<u64>,
}

impl Reserve {
    /// It counts as given up until it is first [held](Self::hold).
    pub fn new(volume: Arc<dyn Volume>) -> Self {
        Self { volume, held: Mutex::new(0) }
    }

    /// Makes it at least so large.
    pub fn hold(&self, bytes: u64) -> io::Result<()> {
        let mut held = lock(&self.held);
        if *held < bytes {
            let (open, length) = (self.volume.open(FILE), bytes.next_multiple_of(STEP));
            let file = open.or_else(|_| self.volume.create(FILE))?;
            file.allocate(length)?;
            *held = length;
        }
        Ok(())
    }

    pub fn give_up(&self) {
        let mut held = lock(&self.held);
        *held = 0;
        // If it cannot be cut, the writes that needed it fail, and say why.
        _ = self.volume.open(FILE).and_then(|file| file.resize(0));
    }
}
