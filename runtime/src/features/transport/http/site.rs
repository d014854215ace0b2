//! What the tasks of all connections share.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio::time::sleep;

use super::calls::Call;
use super::memory::Memory;
use super::{Assets, Binding, Settings};
use crate::host::origins::Origins;
use crate::types::refusal::{Cause, Refusal};

/// Once the broker is told to stop, what waits for a client or an event has this long to finish.
const GRACE: Duration = Duration::from_millis(250);

/// How far the broker is from its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Serving,
    /// Requests under way are answered, and new ones refused.
    Draining,
    /// Connections end.
    Closing,
}

pub(super) struct Site {
    pub settings: Settings,
    pub origins: Origins,
    pub assets: Assets,
    pub binding: Option<Binding>,
    pub has_streamed_cloud_events: Rc<Cell<bool>>,
    /// Whether user names are verified. It is known once the broker has started.
    pub has_authenticator: Rc<Cell<bool>>,
    pub memory: Rc<Memory>,
    /// The bytes that streams have written since the driver's last turn.
    pub streamed: Cell<usize>,
    pub calls: UnboundedSender<Call>,
    pub stage: watch::Sender<Stage>,
}

impl Site {
    /// How many connections are served at once, and the setting that says so.
    pub fn max_connections(&self) -> (usize, &'static str) {
        let set = (self.settings.max_connections, "`http.max-connections` is");
        set.min((self.memory.max_connections, "`limits.memory` has room for"))
    }

    pub fn check_serving(&self) -> Result<(), Refusal> {
        if *self.stage.borrow() == Stage::Serving { Ok(()) } else { Err(stopping()) }
    }

    pub async fn reaches(&self, stage: Stage) {
        _ = self.stage.subscribe().wait_for(|now| *now >= stage).await;
    }

    /// Runs `work`, which might otherwise hold up the broker's exit.
    pub async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let grace_is_over = async {
            self.reaches(Stage::Draining).await;
            sleep(GRACE).await;
        };
        unless(grace_is_over, work).await.ok_or_else(stopping)
    }
}

pub(super) fn stopping() -> Refusal {
    Refusal::new(Cause::Stopping, "the broker is stopping")
}

/// Runs `work`, and gives it up if `interruption` comes first.
pub(super) async fn unless<T>(
    interruption: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let (mut interruption, mut work) = (pin!(interruption), pin!(work));
    poll_fn(|task| match work.as_mut().poll(task) {
        Poll::Ready(result) => Poll::Ready(Some(result)),
        Poll::Pending => interruption.as_mut().poll(task).map(|()| None),
    })
    .await
}
