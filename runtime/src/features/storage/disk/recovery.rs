//! Opening a store: checking it, and reading what the log has after the last checkpoint. Nothing is
//! written until that has succeeded, so a damaged store stays as it is.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use foldhash::HashSet;

use super::delta::Delta;
use super::failure::{Failure, Result};
use super::index::{self, Contents, Index, Row};
use super::scan::Scan;
use super::segments::{Location, Position, Segment, Segments};
use super::version::{self, Version};
use super::volume::{File, Volume};
use super::{migrate, witness};

/// So many bytes of the index, and of the log before the checkpoint, are verified at each start. In
/// a larger store that would make the start slow, so each part is verified as it is read.
const VERIFIED_AT_START: u64 = 16 << 20;

pub(super) struct Recovered {
    pub contents: Contents,
    /// The changes that the index lacks.
    pub delta: Delta,
    /// How often the store has been opened before.
    pub generation: u64,
    pub index_size: u64,
    #[cfg(feature = "_import")]
    pub has_retained: bool,
}

/// Makes the store if there is none, and migrates one of format 1.
pub(super) fn prepare(segments: &Segments, cache_size: usize) -> Result<()> {
    let volume = &*segments.volume;
    match version::read(volume)? {
        Version::None => {
            version::begin(volume)?;
            volume.remove(migrate::OLD_DATABASE)?;
            volume.remove(witness::FILE)?;
            create(volume, cache_size, Segment::FIRST)?;
            Ok(version::finish(volume)?)
        }
        Version::One => migrate::run(volume, cache_size),
        Version::Two => Ok(migrate::remove_old(volume)?),
    }
}

/// Makes an empty index, and an empty log that begins with `segment`.
pub(super) fn create(volume: &dyn Volume, cache_size: usize, segment: Segment) -> Result<Index> {
    volume.create(&segment.to_string())?.sync()?;
    let index = Index::open(volume.create(index::FILE)?, cache_size)?;
    index.update(|rows| rows.put_checkpoint(segment.at(0), 0))?;
    Ok(index)
}

/// The file of a database. redb would take an empty one for a new database.
pub(super) fn database_file(volume: &dyn Volume, name: &str) -> Result<File> {
    match volume.open(name).and_then(|file| Ok((file.size()?, file))) {
        Ok((1.., file)) => Ok(file),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Err(Failure::Damage(format!("`{name}` is missing or empty"))),
    }
}

pub(super) fn recover(segments: &Segments, cache_size: usize) -> Result<Recovered> {
    open(segments, cache_size, VERIFIED_AT_START)
}

/// Fails unless all that the store has can be read.
pub(super) fn verify(segments: &Segments, cache_size: usize) -> Result<()> {
    open(segments, cache_size, u64::MAX).map(drop)
}

fn open(segments: &Segments, cache_size: usize, most_verified: u64) -> Result<Recovered> {
    let file = database_file(&*segments.volume, index::FILE)?;
    let index_size = file.size()?;
    let index = Index::open_overlay(file, cache_size, index_size <= most_verified)?;
    let (checkpoint, generation) = index.snapshot()?.checkpoint()?;
    let files = BTreeMap::from_iter(segments.list()?);
    let mut indexed = index.snapshot()?.segments()?;
    indexed.insert(checkpoint.segment(), checkpoint.offset());
    for (segment, length) in &indexed {
        match files.get(segment) {
            Some(found) if found >= length => {}
            Some(_) => return Err(Failure::Damage(format!("`{segment}` has been cut short"))),
            None => return Err(Failure::Damage(format!("`{segment}` is missing"))),
        }
    }
    if indexed.values().sum::<u64>().max(index_size) <= most_verified {
        verify_events(&index, segments)?;
    }
    let delta = replay(segments, &files, checkpoint)?;
    index.update(|rows| {
        rows.apply(&delta)?;
        Ok(Recovered {
            contents: rows.contents()?,
            generation: generation.max(delta.generation),
            index_size,
            #[cfg(feature = "_import")]
            has_retained: rows.has_any(index::keys::RETAINED)?,
            delta,
        })
    })
}

/// Reads each event that the index has.
fn verify_events(index: &Index, segments: &Segments) -> Result<()> {
    const MOST_REMEMBERED: usize = 1 << 17;

    let (rows, mut seen) = (index.snapshot()?, HashSet::default());
    let mut verify = |mut events: Vec<Location>| {
        if seen.len() > MOST_REMEMBERED {
            seen.clear();
        }
        events.retain(|event| event.sharers <= 1 || seen.insert(event.start));
        let mut rest = &events[..];
        while !rest.is_empty() {
            rest = &rest[segments.read(rest, 1 << 20, || false)?.ranges.len()..];
        }
        Ok(())
    };
    let of_run = |row: Row<'_>| Ok(row.run()?.iter().map(|entry| entry.event).collect());
    rows.all(index::keys::RUNS)?.try_for_each(|row| verify(row.and_then(of_run)?))?;
    rows.all(index::keys::RETAINED)?.try_for_each(|row| verify(vec![row?.retained()?.1.event]))
}

/// Reads the log from `start` to its last whole frame.
fn replay(segments: &Segments, files: &BTreeMap<Segment, u64>, start: Position) -> Result<Delta> {
    let mut delta = Delta::at(start);
    let last = files.keys().rfind(|it| it.is_log()).copied().unwrap_or_default();
    loop {
        let segment = delta.end.segment();
        let mut scan = Scan::new(segments.open(segment)?, delta.end)?;
        while scan.next(|frame| frame.is_whole() && delta.add(frame))? {}
        delta.logged += scan.position.0 - delta.end.0;
        delta.end = scan.position;
        if segment >= last {
            break;
        } else if !scan.is_at_end() {
            return Err(Failure::Damage(format!(
                "the frame at {} is not as it was written",
                delta.end
            )));
        }
        delta.ended.push((segment, delta.end.offset()));
        delta.end = segment.next().at(0);
    }
    let synced = Position(witness::read(&*segments.volume)?);
    if delta.end < synced {
        let found = delta.end;
        return Err(witness::contradiction(format_args!(
            "the log was synced up to {synced}, and can be read only up to {found}"
        )));
    }
    Ok(delta)
}
