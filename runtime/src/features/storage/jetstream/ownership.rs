//! Sends acknowledged events to the log, and has sessions and mailboxes fetched when they are wanted.

use foldhash::HashSet;

use super::contents::Contents;
use super::journal::JournalKey;
use super::store::LOG;
use super::takeover::Claimant;
use super::worker::Task;
use super::{Jetstream, connections};
use crate::plugin::{Cluster, Context, Filling, Lifecycle, SavedSession, Service, Validator};
use crate::storage::record::RecordWriter;
use crate::storage::{Change, StoreError};
use crate::types::connect_request::{ConnectRequest, Lifetime};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Event, QoS};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::route::Route;
use crate::types::topics;

impl Jetstream {
    /// Has a journal taken over, unless it is here or on its way.
    pub(super) fn claim(
        &mut self,
        journal_key: JournalKey,
        claimant: Claimant,
        cx: &mut Context<'_>,
    ) {
        let mut state = self.state.borrow_mut();
        if let Some(next) = self.ending.get_mut(&journal_key) {
            // A client's claim takes the journal from any holder, so it serves for a sweep's too.
            if !matches!(next, Some(Claimant::Client(_))) {
                *next = Some(claimant);
            }
            self.claims.entry(journal_key).or_default().push(cx.defer());
        } else if !state.serials.contains_key(&journal_key) {
            let waiting = self.claims.entry(journal_key.clone()).or_default();
            state
                .job
                .tasks
                .extend(waiting.is_empty().then_some(Task::Claim(journal_key, claimant)));
            waiting.push(cx.defer());
        }
    }

    fn begin_ending(&mut self, serial: u64) {
        if let Some(contents) = self.state.borrow_mut().journals.get_mut(&serial) {
            contents.is_frozen = true;
        }
        if let Some((_, journal_key)) = self.sessions.get(&serial) {
            self.ending.insert(journal_key.clone(), None);
        }
    }

    fn finish_ending(&mut self, serial: u64) {
        let mut state = self.state.borrow_mut();
        state.remove(serial);
        if let Some((_, journal_key)) = self.sessions.remove(&serial)
            && let Some(Some(claimant)) = self.ending.remove(&journal_key)
        {
            state.job.tasks.push(Task::Claim(journal_key, claimant));
        }
    }

    /// Gives a session that is persistent or has a will a journal, unless it has one.
    fn begin_journal(&self, session: SessionId, request: &ConnectRequest, cx: &mut Context<'_>) {
        let wants_to_last = request.lifetime != Lifetime::Connection;
        if request.is_per_request || !(wants_to_last || request.has_will) {
            return;
        }
        let serial = cx.session(session).serial();
        if !self.state.borrow().journals.contains_key(&serial) {
            let mut contents = Contents::new(JournalKey::client(request.client()), serial);
            contents.is_for_will = !wants_to_last;
            self.state.borrow_mut().insert_journal(contents);
        }
        let can_last = cx.registry().has(Capability::PersistentSessions);
        if request.has_will && !(wants_to_last && can_last) {
            connections::save(session, cx);
        }
    }
}

fn is_logged(event: &Event<'_>) -> bool {
    event.envelope().qos > QoS::AtMostOnce && !topics::is_system(event.topic())
}

impl Service for Jetstream {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let is_stored =
            |serial| self.state.borrow().journals.get(&serial).is_some_and(|it| !it.is_for_will);
        self.feeds.lifecycle(event, is_stored, cx);
        match *event {
            Lifecycle::SessionAssigned(session, request) => {
                self.begin_journal(session, request, cx)
            }
            Lifecycle::Restored(session)
            | Lifecycle::Connected(session, _)
            | Lifecycle::Subscribed(session, _) => {
                let serial = cx.session(session).serial();
                if let Some(Contents { journal_key, .. }) =
                    self.state.borrow().journals.get(&serial)
                {
                    self.sessions.entry(serial).or_insert_with(|| (session, journal_key.clone()));
                }
            }
            Lifecycle::Measure => {
                for (owner, &percent) in &self.state.borrow().backlogs {
                    let (name, way_to_end) =
                        (owner.trim_end_matches(',').into(), "unsubscribe, or end its session");
                    cx.counters.note_filling(Filling {
                        kind: "backlog",
                        name,
                        percent,
                        way_to_end,
                    });
                }
            }
            Lifecycle::CountMemory => cx.count_state(self.state.borrow().memory()),
            Lifecycle::Recovered => self.feeds.restoring.clear(),
            Lifecycle::Ending(session) => self.begin_ending(cx.session(session).serial()),
            Lifecycle::Ended(session) => self.finish_ending(cx.session(session).serial()),
            _ => {}
        }
    }

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        self.feeds.recover(cx);
        connections::load(cx)
    }

    /// Even a client that wants no persistent session has its earlier one fetched, to end it.
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if !request.is_per_request {
            let (client, user) = (request.identity.client(), request.identity.user());
            let who = RecordWriter::default().bytes(client).optional(user, RecordWriter::bytes);
            self.claim(JournalKey::client(client), Claimant::Client(who.finish()), cx);
        }
        Ok(())
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if is_logged(event) {
            let queued = QueuedMessage {
                event: event.share(),
                qos: event.envelope().qos,
                retain: false,
                options: None,
            };
            cx.write(Change::Append(LOG, 0, queued));
        }
    }
}

impl Validator for Jetstream {
    fn check_event(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        if !is_logged(event) {
            return Ok(());
        }
        cx.check_store_health()?;
        self.state.borrow().room.check(event.topic())
    }
}

impl Cluster for Jetstream {
    fn fetch_mailbox(&mut self, name: &str, cx: &mut Context<'_>) {
        self.claim(JournalKey::mailbox(name), Claimant::Client(Vec::new()), cx);
    }

    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>) -> bool {
        if is_logged(event) {
            let feeds = &self.feeds;
            // A session gets one copy, so its subscriptions at QoS 0 go along with the others.
            let fed = |route: &Route| {
                route.session().filter(|it| feeds.has_started(*it, route.subscription()))
            };
            let fed = HashSet::from_iter(routes.iter().filter_map(fed));
            routes.retain(|route| {
                let is_fed = |it| fed.contains(&it) || feeds.serves(it, route.subscription());
                !route.session().is_some_and(is_fed)
            });
        }
        false
    }
}
