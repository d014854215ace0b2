//! SUBSCRIBE and UNSUBSCRIBE.

use std::hash::BuildHasher;

use super::plan::{Plan, split_call};
use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::Action;
use crate::plugin::context::answers::Request;
use crate::plugin::context::requests::{Granted, Retry};
use crate::plugin::{
    Cluster, Core, Groups, Lifecycle, Outcome, Pace, Policies, QosHandler, Subscription, Tag,
};
use crate::query::stream::Selection;
use crate::types::ids::{ConnectionId, SessionId, SubscriptionId};
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::{Cause, Refusal};
use crate::types::route::{RetainHandling, Route, SubscribeOptions};

/// Keys that come beside many subscriptions are compiled for each, so a small request could
/// otherwise cost a great deal.
const MAX_KEYS_PER_REQUEST: usize = 1 << 20;
/// What a subscription counts for in a time slice, beside a step for each byte.
const STEPS_PER_SUBSCRIPTION: usize = 8;

impl<P: Product> Kernel<P> {
    /// Serves a SUBSCRIBE. Each subscription replaces the session's own of that name. `keys`, such
    /// as `where`, hold for all. Each gets its own answer, ahead of any retained message.
    pub fn subscribe<'a>(
        &mut self,
        on: ConnectionId,
        keys: &[(&str, &str)],
        subscriptions: impl IntoIterator<Item = (Tag, &'a str, SubscribeOptions)>,
    ) {
        for (subscription, count) in subscriptions.into_iter().zip(1..) {
            self.subscribe_one(on, keys, subscription, count);
        }
        self.settle();
    }

    /// Serves the `count`th filter of a SUBSCRIBE that may take several turns. Retained messages are not sent
    /// until the driver calls [`settle`](Self::settle), as it must before any other request.
    pub fn subscribe_one(
        &mut self,
        on: ConnectionId,
        keys: &[(&str, &str)],
        (tag, name, options): (Tag, &str, SubscribeOptions),
        count: usize,
    ) {
        let Some(session) = self.begin(on) else { return };
        let keys_size: usize = keys.iter().map(|(_, value)| value.len()).sum();
        let size = name.len() + keys_size;
        self.cx.spend(STEPS_PER_SUBSCRIPTION + size);
        let requested = match keys_size.saturating_mul(count) {
            ..=MAX_KEYS_PER_REQUEST => SubscriptionRequest::parse(name, keys),
            _ => Err(Refusal::limit("the keys of one request, times its filters, may be 1 MiB")),
        };
        let granted = requested.and_then(|requested| {
            if !self.is_link(session) {
                self.rate_limit(on, size as u64)?;
            }
            self.authorize_subscribe(session, requested.topic)?;
            #[cfg(feature = "_mailboxes")]
            if self.fetches_mailbox_of(&requested, session) {
                let retry = Retry::Subscribe(name.into(), requested.keys, options);
                return Ok(Request::Retry(retry.into()));
            }
            let granted = self.add_subscription(session, requested, options)?;
            Ok(Request::Subscribe(Box::new(granted)))
        });
        match &granted {
            Ok(_) => {}
            Err(why) if matches!(why.cause(), Cause::Malformed | Cause::Protocol) => {
                self.shut(on, why)
            }
            Err(why) => self.cx.log_refusal(session, "subscribe to", name, why),
        }
        self.finish(on, tag, granted);
    }

    /// Says whether the client may read any topic that the topic filter `filter` matches.
    #[inline]
    pub fn check_readable(&self, on: ConnectionId, filter: &str) -> Result<(), Refusal> {
        match self.identity(on) {
            Some(client) if !filter.starts_with("$reply/") => {
                self.cx.explain_silence(client, filter)
            }
            _ => Ok(()),
        }
    }

    fn authorize_subscribe(&mut self, session: SessionId, filter: &str) -> Result<(), Refusal> {
        let subscriber = self.cx.session(session);
        if !self.cx.has_rights() || subscriber.is_sink || filter.starts_with("$reply/") {
            return Ok(());
        }
        self.cx.authorize_subscribe(subscriber.identity(), filter)?;
        // The subscription stands all the same, since the right may be given later.
        if let Err(why) = self.cx.explain_silence(subscriber.identity(), filter) {
            self.cx.log_idle(session, filter, &why);
        }
        Ok(())
    }

