//! All mailboxes: their names, their subscriptions, and how they come and go.

use std::rc::Rc;

use super::cursor::Birth;
use super::mailbox::{Ledger, Mailbox};
use super::{Pull, Settings, records};
use crate::plugin::{Context, Lifecycle, Metric, SavedSession, Service};
use crate::storage::{Change, Extent, Page, ReadId, StoreError};
use crate::types::event::Event;
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::time::{Time, earliest};

/// A mailbox's last use is stored at most so many times in `pull.expiry`, to spare polls a sync.
const USES_PER_EXPIRY: u32 = 100;
/// The most mailboxes and subscriptions, together, that expire in one turn. The kernel ends their
/// sessions only afterwards, so the clock cannot tell.
const EXPIRED_PER_TURN: usize = 1024;
/// What a mailbox takes beside its slot in the table: its names, its timer, and its first nodes.
const MAILBOX_OVERHEAD: usize = 640;
/// A client whose subscriptions take less can always make them again, as it does when it reconnects.
const LARGE_HOLDER: u64 = 1 << 20;

impl Pull {
    /// The session of the mailbox `name`, if `client` may use it.
    pub(super) fn find(
        &self,
        name: &str,
        client: SessionId,
        cx: &Context<'_>,
    ) -> Result<SessionId, Refusal> {
        let Some(&session) = self.names.get(name) else {
            return Err(Refusal::invalid(format!("there is no mailbox {name:?}")));
        };
        if self.mailboxes[&session].is_open_to(cx.session(client).identity(), cx) {
            return Ok(session);
        }
        Err(Refusal::not_authorized(format!(
            "the mailbox {name:?} is another user's, or in another scope"
        )))
    }

    /// The mailbox session to which `client` is about to give a subscription.
    pub(super) fn find_or_make(
        &mut self,
        name: &str,
        client: SessionId,
        cx: &mut Context<'_>,
    ) -> Result<SessionId, Refusal> {
        // The kernel charges each subscription to its mailbox, and a client may have many of those.
        let held = self.held.memory_of(cx.session(client).name());
        if held > LARGE_HOLDER {
            cx.check_memory(held)?;
        }
        if !self.names.contains_key(name) {
            self.make(name, client, cx)?;
        }
        let session = self.find(name, client, cx)?;
        let user_of = |id| cx.session(id).identity().user();
        // It would collect with anonymous rights, and any anonymous client could list its subscriptions.
        if (cx.access().has_users() || cx.may_have_rights()) && user_of(session) != user_of(client)
        {
            return Err(Refusal::not_authorized(format!(
                "the mailbox {name:?} is anonymous; delete it, or take another name"
            )));
        }
        self.touch(session, cx);
        if let Some(mailbox) = self.mailboxes.get_mut(&session) {
            mailbox.subscriber = cx.session(client).name().into();
        }
        Ok(session)
    }

    fn make(&mut self, name: &str, client: SessionId, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let limit = self.settings.max_count;
        if self.mailboxes.len() >= limit {
            return Err(Refusal::limit(format!("too many mailboxes: `pull.max-count` is {limit}")));
        }
        cx.check_memory(self.mailbox_memory())?;
        cx.check_store_health()?;
        let maker = Rc::clone(cx.session(client).identity());
        let session = cx.open_mailbox(name, Rc::clone(&maker));
        let ledger = Ledger {
            name: name.into(),
            birth: Birth { serial: cx.session(session).serial(), time: cx.now() },
            maker,
            last_used: cx.now(),
            floor: 0,
            lost: 0,
            lost_acknowledged: 0,
        };
        records::save_ledger(&ledger, cx);
        self.insert(session, Mailbox::new(ledger, Extent::default(), &self.settings, cx));
        Ok(())
    }

    fn mailbox_memory(&self) -> u64 {
        (self.mailboxes.capacity() * size_of::<Mailbox>() + self.mailboxes.len() * MAILBOX_OVERHEAD)
            as u64
    }

