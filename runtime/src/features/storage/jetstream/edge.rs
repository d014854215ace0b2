//! What the thread reports beside writes and reads: sessions that come and go, and pages of the log.

use std::mem;
use std::task;
use std::time::Duration;

use async_nats::Subject;
use foldhash::HashSet;

use super::api::{Outcome, damage};
use super::feeds::{Fed, Start};
use super::folder::Folder;
use super::journal::{Claimant, Claimed, Tenant};
use super::worker::{Errand, Report};
use super::{Custodian, Settings};
use crate::features::common::foreign::read_event;
use crate::host::{self, StartError, Work};
use crate::kernel::{Kernel, Product, Route, SessionId, Way};
use crate::plugin::derive::Services;
use crate::storage::record::RecordReader;
use crate::types::event::Identity;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// A mailbox is fed until it has so many events, which is more than a poll takes.
const MAILBOX_LEAD: u64 = 2048;
const LOOK_AGAIN_EVERY: Duration = Duration::from_millis(50);

/// Moves sessions in and out, and feeds them.
pub struct Edge {
    custodian: Custodian,
    /// Those with a page, and a client that may make room at any turn.
    hungry: HashSet<Fed>,
    /// The mailboxes with a page and the groups with events out, and when they are next looked at.
    full: (HashSet<Fed>, Time),
    is_draining: bool,
}

/// It works with the store that has the same `services`.
pub fn open(_: &Settings, services: &Services) -> Result<Edge, StartError> {
    let (hungry, full, is_draining) = Default::default();
    Ok(Edge { custodian: Custodian::new(services), hungry, full, is_draining })
}

impl Edge {
    fn take<P: Product>(&mut self, report: Report, kernel: &mut Kernel<P>) {
        let custodian = &self.custodian;
        match report {
            Report::Lost(serial) => {
                custodian.vault.enter().forget(serial);
                custodian.enter().feeds.recall();
                self.let_go(serial, kernel);
                custodian.vault.enter().has_lost = false;
            }
            Report::Claimed(tenant, claimed) => {
                let outcome = self.take_in(&tenant, claimed, kernel);
                let mut tickets = custodian.enter().claims.remove(&tenant).unwrap_or_default();
                kernel.with_context(|cx| {
                    // A mailbox is polled at once, and must not seem empty.
                    if let Ok(Some(keeper)) = outcome
                        && cx.session(keeper).is_keeper()
                        && let Some(feed) =
                            custodian.enter().feeds.all.get_mut(&Fed::Session(keeper))
                    {
                        feed.waiters.append(&mut tickets);
                    }
                    tickets.into_iter().for_each(|it| cx.complete(it, outcome.clone().map(drop)));
                });
            }
            Report::Asked { by, request } => self.answer(by, &request, kernel),
            Report::Orphan(..) if self.is_draining => {}
            Report::Orphan(tenant, gone) => {
                kernel.with_context(|cx| custodian.claim(tenant, Claimant::Heir(gone), cx))
            }
            Report::Ahead { run, end, cursor } => {
                kernel.with_context(|cx| custodian.enter().feeds.take_end(run, end, cursor, cx));
            }
            Report::Page { run, page, read_up_to } => {
                self.hungry.extend(custodian.enter().feeds.take_page(run, page, read_up_to));
            }
            Report::LogGone(run) => {
                let session = custodian.enter().feeds.session_of(run);
                if let Some(serial) = kernel.with_context(|cx| Some(cx.session(session?).serial()))
                {
                    self.take(Report::Lost(serial), kernel);
                }
            }
            Report::Batch(..) | Report::Shelf(..) | Report::Room(_) | Report::Backlogs(_) => {}
        }
    }

    fn session_of(&self, serial: u64) -> Option<SessionId> {
        self.custodian.enter().sessions.get(&serial).copied()
    }

    /// Restores the session of a journal, and gives it unless it is over.
    fn take_in<P: Product>(
        &self,
        tenant: &Tenant,
        claimed: Outcome<Claimed>,
        kernel: &mut Kernel<P>,
    ) -> Result<Option<SessionId>, Refusal> {
        let vault = &self.custodian.vault;
        let folder = match claimed.map_err(|error| Refusal::from(&error))? {
            Claimed::Nothing => return Ok(None),
            Claimed::Refused(why) => return Err(Refusal::not_authorized(why)),
            Claimed::Journal(changes) => {
                Folder::read(tenant.clone(), &changes).ok_or_else(|| Refusal::from(&damage()))?
            }
        };
        let serial = folder.serial;
        if vault.enter().folders.contains_key(&serial) {
            return Err(Refusal::from(&damage()));
        }
        vault.enter().lodge(folder);
        vault.enter().arriving = Some(serial);
        let restored = kernel.take_in();
        vault.enter().arriving = None;
        match (&restored, self.session_of(serial)) {
            (Err(_), _) => _ = vault.enter().forget(serial),
            (Ok(()), None) => vault.enter().close(serial, true),
            (Ok(()), Some(_)) => {}
        }
        restored.map(|()| self.session_of(serial))
    }

