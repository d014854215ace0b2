//! Policies that hold events back. Their adapter bounds what they hold for each client, and keeps
//! it through a restart wherever a session's queue would be kept.

mod held_events;
mod load;
mod records;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use self::held_events::{HeldEvents, NO_ROOM};
use self::load::{Load, Total};
use self::records::{Records, Saved};
use super::{MakePolicy, Plugin, Policy, Recipe};
use crate::plugin::{Context, Env, Lifecycle, Pace, Policies, Service};
use crate::query::stream::Results;
use crate::storage::{Batch, Change, TableName};
use crate::types::event::{Event, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::settings::Overflow;
use crate::types::time::{Time, Timers};

/// How often a policy that waits for a failing store looks at it again.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// No more policies get their tick in a turn once they have given so many events. The kernel sends
/// those only afterwards, so the clock cannot tell.
const RELEASES_PER_TURN: usize = 4096;

/// A policy that holds each event until it [lets it go](Results::let_go). Unless it waits for
/// room, it gets an early [`tick`](Policy::tick) when its client is at its limits, and must give
/// what it holds.
pub trait Holding: Policy + MakePolicy {
    /// Whether it gives events only when it is [asked](Self::give_next).
    const WAITS_FOR_ROOM: bool = false;

    /// Gives one event, since its client could take one at once.
    fn give_next(&mut self, _out: &mut Results) {}

    /// Gives up an event that waits for room.
    fn forget(&mut self, _event: &SharedEvent) {}
}

/// What one policy may hold for one client.
#[derive(Clone, Debug)]
pub struct HoldingLimits {
    /// In events.
    pub max_events: usize,
    /// In bytes.
    pub max_size: u64,
}

/// Offers the policy `P`, and keeps one for each subscription that names it.
pub struct AsHolding<P: Plugin> {
    recipe: Recipe<P>,
    limits: HoldingLimits,
    /// From when it is attached until its subscription is announced: a policy and its arguments.
    newcomer: Option<(P, Box<str>)>,
    by_subscription: HashMap<SubscriptionId, HeldEvents<P>>,
    clients: HashMap<SessionId, Client>,
    total: Rc<Total>,
    /// The subscriptions that must hear of the store's batches.
    awaiting_store: BTreeSet<SubscriptionId>,
    /// When each subscription's policy is next due.
    timers: Timers,
    /// Until all are recovered: the serial numbers of the sessions that have been restored.
    restored: HashSet<u64>,
}

#[derive(Default)]
struct Client {
    load: Rc<Load>,
    /// Its subscriptions with events that wait for room. They take turns.
    waiting: BTreeSet<SubscriptionId>,
    last_served: Option<SubscriptionId>,
}

impl<P: Holding> AsHolding<P> {
    const TABLE: TableName = TableName(P::MANIFEST.name);

    /// An adapter that holds no events yet.
    pub fn with_limits(limits: HoldingLimits, env: &Env) -> Self {
        Self {
            recipe: Recipe { settings: P::Settings::default(), services: env.services() },
            limits,
            newcomer: None,
            by_subscription: HashMap::default(),
            clients: HashMap::default(),
            total: Rc::default(),
            awaiting_store: BTreeSet::new(),
            timers: Timers::default(),
            restored: HashSet::default(),
        }
    }

    fn make(recipe: &Recipe<P>, arguments: &str) -> Result<P, Refusal> {
        P::make(&recipe.settings, &recipe.services, arguments)
    }

    fn advance(&mut self, id: SubscriptionId, cx: &mut Context<'_>) {
        let Some(held_events) = self.by_subscription.get_mut(&id) else { return };
        if !held_events.is_stalled(cx) {
            held_events.advance(&self.limits, cx);
        }
        self.schedule(id, cx);
    }

    /// Notes what a subscription waits for.
    fn schedule(&mut self, id: SubscriptionId, cx: &Context<'_>) {
        let Some(held_events) = self.by_subscription.get(&id) else { return };
        let is_stalled = held_events.is_stalled(cx);
        let due =
            if is_stalled { Some(cx.now() + RETRY_AFTER) } else { held_events.policy.deadline() };
        self.timers.set(id.index(), due.map(|due| due.max(cx.now().next())));
        if held_events.awaits_store() {
            self.awaiting_store.insert(id);
        }
        if P::WAITS_FOR_ROOM
            && let Some(Client { waiting, .. }) = self.clients.get_mut(&held_events.session)
        {
            _ = if is_stalled || held_events.is_empty() {
                waiting.remove(&id)
            } else {
                waiting.insert(id)
            };
        }
    }

    fn complete(&mut self, batch: Batch, is_safe: bool, cx: &mut Context<'_>) {
        for id in std::mem::take(&mut self.awaiting_store) {
            let Some(held_events) = self.by_subscription.get_mut(&id) else { continue };
            if is_safe {
                held_events.confirm(batch, cx);
            } else if let Ok(fresh) = Self::make(&self.recipe, &held_events.arguments) {
                held_events.roll_back(batch, fresh);
            }
            self.advance(id, cx);
        }
    }

    /// Offers again what was held when the broker stopped.
    fn recover(&mut self, cx: &mut Context<'_>) {
        let restored = std::mem::take(&mut self.restored);
        // Without the feature that restores sessions, it is not known which of them have ended.
        if !cx.registry().has(Capability::PersistentSessions) {
            return;
        }
        let records = cx.recover(Self::TABLE);
        if records.is_empty() {
            return;
        }
        let mut owners: HashMap<_, _> =
            self.by_subscription.values_mut().map(|it| (it.records.prefix(), it)).collect();
        let mut publisher = Rc::default();
        for record in records {
            match Saved::read(&record, &mut publisher) {
                None => log::error!("{}", record.damage()),
                Some(Saved { session_serial, prefix, number, event: Some(event) })
                    if restored.contains(&session_serial) =>
                {
                    // A subscription that this product cannot serve keeps its records.
                    if let Some(held_events) = owners.get_mut(prefix) {
                        held_events.restore(number, event);
                    }
                }
                Some(_) => _ = cx.write(Change::Delete(Self::TABLE, record.key)),
            }
        }
        for id in self.by_subscription.keys().copied().collect::<Vec<_>>() {
            self.advance(id, cx);
        }
    }
}

impl<P: Holding> Service for AsHolding<P> {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Subscribed(session, id) => {
                if let Some(call) = self.newcomer.take() {
                    let load = Rc::clone(&self.clients.entry(session).or_default().load);
                    let records = Records::of(Self::TABLE, session, id, cx);
                    self.by_subscription.insert(
                        id,
                        HeldEvents::new(
                            (session, id),
                            call,
                            records,
                            (load, Rc::clone(&self.total)),
                        ),
                    );
                }
            }
            Lifecycle::Unsubscribed(session, id) => {
                if let Some(held_events) = self.by_subscription.remove(&id) {
                    held_events.end(cx);
                    self.timers.set(id.index(), None);
                    self.awaiting_store.remove(&id);
                    let waiting = &mut self.clients.entry(session).or_default().waiting;
                    // Its timer may have been the one by which the others were to go on.
                    if waiting.remove(&id) && !waiting.is_empty() {
                        cx.wake(session);
                    }
                }
            }
            Lifecycle::Ended(session) => _ = self.clients.remove(&session),
            Lifecycle::Tick => {
                while let Some(index) = self.timers.pop_due(cx.now()) {
                    self.advance(SubscriptionId::from_index(index), cx);
                    if cx.actions.len() >= RELEASES_PER_TURN || cx.is_out_of_time() {
                        break;
                    }
                }
            }
            Lifecycle::CountMemory => {
                let tables = self.by_subscription.capacity() * size_of::<HeldEvents<P>>();
                cx.count_state(self.total.bytes() + tables as u64);
            }
            Lifecycle::Written(batch, result) => self.complete(batch, result.is_ok(), cx),
            Lifecycle::Restored(session) => _ = self.restored.insert(cx.session(session).serial()),
            Lifecycle::Recovered => self.recover(cx),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.timers.next()
    }
}