    fn insert(&mut self, session: SessionId, mailbox: Mailbox) {
        for (name, by) in &mailbox.holders {
            self.held.insert((by.clone(), name.clone(), session), 0);
        }
        self.names.insert(mailbox.ledger.name.clone(), session);
        // Its last use may be that much later than the one on record.
        let Settings { expiry, .. } = self.settings;
        let due = mailbox.ledger.last_used + expiry + expiry / USES_PER_EXPIRY;
        self.expiries.set(session.index(), Some(due));
        self.mailboxes.insert(session, mailbox);
    }

    /// Puts off a mailbox's expiry.
    pub(super) fn touch(&mut self, session: SessionId, cx: &mut Context<'_>) {
        let Some(Mailbox { ledger, .. }) = self.mailboxes.get_mut(&session) else { return };
        self.expiries.set(session.index(), Some(cx.now() + self.settings.expiry));
        if cx.now() >= ledger.last_used + self.settings.expiry / USES_PER_EXPIRY {
            ledger.last_used = cx.now();
            records::save_ledger(ledger, cx);
        }
    }

    /// Removes a mailbox with its events and subscriptions, because it `happened`.
    pub(super) fn delete(&mut self, session: SessionId, happened: &str, cx: &mut Context<'_>) {
        let why = Refusal::invalid("the mailbox has been deleted");
        let Some(mailbox) = self.remove(session, &why, cx) else { return };
        let (name, count) = (&mailbox.ledger.name, mailbox.extent().count);
        log::info!("mailbox {name:?}: it {happened}, with {count} events in it");
        cx.write(Change::DeleteQueue(mailbox.queue()));
        records::delete_mailbox(&mailbox.ledger, cx);
        cx.end_session(session);
    }

    /// Removes a mailbox from memory, and tells its readers `why`.
    fn remove(
        &mut self,
        session: SessionId,
        why: &Refusal,
        cx: &mut Context<'_>,
    ) -> Option<Mailbox> {
        self.mailboxes.get(&session)?;
        self.dismiss_readers(session, why, cx);
        let mut mailbox = self.mailboxes.remove(&session)?;
        self.names.remove(&mailbox.ledger.name);
        mailbox.answer_acknowledgements(cx);
        self.expiries.set(session.index(), None);
        self.sweep_reads.retain(|_, sweeper| *sweeper != session);
        if !mailbox.holders.is_empty() {
            self.ending.insert(session, std::mem::take(&mut mailbox.holders));
        }
        Some(mailbox)
    }

    /// The mailbox sessions whose `subscription` this client was the last to make.
    pub(super) fn held_by(
        &self,
        client: SessionId,
        subscription: &str,
        cx: &Context<'_>,
    ) -> Vec<SessionId> {
        let client = cx.session(client).identity();
        let is_open =
            |it: &SessionId| self.mailboxes.get(it).is_some_and(|it| it.is_open_to(client, cx));
        self.held.mailboxes(client.client(), subscription).filter(is_open).collect()
    }

    fn remember_subscription(
        &mut self,
        session: SessionId,
        id: SubscriptionId,
        cx: &mut Context<'_>,
    ) {
        let Some(mailbox) = self.mailboxes.get_mut(&session) else { return };
        let (name, holder) = (Rc::<str>::from(cx.subscription(id).name()), &mailbox.subscriber);
        if let Some(earlier) = mailbox.holders.insert(name.clone(), holder.clone()) {
            self.held.remove((earlier, name.clone(), session));
        }
        self.held.insert((holder.clone(), name, session), cx.subscription(id).memory());
        records::save_subscription(&mailbox.ledger, id, holder, cx);
    }

    /// Forgets a subscription, here and in the store, and says whether it was there.
    pub(super) fn forget_subscription(
        &mut self,
        session: SessionId,
        name: &str,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(mailbox) = self.mailboxes.get_mut(&session) else { return false };
        let Some((name, holder)) = mailbox.holders.remove_entry(name) else { return false };
        records::delete_subscription(&mailbox.ledger, &name, cx);
        self.held.remove((holder, name, session))
    }