    fn is_link(&mut self, session: SessionId) -> bool {
        self.product.clusters().is_link(self.cx.session(session).identity())
    }

    /// Removes the session's subscription `name`.
    pub fn unsubscribe(&mut self, on: ConnectionId, tag: Tag, name: &str) {
        let Some(session) = self.begin(on) else { return };
        #[cfg(feature = "_mailboxes")]
        if self.fetches_mailbox_named_in(name, session) {
            self.finish(on, tag, Ok(Request::Retry(Retry::Unsubscribe(name.into()).into())));
            return self.settle();
        }
        let existed = self.unsubscribe_client(session, name);
        self.finish(on, tag, Ok(Request::Remove { existed }));
        self.settle();
    }

    /// Removes a client's own subscription, or else those that it has given to mailboxes, and says
    /// whether there was any.
    pub(super) fn unsubscribe_client(&mut self, client: SessionId, name: &str) -> bool {
        let existed = self.unsubscribe_by_name(client, name);
        #[cfg(feature = "_mailboxes")]
        let existed = existed || self.unsubscribe_mailboxes_of(client, name);
        existed
    }

    pub(super) fn add_subscription(
        &mut self,
        session: SessionId,
        requested: SubscriptionRequest<'_>,
        mut options: SubscribeOptions,
    ) -> Result<Granted, Refusal> {
        options.qos = options.qos.min(P::QosHandler::MAX_QOS);
        if options.no_local && !requested.share.is_empty() {
            return Err(Refusal::new(Cause::Protocol, "a shared subscription cannot be no-local"));
        }
        let plan = self.plan(&requested, session)?;
        #[cfg(feature = "_mailboxes")]
        if self.product.mailboxes().is_some()
            && plan.pace == Pace::Kept
            && !self.is_mailbox(session)
        {
            return self.subscribe_mailbox(session, requested, &plan.notify, options);
        }
        let earlier = self.find_subscription(session, requested.name);
        let wants_earlier_events = match options.retain_handling {
            RetainHandling::Always => true,
            RetainHandling::IfNew => earlier.is_none(),
            RetainHandling::Never => false,
        };
        let is_live_only = !requested.share.is_empty() || plan.selection.operator.is_some();
        let wants_retained =
            wants_earlier_events && !is_live_only && requested.keys.since().is_none();
        let warning = plan.selection.warning.clone();
        let name = requested.name.into();

        let id = match earlier {
            // Clients subscribe again when they reconnect, which must not cost them their state.
            Some(same) if *self.cx.subscription(same).keys() == requested.keys => {
                self.change_options(same, &options);
                same
            }
            _ => {
                let group = self.group_for(session, &requested, &plan, earlier)?;
                // A refusal must leave the old one standing. Only a group must lose its member
                // first, since the new one may found it again with other keys.
                if earlier.is_none() {
                    self.check_limits(session)?;
                }
                self.check_memory_to_subscribe(session)?;
                let (before, after) =
                    if requested.share.is_empty() { (None, earlier) } else { (earlier, None) };
                before.into_iter().for_each(|old| self.unsubscribe_by_id(session, old));
                let id = self.add(session, (requested, group), plan, &options)?;
                after.into_iter().for_each(|old| self.unsubscribe_by_id(session, old));
                id
            }
        };
        self.keep_operator_state(id);
        self.notify(&Lifecycle::Subscribed(session, id));
        #[cfg(feature = "history")]
        let reader = self.hand_to_history(id);
        Ok(Granted {
            name,
            qos: options.qos,
            wants_retained,
            warning,
            #[cfg(feature = "history")]
            reader,
        })
    }

