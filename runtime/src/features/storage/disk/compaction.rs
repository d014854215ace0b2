//! Freeing the space of events that are gone.
//!
//! Nothing counts references as they come and go, so no miscount can lose an event. Each round reads
//! the index to see what is in use. A segment of which nothing is, is removed. One of which little
//! is has that moved to a new segment first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use foldhash::HashMap;

use super::entry::Retained;
use super::failure::{Failure, Result};
use super::frame::{EventId, Op};
use super::index::{Snapshot, Update, keys};
use super::moved::Mover;
use super::segments::{Location, Position, Segment};
use super::shared::Shared;
use crate::storage::Extent;

/// One round moves at most so many segments' worth of events, and so many messages.
const SEGMENTS_PER_ROUND: u64 = 4;
const MESSAGES_PER_ROUND: u64 = 1 << 17;

#[derive(Default)]
pub(super) struct Compactor {
    /// No name is used twice in a run, since the kernel knows events by their places.
    next_segment: Segment,
    /// Those with an event that cannot be read stay, for a salvage to list.
    damaged: BTreeSet<Segment>,
    /// The bytes that were in use at the last round.
    in_use: u64,
}

/// How much of a segment is in use.
#[derive(Clone, Copy, Default)]
struct Usage {
    length: u64,
    messages: u64,
    bytes: u64,
}

/// The rows that refer to the segments which are being emptied.
#[derive(Default)]
struct Referrers {
    /// Each with its queue and a number in it.
    runs: Vec<(u64, u64)>,
    retained: Vec<(Box<str>, Retained)>,
    /// How many still have each event that several had, and where it has been moved to.
    shared: HashMap<Position, (u32, Option<Location>)>,
}

impl Compactor {
    /// By how many bytes the log may grow before a round is worth its time, however long that is.
    pub fn bearable_growth(&self, shared: &Shared) -> u64 {
        (self.in_use / 2).max(SEGMENTS_PER_ROUND * shared.segment_size)
    }

    /// Makes a round, and says whether another should follow.
    pub fn run(&mut self, shared: &Shared) -> Result<bool> {
        let usage = shared.with_index(|index| {
            let usage = measure(&index.snapshot()?)?;
            let mut unused = usage.iter().filter(|(_, it)| it.messages == 0).peekable();
            if unused.peek().is_some() {
                index
                    .update(|rows| unused.try_for_each(|it| rows.delete(&keys::segment(*it.0))))?;
            }
            Ok(usage)
        })?;
        self.in_use = usage.values().map(|it| it.bytes).sum();
        self.remove_unlisted(shared)?;
        let sparse = self.choose(&usage, shared);
        if sparse.is_empty() {
            return Ok(false);
        }
        let needed = sparse.iter().map(|it| usage[it].bytes + 64 * usage[it].messages).sum();
        let mut empty =
            || shared.with_index(|index| index.update(|rows| self.empty(&sparse, rows, shared)));
        let is_full = shared.is_full.load(Ordering::Relaxed);
        let moved = if is_full { shared.reserve.lend(needed, empty) } else { empty() };
        self.remove_unlisted(shared).and(moved).map(|()| true)
    }

    /// Removes the files that neither the index nor the log after it needs.
    fn remove_unlisted(&mut self, shared: &Shared) -> Result<()> {
        let (listed, (checkpoint, _)) = shared.with_index(|index| {
            let rows = index.snapshot()?;
            Ok((rows.segments()?, rows.checkpoint()?))
        })?;
        let mut unlisted = Vec::new();
        for (segment, _) in shared.segments.list()? {
            if !segment.is_log() {
                self.next_segment = self.next_segment.max(segment.next());
            }
            let is_ahead = segment.is_log() && segment >= checkpoint.segment();
            unlisted.extend(Some(segment).filter(|it| !is_ahead && !listed.contains_key(it)));
        }
        if unlisted.is_empty() {
            return Ok(());
        }
        shared.wait_for_readers();
        if shared.is_backing_up.load(Ordering::SeqCst) {
            return Ok(());
        }
        unlisted.into_iter().try_for_each(|segment| shared.segments.remove(segment))?;
        // Before another program takes the room. If that fails, the next event tries again.
        _ = shared.reserve.hold(0);
        Ok(())
    }

    /// The segments to empty in this round.
    fn choose(&self, usage: &BTreeMap<Segment, Usage>, shared: &Shared) -> BTreeSet<Segment> {
        let is_full = shared.is_full.load(Ordering::Relaxed);
        let eighths = if is_full { 6 } else { 4 };
        let movable =
            || usage.iter().filter(|it| it.1.messages > 0 && !self.damaged.contains(it.0));
        let mut sparse =
            Vec::from_iter(movable().filter(|it| 8 * it.1.bytes < eighths * it.1.length));
        // A backlog that is being read needs no help: its first segment is about to go by itself.
        let waste: u64 = sparse.iter().map(|(_, it)| it.length - it.bytes).sum();
        let bearable = shared.segment_size.max(self.in_use / 8);
        if shared.is_backing_up.load(Ordering::SeqCst) || waste <= bearable && !is_full {
            return BTreeSet::new();
        }
        // Short ones go along, or each round would leave one more.
        let is_short = |it: &(&Segment, &Usage)| !is_full && it.1.length < shared.segment_size / 8;
        sparse.sort_by_key(|(_, it)| it.bytes);
        sparse.extend(movable().filter(is_short));
        let room = if is_full { 0 } else { SEGMENTS_PER_ROUND * shared.segment_size };
        let mut taken = Usage::default();
        let fitting = sparse.into_iter().take_while(|(_, it)| {
            let fits = taken.bytes <= room && taken.messages <= MESSAGES_PER_ROUND;
            (taken.bytes, taken.messages) = (taken.bytes + it.bytes, taken.messages + it.messages);
            fits
        });
        fitting.map(|(segment, _)| *segment).collect()
    }