    /// Puts an event into the mailbox of `session`, if that is a mailbox session.
    pub(super) fn collect(&mut self, session: SessionId, event: &Event<'_>, cx: &mut Context<'_>) {
        if let Some(mailbox) = self.mailboxes.get_mut(&session) {
            mailbox.append(event, cx);
            self.sweep(session, cx);
            self.wake_polls(session, cx);
        }
    }

    pub(super) fn sweep(&mut self, session: SessionId, cx: &mut Context<'_>) {
        let Some(mailbox) = self.mailboxes.get_mut(&session) else { return };
        if let Some(query) = mailbox.sweep(cx) {
            self.sweep_reads.insert(cx.read(query), session);
        }
    }

    fn take_page(&mut self, id: ReadId, page: &Result<Page, StoreError>, cx: &mut Context<'_>) {
        let Some(session) = self.sweep_reads.remove(&id) else { return self.serve(id, page, cx) };
        let Some(mailbox) = self.mailboxes.get_mut(&session) else { return };
        match page {
            Ok(Page::Queue { messages, next }) => {
                mailbox.take_listing(messages, *next);
                self.sweep(session, cx);
            }
            Ok(_) => {}
            Err(error) => {
                log::error!("mailbox {:?}: cannot make room: {error}", mailbox.ledger.name);
                mailbox.forget_listing(cx);
            }
        }
    }

    fn expire(&mut self, cx: &mut Context<'_>) {
        let mut expired = 0;
        while expired < EXPIRED_PER_TURN
            && let Some(session) = self.expiries.pop_due(cx.now()).map(SessionId::from_index)
        {
            expired += 1 + self.mailboxes[&session].holders.len();
            if self.mailboxes[&session].readers.is_empty() {
                self.delete(session, "expired", cx);
            } else {
                self.touch(session, cx);
            }
        }
    }
}

impl Service for Pull {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let Self { lists, names, mailboxes, .. } = self;
        lists.lifecycle(event, |list, caller, cx| list.go_on(names, mailboxes, caller, cx), cx);
        match *event {
            Lifecycle::Restored(session) => {
                if let Some(mut mailbox) = self.restoring.remove(&cx.session(session).serial()) {
                    mailbox.warn_if_filling();
                    self.insert(session, mailbox);
                    self.sweep(session, cx);
                }
            }
            Lifecycle::Subscribed(session, id) => self.remember_subscription(session, id, cx),
            Lifecycle::Unsubscribed(session, id) if self.mailboxes.contains_key(&session) => {
                let name = cx.subscription(id).name().to_owned();
                self.forget_subscription(session, &name, cx);
            }
            Lifecycle::Unsubscribed(session, id) => {
                let holders = self.ending.get_mut(&session);
                if let Some((name, holder)) =
                    holders.and_then(|it| it.remove_entry(cx.subscription(id).name()))
                {
                    self.held.remove((holder, name, session));
                }
            }
            Lifecycle::Ending(session) if cx.session(session).has_moved() => {
                self.remove(session, &Refusal::failed("another broker has taken the mailbox"), cx);
            }
            Lifecycle::Ended(session) => {
                for (name, holder) in self.ending.remove(&session).unwrap_or_default() {
                    self.held.remove((holder, name, session));
                }
            }
            Lifecycle::CountMemory => {
                cx.count_state(self.mailbox_memory() + self.held.memory() + self.readers.memory())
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

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        let (mailboxes, sessions): (Vec<_>, _) =
            records::load(&self.settings, cx)?.into_iter().unzip();
        self.restoring = mailboxes.into_iter().map(|it| (it.ledger.birth.serial, it)).collect();
        Ok(sessions)
    }

    fn deadline(&self) -> Option<Time> {
        self.lists.deadline().or(earliest(self.expiries.next(), self.readers.deadline()))
    }
}