    /// The name of the group that a subscription would join in place of its `own`, if it may.
    pub(super) fn group_for(
        &mut self,
        session: SessionId,
        requested: &SubscriptionRequest<'_>,
        plan: &Plan,
        own: Option<SubscriptionId>,
    ) -> Result<Option<String>, Refusal> {
        let Some(mut group) = requested.group().filter(|_| P::Groups::AVAILABLE) else {
            return Ok(None);
        };
        // An operator takes only what all members may see, so one who sees less would silence it.
        if plan.selection.operator.is_some() {
            group.insert_str(0, &self.describe_rights(session));
        }
        let Some(lead) = self.product.groups().lead(&group) else { return Ok(Some(group)) };
        let is_alone =
            matches!(self.product.groups().members(lead), [only] if Some(only.subscription) == own);
        if is_alone || *self.cx.subscription(lead).keys() == requested.keys {
            return Ok(Some(group));
        }
        Err(Refusal::invalid(
            "members of a shared group must give the same `where`, `dialect` and `notify`",
        ))
    }

    fn check_limits(&self, session: SessionId) -> Result<(), Refusal> {
        let own = self.cx.sessions[session].subscriptions.len();
        let (setting, limit) = if own >= self.limits.subscriptions_per_client {
            ("limits.subscriptions-per-client", self.limits.subscriptions_per_client)
        } else if self.cx.subscriptions.len() >= self.limits.subscriptions {
            ("limits.subscriptions", self.limits.subscriptions)
        } else {
            return Ok(());
        };
        Err(Refusal::new(Cause::Limit, format!("too many subscriptions: `{setting}` is {limit}")))
    }

