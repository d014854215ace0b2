//! What is registered. It holds only what the store has made safe.

use std::collections::{BTreeMap, btree_map};
use std::iter::Sum;
use std::ops::Bound;
use std::rc::Rc;

use super::schema::Schema;
use super::{excerpt, path};
use crate::plugin::Context;
use crate::storage::QueueId;
use crate::types::event::{Envelope, Event, Identity, Properties, SharedEvent};
use crate::types::refusal::{Cause, Refusal};

const MAX_TEXT: usize = 64 << 20;
const MAX_PATTERNS: usize = 4096;
/// What an entry, a byte of a compiled schema and a compiled pattern take in memory, roughly.
const ENTRY_BYTES: usize = 640;
const TEXT_BYTES: usize = 8;
const PATTERN_BYTES: usize = 8 << 10;
/// A branch of up to so many entries is removed one by one, which spares building the map anew.
const FEW: usize = 256;
/// Freeing so many bytes is a step of work.
const BYTES_PER_STEP: u64 = 1024;

/// An account or an object.
#[derive(Clone)]
pub(super) struct Entry {
    /// An event on its topic from the client that first registered it. Whoever may see that may
    /// see the entry.
    pub card: SharedEvent,
    /// An account has one.
    pub history: Option<QueueId>,
    pub description: Box<str>,
    /// By name. They hold for all below it too.
    pub types: BTreeMap<Box<str>, Rc<EventType>>,
}

#[derive(PartialEq)]
pub(super) struct EventType {
    pub description: Box<str>,
    pub schema: Schema,
}

/// What entries count for in the limits.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub entries: usize,
    pub text: usize,
    pub patterns: usize,
}

pub(super) struct Directory {
    /// By path. All above an entry are there too.
    entries: BTreeMap<Box<str>, Entry>,
    usage: Usage,
    max_entries: usize,
    /// What is left to be freed of a large branch.
    removed: btree_map::IntoIter<Box<str>, Entry>,
}

/// The [card](Entry::card) of the source at `path`.
pub(super) fn card(path: &str, registrar: &Rc<Identity>) -> SharedEvent {
    let topic = path::topic(path);
    Event::new(&topic, Properties::default(), b"{}", registrar, Envelope::default()).share()
}

impl Entry {
    pub fn path(&self) -> &str {
        &self.card.topic()[path::ROOT.len()..]
    }

    pub fn usage(&self) -> Usage {
        let text = self.card.topic().len() + self.description.len();
        let types = self.types.iter().map(|(name, it)| Usage {
            entries: 1,
            text: name.len() + it.description.len() + it.schema.text().len(),
            patterns: it.schema.patterns(),
        });
        types.chain([Usage { entries: 1, text, patterns: 0 }]).sum()
    }
}

impl Usage {
    fn memory(self) -> u64 {
        (self.entries * ENTRY_BYTES + self.text * TEXT_BYTES + self.patterns * PATTERN_BYTES) as u64
    }

    fn combine(self, other: Self, by: fn(usize, usize) -> usize) -> Self {
        Self {
            entries: by(self.entries, other.entries),
            text: by(self.text, other.text),
            patterns: by(self.patterns, other.patterns),
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum.combine(part, usize::saturating_add))
    }
}

impl Directory {
    pub fn new(max_entries: usize) -> Self {
        Self {
            entries: BTreeMap::new(),
            usage: Usage::default(),
            max_entries,
            removed: <_>::default(),
        }
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.entries.get(path)
    }

    /// About how much memory it takes.
    pub fn memory(&self) -> u64 {
        self.usage.memory()
    }

    /// The history that has the events of `path`.
    pub fn history_of(&self, path: &str) -> Option<QueueId> {
        self.get(path::account(path))?.history
    }