    /// Lets another broker have the journal that it asks for, unless its client has no right to it.
    fn answer<P: Product>(&self, to: Subject, request: &[u8], kernel: &mut Kernel<P>) {
        let (vault, mut request) = (&self.custodian.vault, RecordReader(request));
        let tenant = Tenant(request.text().unwrap_or_default().to_owned());
        let serial = vault.enter().serials.get(&tenant).copied();
        let claimant = request.text().zip(request.optional(RecordReader::text));
        let session = serial.and_then(|serial| self.session_of(serial));
        let verdict = session.zip(claimant).map_or(Ok(()), |(session, (client, user))| {
            kernel.check_claim(session, &Identity::new(client, user))
        });
        let serial = serial.filter(|_| verdict.is_ok());
        if let Some(serial) = serial {
            session.into_iter().for_each(|session| kernel.yield_connection(session));
            vault.enter().close(serial, false);
            self.let_go(serial, kernel);
        }
        let refusal = verdict.err().map(|why| why.to_string()).unwrap_or_default();
        vault.enter().job.errands.push(Errand::Answer {
            to,
            released: serial.map(|_| tenant),
            refusal,
        });
    }

    fn let_go<P: Product>(&self, serial: u64, kernel: &mut Kernel<P>) {
        self.session_of(serial).into_iter().for_each(|session| kernel.yield_connection(session));
        // One that was not to last has ended with its connection.
        self.session_of(serial).into_iter().for_each(|session| kernel.let_go(session));
    }

    /// Hands over as much of a page as there is room for.
    fn feed<P: Product>(&mut self, fed: Fed, kernel: &mut Kernel<P>) {
        let custodian = &self.custodian;
        let with_page = || {
            custodian.enter().feeds.all.get(&fed).filter(|it| it.page.is_some()).map(|it| it.cursor)
        };
        let Some(from) = with_page() else { return self.collect(fed, kernel) };
        let next = |kernel: &Kernel<P>| {
            let feeds = &mut custodian.enter().feeds;
            feeds.all.get(&fed)?;
            let has_room = match fed {
                Fed::Session(session) => kernel.can_take_more(session, MAILBOX_LEAD),
                Fed::Group(lead) => {
                    feeds.presence.members(lead).any(|it| kernel.can_take_more(it, 0))
                }
            };
            let feed = feeds.all.get_mut(&fed).filter(|_| has_room)?;
            feed.page.as_mut()?.0.pop_front().inspect(|(sequence, _)| feed.cursor = *sequence)
        };
        while let Some((sequence, event)) = next(kernel) {
            let Some(event) = read_event(&event) else {
                log::error!("{}, at {sequence} in the log", damage());
                continue;
            };
            kernel.relay(&event.view(), Way::Diverted, |routes, _| {
                let custody = custodian.enter();
                let start =
                    |route: &Route| custody.feeds.all.get(&fed)?.starts.get(&route.subscription());
                let is_due =
                    |route: &Route| matches!(start(route), Some(Start::After(it)) if *it < sequence);
                let is_any_due = routes.iter().any(is_due);
                routes.retain(|route| match fed {
                    Fed::Session(it) => {
                        route.session() == Some(it)
                            && if start(route).is_some() { is_due(route) } else { is_any_due }
                    }
                    Fed::Group(lead) => route.subscription() == lead,
                });
            });
            if let (Fed::Group(_), Some(feed)) = (fed, custodian.enter().feeds.all.get_mut(&fed)) {
                feed.lent.push((sequence, event));
            }
        }
        kernel.with_context(|cx| {
            custodian.enter().feeds.record(fed, from, cx);
            match (with_page(), fed) {
                (None, _) => {}
                (_, Fed::Session(it)) if cx.session(it).is_keeper() => _ = self.full.0.insert(fed),
                // The rest waits in the log until its client is back.
                (_, Fed::Session(it)) if !cx.session(it).is_taken() => {
                    custodian.enter().feeds.rest(fed, cx)
                }
                _ => _ = self.hungry.insert(fed),
            }
        });
        self.collect(fed, kernel);
    }

    fn collect<P: Product>(&mut self, fed: Fed, kernel: &mut Kernel<P>) {
        if kernel.with_context(|cx| self.custodian.enter().feeds.collect(fed, cx)) {
            self.full.0.insert(fed);
        }
    }
}

impl<P: Product> host::Edge<P> for Edge {
    fn take_input(&mut self, kernel: &mut Kernel<P>, _: &mut task::Context<'_>) {
        loop {
            let Some(report) = self.custodian.vault.enter().news.pop_front() else { return };
            self.take(report, kernel);
            // What has waited behind a loss.
            kernel.advance(kernel.now());
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        // It is further ahead if the clock has been set back.
        if self.full.1 <= kernel.now() || self.full.1 > kernel.now() + LOOK_AGAIN_EVERY {
            self.hungry.extend(self.full.0.drain());
            self.full.1 = kernel.now() + LOOK_AGAIN_EVERY;
        }
        let mut errands = Vec::new();
        kernel.with_context(|cx| self.custodian.enter().feeds.restart(&mut errands, cx));
        self.custodian.vault.enter().job.errands.append(&mut errands);
        if !self.is_draining {
            mem::take(&mut self.hungry).into_iter().for_each(|fed| self.feed(fed, kernel));
        }
        Work::Done
    }

    /// Edges that follow this one may have caused more.
    fn deadline(&self) -> Option<Time> {
        let is_stirred = self.custodian.enter().feeds.has_changed()
            || !self.custodian.vault.enter().news.is_empty();
        is_stirred.then(Time::default).or((!self.full.0.is_empty()).then_some(self.full.1))
    }

    fn begin_drain(&mut self, _: &mut Kernel<P>) {
        self.is_draining = true;
    }

    fn is_flushed(&self, _: &mut Kernel<P>) -> bool {
        true
    }

    fn is_closed(&self) -> bool {
        true
    }
}