    fn add(
        &mut self,
        session: SessionId,
        (requested, group): (SubscriptionRequest<'_>, Option<String>),
        Plan { selection, pace, notify }: Plan,
        options: &SubscribeOptions,
    ) -> Result<SubscriptionId, Refusal> {
        let id = match group.filter(|_| P::Groups::AVAILABLE) {
            None => {
                let is_link = self.is_link(session);
                let is_direct = (requested.prefix.is_empty() || is_link)
                    && selection.operator.is_none()
                    && requested.keys.since().is_none()
                    && pace == Pace::Immediate;
                let route = Route::new(self.next_subscription(), session, options, is_direct);
                self.insert_routed(Subscription::new(requested, route, selection, pace))?
            }
            Some(group) => {
                let share = Selection { memory: selection.memory, ..Selection::default() };
                let lead = self.lead_for(&group, session, &requested, selection)?;
                let route = Route::new(self.next_subscription(), session, options, false);
                let mut member = Subscription::new(requested, route, share, pace);
                member.lead = Some(lead);
                self.cx.subscriptions.insert(member);
                self.product.groups().join(&group, lead, route);
                route.subscription
            }
        };
        if pace == Pace::Managed {
            let (policy, arguments) = split_call(&notify)?;
            self.product.policies().attach(id, policy, arguments);
        }
        let subscription = self.cx.subscription(id);
        let (hash, bytes) = (self.hash_of(subscription.name()), subscription.memory());
        self.cx.sessions[session].subscription_bytes += bytes;
        self.cx.sessions[session].subscriptions.insert(hash, id);
        Ok(id)
    }

    /// The lead of `group`, which is founded if it has none.
    fn lead_for(
        &mut self,
        group: &str,
        founder: SessionId,
        member: &SubscriptionRequest<'_>,
        selection: Selection,
    ) -> Result<SubscriptionId, Refusal> {
        if let Some(lead) = self.product.groups().lead(group) {
            return Ok(lead);
        }
        let share = &group[..group.len() - member.topic.len()];
        let requested = SubscriptionRequest {
            name: group,
            share,
            prefix: "",
            keys: member.keys.clone(),
            ..*member
        };
        let route = Route::lead(self.next_subscription(), founder);
        self.insert_routed(Subscription::new(requested, route, selection, Pace::Immediate))
    }

    fn next_subscription(&self) -> SubscriptionId {
        SubscriptionId::from_index(self.cx.subscriptions.vacant_key())
    }

    fn insert_routed(&mut self, subscription: Subscription) -> Result<SubscriptionId, Refusal> {
        self.product.cores().insert(&subscription.interest(), subscription.route, &mut self.cx)?;
        Ok(SubscriptionId::from_index(self.cx.subscriptions.insert(subscription)))
    }

    fn change_options(&mut self, id: SubscriptionId, options: &SubscribeOptions) {
        let subscription = &mut self.cx.subscriptions[id.index()];
        let old = subscription.route;
        subscription.route = Route::new(id, old.session, options, old.is_direct);
        let new = subscription.route;
        match subscription.lead {
            _ if new == old => {}
            Some(lead) => self.product.groups().join(&self.cx.subscription(lead).name, lead, new),
            None => self.product.cores().update(&subscription.interest(), new),
        }
    }

    pub(super) fn find_subscription(
        &self,
        session: SessionId,
        name: &str,
    ) -> Option<SubscriptionId> {
        let is_named = |id: &SubscriptionId| *self.cx.subscription(*id).name == *name;
        self.cx.sessions[session].subscriptions.find(self.hash_of(name), is_named)
    }

    fn hash_of(&self, name: &str) -> u32 {
        self.cx.sessions.hasher.hash_one(name) as u32
    }

    /// Removes a session's subscription, and says whether there was one.
    pub(super) fn unsubscribe_by_name(&mut self, session: SessionId, name: &str) -> bool {
        self.find_subscription(session, name)
            .inspect(|id| self.unsubscribe_by_id(session, *id))
            .is_some()
    }

    fn unsubscribe_by_id(&mut self, session: SessionId, id: SubscriptionId) {
        let hash = self.hash_of(self.cx.subscription(id).name());
        self.cx.sessions[session].subscriptions.remove(hash, id);
        // Its id may be used again before the next action runs, so none may be left for it.
        let earlier = self.cx.actions.len();
        self.remove_subscription(id);
        let mut left = self.cx.actions.split_off(earlier);
        left.retain(|action| !matches!(action, Action::Release(target, _) if *target == id));
        self.cx.actions.append(&mut left);
    }

    /// Removes a subscription from everything but its session's table.
    pub(super) fn remove_subscription(&mut self, id: SubscriptionId) {
        let route = self.cx.subscription(id).route;
        if !route.is_lead() {
            self.cx.sessions[route.session].subscription_bytes -= self.cx.subscription(id).memory();
            self.notify(&Lifecycle::Unsubscribed(route.session, id));
            #[cfg(feature = "_redirects")]
            self.return_held(id);
        }
        self.forget_operator_state(id);
        self.operator_timers.set(id.index(), None);
        let subscription = self.cx.subscriptions.remove(id.index());
        let Some(lead) = subscription.lead else {
            return self.product.cores().remove(&subscription.interest(), route, &mut self.cx);
        };
        self.product.groups().leave(&self.cx.subscription(lead).name, id);
        if self.product.groups().members(lead).is_empty() {
            return self.remove_subscription(lead);
        }
        #[cfg(feature = "_allowance")]
        self.change_payer(lead, route.session);
    }

    /// Acknowledges a subscription, or removes it again if a deferred part of it has failed.
    pub(super) fn confirm(
        &mut self,
        on: ConnectionId,
        tag: Tag,
        granted: Granted,
        failure: Option<Refusal>,
    ) {
        let Some(session) = self.session_of(on) else { return };
        if let Some(refusal) = failure {
            self.cx.log_refusal(session, "subscribe to", &granted.name, &refusal);
            self.unsubscribe_client(session, &granted.name);
            return self.answer(on, tag, Err(refusal));
        }
        #[cfg(feature = "history")]
        let granted = self.confirm_since(granted);
        if let Some(warning) = &granted.warning {
            self.cx.log_warning(session, &granted.name, warning);
        }
        self.answer(on, tag, Ok(Outcome::Subscribed(granted.qos, granted.warning)));
        if granted.wants_retained
            && self.session_of(on).is_some()
            && let Some(id) = self.find_subscription(session, &granted.name)
        {
            self.notify(&Lifecycle::SendRetained(session, id));
        }
    }
}
