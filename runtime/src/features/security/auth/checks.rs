//! Passwords that wait to be hashed. Addresses take turns, so that one which guesses delays only
//! itself.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::hash::Hash;
use super::worker::Worker;
use super::{Directory, accept, reject};
use crate::plugin::{Context, Decision, Later};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

const MAX_WAITING: usize = 100_000;
const MAX_WAITING_PER_ADDRESS: usize = 10_000;
/// By then its client has most likely given up.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// Enough that the thread has its next job while the broker takes the last one's result.
const AT_THE_WORKER: usize = 2;

type Answer = Result<Decision, Refusal>;

/// It is made even if its client has gone, or hanging up would make a guess free.
struct Check {
    peer: Option<IpAddr>,
    user: Box<str>,
    password: Arc<[u8]>,
    until: Time,
    answer: oneshot::Sender<Answer>,
}

#[derive(Default)]
struct Line {
    waiting: VecDeque<Check>,
    /// Those, and those that are being hashed.
    open: usize,
}

#[derive(Default)]
pub(super) struct Checks {
    lines: HashMap<Option<IpAddr>, Line>,
    /// The addresses for which something waits.
    turns: VecDeque<Option<IpAddr>>,
    open: usize,
    worker: Worker<(Check, Arc<Hash>), bool>,
}

impl Checks {
    /// Judges a password, now or later.
    pub fn begin(
        &mut self,
        peer: Option<IpAddr>,
        (user, password): (&str, &[u8]),
        directory: &Directory,
        cx: &Context<'_>,
    ) -> Later<Answer> {
        let own = self.lines.get(&peer).map_or(0, |line| line.open);
        // It must not overtake the address's earlier tries, or guessing would cost no hashing.
        if own == 0 && directory.has_verified(user, password) {
            return Later::now(Ok(accept(user)));
        }
        if own >= MAX_WAITING_PER_ADDRESS || self.open >= MAX_WAITING {
            return Later::now(Err(too_busy()));
        }
        let line = self.lines.entry(peer).or_default();
        if line.waiting.is_empty() {
            self.turns.push_back(peer);
        }
        let (user, password, until) = (user.into(), password.into(), cx.now() + MAX_WAIT);
        let (answer, answered) = oneshot::channel();
        line.waiting.push_back(Check { peer, user, password, until, answer });
        (line.open, self.open) = (line.open + 1, self.open + 1);
        self.feed_worker(directory, cx);
        Later::new(async { answered.await.unwrap_or_else(|_| Err(too_busy())) })
    }

    pub fn deadline(&self) -> Option<Time> {
        self.worker.deadline()
    }

    /// Answers those that have been hashed.
    pub fn tick(&mut self, directory: &mut Directory, cx: &Context<'_>) {
        while let Some(((check, hash), is_right)) = self.worker.take_result() {
            // The hash may be the decoy, or the file may have been read again since.
            let is_right = is_right && directory.hash_of(&check.user) == Some(&hash);
            let answer = if is_right {
                directory.remember(&check.user, &check.password);
                Ok(accept(&check.user))
            } else {
                reject(&check.user, directory)
            };
            self.finish(check, answer);
        }
        self.feed_worker(directory, cx);
    }

    fn feed_worker(&mut self, directory: &Directory, cx: &Context<'_>) {
        while self.worker.len() < AT_THE_WORKER
            && let Some(check) = self.next()
        {
            let decoy = || directory.users.as_ref()?.decoy();
            match directory.hash_of(&check.user).or_else(decoy) {
                _ if check.until < cx.now() => self.finish(check, Err(too_busy())),
                None => self.finish(check, Ok(Decision::Next)),
                Some(_) if directory.has_verified(&check.user, &check.password) => {
                    let accepted = accept(&check.user);
                    self.finish(check, Ok(accepted));
                }
                Some(hash) => {
                    let (tried, password) = (Arc::clone(hash), Arc::clone(&check.password));
                    let note = (check, Arc::clone(hash));
                    let begun = self.worker.run(note, cx.waker(), move || tried.verify(&password));
                    begun.unwrap_or_else(|((check, _), why)| self.finish(check, Err(why)));
                }
            }
        }
    }

    fn next(&mut self) -> Option<Check> {
        let peer = self.turns.pop_front()?;
        let line = self.lines.get_mut(&peer)?;
        if line.waiting.len() > 1 {
            self.turns.push_back(peer);
        }
        line.waiting.pop_front()
    }

    fn finish(&mut self, check: Check, answer: Answer) {
        self.open -= 1;
        if let Some(line) = self.lines.get_mut(&check.peer) {
            line.open -= 1;
            if line.open == 0 {
                self.lines.remove(&check.peer);
            }
        }
        _ = check.answer.send(answer);
    }
}

fn too_busy() -> Refusal {
    Refusal::limit("too many passwords are waiting to be checked")
}
