//! The thread that talks to JetStream. It writes what has gathered meanwhile as one step, and does
//! all else beside that.

use std::iter;
use std::rc::Rc;
use std::time::Duration;

use async_nats::{HeaderMap, Subject};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use super::api::{Api, Outcome, RETRY_AFTER};
use super::heartbeats::{self, Heartbeats};
use super::history::{Cursors, EncodedPage, Limits};
use super::journal::{self, Entry, JournalKey, Journals, broker_subject};
use super::pump::{self, OPENINGS_AT_ONCE, Run, RunId};
use super::readers::Readers;
use super::retained::{self, Retained};
use super::retention::{Gauge, Retention, Room};
use super::takeover::{Claimant, Claimed, Permit, Permits, Takeovers};
use super::{Settings, durability, streams};
use crate::features::nats;
use crate::features::nats::thread::{Duties, Reporter};
use crate::storage::{Batch, HistoryStart, Opened, ReadId};
use crate::types::refusal::StartError;
use crate::types::time::Time;

const JOURNALS_AT_ONCE: usize = 512;
/// A sweep looks at so many journals at once, and takes over so many. Clients come first.
const SWEPT_AT_ONCE: usize = 16;

/// The work of one turn of the broker's loop.
#[derive(Default)]
pub(super) struct Job {
    pub batch: Option<Batch>,
    /// Subjects and encoded events.
    pub log: Vec<(String, Bytes)>,
    /// The same for the history.
    pub history: Vec<(String, Bytes)>,
    pub retained: retained::Changes,
    /// Each with the serial number of its session.
    pub entries: Vec<(JournalKey, u64, Entry)>,
    /// They begin once the writes are done.
    pub tasks: Vec<Task>,
    /// Those of the takeovers that have led to these writes.
    pub permits: Vec<Permit>,
}

pub(super) enum Task {
    ReadRetained {
        id: ReadId,
        filter: Box<str>,
        from: String,
        now: Time,
    },
    ReadHistory {
        id: ReadId,
        filter: Box<str>,
        from: HistoryStart,
        may_wait: bool,
    },
    Claim(JournalKey, Claimant),
    /// Answers a broker that has asked for a journal: with why it may not have that, or nothing.
    Answer {
        to: Subject,
        released: Option<JournalKey>,
        refusal: String,
    },
    /// See [`pump::look_ahead`].
    LookAhead(RunId, Option<(String, u64)>),
    Pump(Run),
}

pub(super) enum Report {
    /// Another broker has taken the journal of the session with this serial number.
    Lost(u64),
    /// Another broker seems to have taken this journal.
    Suspect(JournalKey),
    /// Beside the suspects, no journal has been taken, and none will be unasked before this.
    Lease(std::time::Instant),
    Batch(Batch, Outcome<()>),
    Retained(ReadId, Outcome<retained::Rows>),
    History(ReadId, Outcome<EncodedPage>),
    Claimed(JournalKey, Outcome<Claimed>),
    /// Another broker asks for a journal.
    Asked {
        by: Subject,
        request: Bytes,
    },
    /// A journal whose broker is gone.
    Orphan(JournalKey, Claimant),
    /// For which events the log has room from now on.
    Room(Room),
    /// Who has a large backlog in the log, and how many percent of its limit that is.
    Backlogs(HashMap<String, u64>),
    /// The log ends before what a session has had, so it is another log.
    LogGone(RunId),
    Ahead {
        run: RunId,
        end: u64,
        cursor: u64,
    },
    /// Events by their sequence numbers in the log.
    Page {
        run: RunId,
        page: Vec<(u64, Bytes)>,
        read_up_to: u64,
    },
}

/// Carries out the jobs.
struct Executor {
    api: Api,
    journals: Rc<Journals>,
    heartbeats: Rc<Heartbeats>,
    takeovers: Rc<Takeovers>,
    openings: Permits,
    retained: Retained,
    cursors: Rc<Cursors>,
    gauge: Rc<Gauge>,
    max_size: u64,
    reporter: Reporter<Report>,
}

/// What the thread starts with.
pub(super) struct Setup {
    pub nats: nats::Settings,
    pub settings: Settings,
    pub history: Option<Limits>,
    pub broker: u64,
    /// The bytes that a scan of the journals may keep.
    pub scan_budget: u64,
}

