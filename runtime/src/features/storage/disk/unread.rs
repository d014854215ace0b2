//! The pages that the disk's thread has read and the kernel has yet to take. They are held to a
//! size, however many reads are asked for at once.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::types::sync::lock;

/// The thread reads no further while so many bytes wait.
const MOST: u64 = 8 << 20;

#[derive(Default)]
pub(super) struct Unread {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    bytes: u64,
    is_abandoned: bool,
}

impl Unread {
    pub fn bytes(&self) -> u64 {
        lock(&self.state).bytes
    }

    /// Blocks until there is room for another page. It is false if the kernel has gone.
    pub fn wait_for_room(&self) -> bool {
        let state =
            self.changed.wait_while(lock(&self.state), |it| it.bytes >= MOST && !it.is_abandoned);
        !state.unwrap_or_else(PoisonError::into_inner).is_abandoned
    }

    pub fn add(&self, bytes: u64) {
        lock(&self.state).bytes += bytes;
    }

    pub fn take(&self, bytes: u64) {
        let mut state = lock(&self.state);
        if state.bytes >= MOST {
            self.changed.notify_one();
        }
        state.bytes -= bytes;
    }

    /// The kernel will take no more.
    pub fn abandon(&self) {
        lock(&self.state).is_abandoned = true;
        self.changed.notify_one();
    }
}
