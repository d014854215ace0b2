//! The end of the log: appending frames to it, and syncing them.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::frame::Frame;
use super::segments::{Position, Segment};
use super::volume::{File, Volume};
use super::witness::Witness;

const PAGE: u64 = 4096;
/// The bounds of a step of zeros. A step doubles while the last was used up within a second.
const LEAST_STEP: u64 = 16 << 10;
const GREATEST_STEP: u64 = 256 << 10;
/// Writes of this size gain nothing by zeros ahead of them.
const LARGE_WRITE: usize = 32 << 10;

pub(super) struct Tail {
    volume: Arc<dyn Volume>,
    file: File,
    pub witness: Witness,
    /// All before this would outlast a power loss.
    synced: Position,
    /// What follows it. After a failed sync the system may have dropped that, so it is kept here.
    unsynced: Vec<u8>,
    /// The length of the file, which ends in zeros so that a sync need not write a new length too.
    length: u64,
    step: (u64, Instant),
    /// Whether the file may differ from `unsynced` after `synced`.
    is_in_doubt: bool,
    /// The segments that have been ended since this was last taken, with their lengths.
    pub ended: Vec<(Segment, u64)>,
}

impl Tail {
    /// Goes on at `end`. What follows there was never acknowledged, and is cut off.
    pub fn resume(volume: Arc<dyn Volume>, end: Position) -> io::Result<Self> {
        let file = volume.open(&end.segment().to_string())?;
        file.resize(end.offset())?;
        file.sync()?;
        Ok(Self {
            witness: Witness::open(&*volume)?,
            volume,
            file,
            synced: end,
            unsynced: Vec::new(),
            length: end.offset(),
            step: (LEAST_STEP, Instant::now()),
            is_in_doubt: false,
            ended: Vec::new(),
        })
    }

    pub fn end(&self) -> Position {
        self.synced.plus(self.unsynced.len())
    }

    pub fn unsynced_bytes(&self) -> usize {
        self.unsynced.len()
    }

    /// Appends all `frames` or none, and gives where the first begins.
    pub fn append<'f>(
        &mut self,
        frames: impl IntoIterator<Item = &'f Frame>,
        syncs: bool,
    ) -> io::Result<Position> {
        let (start, before) = (self.end(), self.unsynced.len());
        for frame in frames {
            frame.at(self.end()).write(&mut self.unsynced);
        }
        let written = self.write_from(before, syncs);
        if written.is_err() {
            self.unsynced.truncate(before);
            self.is_in_doubt = true;
            // So that the next start does not find what has been refused.
            _ = self.file.resize(start.offset());
        }
        written.map(|()| start)
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.unsynced.is_empty() && !self.is_in_doubt {
            return Ok(());
        }
        self.append([], true).map(drop)
    }

    /// Ends the segment, and begins the next.
    pub fn roll(&mut self) -> io::Result<()> {
        self.sync()?;
        let (segment, length) = (self.synced.segment(), self.synced.offset());
        self.length = length;
        self.file.resize(length)?;
        self.file.sync()?;
        let name = segment.next().to_string();
        let file = self.volume.create(&name)?;
        self.volume.sync().inspect_err(|_| _ = self.volume.remove(&name))?;
        (self.file, self.synced, self.length) = (file, segment.next().at(0), 0);
        self.ended.push((segment, length));
        Ok(())
    }

    fn write_from(&mut self, mut from: usize, syncs: bool) -> io::Result<()> {
        if self.is_in_doubt {
            self.length = self.synced.offset() + from as u64;
            self.file.resize(self.length)?;
            from = 0;
        }
        let (end, bytes) = (self.end().offset(), &self.unsynced[from..]);
        self.file.write(self.synced.offset() + from as u64, bytes)?;
        if end > self.length {
            let is_small = bytes.len() < LARGE_WRITE;
            self.length = end;
            if is_small && syncs {
                self.write_zeros();
            }
        }
        self.is_in_doubt = false;
        if syncs {
            self.file.sync()?;
            self.synced = self.end();
            self.unsynced.clear();
            self.unsynced.shrink_to(1 << 20);
            self.witness.note(self.synced);
        }
        Ok(())
    }

    /// Lengthens the file, as far as there is room. It goes page by page, since the system would
    /// keep a longer write as one large page, and count all of it as written at each sync.
    fn write_zeros(&mut self) {
        let is_soon = self.step.1.elapsed() < Duration::from_secs(1);
        let step = if is_soon { GREATEST_STEP.min(2 * self.step.0) } else { LEAST_STEP };
        self.step = (step, Instant::now());
        for _ in 0..step / PAGE {
            let count = PAGE - self.length % PAGE;
            if self.file.write(self.length, &[0; PAGE as usize][..count as usize]).is_err() {
                break;
            }
            self.length += count;
        }
    }
}
