//! All mailboxes: their names, their subscriptions, and how they come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;

use super::cursor::Birth;
use super::mailbox::{Ledger, Mailbox};
use super::readers::Readers;
use super::{Settings, records};
use crate::plugin::{Context, Lifecycle, Metric, SavedSession};
use crate::storage::{Change, Extent, Page, ReadId, StoreError};
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::time::{Time, Timers, earliest};

/// A use is written down once this many-th part of the expiry has passed, to spare polls a sync.
const USES_PER_EXPIRY: u32 = 100;

pub(super) struct Office {
    pub settings: Settings,
    /// By mailbox session.
    pub mailboxes: HashMap<SessionId, Mailbox>,
    pub names: BTreeMap<Box<str>, SessionId>,
    pub readers: Readers,
    /// A client id, the string of a subscription that it was the last to make, and the mailbox session.
    held: BTreeSet<(Rc<str>, Rc<str>, SessionId)>,
    /// The pages that sweeps wait for.
    listings: HashMap<ReadId, SessionId>,
    /// By mailbox session.
    expiries: Timers,
    /// By serial number, until their mailbox sessions are restored.
    restoring: HashMap<u64, Mailbox>,
}

impl Office {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            mailboxes: HashMap::default(),
            names: BTreeMap::new(),
            readers: Readers::default(),
            held: BTreeSet::new(),
            listings: HashMap::default(),
            expiries: Timers::default(),
            restoring: HashMap::default(),
        }
    }

    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        let (mailboxes, keepers): (Vec<_>, _) =
            records::load(&self.settings, cx)?.into_iter().unzip();
        self.restoring = mailboxes.into_iter().map(|it| (it.ledger.birth.serial, it)).collect();
        Ok(keepers)
    }

    /// The mailbox session of the mailbox `name`, if `client` may use it.
    pub fn find(
        &self,
        name: &str,
        client: SessionId,
        cx: &Context<'_>,
    ) -> Result<SessionId, Refusal> {
        let Some(&keeper) = self.names.get(name) else {
            cx.look_elsewhere(name)?;
            return Err(Refusal::invalid(format!("there is no mailbox {name:?}")));
        };
        if self.mailboxes[&keeper].is_open_to(cx.session(client).identity(), cx) {
            return Ok(keeper);
        }
        Err(Refusal::not_authorized(format!(
            "the mailbox {name:?} is another user's, or in another scope"
        )))
    }

    /// The mailbox session to which `client` is about to give a subscription.
    pub fn find_or_make(
        &mut self,
        name: &str,
        client: SessionId,
        cx: &mut Context<'_>,
    ) -> Result<SessionId, Refusal> {
        if !self.names.contains_key(name) {
            cx.look_elsewhere(name)?;
            self.make(name, client, cx)?;
        }
        let keeper = self.find(name, client, cx)?;
        let user_of = |session| cx.session(session).identity().user();
        // It would collect by an anonymous client's rights, and show any such client what for.
        if (cx.has_users || cx.has_read_rights()) && user_of(keeper) != user_of(client) {
            return Err(Refusal::not_authorized(format!(
                "the mailbox {name:?} is anonymous; delete it, or take another name"
            )));
        }
        self.touch(keeper, cx);
        if let Some(mailbox) = self.mailboxes.get_mut(&keeper) {
            mailbox.subscriber = cx.session(client).name().into();
        }
        Ok(keeper)
    }

    fn make(&mut self, name: &str, client: SessionId, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let limit = self.settings.max_count;
        if self.mailboxes.len() >= limit {
            return Err(Refusal::limit(format!("too many mailboxes: `pull.max-count` is {limit}")));
        }
        cx.check_store_health()?;
        let maker = Rc::clone(cx.session(client).identity());
        let keeper = cx.open_mailbox(name, Rc::clone(&maker));
        let ledger = Ledger {
            name: name.into(),
            birth: Birth { serial: cx.session(keeper).serial(), time: cx.now() },
            maker,
            last_used: cx.now(),
            floor: 0,
            lost: 0,
            lost_acknowledged: 0,
        };
        records::save_ledger(&ledger, cx);
        self.insert(keeper, Mailbox::new(ledger, Extent::default(), &self.settings, cx));
        Ok(())
    }

    fn insert(&mut self, keeper: SessionId, mailbox: Mailbox) {
        let held = mailbox.holders.iter().map(|(name, by)| (by.clone(), name.clone(), keeper));
        self.held.extend(held);
        self.names.insert(mailbox.ledger.name.clone(), keeper);
        // Its last use may be that much later than the one on record.
        let Settings { expiry, .. } = self.settings;
        let due = mailbox.ledger.last_used + expiry + expiry / USES_PER_EXPIRY;
        self.expiries.set(keeper.index(), Some(due));
        self.mailboxes.insert(keeper, mailbox);
    }

    /// Puts off a mailbox's expiry.
    pub fn touch(&mut self, keeper: SessionId, cx: &mut Context<'_>) {
        let Some(Mailbox { ledger, .. }) = self.mailboxes.get_mut(&keeper) else { return };
        self.expiries.set(keeper.index(), Some(cx.now() + self.settings.expiry));
        if cx.now() >= ledger.last_used + self.settings.expiry / USES_PER_EXPIRY {
            ledger.last_used = cx.now();
            records::save_ledger(ledger, cx);
        }
    }

    /// Removes a mailbox with its events and subscriptions, because it `happened`.
    pub fn delete(&mut self, keeper: SessionId, happened: &str, cx: &mut Context<'_>) {
        let why = Refusal::invalid("the mailbox has been deleted");
        let Some(mailbox) = self.remove(keeper, &why, cx) else { return };
        let (name, count) = (&mailbox.ledger.name, mailbox.extent().count);
        log::info!("mailbox {name:?}: it {happened}, with {count} events in it");
        cx.write(Change::DeleteQueue(mailbox.queue()));
        records::delete_mailbox(&mailbox.ledger, cx);
        cx.end_session(keeper);
    }

    /// Takes a mailbox off the books, and tells its readers `why`.
    fn remove(
        &mut self,
        keeper: SessionId,
        why: &Refusal,
        cx: &mut Context<'_>,
    ) -> Option<Mailbox> {
        self.mailboxes.get(&keeper)?;
        self.dismiss_readers(keeper, why, cx);
        let mut mailbox = self.mailboxes.remove(&keeper)?;
        self.names.remove(&mailbox.ledger.name);
        mailbox.answer_acknowledgements(cx);
        self.expiries.set(keeper.index(), None);
        self.listings.retain(|_, sweeper| *sweeper != keeper);
        for (subscription, holder) in std::mem::take(&mut mailbox.holders) {
            self.held.remove(&(holder, subscription, keeper));
        }
        Some(mailbox)
    }

    /// The mailbox sessions whose `subscription` this client was the last to make.
    pub fn held_by(
        &self,
        client: SessionId,
        subscription: &str,
        cx: &Context<'_>,
    ) -> Vec<SessionId> {
        let client = cx.session(client).identity();
        let first = (client.client().into(), subscription.into(), SessionId::from_index(0));
        let held = self.held.range(&first..).take_while(|it| it.0 == first.0 && it.1 == first.1);
        held.map(|it| it.2).filter(|keeper| self.mailboxes[keeper].is_open_to(client, cx)).collect()
    }

    fn remember_subscription(
        &mut self,
        keeper: SessionId,
        id: SubscriptionId,
        cx: &mut Context<'_>,
    ) {
        let Some(mailbox) = self.mailboxes.get_mut(&keeper) else { return };
        let (name, holder) = (Rc::<str>::from(cx.subscription(id).name()), &mailbox.subscriber);
        if let Some(earlier) = mailbox.holders.insert(name.clone(), holder.clone()) {
            self.held.remove(&(earlier, name.clone(), keeper));
        }
        self.held.insert((holder.clone(), name, keeper));
        records::save_subscription(&mailbox.ledger, id, holder, cx);
    }

    /// Takes a subscription off the books, and says whether it was there.
    pub fn forget_subscription(
        &mut self,
        keeper: SessionId,
        name: &str,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(mailbox) = self.mailboxes.get_mut(&keeper) else { return false };
        let Some((name, holder)) = mailbox.holders.remove_entry(name) else { return false };
        records::delete_subscription(&mailbox.ledger, &name, cx);
        self.held.remove(&(holder, name, keeper))
    }

    /// Puts an event into the mailbox session's mailbox, if it has one.
    pub fn collect(&mut self, keeper: SessionId, event: &Event<'_>, cx: &mut Context<'_>) {
        if let Some(mailbox) = self.mailboxes.get_mut(&keeper) {
            mailbox.append(event, cx);
            self.sweep(keeper, cx);
            self.wake_polls(keeper, cx);
        }
    }

    pub fn sweep(&mut self, keeper: SessionId, cx: &mut Context<'_>) {
        let Some(mailbox) = self.mailboxes.get_mut(&keeper) else { return };
        if let Some(query) = mailbox.sweep(cx) {
            self.listings.insert(cx.read(query), keeper);
        }
    }

    fn take_page(&mut self, id: ReadId, page: &Result<Page, StoreError>, cx: &mut Context<'_>) {
        let Some(keeper) = self.listings.remove(&id) else { return self.serve(id, page, cx) };
        let Some(mailbox) = self.mailboxes.get_mut(&keeper) else { return };
        match page {
            Ok(Page::Queue { messages, next }) => {
                mailbox.take_listing(messages, *next);
                self.sweep(keeper, cx);
            }
            Ok(_) => {}
            Err(error) => {
                log::error!("mailbox {:?}: cannot make room: {error}", mailbox.ledger.name);
                mailbox.forget_listing(cx);
            }
        }
    }

    fn expire(&mut self, cx: &mut Context<'_>) {
        while let Some(keeper) = self.expiries.pop_due(cx.now()).map(SessionId::from_index) {
            if self.mailboxes[&keeper].readers.is_empty() {
                self.delete(keeper, "expired", cx);
            } else {
                self.touch(keeper, cx);
            }
        }
    }
}

