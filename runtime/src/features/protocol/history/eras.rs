//! What the wall clock showed when each event came.
//!
//! An offset gives the broker's time, which never steps. An *era* is a run of offsets during which
//! the wall clock kept the same distance from that.

use std::collections::BTreeMap;

use crate::plugin::{Context, Place};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::time::{Time, WALL_OFFSET};

/// By the era's first offset.
const ERAS: TableName = TableName("history-eras");
/// This keeps offsets below 2^53, which JavaScript holds exactly.
const OFFSETS_PER_MILLISECOND: u64 = 1000;

/// The lowest offset of an event that comes at this time or later.
pub(super) fn first_offset_at(time: Time) -> u64 {
    time.as_millis().saturating_mul(OFFSETS_PER_MILLISECOND)
}

pub(super) fn time_of(offset: u64) -> Time {
    Time::from_millis(offset / OFFSETS_PER_MILLISECOND)
}

/// By how many milliseconds the wall clock was ahead, from each offset on.
#[derive(Default)]
pub(super) struct Eras(BTreeMap<u64, i64>);

fn key_of(first: u64) -> Vec<u8> {
    RecordWriter::default().number(first).finish()
}

impl Eras {
    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        for record in cx.recover(ERAS) {
            let era = RecordReader(&record.key).number().zip(RecordReader(&record.value).number());
            let (first, lead) = era.ok_or_else(|| record.damage())?;
            self.0.insert(first, lead.cast_signed());
        }
        Ok(())
    }

    /// Begins an era with the event at `offset`, if the wall clock has stepped since the last.
    pub fn note(&mut self, offset: u64, cx: &mut Context<'_>) {
        let lead = WALL_OFFSET.get();
        if self.0.last_key_value().is_none_or(|(_, last)| *last != lead) {
            self.0.insert(offset, lead);
            let value = RecordWriter::default().number(lead.cast_unsigned()).finish();
            cx.write_lazily(Change::Put(Record { table: ERAS, key: key_of(offset), value }));
        }
    }

    /// Forgets those that end at `floor` or before.
    pub fn trim(&mut self, floor: u64, cx: &mut Context<'_>) {
        while self.0.keys().nth(1).is_some_and(|second| *second <= floor)
            && let Some((first, _)) = self.0.pop_first()
        {
            cx.write_lazily(Change::Delete(ERAS, key_of(first)));
        }
    }

    pub fn place_of(&self, offset: u64, now: Time) -> Place {
        let era = self.0.range(..=offset).next_back().or(self.0.first_key_value());
        let lead = era.map_or(WALL_OFFSET.get(), |(_, lead)| *lead);
        // Offsets run ahead of the clock while over a million events come in a second.
        let time = time_of(offset).min(now);
        Place { offset, time, unix_millis: time.shifted(lead).as_millis() }
    }

    /// The first offset at which the wall clock showed `unix_millis` or more. Those from `end` on
    /// are yet to be given.
    pub fn find(&self, unix_millis: u64, end: u64) -> u64 {
        let at = |lead: i64| first_offset_at(Time::from_millis(unix_millis).shifted(-lead));
        let ends = self.0.keys().skip(1).chain([&end]);
        let mut start = 0;
        for (lead, end) in self.0.values().zip(ends) {
            if at(*lead) < *end {
                return at(*lead).max(start);
            }
            start = *end;
        }
        at(WALL_OFFSET.get()).max(start)
    }
}
