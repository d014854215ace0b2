//! Subscriptions with `since`: stored events at the receiver's pace, and then live ones.

use std::mem;
use std::time::Duration;

use super::crossing::recall;
use super::gate::may_see;
use super::ingress::{Source, Way};
use super::operators::{PER_CALL, ROOM_PER_CALL};
use super::plan::meets_filter;
use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::requests::Granted;
use crate::plugin::{
    Archive, Arrival, Context, Offered, Pace, Peeked, Place, Policies, QosHandler,
};
use crate::query::filter::Filter;
use crate::query::stream::{Results, catch_up_within};
use crate::query::work;
use crate::types::event::{Event, QoS, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::route::Route;
use crate::types::time::{Time, WALL_OFFSET};
use crate::types::topics;

/// Nothing says when a policy or the store has room again, so a subscription looks this often.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);

const HAS_ARCHIVE: &str = "only a product with a history grants `since`";

/// Why a subscription is fed no further for now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    AtEnd,
    /// The session is woken when it has room, or the store has answered.
    UntilWoken,
    Until(Time),
}

impl<P: Product> Kernel<P> {
    fn archive(&mut self) -> (&mut dyn Archive, &mut Context<'static>) {
        (self.product.archive().expect(HAS_ARCHIVE), &mut self.cx)
    }

    /// Tells the history of an accepted event. One without a `source` has waited at a boundary.
    #[inline(always)]
    pub(super) fn keep_in_history(&mut self, event: &Event<'_>, source: Option<Source>) {
        let Some(archive) = self.product.archive() else { return };
        let is_shared = self.cx.store_is_shared();
        let arrival = match source {
            None => Arrival::Delayed,
            // Without a shared store only groups are diverted, and they get a second copy.
            Some(Source::Cluster(Way::Diverted) | Source::Foreign(Way::Diverted)) if !is_shared => {
                Arrival::Delayed
            }
            Some(Source::Cluster(_)) => Arrival::Cluster,
            Some(Source::Link(_) | Source::Foreign(_)) => Arrival::Outside,
            Some(_) => Arrival::Local,
        };
        archive.keep(event, arrival, &mut self.cx);
    }

    /// Gives `id` back if it has `since`. Its operator then runs by the history's time, and not by
    /// the kernel's timers.
    pub(super) fn hand_to_history(&mut self, id: SubscriptionId) -> Option<SubscriptionId> {
        self.cx.subscription(id).keys().since()?;
        self.operator_timers.set(id.index(), None);
        Some(id)
    }

    /// Lets a subscription with `since` begin, and adds to its warning what it has missed.
    pub(super) fn confirm_since(&mut self, mut granted: Granted) -> Granted {
        // It may have been removed while its answer waited, and its id used again.
        let stands = |id: &SubscriptionId| {
            self.cx.subscriptions.get(id.index()).is_some_and(|it| it.name == granted.name)
        };
        if let Some(id) = granted.reader.filter(stands)
            && let (archive, cx) = self.archive()
            && let Some(warning) = archive.confirm(id, cx)
        {
            let other = granted.warning.map(|it| format!("; {it}")).unwrap_or_default();
            granted.warning = Some((warning + &other).into());
        }
        granted
    }

    /// Takes a routed event if its subscription has `since`, and says whether that is so.
    #[inline]
    pub(super) fn offer_since(&mut self, route: Route, event: &Event<'_>) -> bool {
        let has_since = self.product.archive().is_some()
            && self.cx.subscription(route.subscription).keys().since().is_some();
        if has_since {
            self.offer_live(route, event);
        }
        has_since
    }

    fn offer_live(&mut self, route: Route, event: &Event<'_>) {
        let id = route.subscription;
        let has_operator = self.cx.subscription(id).has_operator();
        match self.archive().0.offer(id) {
            Offered::Withheld => {}
            Offered::Next(place) => {
                // A publisher at QoS 1 or 2 has been refused if a persistent queue has no room.
                let is_admitted = event.envelope().qos > QoS::AtMostOnce && self.is_stored(route);
                let has_room = is_admitted || self.check_room(route).is_ok();
                if !(has_room && self.give(route, place, event)) {
                    let (archive, cx) = self.archive();
                    archive.fall_back(id, place.offset, cx);
                }
            }
            Offered::Unkept { .. } if !has_operator => {
                Place::label(None, event, |event| self.hand_over(route, event, false));
            }
            Offered::Unkept { is_caught_up } => {
                let now = self.present();
                if !(is_caught_up && self.step_operator(route, now, Some((None, event)))) {
                    self.cx.count_drop(route.session, "it is not kept, and came during a replay");
                }
            }
        }
    }

