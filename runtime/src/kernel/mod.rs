//! The kernel: one single-threaded state machine that is handed requests and the time.
//!
//! It does no I/O and names no feature. Drivers call in with what their clients ask, and the
//! kernel calls the product's features. A feature never calls back: it leaves an action in the
//! [`Context`], which the kernel carries out before it returns.
//!
//! Every event comes in through `ingress`, and reaches a client only through `gate`.

#[cfg(feature = "_allowance")]
mod allowance;
#[cfg(feature = "_access")]
mod authenticate;
#[cfg(feature = "_boundaries")]
mod branching;
mod clock;
#[cfg(feature = "_foreign")]
mod cluster;
mod commands;
mod connect;
mod crossing;
mod deliver;
mod endings;
#[cfg(feature = "admin")]
mod explain;
mod fan_out;
mod gate;
#[cfg(feature = "_metrics")]
mod gauges;
#[cfg(feature = "history")]
mod history;
#[cfg(feature = "_import")]
mod import;
mod ingress;
#[cfg(feature = "_requests")]
mod lend;
#[cfg(feature = "listeners")]
mod listeners;
#[cfg(feature = "_mailboxes")]
mod mailboxes;
mod memory;
#[cfg_attr(
    not(all(feature = "_allowance", feature = "_durable", feature = "_filter")),
    path = "no_operator_state.rs"
)]
mod operator_state;
#[cfg_attr(not(feature = "_allowance"), path = "no_operators.rs")]
mod operators;
mod plan;
mod product;
mod publish;
mod queues;
#[cfg(feature = "_redirects")]
mod redirect;
#[cfg(feature = "_store")]
mod restore;
#[cfg(feature = "_mailboxes")]
mod retry;
mod start;
#[cfg(feature = "_durable")]
mod stored_clock;
mod subscribe;
#[cfg(feature = "_trial")]
mod trial;

use slab::Slab;

use self::connect::Connection;
use self::endings::{Ending, Finish};
use self::fan_out::FanOut;
pub use self::fan_out::WRITE_PER_TURN;
pub use self::ingress::Way;
use self::memory::LastCount;
use self::product::DeliveryRoles;
pub use self::product::{Has, Parts, Product};
pub use self::publish::Acknowledge;
use crate::plugin::context::Action;
use crate::plugin::context::answers::{Pending, Request};
use crate::plugin::{
    Access, Answer, Context, Env, Lifecycle, Outcome, QosHandler, Service, Tag, Transport,
};
#[cfg(feature = "_store")]
use crate::storage::Completion;
use crate::types::event::QoS;
use crate::types::ids::ConnectionId;
use crate::types::refusal::{Cause, Refusal};
use crate::types::registry::Capability;
use crate::types::route::Route;
use crate::types::settings::Limits;
use crate::types::time::{Time, Timers, earliest};

/// The most pages and batches taken from the store at once, so that a long replay takes
/// turns with live traffic.
const COMPLETIONS_AT_A_STRETCH: usize = 16;

/// A broker without its sockets.
pub struct Kernel<P: Product> {
    product: P,
    limits: Limits,
    cx: Context<'static>,
    #[cfg(feature = "_durable")]
    clock: stored_clock::Clock,
    connections: Slab<Connection>,
    /// When each subscription's operator is next due.
    operator_timers: Timers,
    operator_state: operator_state::OperatorState,
    endings: Vec<Ending>,
    #[cfg(feature = "_allowance")]
    sweeps: Vec<allowance::Sweep>,
    last_count: LastCount,
    fan_out: FanOut,
    /// Whether the store has had its time in this turn.
    store_waits: bool,
    /// How many receivers the publish that is being served has gone to.
    receivers: usize,
    /// Numbers connections and rounds of routing.
    serial: u64,
    /// When the gauges may next be measured.
    #[cfg(feature = "_metrics")]
    next_measurement: Time,
    #[cfg(feature = "_access")]
    logins: authenticate::Logins,
    scratch: Scratch,
}

/// Buffers that the message path reuses instead of allocating.
#[derive(Default)]
struct Scratch {
    routes: Vec<Route>,
    identifiers: Vec<u32>,
    prefix: String,
}

impl<P: Product> Kernel<P> {
    /// A kernel without clients, whose clock shows `now`. `env` is what the product's features were
    /// made in. It must then be [started](Self::start).
    pub fn new(product: P, env: Env, limits: Limits, now: Time) -> Self {
        Self {
            product,
            limits,
            cx: Context::new(env, now),
            #[cfg(feature = "_durable")]
            clock: stored_clock::Clock::default(),
            connections: Slab::new(),
            operator_timers: Timers::default(),
            operator_state: operator_state::OperatorState::default(),
            endings: Vec::new(),
            #[cfg(feature = "_allowance")]
            sweeps: Vec::new(),
            last_count: LastCount::default(),
            fan_out: FanOut::default(),
            store_waits: false,
            receivers: 0,
            serial: 0,
            #[cfg(feature = "_metrics")]
            next_measurement: Time::default(),
            #[cfg(feature = "_access")]
            logins: authenticate::Logins::default(),
            scratch: Scratch::default(),
        }
    }

