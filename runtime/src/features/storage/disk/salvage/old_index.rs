//! Reading an index that may be damaged.

use std::cell::Cell;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Once};
use std::{panic, thread};

use super::CACHE_SIZE;
use crate::features::disk::failure::Result;
use crate::features::disk::index::{self, Index, Row, Update, keys};
use crate::features::disk::recovery;
use crate::features::disk::segments::Position;
use crate::features::disk::volume::{File, Volume};
use crate::storage::record::RecordReader;

pub struct OldIndex {
    file: File,
    /// Whether each of its pages matches its checksum.
    pub is_whole: bool,
}

enum Step {
    Row(Vec<u8>, Vec<u8>),
    End,
    Damage,
}

#[derive(Clone, Copy)]
enum Direction {
    Forwards,
    Backwards,
}

thread_local! {
    /// In a thread that reads an index: whom to tell of a panic.
    static LISTENER: Cell<Option<SyncSender<Step>>> = const { Cell::new(None) };
}

impl OldIndex {
    /// Gives `None` if its file is gone.
    pub fn open(volume: &dyn Volume) -> Option<Self> {
        let file = recovery::database_file(volume, index::FILE).ok()?;
        Some(Self {
            is_whole: Index::open_overlay(Arc::clone(&file), CACHE_SIZE, true).is_ok(),
            file,
        })
    }

    pub fn checkpoint(&self) -> Option<Position> {
        let mut found = None;
        let read = self.read(keys::CHECKPOINT, Direction::Forwards, |_, value| {
            found = RecordReader(value).varint().map(Position);
            Ok(())
        });
        read.ok().and(found)
    }

    /// Puts its rows in the place of those in `rows`. Of a kind with damage, those before and after
    /// that are added to them.
    pub fn copy_to(&self, rows: &mut Update<'_>) -> Result<()> {
        for kind in keys::KINDS {
            let is_whole = self.is_whole || self.read(kind, Direction::Forwards, |_, _| Ok(()))?;
            if is_whole && kind != keys::CHECKPOINT {
                rows.delete_all(kind)?;
            } else if kind == keys::RUNS {
                // They would overlap the runs that the log has given.
                continue;
            }
            self.read(kind, Direction::Forwards, |key, value| rows.put(key, value))?;
            if !is_whole {
                self.read(kind, Direction::Backwards, |key, value| rows.put(key, value))?;
            }
        }
        Ok(())
    }

    /// Gives `take` the rows of a kind up to any damage, and says whether that was all of them.
    ///
    /// redb may panic at a damaged page, which would end the process. So a thread of its own reads,
    /// and is left parked if it panics.
    fn read(
        &self,
        kind: &'static [u8],
        direction: Direction,
        mut take: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<bool> {
        park_readers_that_panic();
        let ((steps, received), file) = (mpsc::sync_channel(1024), Arc::clone(&self.file));
        thread::Builder::new().spawn(move || {
            LISTENER.set(Some(steps.clone()));
            let send = |row: Result<Row<'_>>| {
                row.map(|row| _ = steps.send(Step::Row(row.key().to_vec(), row.value().to_vec())))
            };
            let read = Index::open_overlay(file, CACHE_SIZE, false).and_then(|index| {
                let rows = index.snapshot()?;
                match direction {
                    Direction::Forwards => rows.all(kind)?.try_for_each(send),
                    Direction::Backwards => rows.all(kind)?.rev().try_for_each(send),
                }
            });
            _ = steps.send(if read.is_ok() { Step::End } else { Step::Damage });
        })?;
        loop {
            match received.recv() {
                Ok(Step::Row(key, value)) => take(&key, &value)?,
                Ok(Step::End) => return Ok(true),
                Ok(Step::Damage) | Err(_) => return Ok(false),
            }
        }
    }
}

fn park_readers_that_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let Some(steps) = LISTENER.take() else { return usual(info) };
            _ = steps.send(Step::Damage);
            loop {
                thread::park();
            }
        }));
    });
}
