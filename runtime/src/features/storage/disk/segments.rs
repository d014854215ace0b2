//! The files that hold events, and places in them.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::failure::{Failure, Result};
use super::frame::{self, CHECKSUM};
use super::volume::{File, Volume};
use crate::types::sync::lock;

const OFFSET_BITS: u32 = 36;
const MAX_OPEN_FILES: usize = 16;
/// Events that lie no further apart are fetched by one read.
const MAX_GAP: u64 = 4 << 10;

/// A file of frames. Even ones make up the log, and odd ones hold events that were moved out of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Segment(pub u64);

impl Segment {
    /// Only the log of a store that began empty has this one.
    pub const FIRST: Self = Self(0);
    pub const FIRST_MOVED: Self = Self(1);

    pub fn parse(name: &str) -> Option<Self> {
        let (number, kind) = name.split_once('.')?;
        let segment = Self(u64::from(number.parse::<u32>().ok()?) * 2 + u64::from(kind != "log"));
        (segment.to_string() == name).then_some(segment)
    }

    pub fn is_log(self) -> bool {
        self.0.is_multiple_of(2)
    }

    /// The next of its kind.
    pub fn next(self) -> Self {
        Self(self.0 + 2)
    }

    pub fn at(self, offset: u64) -> Position {
        Position(self.0 << OFFSET_BITS | offset)
    }
}

/// The name of its file.
impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08}.{}", self.0 / 2, if self.is_log() { "log" } else { "moved" })
    }
}

/// A byte of a segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Position(pub u64);

impl Position {
    pub fn segment(self) -> Segment {
        Segment(self.0 >> OFFSET_BITS)
    }

    pub fn offset(self) -> u64 {
        self.0 % (1 << OFFSET_BITS)
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "byte {} of `{}`", self.offset(), self.segment())
    }
}

/// Where an event is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Location {
    pub start: Position,
    /// With its checksum.
    pub length: u32,
    /// How many queues and retained topics had it when it was written there.
    pub sharers: u32,
}

impl Location {
    fn end(self) -> Position {
        self.start.plus(self.length as usize)
    }

    /// The bytes that one of its sharers answers for.
    pub fn share(self) -> u64 {
        self.length.div_ceil(self.sharers.max(1)).into()
    }
}

/// Events that have been read, each without its checksum.
#[derive(Default)]
pub(super) struct Events {
    pub bytes: Vec<u8>,
    pub ranges: Vec<Range<usize>>,
}

/// Opens the segments of a volume, and keeps the latest few open.
pub(super) struct Segments {
    pub volume: Arc<dyn Volume>,
    open: Mutex<VecDeque<(Segment, File)>>,
}

impl Segments {
    pub fn new(volume: Arc<dyn Volume>) -> Self {
        Self { volume, open: Mutex::default() }
    }

    /// All that have a file, in order, with their lengths.
    pub fn list(&self) -> io::Result<Vec<(Segment, u64)>> {
        let files = self.volume.list()?.into_iter();
        let mut all = Vec::from_iter(files.filter_map(|it| Some((Segment::parse(&it.0)?, it.1))));
        all.sort_unstable();
        Ok(all)
    }

    pub fn open(&self, segment: Segment) -> Result<File> {
        let mut open = lock(&self.open);
        if let Some((_, file)) = open.iter().find(|(known, _)| *known == segment) {
            return Ok(Arc::clone(file));
        }
        let file = self.volume.open(&segment.to_string()).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::Damage(format!("`{segment}` is missing")),
            _ => error.into(),
        })?;
        open.truncate(MAX_OPEN_FILES - 1);
        open.push_front((segment, Arc::clone(&file)));
        Ok(file)
    }

    pub fn remove(&self, segment: Segment) -> io::Result<()> {
        // Closing it frees its blocks, which readers must not wait for.
        let mut open = lock(&self.open);
        let _file = open.iter().position(|(known, _)| *known == segment).map(|at| open.remove(at));
        drop(open);
        self.volume.remove(&segment.to_string())
    }

    /// Reads the first of these events, and more until it has about so many `bytes` or `is_late`. It
    /// stops before one that cannot be read, and fails only if that is the first.
    pub fn read(
        &self,
        all: &[Location],
        bytes: usize,
        is_late: impl Fn() -> bool,
    ) -> Result<Events> {
        let (mut events, mut rest) = (Events::default(), all);
        while !rest.is_empty()
            && (events.ranges.is_empty() || events.bytes.len() < bytes && !is_late())
        {
            let is_near = |pair: &[Location]| {
                let span = pair[1].end().0.saturating_sub(rest[0].start.0) as usize;
                (pair[0].end().0..=pair[0].end().0 + MAX_GAP).contains(&pair[1].start.0)
                    && events.bytes.len() + span <= bytes
            };
            let stretch;
            (stretch, rest) =
                rest.split_at(1 + rest.windows(2).take_while(|it| is_near(it)).count());
            match self.read_stretch(stretch, &mut events) {
                Ok(()) => {}
                Err(_) if !events.ranges.is_empty() => break,
                Err(_) if stretch.len() > 1 => return self.read_one(stretch[0]),
                Err(failure) => return Err(failure),
            }
        }
        Ok(events)
    }

    pub fn read_one(&self, event: Location) -> Result<Events> {
        let mut events = Events::default();
        self.read_stretch(&[event], &mut events).map(|()| events)
    }

    /// Adds events that lie close together to `events`, by one read.
    pub fn read_stretch(&self, stretch: &[Location], events: &mut Events) -> Result<()> {
        let (first, base) = (stretch[0].start, events.bytes.len());
        let damage = |at| Failure::Damage(format!("the event at {at} is not as it was written"));
        events.bytes.resize(base + (stretch[stretch.len() - 1].end().0 - first.0) as usize, 0);
        let read = self.open(first.segment())?.read(first.offset(), &mut events.bytes[base..]);
        read.map_err(|it| {
            if it.kind() == ErrorKind::UnexpectedEof { damage(first) } else { it.into() }
        })?;
        for location in stretch {
            let start = base + (location.start.0 - first.0) as usize;
            let end = start + location.length as usize;
            if !frame::is_whole(&events.bytes[start..end]) {
                return Err(damage(location.start));
            }
            events.ranges.push(start + CHECKSUM..end);
        }
        Ok(())
    }
}
