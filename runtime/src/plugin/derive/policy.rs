//! Notification policies: one for each subscription that names it.

use foldhash::HashMap;

use super::kinds::implemented_by;
use super::{Plugin, Recipe, Services};
use crate::plugin::{Context, Env, Feature, Lifecycle, Pace, Policies, Service};
use crate::query::stream::Results;
use crate::types::event::Event;
use crate::types::ids::SubscriptionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::{Time, Timers};

/// Decides when, and in what form, one subscription's events go to its client.
///
/// Each subscription whose `notify` calls it gets one, which ends with the subscription. It sees
/// events after operators and output filters, and retained ones too.
pub trait Policy {
    /// Whether [`offer`](Self::offer) passes each event on as it is, so that it need not be asked.
    #[doc(hidden)]
    const IS_IMMEDIATE: bool = false;

    /// Takes an event. What it [emits](Results::emit), now or in a tick, is sent.
    fn offer(&mut self, event: &Event<'_>, out: &mut Results);

    /// When it next needs a [`tick`](Self::tick).
    fn deadline(&self) -> Option<Time> {
        None
    }

    /// Does what is due.
    fn tick(&mut self, _out: &mut Results) {}
}

implemented_by!(Policy);

/// A plug-in of which each `notify` that calls it makes one.
pub trait MakePolicy: Plugin {
    /// `arguments` is the text between the call's parentheses.
    fn make(
        settings: &Self::Settings,
        services: &Services,
        arguments: &str,
    ) -> Result<Self, Refusal>;
}

/// Reads the call of a policy that has no parameters.
pub fn expect_no_arguments(name: &str, arguments: &str) -> Result<(), Refusal> {
    if arguments.is_empty() {
        Ok(())
    } else {
        Err(Refusal::invalid(format!("`{name}` takes no arguments")))
    }
}

/// Offers the policy `P`, and keeps one for each subscription that names it.
pub struct AsPolicy<P: Plugin> {
    recipe: Recipe<P>,
    policies: HashMap<SubscriptionId, P>,
    /// When each subscription's policy is next due.
    timers: Timers,
}

impl<P: Plugin> Feature<P::Settings> for AsPolicy<P> {
    fn new(settings: &P::Settings, env: &mut Env) -> Result<Self, StartError> {
        let recipe = Recipe::new(settings, env)?;
        Ok(Self { recipe, policies: HashMap::default(), timers: Timers::default() })
    }
}

impl<P: MakePolicy + Policy> AsPolicy<P> {
    fn make(&self, name: &str, arguments: &str) -> Option<Result<P, Refusal>> {
        self.recipe
            .if_named(name)
            .map(|recipe| P::make(&recipe.settings, &recipe.services, arguments))
    }

    fn step(
        &mut self,
        id: SubscriptionId,
        cx: &mut Context<'_>,
        step: impl FnOnce(&mut P, &mut Results),
    ) {
        let Some(policy) = self.policies.get_mut(&id) else { return };
        let mut results = Results::at(cx.now());
        step(policy, &mut results);
        self.timers.set(id.index(), policy.deadline().map(|due| due.max(cx.now().next())));
        let (events, evicted) = results.finish();
        events.into_iter().for_each(|event| cx.release(id, event));
        if let Some(session) = cx.subscription(id).session() {
            (0..evicted)
                .for_each(|_| cx.count_drop(session, "its notification policy has no more room"));
        }
    }
}

impl<P: MakePolicy + Policy> Service for AsPolicy<P> {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            _ if P::IS_IMMEDIATE => {}
            Lifecycle::Tick => {
                while let Some(index) = self.timers.pop_due(cx.now()) {
                    self.step(SubscriptionId::from_index(index), cx, P::tick);
                }
            }
            Lifecycle::Unsubscribed(_, id) => {
                self.policies.remove(&id);
                self.timers.set(id.index(), None);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        if P::IS_IMMEDIATE { None } else { self.timers.next() }
    }
}

impl<P: MakePolicy + Policy> Policies for AsPolicy<P> {
    fn check(&self, name: &str, arguments: &str) -> Option<Result<Pace, Refusal>> {
        let pace = if P::IS_IMMEDIATE { Pace::Immediate } else { Pace::Managed };
        self.make(name, arguments).map(|made| made.map(|_| pace))
    }

    fn attach(&mut self, subscription: SubscriptionId, name: &str, arguments: &str) {
        if !P::IS_IMMEDIATE
            && let Some(Ok(policy)) = self.make(name, arguments)
        {
            self.timers.set(subscription.index(), policy.deadline());
            self.policies.insert(subscription, policy);
        }
    }

    fn offer(&mut self, subscription: SubscriptionId, event: &Event<'_>, cx: &mut Context<'_>) {
        if !P::IS_IMMEDIATE {
            self.step(subscription, cx, |policy, out| policy.offer(event, out));
        }
    }
}
