//! The broker's time and the wall clock.
//!
//! Every time that the kernel holds or stores is the broker's: it runs with the monotonic clock,
//! and never steps. The wall clock is that plus an offset, which changes when somebody sets it. The
//! store has the offset in one record, so one write makes all stored times follow a step.

use std::time::Duration;

use super::{Kernel, Product};
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::time::{Time, WALL_OFFSET};

const CLOCK: TableName = TableName("clock");
/// A smaller difference may only be a delay between reading the two clocks.
const LEAST_STEP_MILLIS: u64 = 1000;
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

    /// Whether the store has a record of the clock, and so should soon hear of any step.
    #[inline]
    pub fn stores_clock(&self) -> bool {
        self.cx.store_is_persistent() && !self.cx.store_is_shared()
    }

    /// Tells the kernel what the wall clock shows [now](Self::now).
    pub fn set_wall_clock(&mut self, wall: Time) {
        let offset = wall.millis_since(self.cx.now);
        let step = offset - WALL_OFFSET.get();
        if step.unsigned_abs() < LEAST_STEP_MILLIS {
            return;
        }
        log::info!("the system's clock has stepped by {} s; nothing expires for that", step / 1000);
        WALL_OFFSET.set(offset);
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
