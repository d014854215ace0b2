//! Writing to the index.

use redb::Table;

use super::{Rows, checksum_of, keys};
use crate::features::disk::delta::{Delta, QueueDelta};
use crate::features::disk::entry::{self, Entry, RUN_BYTES};
use crate::features::disk::failure::Result;
use crate::features::disk::segments::{Position, Segment};
use crate::storage::Extent;
use crate::storage::record::RecordWriter;

/// The index within a transaction.
pub type Update<'t> = Rows<Table<'t, &'static [u8], &'static [u8]>>;

impl Update<'_> {
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.0.insert(key, &*[&checksum_of(key, value), value].concat())?;
        Ok(())
    }

    pub fn delete(&mut self, key: &[u8]) -> Result<()> {
        self.0.remove(key)?;
        Ok(())
    }

    /// Deletes the rows whose keys begin so.
    pub fn delete_all(&mut self, prefix: &[u8]) -> Result<()> {
        Ok(self.0.retain_in(prefix..&*keys::after(prefix), |_, _| false)?)
    }

    fn put_numbers(&mut self, key: &[u8], numbers: &[u64]) -> Result<()> {
        let value = numbers.iter().fold(RecordWriter::default(), |all, it| all.varint(*it));
        self.put(key, &value.finish())
    }

    pub fn put_checkpoint(&mut self, end: Position, generation: u64) -> Result<()> {
        self.put_numbers(keys::CHECKPOINT, &[end.0, generation])
    }

    pub fn put_segment(&mut self, segment: Segment, length: u64) -> Result<()> {
        self.put_numbers(&keys::segment(segment), &[length])
    }

    pub fn put_extent(&mut self, queue: u64, extent: Extent) -> Result<()> {
        self.put_numbers(&keys::extent(queue), &[extent.count, extent.bytes, extent.next_number])
    }

    /// Writes entries that lie between a queue's other runs.
    pub fn put_runs(&mut self, queue: u64, mut entries: &[Entry]) -> Result<()> {
        while !entries.is_empty() {
            let (run, count) = entry::encode_run(entries);
            self.put(&keys::run(queue, entries[count - 1].number), &run)?;
            entries = &entries[count..];
        }
        Ok(())
    }

    /// Takes in the changes, and moves the checkpoint to their end. To do so twice does no harm.
    pub fn apply(&mut self, delta: &Delta) -> Result<()> {
        // In the order of the keys, which keeps the pages that they share in the cache.
        let mut queues = Vec::from_iter(&delta.queues);
        queues.sort_unstable_by_key(|(queue, _)| **queue);
        queues.into_iter().try_for_each(|(queue, changes)| self.change_queue(*queue, changes))?;
        for (key, retained) in &delta.retained {
            match retained {
                Some(retained) => self.put(&keys::retained(key), &retained.encode())?,
                None => self.delete(&keys::retained(key))?,
            }
        }
        delta.deleted.iter().try_for_each(|prefix| self.delete_all(prefix))?;
        for (key, value) in &delta.records {
            match value {
                Some(value) => self.put(key, value)?,
                None => self.delete(key)?,
            }
        }
        delta.ended.iter().try_for_each(|&(segment, length)| self.put_segment(segment, length))?;
        let (_, generation) = self.checkpoint()?;
        self.put_checkpoint(delta.end, generation.max(delta.generation))
    }

    fn change_queue(&mut self, queue: u64, changes: &QueueDelta) -> Result<()> {
        if changes.floor == QueueDelta::DELETED {
            self.delete_all(&keys::runs_of(queue))?;
            self.delete(&keys::extent(queue))?;
        }
        let before = self.extent(queue)?;
        let mut extent =
            Extent { next_number: before.next_number.max(changes.next_number), ..before };
        let mut next = if changes.floor > 0 { Some(0) } else { changes.removed.first().copied() };
        while let Some(from) = next.filter(|_| extent.count > 0)
            && let Some(mut run) = self.take_run(queue, from, &mut extent)?
        {
            let after = run.last().map_or(u64::MAX, |last| last.number.saturating_add(1));
            run.retain(|entry| !changes.hides(entry.number));
            self.add_runs(queue, &run, &mut extent)?;
            let next_removed = || changes.removed.range(after..).next().copied();
            next = if after < changes.floor { Some(after) } else { next_removed() };
        }
        if !changes.appended.is_empty() {
            self.append(queue, changes.appended.iter().cloned().collect(), &mut extent)?;
        }
        if extent == before { Ok(()) } else { self.put_extent(queue, extent) }
    }

    /// Adds entries, which mostly follow all others. Each replaces any with its number.
    fn append(&mut self, queue: u64, mut entries: Vec<Entry>, extent: &mut Extent) -> Result<()> {
        let numbers = || entries.iter().map(|entry| entry.number);
        let (first, last) = (numbers().min().unwrap_or(0), numbers().max().unwrap_or(0));
        // A short run at the end is filled up, or a slow queue would get one at each checkpoint.
        let from = match self.runs(queue, 0)?.next_back().transpose()? {
            Some(row) if row.value().len() < RUN_BYTES / 4 => {
                row.run()?.first().map_or(first, |it| it.number.min(first))
            }
            _ => first,
        };
        while let Some(run) = self.take_run(queue, from, extent)? {
            let is_past = run.last().is_some_and(|it| it.number >= last);
            entries.extend(run);
            if is_past {
                break;
            }
        }
        entries.sort_by_key(|entry| entry.number);
        entries.dedup_by_key(|entry| entry.number);
        self.add_runs(queue, &entries, extent)
    }

    /// Removes the first run that has `from` or a higher number.
    pub fn take_run(
        &mut self,
        queue: u64,
        from: u64,
        extent: &mut Extent,
    ) -> Result<Option<Vec<Entry>>> {
        let (key, run) = match self.runs(queue, from)?.next().transpose()? {
            Some(row) => (row.key().to_vec(), row.run()?),
            None => return Ok(None),
        };
        self.delete(&key)?;
        extent.count = extent.count.saturating_sub(run.len() as u64);
        extent.bytes = extent.bytes.saturating_sub(run.iter().map(|entry| entry.size).sum());
        Ok(Some(run))
    }

    pub fn add_runs(&mut self, queue: u64, entries: &[Entry], extent: &mut Extent) -> Result<()> {
        extent.count += entries.len() as u64;
        extent.bytes += entries.iter().map(|entry| entry.size).sum::<u64>();
        self.put_runs(queue, entries)
    }
}