pub(super) async fn run(
    Setup { nats, settings, history, broker, scan_budget }: Setup,
    Duties { mut orders, reporter, ready }: Duties<Job, Report, (Opened, i64)>,
) -> Result<(), StartError> {
    let api = Api(nats.connect("the store", true).await?);
    let cannot = |why: &dyn std::fmt::Display| {
        StartError(format!("cannot open the store at {}: {why}", nats.url))
    };
    // A server without it may lead to one with it, as a leaf node does.
    if !api.0.server_info().jetstream
        && api.attempt("$JS.API.INFO".into(), HeaderMap::new(), Bytes::new()).await.is_err()
    {
        return Err(cannot(&"the server runs without JetStream, which `nats-server -js` turns on"));
    }
    let mut requests = api.0.subscribe(broker_subject(broker)).await.map_err(|it| cannot(&it))?;
    let heard = api.0.subscribe(heartbeats::subject()).await.map_err(|it| cannot(&it))?;
    let generation = streams::prepare(&api, &settings, broker).await.map_err(|it| cannot(&it))?;
    let clock_lead =
        api.clock_lead(streams::JOURNALS, &streams::starts()).await.map_err(|it| cannot(&it))?;
    let cursors = Rc::new(Cursors::new(api.clone()));
    if let Some(limits) = history {
        streams::prepare_history(&api, limits, settings.replicas)
            .await
            .map_err(|it| cannot(&it))?;
        spawn_local(Rc::clone(&cursors).close_unused());
    }
    _ = ready.send(Ok((Opened { is_persistent: true, owner: broker, generation }, clock_lead)));

    let journals = Rc::new(Journals::new(api.clone(), broker));
    let heartbeats = Rc::new(Heartbeats::new(broker, settings.dead_after));
    spawn_local(Rc::clone(&heartbeats).run(api.clone(), heard, reporter.clone()));
    spawn_local(Rc::clone(&heartbeats).check_journals(Rc::clone(&journals), reporter.clone()));
    let takeovers =
        Rc::new(Takeovers::new(Rc::clone(&journals), Rc::clone(&heartbeats), scan_budget));
    let retained = Retained { api: api.clone(), broker, listings: Default::default() };
    let (gauge, max_size) = (Rc::default(), settings.max_size);
    let retention =
        Retention::new(api.clone(), settings.clone(), Rc::clone(&gauge), Readers::new(scan_budget));
    spawn_local(retention.run(reporter.clone()));
    spawn_local(durability::check(api.clone()));
    let openings = Permits::new(OPENINGS_AT_ONCE);
    let executor = Rc::new(Executor {
        api,
        journals,
        heartbeats,
        takeovers,
        openings,
        retained,
        cursors,
        gauge,
        max_size,
        reporter,
    });
    spawn_local(Rc::clone(&executor).sweep(settings.sweep, settings.dead_after));
    spawn_local(Rc::clone(&executor).purge_superseded());
    let reporter = executor.reporter.clone();
    spawn_local(async move {
        while let Some(message) = requests.next().await {
            message.reply.into_iter().for_each(|by| {
                reporter.report(Report::Asked { by, request: message.payload.clone() })
            });
        }
    });
    while let Some(job) = gather(&mut orders).await {
        executor.work(job).await;
    }
    _ = executor.api.0.flush().await;
    Ok(())
}

async fn gather(orders: &mut mpsc::UnboundedReceiver<Job>) -> Option<Job> {
    let mut job = orders.recv().await?;
    while let Ok(Job { batch, log, history, retained, entries, tasks, permits }) = orders.try_recv()
    {
        job.batch = job.batch.max(batch);
        job.log.extend(log);
        job.history.extend(history);
        job.retained.extend(retained);
        job.entries.extend(entries);
        job.tasks.extend(tasks);
        job.permits.extend(permits);
    }
    Some(job)
}

impl Executor {
    async fn work(self: &Rc<Self>, job: Job) {
        let Job { batch, log, history, retained, entries, tasks, permits } = job;
        if let Some(batch) = batch {
            let id = format!("{:x}.{}", self.journals.broker, batch.0);
            let logging = self.gauge.store(&self.api, self.max_size, &id, log);
            let (log, history, retained) = tokio::join!(
                logging,
                self.api.store_all(&id, history),
                self.retained.write(&id, retained)
            );
            // After the log, so that no journal says of an event that it has come, while it is lost.
            let by_key = stream::iter(by_key(entries));
            by_key
                .for_each_concurrent(JOURNALS_AT_ONCE, |(journal_key, all)| {
                    self.write(journal_key, all)
                })
                .await;
            self.reporter.report(Report::Batch(batch, log.and(history).and(retained)));
        }
        drop(permits);
        for task in tasks {
            if let Task::Answer { released: Some(journal_key), .. } = &task {
                self.journals.tails.borrow_mut().remove(journal_key);
            }
            spawn_local(Rc::clone(self).run_task(task));
        }
    }

