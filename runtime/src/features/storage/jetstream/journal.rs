//! Writing, taking over and reading journals. Each append names the message that it must follow, so
//! a broker that has lost a journal can write no more to it.

use std::cell::{Cell, RefCell};

use bytes::Bytes;
use foldhash::HashMap;

use super::api::{Api, Outcome, Stored, damage};
use super::streams::{JOURNALS, journal_of};
use crate::features::nats::connection::OWN;
use crate::features::nats::groups::token_for;
use crate::storage::StoreError;
use crate::storage::record::{RecordReader, RecordWriter};

const MAX_PART: usize = 256 << 10;
const MAX_RACES: usize = 16;

/// An entry may take several messages, and counts only if its last is there.
const FIRST: u8 = 1;
const LAST: u8 = 2;
/// It stands in place of all before it.
const WHOLE: u8 = 4;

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

/// On whose behalf a journal is taken over.
pub(super) enum Claimant {
    /// The client's id and user name, encoded; or nothing, for a mailbox.
    Client(Vec<u8>),
    /// Nobody's: this broker, which had it, is gone.
    Heir(u64),
}

pub(super) enum Claimed {
    Nothing,
    /// All its changes, from a snapshot on.
    Journal(Vec<u8>),
    /// Its broker does not let the claimant have it, for this reason.
    Refused(String),
}

struct Part<'a> {
    flags: u8,
    holder: u64,
    data: &'a [u8],
}

impl Stored {
    fn part(&self) -> Outcome<Part<'_>> {
        let mut body = RecordReader(&self.body);
        let mut read = || Some((body.byte()?, body.number()?, body.number()?));
        let (flags, holder, _unique) = read().ok_or_else(damage)?;
        Ok(Part { flags, holder, data: body.0 })
    }
}

/// Where a broker is asked to let a journal go.
pub(super) fn door_of(broker: u64) -> String {
    format!("{OWN}.broker.{broker:x}")
}

pub(super) struct Journals {
    pub api: Api,
    pub broker: u64,
    /// The last message of each journal that this broker holds.
    pub tails: RefCell<HashMap<JournalKey, u64>>,
    pub appends: Cell<u64>,
}

impl Journals {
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
        let keep_from = if let Entry::End = entry { last + 1 } else { first };
        // If this fails, what is left is passed over, and goes with the next.
        if matches!(entry, Entry::Snapshot(_) | Entry::End)
            && self.api.purge(JOURNALS, &journal_of(&journal_key.0), Some(keep_from)).await.is_ok()
            && keep_from > last
        {
            self.tails.borrow_mut().remove(journal_key);
        }
        true
    }

    /// Asks a broker, and gives its answer if it is there to give one.
    pub async fn ask(&self, broker: u64, body: Bytes) -> Option<Bytes> {
        self.api.ask(door_of(broker), body).await
    }

    /// The broker that has written last to a journal, and where that ends.
    pub async fn holder(&self, journal_key: &JournalKey) -> Outcome<Option<(u64, u64)>> {
        let last = self.api.last(JOURNALS, &journal_of(&journal_key.0)).await?;
        last.map(|last| Ok((last.part()?.holder, last.sequence))).transpose()
    }

    /// Takes a journal over. A broker that has it is asked first, so that it can write what it has.
    pub async fn claim(&self, journal_key: &JournalKey, claimant: &Claimant) -> Outcome<Claimed> {
        let mut asked = self.broker;
        for _ in 0..MAX_RACES {
            let Some((holder, tail)) = self.holder(journal_key).await? else {
                return Ok(Claimed::Nothing);
            };
            match claimant {
                Claimant::Heir(gone) if holder != *gone => return Ok(Claimed::Nothing),
                Claimant::Client(who) if holder != asked && holder != self.broker => {
                    asked = holder;
                    let request = RecordWriter::default().bytes(&journal_key.0).rest(who).finish();
                    match self.ask(holder, request.into()).await.filter(|why| !why.is_empty()) {
                        Some(why) => {
                            return Ok(Claimed::Refused(String::from_utf8_lossy(&why).into()));
                        }
                        None => continue,
                    }
                }
                _ => {}
            }
            if let Some((_, last)) = self.append(journal_key, tail, 0, &[]).await {
                self.tails.borrow_mut().insert(journal_key.clone(), last);
                let changes = self.read(journal_key, last).await;
                if changes.as_ref().is_ok_and(Vec::is_empty) {
                    // Its last broker did not get to remove it.
                    self.write(journal_key, &Entry::End).await;
                    return Ok(Claimed::Nothing);
                }
                return changes.map(Claimed::Journal);
            }
        }
        Err(StoreError::Failed("other brokers keep taking the session".to_owned()))
    }

    async fn read(&self, journal_key: &JournalKey, last: u64) -> Outcome<Vec<u8>> {
        match read(&self.api, journal_key, 0, last).await? {
            Entries { end, .. } if end != last => {
                Err(StoreError::Failed("another broker has taken the session".into()))
            }
            Entries { is_whole: true, changes, .. } => Ok(changes),
            Entries { .. } => Ok(Vec::new()),
        }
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

/// Some of a journal's entries, as one.
pub(super) struct Entries {
    /// Whether they begin with a snapshot.
    pub is_whole: bool,
    pub changes: Vec<u8>,
    /// The sequence number of their last message.
    pub end: u64,
}

/// The entries `after` a sequence number, up to the journal's end or the first that reaches `until`.
pub(super) async fn read(
    api: &Api,
    journal_key: &JournalKey,
    mut after: u64,
    until: u64,
) -> Outcome<Entries> {
    let mut all = Entries { is_whole: false, changes: Vec::new(), end: after };
    let mut entry = Vec::new();
    while all.end < until
        && let Some(message) = api.next(JOURNALS, &journal_of(&journal_key.0), after).await?
    {
        let Part { flags, data, .. } = message.part()?;
        if flags & FIRST != 0 {
            entry.clear();
        }
        entry.extend_from_slice(data);
        after = message.sequence;
        if flags & LAST != 0 {
            if flags & WHOLE != 0 {
                all.changes.clear();
                all.is_whole = true;
            }
            all.changes.append(&mut entry);
            all.end = after;
        }
    }
    Ok(all)
}
