//! Takes an event through the stages of the message path towards one client, and delivers nothing.

use std::fmt::Display;

use super::crossing::recall;
use super::deliver::delivery_for;
use super::gate::{filter_output, may_see};
use super::ingress::{self, Entry, Source};
use super::plan::meets_filter;
use super::queues::Queues;
use super::{DeliveryRoles, Parts, Product};
use crate::plugin::context::Action;
use crate::plugin::explanation::{Explanation, Stage, Step, StepVerdict};
use crate::plugin::{Context, Core, Groups, Pace, QosHandler, Sent, Transport};
use crate::types::delivery::Delivery;
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::{PacketId, SessionId};
use crate::types::route::Route;
use crate::types::topics::{self, shown};

/// So many of a client's subscriptions are followed, or named if none matches.
const MOST_SUBSCRIPTIONS: usize = 10;

struct Walk<'a, 'c, P> {
    product: &'a mut P,
    cx: &'a mut Context<'c>,
    steps: Vec<Step>,
    subscription: Option<String>,
}

pub(super) fn explain(
    product: &mut impl Product,
    event: SharedEvent,
    subscriber: &str,
    cx: &mut Context<'_>,
) -> Explanation {
    let earlier = cx.actions.len();
    let mut walk = Walk { product, cx, steps: Vec::new(), subscription: None };
    let is_delivered = walk.run(event, subscriber) == Some(true);
    let steps = walk.steps;
    // Plug-ins have been asked as for a real event, and may have wanted to act on it.
    let asked = cx.actions.split_off(earlier).into_iter();
    cx.actions.extend(asked.filter(|it| !matches!(it, Action::Publish(..) | Action::Close(..))));
    Explanation { is_delivered, steps }
}

impl<P: Product> Walk<'_, '_, P> {
    fn note(&mut self, stage: Stage, verdict: StepVerdict, reason: impl Display) {
        let (reason, subscription) = (reason.to_string(), self.subscription.clone());
        self.steps.push(Step { stage, verdict, reason, subscription, tested: None });
    }

    /// Notes a stage that passes or fails, and gives `None` if it fails.
    fn judge(&mut self, stage: Stage, outcome: Result<impl Display, impl Display>) -> Option<()> {
        match &outcome {
            Ok(reason) => self.note(stage, StepVerdict::Pass, reason),
            Err(reason) => self.note(stage, StepVerdict::Fail, reason),
        }
        outcome.ok().map(drop)
    }

    fn run(&mut self, event: SharedEvent, subscriber: &str) -> Option<bool> {
        let event = self.enter(event)?;
        let found = self.cx.find_session(subscriber);
        let session = match found.map(|it| self.cx.session(it).is_taken()) {
            Some(true) => Ok("it is connected"),
            Some(false) => Ok("it is away, and has a persistent session"),
            None => Err("it is not connected to this broker, and has left no persistent session"),
        };
        self.judge(Stage::Session, session)?;
        let to = found?;
        self.check_other_queues(&event, to)?;
        let event = self.cross(event, to)?;
        let right = self.cx.explain_read(to, &event.view());
        self.judge(Stage::ReadRight, right.map(|()| "it may read that topic"))?;

        let own = || self.cx.subscriptions_of(to);
        let matching = own().filter(|it| topics::matches(it.topic(), event.topic()));
        let routes = Vec::from_iter(matching.take(MOST_SUBSCRIPTIONS).map(|it| it.route));
        if routes.is_empty() {
            let why = explain_mismatch(own().map(|it| it.topic()), event.topic());
            self.note(Stage::Topic, StepVerdict::Fail, why);
        }
        let outcomes = Vec::from_iter(routes.into_iter().map(|route| self.follow(route, &event)));
        Some(outcomes.contains(&Some(true)))
    }

