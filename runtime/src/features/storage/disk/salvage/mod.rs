//! `--salvage=DIR`: copies what can be read of a damaged store into a new one.
//!
//! The segments are copied as they are. The new index gets the rows of the old, and then the frames
//! after its checkpoint. Where the old one is damaged, all frames stand in for it. Last, each message
//! whose event cannot be read is taken out.

mod losses;
mod old_index;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use self::losses::Losses;
use self::old_index::OldIndex;
use super::delta::Delta;
use super::entry::Entry;
use super::failure::{Failure, Result};
use super::folder::Folder;
use super::index::{Update, keys};
use super::scan::Scan;
use super::segments::{Location, Position, Segment, Segments};
use super::version::{self, Version};
use super::volume::{self, Volume};
use super::{Disk, Settings, recovery, witness};
use crate::host::Tool;
use crate::storage::record::RecordReader;
use crate::storage::{Extent, Opened};
use crate::types::refusal::StartError;

const CACHE_SIZE: usize = 8 << 20;
/// The new log begins this far after the old, so that no place in a lost segment is used again.
const SKIPPED_SEGMENTS: u64 = 2;
/// So many starts may have been lost with their frames.
const UNKNOWN_STARTS: u64 = 16;

impl Tool<Settings> for Disk {
    const FLAG: &str = "salvage";
    const HELP: &str = "--salvage=DIR  Copy what can be read of the store into a new one, list what cannot, and exit";

    fn run(settings: &Settings, target: &str) -> Result<String, StartError> {
        let source = &settings.path;
        match salvage(Path::new(source), Path::new(target)) {
            Ok(report) => Ok(format!("Salvaged the store at `{source}` into `{target}`:{report}")),
            Err(Failure::Damage(why)) => {
                Err(StartError(format!("cannot salvage `{source}`: {why}")))
            }
            Err(failure) => {
                Err(StartError(format!("cannot salvage `{source}` into `{target}`: {failure}")))
            }
        }
    }
}

fn salvage(source: &Path, target: &Path) -> Result<Losses> {
    let old = Segments::new(Arc::new(Folder::take_to_read(source)?));
    match version::read(&*old.volume) {
        Ok(Version::One) => {
            return Err(Failure::Refused(
                "it has format 1, which only a start migrates".to_owned(),
            ));
        }
        Ok(Version::None) => return Err(Failure::Refused("there is no store there".to_owned())),
        Ok(Version::Two) | Err(Failure::Damage(_)) => {}
        Err(failure) => return Err(failure),
    }
    if target.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::Refused("that folder is not empty".to_owned()));
    }
    let new = Segments::new(Arc::new(Folder::take(target)?));
    version::begin(&*new.volume)?;
    let losses = copy(&old, &new).inspect_err(|_| _ = version::abandon(&*new.volume))?;
    version::finish(&*new.volume)?;
    Ok(losses)
}

fn copy(old: &Segments, new: &Segments) -> Result<Losses> {
    let (files, mut losses) = (old.list()?, Losses::default());
    files
        .iter()
        .try_for_each(|&(segment, length)| copy_segment(segment, length, old, &*new.volume))?;
    let logs = Vec::from_iter(files.iter().map(|it| it.0).filter(|it| it.is_log()));
    let synced = Position(witness::read(&*old.volume)?);
    let last = logs.last().copied().unwrap_or_default().max(synced.segment());
    let log = Segment(last.0 + 2 * SKIPPED_SEGMENTS);
    // A log that has lost no segment to compaction says all that the index does.
    let is_log_whole = logs.iter().map(|it| it.0).eq((0..=last.0).step_by(2));
    let index = OldIndex::open(&*old.volume).filter(|it| it.is_whole || !is_log_whole);

    recovery::create(&*new.volume, CACHE_SIZE, log)?.update(|rows| {
        let checkpoint = index.as_ref().and_then(OldIndex::checkpoint);
        let mut replay = Replay { segments: new, synced, losses: &mut losses };
        if index.as_ref().is_none_or(|it| !it.is_whole) {
            let moved = files.iter().map(|it| it.0).filter(|it| !it.is_log() && !is_log_whole);
            let indexed =
                logs.iter().copied().filter(|it| checkpoint.is_none_or(|end| *it <= end.segment()));
            moved.chain(indexed).try_for_each(|segment| replay.apply(segment.at(0), rows))?;
            replay.losses.is_index_lost = !is_log_whole;
        }
        index.iter().try_for_each(|index| index.copy_to(rows))?;
        let mut next = checkpoint;
        while let Some(start) = next.filter(|it| it.segment() <= last) {
            replay.apply(start, rows)?;
            next = Some(start.segment().next().at(0));
        }
        if !logs.contains(&synced.segment()) && synced > Position::default() {
            losses.missing.insert(synced.segment());
        }
        remove_unreadable(rows, new, &mut losses)?;
        if losses.is_index_lost {
            losses.ownerless = remove_ownerless(rows)?;
        }
        rows.delete_all(keys::SEGMENTS)?;
        files.iter().try_for_each(|&(segment, length)| rows.put_segment(segment, length))?;
        // Starts that are no longer known may have given out serial numbers.
        let (_, generation) = rows.checkpoint()?;
        let generation = generation.max(latest_generation(rows)?) + UNKNOWN_STARTS;
        rows.put_checkpoint(log.at(0), generation)?;
        losses.count_kept(rows)
    })?;
    Ok(losses)
}