    /// Feeds a session's subscriptions from the history, one after the other, so that it holds one
    /// page at a time.
    #[inline]
    pub(super) fn feed_from_history(&mut self, session: SessionId) {
        let Some(archive) = self.product.archive() else { return };
        for id in archive.readers_of(session) {
            let pause = self.feed(self.cx.subscription(id).route);
            let (archive, cx) = self.archive();
            archive.save(id, cx);
            match pause {
                Pause::AtEnd => continue,
                Pause::UntilWoken => {}
                Pause::Until(time) => archive.wake_at(id, Some(time)),
            }
            break;
        }
    }

    fn feed(&mut self, route: Route) -> Pause {
        let (id, actions) = (route.subscription, self.cx.actions.len());
        let subscription = self.cx.subscription(id);
        let (topic, filter) = (subscription.topic().to_owned(), subscription.filter().cloned());
        let mut may_be_full = true;
        loop {
            if mem::take(&mut may_be_full) {
                // What a policy has released takes up room only once it has been sent.
                if self.cx.actions.len() > actions {
                    self.cx.wake(route.session);
                    return Pause::UntilWoken;
                }
                self.send_results(route);
                if let Err(pause) = self.check_room(route) {
                    return pause;
                }
            }
            let (archive, cx) = self.archive();
            match archive.peek(id, cx) {
                Peeked::Pending => return Pause::UntilWoken,
                Peeked::Event(place, stored) => {
                    let wanted = (&*topic, filter.as_ref());
                    let event = select(
                        &mut self.product,
                        place,
                        stored,
                        wanted,
                        route.session,
                        &mut self.cx,
                    );
                    let event =
                        event.filter(|it| !route.no_local || self.passes_gate(route, &it.view()));
                    may_be_full = event.is_some();
                    if event.is_none_or(|event| self.give(route, place, &event.view())) {
                        self.archive().0.advance(id);
                    }
                }
                Peeked::End => {
                    let now = self.now();
                    let due = self.operator_deadline(id);
                    if due.is_none_or(|due| due > now) {
                        self.archive().0.wake_at(id, due);
                        return Pause::AtEnd;
                    }
                    if let Some(later) = self.cx.timers_wait_until(route.session) {
                        return Pause::Until(later);
                    }
                    let present = self.present();
                    may_be_full = true;
                    // An operator that is always due must not keep the kernel from its other work.
                    if self.step_operator(route, present, None) {
                        let due = self.operator_deadline(id).map(|due| due.max(now.next()));
                        self.archive().0.wake_at(id, due);
                        return self.check_room(route).err().unwrap_or(Pause::AtEnd);
                    }
                }
            }
            if self.cx.is_out_of_time() {
                return Pause::Until(self.now());
            }
        }
    }

    /// Gives a subscription an event, unless its operator has yet to come that far.
    fn give(&mut self, route: Route, place: Place, event: &Event<'_>) -> bool {
        if self.cx.subscription(route.subscription).has_operator() {
            self.cx.allowances.begin_event(event.size());
            return self.step_operator(route, place, Some((Some(place), event)));
        }
        self.cx.spend(1 + event.size() as usize / 1024);
        Place::label(Some(place), event, |event| self.hand_over(route, event, false));
        true
    }

