//! What the thread reports beside writes and reads: sessions that come and go, and pages of the log.

use std::cell::RefMut;
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{mem, task};

use async_nats::Subject;
use foldhash::HashSet;

use super::api::{Outcome, damage};
use super::contents::Contents;
use super::feeds::{Fed, Feeds, Start};
use super::journal::JournalKey;
use super::state::StoreState;
use super::takeover::Claimed;
use super::worker::{Report, Task};
use super::{Jetstream, Settings};
use crate::features::common::foreign::read_event;
use crate::host::{self, Open, Work};
use crate::kernel::{Has, Kernel, Way};
use crate::plugin::Custody;
use crate::storage::record::RecordReader;
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::route::Route;
use crate::types::time::Time;

/// A mailbox is fed until it has so many events, which is more than a poll takes.
const MAILBOX_LEAD: u64 = 2048;
/// A client that has asked for its session is given it within this, before its will is due.
const LEAST_GRACE: Duration = Duration::from_millis(500);
const LOOK_AGAIN_EVERY: Duration = Duration::from_millis(50);

/// Moves sessions in and out, and feeds them.
#[derive(Default)]
pub struct Driver {
    /// Those with a page, and a client that may make room at any turn.
    hungry: HashSet<Fed>,
    /// Those that are next, in order. A time slice may not be enough for all.
    due: VecDeque<Fed>,
    /// The mailboxes with a page and the groups with events out, and when they are next looked at.
    full: (HashSet<Fed>, Time),
    is_draining: bool,
}

impl<L> Open<Settings, L> for Jetstream {
    type Driver = Driver;

    fn open(&mut self, _: &Settings, _: &L) -> Result<Driver, StartError> {
        Ok(Driver::default())
    }
}

fn state(kernel: &mut Kernel<impl Has<Jetstream>>) -> RefMut<'_, StoreState> {
    kernel.feature().state.borrow_mut()
}

fn session_of(serial: u64, kernel: &mut Kernel<impl Has<Jetstream>>) -> Option<SessionId> {
    kernel.feature().sessions.get(&serial).map(|(session, _)| *session)
}

impl Driver {
    fn take<P: Has<Jetstream>>(&mut self, report: Report, kernel: &mut Kernel<P>) {
        match report {
            Report::Lost(serial) => {
                kernel.tell_custody(Custody::Lost(serial));
                Self::give_up(serial, kernel);
                state(kernel).has_lost = false;
                // Takes what has waited behind the loss.
                kernel.with_context(|cx| cx.attention = true);
            }
            Report::Suspect(journal_key) => state(kernel).touch(&journal_key),
            Report::Lease(until) => {
                let touched = state(kernel).touched;
                if touched <= state(kernel).written && !state(kernel).has_lost {
                    let left = until.saturating_duration_since(Instant::now());
                    kernel.tell_custody(Custody::Lease(kernel.now() + left));
                }
            }
            Report::Claimed(journal_key, claimed) => {
                let outcome = Self::restore_session(&journal_key, claimed, kernel);
                let mut tickets = kernel.feature().claims.remove(&journal_key).unwrap_or_default();
                kernel.with_product(|product, cx| {
                    // A mailbox is polled at once, and must not seem empty.
                    if let Ok(Some(mailbox)) = outcome
                        && cx.session(mailbox).is_mailbox()
                        && let Some(feed) = product.get().feeds.all.get_mut(&Fed::Session(mailbox))
                    {
                        feed.waiters.append(&mut tickets);
                    }
                    tickets.into_iter().for_each(|it| cx.complete(it, outcome.clone().map(drop)));
                });
            }
            Report::Asked { by, request } => Self::answer(by, &request, kernel),
            Report::Orphan(..) if self.is_draining => {}
            Report::Orphan(journal_key, heir) => {
                kernel.with_product(|product, cx| product.get().claim(journal_key, heir, cx))
            }
            Report::Ahead { run, end, cursor } => {
                kernel
                    .with_product(|product, cx| product.get().feeds.take_end(run, end, cursor, cx));
            }
            Report::Page { run, page, read_up_to } => {
                self.hungry.extend(kernel.feature().feeds.take_page(run, page, read_up_to));
            }
            Report::LogGone(run) => {
                let session = kernel.feature().feeds.session_of(run);
                if let Some(serial) = kernel.with_context(|cx| Some(cx.session(session?).serial()))
                {
                    Self::give_up(serial, kernel);
                }
            }
            Report::Batch(..)
            | Report::Retained(..)
            | Report::History(..)
            | Report::Room(_)
            | Report::Backlogs(_) => {}
        }
    }