    /// Moves the events that are in use out of these segments, and takes those out of the index.
    fn empty(
        &mut self,
        segments: &BTreeSet<Segment>,
        rows: &mut Update<'_>,
        shared: &Shared,
    ) -> Result<()> {
        let Referrers { runs, retained, shared: sharers } = Referrers::of(segments, rows)?;
        let first = self.next_segment.max(Segment::FIRST_MOVED);
        let mover = Mover::new(shared.volume(), first, shared.segment_size);
        let mut round = Round { segments, sharers, mover, shared, damaged: &mut self.damaged };
        for (queue, number) in runs {
            let run = rows.take_run(queue, number, &mut Extent::default())?;
            let mut run = run.unwrap_or_default();
            for entry in &mut run {
                let (number, size, wrapping) = (entry.number, entry.size, &*entry.wrapping);
                let owner = |event| Op::Append { queue, number, size, wrapping, event };
                entry.event = round.relocate(entry.event, owner)?;
            }
            rows.put_runs(queue, &run)?;
        }
        for (key, it @ Retained { version, .. }) in &retained {
            let event =
                round.relocate(it.event, |event| Op::Retain { key, version: *version, event })?;
            rows.put(&keys::retained(key), &Retained { event, ..*it }.encode())?;
        }
        for (segment, length) in round.mover.finish()? {
            rows.put_segment(segment, length)?;
        }
        segments.difference(&self.damaged).try_for_each(|it| rows.delete(&keys::segment(*it)))
    }
}

struct Round<'a> {
    segments: &'a BTreeSet<Segment>,
    sharers: HashMap<Position, (u32, Option<Location>)>,
    mover: Mover<'a>,
    shared: &'a Shared,
    damaged: &'a mut BTreeSet<Segment>,
}

impl Round<'_> {
    /// Where an event is after this round.
    fn relocate<'o>(
        &mut self,
        old: Location,
        owner: impl FnOnce(EventId) -> Op<'o>,
    ) -> Result<Location> {
        if !self.segments.contains(&old.start.segment()) {
            return Ok(old);
        }
        let mut alone = (1, None);
        let (sharers, new) = self.sharers.get_mut(&old.start).unwrap_or(&mut alone);
        if let Some(new) = *new {
            return Ok(new);
        }
        let read = match self.shared.segments.read_one(old) {
            Err(failure @ Failure::Damage(_)) => {
                if self.damaged.insert(old.start.segment()) {
                    log::error!("disk: the store cannot be read: {failure}");
                }
                return Ok(old);
            }
            read => read?,
        };
        let encoded = &read.bytes[read.ranges[0].clone()];
        Ok(*new.insert(self.mover.add(encoded, *sharers, |event| Some(owner(event)))?))
    }
}

impl Referrers {
    fn of(segments: &BTreeSet<Segment>, rows: &Update<'_>) -> Result<Self> {
        let Self { mut runs, mut retained, mut shared } = Self::default();
        let mut is_leaving = |event: Location| {
            let is_leaving = segments.contains(&event.start.segment());
            if is_leaving && event.sharers > 1 {
                shared.entry(event.start).or_default().0 += 1;
            }
            is_leaving
        };
        for row in rows.all(keys::RUNS)? {
            let row = row?;
            let run = row.run()?;
            if run.iter().filter(|entry| is_leaving(entry.event)).count() > 0 {
                runs.push((row.number()?, run[0].number));
            }
        }
        for row in rows.all(keys::RETAINED)? {
            let row = row?;
            let (key, message) = row.retained()?;
            retained.extend(is_leaving(message.event).then(|| (key.into(), message)));
        }
        Ok(Self { runs, retained, shared })
    }
}

/// The usage of each segment that has been ended.
fn measure(rows: &Snapshot) -> Result<BTreeMap<Segment, Usage>> {
    let unused = |(segment, length)| (segment, Usage { length, ..Usage::default() });
    let mut usage = HashMap::from_iter(rows.segments()?.into_iter().map(unused));
    if usage.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut count = |event: Location| {
        if let Some(Usage { messages, bytes, .. }) = usage.get_mut(&event.start.segment()) {
            (*messages, *bytes) = (*messages + 1, *bytes + event.share());
        }
    };
    for row in rows.all(keys::RUNS)? {
        row?.run()?.iter().for_each(|entry| count(entry.event));
    }
    for row in rows.all(keys::RETAINED)? {
        count(row?.retained()?.1.event);
    }
    Ok(usage.into_iter().collect())
}
