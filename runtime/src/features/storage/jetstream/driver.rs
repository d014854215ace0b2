//! What the thread reports beside writes and reads: sessions that come and go, and pages of the log.

use std::time::Duration;
use std::{mem, task};

use async_nats::Subject;
use foldhash::HashSet;

use super::api::{Outcome, damage};
use super::contents::Contents;
use super::feeds::{Fed, Start};
use super::journal::{Claimant, Claimed, JournalKey};
use super::worker::{Report, Task};
use super::{SessionOwnership, Settings};
use crate::features::common::foreign::read_event;
use crate::host::{self, Work};
use crate::kernel::{Kernel, Product, Way};
use crate::plugin::derive::Services;
use crate::storage::record::RecordReader;
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::route::Route;
use crate::types::time::Time;

/// A mailbox is fed until it has so many events, which is more than a poll takes.
const MAILBOX_LEAD: u64 = 2048;
const LOOK_AGAIN_EVERY: Duration = Duration::from_millis(50);

/// Moves sessions in and out, and feeds them.
pub struct Driver {
    ownership: SessionOwnership,
    /// Those with a page, and a client that may make room at any turn.
    hungry: HashSet<Fed>,
    /// The mailboxes with a page and the groups with events out, and when they are next looked at.
    full: (HashSet<Fed>, Time),
    is_draining: bool,
}

/// It works with the store that has the same `services`.
pub fn open(_: &Settings, services: &Services) -> Result<Driver, StartError> {
    let (hungry, full, is_draining) = Default::default();
    Ok(Driver { ownership: SessionOwnership::new(services), hungry, full, is_draining })
}

impl Driver {
    fn take<P: Product>(&mut self, report: Report, kernel: &mut Kernel<P>) {
        let ownership = &self.ownership;
        match report {
            Report::Lost(serial) => {
                ownership.state.enter().forget(serial);
                ownership.enter().feeds.recall();
                self.let_go(serial, kernel);
                ownership.state.enter().has_lost = false;
            }
            Report::Claimed(journal_key, claimed) => {
                let outcome = self.take_in(&journal_key, claimed, kernel);
                let mut tickets = ownership.enter().claims.remove(&journal_key).unwrap_or_default();
                kernel.with_context(|cx| {
                    // A mailbox is polled at once, and must not seem empty.
                    if let Ok(Some(keeper)) = outcome
                        && cx.session(keeper).is_mailbox()
                        && let Some(feed) =
                            ownership.enter().feeds.all.get_mut(&Fed::Session(keeper))
                    {
                        feed.waiters.append(&mut tickets);
                    }
                    tickets.into_iter().for_each(|it| cx.complete(it, outcome.clone().map(drop)));
                });
            }
            Report::Asked { by, request } => self.answer(by, &request, kernel),
            Report::Orphan(..) if self.is_draining => {}
            Report::Orphan(journal_key, gone) => {
                kernel.with_context(|cx| ownership.claim(journal_key, Claimant::Heir(gone), cx))
            }
            Report::Ahead { run, end, cursor } => {
                kernel.with_context(|cx| ownership.enter().feeds.take_end(run, end, cursor, cx));
            }
            Report::Page { run, page, read_up_to } => {
                self.hungry.extend(ownership.enter().feeds.take_page(run, page, read_up_to));
            }
            Report::LogGone(run) => {
                let session = ownership.enter().feeds.session_of(run);
                if let Some(serial) = kernel.with_context(|cx| Some(cx.session(session?).serial()))
                {
                    self.take(Report::Lost(serial), kernel);
                }
            }
            Report::Batch(..) | Report::Retained(..) | Report::Room(_) | Report::Backlogs(_) => {}
        }
    }

    fn session_of(&self, serial: u64) -> Option<SessionId> {
        self.ownership.enter().sessions.get(&serial).copied()
    }

