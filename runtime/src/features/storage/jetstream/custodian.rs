//! Sends acknowledged events to the log, and has sessions and mailboxes fetched when they are wanted.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::feeds::Feeds;
use super::folder::Folder;
use super::journal::{Claimant, Tenant};
use super::store::LOG;
use super::vault::SharedVault;
use super::worker::Errand;
use crate::kernel::{Context, Filling, Hello, Lifetime, Route, SavedSession, SessionId, Ticket};
use crate::plugin::derive::Services;
use crate::plugin::{Change, Lifecycle, Notice, Parcel, Service, StoreError};
use crate::storage::record::RecordWriter;
use crate::types::event::{Event, QoS};
use crate::types::refusal::Refusal;
use crate::types::topics;

/// What the custodian and the edge share.
#[derive(Default)]
pub(super) struct Custody {
    pub feeds: Feeds,
    /// The requests that wait for each journal that is being claimed.
    pub claims: HashMap<Tenant, Vec<Ticket>>,
    /// The sessions that have a journal, by their serial numbers.
    pub sessions: HashMap<u64, SessionId>,
}

/// The service of `jetstream`.
#[derive(Clone)]
pub struct Custodian {
    pub(super) vault: SharedVault,
    custody: Rc<RefCell<Option<Custody>>>,
}

impl Custodian {
    /// It works with the store and the edge that have the same `services`.
    pub fn new(services: &Services) -> Self {
        Self { vault: SharedVault(services.place()), custody: services.place() }
    }

    pub(super) fn enter(&self) -> RefMut<'_, Custody> {
        RefMut::map(self.custody.borrow_mut(), Option::get_or_insert_default)
    }

    /// Has a journal taken over, unless it is here or on its way.
    pub(super) fn claim(&self, tenant: Tenant, claimant: Claimant, cx: &mut Context) {
        let mut vault = self.vault.enter();
        if !vault.serials.contains_key(&tenant) {
            let mut custody = self.enter();
            let waiting = custody.claims.entry(tenant.clone()).or_default();
            vault.job.errands.extend(waiting.is_empty().then_some(Errand::Claim(tenant, claimant)));
            waiting.push(cx.defer());
        }
    }
}

fn is_logged(event: &Event<'_>) -> bool {
    event.envelope().qos > QoS::AtMostOnce && !topics::is_system(event.topic())
}

impl Lifecycle for Custodian {
    fn notice(&mut self, notice: &Notice<'_>, cx: &mut Context) {
        let (custody, is_stored) =
            (&mut *self.enter(), |serial| self.vault.enter().folders.contains_key(&serial));
        custody.feeds.notice(notice, is_stored, cx);
        match *notice {
            Notice::Restored(session)
            | Notice::Attached(session, _)
            | Notice::Subscribed(session, _) => {
                let serial = cx.session(session).serial();
                custody.sessions.extend(is_stored(serial).then_some((serial, session)));
            }
            Notice::Census => {
                for (owner, &percent) in &self.vault.enter().backlogs {
                    let (name, way_to_end) =
                        (owner.trim_end_matches(',').into(), "unsubscribe, or end its session");
                    cx.meters.note_filling(Filling { kind: "backlog", name, percent, way_to_end });
                }
            }
            Notice::Recovered => custody.feeds.restoring.clear(),
            Notice::Ended(session) => {
                custody.sessions.remove(&cx.session(session).serial());
                self.vault.enter().close(cx.session(session).serial(), true);
            }
            _ => {}
        }
    }
}

impl Service for Custodian {
    fn recover(&mut self, cx: &mut Context) -> Result<Vec<SavedSession>, StoreError> {
        self.enter().feeds.recover(cx);
        Ok(Vec::new())
    }

    /// Even a client that wants no lasting session has its earlier one fetched, to end it.
    fn admit(&mut self, hello: &Hello, cx: &mut Context) -> Result<(), Refusal> {
        if !hello.is_fleeting {
            let (client, user) = (hello.identity.client(), hello.identity.user());
            let who = RecordWriter::default().bytes(client).optional(user, RecordWriter::bytes);
            self.claim(Tenant::client(client), Claimant::Client(who.finish()), cx);
        }
        Ok(())
    }

    fn attached(&mut self, session: SessionId, hello: &Hello, cx: &mut Context) {
        let (mut vault, serial) = (self.vault.enter(), cx.session(session).serial());
        if hello.lifetime != Lifetime::Connection
            && !hello.is_fleeting
            && !vault.folders.contains_key(&serial)
        {
            vault.lodge(Folder::new(Tenant::client(hello.identity.client()), serial));
        }
    }

    fn fetch_keeper(&mut self, name: &str, cx: &mut Context) {
        self.claim(Tenant::keeper(name), Claimant::Client(Vec::new()), cx);
    }

    fn check(&mut self, event: &Event<'_>, cx: &mut Context) -> Result<(), Refusal> {
        if !is_logged(event) {
            return Ok(());
        }
        cx.check_store_health()?;
        self.vault.enter().room.check(event.topic())
    }

    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>, _: &Context) -> bool {
        if is_logged(event) {
            let Custody { feeds, .. } = &*self.enter();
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

    fn published(&mut self, event: &Event<'_>, cx: &mut Context) {
        if is_logged(event) {
            let parcel = Parcel {
                event: event.share(),
                qos: event.envelope().qos,
                retain: false,
                label: None,
            };
            cx.write(Change::Append(LOG, 0, parcel));
        }
    }
}