    /// The time that the kernel was last handed.
    #[inline]
    pub fn now(&self) -> Time {
        self.cx.now()
    }

    /// How the broker finds out who its clients are.
    pub fn access(&self) -> &Access {
        &self.cx.access
    }

    /// One of the product's features.
    #[inline(always)]
    pub fn feature<T>(&mut self) -> &mut T
    where
        P: Has<T>,
    {
        self.product.get()
    }

    /// Lends the context, between requests.
    pub fn with_context<T>(&mut self, work: impl FnOnce(&mut Context<'_>) -> T) -> T {
        self.with_product(|_, cx| work(cx))
    }

    /// Lends the product and the context, between requests.
    pub fn with_product<T>(&mut self, work: impl FnOnce(&mut P, &mut Context<'_>) -> T) -> T {
        let outcome = work(&mut self.product, &mut self.cx);
        self.settle();
        outcome
    }

    /// Whether the product can do something, or else the refusal that names what to add.
    pub fn require(&self, capability: Capability) -> Result<(), Refusal> {
        if self.has(capability) { Ok(()) } else { Err(P::REGISTRY.lacks(capability)) }
    }

    /// Whether the product can do something.
    pub fn has(&self, capability: Capability) -> bool {
        P::REGISTRY.has(capability)
    }

    /// Begins a turn: sets the clock, fires what is due, and takes what the store has finished.
    pub fn advance(&mut self, now: Time) {
        self.cx.now = self.cx.now.max(now);
        self.cx.slice.begin_turn();
        self.store_waits = false;
        self.begin_slice();
        if self.timer_deadline().is_some_and(|deadline| deadline <= self.now()) {
            #[cfg(feature = "_access")]
            self.end_expired_logins();
            self.tick_operators();
            self.notify(&Lifecycle::Tick);
            if self.cx.losses.deadline().is_some_and(|due| due <= self.now()) {
                self.cx.report_losses();
            }
        }
        #[cfg(feature = "_access")]
        self.poll_tasks();
        self.cx.attention = true;
        self.settle();
        self.go_on_with_endings(Finish::InSlices);
        #[cfg(feature = "_allowance")]
        self.sweep();
        self.settle();
    }

    /// Begins a time slice. A driver does so for each connection whose input it takes.
    pub fn begin_slice(&mut self) {
        self.cx.slice.begin();
        self.watch_memory();
    }

    /// Says, between two requests of a connection, whether the next must wait for a later turn.
    /// If memory is short, this may close any connection.
    #[inline(always)]
    pub fn must_yield(&mut self) -> bool {
        self.cx.spend(1);
        self.cx.slice.is_reading_due() && {
            self.watch_memory();
            self.cx.is_out_of_time()
        }
    }

    /// Ends a turn, so that the store can commit what the turn has written.
    pub fn end_turn(&mut self) {
        // A count of memory may have evicted some of that state.
        self.store_operator_state();
        #[cfg(feature = "_durable")]
        self.refresh_stored_clock();
        self.cx.storage.end_turn(self.cx.now);
        self.fan_out.end_turn(self.cx.now);
    }

    /// When the kernel next needs [`advance`](Self::advance), even if no client sends anything.
    pub fn deadline(&mut self) -> Option<Time> {
        #[cfg(feature = "_access")]
        if self.cx.tasks.need_turn() {
            return Some(self.now());
        }
        let has_work = self.cx.attention || !self.endings.is_empty();
        #[cfg(feature = "_allowance")]
        let has_work = has_work || !self.sweeps.is_empty();
        if has_work { Some(self.now()) } else { self.timer_deadline() }
    }

    /// Whether every request is answered, and every connected client has acknowledged all
    /// its deliveries.
    pub fn is_drained(&mut self) -> bool {
        let mut connected = self.connections.iter().filter_map(|(_, c)| c.session());
        self.cx.answers.is_idle()
            && self.cx.storage.is_idle()
            && connected.all(|session| self.product.qos_handler().is_drained(session))
    }

    /// Closes every connection, because the broker is stopping.
    pub fn stop(&mut self) {
        self.notify(&Lifecycle::Stopping);
        self.product.stop(&mut self.cx);
        self.settle();
        let reason = Refusal::new(Cause::Stopping, "the broker is stopping");
        let open: Vec<_> = self.connections.iter().map(|(index, _)| index).collect();
        for index in open {
            self.close(ConnectionId::from_index(index), &reason);
        }
        self.go_on_with_endings(Finish::Now);
        self.settle();
        self.cx.report_losses();
    }

    fn timer_deadline(&mut self) -> Option<Time> {
        let own = earliest(self.operator_timers.next(), self.cx.losses.deadline());
        #[cfg(feature = "_access")]
        let own = earliest(own, self.logins.deadline());
        earliest(own, self.product.services().deadline())
    }

    #[inline(never)]
    fn notify(&mut self, event: &Lifecycle<'_>) {
        self.product.services().lifecycle(event, &mut self.cx);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Finishes whatever plug-ins have left for the kernel. Every entry point ends with this, but
    /// for [`subscribe_one`](Self::subscribe_one).
    #[inline(always)]
    pub fn settle(&mut self) {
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
            #[cfg(feature = "_requests")]
            self.resume_commands();
            while let Some((connection, pending)) = self.cx.answers.pop_ready() {
                self.conclude(connection, pending);
                self.run_actions();
            }
            if self.store_waits {
                // `attention` stays set, so the next turn comes at once.
                break;
            }
            match self.cx.storage.poll(self.cx.now) {
                #[cfg(feature = "_store")]
                Some(Completion::Batch(batch, result)) => {
                    self.cx.complete_batch(batch, &result);
                    self.notify(&Lifecycle::Written(batch, &result));
                }
                #[cfg(feature = "_store")]
                Some(Completion::Read(id, page)) => self.notify(&Lifecycle::Read(id, &page)),
                None if self.cx.wants_gates => {}
                None => return self.cx.attention = false,
            }
            self.cx.spend_unknown();
            self.store_waits = self.cx.is_out_of_time();
        }
        self.run_actions();
    }

    /// Carries out what features have asked for. Ids are only reused by requests, and none runs in
    /// here, so no action can mistake a new session or subscription for one that has ended.
    fn run_actions(&mut self) {
        let mut credit = publish::MAX_CAUSED;
        while let Some(action) = self.cx.actions.pop_front() {
            match action {
                Action::Publish(event, causes) => {
                    self.publish_for_plugin(&event, causes, &mut credit)
                }
                Action::Route(event) => self.route_admitted(&event),
                Action::Release(subscription, event) => self.release_held(subscription, &event),
                #[cfg(feature = "_redirects")]
                Action::Redirect(group, event) => self.redirect(&group, &event),
                #[cfg(feature = "_redirects")]
                Action::Reoffer(group, event) => self.reoffer(&group, &event),
                #[cfg(feature = "_mailboxes")]
                Action::Wake(session) if self.is_mailbox(session) => {
                    self.send_retained_to_mailbox(session)
                }
                Action::Wake(session) => self.pump(session),
                Action::Close(connection, reason) => self.shut(connection, &reason),
                #[cfg(feature = "_mailboxes")]
                Action::Unsubscribe(mailbox, name) => self.unsubscribe_mailbox(mailbox, &name),
                #[cfg(feature = "_mailboxes")]
                Action::Tell(session, event) => self.tell(session, event),
                Action::End(session) => self.end_session(session),
                #[cfg(feature = "_allowance")]
                Action::Overdrawn(session) => self.throttle(session),
                Action::SettleReply(by, id, receipt) => {
                    self.notify(&Lifecycle::ReplySettled(by, id, receipt))
                }
                Action::Pause(connection, until) => {
                    self.product.transports().pause(connection, until)
                }
                #[cfg(feature = "_boundaries")]
                Action::Cross => self.cross(),
                #[cfg(feature = "_metrics")]
                Action::Measure => self.measure(),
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
    #[cfg_attr(not(feature = "_mailboxes"), allow(unused_mut, reason = "nothing is retried"))]
    fn conclude(&mut self, on: ConnectionId, mut pending: Pending) {
        #[cfg(feature = "_mailboxes")]
        if self.cx.store_is_shared()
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
            (Request::Takeover(connect_request, waited_for), _) => {
                return self.begin_takeover(on, connect_request, Some(waited_for));
            }
            (Request::Admit(connect_request), None) => return self.attach(on, connect_request),
            (Request::Connect { resumed }, None) => return self.send_connack(on, resumed),
            (Request::Admit(_) | Request::Connect { .. }, Some(refusal)) => {
                return self.refuse_connect(on, &refusal);
            }
            (Request::Subscribe(granted), failure) => {
                return self.confirm(on, tag, *granted, failure);
            }
            (Request::Release(id), _) => return self.product.transports().release(on, id),
            (Request::Command(exchange), failure) => Ok(Outcome::Replied(exchange.reply(failure))),
            (_, Some(refusal)) => Err(refusal),
            (Request::Publish { heard, .. }, None) => Ok(Outcome::Published { heard }),
            (Request::Remove { existed }, None) => Ok(Outcome::Removed { existed }),
            (Request::Refused | Request::Retry(_), None) => return,
        };
        self.answer(on, tag, answer);
    }

    #[inline(always)]
    fn answer(&mut self, on: ConnectionId, tag: Tag, answer: Answer) {
        let sent = self.product.transports().answer(on, tag, answer);
        if let Err(reason) = sent {
            self.shut(on, &reason);
        }
    }
}
