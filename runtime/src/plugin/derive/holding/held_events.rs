//! One subscription's policy, and the events that are in its care.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use foldhash::HashMap;

use super::load::{Charge, Load, Total};
use super::records::Records;
use super::{Holding, HoldingLimits};
use crate::plugin::Context;
use crate::query::stream::Results;
use crate::storage::{Batch, Written};
use crate::types::event::{Event, QoS, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::{Cause, Refusal};
use crate::types::settings::Overflow;

pub(super) const NO_ROOM: &str = "its notification policy has no more room";

/// An event, which counts against its client's load for as long as this lasts.
struct Held {
    event: SharedEvent,
    is_stored: bool,
    /// The batch that writes its record, until that completes.
    awaits: Option<Batch>,
    load: Rc<Load>,
    _charge: Charge,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.load.remove(&self.event);
    }
}

fn batch_of(written: Written) -> Option<Batch> {
    match written {
        Written::Now => None,
        Written::With(batch) => Some(batch),
    }
}

pub(super) struct HeldEvents<P> {
    pub id: SubscriptionId,
    pub session: SessionId,
    pub policy: P,
    /// The arguments of the call that made the policy.
    pub arguments: Box<str>,
    pub records: Records,
    pub load: Rc<Load>,
    total: Rc<Total>,
    /// Events that the policy has not seen, since they or earlier ones are not safe yet.
    arriving: VecDeque<(u64, Held)>,
    /// What the policy holds, by numbers that rise with arrival.
    held: BTreeMap<u64, Held>,
    /// The number of each of those, by its address.
    numbers: HashMap<usize, u64>,
    /// Stored events that the policy has given, until the batch that queues them completes.
    leaving: VecDeque<(Batch, u64, SharedEvent)>,
}

impl<P: Holding> HeldEvents<P> {
    pub fn new(
        (session, id): (SessionId, SubscriptionId),
        (policy, arguments): (P, Box<str>),
        records: Records,
        (load, total): (Rc<Load>, Rc<Total>),
    ) -> Self {
        let (arriving, held, numbers, leaving) = Default::default();
        Self {
            id,
            session,
            policy,
            arguments,
            records,
            load,
            total,
            arriving,
            held,
            numbers,
            leaving,
        }
    }

    fn charge(&self, event: SharedEvent, is_stored: bool, awaits: Option<Batch>) -> Held {
        self.load.add(&event);
        let _charge = self.total.charge(&event);
        Held { event, is_stored, awaits, load: Rc::clone(&self.load), _charge }
    }

    fn is_acknowledged(&self, event: &SharedEvent, cx: &Context<'_>) -> bool {
        event.envelope().qos.min(cx.subscription(self.id).options().qos) > QoS::AtMostOnce
    }

    /// Takes a new event, and stores it if it must outlive the broker.
    pub fn receive(&mut self, event: SharedEvent, cx: &mut Context<'_>) {
        let is_stored = cx.store_is_persistent()
            && cx.session(self.session).kept().is_some()
            && self.is_acknowledged(&event, cx);
        // Events that came with the session from another broker may be numbered higher.
        let newest = self.arriving.back().map(|(number, _)| number).max(self.held.keys().last());
        let number = cx.new_serial().max(newest.map_or(0, |number| number + 1));
        let awaits = is_stored.then(|| self.records.save(number, &event, cx)).and_then(batch_of);
        self.arriving.push_back((number, self.charge(event, is_stored, awaits)));
    }

