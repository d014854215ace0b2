//! Mailbox sessions: sessions that no connection ever has, and that hold subscriptions for a policy.

use std::rc::Rc;

use super::context::Action;
use super::requested::SubscriptionRequest;
use super::session::Standing;
use super::subscribe::{Granted, split_call};
use super::{Context, Kernel, Product, RetainHandling, SessionId, SubscribeOptions};
use crate::plugin::{Notice, Outcome, Policies, Service, Tag};
use crate::types::event::{Identity, QoS, SharedEvent};
use crate::types::refusal::Refusal;

/// What the kernel does for a plug-in that has mailbox sessions.
pub(super) enum Errand {
    Unsubscribe(SessionId, Box<str>),
    Tell(SessionId, SharedEvent),
}

impl Context {
    /// Makes a session that sees events as `identity` does, but that no client can connect to. It
    /// lasts until it is [ended](Self::end_session).
    pub fn open_mailbox(&mut self, name: &str, identity: Rc<Identity>) -> SessionId {
        let serial = self.new_serial();
        self.storage.name_mailbox(serial, name);
        self.sessions.insert(identity, serial, Standing::Mailbox)
    }

    /// Removes a mailbox session's subscription.
    pub fn unsubscribe(&mut self, keeper: SessionId, name: &str) {
        self.act(Action::Keeping(Errand::Unsubscribe(keeper, name.into())));
    }

    /// Sends an event to a session's connection as a reply is sent: the connection gets it, or is
    /// closed.
    pub fn tell(&mut self, session: SessionId, event: SharedEvent) {
        self.act(Action::Keeping(Errand::Tell(session, event)));
    }
}

impl<P: Product> Kernel<P> {
    pub(super) fn is_mailbox(&self, session: SessionId) -> bool {
        self.policies.has_mailboxes()
            && self.cx.sessions.get(session).is_some_and(|it| it.is_mailbox)
    }

    /// Posts a subscription that `client` has asked for as its mailbox session's.
    pub(super) fn subscribe_mailbox(
        &mut self,
        client: SessionId,
        requested: SubscriptionRequest<'_>,
        notify: &str,
        asked: SubscribeOptions,
    ) -> Result<Granted, Refusal> {
        let keeper = self.policies.keeper(split_call(notify)?, client, &mut self.cx);
        let keeper = keeper.ok_or_else(|| Refusal::failed("its policy has no keeper"))??;
        // A mailbox session takes each event at the QoS that it has, and earlier events only once.
        let retain_handling = if asked.retain_handling == RetainHandling::Never {
            asked.retain_handling
        } else {
            RetainHandling::IfNew
        };
        let options = SubscribeOptions { qos: QoS::ExactlyOnce, retain_handling, ..asked };
        let Granted { name, retain_handling, warning, .. } =
            self.add_subscription(keeper, requested, options)?;
        self.unsubscribe_by_name(client, &name);
        // It does not wait for the answer, which the client may never get.
        if retain_handling && let Some(id) = self.find_subscription(keeper, &name) {
            self.notify(&Notice::SendRetained(keeper, id));
        }
        Ok(Granted { name, qos: asked.qos, retain_handling: false, warning })
    }

    /// Removes a client's own subscription, or else those that it has given to mailbox sessions, and says
    /// whether there was any.
    pub(super) fn take_back(&mut self, client: SessionId, name: &str) -> bool {
        let mut existed = self.unsubscribe_by_name(client, name);
        if self.policies.has_mailboxes() && !existed {
            let requested = SubscriptionRequest::parse(name, &[]).ok();
            let call =
                requested.as_ref().and_then(|requested| split_call(requested.keys.notify()?).ok());
            for keeper in self.policies.mailboxes_of(name, call, client, &self.cx) {
                existed |= self.unsubscribe_by_name(keeper, name);
            }
        }
        existed
    }

    /// Gives a mailbox session the earlier events that it has asked for.
    pub(super) fn send_retained_to_mailbox(&mut self, keeper: SessionId) {
        while let Some((subscription, event)) = self.services.replay(keeper, &mut self.cx) {
            self.replay(subscription, event);
        }
    }

    pub(super) fn run_errand(&mut self, errand: Errand) {
        match errand {
            Errand::Unsubscribe(keeper, name) => {
                if self.is_mailbox(keeper) {
                    self.unsubscribe_by_name(keeper, &name);
                }
            }
            Errand::Tell(session, event) => {
                if let Some(on) = self.cx.sessions.get(session).and_then(|it| it.outlet) {
                    self.answer(on, Tag::default(), Ok(Outcome::Replied(event)));
                }
            }
        }
    }
}
