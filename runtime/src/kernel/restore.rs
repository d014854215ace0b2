//! Taking up what the store holds.

use std::rc::Rc;

use super::endings::Finish;
use super::{Kernel, Product};
use crate::plugin::context::session::SessionKind;
use crate::plugin::{Lifecycle, SavedSession, Service};
use crate::query::stored_filters;
use crate::storage::StoreError;
use crate::types::connect_request::Lifetime;
use crate::types::keys::SubscriptionRequest;
use crate::types::refusal::Refusal;

impl<P: Product> Kernel<P> {
    pub(super) fn open_store(&mut self) -> Result<(), Refusal> {
        let refuse = |error: StoreError| Refusal::from(&error);
        self.cx.open_store().map_err(refuse)?;
        #[cfg(feature = "_durable")]
        self.recover_clock().map_err(refuse)?;
        #[cfg(feature = "extension")]
        self.cx.recover_records();
        #[cfg(feature = "wasm")]
        self.product.services().store_opened(&mut self.cx)?;
        self.restore_all()
    }

    pub(super) fn restore_all(&mut self) -> Result<(), Refusal> {
        let all = stored_filters::restoring(|| self.product.services().recover(&mut self.cx))
            .map_err(|error| Refusal::from(&error))?;
        self.recover_operator_state(&all);
        stored_filters::restoring(|| all.into_iter().for_each(|saved| self.restore(saved)));
        self.delete_unclaimed_operator_state();
        Ok(())
    }

    fn restore(&mut self, saved: SavedSession) {
        // A store that failed may have missed the end of the client's earlier session.
        if let Some(earlier) = self.cx.sessions.find(saved.identity.client())
            && !saved.is_mailbox
        {
            self.end_session(earlier);
            self.go_on_with_endings(Finish::Now);
            self.run_actions();
        }
        let kind = if saved.is_mailbox { SessionKind::Mailbox } else { SessionKind::Named };
        let session = self.cx.sessions.insert(Rc::new(saved.identity), saved.serial, kind);
        // Only MQTT 3.1.1 states no session expiry, and it has no properties either.
        self.cx.sessions[session].takes_properties = saved.lifetime != Lifetime::Unstated;
        self.cx.sessions[session].lifetime = saved.lifetime;
        for (name, keys, options) in saved.subscriptions {
            let requested = SubscriptionRequest::parse(&name, &[])
                .map(|requested| SubscriptionRequest { keys, ..requested });
            // A refused subscription stays in the store, for a later broker that can serve it.
            match requested.and_then(|requested| self.add_subscription(session, requested, options))
            {
                Ok(granted) => {
                    granted.warning.iter().for_each(|it| self.cx.log_warning(session, &name, it))
                }
                Err(why) => {
                    self.cx.log_refusal(session, "restore its subscription to", &name, &why)
                }
            }
        }
        self.notify(&Lifecycle::Restored(session));
    }
}
