//! Taking journals over from other brokers: a few at a time, in the order in which they are wanted.
//!
//! When a broker dies, all its clients come at once. Their requests share one connection with this
//! broker's own writes, which must not wait behind thousands of them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::api::Outcome;
use super::heartbeats::Heartbeats;
use super::journal::{Entries, Entry, JournalKey, Journals, Tail, broker_subject};
use super::scan::{Scan, WORTH_A_SCAN};
use crate::storage::StoreError;
use crate::storage::record::RecordWriter;

/// Every CONNECT needs a look-up, which costs little. So those do not wait for takeovers.
const LOOKUPS_AT_ONCE: usize = 256;
const TAKEOVERS_AT_ONCE: usize = 64;
const MAX_RACES: usize = 16;
/// A broker that has not answered is not waited for again until it does, or for so long.
const PRESUME_GONE_FOR: Duration = Duration::from_secs(10);
const KEEP_SCAN_FOR: Duration = Duration::from_secs(30);

/// A place among so many things that may be under way at once.
pub(super) type Permit = OwnedSemaphorePermit;

/// Gives out [permits](Permit), first come first served.
pub(super) struct Permits(Arc<Semaphore>);

impl Permits {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn acquire(&self) -> Permit {
        Arc::clone(&self.0).acquire_owned().await.expect("it is never closed")
    }
}

/// On whose behalf a journal is taken over.
pub(super) enum Claimant {
    /// The client's id and user name, encoded; or nothing, for a mailbox.
    Client(Vec<u8>),
    /// Nobody's: the broker that had it is gone. The sweep goes on when its permit is dropped.
    Heir { gone: u64, _permit: Permit },
}

pub(super) enum Claimed {
    Nothing,
    Journal {
        entries: Entries,
        /// To be kept until what the session's arrival changes is written, so that sessions arrive
        /// no faster than they are served.
        permit: Permit,
        /// How long its client still has to come back.
        grace: Duration,
    },
    /// Its broker does not let the claimant have it, for this reason.
    Refused(String),
}

pub(super) struct Takeovers {
    journals: Rc<Journals>,
    heartbeats: Rc<Heartbeats>,
    lookups: Permits,
    permits: Permits,
    /// How many takeovers wait for a permit.
    waiting: Cell<usize>,
    /// When each broker that is presumed gone last failed to answer.
    silent: RefCell<HashMap<u64, Instant>>,
    scan: Mutex<Option<Scan>>,
    scan_budget: u64,
}

impl Takeovers {
    pub fn new(journals: Rc<Journals>, heartbeats: Rc<Heartbeats>, scan_budget: u64) -> Self {
        Self {
            journals,
            heartbeats,
            lookups: Permits::new(LOOKUPS_AT_ONCE),
            permits: Permits::new(TAKEOVERS_AT_ONCE),
            waiting: Cell::default(),
            silent: RefCell::default(),
            scan: Mutex::default(),
            scan_budget,
        }
    }

    /// Waits behind the takeovers that are wanted now.
    pub async fn give_way(&self) {
        drop(self.permits.acquire().await);
    }