    fn enter(&mut self, event: SharedEvent) -> Option<SharedEvent> {
        let view = event.view();
        let who = view
            .publisher()
            .user()
            .map_or("an anonymous client".into(), |it| format!("user {it:?}"));
        let right = ingress::check_topic(view.publisher(), view.topic(), self.cx);
        self.judge(Stage::WriteRight, right.map(|()| format!("{who} may write that topic")))?;
        let (entered, reason) = match ingress::check(self.product, &view, Source::Command, self.cx)
        {
            Ok(Entry::Unchanged) => (Some(event.clone()), Ok("it is taken in".to_owned())),
            Ok(Entry::Changed(stamp)) => {
                let new = stamp.on(&view).share();
                let reason = format!("it is taken in on {:?}", shown(new.topic()));
                (Some(new), Ok(reason))
            }
            Ok(Entry::Dropped) => (None, Err("an input filter drops it".to_owned())),
            Err(refusal) => (None, Err(refusal.to_string())),
        };
        self.judge(Stage::InputFilters, reason).and(entered)
    }

    /// If one receiver's queue refuses an event, nobody gets it.
    fn check_other_queues(&mut self, event: &SharedEvent, to: SessionId) -> Option<()> {
        let mut routes = Vec::new();
        if event.envelope().qos > QoS::AtMostOnce {
            #[cfg(feature = "_allowance")]
            self.cx.allowances.begin_event(event.size());
            self.product.cores().route(&event.view(), &mut routes, self.cx);
        }
        for route in routes.into_iter().filter(|it| it.session().is_some_and(|it| it != to)) {
            let form = recall(self.product.boundaries(), event.clone(), route.session, self.cx);
            let mut boundaries = self.product.boundaries();
            if form.is_some_and(|it| may_see(&mut boundaries, route.session, &it.view(), self.cx))
                && let Err(why) = self.admit(route, event)
            {
                let why = format!("its publisher is refused, so nobody gets it: {why}");
                self.note(Stage::OtherQueues, StepVerdict::Fail, why);
                return None;
            }
        }
        Some(())
    }

    fn admit(&mut self, route: Route, event: &SharedEvent) -> Result<(), String> {
        let Parts { policies, qos_handler, .. } = self.product.delivery();
        let mut queues = Queues { qos_handler, policies, most: self.cx.queue_limit(event.topic()) };
        queues.admit(route, self.cx).map_err(|why| why.to_string())
    }

    /// Gives the form in which the event reaches the subscriber's scopes.
    fn cross(&mut self, event: SharedEvent, to: SessionId) -> Option<SharedEvent> {
        let Some(partition) = self.cx.partition.clone().filter(|it| it.has_scopes()) else {
            return Some(event);
        };
        let [from, into] = [event.view().publisher(), self.cx.session(to).identity()].map(|who| {
            match partition.scopes_of(who).join(", ") {
                names if names.is_empty() => "outside all scopes".to_owned(),
                names => format!("in {names}"),
            }
        });
        let form = recall(self.product.boundaries(), event, to, self.cx).filter(|form| {
            self.product.boundaries().is_none_or(|it| it.may_see(to, &form.view(), self.cx))
        });
        let reason = match &form {
            Some(form) => Ok(format!(
                "from a client {from}, it reaches one {into} on {:?}",
                shown(form.topic())
            )),
            None => Err(format!(
                "from a client {from}, no way through the interfaces leads to one {into}"
            )),
        };
        self.judge(Stage::Scopes, reason).and(form)
    }