    /// The entries after the path `after`, in order: of the branch `top`, or else all.
    pub fn branch(&self, top: Option<&str>, after: &str) -> impl Iterator<Item = &Entry> {
        let itself = top.filter(|top| *top > after).and_then(|top| self.get(top));
        // `a-b` sorts between `a` and `a/b`, so a branch is not one range.
        let prefix = top.map(|top| [top, "/"].concat()).unwrap_or_default();
        let below =
            self.entries.range::<str, _>((Bound::Excluded(after.max(&prefix)), Bound::Unbounded));
        let below = below.take_while(move |(path, _)| path.starts_with(&prefix));
        itself.into_iter().chain(below.map(|(_, entry)| entry))
    }

    /// The types that hold for `path`. Of two with one name, the one that counts comes first.
    pub fn types_of(&self, path: &str) -> impl Iterator<Item = (&str, &EventType)> {
        let entries = path::lineage(path).rev().filter_map(|path| self.get(path));
        entries.flat_map(|entry| &entry.types).map(|(name, it)| (&**name, &**it))
    }

    /// Refuses a client if the account of `path` is another user's.
    pub fn check_owner(&self, path: &str, client: &Identity) -> Result<(), Refusal> {
        let name = path::account(path);
        let Some(account) = self.get(name) else { return Ok(()) };
        if account.card.view().publisher().user().is_none_or(|owner| client.user() == Some(owner)) {
            return Ok(());
        }
        let message = format!("the account `{}` belongs to another user", excerpt(name));
        Err(Refusal::new(Cause::Denied, message))
    }

    /// Says whether there is room for `entries`, in place of those at their paths. What does not
    /// grow has room, even where a setting has been lowered.
    pub fn check_room(&self, entries: &[Entry], cx: &Context<'_>) -> Result<(), Refusal> {
        let old = entries.iter().filter_map(|it| self.get(it.path())).map(Entry::usage).sum();
        let new: Usage = entries.iter().map(Entry::usage).sum();
        let (growth, used) = (new.combine(old, usize::saturating_sub), self.usage);
        let exceeds = |used, growth, most| growth > 0 && used + growth > most;
        let limit = if exceeds(used.entries, growth.entries, self.max_entries) {
            format!("`sources.max-entries` is {}", self.max_entries)
        } else if exceeds(used.text, growth.text, MAX_TEXT) {
            format!("it may have {} MiB of text", MAX_TEXT >> 20)
        } else if exceeds(used.patterns, growth.patterns, MAX_PATTERNS) {
            format!("its schemas may have {MAX_PATTERNS} patterns")
        } else if growth.memory() > 0 {
            return cx.check_memory(self.memory());
        } else {
            return Ok(());
        };
        Err(Refusal::limit(format!("the directory of sources is full: {limit}")))
    }

    pub fn put(&mut self, entry: Entry) {
        self.remove(entry.path());
        self.usage = self.usage.combine(entry.usage(), usize::saturating_add);
        self.entries.insert(entry.path().into(), entry);
    }

    /// Removes `top` and all below it, which count for `usage`. Most is [freed](Self::free) later.
    pub fn remove_branch(&mut self, top: &str, usage: Usage) {
        self.entries.remove(top);
        self.usage = self.usage.combine(usage, usize::saturating_sub);
        // `0` is the character after `/`.
        let (from, to) = ([top, "/"].concat(), [top, "0"].concat());
        let removed = if usage.entries <= FEW {
            let paths = Vec::from_iter(self.branch(Some(top), "").map(|it| it.path().to_owned()));
            paths.iter().filter_map(|path| self.entries.remove_entry(&**path)).collect()
        } else {
            let mut below = self.entries.split_off(&*from);
            self.entries.append(&mut below.split_off(&*to));
            below
        };
        self.removed = removed.into_iter();
    }

    /// Frees removed entries. Says whether it is through, or out of time.
    pub fn free(&mut self, cx: &Context<'_>) -> bool {
        while let Some((_, entry)) = self.removed.next() {
            cx.spend((entry.usage().memory() / BYTES_PER_STEP) as usize);
            if self.removed.len() > 0 && cx.is_out_of_time() {
                return false;
            }
        }
        true
    }

    fn remove(&mut self, path: &str) {
        if let Some(entry) = self.entries.remove(path) {
            self.usage = self.usage.combine(entry.usage(), usize::saturating_sub);
        }
    }
}
