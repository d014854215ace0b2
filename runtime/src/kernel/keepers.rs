//! Keepers: sessions that no connection ever has, and that hold subscriptions for a policy.

use std::rc::Rc;

use super::context::Action;
use super::session::Standing;
use super::subscribe::{Posted, split_call};
use super::wanted::Wanted;
use super::{CatchUp, Context, Kernel, Product, SessionId, SubscribeOptions};
use crate::plugin::{Notice, Outcome, Policies, Service, Tag};
use crate::types::event::{Identity, QoS, SharedEvent};
use crate::types::refusal::Refusal;

/// What the kernel does for a plug-in that has keepers.
pub(super) enum Errand {
    Unsubscribe(SessionId, Box<str>),
    Tell(SessionId, SharedEvent),
}

impl Context {
    /// Makes a session that sees events as `identity` does, but that no client can connect to. It
    /// lasts until it is [ended](Self::end_session).
    pub fn open_keeper(&mut self, name: &str, identity: Rc<Identity>) -> SessionId {
        let serial = self.new_serial();
        self.storage.name_keeper(serial, name);
        self.sessions.insert(identity, serial, Standing::Keeper)
    }

    /// Removes a keeper's subscription.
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
    pub(super) fn is_keeper(&self, session: SessionId) -> bool {
        self.policies.has_keepers() && self.cx.sessions.get(session).is_some_and(|it| it.is_keeper)
    }

    /// Posts a subscription that `client` has asked for as its keeper's.
    pub(super) fn post_to_keeper(
        &mut self,
        client: SessionId,
        wanted: Wanted<'_>,
        notify: &str,
        asked: SubscribeOptions,
    ) -> Result<Posted, Refusal> {
        let keeper = self.policies.keeper(split_call(notify)?, client, &mut self.cx);
        let keeper = keeper.ok_or_else(|| Refusal::failed("its policy has no keeper"))??;
        // A keeper takes each event at the QoS that it has, and earlier events only once.
        let catch_up =
            if asked.catch_up == CatchUp::Never { asked.catch_up } else { CatchUp::IfNew };
        let options = SubscribeOptions { qos: QoS::ExactlyOnce, catch_up, ..asked };
        let Posted { name, catch_up, warning, .. } = self.post(keeper, wanted, options)?;
        self.withdraw_named(client, &name);
        // It does not wait for the answer, which the client may never get.
        if catch_up && let Some(id) = self.find_subscription(keeper, &name) {
            self.notify(&Notice::CatchUp(keeper, id));
        }
        Ok(Posted { name, qos: asked.qos, catch_up: false, warning })
    }

    /// Removes a client's own subscription, or else those that it has given to keepers, and says
    /// whether there was any.
    pub(super) fn take_back(&mut self, client: SessionId, name: &str) -> bool {
        let mut existed = self.withdraw_named(client, name);
        if self.policies.has_keepers() && !existed {
            let wanted = Wanted::parse(name, &[]).ok();
            let call = wanted.as_ref().and_then(|wanted| split_call(wanted.keys.notify()?).ok());
            for keeper in self.policies.keepers_of(name, call, client, &self.cx) {
                existed |= self.withdraw_named(keeper, name);
            }
        }
        existed
    }

    /// Gives a keeper the earlier events that it has asked for.
    pub(super) fn catch_up_keeper(&mut self, keeper: SessionId) {
        while let Some((subscription, event)) = self.services.replay(keeper, &mut self.cx) {
            self.replay(subscription, event);
        }
    }

    pub(super) fn run_errand(&mut self, errand: Errand) {
        match errand {
            Errand::Unsubscribe(keeper, name) => {
                if self.is_keeper(keeper) {
                    self.withdraw_named(keeper, &name);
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
