//! Which sockets have something to do. One task serves them all, so that a connection costs a
//! small waker and not a task of its own.

use std::mem;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use crate::types::ids::ConnectionId;
use crate::types::sync::lock;

/// The lock is taken once for each socket event, and not for each message.
#[derive(Clone, Default)]
pub(super) struct Ready(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    sockets: Vec<ConnectionId>,
    task: Option<Waker>,
}

struct SocketWaker(ConnectionId, Ready);

impl Ready {
    /// A waker that marks one socket as ready.
    pub fn waker(&self, on: ConnectionId) -> Waker {
        Arc::new(SocketWaker(on, self.clone())).into()
    }

    /// Moves the sockets that are ready to `list`, and has `task` woken when the next one is.
    pub fn drain_into(&self, list: &mut Vec<ConnectionId>, task: &Waker) {
        let mut shared = lock(&self.0);
        list.append(&mut shared.sockets);
        if !shared.task.as_ref().is_some_and(|known| known.will_wake(task)) {
            shared.task = Some(task.clone());
        }
    }
}

impl Wake for SocketWaker {
    fn wake(self: Arc<Self>) {
        let task = {
            let mut shared = lock(&self.1.0);
            shared.sockets.push(self.0);
            mem::take(&mut shared.task)
        };
        task.into_iter().for_each(Waker::wake);
    }
}
