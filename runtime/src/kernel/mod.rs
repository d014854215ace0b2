//! The kernel: one single-threaded state machine that is handed requests and the time.
//!
//! It does no I/O and names no feature. Transports call in with what their clients ask, and the
//! kernel calls the product's plug-ins. A plug-in never calls back: it leaves an action in the
//! [`Context`], which the kernel carries out before it returns.

mod admission;
mod answers;
mod census;
mod clock;
mod commands;
mod connect;
mod connect_request;
mod context;
mod crossing;
mod deliver;
mod gates;
mod keepers;
pub mod limits;
mod losses;
mod moving;
mod product;
mod publish;
mod recover;
mod redirect;
mod registry;
mod relay;
mod requested;
mod session;
mod storage;
mod subscribe;
mod subscription;
mod subscription_set;

use slab::Slab;

pub use self::answers::Ticket;
use self::answers::{Pending, Request};
pub use self::census::{Filling, Metric};
use self::connect::Connection;
pub use self::connect::ConnectionId;
pub use self::connect_request::{ConnectRequest, Credentials};
use self::context::Action;
pub use self::context::{Context, ReadRights};
pub use self::product::{Parts, Product};
pub use self::publish::Acknowledge;
pub use self::recover::SavedSession;
pub use self::registry::{Absent, Capability, Kind, Registry};
pub use self::relay::Way;
pub use self::requested::{Keys, SubscriptionRequest};
pub use self::session::{Lifetime, Overflow, Session, SessionId};
pub use self::subscription::{
    RetainHandling, Route, SubscribeOptions, Subscription, SubscriptionId,
};
pub use crate::plugin::counters::Counters;
use crate::plugin::{Answer, Tag, Transport};
use crate::plugin::{
    Completion, Core, Groups, Interest, Lifecycle, Notice, Outcome, QosHandler, Store,
};
use crate::types::event::QoS;
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::{Time, Timers, earliest};

/// The most pages and batches taken from the store at a stretch, so that a long replay takes
/// turns with live traffic.
const COMPLETIONS_AT_A_STRETCH: usize = 16;

/// A broker without its sockets.
pub struct Kernel<P: Product> {
    transports: P::Transports,
    inputs: P::Inputs,
    cores: P::Cores,
    visibility: P::Visibility,
    selector: P::Selector,
    outputs: P::Outputs,
    policies: P::Policies,
    groups: P::Groups,
    qos_handler: P::QosHandler,
    services: P::Services,
    commands: P::Commands,
    limits: limits::Settings,
    cx: Context,
    connections: Slab<Connection>,
    /// By subscription.
    operator_timers: Timers,
    /// Numbers connections and rounds of routing.
    serial: u64,
    next_census: Time,
    scratch: Scratch,
}

/// Buffers that the message path reuses instead of allocating.
#[derive(Default)]
struct Scratch {
    routes: Vec<Route>,
    identifiers: Vec<u32>,
    prefix: String,
}

/// Calls a [`Lifecycle`] method on each of the kernel's plug-ins, in the order of the message
/// path, and gives the results as an array.
macro_rules! on_each_part {
    ($kernel:ident.$method:ident $arguments:tt) => {
        on_each_part!($kernel.$method $arguments for transports inputs cores visibility selector
            outputs policies groups qos_handler services commands)
    };
    ($kernel:ident.$method:ident $arguments:tt for $($part:ident)*) => {
        [$($kernel.$part.$method $arguments),*]
    };
}

impl<P: Product> Kernel<P> {
    /// A kernel without clients, whose clock shows `now`. One with a store must then be
    /// [started](Self::start).
    pub fn new(parts: Parts<P>, now: Time) -> Self {
        Self::with_registry(parts, P::REGISTRY, now)
    }

    /// As [`new`](Self::new), for a product whose plug-ins' names are not known until it runs.
    pub fn with_registry(parts: Parts<P>, registry: Registry, now: Time) -> Self {
        Self {
            transports: parts.transports,
            inputs: parts.inputs,
            cores: parts.cores,
            visibility: parts.visibility,
            selector: parts.selector,
            outputs: parts.outputs,
            policies: parts.policies,
            groups: parts.groups,
            qos_handler: parts.qos_handler,
            services: parts.services,
            commands: parts.commands,
            limits: parts.limits,
            cx: Context::new(registry, Box::new(parts.store), now),
            connections: Slab::new(),
            operator_timers: Timers::default(),
            serial: 0,
            next_census: Time::default(),
            scratch: Scratch::default(),
        }
    }