    /// Brings an operator nearer to the time of `goal`. If it gets there, it is given the event.
    fn step_operator(
        &mut self,
        route: Route,
        goal: Place,
        event: Option<(Option<Place>, &Event<'_>)>,
    ) -> bool {
        let id = route.subscription;
        let Some(before) = self.archive().0.progress(id).map(|it| it.place) else { return true };
        if event.is_none() {
            self.cx.allowances.begin_timer();
        }
        let (time, allowed) = (goal.time.max(before.time), self.cx.work_left(route.session));
        let Some(operator) = self.cx.subscriptions[id.index()].operator() else { return true };
        // Results are labelled with their time, so a step does what is due at one moment.
        let due = operator.deadline().filter(|due| *due <= time);
        let metered = work::within(allowed, || {
            work::spend(PER_CALL);
            let results = catch_up_within(operator, due.unwrap_or(time), ROOM_PER_CALL);
            let is_behind = |next| next <= time && Some(next) > due;
            let has_arrived =
                !results.is_cut_short() && !operator.deadline().is_some_and(is_behind);
            let mut own = Results::at(time);
            if let Some((place, event)) = event.filter(|_| has_arrived) {
                Place::label(place, event, |event| operator.push(event, &mut own));
            }
            (results.finish(), own.finish(), has_arrived)
        });
        let deadline = operator.deadline();
        self.cx.charge(route.session, metered.spent);
        if metered.has_given_up {
            self.cx.count_miss(route.session);
        }
        let ((of_ticks, evicted), (of_event, also_evicted), has_arrived) = metered.value;
        self.count_evictions(route.session, evicted + also_evicted);

        let at = |time: Time, offset| {
            let unix_millis = goal.unix_millis.saturating_add_signed(time.millis_since(goal.time));
            Place { offset, time, unix_millis }
        };
        let ticked = at(due.unwrap_or(time).max(before.time), before.offset);
        let reached = if has_arrived { at(time, goal.offset.max(before.offset)) } else { ticked };
        let (archive, cx) = self.archive();
        archive.wake_at(id, deadline.map(|due| due.max(cx.now().next())));
        if let Some(progress) = archive.progress(id) {
            progress.place = reached;
            progress.results.extend(of_ticks.into_iter().map(|result| (ticked, result)));
            progress.results.extend(of_event.into_iter().map(|result| (reached, result)));
        }
        self.send_results(route);
        has_arrived
    }

    /// Sends an operator's results as far as there is room. A stored queue takes them all, since the
    /// position that is stored with it is past them.
    fn send_results(&mut self, route: Route) {
        while (self.is_stored(route) || self.check_room(route).is_ok())
            && let Some(progress) = self.archive().0.progress(route.subscription)
            && let Some((place, result)) = progress.results.pop_front()
        {
            let place = Some(place);
            Place::label(place, &result.view(), |result| self.hand_over(route, result, false));
        }
    }

    fn operator_deadline(&mut self, id: SubscriptionId) -> Option<Time> {
        self.cx.subscriptions[id.index()].operator()?.deadline()
    }

    /// The place of what is due now, and is no event of the history.
    fn present(&self) -> Place {
        Place { offset: 0, time: self.now(), unix_millis: self.now().unix_millis() }
    }

    /// Whether a subscription's events wait in a queue that outlasts any connection.
    fn is_stored(&self, route: Route) -> bool {
        let session = self.cx.session(route.session);
        session.is_mailbox() || session.kept().is_some() && route.qos > QoS::AtMostOnce
    }

    /// Says whether a subscription can take one more event without a loss.
    fn check_room(&mut self, route: Route) -> Result<(), Pause> {
        let session = self.cx.session(route.session);
        let (outlet, is_mailbox) = (session.outlet(), session.is_mailbox());
        if session.is_ending
            || !is_mailbox && !outlet.is_some_and(|on| self.has_room(on, route.session))
        {
            return Err(Pause::UntilWoken);
        }
        let is_taken = (route.qos == QoS::AtMostOnce
            || is_mailbox
            || self.product.qos_handler().admit(route.session, &mut self.cx).is_ok())
            && (self.cx.subscription(route.subscription).pace == Pace::Immediate
                || self.product.policies().check_room(route.subscription, &self.cx).is_ok());
        if is_taken { Ok(()) } else { Err(Pause::Until(self.now() + LOOK_AGAIN_AFTER)) }
    }
}

/// The form in which `reader` gets a stored event, if that matches the topic filter, passes the gate
/// as it is now, and met the `where` at its own time.
#[inline]
pub(super) fn select(
    product: &mut impl Product,
    place: Place,
    stored: SharedEvent,
    (topic, filter): (&str, Option<&Filter>),
    reader: SessionId,
    cx: &mut Context<'_>,
) -> Option<SharedEvent> {
    if stored.envelope().has_expired(cx.now()) {
        return None;
    }
    let event = recall(product.boundaries(), stored, reader, cx)?;
    if !topics::matches(topic, event.topic())
        || !may_see(&mut product.boundaries(), reader, &event.view(), cx)
    {
        return None;
    }
    let Some(filter) = filter else { return Some(event) };
    // A filter shows the time by the wall clock as that is now set.
    let then = Time::from_millis(place.unix_millis).shifted(-WALL_OFFSET.get());
    let now = mem::replace(&mut cx.now, then);
    let passes = meets_filter(product, filter, &event.view(), cx);
    cx.now = now;
    (passes.inspect_err(|why| cx.count_drop(reader, why)) == Ok(true)).then_some(event)
}
