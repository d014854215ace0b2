//! Copying the store while it is in use.
//!
//! A copy has the index as of one checkpoint, the segments that this needs, and the log from there to
//! where it ended when the copy was asked for. So it is what a crash at that moment would have left.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::{fs, io};

use super::failure::{Failure, Result};
use super::folder::Folder;
use super::index::{Index, Snapshot, keys};
use super::job::{Report, Reporter, StoredPage};
use super::segments::{Position, Segments};
use super::shared::Shared;
use super::volume::{self, Volume};
use super::witness::Witness;
use super::{index, recovery, version};
use crate::storage::{ReadId, StoreError};

const CACHE_SIZE: usize = 2 << 20;

/// Makes one copy at a time, each in a thread of its own.
pub(super) struct Backups {
    folder: PathBuf,
    reporter: Reporter,
    thread: Option<JoinHandle<()>>,
}

impl Backups {
    pub fn new(folder: &Path, reporter: Reporter) -> Self {
        Self { folder: folder.to_owned(), reporter, thread: None }
    }

    /// Begins a copy of all that the log has before `end`. Its outcome is the answer to the read `id`.
    pub fn begin(
        &mut self,
        name: &str,
        end: Position,
        shared: &Arc<Shared>,
        id: ReadId,
    ) -> Result<()> {
        let (path, unfinished) =
            (self.folder.join(name), self.folder.join(format!(".{name}.unfinished")));
        if shared.is_backing_up.load(Ordering::SeqCst) {
            return Err(Failure::Refused("another backup is under way".to_owned()));
        } else if path.symlink_metadata().is_ok() {
            return Err(Failure::Refused(format!("there is a backup named `{name}` already")));
        }
        let rows = shared.with_index(|index| {
            index.snapshot().inspect(|_| shared.is_backing_up.store(true, Ordering::SeqCst))
        })?;
        let (own, reporter) = (Arc::clone(shared), self.reporter.clone());
        let spawned = thread::Builder::new().name("disk-backup".to_owned()).spawn(move || {
            let copied = write(&rows, end, &own, &unfinished, &path);
            drop(rows);
            if copied.is_err() {
                _ = fs::remove_dir_all(&unfinished);
            }
            own.is_backing_up.store(false, Ordering::SeqCst);
            let path = path.display().to_string();
            let answer = match copied {
                Ok(bytes) => Ok(StoredPage::Backup { path, bytes }),
                Err(Failure::Damage(what)) => Err(StoreError::Failed(format!(
                    "the store is damaged: {what}. Keep your earlier backups, and see `--salvage`"
                ))),
                Err(failure) => {
                    Err(StoreError::Failed(format!("cannot write `{path}`: {failure}")))
                }
            };
            reporter.report(Report::Read(id, answer));
            reporter.wake();
        });
        self.thread =
            Some(spawned.inspect_err(|_| shared.is_backing_up.store(false, Ordering::SeqCst))?);
        Ok(())
    }

    /// Waits for a copy that is under way to notice that the store is being closed.
    pub fn join(self) {
        self.thread.map(JoinHandle::join);
    }
}

/// Gives the bytes of the copy, which has its name only once it is whole.
fn write(
    rows: &Snapshot,
    end: Position,
    shared: &Shared,
    unfinished: &Path,
    path: &Path,
) -> Result<u64> {
    let mut segments = rows.segments()?;
    let first = rows.checkpoint()?.0.segment();
    let ahead = shared.segments.list()?.into_iter();
    segments.extend(ahead.filter(|(it, _)| it.is_log() && (first..end.segment()).contains(it)));
    segments.insert(end.segment(), end.offset());

    let copy = Arc::new(Folder::take(unfinished)?);
    let (needed, free) =
        (segments.values().sum::<u64>() + shared.progress().index_size, copy.free_space()?);
    // It may be the store's own disk, which must not be filled.
    if needed > free {
        let [needed, free] = [needed, free].map(|bytes| bytes >> 10);
        return Err(Failure::Refused(format!("it takes {needed} KiB, and {free} KiB are free")));
    }
    let go_on = || match shared.progress().is_stopping {
        true => Err(io::Error::other("the broker is stopping")),
        false => Ok(()),
    };
    version::begin(&*copy)?;
    for (segment, length) in segments {
        let (from, to) = (shared.segments.open(segment)?, copy.create(&segment.to_string())?);
        volume::copy(&from, &to, length, go_on)?;
    }
    Index::open(copy.create(index::FILE)?, CACHE_SIZE)?.update(|copied| {
        let mut all = keys::KINDS.into_iter();
        all.try_for_each(|kind| {
            rows.all(kind)?.try_for_each(|row| row.and_then(|it| copied.put(it.key(), it.value())))
        })
    })?;
    let mut witness = Witness::open(&*copy)?;
    witness.note(end);
    witness.sync();
    // A large store is not checked at its start, and a damaged copy must not pass for a good one.
    recovery::verify(&Segments::new(copy.clone()), CACHE_SIZE)?;
    version::finish(&*copy)?;
    let bytes = copy.list()?.iter().map(|(_, length)| length).sum();
    fs::rename(unfinished, path)?;
    fs::File::open(path.join(".."))?.sync_all()?;
    Ok(bytes)
}
