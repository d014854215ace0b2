//! What a plug-in may see and do while the kernel calls it.

#[cfg(feature = "_store")]
mod administration;
#[cfg(feature = "_allowance")]
pub(crate) mod allowance;
pub(crate) mod answers;
#[cfg_attr(not(feature = "_metrics"), path = "no_counters.rs")]
mod counters;
#[cfg(feature = "admin")]
pub(crate) mod incidents;
#[cfg(feature = "listeners")]
mod listeners;
mod losses;
pub(crate) mod memory;
mod metric;
#[cfg(feature = "extension")]
#[cfg_attr(feature = "_guest", path = "guest_records.rs")]
mod records;
pub(crate) mod requests;
#[cfg_attr(not(feature = "_access"), path = "no_rights.rs")]
mod rights;
pub(crate) mod session;
mod slice;
#[cfg_attr(not(feature = "_store"), path = "no_storage.rs")]
mod storage;
mod subscription;
mod subscription_set;
#[cfg(feature = "_tasks")]
mod tasks;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;

use slab::Slab;

use self::answers::Answers;
pub use self::answers::Ticket;
pub use self::counters::Counters;
#[cfg(feature = "_metrics")]
pub use self::counters::{BridgeGauges, SinkGauges};
use self::losses::Losses;
pub(crate) use self::losses::Unreadable;
use self::memory::Memory;
pub use self::memory::MemoryLimit;
pub use self::metric::{Filling, Metric};
#[cfg(feature = "extension")]
pub use self::records::Records;
#[cfg(feature = "_store")]
pub use self::session::SavedSession;
pub use self::session::Session;
use self::session::{SessionKind, Sessions};
use self::slice::Slice;
pub use self::slice::Stopwatch;
use self::storage::Storage;
pub use self::subscription::Subscription;
use super::{Access, Env, Interest, Receipt, Reply, ReplyId};
use crate::types::connect_request::Lifetime;
use crate::types::event::{Identity, SharedEvent};
use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::registry::Registry;
use crate::types::settings::Overflow;
use crate::types::time::Time;
use crate::types::topics;

/// What the kernel does for a plug-in, once the call in which the plug-in asked has returned.
pub(crate) enum Action {
    /// Publishes an event. The number is that of the plug-ins' events which have led to it.
    Publish(SharedEvent, u32),
    Route(SharedEvent),
    Release(SubscriptionId, SharedEvent),
    /// Gives a shared group back an event that was queued for one member.
    #[cfg(feature = "_redirects")]
    Redirect(Box<str>, SharedEvent),
    /// The same, for an event that a member's policy held.
    #[cfg(feature = "_redirects")]
    Reoffer(Box<str>, SharedEvent),
    Wake(SessionId),
    Close(ConnectionId, Refusal),
    End(SessionId),
    #[cfg(feature = "_allowance")]
    Overdrawn(SessionId),
    #[cfg(feature = "_mailboxes")]
    Unsubscribe(SessionId, Box<str>),
    #[cfg(feature = "_mailboxes")]
    Tell(SessionId, SharedEvent),
    SettleReply(SessionId, ReplyId, Receipt),
    Pause(ConnectionId, Time),
    #[cfg(feature = "_boundaries")]
    Cross,
    #[cfg(feature = "_metrics")]
    Measure,
}

