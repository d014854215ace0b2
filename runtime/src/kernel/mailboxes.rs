//! Mailboxes: sessions that no client connects to, and that hold subscriptions for a policy.

use super::plan::split_call;
use super::{Kernel, Product};
use crate::plugin::context::requests::Granted;
use crate::plugin::{Lifecycle, Outcome, Replay, Tag};
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::Refusal;
use crate::types::route::{RetainHandling, SubscribeOptions};

impl<P: Product> Kernel<P> {
    pub(super) fn is_mailbox(&mut self, session: SessionId) -> bool {
        self.product.mailboxes().is_some()
            && self.cx.sessions.get(session).is_some_and(|it| it.is_mailbox)
    }

    /// Adds a subscription that `client` has asked for, as its mailbox's.
    pub(super) fn subscribe_mailbox(
        &mut self,
        client: SessionId,
        requested: SubscriptionRequest<'_>,
        notify: &str,
        asked: SubscribeOptions,
    ) -> Result<Granted, Refusal> {
        #[cfg(feature = "listeners")]
        if self.cx.session(client).identity().mount_point().is_some() {
            return Err(Refusal::not_authorized("a listener with a mount point has no mailboxes"));
        }
        let mailboxes = self.product.mailboxes();
        let mailboxes = mailboxes.ok_or_else(|| Refusal::failed("this broker has no mailboxes"))?;
        let mailbox = mailboxes.mailbox_for(split_call(notify)?, client, &mut self.cx)?;
        // A mailbox takes each event at the QoS that it has, and retained messages only once.
        let retain_handling = if asked.retain_handling == RetainHandling::Never {
            asked.retain_handling
        } else {
            RetainHandling::IfNew
        };
        let options = SubscribeOptions { qos: QoS::ExactlyOnce, retain_handling, ..asked };
        let granted = self.add_subscription(mailbox, requested, options)?;
        self.unsubscribe_by_name(client, &granted.name);
        // The retained messages do not wait for the SUBACK, which the client may never get.
        if granted.wants_retained
            && let Some(id) = self.find_subscription(mailbox, &granted.name)
        {
            self.notify(&Lifecycle::SendRetained(mailbox, id));
        }
        Ok(Granted { qos: asked.qos, wants_retained: false, ..granted })
    }

    /// Removes the subscriptions that a client has given to mailboxes, and says whether there was any.
    pub(super) fn unsubscribe_mailboxes_of(&mut self, client: SessionId, name: &str) -> bool {
        let Some(mailboxes) = self.product.mailboxes() else { return false };
        let mut existed = false;
        for mailbox in with_notify(name, |it| mailboxes.mailboxes_of(name, it, client, &self.cx)) {
            existed |= self.unsubscribe_by_name(mailbox, name);
        }
        existed
    }

    /// Gives a mailbox the earlier events that it has asked for.
    pub(super) fn send_retained_to_mailbox(&mut self, mailbox: SessionId) {
        #[cfg(feature = "history")]
        self.feed_from_history(mailbox);
        loop {
            let next = self.product.replays().replay(mailbox, &mut self.cx);
            let Some((subscription, event)) = next else { return };
            self.replay(subscription, event);
        }
    }

    pub(super) fn unsubscribe_mailbox(&mut self, mailbox: SessionId, name: &str) {
        if self.is_mailbox(mailbox) {
            self.unsubscribe_by_name(mailbox, name);
        }
    }

    pub(super) fn tell(&mut self, session: SessionId, event: SharedEvent) {
        if let Some(on) = self.cx.sessions.get(session).and_then(|it| it.outlet) {
            self.answer(on, Tag::default(), Ok(Outcome::Replied(event)));
        }
    }
}

/// Gives `work` the call in the `notify` of the subscription string `name`, if that has one.
pub(super) fn with_notify<T>(name: &str, work: impl FnOnce(Option<(&str, &str)>) -> T) -> T {
    let requested = SubscriptionRequest::parse(name, &[]).ok();
    work(requested.as_ref().and_then(|requested| split_call(requested.keys.notify()?).ok()))
}
