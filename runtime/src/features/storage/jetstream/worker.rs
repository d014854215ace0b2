//! The thread that talks to JetStream. It writes what has gathered meanwhile as one step, and does
//! all else beside that.

use std::rc::Rc;
use std::time::Duration;

use async_nats::{HeaderMap, Subject};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::api::{Api, Outcome, RETRY_AFTER};
use super::journal::{self, Claimant, Claimed, Entry, Journals, Tenant, door_of};
use super::pump::{self, Run, RunId};
use super::retention::{Gauge, Retention, Room};
use super::shelf::{self, Shelf};
use super::{Settings, durability, streams};
use crate::features::nats;
use crate::features::nats::thread::{Duties, Reporter};
use crate::host::StartError;
use crate::plugin::{Batch, Opened, ReadId};
use crate::types::time::Time;

const JOURNALS_AT_ONCE: usize = 512;

/// The work of one turn of the broker's loop.
#[derive(Default)]
pub(super) struct Job {
    pub batch: Option<Batch>,
    /// Subjects and encoded events.
    pub log: Vec<(String, Bytes)>,
    pub shelf: shelf::Changes,
    /// Each with the serial number of its session.
    pub entries: Vec<(Tenant, u64, Entry)>,
    /// They begin once the writes are done.
    pub errands: Vec<Errand>,
}

pub(super) enum Errand {
    ReadShelf {
        id: ReadId,
        filter: Box<str>,
        from: String,
        now: Time,
    },
    Claim(Tenant, Claimant),
    /// Answers a broker that has asked for a journal: with why it may not have that, or nothing.
    Answer {
        to: Subject,
        released: Option<Tenant>,
        refusal: String,
    },
    /// See [`pump::look_ahead`].
    LookAhead(RunId, Option<(String, u64)>),
    Pump(Run),
}

pub(super) enum Report {
    /// Another broker has taken the journal of the session with this serial number.
    Lost(u64),
    Batch(Batch, Outcome<()>),
    Shelf(ReadId, Outcome<shelf::Rows>),
    Claimed(Tenant, Outcome<Claimed>),
    /// Another broker asks for a journal.
    Asked {
        by: Subject,
        request: Bytes,
    },
    /// A journal whose broker is gone.
    Orphan(Tenant, u64),
    /// For which events the log has room from now on.
    Room(Room),
    /// Who has a large backlog in the log, and how many percent of its limit that is.
    Backlogs(foldhash::HashMap<String, u64>),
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

struct Clerk {
    api: Api,
    journals: Journals,
    shelf: Shelf,
    gauge: Rc<Gauge>,
    max_size: u64,
    reporter: Reporter<Report>,
}

pub(super) async fn run(
    (nats, settings, broker): (nats::Settings, Settings, u64),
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
    let mut door = api.0.subscribe(door_of(broker)).await.map_err(|it| cannot(&it))?;
    let generation = streams::prepare(&api, &settings, broker).await.map_err(|it| cannot(&it))?;
    let clock_lead =
        api.clock_lead(streams::JOURNALS, &streams::starts()).await.map_err(|it| cannot(&it))?;
    _ = ready.send(Ok((Opened { is_lasting: true, owner: broker, generation }, clock_lead)));

    let (tails, appends, listings) = Default::default();
    let journals = Journals { api: api.clone(), broker, tails, appends };
    let shelf = Shelf { api: api.clone(), broker, listings };
    let (gauge, max_size) = (Rc::default(), settings.max_size);
    let retention = Retention::new(api.clone(), settings.clone(), Rc::clone(&gauge));
    spawn_local(retention.run(reporter.clone()));
    spawn_local(durability::check(api.clone()));
    let clerk = Rc::new(Clerk { api, journals, shelf, gauge, max_size, reporter });
    spawn_local(Rc::clone(&clerk).sweep(settings.sweep));
    let reporter = clerk.reporter.clone();
    spawn_local(async move {
        while let Some(message) = door.next().await {
            message.reply.into_iter().for_each(|by| {
                reporter.report(Report::Asked { by, request: message.payload.clone() })
            });
        }
    });
    while let Some(job) = gather(&mut orders).await {
        clerk.work(job).await;
    }
    _ = clerk.api.0.flush().await;
    Ok(())
}

async fn gather(orders: &mut mpsc::UnboundedReceiver<Job>) -> Option<Job> {
    let mut job = orders.recv().await?;
    while let Ok(Job { batch, log, shelf, entries, errands }) = orders.try_recv() {
        job.batch = job.batch.max(batch);
        job.log.extend(log);
        job.shelf.extend(shelf);
        job.entries.extend(entries);
        job.errands.extend(errands);
    }
    Some(job)
}

impl Clerk {
    async fn work(self: &Rc<Self>, Job { batch, log, shelf, entries, errands }: Job) {
        if let Some(batch) = batch {
            let id = format!("{:x}.{}", self.journals.broker, batch.0);
            let logging = self.gauge.store(&self.api, self.max_size, &id, log);
            let (logged, shelved) = tokio::join!(logging, self.shelf.write(&id, shelf));
            // After the log, so that no journal says of an event that it has come, while it is lost.
            let by_tenant = stream::iter(by_tenant(entries));
            by_tenant
                .for_each_concurrent(JOURNALS_AT_ONCE, |(tenant, all)| self.write(tenant, all))
                .await;
            self.reporter.report(Report::Batch(batch, logged.and(shelved)));
        }
        for errand in errands {
            if let Errand::Answer { released: Some(tenant), .. } = &errand {
                self.journals.tails.borrow_mut().remove(tenant);
            }
            spawn_local(Rc::clone(self).run_errand(errand));
        }
    }