/// A plug-in's view of the broker.
///
/// A plug-in never calls back into the kernel. What it asks for here is done once its call has
/// returned, and before the client's request is answered.
pub struct Context<'a> {
    /// What the broker counts of itself.
    pub counters: Counters,
    /// Set at the start by the product's scopes, if it has any.
    #[cfg(feature = "_store")]
    pub(crate) partition: Option<Rc<dyn super::Partition>>,
    pub(crate) access: Access,
    #[cfg(feature = "listeners")]
    pub(crate) listeners: super::NamedListeners,
    /// Whether any session has a mount point, or has lost its listener.
    #[cfg(feature = "listeners")]
    pub(crate) confines_readers: bool,
    pub(crate) now: Time,
    pub(crate) waker: Waker,
    registry: &'a Registry,
    pub(crate) configured: Vec<&'static str>,
    #[cfg(feature = "_access")]
    authorizers: Vec<(&'static str, Box<dyn super::Authorizer>)>,
    #[cfg(feature = "_access")]
    trusted: Vec<String>,
    #[cfg(feature = "_requests")]
    pub(crate) resumers: Vec<Rc<std::cell::RefCell<dyn crate::plugin::Resume>>>,
    queue_limits: Vec<(String, u64)>,
    pub(crate) sessions: Sessions,
    pub(crate) subscriptions: Slab<Subscription>,
    pub(crate) answers: Answers,
    pub(crate) storage: Storage,
    pub(crate) losses: Losses,
    #[cfg(feature = "admin")]
    pub(crate) incidents: incidents::Incidents,
    /// `admin.users`, in a product that has that setting.
    #[cfg(feature = "_store")]
    administrators: Option<Vec<String>>,
    pub(crate) memory: Memory,
    pub(crate) slice: Slice,
    #[cfg(feature = "_allowance")]
    pub(crate) allowances: allowance::Allowances,
    #[cfg(feature = "_tasks")]
    pub(crate) tasks: tasks::Tasks,
    #[cfg(feature = "extension")]
    records: records::Table,
    pub(crate) actions: VecDeque<Action>,
    /// How many plug-ins' events have led to the one being routed, itself included.
    pub(crate) causes: u32,
    /// What a policy held for the subscription that is being removed.
    #[cfg(feature = "_redirects")]
    pub(crate) handed_back: Vec<SharedEvent>,
    /// Whom the output filters are being asked about.
    pub(crate) receiver: Option<SessionId>,
    /// Why the broker is closing the connection that services are being told of.
    pub(crate) disconnect_reason: Option<Refusal>,
    /// Whether commands are to be resumed.
    pub(crate) wants_gates: bool,
    /// Whether anything may be left for the kernel to finish. The message path checks only this.
    pub(crate) attention: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(env: Env, now: Time) -> Self {
        Self {
            counters: Counters::default(),
            #[cfg(feature = "_store")]
            partition: None,
            access: env.access,
            #[cfg(feature = "listeners")]
            listeners: env.listeners,
            #[cfg(feature = "listeners")]
            confines_readers: false,
            now,
            waker: Waker::noop().clone(),
            registry: env.registry,
            configured: env.configured,
            #[cfg(feature = "_access")]
            authorizers: env.authorizers,
            #[cfg(feature = "_access")]
            trusted: env.trusted,
            #[cfg(feature = "_requests")]
            resumers: env.resumers,
            queue_limits: env.queue_limits,
            sessions: Sessions::new(env.hasher),
            subscriptions: Slab::new(),
            answers: Answers::default(),
            #[cfg(feature = "_store")]
            storage: Storage::new(env.store),
            #[cfg(not(feature = "_store"))]
            storage: Storage::default(),
            losses: Losses::default(),
            #[cfg(feature = "admin")]
            incidents: Default::default(),
            #[cfg(feature = "_store")]
            administrators: env.administrators,
            memory: Memory::new(env.memory),
            slice: Slice::new(env.stopwatch),
            #[cfg(feature = "_allowance")]
            allowances: allowance::Allowances::default(),
            #[cfg(feature = "_tasks")]
            tasks: tasks::Tasks::default(),
            #[cfg(feature = "extension")]
            records: records::Table::default(),
            actions: VecDeque::new(),
            causes: 0,
            #[cfg(feature = "_redirects")]
            handed_back: Vec::new(),
            receiver: None,
            disconnect_reason: None,
            wants_gates: false,
            attention: false,
        }
    }

    /// The broker's time. Use it in place of the system's, so that tests can simulate it.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// What another thread wakes when it has brought a plug-in's deadline forward.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// How the broker finds out who its clients are.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// In [`OutputFilter::outbound`](super::OutputFilter::outbound), the receiver's session.
    pub fn receiver(&self) -> Option<&Session> {
        #[cfg(feature = "_guest")]
        crate::query::wasm::imports::deny("see sessions");
        self.receiver.and_then(|session| self.sessions.get(session))
    }

    /// In [`Service::disconnected`](super::Service::disconnected), why the broker closed the
    /// connection. There is none if the client closed it, or lost it.
    pub fn disconnect_reason(&self) -> Option<&Refusal> {
        self.disconnect_reason.as_ref()
    }

    /// How many events on `topic` may wait for one receiver, if the operator has set a limit.
    #[inline(always)]
    pub(crate) fn queue_limit(&self, topic: &str) -> Option<u64> {
        let mut limits = self.queue_limits.iter().filter(|_| cfg!(feature = "_queue_limits"));
        limits.find(|(filter, _)| topics::matches(filter, topic)).map(|(_, most)| *most)
    }

    /// All the subscriptions of a session.
    pub fn subscriptions_of(&self, session: SessionId) -> impl Iterator<Item = &Subscription> {
        self.sessions[session].subscriptions.iter().map(|id| self.subscription(*id))
    }

    /// The topic filter under which to look for stored events that may reach `filter`.
    #[doc(hidden)]
    #[cfg(feature = "_store")]
    pub fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str> {
        self.partition.as_ref().map_or(filter.into(), |partition| partition.widen(filter))
    }

    /// What the product has and lacks.
    pub fn registry(&self) -> &'a Registry {
        self.registry
    }

    /// A session, up to and including its `Lifecycle::Ended`.
    ///
    /// # Panics
    ///
    /// After that.
    #[inline]
    pub fn session(&self, id: SessionId) -> &Session {
        &self.sessions[id]
    }

    /// All sessions, those of plug-ins and of single requests included.
    pub fn sessions(&self) -> impl Iterator<Item = (SessionId, &Session)> {
        #[cfg(feature = "_guest")]
        crate::query::wasm::imports::deny("see sessions");
        self.sessions.iter()
    }

    /// Those whose index is at least `first`, for a search that takes several turns.
    #[cfg(feature = "console")]
    pub(crate) fn sessions_from(
        &self,
        first: usize,
    ) -> impl Iterator<Item = (SessionId, &Session)> {
        let ids = (first..self.sessions.capacity()).map(SessionId::from_index);
        ids.filter_map(|id| Some((id, self.sessions.get(id)?)))
    }

    /// The session of a client id.
    pub fn find_session(&self, client: &str) -> Option<SessionId> {
        #[cfg(feature = "_guest")]
        crate::query::wasm::imports::deny("see sessions");
        self.sessions.find(client)
    }

    /// A subscription, up to and including its `Lifecycle::Unsubscribed`.
    ///
    /// # Panics
    ///
    /// After that.
    #[inline]
    pub fn subscription(&self, id: SubscriptionId) -> &Subscription {
        &self.subscriptions[id.index()]
    }

    /// What is routed for a subscription. For a member of a group, that is the group's.
    #[doc(hidden)]
    #[cfg(feature = "_links")]
    pub fn interest(&self, id: SubscriptionId) -> Interest<'_> {
        self.subscription(self.subscription(id).lead.unwrap_or(id)).interest()
    }

    /// Holds back the answer to the current request, and those after it on its connection.
    pub fn defer(&mut self) -> Ticket {
        #[cfg(feature = "_guest")]
        crate::query::wasm::imports::deny("answer later");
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

    /// Makes a session persistent, and says what its queue then does when it is full.
    /// `None` takes that back.
    #[doc(hidden)]
    pub fn keep(&mut self, session: SessionId, overflow: Option<Overflow>) {
        self.sessions[session].kept = overflow;
    }

    /// Publishes an event, once the present one has been routed. It passes the input filters like
    /// any other. A chain of events that cause one another is cut after 1,024, or once it has
    /// branched into 10,000, and that is logged.
    pub fn publish(&mut self, event: SharedEvent) {
        self.act(Action::Publish(event, self.causes));
    }

    /// Publishes an event that has been [admitted](crate::plugin::Gates::admit) already.
    #[doc(hidden)]
    #[cfg(any(feature = "_requests", feature = "bridge"))]
    pub fn route(&mut self, event: SharedEvent) {
        self.act(Action::Route(event));
    }

    /// Has commands [resumed](crate::plugin::Resume::resume) once no request is being served.
    #[doc(hidden)]
    #[cfg(feature = "_requests")]
    pub fn ask_for_gates(&mut self) {
        (self.wants_gates, self.attention) = (true, true);
    }

    /// Has the kernel ask the boundaries for events to [resume](crate::plugin::Boundaries::resume).
    #[doc(hidden)]
    #[cfg(feature = "_boundaries")]
    pub fn ask_for_crossing(&mut self) {
        self.act(Action::Cross);
    }

    /// Sends an event that a policy was offered, or has made, to the subscription's client.
    #[doc(hidden)]
    pub fn release(&mut self, subscription: SubscriptionId, event: SharedEvent) {
        self.act(Action::Release(subscription, event));
    }

    /// Hands an event that one member could not take back to its shared group.
    #[doc(hidden)]
    #[cfg(feature = "_redirects")]
    pub fn redirect(&mut self, group: &str, event: SharedEvent) {
        self.act(Action::Redirect(group.into(), event));
    }

    /// Gives up an event that a policy held for the subscription which is ending. It goes to
    /// another member if that was one of a shared group, and is otherwise counted as dropped.
    #[doc(hidden)]
    #[cfg(feature = "_redirects")]
    pub fn hand_back(&mut self, event: SharedEvent) {
        self.handed_back.push(event);
    }

    /// Says that there is something new to send to a session.
    pub fn wake(&mut self, session: SessionId) {
        self.act(Action::Wake(session));
    }

    /// Stops reading a session's connection until the given time, if its transport can do that.
    pub fn pause(&mut self, session: SessionId, until: Time) {
        if let Some(connection) = self.sessions[session].connection {
            self.act(Action::Pause(connection, until));
        }
    }

    /// Changes how long a session is to last.
    #[doc(hidden)]
    #[cfg(feature = "_links")]
    pub fn set_lifetime(&mut self, session: SessionId, lifetime: Lifetime) {
        self.sessions[session].lifetime = lifetime;
    }

    /// Closes a connection.
    pub fn close(&mut self, connection: ConnectionId, reason: Refusal) {
        self.act(Action::Close(connection, reason));
    }

    /// Disconnects the client with this id, and says whether it was connected. It is told `reason`,
    /// and its will is published. A persistent session stays.
    #[cfg(not(feature = "_guest"))]
    pub fn disconnect(&mut self, client: &str, reason: Refusal) -> bool {
        let on = self.find_session(client).and_then(|session| self.session(session).connection());
        on.inspect(|on| self.close(*on, reason)).is_some()
    }

    /// Makes a session that sees events as `identity` does, but that no client can connect to. It
    /// lasts until it is [ended](Self::end_session).
    #[doc(hidden)]
    #[cfg(feature = "_mailboxes")]
    pub fn open_mailbox(&mut self, name: &str, identity: Rc<Identity>) -> SessionId {
        let serial = self.new_serial();
        self.storage.name_mailbox(serial, name);
        self.sessions.insert(identity, serial, SessionKind::Mailbox)
    }

    /// Removes a mailbox's subscription.
    #[doc(hidden)]
    #[cfg(feature = "_mailboxes")]
    pub fn unsubscribe(&mut self, mailbox: SessionId, name: &str) {
        self.act(Action::Unsubscribe(mailbox, name.into()));
    }

    /// Sends an event to a session's connection as a reply is sent: the connection gets it, or is
    /// closed.
    #[doc(hidden)]
    #[cfg(feature = "_mailboxes")]
    pub fn tell(&mut self, session: SessionId, event: SharedEvent) {
        self.act(Action::Tell(session, event));
    }

    /// Ends a session that has no connection.
    pub fn end_session(&mut self, session: SessionId) {
        self.act(Action::End(session));
    }

    pub(crate) fn act(&mut self, action: Action) {
        self.actions.push_back(action);
        self.attention = true;
    }
}