/// The start in which the newest session, mailbox or retained message was numbered.
fn latest_generation(rows: &Update<'_>) -> Result<u64> {
    let contents = rows.contents()?;
    let keys =
        ["sessions", "mailboxes"].into_iter().filter_map(|it| contents.records.get(it)?.last());
    let mut highest = keys.filter_map(|(key, _)| RecordReader(key).number()).max().unwrap_or(0);
    for row in rows.all(keys::RETAINED)? {
        highest = highest.max(row?.retained()?.1.version);
    }
    Ok(highest >> Opened::SERIAL_BITS)
}

/// Deletes the queues whose session or mailbox is lost, and says how many messages those had.
fn remove_ownerless(rows: &mut Update<'_>) -> Result<u64> {
    let contents = rows.contents()?;
    // The queue of a source cannot be told from another without reading that feature's records.
    if contents.records.contains_key("sources") {
        return Ok(0);
    }
    let (owners, mut count) = (losses::owners(&contents), 0);
    for (queue, extent) in contents.extents.iter().filter(|it| !owners.contains_key(&it.0.0)) {
        rows.delete_all(&keys::runs_of(queue.0))?;
        rows.delete(&keys::extent(queue.0))?;
        count += extent.count;
    }
    Ok(count)
}

/// Copies a segment, with zeros in place of the blocks that the disk cannot read.
fn copy_segment(segment: Segment, length: u64, old: &Segments, new: &dyn Volume) -> Result<()> {
    const BLOCK: usize = 4096;
    let (from, to) = (old.open(segment)?, new.create(&segment.to_string())?);
    if volume::copy(&from, &to, length, || Ok(())).is_ok() {
        return Ok(());
    }
    for offset in (0..length).step_by(BLOCK) {
        let block = &mut [0; BLOCK][..(length - offset).min(BLOCK as u64) as usize];
        if from.read(offset, block).is_err() {
            block.fill(0);
        }
        to.write(offset, block)?;
    }
    Ok(to.sync()?)
}

struct Replay<'a> {
    segments: &'a Segments,
    synced: Position,
    losses: &'a mut Losses,
}

impl Replay<'_> {
    /// Applies each frame that can be read from `start` to the end of its segment.
    fn apply(&mut self, start: Position, rows: &mut Update<'_>) -> Result<()> {
        let mut scan = match self.segments.open(start.segment()) {
            Err(Failure::Damage(_)) => {
                self.losses.missing.insert(start.segment());
                return Ok(());
            }
            opened => Scan::new(opened?, start)?,
        };
        let (mut delta, mut whole_to) = (Delta::default(), start);
        while !scan.is_at_end() {
            if scan.next(|frame| delta.add(frame))? {
                whole_to = scan.position;
                continue;
            }
            let damaged_to = scan.skip_damage()?;
            // Zeros at the end were written ahead of the log.
            let end = if scan.is_at_end() { damaged_to } else { scan.position };
            self.losses.note_frames(whole_to..end);
        }
        if start.segment() == self.synced.segment() {
            self.losses.note_frames(whole_to..self.synced);
        }
        rows.apply(&delta)
    }
}

/// Takes out the messages whose events cannot be read, and counts each queue again.
fn remove_unreadable(
    rows: &mut Update<'_>,
    segments: &Segments,
    losses: &mut Losses,
) -> Result<()> {
    let is_readable = |event: Location| match segments.read_one(event) {
        Err(Failure::Damage(_)) => Ok(false),
        read => read.map(|_| true),
    };
    let (mut extents, mut damaged_runs) = (BTreeMap::<u64, Extent>::new(), Vec::new());
    for row in rows.all(keys::EXTENTS)? {
        let queue = row?.number()?;
        extents.insert(queue, Extent { count: 0, bytes: 0, ..rows.extent(queue)? });
    }
    for row in rows.all(keys::RUNS)? {
        let row = row?;
        let (queue, run, mut kept) = (row.number()?, row.run()?, Vec::<Entry>::new());
        let extent = extents.entry(queue).or_default();
        for entry in &run {
            extent.next_number = extent.next_number.max(entry.number.saturating_add(1));
            if is_readable(entry.event)? {
                (extent.count, extent.bytes) = (extent.count + 1, extent.bytes + entry.size);
                kept.push(entry.clone());
            } else {
                losses.note_message(queue, entry.number);
            }
        }
        damaged_runs.extend((kept.len() < run.len()).then(|| (queue, row.key().to_vec(), kept)));
    }
    for row in rows.all(keys::RETAINED)? {
        let row = row?;
        let (key, message) = row.retained()?;
        losses.retained.extend((!is_readable(message.event)?).then(|| key.to_owned()));
    }
    for (queue, key, kept) in damaged_runs {
        rows.delete(&key)?;
        rows.put_runs(queue, &kept)?;
    }
    losses.retained.iter().try_for_each(|key| rows.delete(&keys::retained(key)))?;
    extents.into_iter().try_for_each(|(queue, extent)| rows.put_extent(queue, extent))
}
