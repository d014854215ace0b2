//! Judging at `--check` the subscriptions that the broker will make for its sinks and bridges.

use std::rc::Rc;

use super::{Kernel, Product};
use crate::plugin::context::session::SessionKind;
use crate::plugin::trial::OwnSubscription;
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::StartError;

impl<P: Product> Kernel<P> {
    /// Says whether each would be granted. That takes a session, so the kernel is of no more use.
    pub fn try_out(mut self, subscriptions: &[OwnSubscription]) -> Result<(), StartError> {
        let owner = self.cx.sessions.insert(Rc::default(), 0, SessionKind::PerRequest);
        for OwnSubscription { owner: who, topic, condition } in subscriptions {
            let keys = Some(("where", &**condition)).filter(|(_, text)| !text.is_empty());
            SubscriptionRequest::parse(topic, keys.as_slice())
                .and_then(|requested| self.plan(&requested, owner))
                .map_err(|why| StartError(format!("{who} cannot subscribe: {why}")))?;
        }
        Ok(())
    }
}
