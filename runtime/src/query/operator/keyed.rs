//! An operator's state for each key, with its deadlines and its eviction.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use foldhash::HashMap;

use super::budget::{Holder, Listing, Serial};
use super::{Budget, Charge, Key};
use crate::query::stream::Results;
use crate::query::work::{self, Work};
use crate::types::time::Time;

/// What is kept for one key. It holds a [`Charge`] for each of its parts, and its default holds none.
pub trait State: Default + 'static {
    /// The charge for its oldest part. With none it is empty, and its key is forgotten.
    fn oldest(&self) -> Option<&Charge>;

    /// When it next needs a [`Keyed::tick`].
    fn deadline(&self) -> Option<Time>;

    /// Gives up its oldest part.
    fn evict(&mut self) {
        *self = Self::default();
    }
}

/// A [`State`] for each key that has one.
pub struct Keyed<S>(Rc<Table<S>>);

/// It is shared with the budget, so that any of a client's operators can make it give up state.
struct Table<S> {
    budget: Budget,
    entries: RefCell<HashMap<Key, Entry<S>>>,
    /// Of equal deadlines, the oldest state's comes first.
    due: RefCell<BTreeMap<(Time, Serial), Key>>,
}

struct Entry<S> {
    state: Box<S>,
    /// Where it stands in `due`.
    deadline: Option<Time>,
    listing: Listing,
    _charge: Charge,
}

/// About what a key takes in the trees of deadlines and of evictions, whose nodes are half full.
const INDEXES: usize = 112;
/// Finding a key, and moving it in those trees.
const PER_CHANGE: Work = Work::steps(16);

impl<S: State> Keyed<S> {
    /// An empty table, whose state counts against `budget`.
    pub fn new(budget: &Budget) -> Self {
        let (entries, due) = Default::default();
        Self(Rc::new(Table { budget: budget.clone(), entries, due }))
    }

    /// Lets `change` work on the state of `key`. Then, if the budget is overdrawn, it evicts the
    /// oldest state of all the operators that share it.
    pub fn update<T>(
        &mut self,
        key: &Key,
        out: &mut Results,
        change: impl FnOnce(&mut S, &Budget, &mut Results) -> T,
    ) -> T {
        work::spend(PER_CHANGE);
        let budget = &self.0.budget;
        let before = budget.used();
        let outcome = self.0.change(key, |state| change(state, budget, out));
        // What could never fit must not first push out all the other keys.
        while budget.used().saturating_sub(before) > budget.limit()
            && self.0.entries.borrow().contains_key(key)
        {
            self.0.change(key, S::evict);
            out.count_eviction();
        }
        budget.make_room(out);
        outcome
    }

    /// Lets `add` put state that was stored into that of `key`. It evicts nothing: if the budget has
    /// become smaller, the next update does.
    #[cfg(feature = "_saved")]
    pub fn restore(&mut self, key: &Key, add: impl FnOnce(&mut S)) {
        self.0.change(key, add);
    }

    /// What `look` makes of the state of `key`, if that has any.
    #[cfg(feature = "_saved")]
    pub fn inspect<T>(&self, key: &Key, look: impl FnOnce(&S) -> T) -> Option<T> {
        self.0.entries.borrow().get(key).map(|entry| look(&entry.state))
    }

    /// The earliest deadline of any key.
    pub fn deadline(&self) -> Option<Time> {
        self.0.due.borrow().keys().next().map(|&(time, _)| time)
    }

    /// Calls `fire` for each key whose deadline has come. If they are many, it leaves some for
    /// another tick at the same time.
    pub fn tick(&mut self, out: &mut Results, mut fire: impl FnMut(&Key, &mut S, &mut Results)) {
        let until = (out.now(), Serial::MAX);
        let most = out.room().saturating_add(1);
        let due =
            Vec::from_iter(self.0.due.borrow().range(..=until).take(most).map(|it| it.1.clone()));
        for key in due {
            if !out.take_room() {
                break;
            }
            work::spend(PER_CHANGE);
            self.0.change(&key, |state| fire(&key, state, out));
        }
        self.0.budget.make_room(out);
    }
}

impl<S: State> Table<S> {
    fn change<T>(self: &Rc<Self>, key: &Key, change: impl FnOnce(&mut S) -> T) -> T {
        let mut entries = self.entries.borrow_mut();
        let Some((key, mut entry)) = entries.remove_entry(key) else {
            let mut state = S::default();
            let outcome = change(&mut state);
            if let Some(serial) = state.oldest().map(Charge::serial) {
                let bytes = size_of::<(Key, Entry<S>, S)>() + key.size() + INDEXES;
                let _charge = self.budget.overdraw(bytes as u64);
                let deadline = state.deadline();
                let listing = self.enlist(key, serial, deadline);
                let entry = Entry { state: Box::new(state), deadline, listing, _charge };
                entries.insert(key.clone(), entry);
            }
            return outcome;
        };
        let outcome = change(&mut entry.state);
        let (serial, deadline) = (entry.state.oldest().map(Charge::serial), entry.state.deadline());
        if (serial, deadline) != (Some(entry.listing.serial), entry.deadline) {
            if let Some(time) = entry.deadline {
                self.due.borrow_mut().remove(&(time, entry.listing.serial));
            }
            drop(entry.listing);
            let Some(serial) = serial else {
                if entries.capacity() > 4 * entries.len().max(4) {
                    entries.shrink_to_fit();
                }
                return outcome;
            };
            (entry.deadline, entry.listing) = (deadline, self.enlist(&key, serial, deadline));
        }
        entries.insert(key, entry);
        outcome
    }

    fn enlist(self: &Rc<Self>, key: &Key, serial: Serial, deadline: Option<Time>) -> Listing {
        if let Some(time) = deadline {
            self.due.borrow_mut().insert((time, serial), key.clone());
        }
        let holder: Weak<Self> = Rc::downgrade(self);
        self.budget.list(serial, holder, key.clone())
    }
}

impl<S: State> Holder for Table<S> {
    fn evict(self: Rc<Self>, key: &Key) -> bool {
        let is_free = self.entries.try_borrow_mut().is_ok();
        is_free.then(|| self.change(key, S::evict)).is_some()
    }
}
