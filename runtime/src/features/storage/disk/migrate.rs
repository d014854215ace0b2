//! Migrating a store of format 1, which was one redb database.
//!
//! The new files are made beside it, and count only once the file `format` is replaced. So a crash
//! at any point leaves a whole store of one format or the other.

use std::io;

use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};

use super::entry::{Entry, RUN_ENTRIES, Retained};
use super::failure::{Failure, Result};
use super::frame::Op;
use super::index::{Update, keys};
use super::moved::Mover;
use super::overlay::Overlay;
use super::segments::{Location, Segment};
use super::volume::Volume;
use super::{SEGMENT_SIZE, recovery, version, witness};
use crate::storage::Extent;

pub(super) const OLD_DATABASE: &str = "store.redb";

/// The size of an event in limits; its number in [`EVENTS`], or zero if it follows; the queued
/// message's wrapping; and the event.
type MessageRow<'a> = (u64, u64, &'a [u8], &'a [u8]);

const COUNTERS: TableDefinition<&str, u64> = TableDefinition::new("counters");
const MESSAGES: TableDefinition<(u64, u64), MessageRow<'_>> = TableDefinition::new("parcels");
const EXTENTS: TableDefinition<u64, (u64, u64, u64)> = TableDefinition::new("extents");
const EVENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("events");
const REFERENCES: TableDefinition<u64, u64> = TableDefinition::new("references");
const RETAINED: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("shelf");
const RECORDS: TableDefinition<(&str, &[u8]), &[u8]> = TableDefinition::new("records");

pub(super) fn run(volume: &dyn Volume, cache_size: usize) -> Result<()> {
    let file = recovery::database_file(volume, OLD_DATABASE)?;
    let size = file.size()?;
    let old = Overlay::open(file, cache_size, true).map_err(|failure| match failure {
        Failure::Damage(what) => Failure::Refused(format!(
            "it is damaged: {what}. Put back a copy of the folder; or, to start empty, move it away"
        )),
        other => other,
    })?;
    let (synced, found) = (witness::read(volume)?, counter(&old, "commits")?);
    if found < synced {
        return Err(witness::contradiction(format_args!(
            "{synced} commits were synced, and only the first {found} can be read"
        )));
    }
    log::info!("disk: migrating the store from format 1 to format 2");
    let copied =
        version::begin(volume).map_err(Failure::from).and_then(|()| copy(&old, volume, cache_size));
    if let Err(failure) = copied {
        // What stays of them counts for nothing, and the next attempt removes it.
        _ = version::abandon(volume);
        return Err(match volume.free_space() {
            Ok(free) if failure.is_full() => Failure::Refused(format!(
                "there is no room to migrate it to format 2, and it is unchanged. The new files \
                 take up to {} KiB beside it, and {} KiB are free ({failure})",
                (size >> 10) + 2048,
                free >> 10
            )),
            _ => failure,
        });
    }
    version::finish(volume)?;
    Ok(remove_old(volume)?)
}

/// Removes what a migration has left of format 1, if anything.
pub(super) fn remove_old(volume: &dyn Volume) -> io::Result<()> {
    if volume.open(OLD_DATABASE).is_err() {
        return Ok(());
    }
    // First, since its count of commits would be taken for a place in the log.
    volume.remove(witness::FILE)?;
    volume.sync()?;
    volume.remove(OLD_DATABASE)?;
    volume.sync()
}

fn counter(old: &Database, name: &str) -> Result<u64> {
    Ok(old.begin_read()?.open_table(COUNTERS)?.get(name)?.map_or(0, |count| count.value()))
}

fn copy(old: &Database, volume: &dyn Volume, cache_size: usize) -> Result<()> {
    let (tables, log) = (old.begin_read()?, Segment::FIRST.next());
    recovery::create(volume, cache_size, log)?.update(|rows| {
        let mut mover = Mover::new(volume, Segment::FIRST_MOVED, SEGMENT_SIZE);
        let shared =
            copy_shared(&tables.open_table(EVENTS)?, &tables.open_table(REFERENCES)?, &mut mover)?;
        copy_queues(&tables.open_table(MESSAGES)?, &shared, &mut mover, rows)?;
        for row in tables.open_table(EXTENTS)?.range(..)? {
            let (queue, extent) = row?;
            let (count, bytes, next_number) = extent.value();
            rows.put_extent(queue.value(), Extent { count, bytes, next_number })?;
        }
        for row in tables.open_table(RETAINED)?.range(..)? {
            let (key, row) = row?;
            let (key, (version, encoded)) = (key.value(), row.value());
            let event = mover.add(encoded, 1, |event| Some(Op::Retain { key, version, event }))?;
            rows.put(&keys::retained(key), &Retained::new(version, event, encoded).encode())?;
        }
        for row in tables.open_table(RECORDS)?.range(..)? {
            let (key, value) = row?;
            rows.put(&keys::record(key.value().0, key.value().1), value.value())?;
        }
        for (segment, length) in mover.finish()? {
            rows.put_segment(segment, length)?;
        }
        rows.put_checkpoint(log.at(0), counter(old, "starts")?)
    })
}

/// Copies the events that several messages have, and gives their new places in the order of their numbers.
fn copy_shared(
    events: &ReadOnlyTable<u64, &[u8]>,
    references: &ReadOnlyTable<u64, u64>,
    mover: &mut Mover<'_>,
) -> Result<Vec<(u64, Location)>> {
    let mut places = Vec::new();
    for row in events.range(..)? {
        let (number, encoded) = row?;
        let sharers = references.get(number.value())?.map_or(1, |count| count.value());
        let sharers = sharers.try_into().unwrap_or(u32::MAX);
        places.push((number.value(), mover.add(encoded.value(), sharers, |_| None)?));
    }
    Ok(places)
}

fn copy_queues(
    messages: &ReadOnlyTable<(u64, u64), MessageRow<'static>>,
    shared: &[(u64, Location)],
    mover: &mut Mover<'_>,
    rows: &mut Update<'_>,
) -> Result<()> {
    let (mut last_queue, mut run) = (0, Vec::new());
    for row in messages.range(..)? {
        let (key, row) = row?;
        let ((queue, number), (size, shared_as, wrapping, inline)) = (key.value(), row.value());
        if queue != last_queue || run.len() == RUN_ENTRIES {
            rows.put_runs(std::mem::replace(&mut last_queue, queue), &run)?;
            run.clear();
        }
        let event = match shared.binary_search_by_key(&shared_as, |it| it.0) {
            Ok(at) => shared[at].1,
            Err(_) if shared_as == 0 => mover.add(inline, 1, |event| {
                Some(Op::Append { queue, number, size, wrapping, event })
            })?,
            Err(_) => return Err(Failure::Damage(format!("message {number} has lost its event"))),
        };
        run.push(Entry { number, size, event, wrapping: wrapping.into() });
    }
    rows.put_runs(last_queue, &run)
}