    /// Restores the session of a journal, and gives it unless it is over.
    fn restore_session<P: Has<Jetstream>>(
        journal_key: &JournalKey,
        claimed: Outcome<Claimed>,
        kernel: &mut Kernel<P>,
    ) -> Result<Option<SessionId>, Refusal> {
        let contents = match claimed.map_err(|error| Refusal::from(&error))? {
            Claimed::Nothing => return Ok(None),
            Claimed::Refused(why) => return Err(Refusal::not_authorized(why)),
            Claimed::Journal { entries, permit, grace } => {
                kernel.tell_custody(Custody::Grace(kernel.now() + grace.max(LEAST_GRACE)));
                state(kernel).job.permits.push(permit);
                Contents::read(journal_key.clone(), &entries)
                    .ok_or_else(|| Refusal::from(&damage()))?
            }
        };
        let serial = contents.serial;
        if state(kernel).journals.contains_key(&serial) {
            return Err(Refusal::from(&damage()));
        }
        state(kernel).insert_journal(contents);
        state(kernel).arriving = Some(serial);
        let restored = kernel.restore_moved_sessions();
        state(kernel).arriving = None;
        match (&restored, session_of(serial, kernel)) {
            (Err(_), _) => _ = state(kernel).forget(serial),
            (Ok(()), None) => state(kernel).remove(serial),
            (Ok(()), Some(_)) => {}
        }
        restored.map(|()| session_of(serial, kernel))
    }

    /// Lets another broker have the journal that it asks for, unless its client has no right to it.
    fn answer<P: Has<Jetstream>>(to: Subject, request: &[u8], kernel: &mut Kernel<P>) {
        let mut request = RecordReader(request);
        let journal_key = JournalKey(request.text().unwrap_or_default().to_owned());
        let serial = state(kernel).serials.get(&journal_key).copied();
        let claimant = request.text().zip(request.optional(RecordReader::text));
        let session = serial.and_then(|serial| session_of(serial, kernel));
        let verdict = session.zip(claimant).map_or(Ok(()), |(session, (client, user))| {
            kernel.check_claim(session, &Identity::new(client, user))
        });
        let serial = serial.filter(|_| verdict.is_ok());
        if let Some(serial) = serial {
            session.into_iter().for_each(|session| kernel.yield_connection(session));
            if kernel.feature().ending.contains_key(&journal_key) {
                // The other broker would not wait for the end, and must not find the session.
                state(kernel).erase(serial);
            } else {
                state(kernel).release(serial);
                Self::evict_session(serial, kernel);
            }
        }
        let refusal = verdict.err().map(|why| why.to_string()).unwrap_or_default();
        state(kernel).job.tasks.push(Task::Answer {
            to,
            released: serial.map(|_| journal_key),
            refusal,
        });
    }

    /// Drops a session whose journal this broker can no longer write.
    fn give_up<P: Has<Jetstream>>(serial: u64, kernel: &mut Kernel<P>) {
        state(kernel).forget(serial);
        kernel.feature().feeds.recall();
        Self::evict_session(serial, kernel);
    }

    fn evict_session<P: Has<Jetstream>>(serial: u64, kernel: &mut Kernel<P>) {
        session_of(serial, kernel).into_iter().for_each(|session| kernel.yield_connection(session));
        // One that was not to last has ended with its connection.
        session_of(serial, kernel)
            .into_iter()
            .for_each(|session| kernel.forget_moved_session(session));
    }