    /// Restores the session of a journal, and gives it unless it is over.
    fn take_in<P: Product>(
        &self,
        journal_key: &JournalKey,
        claimed: Outcome<Claimed>,
        kernel: &mut Kernel<P>,
    ) -> Result<Option<SessionId>, Refusal> {
        let state = &self.ownership.state;
        let contents = match claimed.map_err(|error| Refusal::from(&error))? {
            Claimed::Nothing => return Ok(None),
            Claimed::Refused(why) => return Err(Refusal::not_authorized(why)),
            Claimed::Journal(changes) => Contents::read(journal_key.clone(), &changes)
                .ok_or_else(|| Refusal::from(&damage()))?,
        };
        let serial = contents.serial;
        if state.enter().journals.contains_key(&serial) {
            return Err(Refusal::from(&damage()));
        }
        state.enter().insert_journal(contents);
        state.enter().arriving = Some(serial);
        let restored = kernel.take_in();
        state.enter().arriving = None;
        match (&restored, self.session_of(serial)) {
            (Err(_), _) => _ = state.enter().forget(serial),
            (Ok(()), None) => state.enter().close(serial, true),
            (Ok(()), Some(_)) => {}
        }
        restored.map(|()| self.session_of(serial))
    }

    /// Lets another broker have the journal that it asks for, unless its client has no right to it.
    fn answer<P: Product>(&self, to: Subject, request: &[u8], kernel: &mut Kernel<P>) {
        let (state, mut request) = (&self.ownership.state, RecordReader(request));
        let journal_key = JournalKey(request.text().unwrap_or_default().to_owned());
        let serial = state.enter().serials.get(&journal_key).copied();
        let claimant = request.text().zip(request.optional(RecordReader::text));
        let session = serial.and_then(|serial| self.session_of(serial));
        let verdict = session.zip(claimant).map_or(Ok(()), |(session, (client, user))| {
            kernel.check_claim(session, &Identity::new(client, user))
        });
        let serial = serial.filter(|_| verdict.is_ok());
        if let Some(serial) = serial {
            session.into_iter().for_each(|session| kernel.yield_connection(session));
            state.enter().close(serial, false);
            self.let_go(serial, kernel);
        }
        let refusal = verdict.err().map(|why| why.to_string()).unwrap_or_default();
        state.enter().job.tasks.push(Task::Answer {
            to,
            released: serial.map(|_| journal_key),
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
        let ownership = &self.ownership;
        let with_page = || {
            ownership.enter().feeds.all.get(&fed).filter(|it| it.page.is_some()).map(|it| it.cursor)
        };
        let Some(from) = with_page() else { return self.collect(fed, kernel) };
        let next = |kernel: &Kernel<P>| {
            let feeds = &mut ownership.enter().feeds;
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
                let owned = ownership.enter();
                let start =
                    |route: &Route| owned.feeds.all.get(&fed)?.starts.get(&route.subscription());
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
            if let (Fed::Group(_), Some(feed)) = (fed, ownership.enter().feeds.all.get_mut(&fed)) {
                feed.lent.push((sequence, event));
            }
        }
        kernel.with_context(|cx| {
            ownership.enter().feeds.record(fed, from, cx);
            match (with_page(), fed) {
                (None, _) => {}
                (_, Fed::Session(it)) if cx.session(it).is_mailbox() => _ = self.full.0.insert(fed),
                // The rest waits in the log until its client is back.
                (_, Fed::Session(it)) if !cx.session(it).is_taken() => {
                    ownership.enter().feeds.rest(fed, cx)
                }
                _ => _ = self.hungry.insert(fed),
            }
        });
        self.collect(fed, kernel);
    }

    fn collect<P: Product>(&mut self, fed: Fed, kernel: &mut Kernel<P>) {
        if kernel.with_context(|cx| self.ownership.enter().feeds.collect(fed, cx)) {
            self.full.0.insert(fed);
        }
    }
}

impl<P: Product> host::Driver<P> for Driver {
    fn take_input(&mut self, kernel: &mut Kernel<P>, _: &mut task::Context<'_>) {
        loop {
            let Some(report) = self.ownership.state.enter().news.pop_front() else { return };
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
        let mut tasks = Vec::new();
        kernel.with_context(|cx| self.ownership.enter().feeds.restart(&mut tasks, cx));
        self.ownership.state.enter().job.tasks.append(&mut tasks);
        if !self.is_draining {
            mem::take(&mut self.hungry).into_iter().for_each(|fed| self.feed(fed, kernel));
        }
        Work::Done
    }

    /// Drivers that follow this one may have caused more.
    fn deadline(&self) -> Option<Time> {
        let is_stirred = self.ownership.enter().feeds.has_changed()
            || !self.ownership.state.enter().news.is_empty();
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