    async fn write(&self, tenant: Tenant, entries: Vec<(u64, Entry)>) {
        for (serial, entry) in entries {
            if !self.journals.write(&tenant, &entry).await {
                self.reporter.report(Report::Lost(serial));
            }
        }
    }

    async fn run_errand(self: Rc<Self>, errand: Errand) {
        let report = match errand {
            Errand::ReadShelf { id, filter, from, now } => {
                Report::Shelf(id, self.shelf.read(&filter, &from, now).await)
            }
            Errand::Claim(tenant, claimant) => {
                let claimed = self.journals.claim(&tenant, &claimant).await;
                Report::Claimed(tenant, claimed)
            }
            Errand::Answer { to, refusal, .. } => {
                return drop(self.api.0.publish(to, refusal.into()).await);
            }
            Errand::LookAhead(run, read) => loop {
                match pump::look_ahead(&self.api, read.clone()).await {
                    Ok((end, cursor)) => break Report::Ahead { run, end, cursor },
                    Err(error) => log::error!("a subscription is delayed: {error}"),
                }
                sleep(50 * RETRY_AFTER).await;
            },
            Errand::Pump(run) => return run.pump(self.api.clone(), self.reporter.clone()).await,
        };
        self.reporter.report(report);
    }

    /// Finds the journals of brokers that are gone, so that their sessions go on, and expire.
    async fn sweep(self: Rc<Self>, every: Duration) {
        // At first soon, since this may be the broker that has had them, restarted.
        for pause in [Duration::ZERO].into_iter().chain(std::iter::repeat(every)) {
            sleep(pause).await;
            let mut is_alive = HashMap::from_iter([(self.journals.broker, true)]);
            for tenant in journal::tenants(&self.api).await.unwrap_or_default() {
                let is_own = self.journals.tails.borrow().contains_key(&tenant);
                let holder =
                    if is_own { None } else { self.journals.holder(&tenant).await.ok().flatten() };
                let Some((holder, _)) = holder else { continue };
                if !is_alive.contains_key(&holder) {
                    is_alive.extend([(
                        holder,
                        self.journals.ask(holder, Bytes::new()).await.is_some(),
                    )]);
                }
                if !is_alive[&holder] {
                    self.reporter.report(Report::Orphan(tenant, holder));
                }
            }
        }
    }
}

/// The entries of each journal in order, with changes that follow one another as one.
fn by_tenant(entries: Vec<(Tenant, u64, Entry)>) -> HashMap<Tenant, Vec<(u64, Entry)>> {
    let mut all = HashMap::<_, Vec<_>>::default();
    for (tenant, serial, entry) in entries {
        let own = all.entry(tenant).or_default();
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
