//! A store that finishes nothing until it is told to, and fails when it is told to.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use brokersmith_runtime::wiring::memory::{self, Memory};
use brokersmith_runtime::wiring::*;

/// Until it is [delayed](Self::delay) it is just the memory store. Clones are one store.
#[derive(Clone)]
pub struct SlowStore(Rc<RefCell<State>>);

struct State {
    contents: Memory,
    is_slow: bool,
    batch: u64,
    waiting: Vec<Job>,
    finished: VecDeque<Completion>,
}

enum Job {
    Write(Change),
    Read(ReadId, Query),
}

impl SlowStore {
    /// It is behind when more jobs than this wait.
    pub const BEHIND: usize = 5000;

    pub fn new(max_size: u64) -> Self {
        let contents = crate::product::make_alone(&memory::Settings { max_size });
        let (waiting, finished) = Default::default();
        Self(Rc::new(RefCell::new(State { contents, is_slow: false, batch: 0, waiting, finished })))
    }

    pub fn delay(&self) {
        self.0.borrow_mut().is_slow = true;
    }

    /// Finishes all that waits, as one batch.
    pub fn finish(&self, succeeds: bool) {
        let state = &mut *self.0.borrow_mut();
        let failure = || StoreError::Failed("the disk is on fire".to_owned());
        let mut reads = Vec::new();
        for job in state.waiting.drain(..) {
            match job {
                Job::Write(change) if succeeds => _ = state.contents.write(change),
                Job::Write(_) => {}
                Job::Read(id, query) if succeeds => {
                    state.contents.read(id, query);
                    reads.extend(state.contents.poll(Time::default()));
                }
                Job::Read(id, _) => reads.push(Completion::Read(id, Err(failure()))),
            }
        }
        let result = if succeeds { Ok(()) } else { Err(failure()) };
        state.finished.push_back(Completion::Batch(Batch(state.batch), result));
        state.finished.extend(reads);
        state.batch += 1;
    }

    pub fn is_idle(&self) -> bool {
        self.0.borrow().waiting.is_empty()
    }
}

impl Store for SlowStore {
    fn capacity(&self) -> u64 {
        1 << 30
    }

    fn check_room(&self) -> Result<(), Refusal> {
        self.0.borrow().contents.check_room()
    }

    fn is_behind(&self) -> bool {
        self.0.borrow().waiting.len() > Self::BEHIND
    }

    fn write(&mut self, change: Change) -> Written {
        let state = &mut *self.0.borrow_mut();
        if !state.is_slow {
            return state.contents.write(change);
        }
        state.waiting.push(Job::Write(change));
        Written::With(Batch(state.batch))
    }

    fn read(&mut self, id: ReadId, query: Query) {
        let state = &mut *self.0.borrow_mut();
        if state.is_slow {
            state.waiting.push(Job::Read(id, query))
        } else {
            state.contents.read(id, query)
        }
    }

    fn poll(&mut self, now: Time) -> Option<Completion> {
        let state = &mut *self.0.borrow_mut();
        state.finished.pop_front().or_else(|| state.contents.poll(now))
    }

    fn end_turn(&mut self, now: Time) {
        self.0.borrow_mut().contents.end_turn(now);
    }
}