    /// Hands over as much of a page as there is room for. Work is left if the time slice ends first.
    fn feed<P: Has<Jetstream>>(&mut self, fed: Fed, kernel: &mut Kernel<P>) -> Work {
        let cursor_if_page =
            |feeds: &Feeds| feeds.all.get(&fed).filter(|it| it.page.is_some()).map(|it| it.cursor);
        let Some(from) = cursor_if_page(&kernel.feature().feeds) else {
            self.collect(fed, kernel);
            return Work::Done;
        };
        let next = |kernel: &mut Kernel<P>| {
            kernel.feature().feeds.all.get(&fed)?;
            let has_room = match fed {
                Fed::Session(session) => kernel.can_take_more(session, MAILBOX_LEAD),
                Fed::Group(lead) => {
                    // The question calls no service, so none misses the members meanwhile.
                    let presence = mem::take(&mut kernel.feature().feeds.presence);
                    let has_room = presence.members(lead).any(|it| kernel.can_take_more(it, 0));
                    kernel.feature().feeds.presence = presence;
                    has_room
                }
            };
            let feed = kernel.feature().feeds.all.get_mut(&fed).filter(|_| has_room)?;
            feed.page.as_mut()?.0.pop_front().inspect(|(sequence, _)| feed.cursor = *sequence)
        };
        let mut work = Work::Done;
        while work == Work::Done
            && let Some((sequence, event)) = next(kernel)
        {
            let Some(event) = read_event(&event) else {
                log::error!("{}, at {sequence} in the log", damage());
                continue;
            };
            kernel.relay(&event.view(), Way::Diverted, |routes, product, _| {
                let feed = product.get().feeds.all.get(&fed);
                let start =
                    |route: &Route| feed?.starts.get(&route.subscription());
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
            if let (Fed::Group(_), Some(feed)) = (fed, kernel.feature().feeds.all.get_mut(&fed)) {
                feed.lent.push((sequence, event));
            }
            if kernel.must_yield() {
                work = Work::Left;
            }
        }
        kernel.with_product(|product, cx| {
            let feeds = &mut product.get().feeds;
            feeds.record(fed, from, cx);
            if work == Work::Left && cursor_if_page(feeds).is_some() {
                return self.due.push_back(fed);
            }
            feeds.note_begun(fed, cx);
            match (cursor_if_page(feeds), fed) {
                (None, _) => {}
                (_, Fed::Session(it)) if cx.session(it).is_mailbox() => _ = self.full.0.insert(fed),
                // The rest waits in the log until its client is back.
                (_, Fed::Session(it)) if !cx.session(it).is_taken() => feeds.rest(fed, cx),
                _ => _ = self.hungry.insert(fed),
            }
        });
        self.collect(fed, kernel);
        work
    }

    fn collect<P: Has<Jetstream>>(&mut self, fed: Fed, kernel: &mut Kernel<P>) {
        if kernel.with_product(|product, cx| product.get().feeds.collect(fed, cx)) {
            self.full.0.insert(fed);
        }
    }
}

impl<P: Has<Jetstream>> host::Driver<P> for Driver {
    fn take_input(&mut self, kernel: &mut Kernel<P>, _: &mut task::Context<'_>) {
        if !state(kernel).news.is_empty() {
            kernel.begin_slice();
        }
        loop {
            let Some(report) = state(kernel).news.pop_front() else { return };
            self.take(report, kernel);
            if kernel.must_yield() {
                return;
            }
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        // It is further ahead if the clock has been set back.
        if self.full.1 <= kernel.now() || self.full.1 > kernel.now() + LOOK_AGAIN_EVERY {
            self.hungry.extend(self.full.0.drain());
            self.full.1 = kernel.now() + LOOK_AGAIN_EVERY;
        }
        let mut tasks = Vec::new();
        kernel.with_product(|product, cx| product.get().feeds.restart(&mut tasks, cx));
        state(kernel).job.tasks.append(&mut tasks);
        if self.is_draining || self.due.is_empty() && self.hungry.is_empty() {
            return Work::Done;
        }
        self.due.extend(self.hungry.drain());
        kernel.begin_slice();
        while let Some(fed) = self.due.pop_front() {
            if self.feed(fed, kernel) == Work::Left {
                return Work::Left;
            }
        }
        Work::Done
    }

    fn has_work(&self, kernel: &mut Kernel<P>) -> bool {
        kernel.feature().feeds.has_changed() || !state(kernel).news.is_empty()
    }

    fn deadline(&self) -> Option<Time> {
        (!self.full.0.is_empty()).then_some(self.full.1)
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
