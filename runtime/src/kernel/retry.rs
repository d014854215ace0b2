//! Requests that wait for a mailbox which another broker of the cluster has.

use super::commands::Attempt;
use super::mailboxes::with_notify;
use super::plan::split_call;
use super::{Kernel, Product};
use crate::plugin::context::answers::{Pending, Request};
use crate::plugin::context::requests::Retry;
use crate::plugin::{Cluster, MailboxUse};
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::keys::SubscriptionRequest;

impl<P: Product> Kernel<P> {
    /// In a cluster, begins to fetch the mailbox that `request` names if that is not here. It says
    /// whether it has, and the current request must then be [retried](Self::retry).
    #[inline(always)]
    pub(super) fn fetches_mailbox(&mut self, request: MailboxUse<'_>) -> bool {
        let mailboxes = self.product.mailboxes().filter(|_| self.cx.store_is_shared());
        let missing = mailboxes.and_then(|mailboxes| mailboxes.missing(request));
        missing.inspect(|name| self.product.clusters().fetch_mailbox(name, &mut self.cx)).is_some()
    }

    /// Whether the subscription must wait for its mailbox to be fetched from the cluster.
    /// Only the plan tells which policy a subscription has, since a `where` may name it too.
    pub(super) fn fetches_mailbox_of(
        &mut self,
        requested: &SubscriptionRequest<'_>,
        owner: SessionId,
    ) -> bool {
        self.cx.store_is_shared()
            && self.product.mailboxes().is_some()
            && self.plan(requested, owner).is_ok_and(|plan| {
                let call = split_call(&plan.notify);
                call.is_ok_and(|call| self.fetches_mailbox(MailboxUse::Notify(call)))
            })
    }

    /// The same, for the subscription `name` that `client` wants to remove.
    pub(super) fn fetches_mailbox_named_in(&mut self, name: &str, client: SessionId) -> bool {
        self.cx.store_is_shared()
            && self.find_subscription(client, name).is_none()
            && with_notify(name, |call| {
                call.is_some_and(|call| self.fetches_mailbox(MailboxUse::Notify(call)))
            })
    }

    /// Makes a request again, in its old place among the connection's answers.
    pub(super) fn retry(&mut self, on: ConnectionId, pending: Pending, retry: Retry) {
        let Some(session) = self.session_of(on) else { return };
        self.cx.answers.reopen(&pending);
        let request = match retry {
            Retry::Subscribe(name, keys, options) => SubscriptionRequest::parse(&name, &[])
                .and_then(|requested| {
                    self.add_subscription(
                        session,
                        SubscriptionRequest { keys, ..requested },
                        options,
                    )
                })
                .map(|granted| Request::Subscribe(Box::new(granted)))
                .inspect_err(|why| self.cx.log_refusal(session, "subscribe to", &name, why)),
            Retry::Unsubscribe(name) => {
                Ok(Request::Remove { existed: self.unsubscribe_client(session, &name) })
            }
            Retry::Command(event) => {
                Ok(self.serve_command(on, session, &event.view(), Attempt::Second))
            }
        };
        self.cx.answers.put_back(on, pending, request);
    }
}
