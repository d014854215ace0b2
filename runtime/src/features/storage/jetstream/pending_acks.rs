//! The events that a broker has fetched for a shared group, and has yet to answer for.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::Subject;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout_at};

use super::api::Api;
use super::pump::Progress;

/// After this long without a word from a broker, what it has goes to another.
pub(super) const REDELIVER_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct PendingAcks {
    /// Where each is answered, by its sequence number.
    replies: BTreeMap<u64, Subject>,
    renew_at: Option<Instant>,
    /// Those to answer for, and how. They wait here, since [`Self::attend`] may be cancelled.
    settled: (Vec<u64>, &'static str),
}

impl PendingAcks {
    /// Says whether it is new, and no repeat of one that a member still has.
    pub fn add(&mut self, sequence: u64, reply: Option<Subject>) -> bool {
        self.renew_at.get_or_insert_with(next_renewal);
        reply.is_some_and(|reply| self.replies.insert(sequence, reply).is_none())
    }

    /// Acknowledges what is done, and keeps the rest, until more is wanted or else the run ends.
    pub async fn attend(&mut self, api: &Api, progress: &mut UnboundedReceiver<Progress>) -> bool {
        loop {
            while let Some(&sequence) = self.settled.0.last() {
                answer(api, self.replies.get(&sequence), self.settled.1).await;
                self.replies.remove(&sequence);
                self.settled.0.pop();
            }
            let next = match self.renew_at {
                Some(due) => timeout_at(due, progress.recv()).await,
                None => Ok(progress.recv().await),
            };
            match next {
                Ok(None) => return false,
                Ok(Some(Progress::WantsMore)) => return true,
                Ok(Some(Progress::Done(done))) => self.settled = (done, "+ACK"),
                Ok(Some(Progress::Again(again))) => self.settled = (again, "-NAK"),
                Err(_) => {
                    answer(api, self.replies.values(), "+WPI").await;
                    self.renew_at = (!self.replies.is_empty()).then(next_renewal);
                }
            }
        }
    }

    /// Lets other brokers have the rest at once.
    pub async fn give_back(self, api: &Api) {
        answer(api, self.replies.values(), "-NAK").await;
    }
}

fn next_renewal() -> Instant {
    Instant::now() + REDELIVER_AFTER / 3
}

/// An answer that is lost costs a repeat, and no event.
async fn answer(api: &Api, replies: impl IntoIterator<Item = &Subject>, word: &'static str) {
    for reply in replies {
        _ = api.0.publish(reply.clone(), word.into()).await;
    }
}