    /// The time that it was last handed.
    #[inline]
    pub fn now(&self) -> Time {
        self.cx.now()
    }

    /// The state of one of the product's transports.
    ///
    /// # Panics
    ///
    /// If the product was composed without it.
    #[inline(always)]
    pub fn transport<T: Transport>(&mut self) -> &mut T {
        self.transports.find().expect("a transport's edge runs only in a product that has it")
    }

    /// Whether the product can do something, or else the refusal that names what to add.
    pub fn require(&self, capability: Capability) -> Result<(), Refusal> {
        if self.has(capability) { Ok(()) } else { Err(P::REGISTRY.lacks(capability)) }
    }

    /// Whether the product can do something.
    pub fn has(&self, capability: Capability) -> bool {
        match capability {
            Capability::Wildcards => self.cores.cost(&Interest::in_topic("#")).is_some(),
            Capability::Acknowledgements => P::QosHandler::MAX_QOS > QoS::AtMostOnce,
            Capability::SharedSubscriptions => P::Groups::AVAILABLE,
            _ => P::REGISTRY.provides(Kind::Capability, capability.name()),
        }
    }

    /// Begins a turn: sets the clock, fires what is due, and takes what the store has finished.
    pub fn advance(&mut self, now: Time) {
        self.cx.now = self.cx.now.max(now);
        if self.timer_deadline().is_some_and(|deadline| deadline <= self.now()) {
            self.tick_operators();
            self.notify(&Notice::Tick);
            if self.cx.losses.deadline().is_some_and(|due| due <= self.now()) {
                self.cx.report_losses();
            }
        }
        self.cx.attention = true;
        self.settle();
    }

    /// Ends a turn, so that the store can commit what the turn has written.
    pub fn end_turn(&mut self) {
        self.refresh_stored_clock();
        self.cx.storage.end_turn(self.cx.now);
    }

    /// When it next needs [`advance`](Self::advance), even if no client stirs.
    pub fn deadline(&self) -> Option<Time> {
        if self.cx.attention { Some(self.now()) } else { self.timer_deadline() }
    }

    /// Whether every request is answered, and every connected client has acknowledged all that
    /// it is owed.
    pub fn is_drained(&self) -> bool {
        let mut connected = self.connections.iter().filter_map(|(_, c)| c.session());
        self.cx.answers.is_idle()
            && self.cx.storage.is_idle()
            && connected.all(|session| self.qos_handler.is_drained(session))
    }

    /// Tells the plug-ins that the broker has read its files again.
    pub fn reloaded(&mut self) {
        self.notify(&Notice::Reloaded);
        self.settle();
    }

    /// Closes every connection, because the broker is stopping.
    pub fn stop(&mut self) {
        self.notify(&Notice::Stopping);
        self.settle();
        let reason = Refusal::new(Cause::Stopping, "the broker is stopping");
        let open: Vec<_> = self.connections.iter().map(|(index, _)| index).collect();
        for index in open {
            self.close(ConnectionId::from_index(index), &reason);
        }
        self.cx.report_losses();
    }

    fn timer_deadline(&self) -> Option<Time> {
        let own = earliest(self.operator_timers.next(), self.cx.losses.deadline());
        on_each_part!(self.deadline()).into_iter().fold(own, earliest)
    }