    /// Takes a journal over. A broker that has it is asked first, so that it can write what it has.
    pub async fn claim(
        self: &Rc<Self>,
        journal_key: &JournalKey,
        claimant: &Claimant,
    ) -> Outcome<Claimed> {
        let journals = &self.journals;
        let lookup = self.lookups.acquire().await;
        let Some(first) = journals.tail(journal_key).await? else { return Ok(Claimed::Nothing) };
        drop(lookup);

        self.waiting.update(|count| count + 1);
        let permit = self.permits.acquire().await;
        self.waiting.update(|count| count - 1);

        let (mut asked, mut first, mut entries) =
            (journals.broker, Some(first), Entries::default());
        let mut released_by = journals.broker;
        for _ in 0..MAX_RACES {
            let tail = match first.take() {
                None => journals.tail(journal_key).await?,
                known => known,
            };
            let Some(tail @ Tail { holder, sequence }) = tail else { return Ok(Claimed::Nothing) };
            match claimant {
                Claimant::Heir { gone, .. } if holder != *gone => return Ok(Claimed::Nothing),
                Claimant::Client(who) if holder != asked && holder != journals.broker => {
                    asked = holder;
                    let request = RecordWriter::default().bytes(&journal_key.0).rest(who).finish();
                    match self.ask_unless_gone(holder, request.into()).await {
                        Some(why) if why.is_empty() => {
                            released_by = holder;
                            continue;
                        }
                        Some(why) => {
                            return Ok(Claimed::Refused(String::from_utf8_lossy(&why).into()));
                        }
                        None => {}
                    }
                }
                _ => {}
            }
            // The fence fails unless it follows the last message that was read. So nothing is
            // missed, even if the holder is alive and has not heard.
            self.read_on(&mut entries, journal_key, tail).await?;
            if entries.read_to == sequence && journals.fence(journal_key, sequence).await {
                if holder != released_by {
                    self.heartbeats.note_taken_from(holder);
                }
                if entries.is_whole && !entries.changes.is_empty() {
                    let grace = self.heartbeats.grace(holder);
                    return Ok(Claimed::Journal { entries, permit, grace });
                }
                // Its last broker did not get to remove it.
                journals.write(journal_key, &Entry::End).await;
                return Ok(Claimed::Nothing);
            }
        }
        Err(StoreError::Failed("other brokers keep taking the session".to_owned()))
    }

    /// Reads up to `tail`. It changes to a scan as soon as there is one, since the first to come
    /// cannot know how many will follow.
    async fn read_on(
        self: &Rc<Self>,
        entries: &mut Entries,
        journal_key: &JournalKey,
        tail: Tail,
    ) -> Outcome<()> {
        while entries.end < tail.sequence {
            self.expect(self.waiting.get(), tail.holder).await;
            let scanned = self.scan.lock().await.as_mut().map(|scan| scan.take(journal_key));
            if let Some(scanned) = scanned.filter(|it| it.read_to > entries.read_to) {
                *entries = scanned;
            } else if !entries.read_next(&self.journals.api, journal_key).await? {
                break;
            }
        }
        Ok(())
    }

    /// Reads ahead for `count` takeovers from `holder`, if those are many.
    pub async fn expect(self: &Rc<Self>, count: usize, holder: u64) {
        let mut scan = self.scan.lock().await;
        if count >= WORTH_A_SCAN && scan.is_none() {
            *scan = Some(Scan::run(&self.journals.api, self.scan_budget, Some(holder)).await);
            let this = Rc::clone(self);
            spawn_local(async move {
                sleep(KEEP_SCAN_FOR).await;
                *this.scan.lock().await = None;
            });
        }
    }

    /// Asks a broker, and gives its answer if it is there to give one.
    pub async fn ask(&self, broker: u64, request: Bytes) -> Option<Bytes> {
        let answer = self.journals.api.ask(broker_subject(broker), request).await;
        let mut silent = self.silent.borrow_mut();
        silent.retain(|other, since| *other != broker && since.elapsed() < PRESUME_GONE_FOR);
        silent.extend(answer.is_none().then(|| (broker, Instant::now())));
        answer
    }

    /// One that is presumed gone is asked too, but not waited for. If it was only slow, it then lets
    /// the session go, and its answer ends the presumption.
    async fn ask_unless_gone(self: &Rc<Self>, broker: u64, request: Bytes) -> Option<Bytes> {
        if self.silent.borrow().get(&broker).is_none_or(|it| it.elapsed() >= PRESUME_GONE_FOR) {
            return self.ask(broker, request).await;
        }
        let this = Rc::clone(self);
        spawn_local(async move { this.ask(broker, request).await });
        None
    }
}