    /// Says whether the event is sure to be delivered for one subscription whose topic matches.
    fn follow(&mut self, route: Route, event: &SharedEvent) -> Option<bool> {
        let own = self.cx.subscription(route.subscription);
        let routed = self.cx.subscription(own.lead().unwrap_or(own.id()));
        let (filter, has_operator) = (routed.filter().cloned(), routed.has_operator());
        let (lead, pace, notify) = (own.lead(), own.pace, own.keys().notify().map(str::to_owned));
        self.subscription = Some(shown(own.name()).to_owned());

        let is_own = self.cx.session(route.session).name() == event.view().publisher().client();
        let topic = match route.no_local && is_own {
            true => Err("it matches, but the client has asked not to get its own events"),
            false => Ok("it matches"),
        };
        self.judge(Stage::Topic, topic)?;
        if let Some(filter) = filter {
            let outcome = meets_filter(self.product, &filter, &event.view(), self.cx);
            let outcome = outcome.and_then(|it| it.then_some("it is true").ok_or("it is not true"));
            let goes_on = self.judge(Stage::Where, outcome);
            self.steps.last_mut()?.tested = Some((filter, event.clone()));
            goes_on?;
        }
        if has_operator {
            let reason = "an operator takes it in, and what that gives rests on other events too";
            self.note(Stage::Operator, StepVerdict::Depends, reason);
        }
        let members = lead.map_or(1, |lead| self.product.groups().members(lead).len());
        if members > 1 {
            self.note(
                Stage::Group,
                StepVerdict::Depends,
                format!("one of {members} members gets it"),
            );
        }
        let verdict = filter_output(self.product, route.session, &event.view(), self.cx);
        if verdict.apply(event.clone()).is_none() {
            self.note(Stage::OutputFilters, StepVerdict::Fail, "an output filter drops it");
            return None;
        }
        let policy = match (pace, notify) {
            (Pace::Immediate, _) => "it goes on at once".to_owned(),
            (_, notify) => {
                format!("it waits for `{}`", shown(notify.as_deref().unwrap_or("its policy")))
            }
        };
        self.note(Stage::Policy, StepVerdict::Pass, policy);
        let queue = self.look_at_queue(route, event);
        self.judge(Stage::Queue, queue).map(|()| !has_operator && members == 1)
    }

    fn look_at_queue(&mut self, route: Route, event: &SharedEvent) -> Result<String, String> {
        let session = self.cx.session(route.session);
        let (outlet, qos) =
            (session.outlet(), route.qos.min(event.envelope().qos).min(P::QosHandler::MAX_QOS));
        let (view, prefix) = (event.view(), self.cx.subscription(route.subscription).prefix());
        let id = PacketId::new(1).filter(|_| qos > QoS::AtMostOnce);
        let delivery = Delivery { prefix, id, ..delivery_for(&route, &view) };
        if outlet.is_some_and(|on| !self.product.transports().fits(on, &delivery)) {
            return Err(Sent::TOO_LARGE.to_owned());
        }
        if qos == QoS::AtMostOnce && !session.is_sink {
            return match outlet.map(|on| self.product.transports().has_room(on)) {
                Some(true) => Ok("it is sent at QoS 0".to_owned()),
                Some(false) => {
                    Err("the client is behind in reading, and at QoS 0 it may be dropped"
                        .to_owned())
                }
                None => {
                    Err("the client is away, and nothing is kept at QoS 0: the publish and the \
                             subscription both need QoS 1"
                        .to_owned())
                }
            };
        }
        self.admit(route, event)?;
        Ok(match (outlet, self.product.qos_handler().outstanding(route.session)) {
            (Some(_), 0) => format!("it is sent at QoS {}", qos as u8),
            (Some(_), ahead) => {
                format!("it is queued behind {ahead} that the client has not acknowledged")
            }
            (None, ahead) => {
                format!("it is queued behind {ahead} others until the client comes back")
            }
        })
    }
}

/// Says why none of a client's topic filters matches.
fn explain_mismatch<'a>(filters: impl Iterator<Item = &'a str>, topic: &str) -> String {
    let loosely = |text: &str| text.trim_matches(['/', ' ']).to_lowercase();
    let (filters, loose_topic) = (Vec::from_iter(filters.take(10_000)), loosely(topic));
    if let Some(near) = filters.iter().find(|it| topics::matches(&loosely(it), &loose_topic)) {
        return format!("{:?} would match, but for case, a space or a `/` at an end", shown(near));
    }
    let named = Vec::from_iter(filters.iter().take(MOST_SUBSCRIPTIONS).map(|it| shown(it)));
    match filters.len() {
        0 => "the client has no subscription".to_owned(),
        1..=MOST_SUBSCRIPTIONS => format!("none of its topic filters matches: {named:?}"),
        _ => format!("none of its topic filters matches, of which some are {named:?}"),
    }
}