    fn notify(&mut self, notice: &Notice<'_>) {
        on_each_part!(self.notice(notice, &mut self.cx));
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Finishes whatever plug-ins have left for the kernel. Every entry point ends with this.
    #[inline(always)]
    fn settle(&mut self) {
        if self.cx.attention {
            self.settle_now();
        }
    }

    fn settle_now(&mut self) {
        for _ in 0..COMPLETIONS_AT_A_STRETCH {
            self.run_actions();
            while let Some(unique) = self.cx.answers.failed.pop() {
                self.forget_failed(&unique);
            }
            self.resume_commands();
            while let Some((connection, pending)) = self.cx.answers.pop_ready() {
                self.conclude(connection, pending);
                self.run_actions();
            }
            match self.cx.storage.poll(self.cx.now) {
                Some(Completion::Batch(batch, result)) => {
                    self.cx.complete_batch(batch, &result);
                    self.notify(&Notice::Written(batch, &result));
                }
                Some(Completion::Read(id, page)) => self.notify(&Notice::Read(id, &page)),
                None if self.cx.wants_gates => {}
                None => return self.cx.attention = false,
            }
        }
        self.run_actions();
    }

    /// Ids are only reused by requests, and no request runs in here, so an action cannot mistake
    /// a newcomer for a session or subscription that an earlier action has ended.
    fn run_actions(&mut self) {
        while let Some(action) = self.cx.actions.pop_front() {
            match action {
                Action::Publish(event, causes) => self.publish_unanswered(&event, causes),
                Action::Route(event) => self.route_unanswered(&event),
                Action::Release(subscription, event) => self.release_held(subscription, &event),
                Action::Redirect(group, event) => self.redirect(&group, &event),
                Action::Reoffer(group, event) => self.reoffer(&group, &event),
                Action::Wake(session) if self.is_mailbox(session) => {
                    self.send_retained_to_mailbox(session)
                }
                Action::Wake(session) => self.pump(session),
                Action::Close(connection, reason) => self.shut(connection, &reason),
                Action::Keeping(errand) => self.run_errand(errand),
                Action::End(session) => self.end_session(session),
                Action::SettleReply(by, id, receipt) => {
                    self.notify(&Notice::ReplySettled(by, id, receipt))
                }
                Action::Pause(connection, until) => self.transports.pause(connection, until),
                Action::Cross => self.cross(),
                Action::Census if Counters::ARE_KEPT => self.take_census(),
                Action::Census => {}
            }
        }
    }

    /// Ends the current request: answers it now if nothing holds it or is ahead of it.
    #[inline]
    fn finish(&mut self, on: ConnectionId, tag: Tag, request: Result<Request, Refusal>) {
        match self.cx.answers.end(on, tag, request) {
            Ok(Some(pending)) => self.conclude(on, pending),
            Ok(None) => {}
            Err(too_many) => self.shut(on, &too_many),
        }
    }

    /// Does what is left of a request whose turn has come.
    #[inline]
    fn conclude(&mut self, on: ConnectionId, mut pending: Pending) {
        if P::Store::is_shared()
            && self.connections.get(on.index()).is_some_and(|open| open.serves(pending.lane))
            && let Some(retry) = pending.take_retry()
        {
            return self.retry(on, pending, retry);
        }
        if P::QosHandler::MAX_QOS > QoS::AtMostOnce
            && pending.awaits_receipt()
            && self.connections.get(on.index()).is_some_and(|open| open.serves(pending.lane))
        {
            return self.reply_at_least_once(on, pending);
        }
        let Pending { lane, tag, request, failure, .. } = pending;
        if let (Request::Publish { unique: Some(unique), .. }, Some(_)) = (&request, &failure) {
            self.forget_failed(unique);
        }
        if !self.connections.get(on.index()).is_some_and(|open| open.serves(lane)) {
            return;
        }
        let answer = match (request, failure) {
            (Request::Authenticate(connect_request), None) => {
                return self.follow(on, connect_request, None);
            }
            (Request::Follow(connect_request, waited_for), _) => {
                return self.follow(on, connect_request, Some(waited_for));
            }
            (Request::Admit(connect_request), None) => return self.attach(on, &connect_request),
            (Request::Connect { resumed }, None) => return self.welcome(on, resumed),
            (
                Request::Authenticate(_) | Request::Admit(_) | Request::Connect { .. },
                Some(refusal),
            ) => {
                return self.turn_away(on, &refusal);
            }
            (Request::Subscribe(granted), failure) => {
                return self.confirm(on, tag, *granted, failure);
            }
            (Request::Release(id), _) => return self.transports.release(on, id),
            (Request::Command(exchange), failure) => Ok(Outcome::Replied(exchange.reply(failure))),
            (_, Some(refusal)) => Err(refusal),
            (Request::Publish { heard, .. }, None) => Ok(Outcome::Published { heard }),
            (Request::Remove { existed }, None) => Ok(Outcome::Removed { existed }),
            (Request::Refused | Request::Retry(_), None) => return,
        };
        self.answer(on, tag, answer);
    }

    #[inline]
    fn answer(&mut self, on: ConnectionId, tag: Tag, answer: Answer) {
        if let Err(reason) = self.transports.answer(on, tag, answer) {
            self.shut(on, &reason);
        }
    }
}