    /// Takes an event that was stored before a restart.
    pub fn restore(&mut self, number: u64, event: SharedEvent) {
        self.records.is_used = true;
        self.arriving.push_back((number, self.charge(event, true, None)));
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn awaits_store(&self) -> bool {
        !self.arriving.is_empty() || !self.leaving.is_empty()
    }

    /// Whether an early tick would not empty it.
    pub fn cannot_make_room(&self) -> bool {
        P::WAITS_FOR_ROOM || self.awaits_store()
    }

    /// Whether nothing should be given now, since it could not be queued.
    pub fn is_stalled(&self, cx: &Context<'_>) -> bool {
        self.records.is_used && cx.check_store_health().is_err()
    }

    /// Has the policy do what is due, and shows it the events that are safe.
    pub fn advance(&mut self, limits: &HoldingLimits, cx: &mut Context<'_>) {
        if self.policy.deadline().is_some_and(|due| due <= cx.now()) {
            self.step(cx, P::tick);
        }
        while self.arriving.front().is_some_and(|(_, held)| held.awaits.is_none())
            && let Some((number, mut held)) = self.arriving.pop_front()
        {
            // A retained event may come twice, and each must have an address of its own.
            if self.numbers.contains_key(&held.event.address()) {
                held.event = copy_of(&held.event.view());
            }
            let event = held.event.clone();
            self.numbers.insert(event.address(), number);
            self.held.insert(number, held);
            self.step(cx, |policy, out| policy.offer(&event.view(), out));
            if P::WAITS_FOR_ROOM {
                self.overflow(&event, limits, cx);
            }
        }
        if P::WAITS_FOR_ROOM {
            if !self.is_empty() && cx.session(self.session).outlet().is_some() {
                cx.wake(self.session);
            }
        } else if self.load.exceeds(limits, cx) {
            self.step(cx, P::tick);
        }
    }

    /// Makes room in a backlog, as a session's queue does.
    fn overflow(&mut self, newest: &SharedEvent, limits: &HoldingLimits, cx: &mut Context<'_>) {
        while self.load.exceeds(limits, cx)
            && let Some(oldest) = self.held.values().next().map(|held| held.event.clone())
        {
            let session = cx.session(self.session);
            let (kept, outlet) = (session.kept(), session.outlet());
            let victim = if !self.is_acknowledged(&oldest, cx) {
                &oldest
            } else if !self.is_acknowledged(newest, cx) {
                newest
            } else if kept == Some(Overflow::DropOldest) && outlet.is_none() {
                &oldest
            } else {
                // The publishers of a persistent session are refused instead.
                if let (None, Some(on)) = (kept, outlet) {
                    let why = format!("it is too slow: {NO_ROOM}");
                    cx.close(on, Refusal::new(Cause::Limit, why));
                }
                return;
            };
            self.policy.forget(victim);
            self.step(cx, |_, out| out.let_go(victim));
            cx.count_drop(self.session, NO_ROOM);
            if victim.address() == newest.address() {
                return;
            }
        }
    }

    /// Runs a step of the policy, and sends what it gives.
    pub fn step(&mut self, cx: &mut Context<'_>, step: impl FnOnce(&mut P, &mut Results)) {
        let mut results = Results::at(cx.now());
        step(&mut self.policy, &mut results);
        let spent = results.take_spent();
        let (events, lost) = results.finish();
        for event in spent {
            let Some(number) = self.numbers.remove(&event.address()) else { continue };
            if self.held.remove(&number).is_some_and(|held| held.is_stored) {
                let marked = (!events.is_empty()).then(|| self.records.mark_queued(number, cx));
                match marked.and_then(batch_of) {
                    Some(batch) => self.leaving.push_back((batch, number, event)),
                    None => self.records.delete(number, cx),
                }
            }
        }
        events.into_iter().for_each(|event| cx.release(self.id, event));
        for _ in 0..lost {
            cx.count_drop(self.session, "it expired in its notification policy, or is too large");
        }
    }

    /// Hears that a batch is safe.
    pub fn confirm(&mut self, batch: Batch, cx: &mut Context<'_>) {
        for (_, held) in &mut self.arriving {
            held.awaits.take_if(|own| *own <= batch);
        }
        let done = self.leaving.partition_point(|(own, ..)| *own <= batch);
        self.leaving.drain(..done).for_each(|(_, number, _)| self.records.delete(number, cx));
    }

    /// Hears that a batch has failed. What came with it was refused, and is forgotten. What left
    /// with it was never queued, so a `fresh` policy is shown everything again, in order.
    pub fn roll_back(&mut self, batch: Batch, fresh: P) {
        self.arriving.retain(|(_, held)| held.awaits != Some(batch));
        let failed = self.leaving.partition_point(|(own, ..)| *own <= batch);
        if failed == 0 {
            return;
        }
        for (_, number, event) in self.leaving.drain(..failed).collect::<Vec<_>>() {
            self.held.insert(number, self.charge(event, true, None));
        }
        self.numbers.clear();
        self.policy = fresh;
        while let Some(last) = self.held.pop_last() {
            self.arriving.push_front(last);
        }
    }

    /// Hands back the held events, because their subscription has ended.
    pub fn end(self, cx: &mut Context<'_>) {
        if cx.session(self.session).has_moved() {
            return;
        }
        self.records.delete_all(cx);
        let arriving = self.arriving.iter().map(|(_, held)| held);
        self.held.values().chain(arriving).for_each(|held| cx.hand_back(held.event.clone()));
    }
}

fn copy_of(event: &Event<'_>) -> SharedEvent {
    let (topic, envelope) = (event.topic(), *event.envelope());
    Event::new(topic, event.properties(), event.payload(), event.publisher(), envelope).share()
}