    async fn write(&self, journal_key: JournalKey, entries: Vec<(u64, Entry)>) {
        for (serial, entry) in entries {
            if !self.journals.write(&journal_key, &entry).await {
                self.reporter.report(Report::Lost(serial));
            }
        }
    }

    async fn run_task(self: Rc<Self>, task: Task) {
        let report = match task {
            Task::ReadRetained { id, filter, from, now } => {
                Report::Retained(id, self.retained.read(&filter, &from, now).await)
            }
            Task::ReadHistory { id, filter, from, may_wait } => {
                Report::History(id, self.cursors.read(&filter, from, may_wait).await)
            }
            Task::Claim(journal_key, claimant) => {
                let claimed = self.takeovers.claim(&journal_key, &claimant).await;
                Report::Claimed(journal_key, claimed)
            }
            Task::Answer { to, refusal, .. } => {
                return drop(self.api.0.publish(to, refusal.into()).await);
            }
            Task::LookAhead(run, read) => loop {
                match pump::look_ahead(&self.api, read.clone()).await {
                    Ok((end, cursor)) => break Report::Ahead { run, end, cursor },
                    Err(error) => log::error!("a subscription is delayed: {error}"),
                }
                sleep(50 * RETRY_AFTER).await;
            },
            Task::Pump(run) => return run.pump(&self.api, &self.openings, &self.reporter).await,
        };
        self.reporter.report(report);
    }

    /// Removes what snapshots have replaced. It leaves the server half of its time, and waits
    /// for takeovers.
    async fn purge_superseded(self: Rc<Self>) {
        loop {
            let (journal_key, snapshot) = self.journals.next_superseded().await;
            self.takeovers.give_way().await;
            let began = Instant::now();
            self.journals.purge(&journal_key, snapshot).await;
            sleep(began.elapsed()).await;
        }
    }

    /// Takes the journals of brokers that are gone, so that their sessions go on, and expire.
    async fn sweep(self: Rc<Self>, every: Duration, dead_after: Duration) {
        let permits = Permits::new(SWEPT_AT_ONCE);
        // At first at once, since this may be the broker that has had them, restarted. The
        // second is soon too, for a broker that dies before this one has heard it.
        for is_first in iter::once(true).chain(iter::repeat(false)) {
            let (orphans, is_whole) = self.held_by_silent().await;
            let mut is_done = is_whole && !is_first;
            for (holder, journal_keys) in orphans {
                if self.takeovers.ask(holder, Bytes::new()).await.is_some() {
                    continue;
                }
                // The next sweep finds those whose takeover fails.
                is_done = false;
                self.takeovers.expect(journal_keys.len(), holder).await;
                for journal_key in journal_keys {
                    let heir = Claimant::Heir { gone: holder, _permit: permits.acquire().await };
                    if self.heartbeats.is_alive(holder) {
                        break;
                    }
                    self.reporter.report(Report::Orphan(journal_key, heir));
                }
            }
            let pause = if is_done { every } else { every.min(dead_after) };
            _ = timeout(pause, self.heartbeats.next_death()).await;
        }
    }

    /// The journals of each other broker that sends no heartbeats, and whether those are all.
    async fn held_by_silent(&self) -> (HashMap<u64, Vec<JournalKey>>, bool) {
        let (mut all, mut is_whole) = (HashMap::<_, Vec<_>>::default(), true);
        let Ok(mut journal_keys) = journal::journal_keys(&self.api).await else {
            return (all, false);
        };
        journal_keys.retain(|it| !self.journals.tails.borrow().contains_key(it));
        let look = async |journal_key| (self.journals.tail(&journal_key).await, journal_key);
        let mut tails = stream::iter(journal_keys).map(look).buffer_unordered(SWEPT_AT_ONCE);
        while let Some((tail, journal_key)) = tails.next().await {
            is_whole &= tail.is_ok();
            if let Ok(Some(tail)) = tail {
                all.entry(tail.holder).or_default().push(journal_key);
            }
        }
        all.retain(|&it, _| it != self.journals.broker && !self.heartbeats.is_alive(it));
        (all, is_whole)
    }
}

/// The entries of each journal in order, with changes that follow one another as one.
fn by_key(entries: Vec<(JournalKey, u64, Entry)>) -> HashMap<JournalKey, Vec<(u64, Entry)>> {
    let mut all = HashMap::<_, Vec<_>>::default();
    for (journal_key, serial, entry) in entries {
        let own = all.entry(journal_key).or_default();
        match (own.last_mut(), entry) {
            (
                Some((_, Entry::Beginning(last) | Entry::Snapshot(last) | Entry::Changes(last))),
                Entry::Changes(more),
            ) => {
                last.extend(more);
            }
            (_, entry) => own.push((serial, entry)),
        }
    }
    all
}
