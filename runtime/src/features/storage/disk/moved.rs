//! Writing events to segments beside the log, for compaction and migration.

use std::io;
use std::mem;

use super::frame::{EventId, Frame, Op};
use super::segments::{Location, Position, Segment};
use super::volume::{File, Volume};

const FRAME_SIZE: usize = 256 << 10;

pub(super) struct Mover<'v> {
    volume: &'v dyn Volume,
    segment_size: u64,
    file: Option<File>,
    frame: Frame,
    /// Where that frame is to stand.
    start: Position,
    written: Vec<(Segment, u64)>,
}

impl<'v> Mover<'v> {
    pub fn new(volume: &'v dyn Volume, first: Segment, segment_size: u64) -> Self {
        let (file, frame, written) = Default::default();
        Self { volume, segment_size, file, frame, start: first.at(0), written }
    }

    /// Adds an encoded event. `owner` says whose it is, for a salvage that has no index.
    pub fn add<'o>(
        &mut self,
        encoded: &[u8],
        sharers: u32,
        owner: impl FnOnce(EventId) -> Option<Op<'o>>,
    ) -> io::Result<Location> {
        let start = self.frame.next_event_at(self.start);
        let event = self.frame.add_event(|record| record.rest(encoded));
        owner(event).into_iter().for_each(|op| self.frame.add(op, false));
        let length = (self.frame.next_event_at(self.start).0 - start.0) as u32;
        if self.frame.size() >= FRAME_SIZE {
            self.write_frame()?;
        }
        if self.start.offset() >= self.segment_size {
            self.end_segment()?;
        }
        Ok(Location { start, length, sharers })
    }

    /// Syncs all, and gives the segments with their lengths.
    pub fn finish(mut self) -> io::Result<Vec<(Segment, u64)>> {
        self.write_frame()?;
        self.end_segment()?;
        self.volume.sync().map(|()| self.written)
    }

    fn write_frame(&mut self) -> io::Result<()> {
        if self.frame.is_empty() {
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.volume.create(&self.start.segment().to_string())?),
        };
        let mut bytes = Vec::new();
        mem::take(&mut self.frame).at(self.start).write(&mut bytes);
        file.write(self.start.offset(), &bytes)?;
        self.start = self.start.plus(bytes.len());
        Ok(())
    }

    fn end_segment(&mut self) -> io::Result<()> {
        if let Some(file) = self.file.take() {
            file.sync()?;
            self.written.push((self.start.segment(), self.start.offset()));
            self.start = self.start.segment().next().at(0);
        }
        Ok(())
    }
}
