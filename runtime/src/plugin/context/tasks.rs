//! Plug-ins' tasks. The kernel polls them at the start of a turn, so they need no runtime of
//! their own and run in a simulation too.

use std::pin::Pin;
use std::task::{self, Poll};

use futures_util::stream::{FuturesUnordered, StreamExt};

use super::Context;

/// A task that spawns another each time it ends must not keep the kernel from its other work.
const MOST_PER_TURN: usize = 1024;

type Continuation = Box<dyn FnOnce(&mut Context<'_>)>;

#[derive(Default)]
pub(crate) struct Tasks {
    running: FuturesUnordered<Pin<Box<dyn Future<Output = Continuation>>>>,
    /// Whether some task has yet to be polled, and so cannot wake the broker.
    has_unpolled: bool,
}

impl Tasks {
    pub fn need_turn(&self) -> bool {
        self.has_unpolled
    }
}

impl Context<'_> {
    /// Runs `task`, and then calls `then` with its result.
    ///
    /// The task runs on the broker's thread, inside its Tokio runtime. It need not be `Send`, and
    /// must not block. It is dropped if the broker stops first.
    pub fn spawn<T: 'static>(
        &mut self,
        task: impl IntoFuture<Output = T> + 'static,
        then: impl FnOnce(T, &mut Context<'_>) + 'static,
    ) {
        #[cfg(feature = "_guest")]
        crate::query::wasm::imports::deny("run tasks");
        self.tasks.has_unpolled = true;
        self.tasks.running.push(Box::pin(async move {
            let result = task.await;
            Box::new(move |cx: &mut Context<'_>| then(result, cx)) as Continuation
        }));
    }

    pub(crate) fn poll_tasks(&mut self) {
        for _ in 0..MOST_PER_TURN {
            self.tasks.has_unpolled = false;
            match self.tasks.running.poll_next_unpin(&mut task::Context::from_waker(&self.waker)) {
                Poll::Ready(Some(then)) => then(self),
                Poll::Ready(None) | Poll::Pending => return,
            }
        }
        self.tasks.has_unpolled = true;
    }
}
