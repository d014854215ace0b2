//! Sends acknowledged events to the log, and has sessions and mailboxes fetched when they are wanted.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::contents::Contents;
use super::feeds::Feeds;
use super::journal::{Claimant, JournalKey};
use super::state::SharedStoreState;
use super::store::LOG;
use super::worker::Task;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Filling, Lifecycle, SavedSession, Service, Ticket};
use crate::storage::record::RecordWriter;
use crate::storage::{Change, StoreError};
use crate::types::connect_request::{ConnectRequest, Lifetime};
use crate::types::delivery::QueuedMessage;
use crate::types::event::{Event, QoS};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::route::Route;
use crate::types::topics;

/// What the session ownership and the driver share.
#[derive(Default)]
pub(super) struct Owned {
    pub feeds: Feeds,
    /// The requests that wait for each journal that is being claimed.
    pub claims: HashMap<JournalKey, Vec<Ticket>>,
    /// The sessions that have a journal, by their serial numbers.
    pub sessions: HashMap<u64, SessionId>,
}

/// The service of `jetstream`.
#[derive(Clone)]
pub struct SessionOwnership {
    pub(super) state: SharedStoreState,
    owned: Rc<RefCell<Option<Owned>>>,
}

impl SessionOwnership {
    /// It works with the store and the driver that have the same `services`.
    pub fn new(services: &Services) -> Self {
        Self { state: SharedStoreState(services.place()), owned: services.place() }
    }

    pub(super) fn enter(&self) -> RefMut<'_, Owned> {
        RefMut::map(self.owned.borrow_mut(), Option::get_or_insert_default)
    }

    /// Has a journal taken over, unless it is here or on its way.
    pub(super) fn claim(&self, journal_key: JournalKey, claimant: Claimant, cx: &mut Context<'_>) {
        let mut state = self.state.enter();
        if !state.serials.contains_key(&journal_key) {
            let mut owned = self.enter();
            let waiting = owned.claims.entry(journal_key.clone()).or_default();
            state
                .job
                .tasks
                .extend(waiting.is_empty().then_some(Task::Claim(journal_key, claimant)));
            waiting.push(cx.defer());
        }
    }
}

fn is_logged(event: &Event<'_>) -> bool {
    event.envelope().qos > QoS::AtMostOnce && !topics::is_system(event.topic())
}

impl Service for SessionOwnership {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let (owned, is_stored) =
            (&mut *self.enter(), |serial| self.state.enter().journals.contains_key(&serial));
        owned.feeds.lifecycle(event, is_stored, cx);
        match *event {
            Lifecycle::Restored(session)
            | Lifecycle::Connected(session, _)
            | Lifecycle::Subscribed(session, _) => {
                let serial = cx.session(session).serial();
                owned.sessions.extend(is_stored(serial).then_some((serial, session)));
            }
            Lifecycle::Measure => {
                for (owner, &percent) in &self.state.enter().backlogs {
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
            Lifecycle::Recovered => owned.feeds.restoring.clear(),
            Lifecycle::Ended(session) => {
                owned.sessions.remove(&cx.session(session).serial());
                self.state.enter().close(cx.session(session).serial(), true);
            }
            _ => {}
        }
    }
}

impl Service for SessionOwnership {
    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        self.enter().feeds.recover(cx);
        Ok(Vec::new())
    }

    /// Even a client that wants no persistent session has its earlier one fetched, to end it.
    fn admit(
        &mut self,
        connect_request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if !connect_request.is_per_request {
            let (client, user) =
                (connect_request.identity.client(), connect_request.identity.user());
            let who = RecordWriter::default().bytes(client).optional(user, RecordWriter::bytes);
            self.claim(JournalKey::client(client), Claimant::Client(who.finish()), cx);
        }
        Ok(())
    }

    fn attached(
        &mut self,
        session: SessionId,
        connect_request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) {
        let (mut state, serial) = (self.state.enter(), cx.session(session).serial());
        if connect_request.lifetime != Lifetime::Connection
            && !connect_request.is_per_request
            && !state.journals.contains_key(&serial)
        {
            state.insert_journal(Contents::new(
                JournalKey::client(connect_request.identity.client()),
                serial,
            ));
        }
    }

    fn fetch_mailbox(&mut self, name: &str, cx: &mut Context<'_>) {
        self.claim(JournalKey::keeper(name), Claimant::Client(Vec::new()), cx);
    }

    fn check(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        if !is_logged(event) {
            return Ok(());
        }
        cx.check_store_health()?;
        self.state.enter().room.check(event.topic())
    }

    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>, _: &Context<'_>) -> bool {
        if is_logged(event) {
            let Owned { feeds, .. } = &*self.enter();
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