impl<P: Holding> Policies for AsHolding<P> {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        Some(Self::make(self.recipe.if_named(name)?, arguments).map(|_| Pace::Managed))
    }

    fn attach(&mut self, _: SubscriptionId, name: &str, arguments: &str) {
        let made = self.recipe.if_named(name).and_then(|it| Self::make(it, arguments).ok());
        self.newcomer = made.map(|policy| (policy, arguments.into()));
    }

    fn check_room(&self, subscription: SubscriptionId, cx: &Context<'_>) -> Result<(), Refusal> {
        let Some(held_events) = self.by_subscription.get(&subscription) else { return Ok(()) };
        let session = cx.session(held_events.session);
        let times = match session.kept() {
            None => return Ok(()),
            Some(Overflow::Reject) if P::WAITS_FOR_ROOM => 1,
            // Room is made otherwise, unless the client is there or the store is far behind.
            Some(_) => 2,
        };
        let policy = P::MANIFEST.name;
        let why = if held_events.load.has_reached(times, &self.limits) {
            format!("a subscriber is at `{policy}.max-events` or `{policy}.max-size`")
        } else if held_events.load.lacks_memory(times, cx) && held_events.cannot_make_room() {
            format!("a subscriber's `{policy}` has its share of `limits.memory`")
        } else {
            return Ok(());
        };
        Err(Refusal::limit(why).with_log_note(format!(": client {:?}", session.name())))
    }

    fn held(&self, subscription: SubscriptionId, _: &Context<'_>) -> u64 {
        self.by_subscription.get(&subscription).map_or(0, |held_events| held_events.load.events())
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        let Some(held_events) = self.by_subscription.get_mut(&subscription) else { return };
        // Publishers were asked first. This stops what has no publisher to refuse.
        let load = &held_events.load;
        let is_overfull = load.has_reached(3, &self.limits) || load.memory() >= Load::share(cx) * 3;
        if is_overfull && held_events.cannot_make_room() {
            return cx.count_drop(held_events.session, NO_ROOM);
        }
        held_events.receive(event.share(), cx);
        self.advance(subscription, cx);
    }

    #[inline]
    fn give_next(&mut self, to: SessionId, cx: &mut Context<'_>) -> bool {
        if !P::WAITS_FOR_ROOM {
            return false;
        }
        let Some(Client { waiting, last_served, .. }) = self.clients.get_mut(&to) else {
            return false;
        };
        let next = last_served.and_then(|last| waiting.range(last..).find(|id| **id != last));
        let Some(&id) = next.or(waiting.first()) else { return false };
        *last_served = Some(id);
        if let Some(held_events) = self.by_subscription.get_mut(&id).filter(|it| !it.is_stalled(cx))
        {
            held_events.step(cx, P::give_next);
        }
        self.schedule(id, cx);
        let is_out_of_time = cx.is_out_of_time();
        if is_out_of_time {
            // The tick wakes the session, if this subscription or another has more.
            let next = self.clients.get(&to).and_then(|client| client.waiting.first());
            next.into_iter().for_each(|id| self.timers.set(id.index(), Some(cx.now())));
        }
        !is_out_of_time
    }
}