impl Service for Office {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Restored(keeper) => {
                if let Some(mut mailbox) = self.restoring.remove(&cx.session(keeper).serial()) {
                    mailbox.warn_if_filling();
                    self.insert(keeper, mailbox);
                    self.sweep(keeper, cx);
                }
            }
            Lifecycle::Subscribed(keeper, id) => self.remember_subscription(keeper, id, cx),
            Lifecycle::Unsubscribed(keeper, id) if self.mailboxes.contains_key(&keeper) => {
                let name = cx.subscription(id).name().to_owned();
                self.forget_subscription(keeper, &name, cx);
            }
            Lifecycle::Ended(keeper) if cx.session(keeper).has_moved() => {
                self.remove(keeper, &Refusal::failed("another broker has taken the mailbox"), cx);
            }
            Lifecycle::Disconnected(caller, _) => self.part_with(caller, cx),
            Lifecycle::Read(id, page) => self.take_page(id, page, cx),
            Lifecycle::Measure => {
                let events = || self.mailboxes.values().map(|it| it.extent().count).sum();
                cx.counters.measure(Metric::MailboxEvents, events);
                cx.counters.measure(Metric::Mailboxes, || self.mailboxes.len() as u64);
                let filling = self.mailboxes.values().filter_map(Mailbox::filling);
                filling.for_each(|mailbox| cx.counters.note_filling(mailbox));
            }
            Lifecycle::Tick => {
                self.tick_readers(cx);
                self.expire(cx);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        earliest(self.expiries.next(), self.readers.deadline())
    }
}
