//! Passwords that wait to be hashed. Addresses take turns, and so do the user names of one address,
//! so whoever guesses delays only the names that they guess at, and only from there.
//!
//! A remembered password needs no hashing. It still may not overtake earlier tries in its *lane*,
//! or a guess would cost nothing: no answer at once would say that it is wrong.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::sync::oneshot;

use super::hash::Hash;
use super::worker::Worker;
use super::{Directory, accept, reject};
use crate::features::common::round_robin::RoundRobin;
use crate::plugin::{Context, Decision, Later};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

const MAX_WAITING: u64 = 100_000;
/// The first of each lane may take an address to twice this.
const MAX_WAITING_PER_ADDRESS: u64 = 10_000;
/// By then its client has most likely given up.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// How long a guess that finds no room to wait closes its lane.
const CLOSED_FOR: Duration = Duration::from_secs(1);
/// Enough that the thread has its next job while the broker takes the last one's result.
const AT_THE_WORKER: usize = 2;
/// What a check takes beside its name and password, with its task and its lane.
const OVERHEAD: usize = 512;
/// At least so many client ids are remembered to have logged in, and at most twice that.
const KNOWN_CLIENTS: usize = 50_000;

type Answer = Result<Decision, Refusal>;

/// A client that wants to log in.
pub(super) struct Attempt<'a> {
    pub peer: Option<IpAddr>,
    pub client: &'a str,
    pub user: &'a str,
    pub password: &'a [u8],
}

/// The hash of a user name. A client id that has logged in under it has a lane of its own, which
/// nobody can fill who does not know that id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane(u64);

/// It is made even if its client has gone, or hanging up would make a guess free.
struct Check {
    peer: Option<IpAddr>,
    lane: Lane,
    /// The lane of its client id, which it gets by logging in.
    own_lane: Lane,
    user: Box<str>,
    password: Arc<[u8]>,
    until: Time,
    answer: oneshot::Sender<Answer>,
}

/// How many checks wait or are being hashed, and their memory.
#[derive(Clone, Copy, Default)]
struct Load {
    count: u64,
    bytes: u64,
}

/// The checks of one address.
#[derive(Default)]
struct Line {
    waiting: RoundRobin<Lane, Check>,
    /// How many each lane has, those that are being hashed included.
    open: HashMap<Lane, usize>,
    load: Load,
}

#[derive(Default)]
pub(super) struct Checks {
    lines: HashMap<Option<IpAddr>, Line>,
    /// The addresses for which something waits.
    turns: VecDeque<Option<IpAddr>>,
    load: Load,
    /// The lanes of client ids: the newer ones, and the older.
    known: [HashSet<Lane>; 2],
    /// Until when no password is taken without waiting, for lanes of users who have logged in.
    closed: HashMap<Lane, Time>,
    hasher: RandomState,
    worker: Worker<(Check, Arc<Hash>), bool>,
}

impl Check {
    fn memory(&self) -> u64 {
        (OVERHEAD + self.user.len() + self.password.len()) as u64
    }
}

impl Checks {
    /// Judges a password, now or later.
    pub fn begin(
        &mut self,
        attempt: &Attempt<'_>,
        directory: &Directory,
        cx: &Context<'_>,
    ) -> Later<Answer> {
        let &Attempt { peer, client, user, password } = attempt;
        let own_lane = Lane(self.hasher.hash_one((user, client)));
        let is_known = self.known.iter().any(|lanes| lanes.contains(&own_lane));
        let lane = if is_known { own_lane } else { Lane(self.hasher.hash_one(user)) };
        let is_first = self.lines.get(&peer).is_none_or(|line| !line.open.contains_key(&lane));
        let is_open = self.closed.get(&lane).is_none_or(|until| *until <= cx.now());
        if is_first && is_open && directory.has_verified(user, password) {
            self.remember(own_lane);
            return Later::now(Ok(accept(user)));
        }
        if !self.has_room(peer, is_first, cx) {
            if is_first && is_open && directory.remembers(user) {
                self.closed.insert(lane, cx.now() + CLOSED_FOR);
            }
            return Later::now(Err(too_busy()));
        }
        let (user, password, until) = (user.into(), password.into(), cx.now() + MAX_WAIT);
        let (answer, answered) = oneshot::channel();
        self.add(Check { peer, lane, own_lane, user, password, until, answer });
        self.feed_worker(directory, cx);
        Later::new(async { answered.await.unwrap_or_else(|_| Err(too_busy())) })
    }

    pub fn deadline(&self) -> Option<Time> {
        self.worker.deadline()
    }

    /// About how much memory it takes.
    pub fn memory(&self) -> u64 {
        let known: usize = self.known.iter().map(HashSet::capacity).sum();
        self.load.bytes + (known * size_of::<Lane>()) as u64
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

    fn has_room(&self, peer: Option<IpAddr>, is_first: bool, cx: &Context<'_>) -> bool {
        let own = self.lines.get(&peer).map_or(Load::default(), |line| line.load);
        let times = if is_first { 2 } else { 1 };
        own.count < MAX_WAITING_PER_ADDRESS * times
            && own.bytes < cx.memory_limit() / 64 * times
            && self.load.count < MAX_WAITING
            && self.load.bytes < cx.memory_limit() / 16
    }

    fn remember(&mut self, lane: Lane) {
        let [newer, older] = &mut self.known;
        if newer.len() >= KNOWN_CLIENTS {
            *older = mem::take(newer);
        }
        newer.insert(lane);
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

    fn add(&mut self, check: Check) {
        let line = self.lines.entry(check.peer).or_default();
        if line.waiting.is_empty() {
            self.turns.push_back(check.peer);
        }
        for load in [&mut line.load, &mut self.load] {
            *load = Load { count: load.count + 1, bytes: load.bytes + check.memory() };
        }
        *line.open.entry(check.lane).or_default() += 1;
        line.waiting.push(check.lane, check);
    }

    fn next(&mut self) -> Option<Check> {
        let peer = self.turns.pop_front()?;
        let waiting = &mut self.lines.get_mut(&peer)?.waiting;
        let check = waiting.pop();
        if !waiting.is_empty() {
            self.turns.push_back(peer);
        }
        check
    }

    fn finish(&mut self, check: Check, answer: Answer) {
        if let Some(line) = self.lines.get_mut(&check.peer) {
            for load in [&mut line.load, &mut self.load] {
                *load = Load { count: load.count - 1, bytes: load.bytes - check.memory() };
            }
            if let Some(open @ 2..) = line.open.remove(&check.lane) {
                line.open.insert(check.lane, open - 1);
            }
            if line.open.is_empty() {
                self.lines.remove(&check.peer);
            }
        }
        if matches!(answer, Ok(Decision::Accept(_))) {
            self.remember(check.own_lane);
        }
        if self.lines.is_empty() {
            self.closed.clear();
        }
        _ = check.answer.send(answer);
    }
}

fn too_busy() -> Refusal {
    Refusal::limit("too many passwords are waiting to be checked")
}
