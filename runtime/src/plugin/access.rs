//! What clients may do, and how fast.

use std::ops::DerefMut;

use super::Context;
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, Identity};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// Decides what each client may do. Every authorizer of a product must agree.
///
/// Reads are judged at the one gate that all events pass on their way to a client, be they live,
/// retained, queued or fetched by a command. The gate stands before operators, shared groups and
/// mailboxes, so none of those can get round it.
pub trait Authorizer {
    /// Whether `client` may publish on `topic`. A will is judged when it is published.
    fn may_publish(&self, client: &Identity, topic: &str) -> bool;

    /// Whether `client` may read events on `topic`. For an event that has waited in a queue or a
    /// mailbox this is asked again, since a right can be taken away.
    fn may_read(&self, client: &Identity, topic: &str) -> bool;

    /// Whether `client` may read this event, on a topic that it [may read](Self::may_read). This too
    /// is asked again, if a client published the event.
    fn may_read_event(&self, _client: &Identity, _event: &Event<'_>) -> bool {
        true
    }

    /// Whether `client` may subscribe to the topic filter. If so, each event is still judged.
    fn may_subscribe(&self, _client: &Identity, _filter: &str) -> bool {
        true
    }

    /// Whether `client` may read any topic that `filter` matches. If not, its subscription stands
    /// and the log says that it will get nothing, so this only explains.
    fn may_read_any(&self, _client: &Identity, _filter: &str) -> bool {
        true
    }

    /// Whether `client` may run the command. One that administers the broker also needs a
    /// [grant](Self::grants).
    fn may_run(&self, _client: &Identity, _command: &str) -> bool {
        true
    }

    /// Whether `client` has the right to a command that administers the broker. One authorizer's
    /// grant is enough.
    fn grants(&self, _client: &Identity, _command: &str) -> bool {
        false
    }

    /// What it would take to be [granted](Self::grants) a command, for the refusal to say.
    fn way_to_grant(&self, _command: &str) -> Option<String> {
        None
    }

    /// What refusals call the source of this authorizer's rules. By default that is its name.
    fn source(&self) -> Option<&'static str> {
        None
    }

    /// Whether this authorizer has any rules now. While it has none, it is not asked.
    fn is_in_force(&self) -> bool {
        true
    }
}

/// Limits how fast clients go.
pub trait Limiter {
    /// Counts an attempt to connect, before any authenticator spends time on it.
    ///
    /// # Errors
    ///
    /// The client is refused.
    fn limit_connect(
        &mut self,
        _request: &ConnectRequest,
        _cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Counts a publish, a subscription or a command of `size` bytes. To slow the client down and
    /// lose nothing, [pause](Context::pause) it.
    ///
    /// # Errors
    ///
    /// The request is refused.
    fn limit_request(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal>;
}

impl Limiter for () {
    #[inline(always)]
    fn limit_request(&mut self, _: SessionId, _: u64, _: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }
}

impl<A: DerefMut<Target: Limiter>, B: DerefMut<Target: Limiter>> Limiter for (A, B) {
    fn limit_connect(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.limit_connect(request, cx)?;
        self.1.limit_connect(request, cx)
    }

    #[inline(always)]
    fn limit_request(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.limit_request(session, size, cx)?;
        self.1.limit_request(session, size, cx)
    }
}

/// How a broker finds out who its clients are. Features fill it in as they are made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// Whether the operator has set `allow-anonymous`.
    pub allows_anonymous: bool,
    /// Whether the product can speak TLS.
    pub has_tls: bool,
    /// Whether the broker has a certificate to serve TLS with.
    pub has_certificate: bool,
    /// Whether clients' certificates are verified.
    pub verifies_certificates: bool,
    /// Whether the product has an authenticator, so that a user name is never a mere claim.
    pub has_authenticator: bool,
    /// Whether some authenticator has users of its own to check clients against.
    pub verifies_passwords: bool,
}

impl Access {
    /// Whether any client can prove to be a user.
    pub fn has_users(&self) -> bool {
        self.has_authenticator && (self.verifies_passwords || self.verifies_certificates)
    }
}
