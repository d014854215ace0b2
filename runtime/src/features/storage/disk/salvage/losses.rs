//! What a salvage has kept, and what it could not read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use crate::features::disk::failure::Result;
use crate::features::disk::index::{Contents, Update, keys};
use crate::features::disk::segments::{Position, Segment};
use crate::storage::QueueId;
use crate::storage::record::RecordReader;

#[derive(Default)]
pub struct Losses {
    pub is_index_lost: bool,
    /// Segments of the log whose changes the index did not have yet.
    pub missing: BTreeSet<Segment>,
    pub retained: Vec<String>,
    /// How many messages were in queues whose owner is lost.
    pub ownerless: u64,
    /// Where each damaged stretch of the log begins, and where it ends.
    frames: BTreeMap<Position, Position>,
    /// By queue: how many, and the first one's number.
    messages: BTreeMap<u64, (u64, u64)>,
    owners: BTreeMap<u64, String>,
    kept: Vec<(u64, &'static str)>,
}

/// Whose each queue is.
pub fn owners(contents: &Contents) -> BTreeMap<u64, String> {
    let table = |name| contents.records.get(name).into_iter().flatten();
    let mut owners = BTreeMap::from([(QueueId::HISTORY.0, "the history".to_owned())]);
    for (name, kind, skipped) in [("sessions", "client", 16), ("mailboxes", "mailbox", 0)] {
        for (key, value) in table(name) {
            let owner = value.get(skipped..).and_then(|rest| RecordReader(rest).text());
            let named = RecordReader(key).number().zip(owner);
            owners.extend(named.map(|(serial, owner)| (serial, format!("{kind} {owner:?}"))));
        }
    }
    for (serial, value) in table("queues") {
        let owner = RecordReader(serial).number().and_then(|it| owners.get(&it).cloned());
        owners.extend(RecordReader(value).number().zip(owner));
    }
    owners
}

impl Losses {
    pub fn note_frames(&mut self, stretch: Range<Position>) {
        if !stretch.is_empty() {
            let end = self.frames.entry(stretch.start).or_default();
            *end = stretch.end.max(*end);
        }
    }

    pub fn note_message(&mut self, queue: u64, number: u64) {
        self.messages.entry(queue).or_insert((0, number)).0 += 1;
    }

    pub fn count_kept(&mut self, rows: &Update<'_>) -> Result<()> {
        let contents = rows.contents()?;
        let table = |name| contents.records.get(name).map_or(&[][..], Vec::as_slice);
        self.owners = owners(&contents);
        let history = contents.extents.get(&QueueId::HISTORY).map_or(0, |it| it.count);
        self.kept = vec![
            (rows.all(keys::RETAINED)?.count() as u64, "retained messages"),
            (table("sessions").len() as u64, "sessions"),
            (
                contents.extents.values().map(|it| it.count).sum::<u64>() - history,
                "queued messages",
            ),
            (history, "events of the history"),
            (contents.records.values().map(|it| it.len() as u64).sum(), "records in all"),
        ];
        Ok(())
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kept.iter().try_for_each(|(count, what)| write!(f, "\n{count:>9}  {what}"))?;
        let index = self.is_index_lost.then(|| {
            "the index, in part or whole. Sessions, messages and records may be missing, and messages \
             that were delivered, replaced or cleared may be back"
                .to_owned()
        });
        let missing = self.missing.iter().map(|it| format!("`{it}`, and the changes in it"));
        let frames = self.frames.iter().map(|(start, end)| {
            format!("{} bytes from {start} on, and the changes in them", end.0 - start.0)
        });
        let messages = self.messages.iter().map(|(queue, (count, first))| {
            let owner = self.owners.get(queue).cloned().unwrap_or_else(|| format!("queue {queue}"));
            match count {
                1 => format!("a message of {owner}, its number {first}"),
                _ => format!("{count} messages of {owner}, from its number {first} on"),
            }
        });
        let ownerless = (self.ownerless > 0).then(|| {
            format!("the sessions or mailboxes of {} messages, which are left out", self.ownerless)
        });
        let topics = self.retained.iter().map(|key| crate::types::topics::in_key(key));
        let retained = topics.map(|topic| format!("the retained message on {topic:?}"));
        let mut lost = index
            .into_iter()
            .chain(missing)
            .chain(frames)
            .chain(messages)
            .chain(ownerless)
            .chain(retained)
            .peekable();
        f.write_str(if lost.peek().is_some() {
            "\nCould not be read:"
        } else {
            "\nNothing was lost."
        })?;
        lost.try_for_each(|what| write!(f, "\n  {what}"))
    }
}
