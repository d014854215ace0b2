//! What a plug-in may see and do while the kernel calls it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;

use slab::Slab;

use super::answers::Answers;
use super::clock::Clock;
use super::losses::Losses;
use super::moving::Search;
use super::session::Sessions;
use super::storage::Storage;
use super::{ConnectionId, Counters, Lifetime, Overflow, Registry, Session, SessionId};
use super::{Subscription, SubscriptionId, Ticket};
use crate::plugin::{Interest, Partition, Receipt, Reply, ReplyId, Store};
use crate::types::event::{Identity, SharedEvent};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// Something that the kernel does for a plug-in, once the call in which it was asked has returned.
pub(super) enum Action {
    /// With the length of the chain of such events that has caused it.
    Publish(SharedEvent, u32),
    Route(SharedEvent),
    Release(SubscriptionId, SharedEvent),
    Redirect(Box<str>, SharedEvent),
    /// The same, for an event that a policy held, and that the next member's is to hold.
    Reoffer(Box<str>, SharedEvent),
    Wake(SessionId),
    Close(ConnectionId, Refusal),
    End(SessionId),
    Keeping(super::keepers::Errand),
    SettleReply(SessionId, ReplyId, Receipt),
    Pause(ConnectionId, Time),
    Cross,
    Census,
}

/// Says whether a client may read a topic now.
pub type ReadRights = Rc<dyn Fn(&Identity, &str) -> bool>;

/// A plug-in's view of the kernel.
pub struct Context {
    /// What the broker counts of itself.
    pub counters: Counters,
    /// Set at the start by the product's boundaries, if it has any.
    pub partition: Option<Rc<dyn Partition>>,
    /// Whether clients are verified as users, who must not learn of one another.
    pub has_users: bool,
    /// Whether the operator has said who may read what.
    pub has_rights: bool,
    pub(super) now: Time,
    pub(super) clock: Clock,
    pub(super) waker: Waker,
    read_rights: Option<ReadRights>,
    registry: Registry,
    pub(super) sessions: Sessions,
    pub(super) subscriptions: Slab<Subscription>,
    pub(super) answers: Answers,
    pub(super) storage: Storage,
    pub(super) losses: Losses,
    pub(super) actions: VecDeque<Action>,
    /// How many events that plug-ins published have led to the one being routed, itself included.
    pub(super) causes: u32,
    /// What a policy held for the subscription that is being removed.
    pub(super) handed_back: Vec<SharedEvent>,
    pub(super) search: RefCell<Search>,
    /// Whether commands are to be resumed.
    pub(super) wants_gates: bool,
    /// Whether anything may be left for the kernel to finish. The message path checks only this.
    pub(super) attention: bool,
}

impl Context {
    pub(super) fn new(registry: Registry, store: Box<dyn Store>, now: Time) -> Self {
        Self {
            counters: Counters::default(),
            partition: None,
            has_users: false,
            has_rights: false,
            now,
            clock: Clock::default(),
            waker: Waker::noop().clone(),
            read_rights: None,
            registry,
            sessions: Sessions::default(),
            subscriptions: Slab::new(),
            answers: Answers::default(),
            storage: Storage::new(store),
            losses: Losses::default(),
            actions: VecDeque::new(),
            causes: 0,
            handed_back: Vec::new(),
            search: RefCell::default(),
            wants_gates: false,
            attention: false,
        }
    }

    /// The time of this turn.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// What another thread wakes when it has brought a plug-in's deadline forward.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Sets what [`may_read`](Self::may_read) asks.
    pub fn set_read_rights(&mut self, rights: ReadRights) {
        self.read_rights = Some(rights);
    }

    /// Whether what a session may read depends on its user.
    pub fn has_read_rights(&self) -> bool {
        self.read_rights.is_some()
    }

    /// Whether a session may read `topic` now. An event that passed the gate and has waited since
    /// is held to this, because rights can be taken away.
    #[inline]
    pub fn may_read(&self, session: SessionId, topic: &str) -> bool {
        self.read_rights.as_ref().is_none_or(|may| may(&self.sessions[session].identity, topic))
    }

    /// Whether a session may learn of other users' clients. Among users, nobody may by default.
    pub fn may_see_clients(&self, session: SessionId) -> bool {
        (self.has_rights || !self.has_users) && self.may_read(session, "$SYS/broker/clients")
    }

    /// All the subscriptions of a session.
    pub fn subscriptions_of(&self, session: SessionId) -> impl Iterator<Item = &Subscription> {
        self.sessions[session].subscriptions.iter().map(|id| self.subscription(*id))
    }

