//! The store has the offset of the wall clock in one record, so one write makes all stored times
//! follow a step.

use std::time::Duration;

use super::clock::LEAST_STEP_MILLIS;
use super::{Kernel, Product};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::time::{Time, WALL_OFFSET};

const CLOCK: TableName = TableName("clock");
/// While there are other writes, the record is written again this often.
const SAVE_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Clock {
    /// The highest that the [offset](WALL_OFFSET) has been, in earlier runs too. The next start
    /// goes by it, so that the correction of a slow clock is not taken for time that has passed.
    highest_offset: i64,
    /// When the record is stale, if there is one.
    next_save: Option<Time>,
}

impl<P: Product> Kernel<P> {
    fn save_clock(&mut self) {
        self.clock.next_save = Some(self.now() + SAVE_EVERY);
        let value = RecordWriter::default()
            .number(self.now().as_millis())
            .number(self.clock.highest_offset.cast_unsigned())
            .finish();
        self.cx.write(Change::Put(Record { table: CLOCK, key: Vec::new(), value }));
    }

    /// Notes that the wall clock has stepped to `offset`.
    pub(super) fn store_step(&mut self, offset: i64) {
        self.clock.highest_offset = self.clock.highest_offset.max(offset);
        if self.stores_clock() {
            self.save_clock();
        }
    }

    /// Takes up the store's time. Until now, the kernel's was the wall clock's.
    pub(super) fn recover_clock(&mut self) -> Result<(), StoreError> {
        if self.cx.store_is_shared() {
            let lead = self.cx.storage.clock_lead();
            if lead.unsigned_abs() >= LEAST_STEP_MILLIS {
                self.cx.now = self.cx.now.shifted(-lead);
                WALL_OFFSET.set(lead);
            }
        }
        if !self.stores_clock() {
            return Ok(());
        }
        let cx = &mut self.cx;
        if let Some(record) = cx.recover(CLOCK).pop() {
            let mut value = RecordReader(&record.value);
            let (last, offset) =
                value.number().zip(value.number()).ok_or_else(|| record.damage())?;
            let (wall, highest_offset) = (cx.now, offset.cast_signed());
            cx.now = wall.shifted(-highest_offset).max(Time::from_millis(last));
            self.clock.highest_offset = highest_offset;
            WALL_OFFSET.set(wall.millis_since(cx.now));
        }
        self.clock.next_save = Some(cx.now);
        Ok(())
    }

    /// Keeps the record about as new as the newest stored time, without a sync of its own.
    #[inline]
    pub(super) fn refresh_stored_clock(&mut self) {
        if self.stores_clock()
            && self.cx.unfinished_batch().is_some()
            && self.clock.next_save.is_some_and(|due| due <= self.cx.now)
        {
            self.save_clock();
        }
    }
}
