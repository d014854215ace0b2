//! Writing and reading journals. Each append names the message that it must follow, so
//! a broker that has lost a journal can write no more to it.

use std::cell::{Cell, RefCell};
use std::mem;

use foldhash::HashMap;
use tokio::sync::Notify;

use super::api::{Api, Outcome, damage};
use super::streams::{JOURNALS, journal_of};
use super::takeover::Permits;
use crate::features::nats::connection::OWN;
use crate::features::nats::groups::token_for;
use crate::storage::record::{RecordReader, RecordWriter};

const MAX_PART: usize = 256 << 10;
/// A purge costs the server a pass over the messages of all journals, during which it takes no write.
const PURGES_AT_ONCE: usize = 8;

/// An entry may take several messages, and counts only if its last is there.
pub(super) const FIRST: u8 = 1;
pub(super) const LAST: u8 = 2;
/// It stands in place of all before it.
pub(super) const WHOLE: u8 = 4;

/// Names a journal by its client id or its mailbox.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct JournalKey(pub String);

impl JournalKey {
    pub fn client(id: &str) -> Self {
        Self(token_for(&[b"c", id.as_bytes()].concat()))
    }

    pub fn mailbox(name: &str) -> Self {
        Self(token_for(&[b"k", name.as_bytes()].concat()))
    }
}

pub(super) enum Entry {
    /// The snapshot that begins a journal.
    Beginning(Vec<u8>),
    Snapshot(Vec<u8>),
    Changes(Vec<u8>),
    End,
}

/// One message of a journal.
pub(super) struct Part<'a> {
    flags: u8,
    /// The broker that has written it.
    pub holder: u64,
    data: &'a [u8],
}

impl<'a> Part<'a> {
    pub fn of(message: &'a [u8]) -> Outcome<Self> {
        let mut body = RecordReader(message);
        let mut read = || Some((body.byte()?, body.number()?, body.number()?));
        let (flags, holder, _unique) = read().ok_or_else(damage)?;
        Ok(Self { flags, holder, data: body.0 })
    }

    pub fn begins_snapshot(&self) -> bool {
        self.flags & (FIRST | WHOLE) == FIRST | WHOLE
    }
}

/// The last message of a journal.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    pub holder: u64,
    pub sequence: u64,
}

/// Where a broker is asked to let a journal go.
pub(super) fn broker_subject(broker: u64) -> String {
    format!("{OWN}.broker.{broker:x}")
}

pub(super) struct Journals {
    pub api: Api,
    pub broker: u64,
    /// The last message of each journal that this broker holds.
    pub tails: RefCell<HashMap<JournalKey, u64>>,
    appends: Cell<u64>,
    /// The journals that have yet to lose what precedes a snapshot, and where that begins.
    superseded: RefCell<HashMap<JournalKey, u64>>,
    has_superseded: Notify,
    purges: Permits,
}

impl Journals {
    pub fn new(api: Api, broker: u64) -> Self {
        let (tails, appends, superseded, has_superseded) = Default::default();
        let purges = Permits::new(PURGES_AT_ONCE);
        Self { api, broker, tails, appends, superseded, has_superseded, purges }
    }

    /// Gives the sequence numbers of the first and last message, unless another broker has written.
    async fn append(
        &self,
        journal_key: &JournalKey,
        mut after: u64,
        whole: u8,
        data: &[u8],
    ) -> Option<(u64, u64)> {
        let parts = data.chunks(MAX_PART.min(self.api.0.max_payload() / 2));
        let parts = Vec::from_iter(parts.chain(data.is_empty().then_some(data)));
        let mut first = None;
        for (position, part) in parts.iter().enumerate() {
            let ends = [(position == 0, FIRST), (position + 1 == parts.len(), LAST)];
            let flags =
                ends.iter().filter(|(is, _)| *is).fold(whole, |flags, (_, flag)| flags | flag);
            let unique = self.appends.replace(self.appends.get() + 1);
            let body =
                RecordWriter::default().byte(flags).number(self.broker).number(unique).rest(part);
            after = self
                .api
                .append(JOURNALS, &journal_of(&journal_key.0), after, body.finish().into())
                .await?;
            first.get_or_insert(after);
        }
        Some((first?, after))
    }

    /// Writes an entry, however long that takes, and says whether the journal is still this broker's.
    pub async fn write(&self, journal_key: &JournalKey, entry: &Entry) -> bool {
        let tail = self.tails.borrow().get(journal_key).copied();
        let (after, whole, data): (_, _, &[u8]) = match (entry, tail) {
            (Entry::Beginning(data), _) => (tail.unwrap_or(0), WHOLE, data),
            (_, None) => return false,
            (Entry::Snapshot(data), Some(tail)) => (tail, WHOLE, data),
            (Entry::Changes(data), Some(tail)) => (tail, 0, data),
            (Entry::End, Some(tail)) => (tail, WHOLE, &[]),
        };
        let Some((first, last)) = self.append(journal_key, after, whole, data).await else {
            self.tails.borrow_mut().remove(journal_key);
            return false;
        };
        self.tails.borrow_mut().insert(journal_key.clone(), last);
        match entry {
            Entry::Snapshot(_) => self.supersede(journal_key, first).await,
            Entry::End => {
                self.superseded.borrow_mut().remove(journal_key);
                if self.purge(journal_key, last + 1).await {
                    self.tails.borrow_mut().remove(journal_key);
                }
            }
            Entry::Beginning(_) | Entry::Changes(_) => {}
        }
        true
    }