    /// The topic filter under which to look for stored events that may reach `filter`.
    pub fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str> {
        self.partition.as_ref().map_or(filter.into(), |partition| partition.widen(filter))
    }

    /// What the product has and lacks.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// A session, up to and including the notice that it has ended.
    #[inline]
    pub fn session(&self, id: SessionId) -> &Session {
        &self.sessions[id]
    }

    /// All sessions, those of plug-ins and of single requests included.
    pub fn sessions(&self) -> impl Iterator<Item = (SessionId, &Session)> {
        self.sessions.iter()
    }

    /// The session of a client id.
    pub fn find_session(&self, client: &str) -> Option<SessionId> {
        self.sessions.find(client)
    }

    /// A subscription, up to and including the notice that it is over.
    #[inline]
    pub fn subscription(&self, id: SubscriptionId) -> &Subscription {
        &self.subscriptions[id.index()]
    }

    /// What is routed for a subscription. For a member of a group, that is the group's.
    pub fn interest(&self, id: SubscriptionId) -> Interest<'_> {
        self.subscription(self.subscription(id).lead.unwrap_or(id)).interest()
    }

    /// Holds back the answer to the current request, and those after it on its connection.
    pub fn defer(&mut self) -> Ticket {
        self.answers.hold()
    }

    /// Lifts a hold. If any hold ends in a refusal, that is the request's answer.
    pub fn complete(&mut self, ticket: Ticket, result: Result<(), Refusal>) {
        self.answers.complete(ticket, result);
        self.attention = true;
    }

    /// Lifts a hold that an earlier call put on a command, and gives its reply.
    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        let result = reply.map(|body| {
            if let Some(exchange) = self.exchange(&ticket) {
                exchange.body = body;
            }
        });
        self.complete(ticket, result);
    }

    /// Lets a session outlive its connection, and says what its queue then does when it is full.
    /// `None` takes that back.
    pub fn keep(&mut self, session: SessionId, overflow: Option<Overflow>) {
        self.sessions[session].kept = overflow;
    }

    /// Publishes an event, after the one being routed.
    pub fn publish(&mut self, event: SharedEvent) {
        self.act(Action::Publish(event, self.causes));
    }

    /// Publishes an event that has been [admitted](crate::plugin::Gates::admit) already.
    pub fn route(&mut self, event: SharedEvent) {
        self.act(Action::Route(event));
    }

    /// Has commands [resumed](crate::plugin::Command::resume) once no request is being served.
    pub fn ask_for_gates(&mut self) {
        (self.wants_gates, self.attention) = (true, true);
    }

    /// Has the boundaries asked for events to [resume](crate::plugin::Boundaries::resume).
    pub fn ask_for_crossing(&mut self) {
        self.act(Action::Cross);
    }

    /// Sends an event that a policy was offered, or has made, to the subscription's client.
    pub fn release(&mut self, subscription: SubscriptionId, event: SharedEvent) {
        self.act(Action::Release(subscription, event));
    }

    /// Hands an event that one member could not take back to its shared group.
    pub fn redirect(&mut self, group: &str, event: SharedEvent) {
        self.act(Action::Redirect(group.into(), event));
    }

    /// Gives up an event that a policy held for the subscription which is ending. It goes to
    /// another member if that was one of a shared group, and is otherwise counted as dropped.
    pub fn hand_back(&mut self, event: SharedEvent) {
        self.handed_back.push(event);
    }

    /// Says that there is something new to send to a session.
    pub fn wake(&mut self, session: SessionId) {
        self.act(Action::Wake(session));
    }

    /// Has a session's connection not read until the given time, if its transport can do that.
    pub fn pause(&mut self, session: SessionId, until: Time) {
        if let Some(connection) = self.sessions[session].connection {
            self.act(Action::Pause(connection, until));
        }
    }

    /// Changes how long a session is to last.
    pub fn set_lifetime(&mut self, session: SessionId, lifetime: Lifetime) {
        self.sessions[session].lifetime = lifetime;
    }

    /// Closes a connection.
    pub fn close(&mut self, connection: ConnectionId, reason: Refusal) {
        self.act(Action::Close(connection, reason));
    }

    /// Ends a session that has no connection.
    pub fn end_session(&mut self, session: SessionId) {
        self.act(Action::End(session));
    }

    pub(super) fn act(&mut self, action: Action) {
        self.actions.push_back(action);
        self.attention = true;
    }
}