    /// Has what precedes a snapshot purged later. The writer waits for that only if the last such
    /// purge is still to come, so that no journal grows without bound.
    async fn supersede(&self, journal_key: &JournalKey, snapshot: u64) {
        if self.superseded.borrow_mut().remove(journal_key).is_some() {
            self.purge(journal_key, snapshot).await;
        } else {
            self.superseded.borrow_mut().insert(journal_key.clone(), snapshot);
            self.has_superseded.notify_one();
        }
    }

    /// Waits for a journal that has something to purge, and gives it with its snapshot.
    pub async fn next_superseded(&self) -> (JournalKey, u64) {
        loop {
            if let Some(next) = self.superseded.borrow_mut().extract_if(|_, _| true).next() {
                return next;
            }
            self.has_superseded.notified().await;
        }
    }

    /// Says whether it has succeeded. What is left otherwise is passed over, and goes with the next.
    pub async fn purge(&self, journal_key: &JournalKey, before: u64) -> bool {
        let _permit = self.purges.acquire().await;
        self.api.purge(JOURNALS, &journal_of(&journal_key.0), Some(before)).await.is_ok()
    }

    pub async fn tail(&self, journal_key: &JournalKey) -> Outcome<Option<Tail>> {
        let last = self.api.last(JOURNALS, &journal_of(&journal_key.0)).await?;
        last.map(|it| Ok(Tail { holder: Part::of(&it.body)?.holder, sequence: it.sequence }))
            .transpose()
    }

    /// Makes a journal this broker's with an empty entry, unless another has written `after` this.
    pub async fn fence(&self, journal_key: &JournalKey, after: u64) -> bool {
        let Some((_, last)) = self.append(journal_key, after, 0, &[]).await else { return false };
        self.tails.borrow_mut().insert(journal_key.clone(), last);
        true
    }
}

/// Those that have a journal.
pub(super) async fn journal_keys(api: &Api) -> Outcome<Vec<JournalKey>> {
    let subjects = api.subjects(JOURNALS, &journal_of("*")).await?;
    Ok(subjects
        .keys()
        .filter_map(|it| Some(JournalKey(it.rsplit('.').next()?.to_owned())))
        .collect())
}

/// How long a journal has become since its last snapshot.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    /// The bytes of the snapshot.
    pub snapshot: usize,
    pub entries: usize,
    pub bytes: usize,
}

/// Some of a journal's entries, as one.
#[derive(Default)]
pub(super) struct Entries {
    /// Whether they begin with a snapshot.
    pub is_whole: bool,
    pub changes: Vec<u8>,
    pub history: History,
    /// The sequence number of their last message.
    pub end: u64,
    /// That of the last message read, which may be of an entry that is `unfinished`.
    pub read_to: u64,
    unfinished: Vec<u8>,
}

impl Entries {
    /// None yet, of those that follow this sequence number.
    pub fn after(sequence: u64) -> Self {
        Self { end: sequence, read_to: sequence, ..Self::default() }
    }

    /// Takes the journal's next message.
    pub fn add(&mut self, sequence: u64, &Part { flags, data, .. }: &Part<'_>) {
        if flags & FIRST != 0 {
            self.unfinished.clear();
        }
        self.unfinished.extend_from_slice(data);
        self.read_to = sequence;
        if flags & LAST == 0 {
            return;
        }
        let entry = mem::take(&mut self.unfinished);
        self.end = sequence;
        if flags & WHOLE != 0 {
            self.history = History { snapshot: entry.len(), ..History::default() };
            (self.changes, self.is_whole) = (entry, true);
        } else {
            self.history.entries += 1;
            self.history.bytes += entry.len();
            self.changes.extend(entry);
        }
    }

    /// Reads up to the journal's end, or the first entry that reaches `until`.
    pub async fn read_on(
        &mut self,
        api: &Api,
        journal_key: &JournalKey,
        until: u64,
    ) -> Outcome<()> {
        while self.end < until && self.read_next(api, journal_key).await? {}
        Ok(())
    }

    /// Reads one message, and says whether there was one.
    pub async fn read_next(&mut self, api: &Api, journal_key: &JournalKey) -> Outcome<bool> {
        let next = api.next(JOURNALS, &journal_of(&journal_key.0), self.read_to).await?;
        let Some(next) = next else { return Ok(false) };
        self.add(next.sequence, &Part::of(&next.body)?);
        Ok(true)
    }

    pub fn memory(&self) -> u64 {
        (size_of::<(JournalKey, Self)>() + self.changes.capacity() + self.unfinished.capacity())
            as u64
    }
}
